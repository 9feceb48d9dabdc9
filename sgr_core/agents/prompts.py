"""Filling in a prompt's placeholders."""

import json
import re
from typing import Any

from sgr_core.errors import UsageError
from sgr_core.events import RunStarted
from sgr_core.tools.toolbox import Toolbox

DEFAULT_SYSTEM = "You are a helpful assistant. Use the tools to find out what you do not know; never guess."
_NAMES = r"available_tools|available_skills|current_date|today|context(?:\.[\w-]+)+"
_PLACEHOLDER = re.compile(rf"\{{(\{{(?:{_NAMES})\}}|{_NAMES})\}}")


def as_text(text: str) -> str:
    """A template that gives exactly this text: a placeholder in doubled braces is not filled."""
    return re.sub(rf"\{{(?:{_NAMES})\}}", r"{\g<0>}", text)


def fill(template: str, started: RunStarted, tools: Toolbox | None = None) -> str:
    """Replace the known placeholders, in one pass, so that a value's own braces stay text."""

    def value(match: re.Match[str]) -> str:
        if match[1].startswith("{"):
            return match[1]
        name, *path = match[1].split(".")
        if name == "context":
            return _from_context(started.context, path)
        if name == "available_tools":
            return tools.once(tool_list) if tools else ""
        return {"current_date": started.clock, "today": started.clock[:10]}.get(name, "")

    return _PLACEHOLDER.sub(value, template)


def tool_list(tools: Toolbox) -> str:
    return "\n".join(f"- {tool.signature}: {tool.description}".removesuffix(": ") for tool in tools)


def _from_context(value: Any, path: list[str]) -> str:
    for key in path:
        if not isinstance(value, dict) or key not in value:
            raise UsageError(f"the prompt uses {{context.{'.'.join(path)}}}, which this run's context lacks")
        value = value[key]
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
