"""Driving runs on one event loop. A run is a task of its own, so it outlives whoever asked for it."""

import asyncio
import contextlib
import logging
import time
from collections.abc import Awaitable, Callable, Coroutine
from typing import Any, TypeVar

from sgr_core import events as ev
from sgr_core.agents import Strategy
from sgr_core.builder.agent import BuiltAgent
from sgr_core.builder.builder import AgentBuilder
from sgr_core.builder.toolsets import OpenToolsets
from sgr_core.config import AgentDefinition
from sgr_core.errors import JournalError, NotFound, SgrError, Stop, Superseded, describe
from sgr_core.journal import Journal
from sgr_core.llm.models import Models
from sgr_core.loop import limits
from sgr_core.loop.agent_loop import run_agent
from sgr_core.loop.json_log import write_log
from sgr_core.loop.model_call import call_model
from sgr_core.loop.run import GracefulShutdown, Run, context_of
from sgr_core.loop.thread_history import JournalMemory, Memory
from sgr_core.loop.tool_result import Outcome
from sgr_core.runtime.dispatcher import Dispatcher
from sgr_core.runtime.run_request import RunRequest, create_run
from sgr_core.state import State
from sgr_core.tools import AgentContext
from sgr_core.tracing import tracer_for
from sgr_core.workflows.declarative import run_steps

T = TypeVar("T")
WATCH_SECONDS = 0.25  # how soon a run notices that another process has cancelled it or taken it over
logger = logging.getLogger("sgr_core.run")


class Engine:
    def __init__(self, builder: AgentBuilder, journal: Journal, memory: Memory | None) -> None:
        self.builder, self.journal = builder, journal
        self.models, self.servers = Models(), OpenToolsets()
        self.dispatcher: Dispatcher | None = None
        self.tracer = tracer_for(builder.config)
        self.active: dict[str, tuple[Run, asyncio.Task[None]]] = {}  # runs that are nobody's child
        self.closed = False
        self._memories: dict[Any, Memory] = {None: memory or JournalMemory(journal)}
        self._tasks: dict[asyncio.Task[Any], bool] = {}
        self._keeper = asyncio.create_task(self._keep())

    def memory_for(self, agent: BuiltAgent) -> Memory:
        if agent.memory and agent.memory not in self._memories:
            self._memories[agent.memory] = agent.memory()
        return self._memories[agent.memory]

    async def ask(self, run: Run, strategy: Strategy, is_last: bool) -> ev.ModelReplied:
        """The loop reaches a model only through this, so that a replay can stand in."""
        run.stop_if_leaving()
        return await call_model(run, strategy, is_last, self.models)

    async def invoke(
        self, run: Run, call: ev.Call, context: AgentContext, code: Callable[[], Awaitable[Outcome]]
    ) -> Outcome:
        """The same for a tool's code."""
        return await code()

    def spawn(self, work: Coroutine[Any, Any, T], is_work: bool = True) -> "asyncio.Task[T]":
        """A task that only closing the engine cancels. A patient close first waits for those that are work."""
        if self.closed:
            work.close()
            raise SgrError("the runtime was closed; its unfinished runs can be resumed")
        self._tasks[task := asyncio.create_task(work)] = is_work
        task.add_done_callback(self._tasks.pop)
        return task

    async def dispatch(self, run: Run, here: bool = False) -> None:
        """Have a run driven, whose start or resume is committed."""
        if self.dispatcher and not here:
            await self.journal.release(run.lease)
            self.dispatcher.dispatch(run.events)
            return

        def ended(task: "asyncio.Task[None]") -> None:
            if self.active.get(run.id, (None,))[0] is run:
                del self.active[run.id]
            error = None if task.cancelled() else task.exception()
            if isinstance(error, Exception) and not isinstance(error, Superseded):
                logger.error("run %s stopped, and can be resumed: %s", run.id, describe(error))
                run.error = error
            run.close()

        self.interrupt(run.id)
        self.active[run.id] = run, self.spawn(self.drive(run))
        self.active[run.id][1].add_done_callback(ended)

    def interrupt(self, run_id: str) -> None:
        """Stop driving a run that is no longer ours."""
        if run_id in self.active and self.active[run_id][0].state.status == "running":
            self.active[run_id][1].cancel()

    async def drive(self, run: Run) -> None:
        """Take a run to its next halt. If that cannot be recorded, let go of it, so that it can be resumed."""
        try:
            ending = await self._ending(run)
            run.stop_if_leaving()  # a workflow function may have swallowed it
            ending.usage = run.usage()
            if isinstance(ending, ev.RunFailed) and ending.final:
                await self.cancel_children(run.state)
            await write_log(run, ending)
            run.record(ending)
            await run.commit()
        except BaseException as error:
            if isinstance(error, GracefulShutdown):
                with contextlib.suppress(JournalError):
                    await run.commit()
            await self.journal.release(run.lease)
            raise

    async def _ending(self, run: Run) -> ev.RunOutcome:
        clock = asyncio.timeout(None)
        try:
            if run.agent.is_workflow:
                work = run_steps
            else:
                work, run.tools = run_agent, await self.servers.toolbox(run.agent)
                if run.state.offered != run.tools.described:
                    run.record(ev.ToolsOffered(tools=run.tools.described))
                await self.models.prepare(run.endpoint)
            async with (clock := asyncio.timeout(limits.seconds_left(run))):
                return await work(run)
        except JournalError:
            raise
        except Exception as error:
            if clock.expired():
                return limits.out_of_time(run)
            logger.debug("run %s failed", run.id, exc_info=True)
            return ev.RunFailed(
                error=run.agent.scrubber.error(describe(error)), final=isinstance(error, Stop)
            )

    async def restore(self, started: ev.RunStarted, definition: AgentDefinition | None = None) -> BuiltAgent:
        """The agent that a stored run pinned."""
        context = context_of(started)
        spec = await self.builder.stored_spec(started, context, definition)
        return await self.builder.ready(spec, context)

    async def recalled(self, run_id: str) -> tuple[ev.RunStarted, BuiltAgent]:
        """A run's first event and its agent, for a reader. Unlike `restore`, it needs no key."""
        if run_id in self.active:
            return (run := self.active[run_id][0]).state.started, run.agent
        started = await self.journal.started(run_id)
        return started, self.builder.build(await self.builder.stored_spec(started, context_of(started)))

    async def run_child(self, parent: Run, call_id: str, name: str, task: str) -> State:
        """Start or continue the child run of a call, inside its parent's task."""
        child_id = f"{parent.id}{ev.CHILD_MARK}{call_id}"
        try:
            events = await self.journal.read(child_id)
        except NotFound:
            child = await self._new_child(parent, child_id, name, task)
        else:
            if (state := State.of(events)).over:
                return state
            agent = await self.restore(state.started)
            lease = await self.journal.claim(child_id, force=True, parent=parent.lease)
            if not lease:
                raise Superseded(f"run {child_id} was taken over by another owner")
            child = Run(self, agent, lease, await self.journal.read(child_id), parent)
            await self._wake(child)
        parent.children[call_id] = child
        if child.state.status == "running":
            await self.drive(child)
        else:
            await self.journal.release(child.lease)
        return child.state

    async def _new_child(self, parent: Run, child_id: str, name: str, task: str) -> Run:
        above = parent.state.started
        request = RunRequest(
            "agent", name, task.strip() or "(no task)", resource_id=above.resource_id, context=above.context
        )
        started = request.draft()
        started.run_id = child_id
        snapshot = {key: spec for run in parent.lineage() for key, spec in run.state.started.team.items()}
        if name in snapshot:
            started.definition = snapshot[name]
            spec = await self.builder.stored_spec(started, context_of(started))
        else:
            spec = self.builder.spec("agent", name)
        agent, events = await create_run(self, started, spec, snapshot)
        if not (lease := await self.journal.create(events, parent.lease)):
            raise Superseded(f"run {child_id} was started by another owner")
        child = Run(self, agent, lease, events, parent)
        for event in events:
            child.publish(event)
        return child

    async def _wake(self, child: Run) -> None:
        """Decisions are recorded in the root run, in one write. Each run below takes its own from there."""
        decisions = child.root.state.decisions
        taken = [decisions[item.id] for item in child.state.pending if item.id in decisions]
        if not child.state.over and (taken or child.state.status != "waiting"):
            child.record(ev.RunResumed())
            for event in taken:
                child.record(event.model_copy())
            await child.commit()

    async def cancel(self, run_id: str) -> None:
        """Take a run from its owner and end it, with its children. One that has ended stays as it is."""
        while (state := State.of(await self.journal.read(run_id))).status in ("running", "waiting"):
            if lease := await self.journal.claim(run_id, force=True):
                state = State.of(events := await self.journal.read(run_id))
                if state.status not in ("running", "waiting"):
                    await self.journal.release(lease)
                    break
                usage = state.last.usage if isinstance(state.last, ev.RunStopped) else state.usage
                cancelled = ev.RunCancelled(
                    run_id=run_id, seq=state.last.seq + 1, at=time.time(), usage=usage
                )
                with contextlib.suppress(Superseded):
                    await self.journal.append(lease, [cancelled])
                    if self.tracer:
                        root = await self.journal.started(run_id.partition(ev.CHILD_MARK)[0])
                        self.tracer.observe(cancelled, [*events, cancelled], root)
        if state.status == "cancelled":
            await self.cancel_children(state)
            self.interrupt(run_id)

    async def cancel_children(self, state: State) -> None:
        for call_id in state.in_flight:
            with contextlib.suppress(NotFound):  # the call of a tool, or of a child that never started
                await self.cancel(f"{state.started.run_id}{ev.CHILD_MARK}{call_id}")

    async def _keep(self) -> None:
        """Watches the leases, and cleans up when it is cancelled: by `aclose`, or by the end of the loop."""
        try:
            while True:
                await asyncio.sleep(WATCH_SECONDS)
                if runs := [run for run, _ in self.active.values()]:
                    with contextlib.suppress(JournalError):
                        in_memory = await self.journal.leases()
                        for run in runs:
                            if run.lease not in in_memory and self.active.get(run.id, (None,))[0] is run:
                                self.interrupt(run.id)
        finally:
            await self._close()

    async def _close(self) -> None:
        self.closed = True
        ended = asyncio.gather(*self._tasks, return_exceptions=True)
        while not ended.done():  # a task that seems to be cancelled may only have hit a timeout of its own
            for task in self._tasks:
                if not task.cancelling():
                    task.cancel()
            await asyncio.wait([ended], timeout=0.1)
        await self.servers.aclose()
        await self.models.aclose()
        if self.tracer:
            await self.tracer.flush()

    async def aclose(self, patience: float = 0) -> None:
        """Give the runs some seconds to halt. Those that do not are left ready to be resumed."""
        if patience and (work := [task for task, is_work in self._tasks.items() if is_work]):
            await asyncio.wait(work, timeout=patience)
        self._keeper.cancel()
        await asyncio.wait([self._keeper])
        if not self.closed:  # the keeper never got to start
            await self._close()
