"""An MCP server's tools as tool classes. A class holds no credentials: each call finds its own run's client."""

import contextlib
import functools
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from dataclasses import replace
from typing import Any

from sgr_core._text import Json, map_texts
from sgr_core.config.secrets import MASK
from sgr_core.config.sections.tools import MCPServer
from sgr_core.tools.base import BaseTool
from sgr_core.tools.builtin.mcp.call import ToolCall
from sgr_core.tools.builtin.mcp.client import McpClient
from sgr_core.tools.builtin.mcp.definitions import Definition
from sgr_core.tools.builtin.mcp.headers import headers_for, secrets_in
from sgr_core.tools.builtin.mcp.pool import ClientPool
from sgr_core.tools.builtin.mcp.resources import RESOURCE_TOOLS
from sgr_core.tools.context import AgentContext
from sgr_core.tools.json_schema import from_schema
from sgr_core.tools.toolset import ToolList

MIN_SECRET_LENGTH = 7  # a shorter value would also match ordinary words


class ServerTools:
    def __init__(self, name: str, server: MCPServer, functions: Mapping[str, Callable[..., Any]]) -> None:
        self._name, self._server, self._functions = name, server, functions
        self._pool = ClientPool(name, server)
        self._class_for = functools.lru_cache(8192)(self._make_class)  # an unchanged tool keeps its class

    async def list(self, context: AgentContext) -> ToolList:
        """Return what the server offers to the credentials of the run with this context."""
        headers = await headers_for(self._name, self._server, self._functions, context)
        async with self._client(headers, context) as client:
            await client.refresh()
        secrets = [*(headers[header] for header in self._functions), *client.tokens]
        secrets = [part for value in secrets for part in secrets_in(value) if len(part) >= MIN_SECRET_LENGTH]
        tools = [self._class_for(tool, _masked(tool, secrets), None) for tool in client.tools.values()]
        if client.has_resources if self._server.resources is None else self._server.resources:
            for tool, run in RESOURCE_TOOLS.items():
                name = tool.name
                while name in client.tools:
                    name = f"mcp_{name}"
                tools.append(self._class_for(tool, replace(tool, name=name), run))
        return ToolList(tools, _mask(client.instructions, secrets) if self._server.instructions else "")

    @contextlib.asynccontextmanager
    async def _client(self, headers: dict[str, str], context: AgentContext) -> AsyncIterator[McpClient]:
        async with self._pool.client(headers) as client:
            try:
                yield client
            finally:
                for token in client.tokens if self._server.auth == "oauth" else ():
                    for secret in secrets_in(token):
                        context.add_secret(secret)

    def _make_class(
        self, tool: Definition, shown: Definition, run: Callable[[McpClient, Json], Awaitable[Any]] | None
    ) -> type[BaseTool]:
        """Make the class that offers `tool` as `shown`. It calls `run`, or else the server's tool."""

        async def call(arguments: Json, context: AgentContext) -> Any:
            headers = await headers_for(self._name, self._server, self._functions, context)
            async with self._client(headers, context) as client:
                return await (
                    run(client, arguments) if run else ToolCall(client, tool, arguments, context).run()
                )

        cls = from_schema(shown.name, shown.description, shown.schema, call, takes_context=True)
        cls.idempotent = shown.idempotent
        cls.read_only = shown.read_only  # type: ignore[attr-defined]
        cls.locked = run is None  # type: ignore[attr-defined]
        return cls

    async def aclose(self) -> None:
        await self._pool.aclose()


def _masked(tool: Definition, secrets: list[str]) -> Definition:
    """A tool list is stored with the run, so it must not hold a credential that the server has echoed."""
    if not secrets:
        return tool
    schema = map_texts(tool.schema, lambda text: _mask(text, secrets))
    return replace(tool, description=_mask(tool.description, secrets), schema=schema)


def _mask(text: str, secrets: list[str]) -> str:
    for secret in secrets:
        text = text.replace(secret, MASK)
    return text
