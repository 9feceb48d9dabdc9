"""An MCP server as a toolset."""

import importlib
from collections.abc import Sequence
from typing import TYPE_CHECKING

from sgr_core._concurrency import in_thread
from sgr_core.config.sections.tools import MCPServer
from sgr_core.tools.context import AgentContext
from sgr_core.tools.toolset import Tool, Toolset

if TYPE_CHECKING:
    from sgr_core.tools.builtin.mcp.client import McpClient


class McpToolset(Toolset, register=False):
    server: MCPServer
    _client: "McpClient"

    async def open(self) -> None:
        # The import takes a second, which other runs should not have to wait for.
        client = await in_thread(importlib.import_module, "sgr_core.tools.builtin.mcp.client")
        self._client = client.McpClient(self.name, self.server)

    async def list_tools(self, context: AgentContext) -> Sequence[Tool]:
        return list((await self._client.tools()).values())

    async def close(self) -> None:
        await self._client.aclose()
