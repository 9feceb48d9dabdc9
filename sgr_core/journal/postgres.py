"""The journal in the schema `sgr` of a Postgres database, which processes on many machines share."""

import contextlib
import functools
import re
import secrets
import time
from collections.abc import Iterable, Sequence
from typing import Any

import psycopg
from psycopg import errors
from psycopg.conninfo import conninfo_to_dict

from sgr_core._text import one_line
from sgr_core.errors import ConfigError, JournalError, Problem
from sgr_core.journal import database
from sgr_core.journal.database import Connection
from sgr_core.journal.migrations import MIGRATIONS, upgrade

_MIGRATING = 0x53475243  # the key of an advisory lock
# Each side notices within about 20 s that the other's machine is gone. The URL can say otherwise.
_CLIENT = {"connect_timeout": 5, "keepalives_idle": 5, "keepalives_interval": 5, "keepalives_count": 3}
_CLIENT |= {"tcp_user_timeout": 20_000}
_SESSION = """
    SET tcp_keepalives_idle = 5; SET tcp_keepalives_interval = 5; SET tcp_keepalives_count = 3;
    SET search_path = sgr; SET default_transaction_isolation = 'read committed';
    SET lock_timeout = '20s';
    SET idle_in_transaction_session_timeout = '5s';  -- a frozen process must not keep its rows locked
    -- A plan that was made for empty tables must suit full ones.
    SET enable_seqscan = off; SET enable_bitmapscan = off; SET jit = off;
    SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'
"""
_FIRST = [
    "CREATE TABLE format (version INTEGER NOT NULL)",
    "INSERT INTO format VALUES (0)",
    "CREATE TABLE commits (owner TEXT PRIMARY KEY, latest BIGINT NOT NULL, at TIMESTAMPTZ NOT NULL)",
    """CREATE FUNCTION is_alive(owner TEXT) RETURNS BOOLEAN LANGUAGE SQL STRICT
       AS 'SELECT NOT pg_try_advisory_xact_lock_shared(owner::bigint)'""",
]
_URL_FORM = (
    "should be postgresql://USER:PASSWORD@HOST:PORT/DATABASE; "
    "in a password, write @ as %40, / as %2F and % as %25"
)
_ADVICE: dict[type[Exception], str] = {
    errors.DiskFull: "cannot grow, because the disk is full; free some space and resume",
    errors.LockNotAvailable: "has been locked by another program for 20 s; end its transaction and try again",
    errors.ReadOnlySqlTransaction: "is read-only; point storage.url at the primary server",
    errors.InsufficientPrivilege: "needs a role that owns the schema sgr, or may create it",
    errors.DataCorrupted: "is corrupt; restore it from a backup",
}


class Postgres:
    """An owner is alive while its writing session holds the advisory lock that its name stands for."""

    has_readers = is_remote = True

    def __init__(self, url: str) -> None:
        try:
            self._given = given = conninfo_to_dict(url)
        except (psycopg.Error, UnicodeError):  # its text would quote the password
            given = {"host": "@"}
        ports = str(given.get("port", ""))
        if "@" in f"{given.get('host')}{given.get('dbname')}" or not re.fullmatch(r"[0-9,]*", ports):
            raise ConfigError([Problem("storage.url", _URL_FORM)])
        self._name = (
            f"postgresql://{given.get('host', '')}{':' * bool(ports)}{ports}/{given.get('dbname', '')}"
        )
        self._was_reached = False
        self._commits = 0
        self.owner = _new_owner()

    def __str__(self) -> str:
        return self._name

    def connect(self, writing: bool) -> Connection:
        session = self.session()
        try:
            session.execute(_SESSION)
            if self._upgrade(session):
                self._migrate(session)
            if writing:
                self._announce(session)
            else:  # a list reads one index in order, whatever the statistics say
                session.execute("SET enable_sort = off; SET plan_cache_mode = force_custom_plan")
        except BaseException:
            session.close()
            raise
        self._was_reached = True
        return session

    def session(self) -> "Session":
        return Session(_CLIENT | {"application_name": "sgr-core"} | self._given)

    def _upgrade(self, session: Connection) -> list[str]:
        select = """SELECT current_setting('server_encoding'), array_agg(tablename::text)
                    FROM pg_tables WHERE schemaname = 'sgr'"""
        encoding, tables = session.execute(select).fetchone()
        if encoding not in ("UTF8", "SQL_ASCII"):
            raise JournalError(f"the database {self} has the encoding {encoding}; create one with UTF8")
        if tables and "format" not in tables:
            raise JournalError(f"the schema sgr in {self} is another program's; point storage.url elsewhere")
        version = session.execute("SELECT version FROM sgr.format").fetchone()[0] if tables else 0
        return _FIRST * (not tables) + upgrade(
            self, version, "BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY"
        )

    def _migrate(self, session: Connection) -> None:
        """Locked before the transaction begins, so that it sees what a quicker process has created."""
        session.execute(f"SET lock_timeout = 0; SELECT pg_advisory_lock({_MIGRATING}, 0)")
        if statements := self._upgrade(session):
            if not session.execute("SELECT 1 FROM pg_namespace WHERE nspname = 'sgr'").fetchone():
                statements.insert(0, "CREATE SCHEMA sgr")
            session.execute(";".join([*statements, f"UPDATE format SET version = {len(MIGRATIONS)}"]))
        session.execute(f"SELECT pg_advisory_unlock({_MIGRATING}, 0); {_SESSION}")

    def _announce(self, session: Connection) -> None:
        """Once the lock is ours, our earlier session is gone, and its last commit has landed or never will."""
        end_earlier = """SELECT pg_terminate_backend(pid) FROM pg_locks WHERE locktype = 'advisory' AND granted
            AND mode = 'ExclusiveLock' AND objsubid = 1 AND (classid::bigint << 32 | objid::bigint) = ?"""
        session.execute(end_earlier, [int(self.owner)])
        session.execute("SELECT pg_advisory_lock(?::bigint)", [int(self.owner)])
        session.execute("DELETE FROM commits WHERE at < now() - interval '7 days'")

    def begin(self, connection: Connection, writing: bool) -> None:
        if writing:
            connection.execute("BEGIN")

    def commit(self, connection: Connection, writing: bool) -> None:
        """Each commit stores its own number. So if its answer is lost, we can look whether it landed."""
        if not writing:
            return
        self._commits += 1
        try:
            connection.execute(
                f"""INSERT INTO commits SELECT '{self.owner}', {self._commits}, now()
                    WHERE pg_current_xact_id_if_assigned() IS NOT NULL
                    ON CONFLICT (owner) DO UPDATE SET latest = excluded.latest, at = excluded.at; COMMIT"""
            )
        except psycopg.Error as error:
            if not (self.is_passing(error) and self._has_landed()):
                raise

    def _has_landed(self) -> bool:
        deadline = time.monotonic() + database.OUTAGE_SECONDS
        while time.monotonic() < deadline:
            with contextlib.suppress(psycopg.Error), contextlib.closing(self.connect(True)) as session:
                select = "SELECT 1 FROM commits WHERE owner = ? AND latest = ?"
                return bool(session.execute(select, [self.owner, self._commits]).fetchone())
            time.sleep(0.2)
        self.close()  # we may own runs that we know nothing of
        raise JournalError(
            f"the journal {self} went away during a write, which may have landed; resume when it is back"
        )

    def is_passing(self, error: Exception) -> bool:
        """A server that was never reached is more likely a wrong address than an outage."""
        state: str | None = getattr(error, "sqlstate", None)
        if state is None:
            return self._was_reached and isinstance(error, psycopg.OperationalError)
        return (
            state.startswith(("08", "40", "57P")) or state == "25P03"
        )  # lost, deadlocked, shut down, frozen

    def explain(self, error: Exception) -> JournalError:
        if isinstance(error, JournalError):
            return JournalError(str(error))
        advice = _ADVICE.get(type(error), "cannot be used; check that Postgres is up, and storage.url")
        return JournalError(
            f"the journal {self} {advice} ({one_line(str(error).partition(chr(10))[0], 300)})"
        )

    def close(self) -> None:
        self.owner = _new_owner()


class Session:
    def __init__(self, settings: dict[str, Any]) -> None:
        settings.pop("client_encoding", None)
        self.raw = psycopg.connect(
            **settings, client_encoding="utf8", autocommit=True, cursor_factory=psycopg.RawCursor
        )

    def execute(self, sql: str, parameters: Sequence[Any] = (), /) -> Any:
        if not parameters:
            return self.raw.execute(sql.encode(), prepare=False)
        return self.raw.execute(_numbered(sql), parameters)

    def executemany(self, sql: str, rows: Iterable[Sequence[Any]], /) -> None:
        """One by one. Halfway through a pipeline, a frozen process would not count as idle."""
        for row in rows:
            self.execute(sql, row)

    def close(self) -> None:
        self.raw.close()


@functools.lru_cache(256)
def _numbered(sql: str) -> bytes:
    first, *rest = sql.split("?")
    return (first + "".join(f"${number}{part}" for number, part in enumerate(rest, 1))).encode()


def _new_owner() -> str:
    return str(secrets.randbits(63))
