"""What `execution.small_model` adds. Without it, a very small model never stops calling tools."""

from collections.abc import Callable

from sgr_core.agents.base import RunView
from sgr_core.events import Call
from sgr_core.text import Json, one_line, text_of

_TASK = "In which year was the author of book 88 born?"
_STEPS: list[tuple[str, str, Json, str]] = [
    ("I need the author of book 88.", "find_book", {"book_id": "88"}, "title: Salt, author_id: W3"),
    (
        "The author is W3. I still need the year.",
        "find_author",
        {"author_id": "W3"},
        "name: Ida Moss, born: 1961",
    ),
    (
        "The author was born in 1961. That answers the question.",
        "final_answer",
        {"answer": "She was born in 1961."},
        "",
    ),
]


def is_on(run: RunView) -> bool:
    chosen = run.config.execution.small_model
    return run.endpoint.is_local if chosen is None else chosen


def example(step_text: Callable[[str, str, Json], str]) -> list[Json]:
    """One short task, worked through, as earlier turns."""
    messages = [{"role": "user", "content": _TASK}]
    for thought, tool, arguments, result in _STEPS:
        messages.append({"role": "assistant", "content": step_text(thought, tool, arguments)})
        if result:
            messages.append({"role": "user", "content": _with_task(f"Result of {tool}: {result}", _TASK)})
    return messages


def reminder(run: RunView, call: Call, told: str) -> str:
    return _with_task(told, text_of(run.state.started.messages[-1].get("content")))


def _with_task(told: str, task: str) -> str:
    return f"{told}\n\nThe question was: {one_line(task, 500)}"
