"""Listing and resuming do no more work in a large journal. The databases count it, so no clock is involved."""

import asyncio

import pytest

from sgr_core import events as ev
from tests.journal.records import completed, fill, finished, sql, started, store


async def work_done(journal, url, operation):
    """Instructions of SQLite's virtual machine, or rows that Postgres read."""

    async def on_both_connections(job):
        await asyncio.gather(journal.submit(job), journal.submit(job, writing=True))

    if url.startswith("sqlite"):
        steps = []
        await on_both_connections(lambda db: db.set_progress_handler(lambda: steps.append(1), 1))
        await operation()
        return len(steps)

    async def rows_read():
        await on_both_connections(lambda db: db.execute("SELECT pg_stat_force_next_flush()"))
        await on_both_connections(lambda db: db.execute("SELECT"))
        by_index = "SELECT sum(idx_tup_read) FROM pg_stat_user_indexes"
        return int(sql(url, f"SELECT sum(seq_tup_read) + ({by_index}) FROM pg_stat_user_tables")[0][0])

    before = await rows_read()
    await operation()
    return await rows_read() - before


@pytest.mark.parametrize(  # only Postgres gathers statistics by itself
    ("url", "has_statistics"), [("sqlite", False), ("postgres", False), ("postgres", True)], indirect=["url"]
)
async def test_work_does_not_grow_with_the_number_of_runs(journal, url, has_statistics):
    async def whole_run():
        await journal.create([started("r", thread_id="t"), ev.RunWaiting(seq=2, pending=[])])
        await journal.read("r")
        await journal.is_owned("r")
        lease = await journal.claim("r", force=True)
        await journal.create([started("r~1")], lease)
        await journal.append(lease, [ev.RunResumed(seq=3), finished("r", 4)])
        await journal.leases()
        await journal.append(lease, [completed("r", 5)])
        assert await journal.delete("r")

    operations = {
        "run": whole_run,
        "list": journal.runs,
        "page": lambda: journal.runs(before=100),
        "id": lambda: journal.runs(id="first", status="completed"),
        "status": lambda: journal.runs(status="running", door="server", name="a"),
        "completed": lambda: journal.runs(status="completed"),
        "name": lambda: journal.runs(name="rare", status="completed"),
        "owner": lambda: journal.runs(5, resource_id="o7", name="a", status="completed"),
        "thread": lambda: journal.runs(thread_id="t500", name="a", status="completed"),
        "threads": lambda: journal.threads(None),
        "owner's threads": lambda: journal.threads("o10", 5),
        "memory": lambda: journal.exchanges("t500", "o0", 10),
    }
    await store(journal, "first", name="a")
    for _ in range(12):  # so that statements are prepared while the tables are small
        await whole_run()
    work = []
    for count in (1000, 20_000):
        fill(url, count)
        if has_statistics:
            sql(url, "ANALYZE")
        work.append({name: await work_done(journal, url, each) for name, each in operations.items()})
    small, large = work
    assert small["list"] >= 50
    assert {name: (small[name], large[name]) for name in small if large[name] > 1.5 * small[name] + 10} == {}
