"""`Runtime`: the API for starting, resuming and reading runs."""

import asyncio
import contextlib
import weakref
from collections.abc import AsyncGenerator
from pathlib import Path
from typing import Any, Self, Unpack

from sgr_core import events as ev
from sgr_core._concurrency import in_thread, wait_for
from sgr_core.builder import specs
from sgr_core.builder.builder import AgentBuilder
from sgr_core.config import AgentDefinition, Config, GlobalConfig
from sgr_core.config.tree import unset_values
from sgr_core.errors import ConfigError, NotFound, UsageError
from sgr_core.journal import Journal, RunInfo, open_journal
from sgr_core.loop.thread_history import Memory
from sgr_core.runtime import commands, deletion
from sgr_core.runtime.commands import Position
from sgr_core.runtime.dispatcher import find_dispatcher
from sgr_core.runtime.engine import Engine
from sgr_core.runtime.fork import fork
from sgr_core.runtime.handle import RunHandle
from sgr_core.runtime.options import (
    ForkOptions,
    ResumeOptions,
    RunOptions,
    WorkflowOptions,
    agent_request,
    check_options,
    decisions_in,
    workflow_request,
)
from sgr_core.runtime.run_request import check_owner
from sgr_core.runtime.sync_loop import SyncLoop
from sgr_core.runtime.typed_output import result_with_output_type
from sgr_core.state import RunResult, State


class Runtime:
    """Runs the agents and workflows of a config, on its journal. It can be used from any event loop.

    A mistake in a request or in the config raises. A run that goes wrong gives a result that says why.
    Where a method takes a `resource_id`, a run of any other owner is `NotFound`.

    Args:
        config: By default `GlobalConfig()`.
        memory: A store of threads, in place of the journal.
    """

    def __init__(self, config: Config | None = None, *, memory: Memory | None = None) -> None:
        config = GlobalConfig() if config is None else config
        if not isinstance(config, Config):
            raise UsageError("Runtime takes a Config; for a file, pass Config.from_yaml(path)")
        self._journal, self._memory = journal_of(config), memory
        self._dispatcher = find_dispatcher(config, self._journal)
        self._builder = AgentBuilder(config, needs_credentials=not self._dispatcher)
        self._engines: dict[asyncio.AbstractEventLoop, Engine] = {}
        self._sync_loop = SyncLoop()
        weakref.finalize(self, self._sync_loop.close_when_safe)

    @property
    def config(self) -> Config:
        """The config that new runs are built from."""
        return self._builder.config

    def agent(self, name: str) -> AgentDefinition:
        """Return the definition of the agent with this name. Changes to it apply to later runs."""
        return specs.find_agent(self.config, name)

    def list_workflows(self) -> list[str]:
        """Return the names of the config's workflows."""
        return list(self.config.workflows)

    async def start(self, agent: str, prompt: str | None = None, **options: Unpack[RunOptions]) -> RunHandle:
        """Start a run, and return its handle as soon as the run is stored.

        Args:
            agent: The agent's name.
            prompt: The task, unless the option `messages` gives it.
            options: See `RunOptions`. A `run_id` that exists returns or continues that run.
        """
        return self._handle(await commands.start(self._engine(), *agent_request(agent, prompt, options)))

    async def run(self, agent: str, prompt: str | None = None, **options: Unpack[RunOptions]) -> RunResult:
        """Run an agent until it ends or waits for a person, and return the result.

        Args:
            agent: The agent's name.
            prompt: The task, unless the option `messages` gives it.
            options: See `RunOptions`. A `run_id` that exists returns or continues that run.
        """
        return await (await self.start(agent, prompt, **options)).result()

    def run_sync(self, agent: str, prompt: str | None = None, **options: Unpack[RunOptions]) -> RunResult:
        """Do the same as `run`, with the same arguments, from code that is not async.

        All calls share one event loop, so that async clients and MCP servers live until `close`.
        """
        return self._sync_loop.run(self._run_and_clean_up(agent, prompt, options))

    async def _run_and_clean_up(self, agent: str, prompt: str | None, options: RunOptions) -> RunResult:
        """Run an agent, and finish all work before returning, since the event loop stops with the caller."""
        engine, starting = self._engine(), asyncio.create_task(self.start(agent, prompt, **options))
        try:
            return await (await asyncio.shield(starting)).result()
        except asyncio.CancelledError:
            await engine.stop((await starting).run_id)
            raise
        finally:
            if engine.tracer:
                await engine.tracer.flush()

    async def stream(
        self, agent: str, prompt: str | None = None, **options: Unpack[RunOptions]
    ) -> AsyncGenerator[ev.Event]:
        """Start a run, with the arguments of `start`, and yield its events and its children's until it stops."""
        async with contextlib.aclosing((await self.start(agent, prompt, **options)).events()) as events:
            async for event in events:
                yield event

    async def start_workflow(
        self, name: str, input: Any = None, **options: Unpack[WorkflowOptions]
    ) -> RunHandle:
        """Start a workflow, and return its handle as soon as the run is stored.

        Args:
            name: The workflow's name.
            input: Any JSON value. The steps read it as `input`.
            options: See `WorkflowOptions`. A `run_id` that exists returns or continues that run.
        """
        return self._handle(await commands.start(self._engine(), *workflow_request(name, input, options)))

    async def run_workflow(
        self, name: str, input: Any = None, **options: Unpack[WorkflowOptions]
    ) -> RunResult:
        """Run a workflow, with the arguments of `start_workflow`, until it ends or waits for a person."""
        return await (await self.start_workflow(name, input, **options)).result()

    async def start_resume(self, run_id: str, **options: Unpack[ResumeOptions]) -> RunHandle:
        """Go on with a run that waits, has failed or has lost its process, and return its handle.

        Args:
            run_id: The run. A child's id stands for its top-level run.
            options: See `ResumeOptions`. `approvals` and `answers` decide what the run waits for.
        """
        check_options(options, ResumeOptions)
        position = await commands.resume(
            self._engine(),
            run_id,
            decisions_in(options),
            options.get("resource_id"),
            options.get("take_over", False),
            entry_point=options.get("entry_point"),
        )
        return self._handle(position)

    async def resume(self, run_id: str, **options: Unpack[ResumeOptions]) -> RunResult:
        """Go on with a run, with the arguments of `start_resume`, until it ends or waits for a person."""
        return await (await self.start_resume(run_id, **options)).result()

    async def start_fork(
        self, run_id: str, step: int | None = None, **options: Unpack[ForkOptions]
    ) -> RunHandle:
        """Start a new run from a copy of another's first steps, and return its handle.

        Args:
            run_id: The run to copy. It stays as it is.
            step: How many steps to keep. By default all but the last.
            options: See `ForkOptions`.
        """
        check_options(options, ForkOptions)
        return self._handle(await fork(self._engine(), run_id, step, **options))

    async def fork(self, run_id: str, step: int | None = None, **options: Unpack[ForkOptions]) -> RunResult:
        """Fork a run, with the arguments of `start_fork`, and wait until the fork ends or waits for a person."""
        return await (await self.start_fork(run_id, step, **options)).result()

    async def attach(self, run_id: str, *, resource_id: str | None = None) -> RunHandle:
        """Return a handle for reading a stored run from its start. Reading never resumes the run."""
        check_owner(await self._journal.started(run_id), resource_id)
        return RunHandle(self._engine(), Position(run_id), revives=False)

    async def cancel(self, run_id: str, *, resource_id: str | None = None) -> RunResult:
        """End a run and its children for good, in whichever process it runs."""
        return await (await self.attach(run_id, resource_id=resource_id)).cancel()

    async def events(self, run_id: str, *, resource_id: str | None = None) -> list[ev.Event]:
        """Return the events that the journal holds of a run."""
        events = await self._journal.read(run_id)
        check_owner(State.of(events[:1]).started, resource_id)
        return events

    async def result(self, run_id: str, *, resource_id: str | None = None) -> RunResult:
        """Return where a run stands now. It neither waits nor resumes."""
        return await result_with_output_type(
            self._builder, State.of(await self.events(run_id, resource_id=resource_id))
        )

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
        """List the top-level runs that match every filter that is given, newest first.

        Args:
            name: The agent's or workflow's name.
            status: `running`, `waiting`, `completed`, `failed` or `cancelled`.
            thread_id: The conversation.
            resource_id: The owner.
            limit: The most runs to return.
            before: For the next page, the `num` of the last run of this one.
        """
        return await self._journal.runs(
            limit, before, name=name, status=status, thread_id=thread_id, resource_id=resource_id
        )

    async def facts(self, resource_id: str) -> list[ev.Fact]:
        """List the facts that agents have remembered about the owner `resource_id`, newest first."""
        return await self._journal.facts.of(resource_id)

    async def delete_fact(self, resource_id: str, fact_id: str) -> None:
        """Delete the fact `fact_id` about the owner `resource_id`. Raises `NotFound` if they have none."""
        if not await self._journal.delete_fact(resource_id, str(fact_id)):
            raise NotFound(f"no fact {fact_id!r} about {resource_id!r}")

    async def prune(self, before: float) -> int:
        """Delete the runs that ended before the Unix time `before`, and return their number."""
        return await self._journal.prune(before)

    async def delete(self, run_id: str, *, resource_id: str | None = None) -> None:
        """Erase a run, its children, its logs and its messages in later runs' history. It is cancelled first."""
        await deletion.delete(self._engine(), run_id, resource_id)

    async def forget(self, resource_id: str) -> int:
        """Erase the runs and facts of the owner `resource_id`, as `delete` does, and return the number of runs."""
        return await deletion.forget(self._engine(), resource_id)

    async def aclose(self) -> None:
        """Close connections. Runs that are still going are stopped, and can be resumed."""
        if engine := self._engines.pop(asyncio.get_running_loop(), None):
            await engine.aclose()
        if self._sync_loop.is_open:
            await in_thread(self._sync_loop.close)
        if all(other.closed for other in self._engines.values()):
            self._journal.close()

    def close(self) -> None:
        """Do the same as `aclose`, from code that is not async."""
        self._sync_loop.close()
        wait_for(self.aclose())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    def _engine(self) -> Engine:
        """Return the engine of the running event loop."""
        loop = asyncio.get_running_loop()
        if loop not in self._engines or self._engines[loop].closed:
            for other in [other for other in list(self._engines) if other.is_closed()]:
                self._engines.pop(other, None)
            engine = self._engines[loop] = Engine(self._builder, self._journal, self._memory)
            engine.dispatcher = self._dispatcher(engine) if self._dispatcher else None
        return self._engines[loop]

    def _handle(self, position: Position) -> RunHandle:
        return RunHandle(self._engine(), position)


def journal_of(config: Config) -> Journal:
    """Open the journal that `storage.url` names."""
    if unset := unset_values(config.tree().get("storage")):
        raise ConfigError(unset)
    return open_journal(config.storage.url, config.config_dir or Path.cwd())
