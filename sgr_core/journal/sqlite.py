"""Keeps the journal in one SQLite file, which the processes of one machine can share."""

import contextlib
import errno
import hashlib
import sqlite3
import threading
import time
import uuid
from collections import deque
from pathlib import Path

from sgr_core.errors import JournalError
from sgr_core.journal import locks, processes
from sgr_core.journal.database import Connection
from sgr_core.journal.locks import FileLocks
from sgr_core.journal.migrations import MIGRATIONS, upgrade

APPLICATION_ID = 0x53475243  # "SGRC"
BUSY_SECONDS = 10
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


class Sqlite:
    """An owner counts as alive while it holds a lock on its own file. The OS releases it when the process dies."""

    is_remote = False

    def __init__(self, path: Path | None) -> None:
        self.path, self.owner, self.has_readers = path, uuid.uuid4().hex, path is not None
        self._owner_lock: sqlite3.Connection | None = None
        self._process_lock: FileLocks | None = None
        self._memory: sqlite3.Connection | None = None
        self._creating = threading.Lock()

    def __str__(self) -> str:
        return str(self.path or "in memory")

    def connect(self, writing: bool) -> Connection:
        if self.path is None:
            self._memory = self._memory or self._prepare(_open(":memory:", factory=_UnclosableConnection))
            return self._memory
        with self._creating:  # closing a file drops every lock that this process has on it
            if not self.path.exists():
                self.path.parent.mkdir(parents=True, exist_ok=True)
                self.path.touch(0o600)  # it holds conversations
        connection = _open(self.path)
        try:
            self._prepare(connection)
            if writing:
                self._register_owner(connection)
        except Exception:
            connection.close()
            raise
        return connection

    def begin(self, connection: Connection, writing: bool) -> None:
        connection.execute("BEGIN IMMEDIATE" if writing else "BEGIN")

    def commit(self, connection: Connection, writing: bool) -> None:
        connection.execute("COMMIT")

    def is_retryable(self, error: Exception) -> bool:
        return False  # SQLite has already waited for the lock

    def _prepare(self, connection: sqlite3.Connection) -> sqlite3.Connection:
        connection.create_function("is_alive", 1, self._is_alive)
        # Checked before any write, in case the file is not a journal.
        is_outdated = bool(self._pending_migrations(connection))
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
        if is_outdated:
            connection.execute("BEGIN IMMEDIATE")
            for statement in self._pending_migrations(connection):  # another process may have been quicker
                connection.execute(statement)
            connection.execute(f"PRAGMA application_id = {APPLICATION_ID}")
            connection.execute(f"PRAGMA user_version = {len(MIGRATIONS)}")
            connection.execute("COMMIT")
        return connection

    def _pending_migrations(self, connection: sqlite3.Connection) -> list[str]:
        version, application, tables = connection.execute(
            "SELECT *, (SELECT count(*) FROM sqlite_master) FROM pragma_user_version, pragma_application_id"
        ).fetchone()
        if tables and application != APPLICATION_ID:
            raise JournalError(f"{self.path} is another program's database; point storage.url elsewhere")
        return upgrade(self, version, "INTEGER PRIMARY KEY AUTOINCREMENT")

    def _owner_file(self, owner: str) -> Path:
        return Path(f"{self.path}-owners", owner)

    def _register_owner(self, connection: sqlite3.Connection) -> None:
        """Create and lock this owner's file. Hold the write lock meanwhile, so that nobody removes it as stale."""
        connection.execute("BEGIN IMMEDIATE")
        owner_file = self._owner_file(self.owner)
        owner_file.parent.mkdir(exist_ok=True)
        for other in owner_file.parent.iterdir():
            if other != owner_file and not self._is_alive(other.name):
                other.unlink(missing_ok=True)
        self._owner_lock = self._owner_lock or _lock(owner_file)
        if not self._process_lock:
            process_lock = FileLocks(Path(f"{self.path}-lock"), create=True)
            process_lock.acquire(_process_byte(processes.current_id()), shared=True)
            _process_locks.append(process_lock)
            self._process_lock = process_lock
        connection.execute("COMMIT")

    def is_process_dead(self, process_id: str) -> bool:
        """All users of the file are on one machine, so this also works across containers and reboots."""
        if not self.path:
            return False
        if not locks.SUPPORTED:
            return processes.is_pid_unused(process_id)
        try:
            with contextlib.closing(FileLocks(Path(f"{self.path}-lock"))) as lock_file:
                return not lock_file.is_locked_by_others(_process_byte(process_id))
        except OSError:
            return False

    def _is_alive(self, owner: str | None) -> bool:
        if not (owner and self.path):
            return False
        try:  # a read is refused while the owner holds its lock, and never blocks another process's check
            probe = sqlite3.connect(f"{self._owner_file(owner).as_uri()}?mode=ro", uri=True, timeout=0)
            with contextlib.closing(probe):
                probe.execute("PRAGMA user_version")
        except sqlite3.DatabaseError as error:
            return error.sqlite_errorname == "SQLITE_BUSY"
        return False

    def explain(self, error: Exception) -> JournalError:
        if isinstance(error, JournalError):
            return JournalError(str(error))
        code = "_".join(str(getattr(error, "sqlite_errorname", "")).split("_")[:2])
        if isinstance(error, OSError):
            code = "SQLITE_FULL" if error.errno in (errno.ENOSPC, errno.EDQUOT) else "SQLITE_CANTOPEN"
        elif isinstance(error, UnicodeDecodeError) or str(error).startswith("Could not decode"):
            code, error = "SQLITE_CORRUPT", ValueError("it holds text that is not UTF-8")
        advice = _ADVICE.get(code, "cannot be used; check storage.url")
        return JournalError(f"the journal {self} {advice} ({error})")

    def close(self) -> None:
        if self._owner_lock:
            self._owner_lock.close()
            with contextlib.suppress(OSError):  # if this fails, the next owner removes the file
                self._owner_file(self.owner).unlink()
        self._owner_lock, self._process_lock, self.owner = None, None, uuid.uuid4().hex


class _UnclosableConnection(sqlite3.Connection):
    """Ignores `close`, so that an in-memory journal keeps its runs when its runtime is closed and used again."""

    def close(self) -> None:
        pass


def _process_byte(process_id: str) -> int:
    """Return the byte of the lock file that a process keeps locked for as long as it lives."""
    return 2**62 + int.from_bytes(hashlib.sha256(process_id.encode(errors="replace")).digest()[:7])


def _open(path: Path | str, factory: type[sqlite3.Connection] = sqlite3.Connection) -> sqlite3.Connection:
    return sqlite3.connect(path, BUSY_SECONDS, isolation_level=None, check_same_thread=False, factory=factory)


def _lock(owner_file: Path) -> sqlite3.Connection:
    lock = _open(owner_file)
    lock.execute("PRAGMA journal_mode = OFF")
    lock.execute("BEGIN EXCLUSIVE")
    return lock
