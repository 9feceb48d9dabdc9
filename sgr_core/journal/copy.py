"""Copies runs from one journal to another, unchanged and in their original order."""

import asyncio
import functools
import json
from pathlib import Path
from typing import Any, NamedTuple

from sgr_core.journal import blobs, packing
from sgr_core.journal.database import Connection, Database
from sgr_core.journal.facts import INSERT_FACT
from sgr_core.journal.journal import INSERT_EVENT, Journal, insert_run

_NOT_COPIED = ("num", "owner", "epoch", "offered")  # these columns mean something only in their own journal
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
        content: dict[str, str] = {}  # the blobs of this page, by hash
        loads = [source.submit(functools.partial(_load_tree, run_id, content)) for run_id in run_ids]
        trees = await asyncio.gather(*loads)
        writes = {}
        for run_id, tree in zip(run_ids, trees, strict=True):
            if tree is None:
                report.driven.append(run_id)
            elif tree:
                store = functools.partial(_store_tree, target.database, tree, content)
                writes[run_id] = target.submit(store, writing=True)
        for run_id, outcome in zip(writes, await asyncio.gather(*writes.values()), strict=True):
            getattr(report, outcome).append(run_id)
    for (path,) in await source.select("SELECT path FROM log_folders"):
        await target.record_log_folder(Path(json.loads(path)))
    facts = await source.select("SELECT resource_id, id, text, created FROM facts ORDER BY num")
    await target.submit(lambda db: db.executemany(INSERT_FACT, facts), writing=True)
    return report


def _load_tree(run_id: str, content: dict[str, str], db: Connection) -> list[_StoredRun] | None:
    select = "SELECT num, is_alive(owner), * FROM runs WHERE id = ? OR root_id = ? ORDER BY num"
    cursor = db.execute(select, [run_id, run_id])
    columns = [column[0] for column in cursor.description[2:]]
    tree = []
    for num, is_owned, *values in cursor.fetchall():
        if is_owned:
            return None
        events = db.execute("SELECT seq, data FROM events WHERE run = ? ORDER BY seq", [num]).fetchall()
        hashes = {key for _, data in events for key in packing.references(packing.stored_form(data))}
        content |= blobs.load(db, hashes - content.keys())
        row = {name: value for name, value in zip(columns, values, strict=True) if name not in _NOT_COPIED}
        tree.append((row, events))
    return tree


def _store_tree(database: Database, tree: list[_StoredRun], content: dict[str, str], db: Connection) -> str:
    def insert(row: dict[str, Any], events: list[tuple[int, str]]) -> bool:
        if not (num := insert_run(db, row)):
            return False
        db.executemany(INSERT_EVENT, [(num, *event) for event in events])
        for seq, data in events:
            hashes = packing.references(packing.stored_form(data))
            blobs.attach(db, num, seq, hashes, lambda key: packing.stored_blob(content[key]))
        return True

    database.lock_content(db, deleting=False)
    (root, events), *children = tree
    if insert(root, events):
        for child in children:
            insert(*child)
        return "copied"
    select = (
        "SELECT seq, data FROM events WHERE run = (SELECT num FROM runs WHERE id = ?) ORDER BY seq LIMIT ?"
    )
    return "present" if db.execute(select, [root["id"], len(events)]).fetchall() == events else "conflicts"
