"""`SqlTools`, on SQLite and on Postgres."""

import contextlib
import json
import shutil
import sqlite3
from pathlib import Path

import pytest

from sgr_core.testing import call
from tests.cluster.services import Postgres
from tests.config.support import command
from tests.support import eventually, stored_bytes

pytest.importorskip("sqlalchemy", reason="the sql extra is not installed")
SETUP = """
CREATE TABLE shelves (id INTEGER PRIMARY KEY);
CREATE TABLE items (id INTEGER PRIMARY KEY, "full name" TEXT, shelf INTEGER REFERENCES shelves (id));
CREATE VIEW named AS SELECT id FROM items;
INSERT INTO items VALUES (1, 'kettle', NULL), (2, '100% :tea', NULL), (3, 'mug', NULL);
"""
ENDLESS = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT"
only_sqlite = pytest.mark.parametrize("db", ["sqlite"], indirect=True)
only_postgres = pytest.mark.parametrize("db", ["postgres"], indirect=True)


@pytest.fixture(scope="module")
def postgres():
    with Postgres() as server:
        yield server


class Database:
    def __init__(self, url, connect):
        self.url, self.connect = url, connect
        self.entry = f"base_class: SqlTools, url: '{url}'"
        for statement in SETUP.strip().splitlines():
            self.run(statement)

    def run(self, statement):
        with contextlib.closing(self.connect()) as connection:
            cursor = connection.execute(statement)
            return cursor.fetchall() if cursor.description else None

    def count(self):
        return self.run("SELECT count(*) FROM items")[0][0]


@pytest.fixture(params=["sqlite", "postgres"])
def db(request):
    if request.param == "sqlite":
        return Database("sqlite:///my shop.db", lambda: sqlite3.connect("my shop.db", isolation_level=None))
    import psycopg

    url = request.getfixturevalue("postgres").new_database()
    return Database(url, lambda: psycopg.connect(url, autocommit=True))


async def test_it_describes_and_reads_without_approval(agent, db):
    shop = agent(db.entry)
    assert (await shop.start("t_query", {"sql": "SELECT 1"})).status == "completed"
    items, view, _ = (await shop.told("t_schema")).splitlines()
    assert view == "named (id INTEGER)" and await shop.told("t_schema", {"table": "ITEM"}) == items
    assert items == (
        'items (id INTEGER, "full name" TEXT, shelf INTEGER, PRIMARY KEY (id), '
        "FOREIGN KEY (shelf) REFERENCES shelves (id))"
    )
    told = await shop.told(
        "t_query", {"sql": """SELECT id, "full name" FROM items WHERE "full name" LIKE '%:tea';"""}
    )
    assert json.loads(told) == {"columns": ["id", "full name"], "rows": [[2, "100% :tea"]]}
    assert "nope" in await shop.told("t_query", {"sql": "SELECT nope FROM items"})


async def test_the_database_refuses_every_write(agent, db):
    shop = agent(db.entry)
    for sql in (
        "DELETE FROM items",
        "WITH gone AS (DELETE FROM items RETURNING id) SELECT * FROM gone",
        "WITH one AS (SELECT 1) DELETE FROM items",
        "SELECT 1; COMMIT; DELETE FROM items; COMMIT",
        "COMMIT; BEGIN READ WRITE; DELETE FROM items; COMMIT",
        "DROP VIEW named",
        "SELECT * INTO copied FROM items",
        "CREATE TEMP TABLE scratch (a INTEGER)",
    ):
        assert (await shop.told("t_query", {"sql": sql})).startswith("Error"), sql
    assert db.count() == 3


@only_postgres
async def test_a_function_cannot_write_either(agent, db):
    db.run("CREATE SEQUENCE numbers")
    shop = agent(db.entry)
    for sql in ("SELECT nextval('numbers')", "SELECT set_config('transaction_read_only', 'off', true)"):
        assert (await shop.told("t_query", {"sql": sql})).startswith("Error")
    assert db.run("SELECT nextval('numbers')") == [(1,)]


@only_sqlite
@pytest.mark.parametrize("write", [False, True])
async def test_sqlite_reaches_no_other_file_and_no_setting(agent, db, write):
    sqlite3.connect("other.db").close()
    shop = agent(f"{db.entry}, write: {write}")
    for sql in (
        "ATTACH 'other.db' AS other",
        "VACUUM INTO 'copy.db'",
        "PRAGMA query_only = 0",
        "SELECT zeroblob(2e7)",
    ):
        assert (await shop.told("t_query", {"sql": sql})).startswith("Error"), sql
    assert not Path("copy.db").exists() and "shelf" in await shop.told(
        "t_query", {"sql": "PRAGMA table_info(items)"}
    )


@only_sqlite
async def test_reading_leaves_the_files_bytes_alone(agent, db):
    with contextlib.closing(db.connect()) as writer:
        writer.executescript("PRAGMA journal_mode = WAL; DELETE FROM items")
        for suffix in ("", "-wal"):  # as a crash leaves them; a connection that may write would merge the two
            shutil.copy(f"my shop.db{suffix}", f"crashed.db{suffix}")
    before, shop = Path("crashed.db").read_bytes(), agent("base_class: SqlTools, url: 'sqlite:///crashed.db'")
    assert "[[0]]" in await shop.told("t_query", {"sql": "SELECT count(*) FROM items"})
    assert Path("crashed.db").read_bytes() == before


@only_sqlite
async def test_the_size_of_a_result_is_limited(agent, db):
    sql = f"{ENDLESS} hex(zeroblob(200000)) FROM n"
    assert "only the first 3 rows" in await agent(db.entry).told("t_query", {"sql": sql})


@only_postgres
async def test_the_server_has_the_time_limit_too_in_case_this_process_dies(agent, db):
    sql = "SELECT current_setting('statement_timeout')"
    assert '"70s"' in await agent(f"{db.entry}, timeout: 70").told("t_query", {"sql": sql})


async def test_rows_are_limited(agent, db):
    shop = agent(f"{db.entry}, max_rows: 3")
    endless = json.loads(await shop.told("t_query", {"sql": f"{ENDLESS} i FROM n"}))
    assert endless["rows"] == [[1], [2], [3]] and "only the first 3 rows" in endless["note"]
    assert "note" not in await shop.told("t_query", {"sql": "SELECT id FROM items"})


@pytest.mark.parametrize("write", [False, True])
async def test_seconds_are_limited(agent, db, write):
    shop = agent(f"{db.entry}, timeout: 1, write: {write}")
    sql = f"{'INSERT INTO items (id) ' if write else ''}{ENDLESS} max(i) FROM n"
    assert "timed out after 1 s" in await shop.told("t_query", {"sql": sql}) and db.count() == 3


@only_postgres
async def test_a_query_cannot_lift_the_time_limit(agent, db):
    sql = "SELECT set_config('statement_timeout', '0', true), pg_sleep(i) FROM (VALUES (0), (60)) AS n(i)"
    assert "timed out after 1 s" in await agent(f"{db.entry}, timeout: 1").told("t_query", {"sql": sql})


@only_postgres
async def test_cancelling_the_run_stops_the_query(agent, db, model):
    def sleeping():
        return db.run(
            "SELECT 1 FROM pg_stat_activity WHERE wait_event = 'PgSleep' AND datname = current_database()"
        )

    model.script += [call("t_query", sql="SELECT pg_sleep(600)")]
    handle = await agent(f"{db.entry}, timeout: 600").runtime.start("a", "Go.")
    await eventually(sleeping)
    await handle.cancel()
    await eventually(lambda: not sleeping())


async def test_a_write_needs_approval_and_is_one_statement(agent, db):
    shop = agent(f"{db.entry}, write: true, max_rows: 1")
    waiting = await shop.start("t_query", {"sql": "DELETE FROM items WHERE id = 1"})
    assert waiting.status == "waiting" and db.count() == 3
    await shop.approve(waiting)
    assert db.count() == 2
    for sql in ("DELETE FROM items; COMMIT; SELECT nope", "UPDATE items SET shelf = 9"):
        assert (await shop.told("t_query", {"sql": sql})).startswith("Error") and db.count() == 2
    assert await shop.told("t_query", {"sql": "UPDATE items SET id = id + 10"}) == '{"changed":2}'
    assert "only the first 1" in await shop.told("t_query", {"sql": "DELETE FROM items RETURNING id"})
    assert db.count() == 0


@only_postgres
async def test_a_commit_whose_connection_is_lost_is_in_doubt(agent, db):
    body = "BEGIN PERFORM pg_terminate_backend(pg_backend_pid()); PERFORM pg_sleep(9); RETURN NULL; END"
    db.run(f"CREATE FUNCTION hang_up() RETURNS trigger LANGUAGE plpgsql AS '{body}'")
    db.run(
        "CREATE CONSTRAINT TRIGGER t AFTER DELETE ON items INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION hang_up()"
    )
    shop = agent(f"{db.entry}, write: true, policy: {{approval: none}}")
    assert [item.kind for item in (await shop.start("t_query", {"sql": "DELETE FROM items"})).pending] == [
        "in_doubt"
    ]


@only_postgres
async def test_postgres_types_and_schemas_and_the_password(agent, db):
    db.run("CREATE SCHEMA sales CREATE TABLE deals (tags TEXT[])")
    shop = agent(db.entry.replace("sgr@", "sgr:hunter2-long@"))
    assert "sales.deals (tags TEXT[])" in await shop.told("t_schema")
    sql = """SELECT 1.10::numeric, DATE '2024-02-29', '\\x01ff'::bytea, '{"a": 1}'::jsonb, 'NaN'::float"""
    told = await shop.told("t_query", {"sql": sql})
    assert json.loads(told)["rows"] == [["1.10", "2024-02-29", "0x01ff", {"a": 1}, "NaN"]]
    assert b"hunter2" not in stored_bytes()


@pytest.mark.parametrize(
    ("url", "told"),
    [
        ("shop.db", "should be a URL"),
        ("'sqlite:///missing.db'", "there is no database at"),
        ("'sqlite:///shop.db?mode=rw'", "no options"),
        ("'mysql://u:hunter2-long@db.example/shop'", "read-only access can be enforced only"),
        ("'nosuch://u:hunter2-long@db.example/shop', write: true", "no database that SQLAlchemy knows"),
    ],
)
async def test_check_names_a_mistake(agent, url, told):
    agent(f"base_class: SqlTools, url: {url}")
    checked = command("check")
    assert checked.exit_code == 2 and "agents.yaml:2: " in checked.output and told in checked.output
    assert "hunter2" not in checked.output and not Path("missing.db").exists()
