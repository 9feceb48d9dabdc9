"""Journals that earlier releases wrote open whole, on both databases."""

import asyncio
import contextlib
import json
import shutil
import sqlite3
from pathlib import Path

import pytest

from sgr_core import Config, JournalError, Runtime
from sgr_core import events as ev
from sgr_core.figures import copied_usage
from sgr_core.journal import migrations
from sgr_core.journal.copy import copy_runs
from sgr_core.journal.statistics import DAY, Totals, daily_totals
from sgr_core.state import State
from sgr_core.testing import say
from tests.journal.records import sql, store
from tests.support import ROOT

SAMPLES = ROOT / "tests/samples"


@pytest.fixture
def old(url):
    """The URL of a journal of format 1."""
    if url.startswith("sqlite"):
        shutil.copy(SAMPLES / "journal-1.db", "journal.db")
    else:
        sql(url, (SAMPLES / "journal-1.sql").read_text("utf-8"))
    return url


@pytest.fixture
async def runtime(old, model):
    config = Config(llm=model.llm, storage={"url": old}, execution={"logs_dir": None})
    config.agents.update(boss={"tools": ["calculator", "clarification"], "agents": ["clerk"]}, clerk={})
    async with Runtime(config) as opened:
        yield opened


async def test_every_event_of_format_1_reads_as_it_was_stored(old, opened):
    rows = sql(old, "SELECT id, seq, data FROM runs JOIN events ON run = num ORDER BY num, seq")
    journals = [opened(old) for _ in range(3)]
    lists = await asyncio.gather(*(journal.runs() for journal in journals))  # they race to migrate
    assert [len(runs) for runs in lists] == [4, 4, 4]
    run_ids = dict.fromkeys(run_id for run_id, _, _ in rows)
    events = [event for run_id in run_ids for event in await journals[0].read(run_id)]
    assert events == [ev.decode(*row) for row in rows]


async def test_old_runs_go_on_and_their_thread_has_its_question_and_reply(runtime, model):
    (item,) = (await runtime.result("waiting")).pending
    assert (await runtime.resume("waiting", approvals={item.id: True})).answer == "43"
    model.script = [say("remembered")]
    await runtime.run("boss", "And again?", thread_id="talk", resource_id="acme")
    said = [message["content"] for message in model.requests[-1]["messages"][1:]]
    assert "Which unit?" in said[1]
    assert [said[0], *said[2:]] == ["6 times 7?", "in euros", "42 €", "And again?"]


async def test_deleting_an_old_run_removes_the_copy_that_a_later_one_holds(runtime, old):
    said = ["6 times 7?", "42 €", "7 times 6?", "42 €"]
    history = [
        {"role": role, "content": text} for role, text in zip(["user", "assistant"] * 2, said, strict=True)
    ]
    first_event = "seq = 1 AND run = (SELECT num FROM runs WHERE id = 'failed')"
    field = json.dumps({"history": history}, separators=(",", ":"))[:-1]
    sql(old, f"UPDATE events SET data = '{field},' || substr(data, 2) WHERE {first_event}")
    sql(old, "UPDATE runs SET thread_id = 'talk', resource_id = 'acme' WHERE id = 'failed'")
    assert (await runtime.events("failed"))[0].history == history
    await runtime.delete("completed")
    assert (await runtime.events("failed"))[0].history == history[2:]
    assert "6 times 7?" not in str(sql(old, "SELECT data FROM events UNION ALL SELECT data FROM blobs"))
    assert not any(b"6 times 7?" in path.read_bytes() for path in Path().iterdir() if path.is_file())


async def test_an_old_run_with_a_value_that_could_not_be_read_opens(old, opened):
    data = json.dumps({"type": "run_completed", "answer": "a", "output": "N"}).replace('"N"', "9" * 5000)
    sql(old, f"""UPDATE events SET data = '{data}' WHERE data LIKE '%"run_completed"%'""")
    assert (await opened(old).read("completed"))[-1].output == "9" * 5000


async def test_a_migration_that_fails_changes_nothing(old, opened, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setitem(migrations.ADDITIONS, "broken", ["ALTER TABLE absent ADD COLUMN x TEXT"])
        with pytest.raises(JournalError):
            await opened(old).runs()
    version = "PRAGMA user_version" if old.startswith("sqlite") else "SELECT version FROM format"
    assert sql(old, version) == [(1,)]
    assert len(await opened(old).runs()) == 4


async def test_an_addition_is_applied_once_and_older_code_still_opens_the_journal(url, opened, monkeypatch):
    await store(opened(url), "r")
    with monkeypatch.context() as patch:
        steps = [
            "CREATE TABLE notes (num {serial}, text TEXT DEFAULT '{}')",
            "INSERT INTO notes DEFAULT VALUES",
        ]
        patch.setitem(migrations.ADDITIONS, "notes", steps)
        for _ in range(2):
            assert await opened(url).select("SELECT * FROM notes") == [(1, "{}")]
    assert len(await opened(url).read("r")) == 2


async def test_the_sample_of_format_2_is_copied_with_its_blobs(journal, opened):
    shutil.copy(SAMPLES / "journal-2.db", "sample.db")
    with contextlib.closing(sqlite3.connect("sample.db")) as db:
        assert db.execute("SELECT count(*) FROM blob_links").fetchone()[0]
    sample = opened("sqlite:///sample.db")
    assert len((await copy_runs(sample, journal)).copied) == 4
    events = await journal.read("failed")
    assert events == await sample.read("failed")
    assert events[0].messages[0]["content"] == "A long text. " * 100 and events[0].history


async def test_old_runs_get_their_working_time_and_their_open_items(old, opened):
    journal = opened(old)
    assert [info.run_id for info in await journal.undecided_runs(None, 10, None)] == ["waiting"]
    assert await journal.count_undecided(None) == 1 and await journal.count_undecided("nobody") == 0
    runs = await journal.runs()
    for info in runs:
        assert info.seconds == pytest.approx(State.of(await journal.read(info.run_id)).seconds, abs=1e-4)
    events = [event for info in runs if info.forked_from for event in await journal.read(info.run_id)]
    copied = copied_usage(events).total_tokens if events else 0
    days = [int(info.created // DAY) for info in await journal.runs()]
    totals = Totals.of((await daily_totals(journal, range(min(days), max(days) + 1))).values())
    assert (totals.runs, totals.tokens) == (4, sum(info.tokens for info in runs) - copied)
