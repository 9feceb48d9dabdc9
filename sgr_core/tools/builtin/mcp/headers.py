"""The HTTP headers for one run, which may depend on its context."""

import re
from collections.abc import Callable, Mapping
from typing import Any

from sgr_core._concurrency import invoke
from sgr_core.config.sections.tools import CONTEXT_PLACEHOLDER, MCPServer
from sgr_core.errors import ToolError
from sgr_core.tools.context import AgentContext


async def headers_for(
    name: str, server: MCPServer, functions: Mapping[str, Callable[..., Any]], context: AgentContext
) -> dict[str, str]:
    """Return the headers of the server `name`. Raises `ToolError` rather than leave one out.

    Args:
        name: The server's name, for errors.
        server: Its settings.
        functions: The loaded function of each `{function: ...}` header.
        context: The run's context. What a function returns is added to its secrets.
    """
    headers = {}
    if server.auth and server.auth != "oauth" and "authorization" not in map(str.lower, server.headers):
        headers["Authorization"] = f"Bearer {server.auth}"
    for header, setting in server.headers.items():
        what = f"the header {header} of the MCP server {name!r}"
        if isinstance(setting, str):
            headers[header] = _filled(what, setting, context)
        else:
            headers[header] = await _computed(what, functions[header], context)
    return headers


def secrets_in(value: str) -> list[str]:
    """Return a header's value, and the same without a scheme such as `Bearer`."""
    return list(dict.fromkeys([value, value.split(" ", 1)[-1]]))


def _filled(what: str, template: str, context: AgentContext) -> str:
    def fill(placeholder: re.Match[str]) -> str:
        value: Any = context.values
        for key in placeholder[1].split("."):
            value = value.get(key) if isinstance(value, dict) else None
        if value is None:
            raise ToolError(f"{what} needs {placeholder[1]!r} in the run's context")
        return _checked(what, str(value) if type(value) is int else value)

    return CONTEXT_PLACEHOLDER.sub(fill, template)


async def _computed(what: str, function: Callable[..., Any], context: AgentContext) -> str:
    try:
        value = await invoke(function, context)
    except ToolError:
        raise
    except Exception as error:  # its message may quote the credential
        raise ToolError(f"the function for {what} raised {type(error).__name__}") from None
    text = _checked(what, value.strip() if isinstance(value, str) else value)
    for secret in secrets_in(text):
        context.add_secret(secret)
    return text


def _checked(what: str, value: Any) -> str:
    if not isinstance(value, str) or not value:
        raise ToolError(f"{what} needs text, and got {'nothing' if not value else type(value).__name__}")
    if not (value.isascii() and value.isprintable()) or value != value.strip():
        raise ToolError(f"{what} got a value that is not printable ASCII, or has a space at one end")
    return value
