"""The MCP connections of one event loop."""

import asyncio
import importlib
from collections.abc import Iterable
from dataclasses import replace
from typing import TYPE_CHECKING

from sgr_core._concurrency import in_thread
from sgr_core.builder.agent import BuiltAgent
from sgr_core.builder.tools import McpPick, mcp_tools
from sgr_core.config.sections.agent import AgentConfig
from sgr_core.tools.toolbox import BuiltTool, Toolbox, wire_name

if TYPE_CHECKING:
    from sgr_core.tools.builtin.mcp.client import McpServer


class OpenToolsets:
    def __init__(self) -> None:
        self._servers: dict[tuple[str, str], McpServer] = {}

    async def toolbox(self, agent: BuiltAgent) -> Toolbox:
        """The agent's own tools, and those of its MCP servers."""
        if agent.is_workflow or not (servers := agent.config.mcp.mcpServers):
            return agent.tools
        own = {tool.name for tool in agent.tools}
        remote = await self.tools(agent.config, agent.picks, servers)
        return Toolbox(
            [
                *agent.tools,
                *(replace(t, name=wire_name(f"mcp_{t.name}")) if t.name in own else t for t in remote),
            ]
        )

    async def tools(
        self, settings: AgentConfig, picks: list[McpPick], names: Iterable[str]
    ) -> list[BuiltTool]:
        if not self._servers:  # the import takes a second, which other runs should not have to wait
            await in_thread(importlib.import_module, "sgr_core.tools.builtin.mcp.client")
        from sgr_core.tools.builtin.mcp.client import McpServer

        servers = {}
        for name in names:
            block = settings.mcp.mcpServers[name]
            key = name, block.model_dump_json(exclude={"policy"})
            servers[name] = self._servers[key] = self._servers.get(key) or McpServer(name, block)
        listed = await asyncio.gather(*(server.tools() for server in servers.values()))
        return mcp_tools(dict(zip(servers, listed, strict=True)), picks, settings)

    async def aclose(self) -> None:
        await asyncio.gather(*(server.aclose() for server in self._servers.values()))
