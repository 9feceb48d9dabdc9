"""Copies runs from one journal to another, unchanged and in their original order."""

import asyncio
import functools
from typing import Any, NamedTuple

from sgr_core.journal.database import Connection
from sgr_core.journal.journal import Journal, insert_run

_COLUMNS = (
    "id, root_id, kind, name, title, words, thread_id, resource_id, door, "
    "status, created, updated, tokens, cost, halts"
)
_PAGE_SIZE = 50
_StoredRun = tuple[dict[str, Any], list[tuple[int, str]]]


class CopyReport(NamedTuple):
    copied: list[str]
    present: list[str]  # already in the target, which may have later events too
    driven: list[str]  # skipped, because a live process is executing them
    conflicts: list[str]  # skipped, because the target has different events under the same id


async def copy_runs(source: Journal, target: Journal) -> CopyReport:
    """Copy every run of `source` to `target`. Each is one transaction with its children, so a retry is safe."""
    report, last = CopyReport([], [], [], []), 0
    select = "SELECT num, id FROM runs WHERE root_id IS NULL AND num > ? ORDER BY num LIMIT ?"
    while page := await source.select(select, last, _PAGE_SIZE):
        last, run_ids = page[-1][0], [run_id for _, run_id in page]
        trees = await asyncio.gather(*(source.submit(functools.partial(_load_tree, key)) for key in run_ids))
        writes = {}
        for run_id, tree in zip(run_ids, trees, strict=True):
            if tree is None:
                report.driven.append(run_id)
            elif tree:
                writes[run_id] = target.submit(functools.partial(_store_tree, tree), writing=True)
        for run_id, outcome in zip(writes, await asyncio.gather(*writes.values()), strict=True):
            getattr(report, outcome).append(run_id)
    return report


def _load_tree(run_id: str, db: Connection) -> list[_StoredRun] | None:
    select = f"SELECT num, is_alive(owner), {_COLUMNS} FROM runs WHERE id = ? OR root_id = ? ORDER BY num"
    tree = []
    for num, is_owned, *values in db.execute(select, [run_id, run_id]).fetchall():
        if is_owned:
            return None
        events = db.execute("SELECT seq, data FROM events WHERE run = ? ORDER BY seq", [num]).fetchall()
        tree.append((dict(zip(_COLUMNS.split(", "), values, strict=True)), events))
    return tree


def _store_tree(tree: list[_StoredRun], db: Connection) -> str:
    (root, events), *children = tree
    if insert_run(db, root, events):
        for child in children:
            insert_run(db, *child)
        return "copied"
    select = (
        "SELECT seq, data FROM events WHERE run = (SELECT num FROM runs WHERE id = ?) ORDER BY seq LIMIT ?"
    )
    return "present" if db.execute(select, [root["id"], len(events)]).fetchall() == events else "conflicts"
