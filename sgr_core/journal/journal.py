"""Writes to the journal. A row in `runs` summarizes the run's events for lists, and names its owner."""

import asyncio
import contextlib
import functools
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sgr_core import events as ev
from sgr_core._text import Json, one_line, text_of
from sgr_core.errors import JournalError, Superseded
from sgr_core.events import Event
from sgr_core.figures import copied_usage
from sgr_core.journal import blobs, deletion, outbox, packing, processes
from sgr_core.journal.database import Connection, Database
from sgr_core.journal.encoding import storable_json
from sgr_core.journal.facts import Facts
from sgr_core.journal.packing import Packer
from sgr_core.journal.queries import JournalReader, no_run, storable
from sgr_core.journal.run_logs import LogRemover
from sgr_core.state import State

INSERT_EVENT = "INSERT INTO events (run, seq, data) VALUES (?, ?, ?)"
_LEASE_IS_HELD = "num = ? AND epoch = ? AND owner IS NOT NULL"
_IS_OWNED = "coalesce(owner = ? OR is_alive(owner), false)"


@dataclass(frozen=True)
class Lease:
    """The right to append to a run. It ends when anyone raises the run's epoch."""

    run_id: str
    num: int
    epoch: int


class Journal(JournalReader):
    """Stores runs and hands out leases. It works from any event loop, and a write is on disk when it returns."""

    def __init__(self, database: Database, folder: Path = Path()) -> None:
        super().__init__(database)
        self._folder = folder  # the config's
        self._log_folders: set[Path] = set()  # those that this process has recorded

    @property
    def facts(self) -> Facts:
        return Facts(self)  # not kept, since a reference cycle would keep a dropped journal open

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
        title = _title(first)
        root_id = ev.root_id(first.run_id)
        is_child = root_id != first.run_id
        row = {
            "id": first.run_id,
            "root_id": root_id if is_child else None,
            "title": title,
            "words": "" if is_child else f"{root_id} {title}".casefold(),
            "status": ev.status_after(last),
            "created": _finite(first.at),
            "updated": _finite(last.at),
            "halts": count_stops(events),
            "undecided": _count_pending(last),
        } | {
            key: getattr(first, key)
            for key in ("kind", "name", "thread_id", "resource_id", "door", "forked_from", "previous_run_id")
        }
        if first.forked_from:
            row |= _usage_columns(copied_usage(events))
            row |= {"copied_tokens": row["tokens"], "copied_cost": row["cost"]}
        packer = Packer()
        forms = [(event.seq, packer.pack(event)) for event in events]

        def job(db: Connection) -> Lease | None:
            _lock_lease(db, parent)
            if not (num := insert_run(db, row | {"owner": self.database.owner})):
                return None
            self._insert_events(db, num, forms, packer)
            outbox.enqueue(db, num, last)
            return Lease(first.run_id, num, 1)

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

    def append(
        self, lease: Lease, events: Sequence[Event], state: State | None = None
    ) -> "asyncio.Future[None]":
        """Store `events` atomically, after those of earlier calls. A `RunStopped` event ends the lease.

        `state` is the run's after these events. Lists get its working time and its open items from that.
        """
        last = events[-1]
        packer = Packer()
        forms = [(event.seq, packer.pack(event)) for event in events]
        changes: dict[str, Any] = {"updated = ?": _finite(last.at)}
        if any(isinstance(event, ev.RunStopped | ev.RunResumed) for event in events):
            changes |= {"status = ?": ev.status_after(last), "halts = halts + ?": count_stops(events)}
            changes["undecided = ?"] = len(state.undecided) if state else _count_pending(last)
            changes["seconds = ?"] = _finite(state.seconds) if state else None
            changes["deadline = ?"] = _deadline(last)
        if isinstance(last, ev.RunStopped):
            changes |= {f"{column} = ?": value for column, value in _usage_columns(last.usage).items()}
            changes["owner = ?"] = None
        update = f"UPDATE runs SET {', '.join(changes)} WHERE {_LEASE_IS_HELD}"

        def job(db: Connection) -> None:
            if not db.execute(update, [*changes.values(), lease.num, lease.epoch]).rowcount:
                raise _superseded(lease)
            self._insert_events(db, lease.num, forms, packer)
            outbox.enqueue(db, lease.num, last)

        return self.submit(job, writing=True)

    def _insert_events(
        self, db: Connection, num: int, forms: Sequence[tuple[int, str | Json]], packer: Packer
    ) -> None:
        rows = []
        for seq, form in forms:
            if not isinstance(form, str):
                self.database.lock_content(db, deleting=False)
                if "history" in form:
                    form = deletion.drop_deleted_runs(db, form)
                blobs.attach(db, num, seq, packing.references(form), functools.partial(packer.blob, db))
            rows.append((num, seq, packing.stored_text(form)))
        db.executemany(INSERT_EVENT, rows)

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

    async def record_log_folder(self, folder: Path) -> None:
        """Remember an absolute path that run logs are written to, so that deleting a run finds its logs."""
        if folder not in self._log_folders:
            insert = "INSERT INTO log_folders VALUES (?) ON CONFLICT DO NOTHING"
            await self.submit(lambda db: db.execute(insert, [json.dumps(str(folder))]).rowcount, writing=True)
            self._log_folders.add(folder)

    async def prune(self, before: float) -> int:
        """Delete the runs that ended before a time, like `delete`, and return how many there were."""
        ended = "root_id IS NULL AND status IN ('completed', 'failed', 'cancelled') AND updated < ?"
        count = await self._delete(ended, float(before))
        await self._erase_deleted()
        return count

    async def delete(self, run_id: str) -> bool:
        """Delete a run with its children, its log files and its messages in the history of later runs.

        Return False if it does not exist or has not ended.
        """
        if not await self._delete(f"id = ? AND {deletion.HAS_ENDED}", storable(run_id)):
            return False
        await self._erase_deleted()
        return True

    async def delete_owned_by(self, resource_id: str) -> int:
        """Delete an owner's facts, and their runs that have ended, like `delete`. Return the number of runs."""
        count = await self._delete(f"resource_id = ? AND {deletion.HAS_ENDED}", storable(resource_id))
        await self.facts.delete(resource_id)
        await self._erase_deleted()
        return count

    async def delete_fact(self, resource_id: str, fact_id: str) -> bool:
        """Delete a fact and erase its text from the database's files. Return False if the owner has no such fact."""
        if not await self.facts.delete(resource_id, fact_id):
            return False
        await self._erase_deleted()
        return True

    async def _delete(self, condition: str, value: Any) -> int:
        """Delete in batches. The logs go first, because after a crash only the runs could tell which they are."""

        def find(db: Connection) -> tuple[list[int], list[str], set[Path]]:
            roots = db.execute(f"SELECT num, id FROM runs WHERE {condition} LIMIT 200", [value]).fetchall()
            children = "SELECT num, id FROM runs WHERE root_id IN ({})"
            runs = roots + blobs.select_in(db, children, [run_id for _, run_id in roots])
            folders = self._find_log_folders(db, [num for num, _ in runs])
            return [num for num, _ in roots], [run_id for _, run_id in runs], folders

        def delete(numbers: list[int], db: Connection) -> int:
            self.database.lock_content(db, deleting=True)
            return deletion.delete_runs(db, numbers)

        count, logs = 0, LogRemover()
        while True:
            numbers, run_ids, folders = await self.submit(find)
            if not numbers:
                return count
            await asyncio.to_thread(logs.remove, folders, run_ids)
            count += await self.submit(functools.partial(delete, numbers), writing=True)

    def _find_log_folders(self, db: Connection, numbers: list[int]) -> set[Path]:
        """Format 1 did not record where logs went, so also look where these runs' settings point from here."""
        folders = {
            Path(json.loads(path)) for (path,) in db.execute("SELECT path FROM log_folders").fetchall()
        }
        for logs_dir in {deletion.logs_dir_of(db, num) for num in numbers}:
            if logs_dir:
                folders |= {Path(logs_dir).absolute(), self._folder / logs_dir}
        return folders

    async def _erase_deleted(self) -> None:
        try:
            await asyncio.to_thread(self.database.erase_deleted)
        except Exception as error:
            raise self.database.explain(error) from None


def count_stops(events: Sequence[Event]) -> int:
    """Count how many times a run has stopped. The count identifies the run segment that comes next."""
    return sum(isinstance(event, ev.RunStopped) for event in events)


def insert_run(db: Connection, row: Mapping[str, Any]) -> int | None:
    """Insert a run's row. Return its number, or None if its id is taken."""
    insert = f"""INSERT INTO runs ({", ".join(row)}) VALUES ({", ".join("?" * len(row))})
                 ON CONFLICT (id) DO NOTHING RETURNING num"""
    inserted = db.execute(insert, [storable(value) for value in row.values()]).fetchall()
    return int(inserted[0][0]) if inserted else None


def _lock_lease(db: Connection, lease: Lease | None) -> None:
    """Raise `Superseded` if the lease has ended. The UPDATE locks the row against a takeover until the commit."""
    update = f"UPDATE runs SET epoch = epoch WHERE {_LEASE_IS_HELD}"
    if lease and not db.execute(update, [lease.num, lease.epoch]).rowcount:
        raise _superseded(lease)


def _deadline(last: Event) -> float | None:
    """Return when the first of a waiting run's approvals expires. A child's are among its root's."""
    if not isinstance(last, ev.RunWaiting) or ev.CHILD_MARK in last.run_id:
        return None
    return min((item.expires_at for item in last.pending if item.expires_at is not None), default=None)


def _superseded(lease: Lease) -> Superseded:
    return Superseded(f"run {lease.run_id} was taken over by another owner")


def _title(started: ev.RunStarted) -> str:
    if started.messages:
        text = text_of(storable_json(started.messages[-1].get("content")))
        return one_line(text.partition("\n[Attached file: ")[0])
    given = "" if started.input is None else storable_json(started.input)
    return one_line(given if isinstance(given, str) else json.dumps(given, ensure_ascii=False))


def _count_pending(last: Event) -> int:
    return len(last.pending) if isinstance(last, ev.RunWaiting) else 0


def _usage_columns(usage: ev.Usage) -> Json:
    return {
        "tokens": storable(int(_finite(usage.total_tokens))),
        "cost": _finite(usage.cost),
        "estimated": int(usage.estimated),
        "unpriced": int(usage.unpriced),
    }


def _finite(number: float | None) -> float:
    """Return a number for a column: 0 in place of None, NaN, or one that is too large."""
    return number if number is not None and abs(number) < 1e18 else 0
