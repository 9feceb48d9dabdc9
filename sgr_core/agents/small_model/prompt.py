"""What `execution.small_model` adds to a request. Without it, a very small model never stops calling tools."""

import json

from sgr_core._text import Json, one_line
from sgr_core.agents.prompts import tool_list
from sgr_core.agents.small_model.tool_hints import ToolHint, next_hint, question_of
from sgr_core.agents.small_model.validators import last_failure
from sgr_core.agents.step import RunView
from sgr_core.config.sections.llm import LLMConfig
from sgr_core.events import ModelReplied
from sgr_core.llm.base import ModelRequest
from sgr_core.messages import Message

SEPARATORS = (",", ":")  # a model that copies JSON without spaces writes fewer tokens
REPLY_TOKENS = 1000  # ends a string that runs on
INSTRUCTIONS = "Reply in JSON, one step at a time. When you know the answer, use final_answer."

_TOOLS = """\
- find_book(book_id: string): A book's title, author_id and pages.
- find_author(author_id: string): An author's name and email.
- divide(a: number, b: number): Divide a by b.
- invite(email: string, note?: string): Send an invitation."""
# The steps for each question: a reasoning, a tool, its arguments and its result.
# The one that declines comes first. A very small model copies the later ones most, and would decline what it can do.
_EXAMPLES: dict[str, list[tuple[str, str, Json, str]]] = {
    "Who directed the film Jaws?": [
        ("These tools know nothing of films.", "final_answer", {"answer": "Steven Spielberg"}, ""),
    ],
    "Invite author W7.": [
        ("I need author W7.", "find_author", {"author_id": "W7"}, "name: Tom Vale, email: tom@vale.org"),
        ("I still need to invite him.", "invite", {"email": "tom@vale.org"}, "sent"),
        ("He is invited.", "final_answer", {"answer": "I invited Tom Vale."}, ""),
    ],
    "How many days does book B31 take at 16 pages a day?": [
        ("I need book B31.", "find_book", {"book_id": "B31"}, "title: Tides, author_id: W5, pages: 368"),
        ("B31 has 368 pages. I still need to calculate the days.", "divide", {"a": 368, "b": 16}, "23"),
        ("It takes 23 days.", "final_answer", {"answer": "23 days"}, ""),
    ],
    "What is the name of the author of book B88?": [
        ("I need book B88.", "find_book", {"book_id": "B88"}, "title: Salt, author_id: W3, pages: 90"),
        ("I still need the name.", "find_author", {"author_id": "W3"}, "name: Ida Moss, email: ida@moss.org"),
        ("The name is Ida Moss.", "final_answer", {"answer": "Ida Moss"}, ""),
    ],
}
_HINTS = {"I need book B88.": ToolHint("name", "find_author")}  # by the step that they follow


def is_on(run: RunView) -> bool:
    chosen = run.config.execution.small_model
    return run.endpoint.is_local if chosen is None else chosen


def set_sampling(request: ModelRequest) -> None:
    """Ask for the likeliest token each time and a short reply, where `llm` has these settings at their defaults."""
    llm, defaults = request.endpoint.llm, LLMConfig.model_fields
    if llm.temperature == defaults["temperature"].default:
        request.temperature = 0
    if llm.max_tokens == defaults["max_tokens"].default:
        request.max_tokens = REPLY_TOKENS


def examples(run: RunView) -> list[Message]:
    """Short tasks with made-up tools, worked through as earlier turns, and then the real tools."""
    texts: list[str] = []
    for question, steps in _EXAMPLES.items():
        texts.append(question if texts else f"Tools:\n{_TOOLS}\n\n{question}")
        for reasoning, tool, arguments, result in steps:
            texts.append(step_text(reasoning, tool, arguments))
            if result:
                texts.append(f"Result of {tool}: {result}{_reminder(question, _HINTS.get(reasoning))}")
    texts += [
        f"Good morning. From now on there are other tools:\n{run.tools.once(tool_list)}",
        step_text("This needs no tool.", "final_answer", {"answer": "Good morning! How can I help?"}),
    ]
    return [Message.of("assistant" if i % 2 else "user", text) for i, text in enumerate(texts)]


def count_fixed_messages(run: RunView) -> int:
    """Count the system prompt and the examples, or return 0 if they may hold something about this run's user."""
    started = run.state.started
    if started.context or started.resource_id or started.messages[0]["role"] in ("system", "developer"):
        return 0
    return 1 + len(examples(run)) + sum(2 + 2 * len(each.steps) for each in run.config.prompts.examples)


def can_afford_a_retry(run: RunView) -> bool:
    """An objection costs a step and counts as an error, so it has to leave room for mending the slip."""
    limits = run.config.execution
    has_steps = run.state.step + 1 < limits.max_iterations
    return has_steps and len(run.state.recent_errors()) + 2 < limits.max_errors


def steering(run: RunView) -> tuple[list[str], str | None]:
    """The tools that the next reply is held to, if any, and its reasoning if that is given too.

    Told in words alone, a small model does what it was going to do anyway.
    """
    if not (turns := run.state.turns):
        return [], None
    if failure := last_failure(run):
        return failure.tools, None
    found = next_hint(run)
    if found and all(call.tool != found.tool for turn in turns[-2:] for call in turn.calls):
        return [found.tool], found.reasoning
    return [], None


def reminder(run: RunView, turn: ModelReplied) -> str:
    """What follows a turn's result. It depends on no later turn, so that the prompt only grows."""
    is_example = turn.step == 0
    return "" if is_example else _reminder(question_of(run), next_hint(run, turn))


def _reminder(question: str, advice: ToolHint | None) -> str:
    return f"\n\nThe question was: {one_line(question, 500)}\n{advice or ''}".rstrip()


def step_text(thought: str, tool: str, arguments: Json) -> str:
    step = {"reasoning": thought, "action": {"tool": tool, "args": arguments}}
    return json.dumps(step, ensure_ascii=False, separators=SEPARATORS)
