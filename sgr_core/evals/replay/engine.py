"""The services of a replay. They reach no model, tool, MCP server or thread, and answer from a recording."""

import functools
from collections.abc import Awaitable, Callable, Collection, Iterator
from typing import cast

from sgr_core import events as ev
from sgr_core._text import Json
from sgr_core.agents import Strategy
from sgr_core.builder import specs
from sgr_core.builder.agent import Runnable
from sgr_core.builder.builder import AgentBuilder
from sgr_core.builder.handoffs import handed_spec
from sgr_core.builder.tool_specs import POLICY_ONLY
from sgr_core.builder.toolsets import BuiltToolset, Listing
from sgr_core.config.snapshot import Restorer
from sgr_core.config.tree import Node, merge
from sgr_core.errors import ConfigError, SgrError, describe
from sgr_core.evals.recording import Recording
from sgr_core.evals.replay.config_diff import ConfigDiff, Finding
from sgr_core.evals.replay.cursor import Cursor
from sgr_core.evals.replay.outcome_diff import compare_outcome
from sgr_core.evals.replay.run import Differs, Findings, RecordEnds, ReplayRun
from sgr_core.loop.agent_loop import run_agent
from sgr_core.loop.offered_tools import load_tools
from sgr_core.loop.run import Run
from sgr_core.state import State
from sgr_core.tools.base import BaseTool
from sgr_core.tools.context import context_of
from sgr_core.tools.json_schema import recorded_tool
from sgr_core.tools.outcomes import Outcome
from sgr_core.tools.toolbox import remote_source
from sgr_core.workflows.declarative import run_workflow


class ReplayEngine:
    """Replays one recording. `findings` gets the differences of each branch that came to one."""

    closed = runs_code = False
    owner_id = ""
    facts = None

    def __init__(self, builder: AgentBuilder, recording: Recording, ignored: Collection[str]) -> None:
        self.builder, self.recording, self.findings = builder, recording, Findings(ignored)
        self._runs: dict[str, ReplayRun] = {}

    def owner_is_gone(self, owner_id: str) -> bool:
        return True

    async def list_tools(self, run: Run, toolset: BuiltToolset) -> Listing:
        """List a remote toolset as the run saw it. A tool that it was not shown takes any arguments."""
        if not toolset.is_remote:
            return toolset.static_listing
        shown, hidden = cast(ReplayRun, run).recorded_tools()
        tools = {name: _unseen_tool(name, *hints) for name, hints in hidden.get(toolset.name, {}).items()}
        for tool in shown:
            if (source := remote_source(tool)) and source[0] == toolset.name:
                hints = tool.get("hints", [])
                tools[source[1]] = recorded_tool(source[1], tool["description"], tool["schema"], hints)
        for name in toolset.selections.keys() - tools.keys():
            if "*" not in name:
                tools[name] = _unseen_tool(name)
        return Listing(tuple(tools.values()), is_partial=True)

    async def hand_off(self, run: Run, agent: str) -> None:
        assert isinstance(run, ReplayRun)
        run.go_on_as(*await self._current(run.cursor.started, agent))
        run.take(ev.HandedOff(agent=agent))
        await load_tools(run)

    async def call_model(self, run: Run, strategy: Strategy) -> ev.ModelReplied:
        return await cast(ReplayRun, run).reply()

    async def call_tool(self, run: Run, call: ev.Call, code: Callable[[], Awaitable[Outcome]]) -> Outcome:
        return cast(ReplayRun, run).result_of(call)

    async def save_history(self, run: Run, answer: str) -> None:
        pass

    async def run_child(self, parent: Run, call_id: str, agent: str, task: Json) -> State:
        if (child_id := ev.child_id(parent.id, call_id)) not in self.recording.runs:
            raise RecordEnds
        child = self._runs.get(child_id) or await self.replay(child_id, cast(ReplayRun, parent))
        state = child.cursor.end if child.state.status == "running" else child.state
        if state.status == "running":
            raise RecordEnds
        return state

    async def replay(self, run_id: str, parent: ReplayRun | None = None) -> ReplayRun:
        """Take a run to the end of its record, through its waits and failures. Raises `Differs`."""
        cursor = Cursor(self.recording.runs[run_id])
        built, changes = await self._current(cursor.started, State.of(cursor.given).agent)
        run = self._runs[run_id] = ReplayRun(self, built, changes, cursor, self.findings, parent)
        if parent:
            parent.children[run_id.rpartition(ev.CHILD_MARK)[2]] = run
        run.stop_at([finding async for finding in run.processor_changes()])
        if ev.was_refused_at_input(cursor.started, cursor.end.last):
            return run
        if not built.is_workflow and cursor.end.offered is not None:
            run.stop_at(_unknown_mcp_tools(run))
        while compare_outcome(run, await self._outcome(run)):
            pass
        return run

    async def _outcome(self, run: ReplayRun) -> ev.RunOutcome | None:
        outcome: ev.RunOutcome | None
        if not run.built.is_workflow and run.cursor.end.offered is not None:
            await load_tools(run)
        try:
            outcome = await (run_workflow(run) if run.built.is_workflow else run_agent(run))
        except RecordEnds:
            outcome = None
        except Exception as error:
            outcome = ev.RunFailed(error=run.scrubber.error(describe(error)))
        if self.findings.found:  # in a branch that ran beside this one
            raise Differs
        return outcome

    async def _current(self, started: ev.RunStarted, agent: str | None) -> tuple[Runnable, ConfigDiff]:
        """Build what the current config makes of the same request, or of its handoff to `agent`. It needs no key."""
        root, config = self.recording.started, self.builder.config
        restore = Restorer(started.run_id, config.config_dir)
        overrides = restore(root.overrides, [])
        given = merge(overrides, restore(started.options, []))
        try:
            spec = self.builder.spec(started.kind, started.name, None, given)
            if agent and agent != started.name:
                spec = handed_spec(self.builder.spec("agent", agent, None, overrides), spec, started.options)
                then = handed_spec(Node.of(started.team[agent]), Node.of(started.definition), started.options)
                started = started.model_copy(update={"definition": then.plain()})
            built = self.builder.build(await specs.resolved(config, spec, context_of(started)))
            self.builder.reachable_agents(built, {})
        except ConfigError as error:
            self.findings.add(started, None, (Finding("config", p.message, p.where) for p in error.problems))
        except SgrError as error:
            self.findings.add(started, None, [Finding("config", str(error), "")])
        else:
            return built, ConfigDiff(started, built, spec)
        raise Differs


@functools.lru_cache(4096)
def _unseen_tool(name: str, *hints: str) -> type[BaseTool]:
    return recorded_tool(name, "", {}, hints)


def _unknown_mcp_tools(run: ReplayRun) -> Iterator[Finding]:
    """Report each server whose tools are now all offered, since only it can say what else it has."""

    def takes_all(definition: Json, server: str) -> bool:
        entries = definition.get("tools") or {}
        selected = [
            name for name in entries if name.startswith(f"{server}.") and POLICY_ONLY not in entries[name]
        ]
        return server in definition["mcp"]["mcpServers"] and (not selected or f"{server}.*" in selected)

    for server in run.config.mcp.mcpServers:
        if takes_all(run.changes.now, server) and not takes_all(run.changes.then, server):
            message = f"all the tools of the MCP server {server} are now offered"
            yield Finding("schema", message, run.changes.where("mcp", "mcpServers", server))
