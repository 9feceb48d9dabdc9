"""Writes to the journal. A row in `runs` summarizes the run's events for lists, and names its owner."""

import asyncio
import contextlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from pydantic_core import PydanticSerializationError

from sgr_core import events as ev
from sgr_core._text import one_line, text_of, well_formed
from sgr_core.errors import JournalError, Superseded
from sgr_core.events import CHILD_MARK, Event
from sgr_core.journal import processes
from sgr_core.journal.database import Connection
from sgr_core.journal.queries import JournalReader, no_run, storable

_INSERT = "INSERT INTO events (run, seq, data) VALUES (?, ?, ?)"
_LEASE_IS_HELD = "num = ? AND epoch = ? AND owner IS NOT NULL"
_ENDED = "('completed', 'failed', 'cancelled')"
_IS_OWNED = "coalesce(owner = ? OR is_alive(owner), false)"


@dataclass(frozen=True)
class Lease:
    """The right to append to a run. It ends when anyone raises the run's epoch."""

    run_id: str
    num: int
    epoch: int


class Journal(JournalReader):
    """Stores runs and hands out leases. It works from any event loop, and a write is on disk when it returns."""

    @property
    def owner_id(self) -> str:
        """A short string that identifies this process, for a later call of `owner_is_gone`."""
        return processes.current_id()

    def owner_is_gone(self, owner_id: str | None) -> bool:
        """Return True only if the process that had this `owner_id` is known to be dead.

        It is False for this process, for a frozen one, and whenever there is no proof, as for another machine's.
        """
        if not owner_id or owner_id == self.owner_id:
            return False
        is_dead = processes.is_dead(owner_id)
        return self.database.is_process_dead(owner_id) if is_dead is None else is_dead

    async def create(self, events: Sequence[Event], parent: Lease | None = None) -> Lease | None:
        """Store a new run and return its lease, or None if the id is taken. A child needs its `parent`'s lease."""
        first, last = events[0], events[-1]
        assert isinstance(first, ev.RunStarted)
        title = one_line(
            text_of(first.messages[-1].get("content")) if first.messages else str(first.input or "")
        )
        root_id, is_child, _ = first.run_id.partition(CHILD_MARK)
        row = {
            "id": first.run_id,
            "root_id": root_id if is_child else None,
            "title": title,
            "words": "" if is_child else f"{root_id} {title}".casefold(),
            "status": ev.status_after(last),
            "created": first.at,
            "updated": last.at,
            "halts": count_stops(events),
        } | {key: getattr(first, key) for key in ("kind", "name", "thread_id", "resource_id", "door")}
        stored = [(event.seq, _encode(event)) for event in events]

        def job(db: Connection) -> Lease | None:
            _lock_lease(db, parent)
            num = insert_run(db, row | {"owner": self.database.owner}, stored)
            return Lease(first.run_id, num, 1) if num else None

        return await self.submit(job, writing=True)

    async def claim(
        self,
        run_id: str,
        force: bool = False,
        parent: Lease | None = None,
        halts: int | None = None,
        door: str | None = None,
    ) -> Lease | None:
        """Take ownership of a run and its children. Return None if it has a live owner, unless `force` is set.

        A child needs its `parent`'s lease. With `halts`, the run must have stopped exactly that many times.
        `door` names the entry point, such as the server, that is to resume the run after a restart.
        """
        key, database = storable(run_id), self.database
        update = f"""UPDATE runs SET owner = ?, epoch = epoch + 1, door = coalesce(?, door)
                     WHERE id = ? AND halts = coalesce(?, halts) AND (? OR NOT {_IS_OWNED}) RETURNING num, epoch"""

        def job(db: Connection) -> Lease | None:
            _lock_lease(db, parent)
            if claimed := db.execute(
                update, [database.owner, door, key, halts, force, database.owner]
            ).fetchall():
                db.execute("UPDATE runs SET owner = NULL WHERE root_id = ? AND owner || '' <> ''", [key])
                return Lease(run_id, *claimed[0])
            if not db.execute("SELECT 1 FROM runs WHERE id = ?", [key]).fetchone():
                raise no_run(run_id)
            return None

        return await self.submit(job, writing=True)

    def append(self, lease: Lease, events: Sequence[Event]) -> "asyncio.Future[None]":
        """Store `events` atomically, after those of earlier calls. A `RunStopped` event ends the lease."""
        last = events[-1]
        rows = [(lease.num, event.seq, _encode(event)) for event in events]
        changes: dict[str, Any] = {"updated = ?": last.at}
        if any(isinstance(event, ev.RunStopped | ev.RunResumed) for event in events):
            changes |= {"status = ?": ev.status_after(last), "halts = halts + ?": count_stops(events)}
        if isinstance(last, ev.RunStopped):
            changes |= {"owner = ?": None, "tokens = ?": last.usage.total_tokens, "cost = ?": last.usage.cost}
        update = f"UPDATE runs SET {', '.join(changes)} WHERE {_LEASE_IS_HELD}"

        def job(db: Connection) -> None:
            if not db.execute(update, [*changes.values(), lease.num, lease.epoch]).rowcount:
                raise _superseded(lease)
            db.executemany(_INSERT, rows)

        return self.submit(job, writing=True)

    async def confirm(self, lease: Lease) -> None:
        """Raise `Superseded` if the lease has ended."""
        if not await self.select(f"SELECT 1 FROM runs WHERE {_LEASE_IS_HELD}", lease.num, lease.epoch):
            raise _superseded(lease)

    async def release(self, lease: Lease) -> None:
        """End the lease, so that anyone can claim the run. If the write fails, it is retried in the background."""

        def job(db: Connection) -> None:
            db.execute(f"UPDATE runs SET owner = NULL WHERE {_LEASE_IS_HELD}", [lease.num, lease.epoch])

        with contextlib.suppress(JournalError):
            await self.submit(job, writing=True, keep_trying=True)

    async def leases(self) -> set[Lease]:
        """Return this process's leases. This also restores a dropped connection, so the process looks alive again."""
        select = "SELECT id, num, epoch FROM runs WHERE owner = ?"
        rows = await self.select(select, self.database.owner, writing=self.database.is_remote)
        return {Lease(*row) for row in rows}

    async def is_owned(self, run_id: str) -> bool:
        """Return whether a live process owns the run."""
        select = f"SELECT 1 FROM runs WHERE id = ? AND {_IS_OWNED}"
        return bool(await self.select(select, run_id, self.database.owner))

    async def prune(self, before: float) -> int:
        """Delete the runs that ended before a time, with their children. Running and waiting ones stay."""
        batch = f"num IN (SELECT num FROM runs WHERE root_id IS NULL AND status IN {_ENDED} AND updated < ? LIMIT 200)"
        deleted = 0
        while count := await self._delete(batch, float(before)):
            deleted += count
        return deleted

    async def delete(self, run_id: str) -> bool:
        """Delete one run with its children. Return False if it does not exist or has not ended."""
        return bool(await self._delete("id = ?", storable(run_id)))

    async def _delete(self, condition: str, value: Any) -> int:
        """Check the status in the DELETE itself, because a failed run can be resumed at any moment."""
        ended = f"root_id || '' IS NULL AND status || '' IN {_ENDED}"  # `|| ''` keeps these indexes unused

        def job(db: Connection) -> int:
            roots = db.execute(
                f"DELETE FROM runs WHERE {condition} AND {ended} RETURNING num, id", [value]
            ).fetchall()
            for num, run_id in roots:
                children = db.execute("DELETE FROM runs WHERE root_id = ? RETURNING num", [run_id]).fetchall()
                db.executemany("DELETE FROM events WHERE run = ?", [(num,), *children])
            return len(roots)

        return await self.submit(job, writing=True)


def count_stops(events: Sequence[Event]) -> int:
    """Count how many times a run has stopped. The count identifies the run segment that comes next."""
    return sum(isinstance(event, ev.RunStopped) for event in events)


def insert_run(db: Connection, row: Mapping[str, Any], events: Sequence[tuple[int, str]]) -> int | None:
    """Insert a run's row and its encoded events. Return its number, or None if its id is taken."""
    insert = f"""INSERT INTO runs ({", ".join(row)}) VALUES ({", ".join("?" * len(row))})
                 ON CONFLICT (id) DO NOTHING RETURNING num"""
    for (num,) in db.execute(insert, [storable(value) for value in row.values()]).fetchall():
        db.executemany(_INSERT, [(num, *event) for event in events])
        return int(num)
    return None


def _lock_lease(db: Connection, lease: Lease | None) -> None:
    """Raise `Superseded` if the lease has ended. The UPDATE locks the row against a takeover until the commit."""
    update = f"UPDATE runs SET epoch = epoch WHERE {_LEASE_IS_HELD}"
    if lease and not db.execute(update, [lease.num, lease.epoch]).rowcount:
        raise _superseded(lease)


def _superseded(lease: Lease) -> Superseded:
    return Superseded(f"run {lease.run_id} was taken over by another owner")


def _encode(event: Event) -> str:
    try:
        return ev.encode(event)
    except PydanticSerializationError:  # half of a surrogate pair, which UTF-8 cannot hold
        return ev.encode(event.model_validate(well_formed(event.model_dump())))
