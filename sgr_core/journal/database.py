"""What the journal needs of a database, and the thread that groups its work into transactions."""

import asyncio
import contextlib
import queue
import threading
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Protocol, TypeVar

from sgr_core.errors import JournalError, Superseded, UsageError

T = TypeVar("T")


class Connection(Protocol):
    def execute(self, sql: str, parameters: Sequence[Any] = ..., /) -> Any: ...
    def executemany(self, sql: str, rows: Iterable[Sequence[Any]], /) -> Any: ...
    def close(self) -> None: ...


class Database(Protocol):
    owner: str  # this process's name in the `owner` column
    has_readers: bool  # whether a second connection sees the same data

    def connect(self, writing: bool) -> Connection:
        """A connection in autocommit mode, to a database of the current format."""

    def begin(self, connection: Connection, writing: bool) -> None: ...

    def is_alive(self, connection: Connection, owner: str) -> bool: ...

    def explain(self, error: Exception) -> Exception:
        """The error as a user should read it."""

    def close(self) -> None: ...


_Job = tuple[Callable[[Connection], Any], asyncio.Future[Any]]


class Worker:
    """One connection on one thread. All the jobs that queued up during a commit share the next one.

    A job may refuse with `UsageError` or `Superseded` only before it has written anything.
    """

    def __init__(self, database: Database, writing: bool) -> None:
        self._database, self._writing = database, writing
        self._jobs: queue.SimpleQueue[_Job | None] = queue.SimpleQueue()
        self._thread = threading.Thread(target=self._serve, name="sgr-journal", daemon=True)
        self._thread.start()

    def submit(self, job: Callable[[Connection], T]) -> "asyncio.Future[T]":
        """The job is carried out even if its future is cancelled."""
        future = asyncio.get_running_loop().create_future()
        self._jobs.put((job, future))
        return future

    def stop(self) -> None:
        self._jobs.put(None)
        self._thread.join()

    def _serve(self) -> None:
        connection: Connection | None = None
        stopping = False
        while not stopping:
            taken = [self._jobs.get()]
            taken += [self._jobs.get() for _ in range(self._jobs.qsize())]
            batch, stopping = [job for job in taken if job], None in taken
            if not batch:
                continue
            try:
                connection = connection or self._database.connect(self._writing)
                self._database.begin(connection, self._writing)
                outcomes = [_attempt(job, connection) for job, _ in batch]
                connection.execute("COMMIT")
            except Exception as error:
                outcomes = [(None, self._database.explain(error)) for _ in batch]
                if connection:
                    with contextlib.suppress(Exception):
                        connection.execute("ROLLBACK")
            _deliver(batch, outcomes)
        if connection:
            connection.close()


def _attempt(job: Callable[[Connection], Any], connection: Connection) -> tuple[Any, Exception | None]:
    try:
        return job(connection), None
    except (UsageError, Superseded) as refusal:
        return None, refusal
    except (UnicodeError, OverflowError) as error:  # one job's bad value is not the others' failure
        return None, JournalError(f"the journal cannot hold that value: {error}")


def _deliver(batch: list[_Job], outcomes: Sequence[tuple[Any, Exception | None]]) -> None:
    """Wake each event loop once for the whole batch."""
    by_loop = defaultdict(list)
    for (_, future), outcome in zip(batch, outcomes, strict=True):
        by_loop[future.get_loop()].append((future, *outcome))
    for loop, settled in by_loop.items():
        with contextlib.suppress(RuntimeError):  # the loop has closed
            loop.call_soon_threadsafe(_settle, settled)


def _settle(settled: list[tuple[asyncio.Future[Any], Any, Exception | None]]) -> None:
    for future, result, error in settled:
        if future.cancelled():
            continue
        if error:
            future.set_exception(error)
        else:
            future.set_result(result)
