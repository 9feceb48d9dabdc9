"""Reading a server's list of tools, so that a faulty entry costs only that tool."""

import functools
import logging
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Any

from mcp import types
from mcp_types.methods import validate_server_result
from pydantic import ValidationError

from sgr_core._text import Json, nested_too_deep, one_line

logger = logging.getLogger("sgr_core.run")
_HINTS = ("readOnlyHint", "idempotentHint")


@dataclass(frozen=True)
class Definition:
    """The parts of a listed tool that an agent uses."""

    name: str
    description: str
    schema: Json = field(hash=False)
    read_only: bool
    idempotent: bool

    @classmethod
    def of(cls, tool: types.Tool) -> "Definition":
        hints = tool.annotations or types.ToolAnnotations()
        read_only = bool(hints.read_only_hint)
        idempotent = read_only or bool(hints.idempotent_hint)
        return cls(tool.name, tool.description or "", tool.input_schema, read_only, idempotent)


@functools.lru_cache(1024)  # so that listing the tools again does not repeat it
def warn_of_tool(server: str, tool: str, why: str) -> None:
    logger.warning("the tool %s of the MCP server %r is left out: %s", one_line(tool, 80), server, why)


def repair_tool_list(server: str) -> Callable[..., Awaitable[Json]]:
    """Return client middleware that repairs or drops faulty tools, for which `mcp` would reject the whole list."""

    async def middleware(message: Any, call_next: Callable[[Any], Awaitable[Json]]) -> Json:
        result = await call_next(message)
        if message.method != "tools/list" or not isinstance(result.get("tools"), list):
            return result
        version, kept = message.context.protocol_version, []
        validate_server_result(message.method, version, result | {"tools": []})
        for listed in result["tools"]:
            try:
                tool = _repaired(listed)
                validate_server_result(message.method, version, result | {"tools": [tool]})
                kept.append(tool)
            except ValueError as error:
                name = listed.get("name") if isinstance(listed, dict) else None
                warn_of_tool(server, str(name or "without a name"), _reason(error))
        return result | {"tools": kept}

    return middleware


def _repaired(tool: Any) -> Json:
    """Keep only the fields that are used, and give an untyped schema the type that every tool's has."""
    if not isinstance(tool, dict) or not tool.get("name"):
        raise ValueError("a tool needs a name")
    if isinstance(execution := tool.get("execution"), dict) and execution.get("taskSupport") == "required":
        raise ValueError("it can only be called as a task, and tasks are not supported")
    schema, hints = tool.get("inputSchema") or {}, tool.get("annotations")
    if not isinstance(schema, dict) or nested_too_deep(schema):
        raise ValueError("its inputSchema is not an object, or is nested too deeply")
    schema = {key: _without_null_defaults(value) for key, value in schema.items() if value is not None}
    return {
        "name": tool["name"],
        "description": tool.get("description") or "",
        "inputSchema": {"type": "object"} | schema,
        "annotations": {hint: isinstance(hints, dict) and hints.get(hint) is True for hint in _HINTS},
    }


def _without_null_defaults(schema: Any) -> Any:
    """A server may tell null from an argument that is left out, even if it calls null the default."""
    if isinstance(schema, dict):
        return {k: _without_null_defaults(v) for k, v in schema.items() if (k, v) != ("default", None)}
    return [_without_null_defaults(item) for item in schema] if isinstance(schema, list) else schema


def _reason(error: ValueError) -> str:
    if not isinstance(error, ValidationError):
        return str(error)
    problem = error.errors()[0]
    return one_line(f"{'.'.join(map(str, problem['loc'][2:]))}: {problem['msg']}")
