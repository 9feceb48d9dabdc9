"""A run while this process owns it: recording its events, and handing them to live readers."""

import asyncio
import functools
import hashlib
import logging
import time
from collections import deque
from collections.abc import AsyncGenerator, Iterator
from typing import TYPE_CHECKING

from sgr_core import events as ev
from sgr_core.agents.transcript import Transcript
from sgr_core.builder.agent import BuiltAgent
from sgr_core.config.sections.agent import AgentConfig
from sgr_core.events import Event
from sgr_core.journal import Lease
from sgr_core.llm.endpoint import Endpoint
from sgr_core.loop.context_state import SharedContext
from sgr_core.state import State
from sgr_core.streaming.plain_text import lines
from sgr_core.tools.context import AgentContext, Shared

if TYPE_CHECKING:
    from sgr_core.runtime.engine import Engine

MAX_BACKLOG = 2000  # a reader that is this far behind gets no deltas until it has caught up
STALL_SECONDS = 1  # a commit that took longer may hide a freeze, in which the run was taken over
logger = logging.getLogger("sgr_core.run")


class GracefulShutdown(BaseException):
    """Unwinds a run between two calls, so that another process can go on with it."""


class Reader:
    def __init__(self, backlog: list[Event], wants_deltas: bool) -> None:
        self.backlog, self.wants_deltas = deque(backlog), wants_deltas
        self.woken = asyncio.Event()


class Run:
    def __init__(
        self,
        engine: "Engine",
        agent: BuiltAgent,
        lease: Lease,
        events: list[Event],
        parent: "Run | None" = None,
        shared: Shared | None = None,
    ) -> None:
        self.engine, self.agent, self.lease, self.parent = engine, agent, lease, parent
        self.id, self.events, self.state = lease.run_id, events, State.of(events)
        self.tools, self.transcript = agent.tools, Transcript()
        self.shared = SharedContext(events, self.state, shared)
        self.children: dict[str, Run] = {}  # by call id, until the call has its result
        self.error: Exception | None = None  # why it could not record its own end
        self.leaving = False  # set it on a root: the calls under way finish, and no other starts
        self._committed = len(events)
        self._writing: asyncio.Future[None] | None = None
        self._readers: list[Reader] = []
        self._closed = False

    @property
    def config(self) -> AgentConfig:
        return self.agent.config

    @property
    def endpoint(self) -> Endpoint:
        return self.agent.endpoints[self.state.model_index]

    @property
    def root(self) -> "Run":
        return self.parent.root if self.parent else self

    def lineage(self) -> Iterator["Run"]:
        """The run, then its parent, up to the root."""
        run: Run | None = self
        while run:
            yield run
            run = run.parent

    def usage(self) -> ev.Usage:
        return sum((child.usage() for child in self.children.values()), self.state.usage)

    def key(self, *position: object) -> str:
        """An id that only depends on the run and a position in it."""
        return hashlib.sha256(repr((self.id, *position)).encode()).hexdigest()[:32]

    def context(self) -> AgentContext:
        context, turns = context_of(self.state.started), self.state.turns
        context.shared, context.clarifications_used = self.shared.live, len(self.state.questions)
        context.thread_id = self.root.state.started.thread_id
        if turns:
            context.iteration, context.current_step_reasoning = turns[-1].step, turns[-1].thought or None
        return context

    def stop_if_leaving(self) -> None:
        if self.root.leaving:
            raise GracefulShutdown

    def record(self, event: Event) -> None:
        """Add an event to the state. It is stored, and readers see it, at the next commit."""
        if isinstance(event, ev.ToolStarted):
            self.stop_if_leaving()
        event.run_id, event.seq, event.at = self.id, len(self.events) + 1, time.time()
        self.events.append(event)
        self.state.apply(event)

    async def commit(self) -> None:
        """Return once all that was recorded is on disk. After one write has failed, every later one fails."""
        wanted, began = len(self.events), time.time()  # the monotonic clock stops in a suspended machine
        while self._committed < wanted:
            if self._writing is None:
                batch = self.events[self._committed :]
                self._writing = self.engine.journal.append(self.lease, batch)
                self._writing.add_done_callback(functools.partial(self._written, batch))
            # Unlike `shield`, `wait` yields even if the write is done, so `_written` has run by then.
            (write,), _ = await asyncio.wait([self._writing])
            write.result()
        if time.time() - began > STALL_SECONDS and self.state.in_flight and self.state.status == "running":
            await self.engine.journal.confirm(self.lease)

    def _written(self, batch: list[Event], write: "asyncio.Future[None]") -> None:
        if not write.exception():
            self._writing, self._committed = None, self._committed + len(batch)
            for event in batch:
                self.publish(event)

    @property
    def wants_deltas(self) -> bool:
        return any(reader.wants_deltas for reader in self._readers)

    def publish(self, event: Event) -> None:
        """Hand an event to the readers of this run and of its ancestors. It never waits for them."""
        if event.seq and self.engine.tracer:
            self.engine.tracer.observe(event, self.events, self.root.state.started)
        if event.seq and logger.isEnabledFor(logging.INFO):
            for kind, text in lines(event):
                logger.info("%s %s: %s", self.id, kind, text)
        for run in self.lineage():
            for reader in run._readers:
                if event.seq or (reader.wants_deltas and len(reader.backlog) < MAX_BACKLOG):
                    reader.backlog.append(event)
                    reader.woken.set()

    async def read(self, after: int, deltas: bool) -> AsyncGenerator[Event]:
        """The committed events after a position, then live ones, until this process lets the run go."""
        reader = Reader(current(self.events[after : self._committed], self.state.last), deltas)
        self._readers.append(reader)
        try:
            while reader.backlog or not self._closed:
                if reader.backlog:
                    yield reader.backlog.popleft()
                else:
                    reader.woken.clear()
                    await reader.woken.wait()
        finally:
            self._readers.remove(reader)
        if self.error:
            raise self.error

    def close(self) -> None:
        self._closed = True
        for reader in self._readers:
            reader.woken.set()


def current(events: list[Event], last: Event) -> list[Event]:
    """Without the halts that the run has since gone on from. A reader takes a halt for the end."""
    return [event for event in events if event is last or not isinstance(event, ev.RunStopped)]


def context_of(started: ev.RunStarted) -> AgentContext:
    return AgentContext(started.run_id, started.context, started.thread_id, started.resource_id)
