"""Listing, calling and locking tools by hand. No model is asked, and no run is stored."""

import contextlib
from collections.abc import AsyncIterator, Callable, Iterator
from pathlib import Path

from sgr_core import events as ev
from sgr_core._text import Json, suggest
from sgr_core.builder import specs
from sgr_core.builder.agent import Runnable
from sgr_core.builder.builder import AgentBuilder
from sgr_core.builder.lock import LockedListing, LockFile
from sgr_core.builder.policies import unmatched_policies
from sgr_core.builder.tools import build_toolsets
from sgr_core.builder.toolsets import BuiltToolset, OpenToolsets
from sgr_core.config import Config
from sgr_core.config.secrets import Scrubber
from sgr_core.config.sections.agent import AgentConfig
from sgr_core.config.tree import unset_values
from sgr_core.errors import ConfigError, ToolError, UsageError, describe
from sgr_core.journal import open_journal
from sgr_core.loop.offered_tools import load_tools
from sgr_core.loop.run import Run
from sgr_core.loop.tool_call import call_tool
from sgr_core.runtime.engine import Engine
from sgr_core.runtime.run_request import RunRequest
from sgr_core.tools.builtin.mcp.toolset import McpToolset
from sgr_core.tools.context import AgentContext, context_of
from sgr_core.tools.toolbox import BuiltTool


@contextlib.asynccontextmanager
async def connected(config: Config, agent: str, context: AgentContext) -> AsyncIterator[Run]:
    """Yield a run of the agent that has its tools loaded, and exists only in memory."""
    if problems := list(unmatched_policies(config)):
        raise ConfigError(problems)
    builder = AgentBuilder(config, needs_credentials=False)
    started = RunRequest("agent", agent, context=context.values, resource_id=context.resource_id).draft()
    built = await builder.ready(builder.spec("agent", agent), context_of(started))
    for toolset in built.toolsets:
        if toolset.needs_opening:
            _require_variables(toolset)
    engine = Engine(builder, open_journal("memory", Path()), None)
    try:
        run = Run(engine, built, [started])
        with _without_secrets(built.scrubber):
            await load_tools(run)
        yield run
    finally:
        await engine.aclose()


async def find_tool(run: Run, tool_id: str) -> BuiltTool:
    """Find one of the run's tools by its id, or else by the name that the model sees."""
    tools = {tool.id: tool for tool in run.tools if tool.id}
    if tool := tools.get(tool_id) or next((tool for tool in run.tools if tool.name == tool_id), None):
        return tool
    for toolset in run.built.toolsets:
        if toolset.is_locked and tool_id.startswith(f"{toolset.name}."):
            refused = dict((await run.services.list_tools(run, toolset)).refused)
            if tool_id.removeprefix(f"{toolset.name}.") in refused:
                raise ToolError(f"{tool_id} is refused, because it differs from sgr.lock")
    raise UsageError(f"{run.config.name} has no tool {tool_id!r}; {suggest(tool_id, tools)}")


async def call_by_hand(
    run: Run, tool: BuiltTool, arguments: Json, ask: Callable[[str], str | None]
) -> ev.ToolFinished | ev.Pending:
    """Call a tool as a run would, and return its result, or what it still waits for.

    Calling by hand counts as the approval, but a guard or a permission can still deny the call.

    Args:
        run: From `connected`.
        tool: One of its tools.
        arguments: The call's arguments.
        ask: Returns the user's answer to a question of the tool, or None if there is none.
    """
    if tool.agent:
        raise UsageError(f"{tool.id} is a sub-agent; try it with `sgr run {tool.agent}`")
    for toolset in run.built.toolsets:
        if toolset.name == tool.toolset:
            _require_variables(toolset)
    call = ev.Call(id="1", tool=tool.name, arguments=arguments)
    run.record(ev.ModelReplied(step=1, model="", calls=[call]))
    while pending := await call_tool(run, call, tool):
        item = pending[0]
        answer = ask(item.question or "") if item.kind == "clarification" else None
        if item.kind != "approval" and answer is None:
            return item
        run.record(ev.Decided(pending_id=item.id, text=answer))
    return run.state.results[call.id]


async def current_lock(config: Config, context: AgentContext, kept: LockFile | None = None) -> LockFile:
    """Ask each toolset that `sgr.lock` covers what it offers now. What `kept` accepts stays accepted."""
    listings = {name: list(known) for name, known in kept.toolsets.items()} if kept else {}
    opened = OpenToolsets()
    try:
        for toolset, scrubber in all_toolsets(config):
            if toolset.is_locked:
                _require_variables(toolset)
                context.add_secret = scrubber.add
                with _without_secrets(scrubber):
                    listing = LockedListing.of(await opened.listing(toolset, context), scrubber.result)
                if listing not in listings.setdefault(toolset.name, []):
                    listings[toolset.name].append(listing)
    finally:
        await opened.aclose()
    return LockFile(version=1, toolsets=listings)


async def sign_in(config: Config, name: str, context: AgentContext) -> None:
    """Have the user sign in to the MCP server `name` in their browser."""
    servers = [pair for pair in all_toolsets(config) if isinstance(pair[0].toolset, McpToolset)]
    names = [toolset.name for toolset, _ in servers]
    if name not in names:
        raise UsageError(f"no MCP server {name!r}; {suggest(name, set(names))}")
    done = []
    for toolset, scrubber in servers:
        server = toolset.toolset
        assert isinstance(server, McpToolset)
        account = (server.server.url, server.server.oauth)
        if toolset.name == name and server.server.auth == "oauth" and account not in done:
            _require_variables(toolset)
            with _without_secrets(scrubber):
                await server.sign_in(context)
            done.append(account)
    if not done:
        raise UsageError(f"the MCP server {name!r} does not have `auth: oauth`")


def all_toolsets(config: Config) -> Iterator[tuple[BuiltToolset, Scrubber]]:
    """Yield the toolsets of every agent and workflow, and those under `tools:` that code may choose later."""
    builder = AgentBuilder(config, needs_credentials=False)
    built: list[Runnable] = [builder.build(builder.spec("agent", name)) for name in specs.agents_of(config)]
    built += [builder.build(builder.spec("workflow", name)) for name in config.workflows]
    pairs = [(toolset, each.scrubber) for each in built for toolset in each.toolsets]
    yield from pairs
    used = {toolset.name for toolset, _ in pairs}
    for name, definition in config.tools.items():
        if name not in used and "base_class" in (tree := definition.tree(config)).fields:
            entries = specs.tool_entries(config, [tree.get("name")])
            for toolset in build_toolsets(entries, AgentConfig(), config):
                yield toolset, Scrubber(toolset.entry)


def _require_variables(toolset: BuiltToolset) -> None:
    if unset := unset_values(toolset.entry):
        raise ConfigError(unset)


@contextlib.contextmanager
def _without_secrets(scrubber: Scrubber) -> Iterator[None]:
    """Turn a toolset's failure into an error that can be printed."""
    try:
        yield
    except ConfigError:
        raise
    except Exception as error:
        raise ToolError(scrubber.error(describe(error))) from None
