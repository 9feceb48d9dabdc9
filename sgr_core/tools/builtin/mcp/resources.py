"""The tools with which a model lists and reads an MCP server's resources."""

from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

import mcp
from mcp import types

from sgr_core._text import Json
from sgr_core.errors import ToolError
from sgr_core.tools.builtin.mcp.client import McpClient
from sgr_core.tools.builtin.mcp.connection import Refused
from sgr_core.tools.builtin.mcp.content import joined, resource_part
from sgr_core.tools.builtin.mcp.definitions import Definition

T = TypeVar("T")
_SHOWN = {"uri", "uri_template", "name", "description", "mime_type"}


async def _list_resources(client: McpClient, arguments: Json) -> Json:
    cursor = arguments.get("cursor")
    page = await _send(client, lambda session: session.list_resources(cursor=cursor))
    found: list[types.Resource | types.ResourceTemplate] = [*page.resources]
    if not cursor:
        try:
            found += (await client.send(lambda session: session.list_resource_templates())).resource_templates
        except Refused as refusal:
            if not refusal.error or refusal.error.code != types.METHOD_NOT_FOUND:
                raise ToolError(str(refusal)) from None
    listed: Json = {"next_cursor": page.next_cursor} if page.next_cursor else {}
    return listed | {"resources": [each.model_dump(include=_SHOWN, exclude_none=True) for each in found]}


async def _read_resource(client: McpClient, arguments: Json) -> Any:
    uri = arguments["uri"]
    result = await _send(
        client, lambda session: session.session.read_resource(uri, allow_input_required=True)
    )
    if isinstance(result, types.InputRequiredResult):
        raise ToolError(
            "the server needs the user's input for this resource, which only its tools can ask for"
        )
    return joined(map(resource_part, result.contents))


async def _send(client: McpClient, work: Callable[[mcp.Client], Awaitable[T]]) -> T:
    try:
        return await client.send(work)
    except Refused as refusal:
        raise ToolError(str(refusal)) from None


def _definition(name: str, description: str, argument: str, required: list[str]) -> Definition:
    schema = {"type": "object", "properties": {argument: {"type": "string"}}, "required": required}
    return Definition(name, description, schema, read_only=True, idempotent=True)


RESOURCE_TOOLS: dict[Definition, Callable[[McpClient, Json], Awaitable[Any]]] = {
    _definition(
        "list_resources",
        "List the server's resources. For the next page, give the `next_cursor` of the last one.",
        "cursor",
        required=[],
    ): _list_resources,
    _definition(
        "read_resource", "Read a resource that is listed or linked to in a result.", "uri", required=["uri"]
    ): _read_resource,
}
