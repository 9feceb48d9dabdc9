"""Copying runs from one journal to another, byte for byte and in their order."""

import asyncio
import functools
from typing import Any, NamedTuple

from sgr_core.journal.database import Connection
from sgr_core.journal.journal import Journal, insert_run

_COLUMNS = (
    "id, root_id, kind, name, title, words, thread_id, resource_id, door, "
    "status, created, updated, tokens, cost, halts"
)
_PAGE = 50
_Run = tuple[dict[str, Any], list[tuple[int, str]]]


class Copied(NamedTuple):
    copied: list[str]
    present: list[str]  # the target has them already, perhaps further along
    driven: list[str]  # left out, since a living process drives them
    conflicts: list[str]  # left out, since the target has another history under that id


async def copy_runs(source: Journal, target: Journal) -> Copied:
    """A run arrives with its children or not at all, so a copy that was interrupted can be made again."""
    report, last = Copied([], [], [], []), 0
    select = "SELECT num, id FROM runs WHERE root_id IS NULL AND num > ? ORDER BY num LIMIT ?"
    while page := await source.select(select, last, _PAGE):
        last, run_ids = page[-1][0], [run_id for _, run_id in page]
        families = await asyncio.gather(*(source.submit(functools.partial(_load, key)) for key in run_ids))
        writes = {}
        for run_id, family in zip(run_ids, families, strict=True):
            if family is None:
                report.driven.append(run_id)
            elif family:
                writes[run_id] = target.submit(functools.partial(_store, family), writing=True)
        for run_id, outcome in zip(writes, await asyncio.gather(*writes.values()), strict=True):
            getattr(report, outcome).append(run_id)
    return report


def _load(run_id: str, db: Connection) -> list[_Run] | None:
    select = f"SELECT num, is_alive(owner), {_COLUMNS} FROM runs WHERE id = ? OR root_id = ? ORDER BY num"
    family = []
    for num, is_owned, *values in db.execute(select, [run_id, run_id]).fetchall():
        if is_owned:
            return None
        events = db.execute("SELECT seq, data FROM events WHERE run = ? ORDER BY seq", [num]).fetchall()
        family.append((dict(zip(_COLUMNS.split(", "), values, strict=True)), events))
    return family


def _store(family: list[_Run], db: Connection) -> str:
    (root, events), *children = family
    if insert_run(db, root, events):
        for child in children:
            insert_run(db, *child)
        return "copied"
    select = (
        "SELECT seq, data FROM events WHERE run = (SELECT num FROM runs WHERE id = ?) ORDER BY seq LIMIT ?"
    )
    return "present" if db.execute(select, [root["id"], len(events)]).fetchall() == events else "conflicts"
