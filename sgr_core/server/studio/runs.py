"""The pages that show runs: the list, one run, one of its calls or requests, and two side by side."""

import asyncio
import contextlib
import json
import time
from collections.abc import AsyncGenerator
from typing import Annotated, Literal

from fastapi import Query, Response

from sgr_core import events as ev
from sgr_core.builder.specs import agents_of
from sgr_core.diagnostics.requests import request_before
from sgr_core.errors import NotFound, SgrError, UsageError
from sgr_core.server.client_view import HIDDEN_TASK
from sgr_core.server.responses import Stream, json_reply
from sgr_core.server.routes.rest import page_of
from sgr_core.server.schemas import Before
from sgr_core.server.studio.compare import differences, paired
from sgr_core.server.studio.decisions import open_items
from sgr_core.server.studio.live import draft_of, watch_of
from sgr_core.server.studio.page import Visit, VisitDep, pages
from sgr_core.server.studio.render import templates
from sgr_core.server.studio.session import caller_in
from sgr_core.server.studio.timeline import Timeline
from sgr_core.server.studio.waterfall import timeline, waterfall
from sgr_core.state import State

RUNS = 50  # on a page of the list
ROWS = 200  # on a page of a timeline
MESSAGES = 200  # on the page of a request
PACE_SECONDS = 0.05  # the shortest time between two updates of a draft
router = pages()


@router.get("")
async def list_runs(
    visit: VisitDep, q: str = "", agent: str = "", status: ev.Status | Literal[""] = "", before: Before = None
) -> Response:
    text = q.strip()[:200]
    found = await visit.runs(RUNS + 1, before, text=text, name=agent or None, status=status or None)
    if agent and not text:
        found += await visit.service.journal.child_runs(
            agent, RUNS + 1, before, visit.caller.resource_id, status or None
        )
        found.sort(key=lambda info: -info.num)
    page, config = page_of(found, RUNS), visit.service.config
    await visit.service.supervisor.update_running(page.data)
    for info in page.data:
        if info.status == "running":
            info.updated = time.time()
        if ev.CHILD_MARK in info.run_id and not visit.caller.sees_definitions:
            info.title = HIDDEN_TASK
    names = sorted({*agents_of(config), *config.workflows, *(info.name for info in page.data), agent} - {""})
    filters = {"q": q, "agent": agent, "status": status}
    example = next(iter(agents_of(config)))
    return await visit.page("runs", page=page, names=names, filters=filters, before=before, example=example)


@router.get("/runs/{run_id}")
async def show_run(run_id: str, visit: VisitDep, upto: Before = None) -> Response:
    fall = await waterfall(visit, run_id, ROWS, upto)
    run_id, is_running = fall.line.run_id, fall.state.status == "running"
    return await visit.page(
        "run",
        fall=fall,
        duration=(time.time() if is_running else fall.state.last.at) - fall.state.started.at,
        draft=draft_of(visit.service, run_id),
        items=await open_items(visit, fall.state),
        root=ev.root_id(run_id),
        parent=run_id.rpartition(ev.CHILD_MARK)[0],
        size=ROWS,
    )


@router.get("/runs/{run_id}/rows/{key}")
async def show_row(run_id: str, key: str, visit: VisitDep) -> Response:
    """Show one row of a timeline in full."""
    line = await timeline(visit, await visit.events(run_id))
    if not (row := next((row for row in line.rows if row.key == key), None)):
        raise NotFound(f"run {line.run_id} has no such step")
    return await visit.page("row", line=line, row=row)


@router.get("/runs/{run_id}/requests/{seq}")
async def show_request(run_id: str, seq: int, visit: VisitDep, raw: bool = False) -> Response:
    visit.caller.require(visit.caller.sees_definitions, "read prompts")
    events = await visit.events(run_id)
    body = await request_before(visit.service.supervisor, events, seq)
    if raw:
        return json_reply(body)
    line = Timeline.of(events)
    rows = [row for row in line.rows if row.request]
    if seq not in (row.request for row in rows):
        raise NotFound(f"run {line.run_id} has no such request")
    at = [row.request for row in rows].index(seq)
    around = {"earlier": rows[at - 1] if at else None, "later": next(iter(rows[at + 1 :]), None)}
    return await visit.page("request", line=line, row=rows[at], body=body, size=MESSAGES, **around)


@router.get("/compare")
async def compare_runs(visit: VisitDep, run: Annotated[list[str] | None, Query()] = None) -> Response:
    given = [run_id for run_id in (run or [])[:3] if run_id.strip()]
    if len(given) not in (1, 2):
        raise UsageError("tick two runs in the list to compare them")
    found = {run_id: await _find(visit, run_id) for run_id in given}
    run_ids = [full_id for run_id in given if (full_id := found[run_id])]
    missing = [run_id for run_id in given if not found[run_id]]
    if not run_ids:
        raise NotFound(f"no run {missing[0]!r}")
    if len(run_ids) == 1:
        started = await visit.service.started(visit.caller, run_ids[0])
        others = [info for info in await visit.runs(21, name=started.name) if info.run_id != started.run_id]
        return await visit.page("choose", started=started, others=others, missing=missing)
    one, other = [await waterfall(visit, run_id, None) for run_id in run_ids]
    settings = differences(one.state.started, other.state.started, visit.caller.sees_definitions)
    return await visit.page(
        "compare", falls=[one, other], pairs=paired(one.line, other.line), settings=settings
    )


async def _find(visit: Visit, run_id: str) -> str | None:
    """Return a run's full id. Spaces around `run_id` may be a part of it, or come from pasting it."""
    for candidate in (run_id, run_id.strip()):
        with contextlib.suppress(NotFound):
            return await visit.full_id(candidate)
    return None


@router.get("/runs/{run_id}/changes")
async def follow_changes(run_id: str, visit: VisitDep) -> Response:
    """Stream events to the page's script: `changed` (load the page again), `draft`, and finally `end`."""
    run_id = await visit.full_id(run_id)
    root = await visit.service.state(visit.caller, ev.root_id(run_id))
    return Stream(_changes(visit, run_id, root), visit.service.config.server.keep_alive_seconds, {})


async def _changes(visit: Visit, run_id: str, root: State) -> AsyncGenerator[str]:
    seen, stamp = -1, 0.0
    with (
        contextlib.suppress(SgrError),
        watch_of(visit.service, root.started.run_id, root.last.seq).reading() as watch,
    ):
        while not watch.ended:
            caller_in(visit.request, visit.service.access)  # its key may have been withdrawn
            changed, draft = watch.changed, watch.drafts.get(run_id)
            if seen != (seen := watch.events):
                yield "event: changed\ndata:\n\n"
            html = ""
            if draft and stamp != (stamp := draft.stamp):
                html = templates().get_template("draft.html").render(draft=draft)
                yield f"event: draft\ndata: {json.dumps(html)}\n\n"
            await asyncio.sleep(PACE_SECONDS * (1 + len(html) / 2000))  # a long draft is sent less often
            await changed.wait()
    yield "event: end\ndata:\n\n"
