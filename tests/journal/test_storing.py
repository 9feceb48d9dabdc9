"""What goes into the journal comes out the same, and lists find it."""

import asyncio
import threading

import pytest

from sgr_core import events as ev
from sgr_core.errors import ConfigError, JournalError, NotFound
from sgr_core.journal import migrations as tables
from sgr_core.journal import open_journal
from tests.journal.records import completed, finished, ids, sql, started, store
from tests.support import eventually

ODD = [
    "nul \0 here",
    "😀 𝔘 \uffff \ufeff \u2028",
    "\u202eאב İß",
    "'; DROP TABLE runs; -- %s $1 ? \\u0000",
    "x" * 2**21,
]


async def test_events_come_back_in_order_after_reopening(journal, opened, url):
    events = [started("r"), finished("r", 2), finished("r", 3), completed("r", 4)]
    lease = await journal.create(events[:1])
    await asyncio.gather(journal.append(lease, events[1:3]), journal.append(lease, events[3:]))
    journal.close()
    again = opened(url)
    assert await again.read("r") == events
    assert await again.read("r", after=1, limit=2) == events[1:3]
    assert await again.read("r", after=4) == await again.read("r", after=10**30) == []
    [info] = await again.runs()
    assert (info.status, info.title, info.tokens, info.cost, info.updated) == (
        "completed",
        "hello",
        7,
        0.25,
        3,
    )


async def test_odd_text_is_kept(journal):
    for number, text in enumerate(ODD):
        events = [
            started(f"ид-{number}", text, name=text[:50], context={text[:50]: text}),
            finished(f"ид-{number}", 2, text),
        ]
        await journal.append(await journal.create(events[:1]), events[1:])
        assert await journal.read(f"ид-{number}") == events
        assert ids(await journal.runs(name=text[:50])) == [f"ид-{number}"]


async def test_half_a_surrogate_pair_is_replaced(journal):
    await journal.append(await journal.create([started("r", "a\ud83d")]), [finished("r", 2, "b\udc00")])
    first, second = await journal.read("r")
    assert (first.messages[0]["content"], second.content) == ("a\ufffd", "b\ufffd")


async def test_a_key_that_cannot_exist_finds_nothing(journal):
    await store(journal, "r", thread_id="r", resource_id="r")
    for key in ("r\0", "r\ud800", "R", "%", "", "r" * 100_000):
        for operation in (journal.read, journal.claim):
            with pytest.raises(NotFound):
                await operation(key)
        assert not await journal.is_owned(key)
        assert await journal.runs(resource_id=key) == await journal.threads(key) == []
        assert await journal.exchanges(key, "r", 5) == []
    assert ids(await journal.runs(10**30, before=10**30)) == ["r"]
    assert await journal.runs(-1) == await journal.runs(before=-1) == []


async def test_lists_filter_and_page_and_leave_out_children(journal):
    await store(journal, "1", "Привет, 100% Straße", name="x", resource_id="acme", door="server")
    await store(journal, "2", "a_b", name="y", resource_id="acme")
    parent = await journal.create([started("3", "aXb", name="x")])
    await journal.create([started("3~1.1", name="x")], parent)
    page = await journal.runs(2)
    assert ids(page) == ["3", "2"] and ids(await journal.runs(2, page[-1].num)) == ["1"]
    assert ids(await journal.runs(name="x")) == ["3", "1"]
    assert ids(await journal.runs(name="x", status="completed", resource_id="acme", door="server")) == ["1"]
    assert ids(await journal.runs(status="running", name=None)) == ["3"]
    for text, found in {
        "привет": ["1"],
        "STRASSE": ["1"],
        "%": ["1"],
        "a_b": ["2"],
        "3": ["3"],
        "\0": [],
    }.items():
        assert ids(await journal.runs(text=text)) == found


async def test_a_thread_belongs_to_its_owner(journal):
    for run_id, thread, owner in (
        ("1", "t", "a"),
        ("2", "t", "b"),
        ("3", "t", "a"),
        ("4", "t", None),
        ("5", None, "a"),
    ):
        await store(journal, run_id, thread_id=thread, resource_id=owner)
    await journal.create([started("6", thread_id="t", resource_id="a")])
    assert ids(await journal.threads(None)) == ["6", "4", "2"]
    assert ids(await journal.threads("a")) == ["6"]
    assert [last.answer for _, last in await journal.exchanges("t", "a", 5)] == ["answer 1", "answer 3"]
    assert [last.answer for _, last in await journal.exchanges("t", "a", 1)] == ["answer 3"]
    assert [last.answer for _, last in await journal.exchanges("t", None, 5)] == ["answer 4"]


async def test_pruning_takes_old_ended_runs_with_their_children(journal, url):
    await asyncio.gather(*(store(journal, f"old{number}") for number in range(210)))
    parent = await journal.create([started("parent")])
    await journal.create([started("parent~1")], parent)
    await journal.append(parent, [completed("parent", 2)])
    await journal.append(await journal.create([started("new")]), [completed("new", 2, at=99)])
    await journal.create([started("waits"), ev.RunWaiting(seq=2, pending=[])])
    await store(journal, "waits~1")
    await journal.create([started("runs")])
    assert await journal.prune(50) == 211
    assert ids(await journal.runs()) == ["runs", "waits", "new"]
    assert sql(url, "SELECT count(*), count(DISTINCT run) FROM events") == [(7, 4)]


async def test_only_a_run_that_has_ended_can_be_deleted(journal, url):
    lease = await journal.create([started("r")])
    await store(journal, "r~1")
    assert [await journal.delete(run_id) for run_id in ("r", "r~1", "absent")] == [False] * 3
    await journal.append(lease, [completed("r", 2)])
    assert await journal.delete("r") and sql(url, "SELECT * FROM events") == []


async def test_a_journal_that_is_dropped_closes_itself(url, folder):
    before = set(threading.enumerate())
    dropped = open_journal(url, folder)
    await dropped.create([started("r")])
    await dropped.runs()
    its_threads = [thread for thread in set(threading.enumerate()) - before if thread.name == "sgr-journal"]
    del dropped
    await eventually(lambda: not any(thread.is_alive() for thread in its_threads))
    assert len(its_threads) == 2
    await eventually(lambda: not list(folder.glob("*-owners/*")))


async def test_a_write_that_fails_stores_nothing_and_spares_those_it_was_grouped_with(journal):
    leases = [await journal.create([started(f"r{number}")]) for number in range(20)]
    writes = [
        journal.append(
            lease, [finished("", 2), completed("", 1 if lease.run_id == "r9" else 3)]
        )  # 1 is taken
        for lease in leases
    ]
    outcomes = await asyncio.gather(*writes, return_exceptions=True)
    assert isinstance(outcomes.pop(9), JournalError) and not any(outcomes)
    assert [len(await journal.read(lease.run_id)) for lease in leases] == [3] * 9 + [1] + [3] * 10
    assert ids(await journal.runs(status="running")) == ["r9"]


async def test_a_damaged_run_is_reported_and_the_others_still_read(journal, url):
    for run_id in "abcd":
        await store(journal, run_id)
    sql(url, 'UPDATE events SET data = \'{"type": "from_the_future"}\' WHERE run = 1 AND seq = 2')
    sql(url, "DELETE FROM events WHERE (run = 2 AND seq = 1) OR run = 3")
    for run_id in "abc":
        with pytest.raises(JournalError, match=f"corrupt.*run {run_id}|run {run_id}.*corrupt"):
            await journal.read(run_id)
    assert len(await journal.read("d")) == 2


async def test_an_older_format_is_migrated_once_and_a_newer_one_is_refused(journal, opened, url):
    await store(journal, "r")
    journal.close()
    tables.MIGRATIONS.append(["ALTER TABLE runs ADD COLUMN later INTEGER DEFAULT 5"])
    try:
        found = await asyncio.gather(*(opened(url).runs() for _ in range(4)))
    finally:
        tables.MIGRATIONS.pop()
    assert [ids(each) for each in found] == [["r"]] * 4
    for work in (journal.runs(), store(journal, "s")):
        with pytest.raises(JournalError, match=r"has format \d+, which is newer.*upgrade sgr-core"):
            await work
    assert sql(url, "SELECT id, later FROM runs") == [("r", 5)]


async def test_a_migration_that_fails_changes_nothing(journal, url):
    await store(journal, "r")
    journal.close()
    tables.MIGRATIONS.append(["DELETE FROM runs", "SELECT nonsense"])
    try:
        with pytest.raises(JournalError):
            await journal.runs()
    finally:
        tables.MIGRATIONS.pop()
    assert ids(await journal.runs()) == ["r"]


async def test_many_owners_can_start_on_an_empty_database_at_once(opened, url):
    await asyncio.gather(*(store(opened(url), f"r{number}") for number in range(8)))
    assert len(await opened(url).runs()) == 8


async def test_memory_lasts_through_closing_and_writes_no_file(opened, folder):
    journal = opened("memory")
    await journal.create([started("r")])
    assert await journal.is_owned("r")
    journal.close()
    assert await journal.claim("r") and not list(folder.iterdir())


@pytest.mark.parametrize(
    "given", ["journal.db", "sqlite:///", "sqlite://journal.db", "mysql://u:hunter2@db/x"]
)
def test_a_url_of_another_form_is_refused(opened, given):
    with pytest.raises(
        ConfigError, match=r"^storage.url: should be sqlite:///PATH, postgresql://... or memory$"
    ):
        opened(given)
