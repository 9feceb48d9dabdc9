"""Events to store, and a way to reach a journal behind its back."""

import contextlib
import sqlite3

from sgr_core import events as ev
from tests.cluster import services


def started(run_id, text="hello", **fields):
    fields = {"name": "a", "at": 1.0} | fields
    return ev.RunStarted(run_id=run_id, seq=1, messages=[{"role": "user", "content": text}], **fields)


def finished(run_id, seq, content="ok"):
    return ev.ToolFinished(run_id=run_id, seq=seq, at=2.0, call_id=str(seq), tool="t", content=content)


def completed(run_id, seq, answer="done", at=3.0):
    usage = ev.Usage(total_tokens=7, cost=0.25)
    return ev.RunCompleted(run_id=run_id, seq=seq, at=at, answer=answer, usage=usage)


async def store(journal, run_id, text="hello", **fields):
    """A whole run."""
    lease = await journal.create([started(run_id, text, **fields)])
    await journal.append(lease, [completed(run_id, 2, f"answer {run_id}")])


def ids(infos):
    return [info.run_id for info in infos]


def sql(url, statement):
    if url.startswith("postgresql"):
        return services.sql(url, statement)
    with contextlib.closing(sqlite3.connect(url.removeprefix("sqlite:///"), isolation_level=None)) as db:
        return db.execute(statement).fetchall()


def fill(url, count):
    """Copies of the first stored run, up to a count. One in ten is in a thread, and each has one of 100 owners."""
    [(have,)] = sql(url, "SELECT count(*) FROM runs")
    numbers = f"WITH RECURSIVE n (i) AS (SELECT {have + 1} UNION ALL SELECT i + 1 FROM n WHERE i < {count})"
    same = "kind, name, title, words, status, created, updated, halts"
    sql(
        url,
        f"""{numbers} INSERT INTO runs (id, thread_id, resource_id, {same})
            SELECT 'copy' || i, CASE WHEN i % 10 = 0 THEN 't' || i END, 'o' || (i % 100), {same}
            FROM n, runs WHERE num = 1""",
    )
    sql(
        url,
        """INSERT INTO events SELECT num, seq, data FROM runs, events first WHERE first.run = 1
           AND NOT EXISTS (SELECT 1 FROM events WHERE run = num)""",
    )
