"""The engine of a replay. It reaches no model, tool, MCP server or thread, and answers from a recording."""

from collections.abc import Awaitable, Callable, Collection, Iterable, Iterator
from pathlib import Path
from typing import NoReturn, cast

from sgr_core import events as ev
from sgr_core._text import Json
from sgr_core.agents import Strategy
from sgr_core.builder import specs
from sgr_core.builder.agent import BuiltAgent
from sgr_core.builder.builder import AgentBuilder
from sgr_core.builder.tools import McpPick, mcp_tools
from sgr_core.builder.toolsets import OpenToolsets
from sgr_core.config.sections.agent import AgentConfig
from sgr_core.config.snapshot import Restorer
from sgr_core.config.tree import merge
from sgr_core.errors import ConfigError, SgrError, describe
from sgr_core.evals.recording import Recording
from sgr_core.evals.replay.config_diff import ConfigDiff, Finding
from sgr_core.evals.replay.cursor import Cursor
from sgr_core.evals.replay.outcome_diff import goes_on
from sgr_core.evals.replay.run import Differs, RecordEnds, ReplayRun
from sgr_core.journal import open_journal
from sgr_core.loop.agent_loop import run_agent
from sgr_core.loop.run import Run, context_of
from sgr_core.loop.thread_history import JournalMemory, Memory
from sgr_core.loop.tool_result import Outcome
from sgr_core.runtime.engine import Engine
from sgr_core.state import State
from sgr_core.tools import AgentContext
from sgr_core.tools.json_schema import from_schema
from sgr_core.tools.toolbox import BuiltTool
from sgr_core.workflows.declarative import run_steps

Step = int | str | None


class ReplayEngine(Engine):
    """It plays one recording. `found` has the differences of each branch that came to one."""

    def __init__(self, builder: AgentBuilder, recording: Recording, ignored: Collection[str]) -> None:
        super().__init__(builder, open_journal("memory", Path()), None)
        self.recording, self.ignored, self.servers = recording, ignored, _RecordedServers([])
        self.found: list[tuple[ev.RunStarted, Step, Finding]] = []
        self._played: dict[str, ReplayRun] = {}

    def note(self, started: ev.RunStarted, step: Step, findings: Iterable[Finding]) -> None:
        self.found += [(started, step, finding) for finding in findings]

    async def ask(self, run: Run, strategy: Strategy, is_last: bool) -> ev.ModelReplied:
        return await cast(ReplayRun, run).reply()

    async def invoke(
        self, run: Run, call: ev.Call, context: AgentContext, code: Callable[[], Awaitable[Outcome]]
    ) -> Outcome:
        return cast(ReplayRun, run).result_of(call, context)

    def memory_for(self, agent: BuiltAgent) -> Memory:
        return JournalMemory(self.journal)  # which saves nothing

    async def run_child(self, parent: Run, call_id: str, name: str, task: str) -> State:
        if (child_id := f"{parent.id}{ev.CHILD_MARK}{call_id}") not in self.recording.runs:
            raise RecordEnds
        child = self._played.get(child_id) or await self.play(child_id, cast(ReplayRun, parent))
        if (
            state := child.cursor.end if child.state.status == "running" else child.state
        ).status == "running":
            raise RecordEnds
        return state

    async def play(self, run_id: str, parent: ReplayRun | None = None) -> ReplayRun:
        """Drive a run to the end of its record, through its waits and failures. Raises `Differs`."""
        cursor = Cursor(self.recording.runs[run_id])
        run = self._played[run_id] = ReplayRun(self, *await self._today(cursor.started), cursor, parent)
        if parent:
            parent.children[run_id.rpartition(ev.CHILD_MARK)[2]] = run
        run.stop_at([finding async for finding in run.other_processors()])
        if cursor.was_stopped_at_input:
            return run
        if not run.agent.is_workflow and cursor.end.offered is not None:
            run.stop_at(_unknown_mcp_tools(run))
            listed = [t for event in cursor.events if isinstance(event, ev.ToolsOffered) for t in event.tools]
            run.tools = await _RecordedServers(listed).toolbox(run.agent)
        while goes_on(run, await self._ending_of(run)):
            pass
        return run

    async def _ending_of(self, run: ReplayRun) -> ev.RunOutcome | None:
        ending: ev.RunOutcome | None
        try:
            ending = await (run_steps if run.agent.is_workflow else run_agent)(run)
        except RecordEnds:
            ending = None
        except Exception as error:
            ending = ev.RunFailed(error=run.agent.scrubber.error(describe(error)))
        if self.found:  # in a branch that ran beside this one
            raise Differs
        return ending

    async def _today(self, started: ev.RunStarted) -> tuple[BuiltAgent, ConfigDiff]:
        """What today's config makes of the same request. No key is needed."""
        root, config = self.recording.started, self.builder.config
        restore = Restorer(started.run_id, config.config_dir)
        given = merge(restore(root.overrides, []), restore(started.options, []))
        try:
            spec = self.builder.spec(started.kind, started.name, None, given)
            agent = self.builder.build(await specs.resolved(config, spec, context_of(started)))
            self.builder.team(agent, {})
        except ConfigError as error:
            self.note(started, None, (Finding("config", p.message, p.where) for p in error.problems))
        except SgrError as error:
            self.note(started, None, [Finding("config", str(error), "")])
        else:
            return agent, ConfigDiff(started, agent, spec)
        raise Differs


class _RecordedServers(OpenToolsets):
    """MCP servers as the run saw them. A tool that it was not shown takes any arguments."""

    def __init__(self, offered: list[Json]) -> None:
        super().__init__()
        self._offered = [tool for tool in offered if "mcp" in tool]

    async def tools(
        self, settings: AgentConfig, picks: list[McpPick], names: Iterable[str]
    ) -> list[BuiltTool]:
        unseen = [
            {"mcp": [p.server, p.tool], "description": "", "schema": {}} for p in picks if p.tool != "*"
        ]
        listed = {
            name: {
                tool["mcp"][1]: from_schema(tool["mcp"][1], tool["description"], tool["schema"], _never)
                for tool in (*self._offered, *unseen, *self._offered)
                if tool["mcp"][0] == name
            }
            for name in names
        }
        return mcp_tools(listed, picks, settings)


def _never(arguments: Json) -> NoReturn:
    raise SgrError("a replay calls no tool")


def _unknown_mcp_tools(run: ReplayRun) -> Iterator[Finding]:
    """Only a server can say what else it has."""

    def takes_all(definition: Json, server: str) -> bool:
        picks = [name for name in definition.get("tools") or () if name.startswith(f"{server}.")]
        return server in definition["mcp"]["mcpServers"] and (not picks or f"{server}.*" in picks)

    for server in run.config.mcp.mcpServers:
        if takes_all(run.changes.now, server) and not takes_all(run.changes.then, server):
            message = f"all the tools of the MCP server {server} are now offered"
            yield Finding("schema", message, run.changes.where("mcp", "mcpServers", server))
