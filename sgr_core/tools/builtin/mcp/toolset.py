"""An MCP server as a toolset."""

import importlib
import os
import shutil
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from sgr_core._concurrency import in_thread
from sgr_core.config.sections.tools import MCPServer
from sgr_core.tools.builtin.mcp.headers import headers_for
from sgr_core.tools.context import AgentContext
from sgr_core.tools.toolset import Tool, ToolList, Toolset


class McpToolset(Toolset, register=False):
    server: MCPServer
    header_functions: dict[str, Callable[..., Any]] = {}  # the loaded code of each `{function: ...}` header
    _tools: Any = None  # a `ServerTools`, once it is open

    def check(self) -> Sequence[str]:
        command, folder = self.server.command, Path(self.server.cwd or "")
        if not command or "${" in f"{command}{folder}":  # an unset variable is reported as that
            return []
        if not os.path.isdir(folder):  # noqa: PTH112 (it never raises)
            return [f"the MCP server {self.name!r} cannot start: its `cwd` {folder} is not a folder"]
        program = str(folder.absolute() / command) if "/" in command or os.sep in command else command
        if shutil.which(program, path=self.server.env.get("PATH")):
            return []
        advice = (
            "`command` is a program alone, and the rest goes in `args`" if " " in command else "install it"
        )
        return [f"the MCP server {self.name!r} cannot start: the program {command!r} was not found; {advice}"]

    async def open(self) -> None:
        # Importing `mcp` takes a second, which other runs should not have to wait for.
        module = await in_thread(importlib.import_module, "sgr_core.tools.builtin.mcp.server_tools")
        self._tools = module.ServerTools(self.name, self.server, self.header_functions)

    async def list_tools(self, context: AgentContext) -> Sequence[Tool]:
        tools: ToolList = await self._tools.list(context)
        return tools

    async def sign_in(self, context: AgentContext) -> None:
        """Have the user sign in with OAuth in their browser, and store the tokens."""
        from sgr_core.tools.builtin.mcp.login import sign_in

        await sign_in(
            self.name, self.server, await headers_for(self.name, self.server, self.header_functions, context)
        )

    async def close(self) -> None:
        await self._tools.aclose()
