"""Opens the journal's SQLite file, and keeps it safe while SQLite's own locks are lost (see `locks.py`).

Each connection backs SQLite's locks with locks that cannot be lost:

- While it is open, it holds shared locks on the bytes that tell any SQLite program that the database and its
  write-ahead log (WAL) are in use. So nobody deletes the WAL or resets its index.
- While it reads, it holds shared locks on the bytes that a checkpoint and a WAL reset need. So its snapshot stays.
  That includes the reads that open it.
- While it writes, it holds a lock in `PATH-lock`, because SQLite's write lock cannot be held twice. Checkpoints run
  under that lock too, which rules out the WAL-reset race of SQLite before 3.51.3.

The byte positions are part of SQLite's file format: https://sqlite.org/walformat.html
"""

import contextlib
import hashlib
import os
import sqlite3
from collections.abc import Callable, Iterator
from pathlib import Path

from sgr_core.errors import JournalError
from sgr_core.journal.locks import FileLocks

_DATABASE_IN_USE = (2**30 + 2, 510)  # start and length, in the database file
_CHECKPOINT, _WAL_RESET, _INDEX_IN_USE = 123, 127, 128  # in PATH-shm
# In PATH-lock. Each database file that is open has a byte in the range from `_FILES`, and each process one after it.
_OPENING, _WRITING, _FILES, _PROCESSES = 0, 1, 2**61, 2**62


class FileConnection(sqlite3.Connection):
    """A connection to the journal's file. `JournalFile.connect` makes one."""

    file: "JournalFile"
    timeout: float
    lock_file: FileLocks
    database_locks: FileLocks | None = None
    index_locks: FileLocks | None = None
    opening_locks: FileLocks | None = None  # stays open, since closing it would drop SQLite's own locks

    def lock(self, writing: bool) -> None:
        """Take the locks for one transaction, and check that the file is still in its place."""
        assert self.index_locks
        if writing:
            self.lock_file.acquire(_WRITING, timeout=self.timeout)
        else:
            self._keep_snapshot(self.index_locks)
        self.file.check(writing)

    def _keep_snapshot(self, locks: FileLocks) -> None:
        locks.acquire(_CHECKPOINT, shared=True, timeout=self.timeout)
        locks.acquire(_WAL_RESET, shared=True, timeout=self.timeout)

    @contextlib.contextmanager
    def opening_lock(self) -> Iterator[None]:
        """Keep the snapshot of the first reads, which come before `index_locks` since they may create the index."""
        with contextlib.suppress(FileNotFoundError):  # with no index, nobody else has the database open
            self.opening_locks = FileLocks(self.file.index_path)
        if self.opening_locks and self.opening_locks.is_locked_by_others(_INDEX_IN_USE):
            self._keep_snapshot(self.opening_locks)
        yield
        if self.opening_locks:  # after an error, `close` releases them
            self.opening_locks.release()

    def unlock(self, writing: bool) -> None:
        assert self.index_locks
        if writing:
            self.lock_file.release(_WRITING, 1)
        else:
            self.index_locks.release(_CHECKPOINT, _INDEX_IN_USE - _CHECKPOINT)

    @contextlib.contextmanager
    def write_lock(self) -> Iterator[None]:
        """Keep other writers out during a statement that cannot run in a transaction."""
        try:
            self.lock(writing=True)
            yield
        finally:
            self.unlock(writing=True)

    def close(self) -> None:
        """The last connection to close moves the WAL into the database, unless `database_locks` is still held."""
        with contextlib.suppress(OSError, sqlite3.Error):
            self.lock_file.acquire(_OPENING, timeout=self.timeout)
            if self.database_locks and self.file.was_moved():
                # SQLite would leave the WAL behind, to be applied to whichever file has the name now.
                self.lock_file.acquire(_WRITING, timeout=self.timeout)
                self.execute("PRAGMA wal_checkpoint(TRUNCATE)")
            elif self.database_locks and not self.file.was_emptied:
                self.database_locks.release()
        super().close()
        for locks in (self.database_locks, self.index_locks, self.opening_locks, self.lock_file):
            if locks:
                locks.close()


class JournalFile:
    """The file at `path`, from the first connection to it until the last one closes."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.owners_folder = Path(f"{path}-owners")  # exists only once the journal has its tables
        self.index_path = Path(f"{path}-shm")
        self.was_emptied = False
        self._lock_path, self._wal_path = Path(f"{path}-lock"), Path(f"{path}-wal")
        self._identity: tuple[int, int] | None = None
        self._wal_identity: tuple[int, int] | None = None

    def connect(self, timeout: float, prepare: Callable[[sqlite3.Connection], None]) -> FileConnection:
        """Open a connection that waits `timeout` seconds for locks. `prepare` must put it in WAL mode."""
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with contextlib.ExitStack() as on_error:
            lock_file = on_error.enter_context(contextlib.closing(self._open_lock_file()))
            lock_file.acquire(_OPENING, timeout=timeout)
            if self._identity:
                self.check(writing=False)
            else:
                self._check_or_create(lock_file)
            connection = sqlite3.connect(
                self.path, timeout, isolation_level=None, check_same_thread=False, factory=FileConnection
            )
            connection.file, connection.timeout, connection.lock_file = self, timeout, lock_file
            on_error.callback(connection.close)
            with connection.opening_lock():
                prepare(connection)
                # The first read creates the WAL and its index.
                connection.execute("PRAGMA user_version").fetchall()
            self._identity, self._wal_identity = _identity(self.path), _identity(self._wal_path)
            connection.database_locks = FileLocks(self.path)
            connection.database_locks.acquire(*_DATABASE_IN_USE, shared=True, timeout=timeout)
            connection.index_locks = FileLocks(self.index_path)
            connection.index_locks.acquire(_INDEX_IN_USE, shared=True, timeout=timeout)
            lock_file.acquire(self._file_byte(), shared=True)
            lock_file.release(_OPENING, 1)
            on_error.pop_all()
        return connection

    def check(self, writing: bool) -> None:
        """Raise if the open file is no longer the one at `path`, where other processes and a restart would look."""
        try:
            status = self.path.stat()
        except FileNotFoundError:
            raise self._lost() from None
        if (status.st_dev, status.st_ino) != self._identity:
            raise self._lost()
        if self.was_emptied or status.st_size <= 1:
            self.was_emptied = True
            raise self._emptied()
        if writing and _identity(self._wal_path) != self._wal_identity:
            raise JournalError(
                f"{self._wal_path} was deleted while the journal was in use; "
                "stop every process that uses the journal, so that they write it back, and start again"
            )

    def was_moved(self) -> bool:
        return _identity(self.path) != self._identity

    def _check_or_create(self, lock_file: FileLocks) -> None:
        if self.path.exists():
            own = self._file_byte()
            others = [(_FILES - 1, own - _FILES + 1), (own + 1, _PROCESSES - own - 1)]
            if any(lock_file.is_locked_by_others(*each) for each in others):
                raise self._lost()
            # An empty file with no trace of earlier use is a first start that crashed, or a user's placeholder.
            was_used = self.owners_folder.exists() or (
                self._wal_path.exists() and self._wal_path.stat().st_size
            )
            if was_used and self.path.stat().st_size <= 1:  # SQLite also takes a single byte for empty
                raise self._emptied()
            return
        owner_files = list(self.owners_folder.glob("*"))
        if lock_file.is_locked_by_others(_FILES, _PROCESSES - _FILES) or any(map(is_locked, owner_files)):
            raise self._lost()
        for owner_file in owner_files:
            owner_file.unlink(missing_ok=True)
        with contextlib.suppress(FileNotFoundError):
            self.owners_folder.rmdir()
        self.path.touch(0o600)  # it holds conversations

    def _open_lock_file(self) -> FileLocks:
        """Give a new lock file the database's permissions and owner, as SQLite does for the WAL."""
        is_new = not self._lock_path.exists()
        lock_file = FileLocks(self._lock_path, create=True)
        if is_new:
            with contextlib.suppress(OSError):
                database = self.path.stat()
                self._lock_path.chmod(database.st_mode & 0o666)
                os.chown(self._lock_path, database.st_uid, database.st_gid)
        return lock_file

    def _file_byte(self) -> int:
        return _FILES + self.path.stat().st_ino % 2**60

    def lock_process(self, process_id: str) -> FileLocks:
        """Return a lock that shows the process to be alive for as long as it is held."""
        lock = self._open_lock_file()
        lock.acquire(_process_byte(process_id), shared=True)
        return lock

    def is_process_locked(self, process_id: str) -> bool:
        with contextlib.closing(FileLocks(self._lock_path)) as lock_file:
            return lock_file.is_locked_by_others(_process_byte(process_id))

    def _lost(self) -> JournalError:
        return JournalError(
            f"the journal {self.path} was deleted, moved or replaced while it was in use; "
            "put it back, or stop every process that uses it and start again"
        )

    def _emptied(self) -> JournalError:
        return JournalError(
            f"the journal {self.path} is empty, although it was in use before; "
            "restore it from a backup, or delete the file to start a new journal"
        )


def is_locked(owner_file: Path) -> bool:
    """Return whether a live process holds the lock on an owner's file. Checking never blocks another check."""
    try:
        probe = sqlite3.connect(f"{owner_file.as_uri()}?mode=ro", uri=True, timeout=0)
        with contextlib.closing(probe):
            probe.execute("PRAGMA user_version")
    except sqlite3.DatabaseError as error:
        if error.sqlite_errorname == "SQLITE_CANTOPEN":  # running out of descriptors proves nobody dead
            return owner_file.is_file()
        return error.sqlite_errorname == "SQLITE_BUSY"
    return False


def _identity(path: Path) -> tuple[int, int] | None:
    try:
        status = path.stat()
    except FileNotFoundError:
        return None
    return status.st_dev, status.st_ino


def _process_byte(process_id: str) -> int:
    return _PROCESSES + int.from_bytes(hashlib.sha256(process_id.encode(errors="replace")).digest()[:7])
