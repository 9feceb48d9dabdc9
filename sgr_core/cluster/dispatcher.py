"""Sends a process's runs to the cluster's workers, and reads their events back."""

import asyncio
import contextlib
import importlib
import logging
import time
from collections import Counter
from collections.abc import AsyncGenerator, AsyncIterator
from typing import TYPE_CHECKING

from sgr_core import events as ev
from sgr_core._concurrency import in_thread
from sgr_core.cluster.notify import Notice, Notifier
from sgr_core.errors import JournalError, NotFound, SgrError
from sgr_core.journal import Journal
from sgr_core.journal.journal import count_stops
from sgr_core.journal.queries import ALL
from sgr_core.runtime.engine import Engine

if TYPE_CHECKING:
    from temporalio.client import Client

CHECK_SECONDS = 1  # between checks for events whose notification was lost
UNCLAIMED_SECONDS = 10  # before a warning that a run has no worker
_LAST_SEQS = """SELECT id, (SELECT max(seq) FROM events WHERE run = num), status = 'running' AND owner IS NULL, updated
            FROM runs WHERE id = ANY(?)"""
logger = logging.getLogger("sgr_core.cluster")


class TemporalDispatcher:
    """The `Dispatcher` of an engine whose config names a Temporal server."""

    def __init__(self, engine: Engine) -> None:
        self._engine, self._notifier = engine, Notifier(engine.journal)
        self._client: Client | None = None
        self._connecting = asyncio.Lock()
        self.subscribed: Counter[str] = Counter()
        self._warned: dict[str, float] = {}
        engine.spawn(self._notifier.serve(), is_work=False)
        engine.spawn(self._poll_journal(), is_work=False)

    def dispatch(self, events: list[ev.Event]) -> None:
        """Submit a stored run in the background. If that fails or the process dies, a worker still finds it."""
        self._engine.spawn(self._submit(events[0].run_id, count_stops(events)))

    async def _submit(self, run_id: str, stops: int) -> None:
        config = self._engine.builder.config
        try:
            async with self._connecting:
                if not self._client:
                    await in_thread(importlib.import_module, "sgr_core.cluster.temporal")  # it is slow
                from sgr_core.cluster import temporal

                self._client = self._client or await temporal.connect(config)
            await temporal.submit(self._client, config.cluster, run_id, stops)
        except SgrError as error:
            self._warn("submit", f"run {run_id} is saved and waits for a worker to find it: {error}")

    def _warn(self, kind: str, message: str) -> None:
        """Log a warning, at most once a minute for each kind."""
        if time.time() - self._warned.get(kind, 0) > 60:
            self._warned[kind] = time.time()
            logger.warning("%s", message)

    async def subscribe(self, run_id: str, after: int, deltas: bool) -> AsyncGenerator[ev.Event]:
        reader = _Reader(self._engine.journal, run_id, after)
        self.subscribed[run_id] += 1
        try:
            with self._notifier.listening(run_id) as inbox:
                async for event in reader.catch_up():
                    yield event
                while not reader.has_stopped:
                    if not (notice := await inbox.get()):
                        raise SgrError(f"the runtime was closed; run {run_id} goes on without it")
                    async for event in reader.up_to(notice.run_id or run_id, notice.seq):
                        yield event
                    if deltas and notice.delta and reader.seen[notice.run_id] == notice.seq:
                        yield notice.delta
        finally:
            self.subscribed[run_id] -= 1
            if not self.subscribed[run_id]:
                del self.subscribed[run_id]

    async def _poll_journal(self) -> None:
        """Poll the journal for all subscribers at once, in case a notification was lost.

        They are told one round later, so that a stored event does not arrive ahead of its deltas.
        """
        last_seqs: dict[str, int] = {}
        while True:
            await asyncio.sleep(CHECK_SECONDS)
            for run_id, seq in last_seqs.items():
                self._notifier.deliver_locally(Notice(run_id, seq))
            last_seqs = dict.fromkeys(self.subscribed, ALL)  # one that was deleted gets an error
            try:
                rows = await self._engine.journal.select(_LAST_SEQS, list(last_seqs)) if last_seqs else []
            except JournalError as error:
                last_seqs, rows = {}, []
                self._warn("journal", str(error))
            for run_id, seq, is_unclaimed, updated in rows:
                last_seqs[run_id] = seq
                if is_unclaimed and time.time() - updated > UNCLAIMED_SECONDS:
                    self._warn(
                        "unclaimed", f"no worker has taken run {run_id} yet; if none runs, start `sgr worker`"
                    )


class _Reader:
    """Reads a run and its children from the journal, each event once."""

    def __init__(self, journal: Journal, run_id: str, after: int) -> None:
        self._journal, self._run_id = journal, run_id
        self.seen = Counter({run_id: after})
        self.has_stopped = False
        self._since = 0.0  # the subscriber has seen the children's events up to this time

    async def catch_up(self) -> AsyncIterator[ev.Event]:
        """Yield the events that are stored already."""
        after, read = self.seen[self._run_id], self._journal.read
        # Read one earlier event too, in case the subscriber has already seen the run stop.
        events = await read(self._run_id, max(after - 1, 0)) or await read(self._run_id)
        self._since = events[0].at if after else 0
        self.seen[self._run_id] = events[-1].seq
        async for event in self._with_children(
            ev.without_past_stops([e for e in events if e.seq > after], events[-1])
        ):
            yield event
        self.has_stopped = isinstance(events[-1], ev.RunStopped)

    async def up_to(self, run_id: str, seq: int) -> AsyncIterator[ev.Event]:
        after = self.seen[run_id]
        if seq > after and (events := await self._journal.read(run_id, after, seq - after)):
            self.seen[run_id], is_root = events[-1].seq, run_id == self._run_id
            unseen = [event for event in events if is_root or event.at > self._since]
            async for event in self._with_children(ev.without_past_stops(unseen, events[-1])):
                yield event
            self.has_stopped = is_root and isinstance(events[-1], ev.RunStopped)

    async def _with_children(self, events: list[ev.Event]) -> AsyncIterator[ev.Event]:
        for event in events:
            if isinstance(event, ev.ToolFinished) and event.usage:
                with contextlib.suppress(NotFound):  # a fork's copied steps have no children of their own
                    async for inner in self.up_to(ev.child_id(event.run_id, event.call_id), ALL):
                        yield inner
            yield event
