"""The journal's operations. A row in `runs` is an index over the run's events, and says who owns it."""

import asyncio
import contextlib
import re
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from pydantic import ValidationError

from sgr_core import events as ev
from sgr_core.errors import JournalError, NotFound, Superseded
from sgr_core.events import CHILD_MARK, Event, Status
from sgr_core.journal.database import Connection, Database, Worker
from sgr_core.text import one_line, text_of

T = TypeVar("T")
_INSERT = "INSERT INTO events (run, seq, data) VALUES (?, ?, ?)"


@dataclass(frozen=True)
class Lease:
    """The right to append to a run. It ends when anyone raises the run's epoch."""

    run_id: str
    num: int
    epoch: int


class RunInfo(ev.Data):
    """A run as lists show it."""

    num: int  # grows with each new run; pages are cut by it
    run_id: str
    kind: str
    name: str
    title: str
    thread_id: str | None
    resource_id: str | None
    status: Status
    created: float
    updated: float
    tokens: int
    cost: float


_INFO = ", ".join(RunInfo.model_fields).replace("run_id", "id")


class Journal:
    """Usable from any event loop. Every write is on disk when it returns."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._workers: dict[bool, Worker] = {}
        self._lock = threading.Lock()

    def _submit(self, job: Callable[[Connection], T], writing: bool = False) -> "asyncio.Future[T]":
        writing = writing or not self._database.has_readers
        with self._lock:
            if writing not in self._workers:
                self._workers[writing] = Worker(self._database, writing)
            return self._workers[writing].submit(job)

    def close(self) -> None:
        """Finish the writes under way and give up every run. The next use opens it again."""
        with self._lock:
            while self._workers:
                self._workers.popitem()[1].stop()
            self._database.close()

    async def create(self, events: Sequence[Event], parent: Lease | None = None) -> Lease | None:
        """Store a new run and own it. None if its id is taken. Only its parent's owner may start a child."""
        first, last = events[0], events[-1]
        assert isinstance(first, ev.RunStarted)
        title = text_of(first.messages[-1].get("content")) if first.messages else str(first.input or "")
        row = {
            "id": first.run_id,
            "root_id": first.run_id.partition(CHILD_MARK)[0],
            "title": one_line(title),
            "status": ev.status_after(last),
            "created": first.at,
            "updated": last.at,
            "owner": self._database.owner,
        } | {key: getattr(first, key) for key in ("kind", "name", "thread_id", "resource_id", "door")}
        insert = f"INSERT INTO runs ({', '.join(row)}) VALUES ({', '.join('?' * len(row))})"
        stored = [(event.seq, ev.encode(event)) for event in events]

        def job(db: Connection) -> Lease | None:
            _still_held(db, parent)
            made = db.execute(
                f"{insert} ON CONFLICT (id) DO NOTHING RETURNING num", [*row.values()]
            ).fetchall()
            if not made:
                return None
            db.executemany(_INSERT, [(made[0][0], *item) for item in stored])
            return Lease(first.run_id, made[0][0], 1)

        return await self._submit(job, writing=True)

    async def claim(self, run_id: str, force: bool = False, parent: Lease | None = None) -> Lease | None:
        """Own a run that has no living owner, or with `force` any run. None if it has one."""

        def job(db: Connection) -> Lease | None:
            _still_held(db, parent)
            row = db.execute("SELECT num, epoch, owner FROM runs WHERE id = ?", [run_id]).fetchone()
            if not row:
                raise _no_run(run_id)
            num, epoch, owner = row
            if owner and not force and self._database.is_alive(db, owner):
                return None
            update = "UPDATE runs SET owner = ?, epoch = epoch + 1 WHERE num = ? AND epoch = ?"
            won = db.execute(update, [self._database.owner, num, epoch]).rowcount
            return Lease(run_id, num, epoch + 1) if won else None

        return await self._submit(job, writing=True)

    def append(self, lease: Lease, events: Sequence[Event]) -> "asyncio.Future[None]":
        """Store events, all or none, in the order of the calls. A `Halt` ends the lease."""
        last = events[-1]
        rows = [(lease.num, event.seq, ev.encode(event)) for event in events]
        changes: dict[str, Any] = {"updated": last.at}
        if isinstance(last, ev.Halt):
            changes |= {"owner": None, "tokens": last.usage.total_tokens, "cost": last.usage.cost}
        if any(isinstance(event, ev.Halt | ev.RunResumed) for event in events):
            changes["status"] = ev.status_after(last)
        update = (
            f"UPDATE runs SET {' = ?, '.join(changes)} = ? WHERE num = ? AND epoch = ? AND owner IS NOT NULL"
        )

        def job(db: Connection) -> None:
            if not db.execute(update, [*changes.values(), lease.num, lease.epoch]).rowcount:
                raise _superseded(lease)
            db.executemany(_INSERT, rows)

        return self._submit(job, writing=True)

    async def release(self, lease: Lease) -> None:
        """Let anyone claim the run. If the journal cannot say so now, closing it will."""
        update = "UPDATE runs SET owner = NULL WHERE num = ? AND epoch = ? AND owner IS NOT NULL"
        with contextlib.suppress(JournalError):
            await self._submit(lambda db: db.execute(update, [lease.num, lease.epoch]).rowcount, writing=True)

    async def leases(self) -> set[Lease]:
        """The leases that this process still holds."""
        select = "SELECT id, num, epoch FROM runs WHERE owner = ?"
        rows = await self._submit(lambda db: db.execute(select, [self._database.owner]).fetchall())
        return {Lease(*row) for row in rows}

    async def is_driven(self, run_id: str) -> bool:
        """Whether a living owner holds the run."""

        def job(db: Connection) -> bool:
            row = db.execute("SELECT owner FROM runs WHERE id = ?", [run_id]).fetchone()
            return bool(row and row[0] and self._database.is_alive(db, row[0]))

        return await self._submit(job)

    async def read(self, run_id: str, after: int = 0, limit: int = 2**31) -> list[Event]:
        def job(db: Connection) -> list[tuple[int, str]]:
            row = db.execute("SELECT num FROM runs WHERE id = ?", [run_id]).fetchone()
            if not row:
                raise _no_run(run_id)
            select = "SELECT seq, data FROM events WHERE run = ? AND seq > ? ORDER BY seq LIMIT ?"
            return list(db.execute(select, [row[0], after, limit]).fetchall())

        return [_decoded(run_id, seq, data) for seq, data in await self._submit(job)]

    async def runs(
        self, limit: int = 50, before: int | None = None, text: str | None = None, **equal: str | None
    ) -> list[RunInfo]:
        """Runs that are nobody's child, newest first. Keywords filter by column; None means any."""
        pattern = "%" + re.sub(r"[!%_]", r"!\g<0>", text) + "%" if text else None
        filters = {f"{column} = ?": value for column, value in equal.items()} | {"num < ?": before}
        filters["lower(id || ' ' || title) LIKE lower(?) ESCAPE '!'"] = pattern
        given = {test: value for test, value in filters.items() if value is not None}
        select = f"SELECT {_INFO} FROM runs WHERE {' AND '.join(['id = root_id', *given])} ORDER BY num DESC LIMIT ?"
        return await self._infos(select, [*given.values(), limit])

    async def threads(
        self, resource_id: str | None, limit: int = 50, before: int | None = None
    ) -> list[RunInfo]:
        """The latest run of each thread, newest first. With no `resource_id`, of every owner."""
        filters = {"resource_id = ?": resource_id, "num < ?": before}
        given = {test: value for test, value in filters.items() if value is not None}
        is_latest = """NOT EXISTS (SELECT 1 FROM runs later WHERE later.thread_id = runs.thread_id
                       AND later.num > runs.num AND coalesce(later.resource_id, '') = coalesce(runs.resource_id, ''))"""
        where = " AND ".join(["thread_id IS NOT NULL", is_latest, *given])
        select = f"SELECT {_INFO} FROM runs WHERE {where} ORDER BY num DESC LIMIT ?"
        return await self._infos(select, [*given.values(), limit])

    async def _infos(self, select: str, parameters: list[Any]) -> list[RunInfo]:
        rows = await self._submit(lambda db: db.execute(select, parameters).fetchall())
        return [RunInfo(**dict(zip(RunInfo.model_fields, row, strict=True))) for row in rows]

    async def exchanges(
        self, thread_id: str, resource_id: str | None, limit: int
    ) -> list[tuple[Event, Event]]:
        """The first and last event of a thread's latest completed runs, oldest first."""
        select = """SELECT id, (SELECT data FROM events WHERE run = num AND seq = 1),
                               (SELECT data FROM events WHERE run = num ORDER BY seq DESC LIMIT 1)
                    FROM runs WHERE thread_id = ? AND coalesce(resource_id, '') = ? AND status || '' = 'completed'
                    ORDER BY num DESC LIMIT ?"""
        rows = await self._submit(
            lambda db: db.execute(select, [thread_id, resource_id or "", limit]).fetchall()
        )
        return [
            (_decoded(run_id, 1, first), _decoded(run_id, 0, last)) for run_id, first, last in reversed(rows)
        ]

    async def prune(self, before: float) -> int:
        """Delete the runs that ended before a time, with their children. Running and waiting ones stay."""
        select = """SELECT id FROM runs WHERE id = root_id AND status IN ('completed', 'failed', 'cancelled')
                    AND updated < ? LIMIT 200"""

        def job(db: Connection) -> int:
            roots = db.execute(select, [before]).fetchall()
            db.executemany("DELETE FROM events WHERE run IN (SELECT num FROM runs WHERE root_id = ?)", roots)
            db.executemany("DELETE FROM runs WHERE root_id = ?", roots)
            return len(roots)

        deleted = 0
        while count := await self._submit(job, writing=True):
            deleted += count
        return deleted


def _still_held(db: Connection, lease: Lease | None) -> None:
    select = "SELECT 1 FROM runs WHERE num = ? AND epoch = ? AND owner IS NOT NULL"
    if lease and not db.execute(select, [lease.num, lease.epoch]).fetchone():
        raise _superseded(lease)


def _superseded(lease: Lease) -> Superseded:
    return Superseded(f"run {lease.run_id} was taken over by another owner")


def _no_run(run_id: str) -> NotFound:
    return NotFound(f"no run {run_id!r}")


def _decoded(run_id: str, seq: int, data: str) -> Event:
    try:
        return ev.decode(run_id, seq, data)
    except ValidationError:
        raise JournalError(f"event {seq} of run {run_id} is corrupt, or from a newer sgr-core") from None
