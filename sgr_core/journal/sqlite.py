"""The journal in one SQLite file: its format, and how the processes that share it see each other."""

import contextlib
import sqlite3
import time
import uuid
from pathlib import Path

from sgr_core.errors import JournalError
from sgr_core.journal.database import Connection

APPLICATION_ID = 0x53475243  # "SGRC"
BUSY_SECONDS = 10
# The statements that take a file from each format version to the next. Released ones never change.
MIGRATIONS = [
    [
        """CREATE TABLE runs (
            num INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT NOT NULL UNIQUE, root_id TEXT NOT NULL,
            kind TEXT NOT NULL, name TEXT NOT NULL, title TEXT NOT NULL,
            thread_id TEXT, resource_id TEXT, door TEXT,
            status TEXT NOT NULL, created REAL NOT NULL, updated REAL NOT NULL,
            tokens INTEGER NOT NULL DEFAULT 0, cost REAL NOT NULL DEFAULT 0,
            owner TEXT, epoch INTEGER NOT NULL DEFAULT 1)""",
        "CREATE TABLE events (run INTEGER NOT NULL, seq INTEGER NOT NULL, data TEXT NOT NULL, UNIQUE (run, seq))",
        "CREATE INDEX runs_by_root ON runs (root_id)",
        "CREATE INDEX runs_by_status ON runs (status, num) WHERE id = root_id",
        "CREATE INDEX runs_by_name ON runs (name, num) WHERE id = root_id",
        "CREATE INDEX runs_by_resource ON runs (resource_id, num) WHERE resource_id IS NOT NULL",
        "CREATE INDEX runs_by_thread ON runs (thread_id, num) WHERE thread_id IS NOT NULL",
        "CREATE INDEX runs_by_owner ON runs (owner) WHERE owner IS NOT NULL",
    ],
]
_ADVICE = {
    "SQLITE_BUSY": f"has been locked by another program for {BUSY_SECONDS} s; close that program and try again",
    "SQLITE_FULL": "cannot grow, because the disk is full; free some space and resume",
    "SQLITE_IOERR": "cannot be written; the disk may be full or failing. Free some space and resume",
    "SQLITE_NOTADB": "is not a journal, or is corrupt; move it away or point storage.url elsewhere",
    "SQLITE_CORRUPT": "is corrupt; restore it from a backup, or point storage.url elsewhere",
    "SQLITE_READONLY": "is read-only; check its permissions, or point storage.url elsewhere",
    "SQLITE_CANTOPEN": "cannot be opened; check its path and permissions, or point storage.url elsewhere",
}


class Sqlite:
    """An owner is alive while it holds the lock on its own small file. The system drops that when it dies."""

    def __init__(self, path: Path | None) -> None:
        self.path, self.owner, self.has_readers = path, uuid.uuid4().hex, path is not None
        self._presence: sqlite3.Connection | None = None
        self._memory: sqlite3.Connection | None = None

    def connect(self, writing: bool) -> Connection:
        if self.path is None:
            self._memory = self._memory or self._migrated(_open(":memory:", factory=_Lasting))
            return self._memory
        self.path.parent.mkdir(parents=True, exist_ok=True)
        if not self.path.exists():
            self.path.touch(0o600)  # it holds conversations
        connection = _open(self.path)
        try:
            self._migrated(connection)
            if writing:
                self._announce(connection)
        except Exception:
            connection.close()
            raise
        return connection

    def begin(self, connection: Connection, writing: bool) -> None:
        connection.execute("BEGIN IMMEDIATE" if writing else "BEGIN")

    def _migrated(self, connection: sqlite3.Connection) -> sqlite3.Connection:
        version = self._version(connection)
        deadline = time.monotonic() + BUSY_SECONDS
        while True:  # a change of mode does not wait for other processes by itself
            try:
                connection.execute("PRAGMA journal_mode = WAL")
                break
            except sqlite3.OperationalError as error:
                if error.sqlite_errorname != "SQLITE_BUSY" or time.monotonic() > deadline:
                    raise
                time.sleep(0.01)
        connection.execute("PRAGMA synchronous = FULL")
        if version < len(MIGRATIONS):
            connection.execute("BEGIN IMMEDIATE")
            for statements in MIGRATIONS[self._version(connection) :]:
                for statement in statements:
                    connection.execute(statement)
            connection.execute(f"PRAGMA application_id = {APPLICATION_ID}")
            connection.execute(f"PRAGMA user_version = {len(MIGRATIONS)}")
            connection.execute("COMMIT")
        return connection

    def _version(self, connection: sqlite3.Connection) -> int:
        version, application, tables = connection.execute(
            "SELECT *, (SELECT count(*) FROM sqlite_master) FROM pragma_user_version, pragma_application_id"
        ).fetchone()
        if tables and application != APPLICATION_ID:
            raise JournalError(f"{self.path} is another program's database; point storage.url elsewhere")
        if version > len(MIGRATIONS):
            raise JournalError(
                f"the journal {self.path} has format {version}, which is newer than this sgr-core's "
                f"{len(MIGRATIONS)}; upgrade sgr-core"
            )
        return int(version)

    def _mark(self, owner: str) -> Path:
        return Path(f"{self.path}-owners", owner)

    def _announce(self, connection: sqlite3.Connection) -> None:
        """Under the journal's write lock, so that nobody sees this owner's file before it is locked."""
        connection.execute("BEGIN IMMEDIATE")
        mark = self._mark(self.owner)
        mark.parent.mkdir(exist_ok=True)
        for other in mark.parent.iterdir():
            if other != mark and not self.is_alive(connection, other.name):
                other.unlink(missing_ok=True)
        self._presence = self._presence or _lock(mark)
        connection.execute("COMMIT")

    def is_alive(self, connection: Connection, owner: str) -> bool:
        if owner == self.owner:
            return True
        try:  # a read is refused while the owner holds its lock, and never blocks another asker
            probe = sqlite3.connect(f"{self._mark(owner).as_uri()}?mode=ro", uri=True, timeout=0)
            with contextlib.closing(probe):
                probe.execute("PRAGMA user_version")
        except sqlite3.DatabaseError as error:
            return error.sqlite_errorname == "SQLITE_BUSY"
        return False

    def explain(self, error: Exception) -> Exception:
        if isinstance(error, JournalError):
            return JournalError(str(error))
        code = "_".join(str(getattr(error, "sqlite_errorname", "")).split("_")[:2])
        advice = _ADVICE.get(code, "cannot be used; check storage.url")
        return JournalError(f"the journal {self.path} {advice} ({error})")

    def close(self) -> None:
        if self._presence:
            self._presence.close()
            self._mark(self.owner).unlink(missing_ok=True)
            self._presence = None


class _Lasting(sqlite3.Connection):
    """A journal in memory lasts as long as its runtime, however often that is closed and used again."""

    def close(self) -> None:
        pass


def _open(path: Path | str, factory: type[sqlite3.Connection] = sqlite3.Connection) -> sqlite3.Connection:
    return sqlite3.connect(path, BUSY_SECONDS, isolation_level=None, check_same_thread=False, factory=factory)


def _lock(mark: Path) -> sqlite3.Connection:
    lock = _open(mark)
    lock.execute("PRAGMA journal_mode = OFF")
    lock.execute("BEGIN EXCLUSIVE")
    return lock
