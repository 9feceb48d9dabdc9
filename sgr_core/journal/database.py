"""What the journal needs of a database, and the thread that groups its work into transactions."""

import asyncio
import contextlib
import queue
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol, TypeVar

from sgr_core.errors import JournalError, Superseded, UsageError

T = TypeVar("T")
OUTAGE_SECONDS = 30  # how long work waits for a server that has gone away


class Connection(Protocol):
    """Its SQL has `?` for parameters, and a function `is_alive(owner)` that tells of other processes."""

    def execute(self, sql: str, parameters: Sequence[Any] = ..., /) -> Any: ...
    def executemany(self, sql: str, rows: Iterable[Sequence[Any]], /) -> Any: ...
    def close(self) -> None: ...


class Database(Protocol):
    owner: str  # this process's name in the `owner` column
    has_readers: bool  # whether a second connection sees the same data
    is_remote: bool  # whether a connection can break, and the owner's sign of life with it

    def connect(self, writing: bool) -> Connection:
        """A connection in autocommit mode, to a database of the current format."""

    def begin(self, connection: Connection, writing: bool) -> None: ...

    def commit(self, connection: Connection, writing: bool) -> None:
        """If it raises an error that is passing, nothing was committed."""

    def is_passing(self, error: Exception) -> bool:
        """Whether the same work may soon succeed on a new connection."""

    def explain(self, error: Exception) -> JournalError:
        """The error as a user should read it."""

    def close(self) -> None:
        """Give up every run, and take a new name as an owner."""


@dataclass(slots=True)
class _Job:
    work: Callable[[Connection], Any]
    future: asyncio.Future[Any]
    insists: bool
    result: Any = None
    error: Exception | None = None


class ConnectionThread:
    """One connection on one thread. All the jobs that queued up during a commit share the next one.

    A job may refuse with `UsageError` or `Superseded` only before it has changed anything.
    It may be carried out again if its transaction was rolled back.
    """

    def __init__(self, database: Database, writing: bool) -> None:
        self._database, self._writing = database, writing
        self._connection: Connection | None = None
        self._jobs: queue.SimpleQueue[_Job | None] = queue.SimpleQueue()
        self._owed: list[_Job] = []
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._serve, name="sgr-journal", daemon=True)
        self._thread.start()

    def submit(self, job: Callable[[Connection], T], insists: bool = False) -> "asyncio.Future[T]":
        """The job is carried out even if its future is cancelled. One that insists is tried until it succeeds."""
        future = asyncio.get_running_loop().create_future()
        self._jobs.put(_Job(job, future, insists))
        return future

    def stop(self) -> None:
        self._stopping.set()
        self._jobs.put(None)
        if self._thread is not threading.current_thread():  # garbage is collected on any thread
            self._thread.join()

    def _serve(self) -> None:
        while self._take_turn():
            pass
        if self._connection:
            self._connection.close()

    def _take_turn(self) -> bool:
        taken = []
        with contextlib.suppress(queue.Empty):
            taken.append(self._jobs.get(timeout=1 if self._owed else None))
        taken += [self._jobs.get() for _ in range(self._jobs.qsize())]
        fresh = [job for job in taken if job]
        self._carry_out(batch := self._owed + fresh)
        self._owed = [job for job in batch if job.insists and job.error]
        _deliver(fresh)
        return len(fresh) == len(taken)

    def _carry_out(self, batch: list[_Job]) -> None:
        """A job that fails is left out of the next try, so that its failure is not the others'."""
        database, deadline = self._database, time.monotonic() + OUTAGE_SECONDS
        while batch:
            failed = batch
            try:
                self._connection = self._connection or database.connect(self._writing)
                database.begin(self._connection, self._writing)
                for job in batch:
                    failed = [job]
                    job.result, job.error = _attempt(job, self._connection)
                failed = batch
                database.commit(self._connection, self._writing)
                return
            except Exception as error:
                self._roll_back()
                if database.is_passing(error):
                    if time.monotonic() < deadline and not self._stopping.wait(0.2):
                        continue
                    failed = batch
                for job in failed:
                    job.error = database.explain(error)
                batch = [] if failed is batch else [job for job in batch if job is not failed[0]]

    def _roll_back(self) -> None:
        if self._connection:
            try:
                self._connection.execute("ROLLBACK")
            except Exception:
                self._connection.close()
                self._connection = None


def _attempt(job: _Job, connection: Connection) -> tuple[Any, Exception | None]:
    try:
        return job.work(connection), None
    except (UsageError, Superseded) as refusal:
        return None, refusal


def _deliver(jobs: list[_Job]) -> None:
    """Wake each event loop once for the whole batch."""
    by_loop = defaultdict(list)
    for job in jobs:
        by_loop[job.future.get_loop()].append(job)
    for loop, settled in by_loop.items():
        with contextlib.suppress(RuntimeError):  # the loop has closed
            loop.call_soon_threadsafe(_settle, settled)


def _settle(jobs: list[_Job]) -> None:
    for job in jobs:
        if job.future.cancelled():
            continue
        if job.error:
            job.future.set_exception(job.error)
        else:
            job.future.set_result(job.result)
