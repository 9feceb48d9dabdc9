"""A file that is full, locked, corrupt or someone else's gets a clear error, and is not damaged."""

import asyncio
import contextlib
import sqlite3
import stat
from pathlib import Path

import pytest

from sgr_core.errors import JournalError
from sgr_core.journal import sqlite
from sgr_core.testing import call, say
from tests.journal.records import finished, ids, sql, started, store
from tests.support import PATIENCE, sgr

FILE = Path("journal.db")


@pytest.fixture
def url():
    return f"sqlite:///{FILE}"


def pragma(journal, text):
    return journal.submit(lambda db: db.execute(f"PRAGMA {text}").fetchone()[0], writing=True)


async def test_writes_are_synced_to_a_private_file_and_share_commits(journal):
    leases = await asyncio.gather(*(journal.create([started(f"r{number}")]) for number in range(200)))
    assert (await pragma(journal, "journal_mode"), await pragma(journal, "synchronous")) == ("wal", 2)
    assert {stat.S_IMODE(path.stat().st_mode) for path in Path().glob(f"{FILE}*") if path.is_file()} == {
        0o600
    }
    statements = []
    await journal.submit(lambda db: db.set_trace_callback(statements.append), writing=True)
    with contextlib.closing(sqlite3.connect(FILE)) as other:
        other.execute("BEGIN IMMEDIATE")  # the writes queue up as they would behind a slow disk
        writes = [journal.append(lease, [finished(lease.run_id, 2)]) for lease in leases]
    await asyncio.gather(*writes)
    assert 2 <= statements.count("COMMIT") <= 3


async def test_a_locked_file_can_be_read_and_recovers_by_itself(journal, opened, url, monkeypatch):
    monkeypatch.setattr(sqlite, "BUSY_SECONDS", 0.05)
    lease = await journal.create([started("r")])
    with contextlib.closing(sqlite3.connect(FILE)) as other:
        other.execute("BEGIN IMMEDIATE")
        with pytest.raises(JournalError, match=r"journal\.db has been locked by another program"):
            await journal.append(lease, [finished("r", 2)])
        await journal.release(lease)
        assert len(await journal.read("r")) == 1 and await journal.is_owned("r")
    async with asyncio.timeout(PATIENCE):
        while await journal.is_owned("r"):  # the release that failed is made up for
            await asyncio.sleep(0.05)


async def test_a_full_file_refuses_the_write_and_keeps_the_rest(journal, url):
    lease = await journal.create([started("r")])
    await pragma(journal, "max_page_count = 30")
    with pytest.raises(JournalError, match="the disk is full; free some space and resume"):
        await journal.append(lease, [finished("r", 2), finished("r", 3, "x" * 10**6)])
    assert sql(url, "PRAGMA integrity_check") == [("ok",)] and len(await journal.read("r")) == 1


def test_a_run_that_fills_the_disk_says_so_and_can_be_resumed(project, model):
    resource = pytest.importorskip("resource")
    project(agents_yaml="agents: {a: {tools: [calculator]}}")
    model.script += [call("calculator", expression="1 + 1"), say("x" * 10**6), say("two")]
    limit = (600_000, 600_000)
    full = sgr(
        "run", "a", "hi", "--run-id", "r", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, limit)
    )
    assert full.returncode == 1 and "the disk may be full" in full.stderr and "Traceback" not in full.stderr
    assert sgr("runs", "resume", "r").stdout == "two\n"


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda data: b"some notes\n" * 100, "is not a journal, or is corrupt"),
        (lambda data: data[:6000], "is corrupt"),
        (lambda data: data[:4096] + b"\xff" * (len(data) - 4096), "is corrupt"),
        (lambda data: data[:60] + (99).to_bytes(4) + data[64:], "has format 99, which is newer"),
        (lambda data: data[:68] + bytes(4) + data[72:], "is another program's database"),
    ],
)
async def test_a_file_that_cannot_be_used_is_left_as_it_is(journal, damage, message):
    await store(journal, "r")
    journal.close()
    FILE.write_bytes(damaged := damage(FILE.read_bytes()))
    for work in (journal.runs(), journal.read("r"), store(journal, "s")):
        with pytest.raises(JournalError, match=rf"journal\.db {message}"):
            await work
    journal.close()
    assert FILE.read_bytes() == damaged


async def test_text_that_was_garbled_on_disk_is_not_quoted(journal):
    await store(journal, "r")
    journal.close()
    FILE.write_bytes(FILE.read_bytes().replace(b"hello", b"\xffello"))
    with pytest.raises(JournalError, match=r"is corrupt.*not UTF-8\)$"):
        await journal.read("r")


@pytest.mark.parametrize("path", ["folder", "file/journal.db"])
async def test_a_path_that_cannot_be_a_file_is_named(opened, path):
    Path("folder").mkdir()
    Path("file").touch()
    with pytest.raises(JournalError, match=f"{path} cannot be opened; check its path"):
        await opened(f"sqlite:///{path}").runs()


async def test_any_folder_name_will_do(opened):
    journal, other = (opened("sqlite:///my runs?#%20é/j.db") for _ in range(2))
    await journal.create([started("r")])
    assert ids(await other.runs()) == ["r"] and await other.is_owned("r")
