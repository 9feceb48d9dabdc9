"""Keeps the journal in one SQLite file, which the processes of one machine can share."""

import contextlib
import errno
import logging
import sqlite3
import threading
import time
import uuid
from collections import deque
from collections.abc import Iterator
from pathlib import Path

from sgr_core.errors import JournalError
from sgr_core.journal import locks, processes
from sgr_core.journal.database import Connection
from sgr_core.journal.locks import FileLocks
from sgr_core.journal.migrations import MIGRATIONS, check_version, is_outdated, migrate
from sgr_core.journal.sqlite_file import FileConnection, JournalFile, is_locked

APPLICATION_ID = 0x53475243  # "SGRC"
BUSY_SECONDS = 10
MAX_VACUUM_BYTES = 50_000_000  # rewriting a larger file would keep other writers waiting for too long
_ADVICE = {
    "SQLITE_BUSY": f"has been locked by another program for {BUSY_SECONDS} s; close that program and try again",
    "SQLITE_FULL": "cannot grow, because the disk is full; free some space and resume",
    "SQLITE_IOERR": "cannot be read or written; the disk may be full or failing. Free some space and resume",
    "SQLITE_NOTADB": "is not a journal, or is corrupt; move it away or point storage.url elsewhere",
    "SQLITE_CORRUPT": "is corrupt; restore it from a backup, or point storage.url elsewhere",
    "SQLITE_READONLY": "is read-only; check its permissions, or point storage.url elsewhere",
    "SQLITE_CANTOPEN": "cannot be opened; check its path and permissions, or point storage.url elsewhere",
}
# A sync tool can outlive its journal, so the lock that shows this process to be alive is kept after closing.
_process_locks: deque[FileLocks] = deque(maxlen=32)
logger = logging.getLogger("sgr_core.journal")


class Sqlite:
    """An owner counts as alive while it holds a lock on its own file. The OS releases it when the process dies."""

    is_remote = False

    def __init__(self, path: Path | None) -> None:
        self.path, self.owner, self.has_readers = path, uuid.uuid4().hex, path is not None
        self._file = JournalFile(path) if path else None
        self._owner_lock: FileLocks | sqlite3.Connection | None = None
        self._process_lock: FileLocks | None = None
        self._memory: sqlite3.Connection | None = None
        self._connecting = threading.Lock()

    def __str__(self) -> str:
        return str(self.path or "in memory")

    def connect(self, writing: bool) -> sqlite3.Connection:
        if self._file is None:
            if not self._memory:
                self._memory = sqlite3.connect(
                    ":memory:", isolation_level=None, check_same_thread=False, factory=_UnclosableConnection
                )
                self._configure(self._memory)
                self._migrate(self._memory)
            return self._memory
        with self._connecting:
            connection = self._file.connect(BUSY_SECONDS, self._configure)
        try:
            self._migrate(connection)
            self._file.owners_folder.mkdir(exist_ok=True)
            if writing:
                self._register_owner(connection, self._file)
        except Exception:
            connection.close()
            raise
        return connection

    def begin(self, connection: Connection, writing: bool) -> None:
        if isinstance(connection, FileConnection):
            connection.lock(writing)
        connection.execute("BEGIN IMMEDIATE" if writing else "BEGIN")

    def commit(self, connection: Connection, writing: bool) -> None:
        connection.execute("COMMIT")
        if isinstance(connection, FileConnection):
            connection.unlock(writing)

    def roll_back(self, connection: Connection, writing: bool) -> None:
        assert isinstance(connection, sqlite3.Connection)
        connection.rollback()
        if isinstance(connection, FileConnection):
            connection.unlock(writing)

    @contextlib.contextmanager
    def _transaction(self, connection: Connection, writing: bool) -> Iterator[None]:
        try:
            self.begin(connection, writing)
            yield
            self.commit(connection, writing)
        except BaseException:
            self.roll_back(connection, writing)
            raise

    def lock_content(self, connection: Connection, deleting: bool) -> None:
        pass  # there is only one writer at a time

    def erase_deleted(self) -> None:
        """`secure_delete` has zeroed the rows, but the WAL holds their old pages, and a page can hold stale copies."""
        if not self._file:
            return
        with self._connecting:
            connection = self._file.connect(BUSY_SECONDS, self._configure)
        with contextlib.closing(connection):
            with connection.write_lock():
                _vacuum(connection)
            connection.execute("PRAGMA busy_timeout = 100")  # let other writers in between the attempts
            deadline = time.monotonic() + BUSY_SECONDS
            while time.monotonic() < deadline:
                with connection.write_lock():
                    is_busy, _, _ = connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
                if not is_busy:
                    return
                time.sleep(0.05)
        raise JournalError(
            f"the runs were deleted, but their text stays in {self}-wal while another program reads the journal; "
            "close that program and run `sgr runs prune`"
        )

    def is_retryable(self, error: Exception) -> bool:
        return False  # SQLite has already waited for the lock

    def _configure(self, connection: sqlite3.Connection) -> None:
        connection.create_function("is_alive", 1, self._is_alive)
        self._version(connection)  # before any write, in case the file is not a journal
        deadline = time.monotonic() + BUSY_SECONDS
        while True:  # SQLite's busy timeout does not apply to a change of journal mode
            try:
                connection.execute("PRAGMA journal_mode = WAL")
                break
            except sqlite3.OperationalError as error:
                if error.sqlite_errorname != "SQLITE_BUSY" or time.monotonic() > deadline:
                    raise
                time.sleep(0.01)
        connection.execute("PRAGMA synchronous = FULL")
        connection.execute("PRAGMA secure_delete = ON")

    def _version(self, connection: sqlite3.Connection) -> int:
        version, application, tables = connection.execute(
            "SELECT *, (SELECT count(*) FROM sqlite_master) FROM pragma_user_version, pragma_application_id"
        ).fetchone()
        if tables and application != APPLICATION_ID:
            raise JournalError(f"{self.path} is another program's database; point storage.url elsewhere")
        return check_version(self, version)

    def _migrate(self, connection: sqlite3.Connection) -> None:
        with self._transaction(connection, writing=False):
            needs_migration = is_outdated(connection, self._version(connection))
        if needs_migration:
            with self._transaction(connection, writing=True):
                version = self._version(connection)  # another process may have been quicker
                migrate(connection, version, "INTEGER PRIMARY KEY AUTOINCREMENT")
                connection.execute(f"PRAGMA application_id = {APPLICATION_ID}")
                connection.execute(f"PRAGMA user_version = {len(MIGRATIONS)}")

    def _register_owner(self, connection: sqlite3.Connection, file: JournalFile) -> None:
        """Create and lock this owner's file. Hold the write lock meanwhile, so that nobody removes it as stale."""
        with self._transaction(connection, writing=True):
            for other in file.owners_folder.iterdir():
                if other.name != self.owner and not is_locked(other):
                    other.unlink(missing_ok=True)
            self._owner_lock = self._owner_lock or _lock(file.owners_folder / self.owner)
            if not self._process_lock:
                self._process_lock = file.lock_process(processes.current_id())
                _process_locks.append(self._process_lock)

    def _is_alive(self, owner: str | None) -> bool:
        return bool(owner and self._file and is_locked(self._file.owners_folder / owner))

    def is_process_dead(self, process_id: str) -> bool:
        """All users of the file are on one machine, so this also works across containers and reboots."""
        if not self._file:
            return False
        if not locks.SUPPORTED:
            return processes.is_pid_unused(process_id)
        try:
            return not self._file.is_process_locked(process_id)
        except OSError:
            return False

    def explain(self, error: Exception) -> JournalError:
        if isinstance(error, JournalError):
            return JournalError(str(error))
        code = "_".join(str(getattr(error, "sqlite_errorname", "")).split("_")[:2])
        if isinstance(error, TimeoutError):
            code = "SQLITE_BUSY"
        elif isinstance(error, OSError):
            code = "SQLITE_FULL" if error.errno in (errno.ENOSPC, errno.EDQUOT) else "SQLITE_CANTOPEN"
        elif isinstance(error, UnicodeDecodeError) or str(error).startswith("Could not decode"):
            code, error = "SQLITE_CORRUPT", ValueError("it holds text that is not UTF-8")
        advice = _ADVICE.get(code, "cannot be used; check storage.url")
        return JournalError(f"the journal {self} {advice} ({error})")

    def close(self) -> None:
        if self._file and self._owner_lock:
            self._owner_lock.close()
            with contextlib.suppress(OSError):  # if this fails, the next owner removes the file
                (self._file.owners_folder / self.owner).unlink()
        self._owner_lock, self._process_lock, self.owner = None, None, uuid.uuid4().hex
        self._file = JournalFile(self.path) if self.path else None

    def after_fork(self) -> None:
        self._owner_lock, self._connecting = None, threading.Lock()
        self.close()


class _UnclosableConnection(sqlite3.Connection):
    """Ignores `close`, so that an in-memory journal keeps its runs when its runtime is closed and used again."""

    def close(self) -> None:
        pass


def _vacuum(connection: sqlite3.Connection) -> None:
    select = """SELECT (page_count - freelist_count) * page_size
                FROM pragma_page_count, pragma_freelist_count, pragma_page_size"""
    if connection.execute(select).fetchone()[0] > MAX_VACUUM_BYTES:
        return
    connection.execute("PRAGMA temp_store = MEMORY")
    try:
        connection.execute("VACUUM")
    except sqlite3.OperationalError as error:
        if error.sqlite_errorname != "SQLITE_FULL":  # deleting must still work on a full disk
            raise
        logger.warning("the disk is too full to compact the journal; run `sgr runs prune` again later")


def _lock(owner_file: Path) -> FileLocks | sqlite3.Connection:
    """Lock an owner's file so that SQLite cannot read it, which is what `is_locked` checks."""
    owner_file.touch(0o644)
    if locks.SUPPORTED:
        lock = FileLocks(owner_file, create=True)
        lock.acquire(0, 0, timeout=BUSY_SECONDS)
        return lock
    connection = sqlite3.connect(owner_file, BUSY_SECONDS, isolation_level=None, check_same_thread=False)
    connection.execute("PRAGMA journal_mode = OFF")
    connection.execute("BEGIN EXCLUSIVE")
    return connection
