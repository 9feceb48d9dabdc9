"""Running one call on a database, within its limits."""

import asyncio
import contextlib
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TypeVar

from sqlalchemy import Connection, CursorResult, inspect, make_url
from sqlalchemy.engine import ObjectKind
from sqlalchemy.exc import DBAPIError, SQLAlchemyError
from sqlalchemy.types import NullType

from sgr_core._concurrency import in_thread
from sgr_core._text import Json, shorten
from sgr_core.errors import OutcomeUnknown, ToolError
from sgr_core.tools.builtin.sql.dialects import Dialect, Postgres, Sqlite

T = TypeVar("T")
MAX_RESULT_CHARS = 1_000_000
_GRACE_SECONDS = 5  # for a database to confirm that it has stopped


class Database:
    def __init__(self, url: str, folder: Path, write: bool, timeout: float) -> None:
        self._write, self._timeout = write, timeout
        try:
            parsed = make_url(url)
            if parsed.drivername in ("sqlite", "sqlite+pysqlite"):
                path = (folder / Path(parsed.database or "").expanduser()).resolve()
                self._dialect: Dialect = Sqlite(parsed.set(database=str(path)), write, timeout)
            elif parsed.drivername in ("postgres", "postgresql", "postgresql+psycopg"):
                self._dialect = Postgres(parsed, write, timeout)
            else:
                self._dialect = Dialect(parsed, write, timeout)
            self._engine = self._dialect.engine()
        except ImportError as error:
            raise ToolError(f"the database's driver is not installed: {error}") from None
        except (SQLAlchemyError, ValueError):  # its text may quote the password
            raise ToolError("the url names no database that SQLAlchemy knows, or cannot be read") from None

    def check(self) -> None:
        self._dialect.check()

    async def ping(self) -> None:
        """Connect and list the tables. A file that is no database fails only once it is read."""
        await self._call(lambda connection: inspect(connection).get_table_names(), commits=False)

    async def describe(self, part_of_name: str) -> str:
        """Return a line for each table and view whose name has `part_of_name` in it."""
        lines = await self._call(lambda connection: list(_tables(connection, part_of_name)), commits=False)
        return "\n".join(lines) or "No table was found."

    async def query(self, sql: str, max_rows: int) -> Json:
        """Run one statement, and return its first rows or the number of rows that it changed."""

        def run(connection: Connection) -> Json:
            # With `no_parameters`, % and :name stay text.
            options = {"no_parameters": True, **self._dialect.query_options()}
            with connection.exec_driver_sql(sql, execution_options=options) as result:
                if result.returns_rows:
                    return _rows(result, max_rows)
                return {"changed": max(result.rowcount, 0)}

        return await self._call(run, commits=self._write)

    async def _call(self, work: Callable[[Connection], T], commits: bool) -> T:
        """Do `work` on a thread, and stop it at the timeout or when the caller is cancelled."""
        call = _Call(self._dialect)
        timer = asyncio.get_running_loop().call_later(self._timeout, call.stop)
        try:
            async with asyncio.timeout(self._timeout + _GRACE_SECONDS):
                return await in_thread(self._transact, call, work, commits)
        except TimeoutError:
            raise (OutcomeUnknown if commits else ToolError)("the database did not answer in time") from None
        finally:
            timer.cancel()
            call.stop()

    def _transact(self, call: "_Call", work: Callable[[Connection], T], commits: bool) -> T:
        is_committing = False
        try:
            with self._engine.connect() as connection, call.running_on(connection):
                self._dialect.begin(connection, call.stopped)
                value = work(connection)
                if commits:
                    if call.stopped.is_set():
                        raise ToolError(self._too_slow)
                    is_committing = True
                    connection.commit()
                return value
        except DBAPIError as error:
            message = shorten(str(error.orig).partition("\nLINE ")[0].strip(), 1000)
            if is_committing and error.connection_invalidated:
                raise OutcomeUnknown(f"the connection was lost during the commit: {message}") from None
            if call.stopped.is_set() or "statement timeout" in message:
                raise ToolError(self._too_slow) from None
            is_refusal = not self._write and getattr(error.orig, "sqlstate", None) in ("42601", "0A000")
            raise ToolError(message + self._dialect.read_only_hint if is_refusal else message) from None

    @property
    def _too_slow(self) -> str:
        return f"the query timed out after {self._timeout:g} s, and was stopped"


class _Call:
    """Lets the event loop stop the work that a thread is doing on a connection."""

    def __init__(self, dialect: Dialect) -> None:
        self.stopped = threading.Event()
        self._dialect = dialect
        self._connection: Any = None
        self._ended = threading.Event()
        self._lock = threading.Lock()  # so that a connection is not closed while it is being interrupted

    @contextlib.contextmanager
    def running_on(self, connection: Connection) -> Iterator[None]:
        self._connection = connection.connection.driver_connection
        try:
            if self.stopped.is_set():
                raise ToolError("the database did not answer in time")
            yield
        finally:
            with self._lock:
                self._ended.set()

    def stop(self) -> None:
        if not self.stopped.is_set():
            self.stopped.set()
            if self._connection and not self._ended.is_set():
                threading.Thread(target=self._interrupt, daemon=True).start()

    def _interrupt(self) -> None:
        """Repeat it, since one that arrives between two statements is lost."""
        while not self._ended.wait(0.05):
            with self._lock, contextlib.suppress(Exception):  # the drivers' errors share no base class
                if not self._ended.is_set():
                    self._dialect.interrupt(self._connection)


def _rows(result: CursorResult[Any], max_rows: int) -> Json:
    rows: list[list[Any]] = []
    answer: Json = {"columns": list(result.keys()), "rows": rows}
    size = 0
    for row in result:
        if len(rows) == max_rows or size > MAX_RESULT_CHARS:
            return {"note": f"only the first {len(rows)} rows are shown; narrow the query"} | answer
        rows.append([_cell(value) for value in row])
        size += len(str(rows[-1]))
    return answer


def _cell(value: Any) -> Any:
    if isinstance(value, bytes | memoryview):
        return f"0x{value.hex()}" if len(value) <= 32 else f"[{len(value):,} bytes]"
    return value


def _tables(connection: Connection, part_of_name: str) -> Iterator[str]:
    inspector = inspect(connection)
    others = set(inspector.get_schema_names()) - {inspector.default_schema_name, "information_schema"}
    for schema in (None, *sorted(others)):
        options: Json = {"schema": schema, "kind": ObjectKind.ANY}
        primary_keys = inspector.get_multi_pk_constraint(**options)
        foreign_keys = inspector.get_multi_foreign_keys(**options)
        for key, columns in sorted(inspector.get_multi_columns(**options).items()):
            name = _quoted(connection, *key)
            if part_of_name.lower() not in name.lower():
                continue
            parts = []
            for column in columns:
                kind = (
                    "" if isinstance(column["type"], NullType) else column["type"].compile(connection.dialect)
                )
                parts.append(f"{_quoted(connection, column['name'])} {kind}".strip())
            if names := primary_keys[key]["constrained_columns"]:
                parts.append(f"PRIMARY KEY ({', '.join(names)})")
            for each in foreign_keys[key]:
                target = _quoted(connection, each["referred_schema"], each["referred_table"])
                own, theirs = (", ".join(each[side]) for side in ("constrained_columns", "referred_columns"))
                parts.append(f"FOREIGN KEY ({own}) REFERENCES {target} ({theirs})")
            yield f"{name} ({', '.join(parts)})"


def _quoted(connection: Connection, *names: str | None) -> str:
    return ".".join(connection.dialect.identifier_preparer.quote(name) for name in names if name)
