"""The interface that each database implements, and the thread that batches jobs into transactions."""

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
OUTAGE_SECONDS = 30  # how long jobs are retried while the database server is unreachable


class Connection(Protocol):
    """A connection whose SQL uses `?` for parameters and can call `is_alive(owner)` about another process."""

    def execute(self, sql: str, parameters: Sequence[Any] = ..., /) -> Any: ...
    def executemany(self, sql: str, rows: Iterable[Sequence[Any]], /) -> Any: ...
    def close(self) -> None: ...


class Database(Protocol):
    owner: str  # this process's name in the `owner` column
    has_readers: bool  # whether a second connection sees the same data
    is_remote: bool  # whether a connection can drop, which makes this process look dead to others

    def connect(self, writing: bool) -> Connection:
        """Open a connection in autocommit mode, migrating the database to the current format if needed."""

    def begin(self, connection: Connection, writing: bool) -> None: ...

    def commit(self, connection: Connection, writing: bool) -> None:
        """Commit the transaction. If this raises a retryable error, nothing was committed."""

    def roll_back(self, connection: Connection, writing: bool) -> None: ...

    def lock_content(self, connection: Connection, deleting: bool) -> None:
        """Until the transaction ends, keep deletions apart from writes that refer to blobs or to other runs."""

    def erase_deleted(self) -> None:
        """Remove what is left of deleted rows from the database's files, as far as it can. This blocks."""

    def is_retryable(self, error: Exception) -> bool:
        """Return whether the same jobs may soon succeed on a new connection."""

    def explain(self, error: Exception) -> JournalError:
        """Convert a driver's error into one that tells the user what to do."""

    def is_process_dead(self, process_id: str) -> bool:
        """Return whether the database has proof that a process that once wrote to it has died."""

    def close(self) -> None:
        """Release every run that this process owns, by switching to a new owner name."""

    def after_fork(self) -> None:
        """Switch to a new owner name in a forked child, and leave the parent its runs."""


@dataclass(slots=True)
class _Job:
    work: Callable[[Connection], Any]
    future: asyncio.Future[Any]
    keep_trying: bool
    result: Any = None
    error: Exception | None = None


class ConnectionThread:
    """Runs jobs on one connection in one thread. Jobs that queue up during a commit share the next transaction.

    A job may raise `UsageError` or `Superseded` only before it has changed anything, since those cause no rollback.
    A job may be run again if its transaction was rolled back.
    """

    def __init__(self, database: Database, writing: bool) -> None:
        self._database, self._writing = database, writing
        self._connection: Connection | None = None
        self._jobs: queue.SimpleQueue[_Job | None] = queue.SimpleQueue()
        self._to_retry: list[_Job] = []
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run_until_stopped, name="sgr-journal", daemon=True)
        self._thread.start()

    def submit(self, job: Callable[[Connection], T], keep_trying: bool = False) -> "asyncio.Future[T]":
        """Queue `job`, which runs even if its future is cancelled. With `keep_trying`, retry it until it succeeds."""
        future = asyncio.get_running_loop().create_future()
        self._jobs.put(_Job(job, future, keep_trying))
        return future

    def stop(self) -> None:
        self._stopping.set()
        self._jobs.put(None)
        if self._thread is not threading.current_thread():  # a finalizer can call this from any thread
            self._thread.join()

    def _run_until_stopped(self) -> None:
        while self._run_next_batch():
            pass
        if self._connection:
            self._connection.close()

    def _run_next_batch(self) -> bool:
        queued = []
        with contextlib.suppress(queue.Empty):
            queued.append(self._jobs.get(timeout=1 if self._to_retry else None))
        queued += [self._jobs.get() for _ in range(self._jobs.qsize())]
        new_jobs = [job for job in queued if job]
        self._run_batch(batch := self._to_retry + new_jobs)
        self._to_retry = [job for job in batch if job.keep_trying and job.error]
        _deliver(new_jobs)
        return len(new_jobs) == len(queued)

    def _run_batch(self, batch: list[_Job]) -> None:
        """Run the jobs in one transaction. If one fails, roll back and run the others again without it."""
        database, deadline = self._database, time.monotonic() + OUTAGE_SECONDS
        while batch:
            failed = batch
            try:
                self._connection = self._connection or database.connect(self._writing)
                database.begin(self._connection, self._writing)
                for job in batch:
                    failed = [job]
                    job.result, job.error = _run_job(job, self._connection)
                failed = batch
                database.commit(self._connection, self._writing)
                return
            except Exception as error:
                self._roll_back()
                if database.is_retryable(error):
                    if time.monotonic() < deadline and not self._stopping.wait(0.2):
                        continue
                    failed = batch
                for job in failed:
                    job.error = database.explain(error)
                batch = [] if failed is batch else [job for job in batch if job is not failed[0]]

    def _roll_back(self) -> None:
        if self._connection:
            try:
                self._database.roll_back(self._connection, self._writing)
            except Exception:
                self._connection.close()
                self._connection = None


def _run_job(job: _Job, connection: Connection) -> tuple[Any, Exception | None]:
    try:
        return job.work(connection), None
    except (UsageError, Superseded) as error:
        return None, error


def _deliver(jobs: list[_Job]) -> None:
    """Hand the results to the waiting futures, waking each event loop only once."""
    by_loop = defaultdict(list)
    for job in jobs:
        by_loop[job.future.get_loop()].append(job)
    for loop, finished in by_loop.items():
        with contextlib.suppress(RuntimeError):  # the loop has closed
            loop.call_soon_threadsafe(_resolve_futures, finished)


def _resolve_futures(jobs: list[_Job]) -> None:
    for job in jobs:
        if job.future.cancelled():
            continue
        if job.error:
            job.future.set_exception(job.error)
        else:
            job.future.set_result(job.result)
