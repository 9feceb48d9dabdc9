"""The journal's tables, which are the same on every database, and the migrations that create them.

To add a table, an index, or a column that has a default, put its statements under a new name in `ADDITIONS`.
A change that older code would misread needs a new format in `MIGRATIONS`, and a sample from `tests/samples/make.py`.
"""

import contextlib
import json
from collections.abc import Callable

from sgr_core.errors import JournalError
from sgr_core.events import RunStarted
from sgr_core.figures import copied_usage
from sgr_core.journal import packing
from sgr_core.journal.database import Connection
from sgr_core.state import State

Step = str | Callable[[Connection], None]  # in SQL, `{serial}` is the type of an auto-increment key


def _record_forks(db: Connection) -> None:
    select = """SELECT num FROM runs WHERE root_id IS NULL AND thread_id IS NULL
                AND EXISTS (SELECT 1 FROM events WHERE run = num AND seq = 1 AND data LIKE '%"forked_from":%')"""
    for (num,) in db.execute(select).fetchall():
        (data,) = db.execute("SELECT data FROM events WHERE run = ? AND seq = 1", [num]).fetchone()
        with contextlib.suppress(ValueError):  # a damaged run must not keep the others from opening
            source = json.loads(data, parse_int=float).get("forked_from")
            db.execute("UPDATE runs SET forked_from = ? WHERE num = ?", [source, num])


def _record_figures(db: Connection) -> None:
    """Fill in the new columns. Only the few runs whose row cannot tell are read."""
    has_event = "EXISTS (SELECT 1 FROM events WHERE run = num AND data LIKE '%{}%')"
    db.execute(f"""UPDATE runs SET estimated = 1 WHERE {has_event.format('"estimated":true')}""")
    db.execute("UPDATE runs SET seconds = updated - created WHERE status <> 'running'")
    select = f"""SELECT num, id FROM runs WHERE status IN ('waiting', 'cancelled') OR forked_from IS NOT NULL
                 OR {has_event.format('"type":"run_resumed"')}"""
    update = "UPDATE runs SET seconds = ?, undecided = ?, copied_tokens = ?, copied_cost = ? WHERE num = ?"
    for num, run_id in db.execute(select).fetchall():
        rows = db.execute("SELECT seq, data FROM events WHERE run = ? ORDER BY seq", [num]).fetchall()
        with contextlib.suppress(JournalError):  # a damaged run must not keep the others from opening
            forms = [(seq, packing.without_history(packing.stored_form(data))) for seq, data in rows]
            (unpacker := packing.Unpacker()).load(db, [form for _, form in forms])
            events = [unpacker.unpack(run_id, seq, form) for seq, form in forms]
            if events and isinstance(events[0], RunStarted):
                state, copied = State.of(events), copied_usage(events)
                tokens = min(copied.total_tokens, 2**62)
                db.execute(update, [state.seconds, len(state.undecided), tokens, copied.cost, num])


# The steps that take a journal from each format version to the next. Released ones never change.
MIGRATIONS: list[list[Step]] = [
    [
        # `root_id` is NULL for a top-level run. `words` is the text that a search matches.
        # `offered` is when a worker last made sure that Temporal knows of the run.
        """CREATE TABLE runs (
            num {serial}, id TEXT NOT NULL UNIQUE, root_id TEXT,
            kind TEXT NOT NULL, name TEXT NOT NULL, title TEXT NOT NULL, words TEXT NOT NULL,
            thread_id TEXT, resource_id TEXT, door TEXT,
            status TEXT NOT NULL, created DOUBLE PRECISION NOT NULL, updated DOUBLE PRECISION NOT NULL,
            tokens BIGINT NOT NULL DEFAULT 0, cost DOUBLE PRECISION NOT NULL DEFAULT 0,
            halts BIGINT NOT NULL DEFAULT 0, offered DOUBLE PRECISION NOT NULL DEFAULT 0,
            owner TEXT, epoch BIGINT NOT NULL DEFAULT 1)""",
        "CREATE TABLE events (run BIGINT NOT NULL, seq BIGINT NOT NULL, data TEXT NOT NULL, PRIMARY KEY (run, seq))",
        "CREATE INDEX runs_by_root ON runs (root_id) WHERE root_id IS NOT NULL",
        "CREATE INDEX runs_by_status ON runs (status, num) WHERE root_id IS NULL",
        "CREATE INDEX runs_by_name ON runs (name, num) WHERE root_id IS NULL",
        "CREATE INDEX runs_by_resource ON runs (resource_id, num) WHERE resource_id IS NOT NULL",
        "CREATE INDEX runs_by_thread ON runs (thread_id, num) WHERE thread_id IS NOT NULL",
        "CREATE INDEX runs_in_threads ON runs (num) WHERE thread_id IS NOT NULL",
        "CREATE INDEX runs_by_owner ON runs (owner) WHERE owner IS NOT NULL",
    ],
    [
        # Events that format 1 stored stay as they are. `blobs.py` and `packing.py` describe the new tables.
        "CREATE TABLE blobs (num {serial}, hash TEXT NOT NULL UNIQUE, data TEXT NOT NULL)",
        "CREATE TABLE blob_links (parent BIGINT NOT NULL, child BIGINT NOT NULL, PRIMARY KEY (parent, child))",
        """CREATE TABLE event_blobs (
            run BIGINT NOT NULL, seq BIGINT NOT NULL, blob BIGINT NOT NULL, PRIMARY KEY (run, seq, blob))""",
        "CREATE INDEX blob_links_by_child ON blob_links (child)",
        "CREATE INDEX event_blobs_by_blob ON event_blobs (blob)",
        "CREATE TABLE additions (name TEXT PRIMARY KEY)",
    ],
]

# Each of these is applied once, in this order, to a journal of the latest format. Released ones never change.
ADDITIONS: dict[str, list[Step]] = {
    # The absolute paths, as JSON strings, of the folders that runs have written their logs to.
    "log_folders": ["CREATE TABLE log_folders (path TEXT PRIMARY KEY)"],
    "unpriced": ["ALTER TABLE runs ADD COLUMN unpriced BIGINT NOT NULL DEFAULT 0"],
    "forked_from": [
        "ALTER TABLE runs ADD COLUMN forked_from TEXT",
        _record_forks,
        "CREATE INDEX forks_by_resource ON runs ((coalesce(resource_id, '')), num) WHERE forked_from IS NOT NULL",
    ],
    "facts": [
        """CREATE TABLE facts (
            num {serial}, resource_id TEXT NOT NULL, id TEXT NOT NULL, text TEXT NOT NULL,
            created DOUBLE PRECISION NOT NULL, UNIQUE (resource_id, id))"""
    ],
    # When the first of the approvals that a top-level run waits for expires.
    "deadlines": [
        "ALTER TABLE runs ADD COLUMN deadline DOUBLE PRECISION",
        "CREATE INDEX runs_by_deadline ON runs (deadline) WHERE deadline IS NOT NULL",
    ],
    "webhooks": [  # see `outbox.py`
        """CREATE TABLE webhook_endpoints (
            event TEXT NOT NULL, endpoint TEXT NOT NULL, seen DOUBLE PRECISION NOT NULL,
            PRIMARY KEY (event, endpoint))""",
        """CREATE TABLE webhook_outbox (
            num {serial}, endpoint TEXT NOT NULL, run BIGINT NOT NULL, seq BIGINT NOT NULL,
            attempts BIGINT NOT NULL DEFAULT 0, due DOUBLE PRECISION NOT NULL DEFAULT 0)""",
        "CREATE INDEX webhooks_by_due ON webhook_outbox (endpoint, due, num)",
    ],
    "schedules": [  # see `background/schedules.py`
        """CREATE TABLE schedules (
            name TEXT PRIMARY KEY, timing TEXT NOT NULL, tick BIGINT NOT NULL,
            run_id TEXT, starting BIGINT NOT NULL DEFAULT 0, problem TEXT)"""
    ],
    "previous_run_id": [
        "ALTER TABLE runs ADD COLUMN previous_run_id TEXT",
        """CREATE INDEX continuations_by_resource ON runs ((coalesce(resource_id, '')), num)
           WHERE previous_run_id IS NOT NULL""",
    ],
    # `seconds` is the working time. `undecided` counts the items that need a decision.
    # The `copied_` columns have the part of a fork's usage that the original run spent.
    "figures": [
        "ALTER TABLE runs ADD COLUMN estimated BIGINT NOT NULL DEFAULT 0",
        "ALTER TABLE runs ADD COLUMN seconds DOUBLE PRECISION",
        "ALTER TABLE runs ADD COLUMN undecided BIGINT NOT NULL DEFAULT 0",
        "ALTER TABLE runs ADD COLUMN copied_tokens BIGINT NOT NULL DEFAULT 0",
        "ALTER TABLE runs ADD COLUMN copied_cost DOUBLE PRECISION NOT NULL DEFAULT 0",
        _record_figures,
        "CREATE INDEX runs_by_created ON runs (created) WHERE root_id IS NULL",
        "CREATE INDEX runs_undecided ON runs (num) WHERE undecided > 0 AND root_id IS NULL",
        "CREATE INDEX children_by_name ON runs (name, num) WHERE root_id IS NOT NULL",
    ],
}


def check_version(journal: object, version: int) -> int:
    """Return `version`, or raise if the format is too new for this code."""
    if version > len(MIGRATIONS):
        raise JournalError(
            f"the journal {journal} has format {version}, which is newer than this sgr-core's "
            f"{len(MIGRATIONS)}; upgrade sgr-core"
        )
    return version


def is_outdated(db: Connection, version: int) -> bool:
    """Return whether `migrate` has anything to do in a journal of this format version."""
    return version < len(MIGRATIONS) or bool(_missing_additions(db))


def migrate(db: Connection, version: int, serial: str) -> None:
    """Migrate from `version`, in the caller's transaction. `serial` is the SQL type of an auto-increment key."""
    for steps in MIGRATIONS[version:]:
        _apply(db, steps, serial)
    for name in _missing_additions(db):
        _apply(db, ADDITIONS[name], serial)
        db.execute("INSERT INTO additions VALUES (?)", [name])


def _missing_additions(db: Connection) -> list[str]:
    applied = {name for (name,) in db.execute("SELECT name FROM additions").fetchall()}
    return [name for name in ADDITIONS if name not in applied]


def _apply(db: Connection, steps: list[Step], serial: str) -> None:
    for step in steps:
        if isinstance(step, str):
            db.execute(step.replace("{serial}", serial))
        else:
            step(db)
