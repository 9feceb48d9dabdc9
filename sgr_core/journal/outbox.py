"""The webhooks that are still to be sent. Each is queued in the transaction that stores its event.

A row only points at the event, so deleting a run leaves nothing of it here.
"""

import time
from collections.abc import Collection
from typing import NamedTuple

from sgr_core import events as ev
from sgr_core.journal.database import Connection

# An endpoint that no server has had in its config for so long is dropped, with what is queued for it.
UNUSED_SECONDS = 7 * 86_400


class Delivery(NamedTuple):
    num: int
    attempts: int  # with the one that it was claimed for
    run_id: str | None  # None if the run has been deleted
    seq: int


def enqueue(db: Connection, run_num: int, event: ev.Event) -> None:
    """Queue a top-level run's stop for each endpoint that wants it, whichever process executes the run."""
    if isinstance(event, ev.RunStopped) and ev.CHILD_MARK not in event.run_id:
        insert = """INSERT INTO webhook_outbox (endpoint, run, seq)
                    SELECT endpoint, ?, ? FROM webhook_endpoints WHERE event = ?"""
        db.execute(insert, [run_num, event.seq, event.type])


def subscribe(db: Connection, endpoint: str, events: Collection[str]) -> None:
    """Have these types of events queued for an endpoint from now on."""
    now = time.time()
    upsert = """INSERT INTO webhook_endpoints VALUES (?, ?, ?)
                ON CONFLICT (event, endpoint) DO UPDATE SET seen = excluded.seen"""
    db.executemany(upsert, [(event, endpoint, now) for event in sorted(events)])
    unwanted = f"endpoint = ? AND event NOT IN ({', '.join('?' * len(events))})"
    db.execute(f"DELETE FROM webhook_endpoints WHERE {unwanted}", [endpoint, *events])


def drop_unused(db: Connection) -> None:
    delete = "DELETE FROM webhook_endpoints WHERE seen < ? RETURNING endpoint"
    for (endpoint,) in db.execute(delete, [time.time() - UNUSED_SECONDS]).fetchall():
        db.execute("DELETE FROM webhook_outbox WHERE endpoint = ?", [endpoint])


def due(db: Connection, endpoint: str, limit: int) -> list[int]:
    """Return the numbers of the deliveries to try now, first attempts first."""
    select = "SELECT num FROM webhook_outbox WHERE endpoint = ? AND due <= ? ORDER BY due, num LIMIT ?"
    return [num for (num,) in db.execute(select, [endpoint, time.time(), limit]).fetchall()]


def claim(db: Connection, num: int, seconds: float) -> Delivery | None:
    """Keep other servers from a delivery for some seconds. Return None if one of them was quicker."""
    update = """UPDATE webhook_outbox SET due = ?, attempts = attempts + 1 WHERE num = ? AND due <= ?
                RETURNING attempts, run, seq"""
    now = time.time()
    for attempts, run_num, seq in db.execute(update, [now + seconds, num, now]).fetchall():
        run = db.execute("SELECT id FROM runs WHERE num = ?", [run_num]).fetchone()
        return Delivery(num, attempts, run[0] if run else None, seq)
    return None


def postpone(db: Connection, num: int, seconds: float) -> None:
    db.execute("UPDATE webhook_outbox SET due = ? WHERE num = ?", [time.time() + seconds, num])


def remove(db: Connection, num: int) -> None:
    db.execute("DELETE FROM webhook_outbox WHERE num = ?", [num])
