"""A run that this process owns: storing its events in the journal, and handing them to live readers."""

import asyncio
import functools
import logging
import time
from collections import deque
from collections.abc import AsyncGenerator
from typing import TYPE_CHECKING

from sgr_core import events as ev
from sgr_core.builder.agent import Runnable
from sgr_core.journal import Journal, Lease
from sgr_core.loop.run import Run, Services
from sgr_core.streaming.plain_text import lines
from sgr_core.tools.context import Shared

if TYPE_CHECKING:
    from sgr_core.tracing.metrics import Metrics
    from sgr_core.tracing.otlp import Tracer

MAX_BACKLOG = 2000  # a reader that is this far behind gets no deltas until it has caught up
STALL_SECONDS = 1  # a commit that took longer may hide a freeze, in which the run was taken over
logger = logging.getLogger("sgr_core.run")


class _Reader:
    def __init__(self, backlog: list[ev.Event], wants_deltas: bool) -> None:
        self.backlog, self.wants_deltas = deque(backlog), wants_deltas
        self.woken = asyncio.Event()


class LiveRun(Run):
    def __init__(
        self,
        services: Services,
        built: Runnable,
        events: list[ev.Event],
        journal: Journal,
        lease: Lease,
        tracer: "Tracer | None",
        parent: Run | None = None,
        shared: Shared | None = None,
    ) -> None:
        super().__init__(services, built, events, parent, shared)
        self.lease, self._journal, self._tracer = lease, journal, tracer
        self.metrics: Metrics | None = None
        self.error: Exception | None = None  # why it could not record its own end
        self._committed = len(events)
        self._writing: asyncio.Future[None] | None = None
        self._readers: list[_Reader] = []
        self._closed = False

    async def record_resume(self) -> None:
        """Record that the run goes on. Its children may have worked long after its own last event."""
        has_children = any(self.state.starts[call_id].child_id for call_id in self.state.in_flight)
        was_interrupted = has_children and self.state.status == "running"
        until = await self._journal.children_updated(self.id) if was_interrupted else 0.0
        self.record(ev.RunResumed(children_until=until))

    async def commit(self) -> None:
        """Return once all that was recorded is on disk. After one write has failed, every later one fails."""
        wanted, began = len(self.events), time.time()  # the monotonic clock stops in a suspended machine
        while self._committed < wanted:
            if self._writing is None:
                batch = self.events[self._committed :]
                self._writing = self._journal.append(self.lease, batch, self.state)
                self._writing.add_done_callback(functools.partial(self._written, batch))
            # Unlike `shield`, `wait` yields even if the write is done, so `_written` has run by then.
            (write,), _ = await asyncio.wait([self._writing])
            write.result()
        if time.time() - began > STALL_SECONDS and self.state.in_flight and self.state.status == "running":
            await self._journal.confirm(self.lease)

    def _written(self, batch: list[ev.Event], write: "asyncio.Future[None]") -> None:
        if not write.exception():
            self._writing, self._committed = None, self._committed + len(batch)
            for event in batch:
                self.publish(event)

    def publish(self, event: ev.Event) -> None:
        """Hand an event to the readers of this run and of its ancestors. It never waits for them."""
        if event.seq and self._tracer:
            self._tracer.observe(event, self.events, self.root.state.started)
        if event.seq and self.metrics:
            self.metrics.observe(event, self.events)
        if event.seq and logger.isEnabledFor(logging.INFO):
            for kind, text in lines(event):
                logger.info("%s %s: %s", self.id, kind, text)
        for run in self.lineage():
            assert isinstance(run, LiveRun)
            for reader in run._readers:
                if event.seq or (reader.wants_deltas and len(reader.backlog) < MAX_BACKLOG):
                    reader.backlog.append(event)
                    reader.woken.set()

    async def read(self, after: int, deltas: bool) -> AsyncGenerator[ev.Event]:
        """Yield the committed events after a position, then live ones, until this process lets the run go."""
        reader = _Reader(ev.without_past_stops(self.events[after : self._committed], self.state.last), deltas)
        self._readers.append(reader)
        self.wants_deltas |= deltas
        try:
            while reader.backlog or not self._closed:
                if reader.backlog:
                    yield reader.backlog.popleft()
                else:
                    reader.woken.clear()
                    await reader.woken.wait()
        finally:
            self._readers.remove(reader)
            self.wants_deltas = any(other.wants_deltas for other in self._readers)
        if self.error:
            raise self.error

    def close(self) -> None:
        self._closed = True
        for reader in self._readers:
            reader.woken.set()
