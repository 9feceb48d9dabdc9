"""Cutting the middle out of an over-long result, and the tool with which the model reads that part."""

import math
import re
from typing import Any

from pydantic import Field

from sgr_core.errors import ToolError
from sgr_core.events import ToolFinished
from sgr_core.state import State
from sgr_core.tools.builtin.control import ControlTool
from sgr_core.tools.context import AgentContext

READ_REST = "read_cut_result"
MAX_KEPT = 2_000_000  # characters of one result's middle that are stored


def cut(result: ToolFinished, limit: int) -> None:
    """Leave `limit` characters of a result's start and end in `content`, and move the middle to `omitted`."""
    text, tail = result.content, limit // 4
    start, middle, end = text[: limit - tail], text[limit - tail : len(text) - tail], text[len(text) - tail :]
    result.content = f"{start}{_note(result.call_id, len(middle))}{end}"
    result.omitted, result.is_json = middle[:MAX_KEPT], False


def uncut(result: ToolFinished) -> str:
    """Return a result as it was before `cut`, with spaces for what was too long to store."""
    for found in re.finditer(r"\n\[(\d{1,10}) characters were cut here", result.content):
        size = int(found[1])
        if (note := _note(result.call_id, size)) in result.content:
            return result.content.replace(note, result.omitted.ljust(size), 1)
    return result.content


def _note(call_id: str, size: int) -> str:
    return f'\n[{size} characters were cut here; to read them, call {READ_REST}(id="{call_id}", page=1)]\n'


class ReadCutResultTool(ControlTool, register=False):
    """Read the part that was cut from a long result, one page at a time."""

    tool_name = READ_REST

    id: str = Field(description="as the result's note gives it")
    page: int = Field(1, ge=1)

    async def __call__(self, context: AgentContext, config: Any, **kwargs: Any) -> str:
        state: State = kwargs["state"]
        result, size = state.results.get(self.id), config.execution.max_result_chars
        if not (result and result.omitted):
            known = ", ".join(key for key, each in state.results.items() if each.omitted)
            raise ToolError(f"no result with the id {self.id!r} was cut; the ids are {known}")
        pages = math.ceil(len(result.omitted) / size)
        if self.page > pages:
            raise ToolError(f"the last page is {pages}")
        footer = f"Page {self.page} of {pages}."
        if self.page == pages and len(result.omitted) == MAX_KEPT:
            footer += " The rest was too long to keep."
        return f"{result.omitted[(self.page - 1) * size : self.page * size]}\n[{footer}]"
