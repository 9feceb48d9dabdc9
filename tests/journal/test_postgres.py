"""What only a server can do to a journal: go away, lose an answer, or refuse."""

import asyncio
import contextlib
import signal
import socket
import time

import pytest

from sgr_core.errors import ConfigError, JournalError, Superseded
from sgr_core.journal import database
from tests.cluster.services import Cable, Service, free_port
from tests.journal.records import completed, finished, ids, sql, started, store


@pytest.fixture
def url(postgres):
    return postgres.new_database()


@pytest.fixture
def cable(postgres):
    with contextlib.closing(Cable(postgres.port)) as opened:
        yield opened


@pytest.mark.parametrize("delivered", [True, False])
async def test_a_commit_whose_answer_is_lost_happens_once(opened, url, postgres, cable, delivered):
    journal = opened(url.replace(f":{postgres.port}/", f":{cable.port}/"))
    cable.cut_at(b"; COMMIT", delivered)
    lease = await journal.create([started("r")])
    cable.cut_at(b"; COMMIT", delivered)
    lease = await journal.claim("r", force=True) if lease else None
    cable.cut_at(b"; COMMIT", delivered)
    await journal.append(lease, [finished("r", 2), completed("r", 3)])
    assert (cable.cuts, lease.epoch) == (3, 2)
    assert [event.seq for event in await journal.read("r")] == [1, 2, 3]


async def test_work_waits_through_a_restart_and_the_owner_is_alive_again(journal, opened, url, postgres):
    lease, _ = await journal.create([started("r")]), await journal.runs()
    postgres.stop()
    waiting = asyncio.gather(journal.append(lease, [finished("r", 2)]), journal.runs())
    postgres.start()
    await waiting
    assert len(await journal.read("r")) == 2 and await opened(url).is_owned("r")


async def test_a_long_outage_is_an_error_that_passes(journal, postgres, monkeypatch):
    lease = await journal.create([started("r")])
    monkeypatch.setattr(database, "OUTAGE_SECONDS", 0.3)
    postgres.stop()
    try:
        with pytest.raises(JournalError, match="check that Postgres is up"):
            await journal.append(lease, [finished("r", 2)])
        await journal.release(lease)
    finally:
        postgres.start()
    await journal.append(await journal.claim("r"), [completed("r", 2)])


async def test_an_owner_frozen_inside_a_transaction_does_not_block_its_successor(journal, opened, url):
    lease, other = await journal.create([started("r")]), opened(url)
    loop, inside, taken = asyncio.get_running_loop(), asyncio.Event(), []

    def frozen(db):
        db.execute("UPDATE runs SET title = title")
        loop.call_soon_threadsafe(inside.set)
        while not taken:
            time.sleep(0.01)

    writes = asyncio.gather(journal.submit(frozen, writing=True), journal.append(lease, [finished("r", 2)]))
    await inside.wait()
    try:
        assert await other.claim("r", force=True)
    finally:
        taken.append(True)
    with pytest.raises(Superseded):
        await writes


async def test_other_tables_in_the_database_are_left_alone(opened, url):
    sql(url, "CREATE TABLE public.runs AS SELECT 'theirs' AS id")
    await store(journal := opened(url.replace("postgresql", "postgresql+psycopg")), "r")
    assert ids(await journal.runs()) == ["r"] and sql(url, "SELECT * FROM public.runs") == [("theirs",)]


async def test_a_role_needs_only_a_schema_of_its_own(opened, url):
    sql(url, "CREATE ROLE limited LOGIN")
    journal = opened(url.replace("sgr@", "limited@"))
    with pytest.raises(JournalError, match="needs a role that owns the schema sgr, or may create it"):
        await journal.runs()
    sql(url, "CREATE SCHEMA sgr AUTHORIZATION limited")
    await store(journal, "r")


async def test_a_database_that_cannot_be_used_says_why_and_hides_the_password(opened, postgres, url):
    sql(url, "CREATE SCHEMA sgr CREATE TABLE notes (text TEXT)")
    for given, why in {
        url: "is another program's",
        postgres.url("absent"): 'database "absent" does not exist',
        postgres.new_database("ENCODING LATIN1 TEMPLATE template0"): "has the encoding LATIN1",
        postgres.new_database() + "?options=-cdefault_transaction_read_only%3Don": "is read-only",
        f"postgresql://sgr@127.0.0.1:{free_port()}/x": "check that Postgres is up",
    }.items():
        with pytest.raises(JournalError, match=why) as caught:
            await store(opened(given.replace("sgr@", "sgr:hunter2@")), "r")
        assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize("password", ["hun@ter2", "hunter2/x", "hunter2%zz", "12/hunter2"])
def test_a_password_that_breaks_the_url_is_not_shown(opened, postgres, password):
    with pytest.raises(ConfigError, match="write @ as %40") as caught:
        opened(f"postgresql://sgr:{password}@127.0.0.1:{postgres.port}/x")
    assert "ter2" not in str(caught.value)


class PgBouncer(Service):
    extra, program, crash = "psycopg", "pgbouncer", signal.SIGKILL

    def __init__(self, postgres, settings):
        super().__init__()
        self.as_user = postgres.as_user
        self.folder.chmod(0o755)
        (self.folder / "users").write_text('"sgr" ""')
        (self.folder / "pool.ini").write_text(
            f"[databases]\n* = host=127.0.0.1 port={postgres.port}\n[pgbouncer]\nlisten_addr = 127.0.0.1\n"
            f"listen_port = {self.port}\nunix_socket_dir =\nauth_type = trust\nauth_file = users\n{settings}\n"
        )

    def command(self):
        return [self.bin / "pgbouncer", "pool.ini"]

    def is_ready(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0


@pytest.mark.parametrize("more", ["", "server_round_robin = 1", "default_pool_size = 1"])
async def test_a_pooler_that_shares_sessions_is_refused_and_keeps_its_settings(opened, postgres, url, more):
    with PgBouncer(postgres, f"pool_mode = transaction\n{more}") as pooler:
        pooled = url.replace(f":{postgres.port}/", f":{pooler.port}/")
        for _ in range(3):
            with pytest.raises(JournalError, match="PgBouncer in transaction mode"):
                await store(opened(pooled), "r")
        assert sql(pooled, "SHOW enable_seqscan") == [("on",)]


async def test_a_pooler_in_session_mode_works(opened, postgres, url):
    with PgBouncer(postgres, "pool_mode = session") as pooler:
        journal = opened(url.replace(f":{postgres.port}/", f":{pooler.port}/"))
        await journal.create([started("r")])
        assert ids(await journal.runs()) == ["r"] and await opened(url).is_owned("r")
        journal.close()
