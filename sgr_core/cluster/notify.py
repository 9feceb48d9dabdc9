"""Tells other machines of a run's progress, by Postgres's LISTEN and NOTIFY.

A notice can get lost, so subscribers also poll the journal.
"""

import asyncio
import contextlib
import hashlib
import itertools
import threading
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import psycopg
from pydantic_core import from_json, to_json

from sgr_core import events as ev
from sgr_core._concurrency import in_thread
from sgr_core.journal import Journal
from sgr_core.journal.postgres import Postgres, Session
from sgr_core.journal.queries import ALL
from sgr_core.runtime.live_run import MAX_BACKLOG

BATCH_SECONDS = 0.03  # notices are sent and received in batches this far apart
_DELTA_CHARS = 600  # characters of a delta; a notification holds 8,000 bytes
_MAX_PAYLOAD = 7900
_NOTIFY = "SELECT count(pg_notify(channel, text)) FROM unnest(?::text[], ?::text[]) AS sent (channel, text)"


class Notice(NamedTuple):
    """Says that a run has stored events up to `seq`, perhaps followed by a `delta`. An empty id means the root."""

    run_id: str
    seq: int = ALL
    delta: ev.Delta | None = None


class Notifier:
    """Sends and receives a process's notices on one connection, which is idle while neither is needed."""

    def __init__(self, journal: Journal) -> None:
        assert isinstance(journal.database, Postgres)
        self._database = journal.database
        self._session: Session | None = None
        self._session_lock = threading.Lock()
        self._inboxes: dict[str, list[asyncio.Queue[Notice | None]]] = {}  # by channel
        self._channels: set[str] = set()  # the channels that the session listens to
        self._outbox: dict[str, list[Notice]] = defaultdict(list)
        self._urgent = asyncio.Event()
        self._has_work = asyncio.Event()

    def send(self, notice: Notice, urgent: bool = False) -> None:
        """Queue a notice for the next batch. If it is `urgent`, that batch goes at once."""
        queued = self._outbox[_channel(notice.run_id)]
        if queued and (merged := _merged(queued[-1], notice)):
            queued[-1] = merged
        elif len(queued) < MAX_BACKLOG:
            queued.append(notice)
        self._wake(urgent)

    @contextlib.contextmanager
    def listening(self, run_id: str) -> "Iterator[asyncio.Queue[Notice | None]]":
        """Give a queue of the notices of a run and its children. None in it means that the notifier has stopped."""
        inbox: asyncio.Queue[Notice | None] = asyncio.Queue()
        self._inboxes.setdefault(channel := _channel(run_id), []).append(inbox)
        self._wake(urgent=True)
        try:
            yield inbox
        finally:
            self._inboxes[channel].remove(inbox)
            if not self._inboxes[channel]:
                del self._inboxes[channel]

    def deliver_locally(self, notice: Notice) -> None:
        """Give a notice to this process's own listeners."""
        self._deliver(_channel(notice.run_id), notice)

    def _deliver(self, channel: str, notice: Notice) -> None:
        for inbox in self._inboxes.get(channel, ()):
            if not notice.delta or inbox.qsize() < MAX_BACKLOG:
                inbox.put_nowait(notice)

    def _wake(self, urgent: bool) -> None:
        self._has_work.set()
        if urgent:
            self._urgent.set()

    async def serve(self) -> None:
        """Exchange batches of notices with Postgres until cancelled."""
        try:
            while True:
                if not (self._inboxes or self._channels):
                    await self._has_work.wait()
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout(BATCH_SECONDS):
                        await self._urgent.wait()
                self._has_work.clear()
                self._urgent.clear()
                await self._exchange()
        finally:
            for inbox in itertools.chain(*self._inboxes.values()):
                inbox.put_nowait(None)
            threading.Thread(target=self._disconnect, daemon=True).start()

    async def _exchange(self) -> None:
        wanted, outbox, self._outbox = set(self._inboxes), self._outbox, defaultdict(list)
        changes = [f"LISTEN {channel}" for channel in wanted - self._channels]
        changes += [f"UNLISTEN {channel}" for channel in self._channels - wanted]
        sent = [(channel, text) for channel, queued in outbox.items() for text in _payloads(queued)]
        try:
            received = await in_thread(self._round_trip, changes, sent)
        except psycopg.Error:
            self._disconnect()
            await asyncio.sleep(0.5)
            return
        for channel in wanted - self._channels:  # what was stored before we listened
            self._deliver(channel, Notice(""))
        self._channels = wanted
        for notification in received:
            with contextlib.suppress(ValueError, TypeError):  # from another version of sgr-core
                run_id, seq, delta, _ = from_json(notification.payload)
                self._deliver(notification.channel, Notice(run_id, seq, delta and ev.Delta(**delta)))

    def _disconnect(self) -> None:
        with self._session_lock:
            if self._session:
                self._session.close()
            self._session, self._channels = None, set()

    def _round_trip(self, changes: list[str], sent: list[tuple[str, str]]) -> list[psycopg.Notify]:
        with self._session_lock:
            session = self._session = self._session or self._database.session()
            if changes or not sent:  # before its answer, the server sends all its pending notifications
                session.execute(";".join(changes or ["SELECT"]))
            if sent:
                session.execute(_NOTIFY, [list(column) for column in zip(*sent, strict=True)])
            return list(session.raw.notifies(timeout=0))


def _channel(run_id: str) -> str:
    return "sgr_" + hashlib.sha256(ev.root_id(run_id).encode(errors="replace")).hexdigest()[:32]


def _merged(first: Notice, second: Notice) -> Notice | None:
    """Merge two consecutive notices into one, or return None if that would lose something."""
    if first.run_id != second.run_id:
        return None
    if not first.delta:
        return second
    old, new = first.delta, second.delta
    if new and (second.seq, new.kind, new.offset) == (first.seq, old.kind, old.offset + len(old.text)):
        return first._replace(delta=old.model_copy(update={"text": old.text + new.text}))
    return None


def _payloads(queued: list[Notice]) -> Iterator[str]:
    """Encode notices. Each gets a number, since Postgres drops a notification that equals another."""
    for number, (run_id, seq, delta) in enumerate(queued):
        pieces: list[ev.Delta | None] = [None]
        if delta:
            pieces = [
                delta.model_copy(
                    update={"text": delta.text[at : at + _DELTA_CHARS], "offset": delta.offset + at}
                )
                for at in range(0, len(delta.text), _DELTA_CHARS)
            ]
        for piece in pieces:
            if len(payload := to_json([run_id, seq, piece, number])) < _MAX_PAYLOAD:
                yield payload.decode()
