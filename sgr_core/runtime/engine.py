"""Executing runs on one event loop. A run is a task of its own, so it outlives whoever asked for it."""

import asyncio
import contextlib
import logging
from collections.abc import Awaitable, Callable, Coroutine
from typing import TYPE_CHECKING, Any, TypeVar

from sgr_core import events as ev
from sgr_core._text import Json
from sgr_core.agents import Strategy
from sgr_core.builder.agent import Runnable
from sgr_core.builder.builder import AgentBuilder
from sgr_core.builder.lock import Lock
from sgr_core.builder.toolsets import BuiltToolset, Listing, OpenToolsets
from sgr_core.errors import JournalError, NotFound, SgrError, Stop, Superseded, describe
from sgr_core.hooks import contained
from sgr_core.journal import Journal, Lease
from sgr_core.llm.models import Models
from sgr_core.loop import limits
from sgr_core.loop.agent_loop import run_agent
from sgr_core.loop.json_log import write_log
from sgr_core.loop.model_call import call_model
from sgr_core.loop.offered_tools import load_tools
from sgr_core.loop.run import GracefulShutdown, Run
from sgr_core.loop.thread_history import Memory, save_history
from sgr_core.runtime.cancel import cancel_children
from sgr_core.runtime.dispatcher import Dispatcher
from sgr_core.runtime.live_run import LiveRun
from sgr_core.runtime.run_request import create_child
from sgr_core.state import State
from sgr_core.tools.context import FactStore, Shared
from sgr_core.tools.outcomes import Outcome
from sgr_core.tracing import tracer_for
from sgr_core.workflows.declarative import run_workflow

if TYPE_CHECKING:
    from sgr_core.tracing.metrics import Metrics

T = TypeVar("T")
WATCH_SECONDS = 0.25  # how soon a run notices that another process has cancelled it or taken it over
logger = logging.getLogger("sgr_core.run")


class Engine:
    """Owns the runs' tasks and the connections that they share, and gives the loop its `Services`."""

    def __init__(self, builder: AgentBuilder, journal: Journal, memory: Memory | None) -> None:
        self.builder, self.journal = builder, journal
        self.models, self._toolsets = Models(), OpenToolsets()
        self._tool_lock = Lock(builder.config)
        self.dispatcher: Dispatcher | None = None
        self.tracer = tracer_for(builder.config)
        self.metrics: Metrics | None = None  # a server or a worker sets it
        self.active: dict[str, tuple[LiveRun, asyncio.Task[None]]] = {}  # runs that are nobody's child
        self.draining = False  # the server is stopping, so no abandoned run is taken over
        self.closed = False
        self.custom_memory = memory
        self._memories: dict[Any, Memory | Journal] = {None: journal if memory is None else memory}
        self._tasks: dict[asyncio.Task[Any], bool] = {}  # whether a graceful close waits for each
        self._watcher = asyncio.create_task(self._watch_leases())

    runs_code = True

    @property
    def facts(self) -> FactStore:
        return self.journal.facts

    @property
    def owner_id(self) -> str:
        return self.journal.owner_id

    def owner_is_gone(self, owner_id: str) -> bool:
        return self.journal.owner_is_gone(owner_id)

    def memory_for(self, agent: Runnable) -> Memory | Journal:
        if agent.memory and agent.memory not in self._memories:
            self._memories[agent.memory] = agent.memory()
        return self._memories[agent.memory]

    async def list_tools(self, run: Run, toolset: BuiltToolset) -> Listing:
        context = run.context()
        context.add_secret = run.scrubber.add
        listing = await self._toolsets.listing(toolset, context)
        return self._tool_lock.apply(toolset, listing, run.scrubber.result)

    async def hand_off(self, run: Run, agent: str) -> None:
        run.switch_to(await self.builder.restore(run.state.started, agent=agent))
        run.record(ev.HandedOff(agent=agent))
        await self._prepare(run)

    async def _prepare(self, run: Run) -> None:
        await contained(load_tools(run))
        await contained(self.models.prepare(run.endpoint))

    async def call_model(self, run: Run, strategy: Strategy) -> ev.ModelReplied:
        return await call_model(run, strategy, self.models)

    async def call_tool(self, run: Run, call: ev.Call, code: Callable[[], Awaitable[Outcome]]) -> Outcome:
        return await code()

    async def save_history(self, run: Run, answer: str) -> None:
        await save_history(self.memory_for(run.built), run.events, answer)

    async def run_child(self, parent: Run, call_id: str, agent: str, task: Json) -> State:
        assert isinstance(parent, LiveRun)
        child_id = ev.child_id(parent.id, call_id)
        try:
            state = State.of(events := await self.journal.read(child_id))
        except NotFound:
            built, events = await create_child(self.builder, parent, child_id, agent, task)
            if not (lease := await self.journal.create(events, parent.lease)):
                raise Superseded(f"run {child_id} was started by another owner") from None
            child = self.live_run(built, events, lease, parent)
            for event in events:
                child.publish(event)
        else:
            if state.over:
                parent.children[call_id] = Run(self, parent.built, events, parent)  # for what it called
                return state
            built = await self.builder.restore(state.started, agent=state.agent)
            if not (lease := await self.journal.claim(child_id, force=True, parent=parent.lease)):
                raise Superseded(f"run {child_id} was taken over by another owner")
            child = self.live_run(built, await self.journal.read(child_id), lease, parent)
            await _resume_child(child)
        parent.children[call_id] = child
        if child.state.status == "running":
            await self._execute(child)
        else:
            await self.journal.release(child.lease)
        return child.state

    def live_run(
        self,
        built: Runnable,
        events: list[ev.Event],
        lease: Lease,
        parent: Run | None = None,
        shared: Shared | None = None,
    ) -> LiveRun:
        run = LiveRun(self, built, events, self.journal, lease, self.tracer, parent, shared)
        run.metrics = self.metrics
        return run

    def spawn(self, work: Coroutine[Any, Any, T], is_work: bool = True) -> "asyncio.Task[T]":
        """Start a task that only closing the engine cancels. A graceful close waits for those that are work."""
        if self.closed:
            work.close()
            raise SgrError("the runtime was closed; its unfinished runs can be resumed")
        self._tasks[task := asyncio.create_task(work)] = is_work
        task.add_done_callback(self._tasks.pop)
        return task

    async def dispatch(self, run: LiveRun, here: bool = False) -> None:
        """Have a run executed whose start or resume is committed: by a cluster's worker, or else here."""
        if self.dispatcher and not here:
            await self.journal.release(run.lease)
            self.dispatcher.dispatch(run.events)
            return

        def ended(task: "asyncio.Task[None]") -> None:
            if self._is_active(run):
                del self.active[run.id]
            error = None if task.cancelled() else task.exception()
            if isinstance(error, Exception) and not isinstance(error, Superseded):
                logger.error("run %s stopped, and can be resumed: %s", run.id, describe(error))
                run.error = error
            run.close()

        self.interrupt(run.id)
        self.active[run.id] = run, self.spawn(self._execute(run))
        self.active[run.id][1].add_done_callback(ended)

    def _is_active(self, run: Run) -> bool:
        return run.id in self.active and self.active[run.id][0] is run

    def interrupt(self, run_id: str) -> None:
        """Stop executing a run that is no longer ours."""
        if run_id in self.active and self.active[run_id][0].state.status == "running":
            self.active[run_id][1].cancel()

    async def stop(self, run_id: str) -> None:
        """Interrupt a run, and wait until it can be resumed."""
        if run_id in self.active:
            self.interrupt(run_id)
            await asyncio.wait([self.active[run_id][1]])

    async def _execute(self, run: LiveRun) -> None:
        """Execute a run until it ends or waits. If that cannot be recorded, release it, so that it can resume."""
        try:
            outcome = await self._outcome(run)
            if run.root.has_left and not (isinstance(outcome, ev.RunFailed) and outcome.final):
                raise GracefulShutdown  # a workflow function or a parallel call's error has hidden it
            outcome.usage = run.usage()
            if isinstance(outcome, ev.RunFailed) and outcome.final:
                outcome.usage = run.state.usage + await cancel_children(self.journal, self.tracer, run.state)
            if isinstance(outcome, ev.RunFailed):
                outcome.no_request = not run.is_asking
            if isinstance(outcome, ev.RunFailed) and run.unrecorded:
                outcome.last_call, outcome.usage = run.unrecorded, outcome.usage + run.unrecorded
            await write_log(run, outcome, self.journal, run.lease)
            run.record(outcome)
            await run.commit()
        except BaseException as error:
            # A shutdown may have come while a `Stop` waited for its turn to be written.
            if isinstance(error, GracefulShutdown) or run.state.stop:
                with contextlib.suppress(JournalError):
                    await run.commit()
            await self.journal.release(run.lease)
            raise

    async def _outcome(self, run: Run) -> ev.RunOutcome:
        clock = asyncio.timeout(None)
        try:
            is_suspect = run.state.restarts >= limits.MAX_RESTARTS
            progress_at = await self._child_progress_at(run.state) if is_suspect else 0
            if failure := limits.cannot_go_on(run, progress_at):
                return failure
            if not run.built.is_workflow:
                await self._prepare(run)
            async with (clock := asyncio.timeout(limits.seconds_left(run))):
                return await contained(run_workflow(run) if run.built.is_workflow else run_agent(run))
        except JournalError:
            raise
        except Exception as error:
            if clock.expired():
                return limits.out_of_time(run)
            logger.debug("run %s failed", run.id, exc_info=True)
            return ev.RunFailed(error=run.scrubber.error(describe(error)), final=isinstance(error, Stop))

    async def _child_progress_at(self, state: State) -> float:
        """Return when an unfinished child of a run, at any depth, last made progress."""
        latest = 0.0
        for call_id in state.in_flight:
            with contextlib.suppress(NotFound):  # the call of a tool, or of a child that never started
                child = State.of(await self.journal.read(ev.child_id(state.started.run_id, call_id)))
                latest = max(latest, child.progress_at, await self._child_progress_at(child))
        return latest

    async def _watch_leases(self) -> None:
        """Interrupt the runs whose lease is lost. Cleans up when `aclose` or the end of the loop cancels it."""
        try:
            while True:
                await asyncio.sleep(WATCH_SECONDS)
                await self._interrupt_lost_runs()
        finally:
            await self._close()

    async def _interrupt_lost_runs(self) -> None:
        """Interrupt each run whose lease is gone. In the watcher's loop, these variables would keep runs alive."""
        if runs := [run for run, _ in self.active.values()]:
            with contextlib.suppress(JournalError):
                leases = await self.journal.leases()
                for run in runs:
                    if run.lease not in leases and self._is_active(run):
                        self.interrupt(run.id)

    async def _close(self) -> None:
        self.closed = True
        ended = asyncio.gather(*self._tasks, return_exceptions=True)
        while not ended.done():  # a task that seems to be cancelled may only have hit a timeout of its own
            for task in self._tasks:
                if not task.cancelling():
                    task.cancel()
            await asyncio.wait([ended], timeout=0.1)
        await self._toolsets.aclose()
        await self.models.aclose()
        if self.tracer:
            await self.tracer.flush()

    async def aclose(self, timeout: float = 0) -> None:
        """Give the runs some seconds to stop. Those that do not are left ready to be resumed."""
        if timeout and (work := [task for task, is_work in self._tasks.items() if is_work]):
            await asyncio.wait(work, timeout=timeout)
        self._watcher.cancel()
        await asyncio.wait([self._watcher])
        if not self.closed:  # the watcher never got to start
            await self._close()


async def _resume_child(child: LiveRun) -> None:
    """Resume a child with its decisions. They are recorded in the root run first, all in one write."""
    decisions = child.root.state.decisions
    taken = [decisions[item.id] for item in child.state.pending if item.id in decisions]
    if not child.state.over and (taken or child.state.status != "waiting"):
        await child.record_resume()
        for event in taken:
            child.record(event.model_copy())
        await child.commit()
