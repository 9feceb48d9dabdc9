"""Reads from the journal: a run's events, and lists of runs and threads."""

import asyncio
import functools
import os
import re
import threading
import weakref
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from pydantic import ValidationError

from sgr_core import events as ev
from sgr_core._text import Json
from sgr_core.errors import JournalError, NotFound
from sgr_core.events import Event, Status
from sgr_core.journal import packing
from sgr_core.journal.blobs import select_in
from sgr_core.journal.database import Connection, ConnectionThread, Database
from sgr_core.journal.packing import Unpacker

T = TypeVar("T")
ALL = 2**62
_UNSTORABLE = re.compile("[\0\ud800-\udfff]")
_readers: "weakref.WeakSet[JournalReader]" = weakref.WeakSet()
_inherited: list[ConnectionThread] = []  # kept, since closing a parent's connections would disturb it


class RunInfo(ev.Data):
    """The summary of a run that lists show."""

    num: int  # increases with each new run, and serves as the cursor for paging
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
    unpriced: bool = False  # a model had no price, so `cost` is only the known part
    estimated: bool = False  # a server reported no usage, so `tokens` and `cost` are estimates
    seconds: float | None = None  # spent working, without waits for a person or a restart; None if unknown
    forked_from: str | None = None


_IS_UNDECIDED = "undecided > 0 AND root_id IS NULL"
_INFO_COLUMNS = ", ".join(RunInfo.model_fields).replace("run_id", "id")


class JournalReader:
    def __init__(self, database: Database) -> None:
        self.database = database
        self._threads: dict[bool, ConnectionThread] = {}
        self._lock = threading.Lock()
        weakref.finalize(self, _close, database, self._threads)
        _readers.add(self)

    def _after_fork(self) -> None:
        """In a forked child, as under a server that preloads its app, be another owner with its own connections."""
        _inherited.extend(self._threads.values())
        self._threads.clear()
        self._lock = threading.Lock()
        self.database.after_fork()

    def submit(
        self, job: Callable[[Connection], T], writing: bool = False, keep_trying: bool = False
    ) -> "asyncio.Future[T]":
        writing = writing or not self.database.has_readers
        with self._lock:
            if writing not in self._threads:
                self._threads[writing] = ConnectionThread(self.database, writing)
            return self._threads[writing].submit(job, keep_trying)

    async def select(self, sql: str, *parameters: Any, writing: bool = False) -> list[Any]:
        values = [storable(value) for value in parameters]
        return await self.submit(lambda db: list(db.execute(sql, values).fetchall()), writing)

    def close(self) -> None:
        """Finish pending writes, release every run and disconnect. The next use connects again."""
        with self._lock:
            _close(self.database, self._threads)

    async def read(self, run_id: str, after: int = 0, limit: int = ALL) -> list[Event]:
        """Return at most `limit` events of a run, from the one that follows position `after`."""
        return await self._read(run_id, storable(after), storable(limit), with_history=True)

    async def started(self, run_id: str) -> ev.RunStarted:
        """Return a run's first event without its `history`, which can be large. `read` includes that."""
        (first,) = await self._read(run_id, 0, 1, with_history=False)
        assert isinstance(first, ev.RunStarted)
        return first

    async def _read(self, run_id: str, after: int, limit: int, with_history: bool) -> list[Event]:
        def select_rows(db: Connection) -> list[tuple[int, str]]:
            select = """SELECT seq, data FROM events WHERE run = (SELECT num FROM runs WHERE id = ?) AND seq > ?
                        ORDER BY seq LIMIT ?"""
            key = storable(run_id)
            if rows := db.execute(select, [key, after, limit]).fetchall():
                return list(rows)
            if not db.execute("SELECT 1 FROM runs WHERE id = ?", [key]).fetchone():
                raise no_run(run_id)
            return [] if after else list(db.execute(select, [key, 0, limit]).fetchall())  # just created

        unpacker = Unpacker()
        forms = await self.submit(lambda db: _load(db, select_rows, unpacker, with_history))
        if (forms[-1][0] != after + len(forms)) if forms else (limit and not after):
            raise JournalError(f"the journal {self.database} is corrupt: run {run_id} is missing events")
        return _unpack(run_id, forms, unpacker, with_history)

    async def runs(
        self, limit: int = 50, before: int | None = None, text: str | None = None, **equal: str | None
    ) -> list[RunInfo]:
        """List top-level runs, newest first. `text` searches ids and titles; other keywords filter by column."""
        given = {column: value for column, value in equal.items() if value is not None}
        # Only the filter that is likely to match the fewest runs may use its index: `|| ''` hides the others.
        by_selectivity = ["id", "thread_id", "resource_id", "name", "status"]
        if given.get("status") != "completed":  # few runs have any other status
            by_selectivity.insert(2, "status")
        indexed = next((column for column in by_selectivity if column in given), None)
        filters: dict[str, Any] = {
            f"{column} = ?" if column == indexed else f"{column} || '' = ?": value
            for column, value in given.items()
        }
        if text:
            filters["words LIKE ? ESCAPE '!'"] = "%" + re.sub(r"[!%_]", r"!\g<0>", text.casefold()) + "%"
        is_root = "root_id IS NULL" if indexed in ("status", "name") else "root_id || '' IS NULL"
        return await self._list_runs(is_root, filters, limit, before)

    async def child_runs(
        self, name: str, limit: int, before: int | None, resource_id: str | None, status: str | None
    ) -> list[RunInfo]:
        """List the runs that an agent made for other runs, newest first."""
        filters = {"name = ?": name, "resource_id || '' = ?": resource_id, "status || '' = ?": status}
        return await self._list_runs("root_id IS NOT NULL", filters, limit, before)

    async def undecided_runs(self, resource_id: str | None, limit: int, before: int | None) -> list[RunInfo]:
        """List the top-level runs that need a decision, whether they wait or have another call running."""
        return await self._list_runs(_IS_UNDECIDED, {"resource_id || '' = ?": resource_id}, limit, before)

    async def count_undecided(self, resource_id: str | None) -> int:
        """Count the items that need a decision, in an owner's runs or in all."""
        select = f"""SELECT coalesce(sum(undecided), 0) FROM runs WHERE {_IS_UNDECIDED}
                     AND coalesce(resource_id, '') = coalesce(?, resource_id, '')"""
        return int((await self.select(select, resource_id))[0][0])

    async def children_updated(self, run_id: str) -> float:
        """Return the time of the last event of any run below this one, or 0."""
        prefix = ev.child_id(run_id, "")
        select = "SELECT max(updated) FROM runs WHERE root_id = ? AND substr(id, 1, CAST(? AS INTEGER)) = ?"
        return (await self.select(select, ev.root_id(run_id), len(prefix), prefix))[0][0] or 0.0

    async def thread_titles(self, runs: Sequence[RunInfo]) -> list[str]:
        """Return for each run the title of its thread, which is that of the thread's first run."""
        select = "SELECT title FROM runs WHERE thread_id = ? AND coalesce(resource_id, '') = ? ORDER BY num LIMIT 1"

        def title(db: Connection, run: RunInfo) -> str:
            first = db.execute(select, [run.thread_id, run.resource_id or ""]).fetchone()
            return first[0] if first else run.title

        return await self.submit(lambda db: [title(db, run) for run in runs])

    async def threads(
        self, resource_id: str | None, limit: int = 50, before: int | None = None
    ) -> list[RunInfo]:
        """List the latest run of each thread, newest first. Without a `resource_id`, list every owner's threads."""
        is_latest = """thread_id IS NOT NULL AND num = (
            SELECT same.num FROM runs same WHERE same.thread_id = runs.thread_id
            AND coalesce(same.resource_id, '') = coalesce(runs.resource_id, '') ORDER BY same.num DESC LIMIT 1)"""
        return await self._list_runs(is_latest, {"resource_id = ?": resource_id}, limit, before)

    async def _list_runs(
        self, condition: str, filters: dict[str, Any], limit: int, before: int | None
    ) -> list[RunInfo]:
        given = {test: value for test, value in (filters | {"num < ?": before}).items() if value is not None}
        order = "id" if "id = ?" in given else "num DESC"  # the order of the index in use
        select = f"SELECT {_INFO_COLUMNS} FROM runs WHERE {' AND '.join([condition, *given])} ORDER BY {order} LIMIT ?"
        rows = await self.select(select, *given.values(), limit)
        try:
            return [RunInfo(**dict(zip(RunInfo.model_fields, row, strict=True))) for row in rows]
        except ValidationError:
            raise JournalError(f"the journal {self.database} is corrupt; restore it from a backup") from None

    async def totals(self) -> list[tuple[str, Status, int, float]]:
        """Return, for each name and status, the number of top-level runs and the earliest time of a last change."""
        select = "SELECT name, status, count(*), min(updated) FROM runs WHERE root_id IS NULL GROUP BY name, status"
        return await self.select(select)

    async def exchanges(
        self, thread_id: str, resource_id: str | None, limit: int
    ) -> list[tuple[Event, Event]]:
        """Return the first event, without history, and the last of a thread's latest completed runs, oldest first."""
        latest = """SELECT num, id FROM runs
                    WHERE thread_id = ? AND coalesce(resource_id, '') = ? AND status || '' = 'completed'
                    ORDER BY num DESC LIMIT ?"""
        parameters = [storable(value) for value in (thread_id, resource_id or "", limit)]

        def job(db: Connection) -> list[tuple[Event, Event]]:
            pairs, unpacker = [], Unpacker()
            for num, run_id in reversed(db.execute(latest, parameters).fetchall()):
                # One run at a time, because in format 1 each holds a copy of the history.
                forms = _load(db, functools.partial(_first_and_last, num), unpacker, with_history=False)
                if len(forms) == 2:  # else it has just been deleted
                    first, last = _unpack(run_id, forms, unpacker, with_history=False)
                    pairs.append((first, last))
            return pairs

        return await self.submit(job)

    async def forks_of(self, run_id: str, resource_id: str | None) -> list[str]:
        """Return the ids of the runs that were forked from this one."""
        select = """SELECT id FROM runs WHERE forked_from IS NOT NULL AND coalesce(resource_id, '') = ?
                    AND forked_from = ? ORDER BY num"""
        return [fork_id for (fork_id,) in await self.select(select, resource_id or "", run_id)]

    async def which_stopped_before(self, run_ids: Sequence[str]) -> set[str]:
        """Return those of these ended runs that also waited or failed on the way."""
        select = "SELECT id FROM runs WHERE id IN ({}) AND halts > 1"
        return {run_id for (run_id,) in await self.submit(lambda db: select_in(db, select, run_ids))}


def _first_and_last(num: int, db: Connection) -> list[tuple[int, str]]:
    select = """SELECT seq, data FROM events WHERE run = ? AND seq = 1 UNION ALL
                SELECT * FROM (SELECT seq, data FROM events WHERE run = ? ORDER BY seq DESC LIMIT 1) AS last"""
    return sorted(db.execute(select, [num, num]).fetchall())


def _load(
    db: Connection,
    select_rows: Callable[[Connection], list[tuple[int, str]]],
    unpacker: Unpacker,
    with_history: bool,
) -> list[tuple[int, str | Json]]:
    """Read events and their blobs. On Postgres a deletion can come between the two, and then they are read again."""
    for _ in range(5):
        forms = [(seq, packing.stored_form(data)) for seq, data in select_rows(db)]
        if not with_history:
            forms = [(seq, packing.without_history(form)) for seq, form in forms]
        if unpacker.load(db, [form for _, form in forms]):
            break
    return forms


def _unpack(
    run_id: str, forms: list[tuple[int, str | Json]], unpacker: Unpacker, with_history: bool
) -> list[Event]:
    events = [unpacker.unpack(run_id, seq, form) for seq, form in forms]
    if not with_history and isinstance(events[0], ev.RunStarted):
        events[0].history = []  # format 1 has it in the event itself
    return events


def _close(database: Database, threads: dict[bool, ConnectionThread]) -> None:
    while threads:
        threads.popitem()[1].stop()
    database.close()


def _after_fork() -> None:
    for reader in _readers:
        reader._after_fork()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)


def storable(value: Any) -> Any:
    """Make a query parameter safe for every database: clamp integers, and replace NUL and lone surrogates."""
    if isinstance(value, str):
        return _UNSTORABLE.sub("\x1a", value)
    return min(max(value, 0), ALL) if isinstance(value, int) else value


def no_run(run_id: str) -> NotFound:
    return NotFound(f"no run {run_id!r}")
