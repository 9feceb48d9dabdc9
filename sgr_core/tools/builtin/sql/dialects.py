"""How each kind of database is made to refuse writes and to stop in time. Nothing here reads the SQL."""

import math
import sqlite3
import threading
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Connection, Engine, NullPool, create_engine

from sgr_core.errors import ToolError

MAX_VALUE_BYTES = 10_000_000
# The other pragmas change settings, some of them for the whole process, and so for the journal too.
_DESCRIBING_PRAGMAS = (
    *("table_info", "table_xinfo", "table_list", "index_info", "index_xinfo", "index_list"),
    *("foreign_key_list", "database_list", "read_uncommitted"),
)


class Dialect:
    """Any database that SQLAlchemy knows. It cannot be made read-only, so it needs `write: true`."""

    read_only_hint = ""

    def __init__(self, url: URL, write: bool, timeout: float) -> None:
        self.url, self.write, self.timeout = url, write, timeout

    def engine(self) -> Engine:
        """Each call gets a new connection, so that nothing that one query sets can reach the next."""
        return create_engine(self.url, poolclass=NullPool)

    def check(self) -> None:
        """Raise `ToolError` for a mistake that can be seen without connecting."""

    def begin(self, connection: Connection, stopped: threading.Event) -> None:
        """Start the transaction in which one call runs."""

    def query_options(self) -> dict[str, Any]:
        return {}

    def interrupt(self, connection: Any) -> None:
        """Stop the statement that the driver's `connection` is running. This is called from another thread."""


class Sqlite(Dialect):
    @property
    def _path(self) -> Path:
        return Path(self.url.database or "")

    def engine(self) -> Engine:
        return create_engine(self.url, poolclass=NullPool, creator=self._connect)

    def check(self) -> None:
        if not (self._path.is_file() or (self.write and self._path.parent.is_dir())):
            raise ToolError(f"there is no database at {self._path}")

    def _connect(self) -> sqlite3.Connection:
        self.check()
        uri = f"{self._path.as_uri()}?mode={'rwc' if self.write else 'ro'}"
        connection = sqlite3.connect(uri, self.timeout, uri=True, isolation_level=None)
        connection.execute("PRAGMA foreign_keys = ON")
        connection.execute(f"PRAGMA query_only = {not self.write}")  # which covers temporary tables too
        connection.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, MAX_VALUE_BYTES)
        connection.set_authorizer(_authorize)
        return connection

    def begin(self, connection: Connection, stopped: threading.Event) -> None:
        driver: Any = connection.connection.driver_connection
        driver.set_progress_handler(stopped.is_set, 1000)
        connection.exec_driver_sql("BEGIN")


def _authorize(action: int, name: str | None, *_: str | None) -> int:
    """`ATTACH`, which `VACUUM INTO` uses too, would reach any other file."""
    is_setting = action == sqlite3.SQLITE_PRAGMA and str(name).lower() not in _DESCRIBING_PRAGMAS
    return sqlite3.SQLITE_DENY if action == sqlite3.SQLITE_ATTACH or is_setting else sqlite3.SQLITE_OK


class Postgres(Dialect):
    read_only_hint = " (the database is read-only, and takes one SELECT at a time)"

    def engine(self) -> Engine:
        # Postgres prepares only one statement at a time, so no `COMMIT;` can come before a second.
        options: dict[str, Any] = {"prepare_threshold": 0} if self.write else {}
        options["connect_timeout"] = math.ceil(self.timeout)
        return create_engine(
            self.url.set(drivername="postgresql+psycopg"), poolclass=NullPool, connect_args=options
        )

    def begin(self, connection: Connection, stopped: threading.Event) -> None:
        if not self.write:
            connection.exec_driver_sql("SET TRANSACTION READ ONLY")
        # The server's own limit holds even if this process dies. As a query, it also fixes the transaction's mode.
        milliseconds = math.ceil(self.timeout * 1000)
        connection.exec_driver_sql(f"SELECT set_config('statement_timeout', '{milliseconds}', true)")

    def query_options(self) -> dict[str, Any]:
        """Read through a cursor. Postgres declares one only for a single query, and sends only the rows asked for."""
        return {"stream_results": not self.write}

    def interrupt(self, connection: Any) -> None:
        connection.cancel_safe(timeout=self.timeout)
