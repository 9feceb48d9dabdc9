"""The journal survives code in its own process that opens and closes its files, and notices when they vanish."""

import asyncio
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from sgr_core.errors import JournalError
from sgr_core.journal.sqlite_file import JournalFile
from tests.journal.records import finished, ids, sql, started, store
from tests.support import ROOT

FILE = Path("journal.db")
linux = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's open file description locks")
BUSY_WRITER = """
import asyncio, contextlib, pathlib, sys, threading
from sgr_core.journal import open_journal
from tests.journal.records import finished, started

def search(folder):
    while True:
        for path in folder.rglob("*"):
            with contextlib.suppress(OSError):
                path.open("rb").close()

async def main(folder, name):
    threading.Thread(target=search, args=[folder], daemon=True).start()
    journal = open_journal("sqlite:///journal.db", folder)
    lease = await journal.create([started(name)])
    await journal.submit(lambda db: db.execute("PRAGMA wal_autocheckpoint = 10").fetchall(), writing=True)
    for seq in range(2, 102):
        await journal.append(lease, [finished(name, seq, f"{name} {seq} " * 50)])
        assert len(await journal.read(name)) == seq

asyncio.run(main(pathlib.Path(sys.argv[1]), sys.argv[2]))
"""
CLAIM = """
import asyncio, pathlib, sys
from sgr_core.errors import JournalError
from sgr_core.journal import open_journal, sqlite

async def main():
    sqlite.BUSY_SECONDS = 0.2
    try:
        print(await open_journal("sqlite:///journal.db", pathlib.Path()).claim("r"))
    except JournalError as error:
        print(error)

asyncio.run(main())
"""


@pytest.fixture
def url():
    return f"sqlite:///{FILE}"


def read_every_file():
    for path in Path().rglob("*"):
        if path.is_file():
            path.read_bytes()


def python(program):
    return subprocess.check_output([sys.executable, "-c", program], text=True).strip()


def plain_sqlite(*statements):
    """Runs statements in another process, which knows nothing of our locks. Gives the last one's rows."""
    return python(
        "import sqlite3; db = sqlite3.connect('journal.db', 0, isolation_level=None);"
        f"print([db.execute(each).fetchall() for each in {statements}][-1]); db.close()"
    )


@linux
async def test_other_programs_still_see_that_the_journal_and_its_owner_are_alive(journal):
    lease = await journal.create([started("r")])
    read_every_file()
    assert plain_sqlite("SELECT count(*) FROM events") == "[(1,)]"
    assert python(CLAIM) == "None"
    await journal.append(lease, [finished("r", 2)])
    assert plain_sqlite("SELECT count(*) FROM events") == "[(2,)]"
    journal.close()
    assert not Path(f"{FILE}-wal").exists()


@linux
async def test_a_write_under_way_keeps_other_writers_out(journal):
    await store(journal, "r")

    def job(db):
        db.execute("UPDATE runs SET title = 'changed'")
        read_every_file()
        return python(CLAIM)

    assert "has been locked by another program" in await journal.submit(job, writing=True)


@linux
async def test_a_read_under_way_keeps_its_snapshot(journal):
    await asyncio.gather(*(store(journal, f"r{number}", "x" * 900) for number in range(50)))
    journal.close()

    def job(db):
        db.execute("SELECT 1 FROM runs LIMIT 1").fetchall()
        read_every_file()
        plain_sqlite("DELETE FROM events", "PRAGMA wal_checkpoint(TRUNCATE)")
        return len(db.execute("SELECT data FROM events").fetchall())

    assert await journal.submit(job) == 100


@linux
async def test_a_read_while_opening_keeps_its_snapshot(journal):
    await asyncio.gather(*(store(journal, f"r{number}", "x" * 900) for number in range(50)))
    plain_sqlite("PRAGMA wal_checkpoint(TRUNCATE)")
    rows = []

    def prepare(db):
        db.execute("BEGIN")
        db.execute("SELECT 1 FROM runs LIMIT 1").fetchall()
        read_every_file()
        plain_sqlite("DELETE FROM events", "PRAGMA wal_checkpoint(TRUNCATE)")
        rows.extend(db.execute("SELECT data FROM events"))
        db.execute("COMMIT")

    connection = JournalFile(FILE).connect(1, prepare)
    assert len(rows) == 100
    assert plain_sqlite("PRAGMA wal_checkpoint(TRUNCATE)") == "[(0, 0, 0)]"  # it holds nothing up afterwards
    connection.close()


@linux
async def test_processes_that_keep_losing_their_locks_lose_no_write(journal, url, folder):
    writers = [
        subprocess.Popen([sys.executable, "-c", BUSY_WRITER, folder, name], cwd=ROOT) for name in "abc"
    ]
    assert [writer.wait() for writer in writers] == [0, 0, 0]
    assert sql(url, "PRAGMA integrity_check") == [("ok",)]
    assert [len(await journal.read(name)) for name in "abc"] == [101] * 3


@pytest.mark.parametrize("left", [b"", b"S"])
async def test_a_journal_that_was_emptied_is_refused_until_it_is_deleted(journal, left):
    await store(journal, "r")
    journal.close()
    FILE.write_bytes(left)
    for work in (journal.runs(), store(journal, "s")):
        with pytest.raises(JournalError, match="is empty, although it was in use before"):
            await work
    assert FILE.read_bytes() == left
    FILE.unlink()
    await store(journal, "s")
    assert ids(await journal.runs()) == ["s"]


async def test_a_first_start_that_crashed_is_completed(journal):
    FILE.touch()
    await store(journal, "r")
    journal.close()
    FILE.unlink()
    crash = "import os, sqlite3; sqlite3.connect = lambda *_, **__: os._exit(0)\n"
    assert python(crash + CLAIM) == "" and FILE.read_bytes() == b""
    await store(journal, "s")
    assert ids(await journal.runs()) == ["s"]


def replace():
    shutil.copy(FILE, "copy.db")
    Path("copy.db").replace(FILE)


def delete_all():
    for path in Path().glob(f"{FILE}*"):
        if path.is_file():
            path.unlink()


@linux
@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (FILE.unlink, "was deleted, moved or replaced while it was in use"),
        (delete_all, "was deleted, moved or replaced while it was in use"),
        (replace, "was deleted, moved or replaced while it was in use"),
        (lambda: FILE.write_bytes(b""), "is empty, although it was in use before"),
    ],
)
async def test_a_file_that_vanishes_while_in_use_stops_old_and_new_users(
    journal, opened, url, damage, message
):
    lease = await journal.create([started("r")])
    damage()
    for _ in range(2):
        for work in (journal.append(lease, [finished("r", 2)]), journal.runs(), opened(url).runs()):
            with pytest.raises(JournalError, match=message):
                await work


async def test_a_file_that_was_moved_while_in_use_keeps_its_runs(journal, opened):
    await store(journal, "r")
    FILE.rename("moved.db")
    journal.close()
    assert ids(await opened("sqlite:///moved.db").runs()) == ["r"]


async def test_a_deleted_wal_stops_writes_and_is_written_back_on_closing(journal):
    await store(journal, "r")
    Path(f"{FILE}-wal").unlink()
    with pytest.raises(JournalError, match="-wal was deleted while the journal was in use"):
        await store(journal, "s")
    journal.close()
    assert ids(await journal.runs()) == ["r"]
