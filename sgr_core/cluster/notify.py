"""News of runs between machines, by Postgres's LISTEN and NOTIFY. It may get lost: the journal is the truth."""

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

TICK_SECONDS = 0.03  # news is sent, and fetched, in batches this far apart
_PIECE = 600  # characters of a delta; a notification holds 8,000 bytes
_MAX_PAYLOAD = 7900
_NOTIFY = "SELECT count(pg_notify(channel, text)) FROM unnest(?::text[], ?::text[]) AS sent (channel, text)"


class News(NamedTuple):
    """A run has stored events up to `seq`, and then perhaps its model wrote a delta. No id means the root."""

    run_id: str
    seq: int = ALL
    delta: ev.Delta | None = None


class Notifier:
    """One connection for a process. It is idle while there is nothing to send and nobody listens."""

    def __init__(self, journal: Journal) -> None:
        assert isinstance(journal.database, Postgres)
        self._database = journal.database
        self._session: Session | None = None
        self._talking = threading.Lock()
        self._inboxes: dict[str, list[asyncio.Queue[News | None]]] = {}  # by channel
        self._heard: set[str] = set()  # the channels that the session listens to
        self._outbox: dict[str, list[News]] = defaultdict(list)
        self._urgent = asyncio.Event()
        self._due = asyncio.Event()

    def send(self, news: News, urgent: bool = False) -> None:
        queued = self._outbox[_channel(news.run_id)]
        if queued and (joined := _joined(queued[-1], news)):
            queued[-1] = joined
        elif len(queued) < MAX_BACKLOG:
            queued.append(news)
        self._wake(urgent)

    @contextlib.contextmanager
    def listening(self, run_id: str) -> "Iterator[asyncio.Queue[News | None]]":
        """The news of a run and its children. None in the queue means that the relay has stopped."""
        inbox: asyncio.Queue[News | None] = asyncio.Queue()
        self._inboxes.setdefault(channel := _channel(run_id), []).append(inbox)
        self._wake(urgent=True)
        try:
            yield inbox
        finally:
            self._inboxes[channel].remove(inbox)
            if not self._inboxes[channel]:
                del self._inboxes[channel]

    def tell(self, news: News) -> None:
        """Give news to this process's own listeners."""
        self._deliver(_channel(news.run_id), news)

    def _deliver(self, channel: str, news: News) -> None:
        for inbox in self._inboxes.get(channel, ()):
            if not news.delta or inbox.qsize() < MAX_BACKLOG:
                inbox.put_nowait(news)

    def _wake(self, urgent: bool) -> None:
        self._due.set()
        if urgent:
            self._urgent.set()

    async def serve(self) -> None:
        try:
            while True:
                if not (self._inboxes or self._heard):
                    await self._due.wait()
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout(TICK_SECONDS):
                        await self._urgent.wait()
                self._due.clear()
                self._urgent.clear()
                await self._exchange()
        finally:
            for inbox in itertools.chain(*self._inboxes.values()):
                inbox.put_nowait(None)
            threading.Thread(target=self._hang_up, daemon=True).start()

    async def _exchange(self) -> None:
        wanted, outbox, self._outbox = set(self._inboxes), self._outbox, defaultdict(list)
        changes = [f"LISTEN {channel}" for channel in wanted - self._heard]
        changes += [f"UNLISTEN {channel}" for channel in self._heard - wanted]
        sent = [(channel, text) for channel, queued in outbox.items() for text in _payloads(queued)]
        try:
            received = await in_thread(self._talk, changes, sent)
        except psycopg.Error:
            self._hang_up()
            await asyncio.sleep(0.5)
            return
        for channel in wanted - self._heard:  # what was stored before we listened
            self._deliver(channel, News(""))
        self._heard = wanted
        for notification in received:
            with contextlib.suppress(ValueError, TypeError):  # from another version of sgr-core
                run_id, seq, delta, _ = from_json(notification.payload)
                self._deliver(notification.channel, News(run_id, seq, delta and ev.Delta(**delta)))

    def _hang_up(self) -> None:
        with self._talking:
            if self._session:
                self._session.close()
            self._session, self._heard = None, set()

    def _talk(self, changes: list[str], sent: list[tuple[str, str]]) -> list[psycopg.Notify]:
        with self._talking:
            session = self._session = self._session or self._database.session()
            if changes or not sent:  # before its answer, the server sends all the news that it has
                session.execute(";".join(changes or ["SELECT"]))
            if sent:
                session.execute(_NOTIFY, [list(column) for column in zip(*sent, strict=True)])
            return list(session.raw.notifies(timeout=0))


def _channel(run_id: str) -> str:
    return "sgr_" + hashlib.sha256(ev.root_id(run_id).encode(errors="replace")).hexdigest()[:32]


def _joined(first: News, second: News) -> News | None:
    """One piece of news that says the same as two in a row."""
    if first.run_id != second.run_id:
        return None
    if not first.delta:
        return second
    old, new = first.delta, second.delta
    if new and (second.seq, new.kind, new.offset) == (first.seq, old.kind, old.offset + len(old.text)):
        return first._replace(delta=old.model_copy(update={"text": old.text + new.text}))
    return None


def _payloads(queued: list[News]) -> Iterator[str]:
    """Each has a number, since Postgres drops a notification that equals another."""
    for number, (run_id, seq, delta) in enumerate(queued):
        pieces: list[ev.Delta | None] = [None]
        if delta:
            pieces = [
                delta.model_copy(update={"text": delta.text[at : at + _PIECE], "offset": delta.offset + at})
                for at in range(0, len(delta.text), _PIECE)
            ]
        for piece in pieces:
            if len(payload := to_json([run_id, seq, piece, number])) < _MAX_PAYLOAD:
                yield payload.decode()
