"""`Runtime`: the one door to running, resuming and reading runs."""

import asyncio
import contextlib
from collections.abc import AsyncGenerator, Mapping, Sequence
from pathlib import Path
from typing import Any, Self, TypedDict, Unpack

from pydantic import TypeAdapter

from sgr_core import events as ev
from sgr_core._concurrency import wait_for
from sgr_core._text import suggest
from sgr_core.builder import specs
from sgr_core.builder.builder import AgentBuilder
from sgr_core.config import AgentDefinition, Config, GlobalConfig
from sgr_core.config.tree import unset_values
from sgr_core.errors import ConfigError, SgrError, UsageError
from sgr_core.journal import Journal, RunInfo, open_journal
from sgr_core.loop.run import context_of
from sgr_core.loop.thread_history import Memory
from sgr_core.runtime import commands, fork
from sgr_core.runtime.commands import Decisions, Position
from sgr_core.runtime.dispatcher import KeylessBuilder, find_dispatcher
from sgr_core.runtime.engine import Engine
from sgr_core.runtime.run_request import RunRequest, check_owner
from sgr_core.runtime.subscribe import subscribe
from sgr_core.state import RunResult, State


class WorkflowOptions(TypedDict, total=False):
    run_id: str | None
    resource_id: str | None
    context: Mapping[str, Any] | None
    approvals: Mapping[str, bool] | None
    answers: Mapping[str, str] | None


class RunOptions(WorkflowOptions, total=False):
    messages: Sequence[Mapping[str, Any]] | None
    thread_id: str | None
    model: str | list[str] | None
    temperature: float | None
    top_p: float | None
    system: str | None


class Runtime:
    """Runs the agents and workflows of a config, on its journal. It can be used from any event loop.

    A mistake in a request or in the config raises. A run that goes wrong gives a result that says why.
    """

    def __init__(self, config: Config | None = None, *, memory: Memory | None = None) -> None:
        config = GlobalConfig() if config is None else config
        if not isinstance(config, Config):
            raise UsageError("Runtime takes a Config; for a file, pass Config.from_yaml(path)")
        self._journal, self._memory = journal_of(config), memory
        self._dispatcher = find_dispatcher(config, self._journal)
        self._builder = KeylessBuilder(config) if self._dispatcher else AgentBuilder(config)
        self._engines: dict[asyncio.AbstractEventLoop, Engine] = {}

    @property
    def config(self) -> Config:
        return self._builder.config

    def agent(self, name: str) -> AgentDefinition:
        return specs.find_agent(self.config, name)

    def list_workflows(self) -> list[str]:
        return list(self.config.workflows)

    async def run(self, agent: str, prompt: str | None = None, **options: Unpack[RunOptions]) -> RunResult:
        """Run an agent until it ends or waits. A `run_id` that exists returns or continues that run."""
        return await self._finish(
            await commands.start(self._engine(), *agent_request(agent, prompt, options))
        )

    def run_sync(self, agent: str, prompt: str | None = None, **options: Unpack[RunOptions]) -> RunResult:
        return wait_for(self.run(agent, prompt, **options))

    async def stream(
        self, agent: str, prompt: str | None = None, **options: Unpack[RunOptions]
    ) -> AsyncGenerator[ev.Event]:
        """The same run as its events, with its children's. The last is its own halt."""
        position = await commands.start(self._engine(), *agent_request(agent, prompt, options))
        async with contextlib.aclosing(subscribe(self._engine(), position)) as events:
            async for event in events:
                yield event

    async def run_workflow(
        self, name: str, input: Any = None, **options: Unpack[WorkflowOptions]
    ) -> RunResult:
        return await self._finish(
            await commands.start(self._engine(), *workflow_request(name, input, options))
        )

    async def resume(
        self,
        run_id: str,
        *,
        approvals: Mapping[str, bool] | None = None,
        answers: Mapping[str, str] | None = None,
        resource_id: str | None = None,
        take_over: bool = False,
    ) -> RunResult:
        """Go on with a run that waits, failed or lost its process. `take_over` takes it from a frozen one."""
        decisions = Decisions(approvals or {}, answers or {})
        position = await commands.proceed(self._engine(), run_id, decisions, resource_id, take_over)
        return await self._finish(Position(position.run_id))

    async def cancel(self, run_id: str, *, resource_id: str | None = None) -> RunResult:
        await commands.cancel(self._engine(), run_id, resource_id)
        return await self.result(run_id)

    async def fork(
        self,
        run_id: str,
        step: int | None = None,
        *,
        new_run_id: str | None = None,
        model: str | None = None,
        current_config: bool = False,
        resource_id: str | None = None,
    ) -> RunResult:
        """A new run that keeps the first `step` steps (by default all but the last) and goes on from there."""
        position = await fork.fork(
            self._engine(),
            run_id,
            step,
            new_run_id=new_run_id,
            model=model,
            current_config=current_config,
            resource_id=resource_id,
        )
        return await self._finish(position)

    async def events(self, run_id: str, *, resource_id: str | None = None) -> list[ev.Event]:
        """What the journal holds of a run."""
        events = await self._journal.read(run_id)
        check_owner(State.of(events[:1]).started, resource_id)
        return events

    async def result(self, run_id: str, *, resource_id: str | None = None) -> RunResult:
        """Where a run stands now. It neither waits nor resumes."""
        return await self._typed(State.of(await self.events(run_id, resource_id=resource_id)))

    async def list_runs(
        self,
        *,
        name: str | None = None,
        status: ev.Status | None = None,
        thread_id: str | None = None,
        resource_id: str | None = None,
        limit: int = 50,
        before: int | None = None,
    ) -> list[RunInfo]:
        """Newest first. For the next page, give the last one's `num` as `before`."""
        return await self._journal.runs(
            limit, before, name=name, status=status, thread_id=thread_id, resource_id=resource_id
        )

    async def prune(self, before: float) -> int:
        """Delete the runs that ended before a time, in seconds since 1970. Gives their number."""
        return await self._journal.prune(before)

    async def aclose(self) -> None:
        """Close connections. Runs that are still going are stopped, and can be resumed."""
        if engine := self._engines.pop(asyncio.get_running_loop(), None):
            await engine.aclose()
        if all(other.closed for other in self._engines.values()):
            self._journal.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    def _engine(self) -> Engine:
        loop = asyncio.get_running_loop()
        if loop not in self._engines or self._engines[loop].closed:
            for other in [other for other in list(self._engines) if other.is_closed()]:
                self._engines.pop(other, None)
            engine = self._engines[loop] = Engine(self._builder, self._journal, self._memory)
            engine.dispatcher = self._dispatcher(engine) if self._dispatcher else None
        return self._engines[loop]

    async def _finish(self, position: Position) -> RunResult:
        events = subscribe(self._engine(), position, deltas=False)
        return await self._typed(
            State.of([event async for event in events if event.run_id == position.run_id])
        )

    async def _typed(self, state: State) -> RunResult:
        """With `output` as an instance of its class. It stays JSON data if that is gone or has changed."""
        result, started = state.result(), state.started
        if result.output is not None and started.kind == "agent":
            with contextlib.suppress(SgrError, ValueError):
                output = self._builder.build(
                    await self._builder.stored_spec(started, context_of(started))
                ).output
                if output is not None and not isinstance(output, dict):
                    result.output = TypeAdapter(output).validate_python(result.output, strict=False)
        return result


def journal_of(config: Config) -> Journal:
    if unset := unset_values(config.tree().get("storage")):
        raise ConfigError(unset)
    return open_journal(config.storage.url, config.config_dir or Path.cwd())


def engine_of(runtime: Runtime) -> Engine:
    """For the package's own doors, which start a run and follow it in separate steps."""
    return runtime._engine()


def agent_request(name: str, prompt: Any, options: RunOptions) -> tuple[RunRequest, Decisions]:
    _check_options(options, RunOptions)
    if prompt is not None and options.get("messages") is not None:
        raise UsageError("give a prompt or messages, not both")
    layer = specs.options_layer(
        **{key: options.get(key) for key in ("model", "temperature", "top_p", "system")}
    )
    given = options.get("messages") if prompt is None else prompt
    request = RunRequest("agent", name, given, thread_id=options.get("thread_id"), options=layer)
    return _with_options(request, options)


def workflow_request(name: str, given: Any, options: WorkflowOptions) -> tuple[RunRequest, Decisions]:
    _check_options(options, WorkflowOptions)
    return _with_options(RunRequest("workflow", name, given), options)


def _check_options(options: Mapping[str, Any], known: Any) -> None:
    for key in options.keys() - known.__optional_keys__:
        raise TypeError(f"unknown run option {key!r}; {suggest(key, known.__optional_keys__)}")


def _with_options(request: RunRequest, options: WorkflowOptions) -> tuple[RunRequest, Decisions]:
    if not isinstance(request.name, str):
        raise UsageError(f"give the {request.kind}'s name, not a {type(request.name).__name__}")
    request.run_id, request.resource_id = options.get("run_id"), options.get("resource_id")
    request.context = options.get("context")
    return request, Decisions(options.get("approvals") or {}, options.get("answers") or {})
