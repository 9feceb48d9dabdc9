"""Which tools the model is shown at each step. Every change is recorded, so that resume and replay see it too."""

import asyncio
from dataclasses import replace

from sgr_core import events as ev
from sgr_core.loop.run import Run
from sgr_core.tools.attachments import attachments_of
from sgr_core.tools.builtin.sub_agent import delegate_tool
from sgr_core.tools.paging import READ_REST, ReadCutResultTool
from sgr_core.tools.search import Catalog, catalog_of
from sgr_core.tools.toolbox import BuiltTool, Toolbox


async def load_tools(run: Run) -> None:
    """Ask each of the agent's toolsets what it offers the run now."""
    if any(toolset.needs_opening for toolset in run.agent.toolsets):
        listings = await asyncio.gather(*(run.services.list_tools(run, each) for each in run.agent.toolsets))
        run.tools = run.agent.toolbox(tuple(listings))


class OfferedTools:
    """Keeps `run.tools` current. Make it once the run's tools are loaded, and its strategy has had its say."""

    def __init__(self, run: Run, reloads: bool) -> None:
        self._run, self._reloads, self._available = run, reloads, run.tools
        self._is_stale = bool(run.state.open_calls)  # a call can change what a toolset offers
        self._made_from: object = None
        self._recorded: Toolbox | None = None
        self._catalog: Catalog | None = None
        self._choose()

    async def refresh(self) -> None:
        """Bring the tools up to date for the next step."""
        run = self._run
        if self._reloads and self._is_stale and any(toolset.needs_opening for toolset in run.agent.toolsets):
            shown = run.tools
            await load_tools(run)
            self._available, run.tools = run.tools, shown
        self._is_stale = True
        self._choose()
        if (tools := run.tools) is not self._recorded:
            state, hidden = run.state, self._catalog.remote if self._catalog else {}
            current = tools.described, tools.instructions, hidden
            if (state.offered, state.instructions, state.hidden) != current:
                event = ev.ToolsOffered(tools=tools.described, instructions=tools.instructions)
                event.hidden = None if hidden == state.hidden else hidden
                run.record(event)
            self._recorded = tools

    def _choose(self) -> None:
        run, tools, limit = self._run, self._available, self._run.config.execution.max_tools
        files = tuple(attachments_of(run.state)) if run.config.agents else ()
        self._catalog = catalog = tools.once(catalog_of, limit)
        loaded = catalog.loaded(run.state) if catalog else ()
        if self._made_from != (made_from := (tools, files, loaded, run.state.has_cut_results)):
            self._made_from = made_from
            tools = catalog.toolbox(loaded) if catalog else tools
            tools = _with_paging(tools, run) if run.state.has_cut_results else tools
            run.tools = _with_files(tools, files) if files else tools


def _with_paging(tools: Toolbox, run: Run) -> Toolbox:
    reader = BuiltTool(READ_REST, ReadCutResultTool, {"state": run.state}, id=READ_REST)
    return Toolbox([*tools, reader], tools.instructions, tools.all)


def _with_files(tools: Toolbox, files: tuple[str, ...]) -> Toolbox:
    """Let each sub-agent be handed the run's attachments."""

    def extended(tool: BuiltTool) -> BuiltTool:
        return replace(tool, cls=delegate_tool(tool.agent, tool.description, files)) if tool.agent else tool

    return Toolbox(map(extended, tools), tools.instructions, map(extended, tools.all))
