"""Deletes runs from the tables: their events, their blobs, and their messages in the history of later runs."""

import functools
import json
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from sgr_core import events as ev
from sgr_core._text import Json
from sgr_core.errors import JournalError
from sgr_core.journal import blobs, packing
from sgr_core.journal.blobs import select_in
from sgr_core.journal.database import Connection
from sgr_core.journal.exchanges import exchange
from sgr_core.journal.packing import Packer, Unpacker

# `|| ''` keeps the indexes on these columns unused, since the caller's condition has a better one.
HAS_ENDED = "root_id || '' IS NULL AND status || '' IN ('completed', 'failed', 'cancelled')"


class _Run(NamedTuple):
    num: int
    run_id: str
    thread_id: str | None
    resource_id: str | None
    status: str


class _Exchange(NamedTuple):
    """The hashes of the messages that a run added to its thread."""

    answer: str
    earlier: set[str]


def delete_runs(db: Connection, numbers: Sequence[int]) -> int:
    """Delete those of these top-level runs that have ended, with their children, and return how many.

    The status is checked in the DELETE itself, because a failed run can be resumed at any moment.
    """
    columns = "num, id, thread_id, resource_id, status"
    delete = f"DELETE FROM runs WHERE num IN ({{}}) AND {HAS_ENDED} RETURNING {columns}"
    roots = [_Run(*row) for row in select_in(db, delete, numbers)]
    _remove_from_histories(db, [run for run in roots if run.status == "completed"])
    children = select_in(
        db, "DELETE FROM runs WHERE root_id IN ({}) RETURNING num", [run.run_id for run in roots]
    )
    deleted = [run.num for run in roots] + [num for (num,) in children]
    select_in(db, "DELETE FROM events WHERE run IN ({}) RETURNING run", deleted)
    unlinked = select_in(db, "DELETE FROM event_blobs WHERE run IN ({}) RETURNING blob", deleted)
    blobs.delete_unused(db, [blob for (blob,) in unlinked])
    return len(roots)


def drop_deleted_runs(db: Connection, form: Json) -> Json:
    """Return a new run's packed first event without the history of runs that were deleted since it was loaded."""
    named = [run_id for run_id, _ in form["history"] if run_id]
    existing = {run_id for (run_id,) in select_in(db, "SELECT id FROM runs WHERE id IN ({})", named)}
    return form | {"history": [entry for entry in form["history"] if not entry[0] or entry[0] in existing]}


def logs_dir_of(db: Connection, num: int) -> str | None:
    """Return the `execution.logs_dir` that a run started with. A damaged run has none, and can still be deleted."""
    try:
        (data,) = db.execute("SELECT data FROM events WHERE run = ? AND seq = 1", [num]).fetchone()
        fields = json.loads(data, parse_int=float)
        folder = fields.get("packed", fields)["definition"]["execution"]["logs_dir"]
    except (ValueError, LookupError, TypeError, AttributeError):
        return None
    return folder if isinstance(folder, str) else None


def _remove_from_histories(db: Connection, deleted: list[_Run]) -> None:
    """Rewrite the later runs of the same threads, and the owners' later runs that took history from another run."""
    in_thread = (
        "SELECT num, id FROM runs WHERE thread_id = ? AND num > ? AND coalesce(resource_id, '') || '' = ?"
    )
    outside = "SELECT num, id FROM runs WHERE {} IS NOT NULL AND coalesce(resource_id, '') = ? AND num > ?"
    threads: dict[tuple[str, str | None], list[_Run]] = defaultdict(list)
    for run in sorted(deleted):
        threads[run.resource_id or "", run.thread_id].append(run)
    later: dict[tuple[int, str], list[_Run]] = defaultdict(list)
    for (owner, thread_id), runs in threads.items():
        rows = db.execute(in_thread, [thread_id, runs[0].num, owner]).fetchall() if thread_id else []
        for column in ("forked_from", "previous_run_id"):
            rows = [*rows, *db.execute(outside.format(column), [owner, runs[0].num]).fetchall()]
        for num, run_id in dict.fromkeys(map(tuple, rows)):
            later[num, run_id] += runs
    steps = "SELECT num, id, root_id FROM runs WHERE root_id IN ({})"  # a workflow's agents have its history
    by_id = {run_id: runs for (_, run_id), runs in later.items()}
    for num, run_id, root_id in select_in(db, steps, list(by_id)):
        later[num, run_id] = by_id[root_id]
    exchange_of = functools.cache(functools.partial(_exchange_of, db))
    for (num, run_id), runs in later.items():
        _remove_from_history(db, num, run_id, runs, exchange_of)


def _remove_from_history(
    db: Connection,
    num: int,
    run_id: str,
    deleted: list[_Run],
    exchange_of: Callable[[_Run], _Exchange | None],
) -> None:
    packer = Packer()
    row = db.execute("SELECT data FROM events WHERE run = ? AND seq = 1", [num]).fetchone()
    form = packing.stored_form(row[0]) if row else ""
    if isinstance(form, str) and '"history":[' in form:  # format 1 holds a copy of the messages
        form = packer.pack(Unpacker().unpack(run_id, 1, form))
    if isinstance(form, str) or not form.get("history"):
        return
    deleted_ids = {run.run_id for run in deleted}
    history = [entry for entry in form["history"] if entry[0] not in deleted_ids]
    if any(not source for source, _ in history):
        for run in deleted:
            if run.thread_id and run.num < num and (found := exchange_of(run)):
                history = _without_exchange(history, found)
    if len(history) == len(form["history"]):
        return
    form["history"] = history
    db.execute("UPDATE events SET data = ? WHERE run = ? AND seq = 1", [packing.stored_text(form), num])
    unlinked = db.execute(
        "DELETE FROM event_blobs WHERE run = ? AND seq = 1 RETURNING blob", [num]
    ).fetchall()
    blobs.attach(db, num, 1, packing.references(form), functools.partial(packer.blob, db))
    blobs.delete_unused(db, [blob for (blob,) in unlinked])


def _exchange_of(db: Connection, run: _Run) -> _Exchange | None:
    rows = db.execute("SELECT seq, data FROM events WHERE run = ? ORDER BY seq", [run.num]).fetchall()
    forms = [(seq, packing.without_history(packing.stored_form(data))) for seq, data in rows]
    unpacker = Unpacker()
    unpacker.load(db, [form for _, form in forms])
    try:
        started, *steps = [unpacker.unpack(run.run_id, seq, form) for seq, form in forms]
    except JournalError:  # a damaged run can still be deleted
        return None
    if not (isinstance(started, ev.RunStarted) and isinstance(steps[-1], ev.RunCompleted)):
        return None
    *earlier, answer = [
        Packer().add_list([message]) for message in exchange(started, steps, steps[-1].answer)
    ]
    return _Exchange(answer, set(earlier))


def _without_exchange(history: list[Any], found: _Exchange) -> list[Any]:
    """Remove a run's messages by their content, from history that format 1 or a custom `Memory` gave no run ids.

    They are its answer together with the messages of its own that come right before it. So the same answer to another
    question stays.
    """
    kept: list[Any] = []
    for source, key in history:
        length = len(kept)
        while (
            not source and key == found.answer and kept and not kept[-1][0] and kept[-1][1] in found.earlier
        ):
            kept.pop()
        if len(kept) == length:
            kept.append((source, key))
    return kept
