"""What `execution.small_model` adds to a request. Without it, a very small model never stops calling tools."""

import json

from sgr_core.agents.base import RunView
from sgr_core.agents.leads import lead, pointer, question_of
from sgr_core.agents.prompts import tool_list
from sgr_core.config.llm import LLMConfig
from sgr_core.events import ModelReplied
from sgr_core.text import Json, one_line

REPLY_TOKENS = 1000  # ends a string that runs on
INSTRUCTIONS = "Reply in JSON, one step at a time. When you know the answer, use final_answer."

_TOOLS = """\
- find_book(book_id: string): A book's title, author_id and pages.
- find_author(author_id: string): An author's name and year of birth.
- divide(a: number, b: number): Divide a by b."""
# A question, its steps (reasoning, tool, arguments, result, lead), the last reasoning, and the answer.
_EXAMPLES: list[tuple[str, list[tuple[str, str, Json, str, str]], str, str]] = [
    (
        "When was author W7 born?",
        [("I need author W7.", "find_author", {"author_id": "W7"}, "name: Tom Vale, born: 1961", "")],
        "W7 was born in 1961.",
        "1961",
    ),
    (
        "How many days does book B31 take at 16 pages a day?",
        [
            (
                "I need book B31.",
                "find_book",
                {"book_id": "B31"},
                "title: Tides, author_id: W5, pages: 368",
                "",
            ),
            (
                "B31 has 368 pages. I still need to calculate the days.",
                "divide",
                {"a": 368, "b": 16},
                "23",
                "",
            ),
        ],
        "It takes 23 days.",
        "23 days",
    ),
    (
        "What is the name of the author of book B88?",
        [
            (
                "I need book B88.",
                "find_book",
                {"book_id": "B88"},
                "title: Salt, author_id: W3, pages: 90",
                pointer("name", "find_author"),
            ),
            (
                "The name is still missing. I use find_author with W3.",
                "find_author",
                {"author_id": "W3"},
                "name: Ida Moss, born: 1974",
                "",
            ),
        ],
        "The name is Ida Moss.",
        "Ida Moss",
    ),
]


def is_on(run: RunView) -> bool:
    chosen = run.config.execution.small_model
    return run.endpoint.is_local if chosen is None else chosen


def sampling(run: RunView) -> Json:
    """The likeliest token each time, and a short reply, where `llm` has these settings at their defaults."""
    sent, defaults = run.endpoint.parameters, LLMConfig.model_fields
    changes = [
        ("temperature", "temperature", 0),
        ("max_tokens", str(run.endpoint.quirks.token_limit_field), REPLY_TOKENS),
    ]
    return {key: value for name, key, value in changes if sent.get(key) == defaults[name].default}


def example(run: RunView) -> list[Json]:
    """Short tasks with made-up tools, worked through as earlier turns, and then the real tools."""
    texts = []
    for question, steps, thought, answer in _EXAMPLES:
        texts.append(question if texts else f"Tools:\n{_TOOLS}\n\n{question}")
        for reasoning, tool, arguments, result, advice in steps:
            texts.append(step_text(reasoning, tool, arguments))
            texts.append(f"Result of {tool}: {result}{_reminder(question, advice)}")
        texts.append(step_text(thought, "final_answer", {"answer": answer}))
    texts += [
        f"Good morning. From now on there are other tools:\n{run.tools.once(tool_list)}",
        step_text("This needs no tool.", "final_answer", {"answer": "Good morning! How can I help?"}),
    ]
    return [{"role": "assistant" if i % 2 else "user", "content": text} for i, text in enumerate(texts)]


def reminder(run: RunView, turn: ModelReplied) -> str:
    """What follows a turn's result. It depends on no later turn, so that the prompt only grows."""
    return _reminder(question_of(run), lead(run, turn))


def _reminder(question: str, advice: str) -> str:
    return f"\n\nThe question was: {one_line(question, 500)}\n{advice}".rstrip()


def step_text(thought: str, tool: str, arguments: Json) -> str:
    """Without spaces: a model that copies this form writes fewer tokens."""
    step = {"reasoning": thought, "action": {"tool": tool, "args": arguments}}
    return json.dumps(step, ensure_ascii=False, separators=(",", ":"))
