"""Which tools the model is shown at each step. Every change is recorded, so that resume and replay see it too."""

import asyncio
from collections import Counter
from dataclasses import replace

from sgr_core import events as ev
from sgr_core.loop.run import Run
from sgr_core.tools.attachments import attachments_of
from sgr_core.tools.builtin.sub_agent import delegate_tool
from sgr_core.tools.search import SEARCH, SearchToolsTool
from sgr_core.tools.serialize import value_of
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
            if (run.state.offered, run.state.instructions) != (tools.described, tools.instructions):
                run.record(ev.ToolsOffered(tools=tools.described, instructions=tools.instructions))
            self._recorded = tools

    def _choose(self) -> None:
        run, tools, limit = self._run, self._available, self._run.config.execution.max_tools
        files = tuple(attachments_of(run.state)) if run.config.agents else ()
        catalog = tools.once(_catalog, limit)
        loaded = _loaded(run, catalog)[-limit:] if catalog else ()
        if self._made_from != (made_from := (tools, files, loaded)):
            self._made_from = made_from
            tools = _with_search(tools, catalog, loaded) if catalog else tools
            run.tools = _with_files(tools, files) if files else tools


def _catalog(tools: Toolbox, limit: int) -> Toolbox | None:
    """Choose the tools to hide behind a search: whole toolsets, the largest first, until the rest are few enough."""

    def group(tool: BuiltTool) -> str:
        return tool.toolset if tool.is_in_set else ""

    candidates = [tool for tool in tools if not tool.is_control and tool is not tools.final]
    shown, hidden = len(tools.all), set()
    for name, count in Counter(map(group, candidates)).most_common():
        if shown > limit:
            shown -= count
            hidden.add(name)
    return Toolbox(tool for tool in candidates if group(tool) in hidden) if hidden else None


def _loaded(run: Run, catalog: Toolbox) -> tuple[str, ...]:
    """Return the names of the hidden tools that the run has found or called, the latest last."""
    names: dict[str, None] = {}
    for result in run.state.results.values():
        is_found = result.tool == SEARCH and result.is_json
        for name in [item["tool"] for item in value_of(result)] if is_found else [result.tool]:
            if (tool := catalog.find(name)) and tool.name == name:
                names[name] = names.pop(name, None)
    return tuple(names)


def _with_search(tools: Toolbox, catalog: Toolbox, loaded: tuple[str, ...]) -> Toolbox:
    hidden = set(catalog)
    counts = Counter(tool.toolset if tool.is_in_set else "others" for tool in catalog)
    about = f"{SearchToolsTool.description} It covers: {', '.join(f'{n} ({c} tools)' for n, c in counts.items())}."
    search = BuiltTool(SEARCH, SearchToolsTool, {"catalog": catalog}, about=about, id=SEARCH)
    found = [tool for tool in catalog if tool.name in loaded]
    return Toolbox(
        [*(tool for tool in tools if tool not in hidden), search, *found], tools.instructions, catalog
    )


def _with_files(tools: Toolbox, files: tuple[str, ...]) -> Toolbox:
    """Let each sub-agent be handed the run's attachments."""

    def extended(tool: BuiltTool) -> BuiltTool:
        return replace(tool, cls=delegate_tool(tool.agent, tool.description, files)) if tool.agent else tool

    return Toolbox(map(extended, tools), tools.instructions, map(extended, tools.all))
