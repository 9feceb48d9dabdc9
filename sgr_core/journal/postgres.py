"""Keeps the journal in the schema `sgr` of a Postgres database, which processes on many machines can share."""

import contextlib
import functools
import re
import secrets
import threading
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
from sgr_core.journal.migrations import MIGRATIONS, check_version, is_outdated, migrate

_LOCK_KEY = 0x53475243  # of our advisory locks: with 0 it guards migrations, and with 1 the blobs
# Client and server each notice within about 20 s that the other is unreachable. The URL can override this.
_CLIENT_DEFAULTS = {
    "connect_timeout": 5,
    "keepalives_idle": 5,
    "keepalives_interval": 5,
    "keepalives_count": 3,
}
_CLIENT_DEFAULTS |= {"tcp_user_timeout": 20_000}
_SESSION_SETTINGS = """
    SET tcp_keepalives_idle = 5; SET tcp_keepalives_interval = 5; SET tcp_keepalives_count = 3;
    SET search_path = sgr; SET default_transaction_isolation = 'read committed';
    SET lock_timeout = '20s';
    SET idle_in_transaction_session_timeout = '5s';  -- a frozen process must not keep its rows locked
    -- A query plan that was cached while the tables were empty must still be fast when they are full.
    SET enable_seqscan = off; SET enable_bitmapscan = off; SET jit = off;
    SET enable_hashjoin = off; SET enable_mergejoin = off;
    SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'
"""
_BOOTSTRAP = [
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
    """An owner's name is the key of an advisory lock. It counts as alive while its writing session holds the lock."""

    has_readers = is_remote = True

    def __init__(self, url: str) -> None:
        try:
            self._url_settings = given = conninfo_to_dict(url)
        except (psycopg.Error, UnicodeError):  # the error's message would quote the password
            given = {"host": "@"}
        ports = str(given.get("port", ""))
        if "@" in f"{given.get('host')}{given.get('dbname')}" or not re.fullmatch(r"[0-9,]*", ports):
            raise ConfigError([Problem("storage.url", _URL_FORM)])
        port_suffix = f":{ports}" if ports else ""
        self._name = f"postgresql://{given.get('host', '')}{port_suffix}/{given.get('dbname', '')}"
        self._was_reached = self._is_direct = False
        self._connecting = threading.Lock()
        self._commits = 0
        self.owner = _new_owner()

    def __str__(self) -> str:
        return self._name

    def connect(self, writing: bool) -> Connection:
        session = self._direct_session()
        try:
            session.execute(_SESSION_SETTINGS)
            if is_outdated(session, self._version(session)):
                self._migrate(session)
            if writing:
                self._register_owner(session)
            else:  # make list queries walk one index in order, whatever the table statistics suggest
                session.execute("SET enable_sort = off; SET plan_cache_mode = force_custom_plan")
        except BaseException:
            session.close()
            raise
        self._was_reached = True
        return session

    def session(self) -> "Session":
        return Session(_CLIENT_DEFAULTS | {"application_name": "sgr-core"} | self._url_settings)

    def _direct_session(self) -> "Session":
        """Open a session. The first time, refuse a pooler that shares sessions, before changing any setting."""
        if self._is_direct:
            return self.session()
        with self._connecting:
            session = self.session()
            try:
                if not self._is_direct and self._is_shared(session):
                    raise JournalError(
                        f"the journal {self} is behind a pooler that shares sessions, such as PgBouncer in "
                        "transaction mode; point storage.url at Postgres itself, or at a pool in session mode"
                    )
            except BaseException:
                session.close()
                raise
            self._is_direct = True
            return session

    def _is_shared(self, session: "Session") -> bool:
        """Return whether a second client can get this session's server process, or displace it."""
        select = "SELECT pg_backend_pid()"
        (pid,) = session.execute(select).fetchone()
        if pid == session.raw.info.backend_pid:  # a pooler makes up the pid that it announces
            return False
        with contextlib.closing(self.session()) as other, other.raw.transaction():
            return bool(
                other.execute(select).fetchone()[0] == pid or session.execute(select).fetchone()[0] != pid
            )

    def _version(self, session: Connection) -> int:
        select = """SELECT current_setting('server_encoding'), array_agg(tablename::text)
                    FROM pg_tables WHERE schemaname = 'sgr'"""
        encoding, tables = session.execute(select).fetchone()
        if encoding not in ("UTF8", "SQL_ASCII"):
            raise JournalError(f"the database {self} has the encoding {encoding}; create one with UTF8")
        if not tables:
            return 0
        if "format" not in tables:
            raise JournalError(f"the schema sgr in {self} is another program's; point storage.url elsewhere")
        return check_version(self, session.execute("SELECT version FROM sgr.format").fetchone()[0])

    def _migrate(self, session: Connection) -> None:
        """Take the lock before the transaction begins, so that it sees tables that another process just created."""
        session.execute(f"SET lock_timeout = 0; SELECT pg_advisory_lock({_LOCK_KEY}, 0)")
        version = self._version(session)
        session.execute("BEGIN")
        if not session.execute("SELECT 1 FROM pg_namespace WHERE nspname = 'sgr'").fetchone():
            session.execute("CREATE SCHEMA sgr")
        if version == 0:
            session.execute(";".join(_BOOTSTRAP))
        migrate(session, version, "BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY")
        session.execute(f"UPDATE format SET version = {len(MIGRATIONS)}")
        session.execute("COMMIT")
        session.execute(f"SELECT pg_advisory_unlock({_LOCK_KEY}, 0); {_SESSION_SETTINGS}")

    def _register_owner(self, session: Connection) -> None:
        """Take this owner's lock. That ends its previous session, so that no commit of that one is still pending."""
        end_earlier = """SELECT pg_terminate_backend(pid) FROM pg_locks WHERE locktype = 'advisory' AND granted
            AND mode = 'ExclusiveLock' AND objsubid = 1 AND (classid::bigint << 32 | objid::bigint) = ?"""
        session.execute(end_earlier, [int(self.owner)])
        session.execute("SELECT pg_advisory_lock(?::bigint)", [int(self.owner)])
        session.execute("DELETE FROM commits WHERE at < now() - interval '7 days'")

    def begin(self, connection: Connection, writing: bool) -> None:
        if writing:
            connection.execute("BEGIN")

    def commit(self, connection: Connection, writing: bool) -> None:
        """Store a counter with each commit, so that we can check whether it succeeded if the reply is lost."""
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
            if not (self.is_retryable(error) and self._was_committed()):
                raise

    def roll_back(self, connection: Connection, writing: bool) -> None:
        connection.execute("ROLLBACK")

    def lock_content(self, connection: Connection, deleting: bool) -> None:
        function = "pg_advisory_xact_lock" if deleting else "pg_advisory_xact_lock_shared"
        connection.execute(f"SELECT {function}({_LOCK_KEY}, 1)")

    def erase_deleted(self) -> None:
        pass  # that takes VACUUM FULL, which locks the tables, so it is left to the operator

    def _was_committed(self) -> bool:
        deadline = time.monotonic() + database.OUTAGE_SECONDS
        while time.monotonic() < deadline:
            with contextlib.suppress(psycopg.Error), contextlib.closing(self.connect(True)) as session:
                select = "SELECT 1 FROM commits WHERE owner = ? AND latest = ?"
                return bool(session.execute(select, [self.owner, self._commits]).fetchone())
            time.sleep(0.2)
        self.close()  # the lost commit may have claimed runs, which nothing here would execute
        raise JournalError(
            f"the journal {self} disconnected during a write that may have succeeded; resume when it is back"
        )

    def is_retryable(self, error: Exception) -> bool:
        """Do not retry a server that was never reached, since a wrong address is likelier than an outage."""
        state: str | None = getattr(error, "sqlstate", None)
        if state is None:
            return self._was_reached and isinstance(error, psycopg.OperationalError)
        # A lost connection, a deadlock, a server shutdown, or a timeout while idle in a transaction.
        return state.startswith(("08", "40", "57P")) or state == "25P03"

    def explain(self, error: Exception) -> JournalError:
        if isinstance(error, JournalError):
            return JournalError(str(error))
        advice = _ADVICE.get(type(error), "cannot be used; check that Postgres is up, and storage.url")
        first_line = str(error).partition("\n")[0]
        return JournalError(f"the journal {self} {advice} ({one_line(first_line, 300)})")

    def is_process_dead(self, process_id: str) -> bool:
        return False  # a restart or a network fault ends a session while its process lives on

    def close(self) -> None:
        self.owner = _new_owner()

    def after_fork(self) -> None:
        self.owner, self._connecting = _new_owner(), threading.Lock()


class Session:
    """A psycopg connection that accepts `?` placeholders."""

    def __init__(self, settings: dict[str, Any]) -> None:
        settings.pop("client_encoding", None)
        self.raw = psycopg.connect(
            **settings, client_encoding="utf8", autocommit=True, cursor_factory=psycopg.RawCursor
        )

    def execute(self, sql: str, parameters: Sequence[Any] = (), /) -> Any:
        if not parameters:
            return self.raw.execute(sql.encode(), prepare=False)
        return self.raw.execute(_number_placeholders(sql), parameters)

    def executemany(self, sql: str, rows: Iterable[Sequence[Any]], /) -> None:
        """Send rows one by one, because the idle timeout would miss a process that froze inside a pipeline."""
        for row in rows:
            self.execute(sql, row)

    def close(self) -> None:
        self.raw.close()


@functools.lru_cache(256)
def _number_placeholders(sql: str) -> bytes:
    first, *rest = sql.split("?")
    return (first + "".join(f"${number}{part}" for number, part in enumerate(rest, 1))).encode()


def _new_owner() -> str:
    return str(secrets.randbits(63))
