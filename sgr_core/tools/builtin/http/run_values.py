"""Settings that take a value from the run, written as `{context.customer}`."""

import re
from typing import Any

from sgr_core.config.sections.tools import CONTEXT_PLACEHOLDER
from sgr_core.errors import ToolError
from sgr_core.tools.context import AgentContext

_MISSPELT = re.compile(r"\{\{|\{\s*(context|resource_id)\b")


def check_placeholders(value: Any) -> Any:
    """Refuse a misspelt placeholder, which would otherwise be sent as typed."""
    if isinstance(value, dict):  # without quotes, YAML reads a placeholder as a mapping
        check_placeholders([*(f"{{{key}" for key in value if key.startswith("context.")), *value.values()])
    elif isinstance(value, list):
        for item in value:
            check_placeholders(item)
    elif isinstance(value, str) and _MISSPELT.search(CONTEXT_PLACEHOLDER.sub("{", value)):
        raise ValueError('write a value of the run as "{context.NAME}", in quotes and single braces')
    return value


def fill(setting: Any, context: AgentContext) -> Any:
    """Replace the placeholders in a setting. One that stands alone keeps the type of its value."""
    if isinstance(setting, dict):
        return {key: fill(item, context) for key, item in setting.items()}
    if isinstance(setting, list):
        return [fill(item, context) for item in setting]
    if not isinstance(setting, str):
        return setting
    if whole := CONTEXT_PLACEHOLDER.fullmatch(setting):
        return _look_up(whole[1], context)
    return CONTEXT_PLACEHOLDER.sub(lambda found: str(_look_up(found[1], context)), setting)


def _look_up(path: str, context: AgentContext) -> Any:
    if path == "resource_id" and context.resource_id:
        return context.resource_id
    value: Any = context.values
    for key in path.split("."):
        value = value.get(key) if isinstance(value, dict) else None
    # To most services, an empty filter means "everyone's".
    if not isinstance(value, str | int | float) or value == "":
        if path == "resource_id":
            raise ToolError(
                "no request was sent, because the run has no owner (`resource_id`, or --resource)"
            )
        raise ToolError(f"no request was sent, because the run's context has no text or number {path!r}")
    return value
