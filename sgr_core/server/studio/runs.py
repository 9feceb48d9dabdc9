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
from sgr_core.server.responses import Stream, json_reply
from sgr_core.server.routes.rest import page_of
from sgr_core.server.schemas import Before
from sgr_core.server.studio.compare import differing_settings, paired
from sgr_core.server.studio.live import draft_of, watch_of
from sgr_core.server.studio.page import Visit, VisitDep, pages
from sgr_core.server.studio.render import templates
from sgr_core.server.studio.session import caller_in
from sgr_core.server.studio.timeline import Timeline
from sgr_core.server.studio.waterfall import Waterfall, waterfall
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
    page, config = page_of(found, RUNS), visit.service.config
    for info in page.data:
        if info.status == "running":  # the journal has the figures from when it last stopped
            info.updated = time.time()
            if usage := visit.service.supervisor.live_usage(info.run_id):
                info.tokens, info.cost, info.unpriced = usage.total_tokens, usage.cost, usage.unpriced
    names = sorted({*agents_of(config), *config.workflows, *(info.name for info in page.data), agent} - {""})
    filters = {"q": q, "agent": agent, "status": status}
    example = next(iter(agents_of(config)))
    return await visit.page("runs", page=page, names=names, filters=filters, before=before, example=example)


@router.get("/runs/{run_id}")
async def show_run(run_id: str, visit: VisitDep, upto: Before = None) -> Response:
    service, run_id = visit.service, await visit.full_id(run_id)
    fall = await waterfall(service.journal, run_id, ROWS, upto)
    root = ev.root_id(run_id)
    is_stalled = fall.state.status == "running" and await service.supervisor.is_abandoned(root)
    parent = run_id.rpartition(ev.CHILD_MARK)[0]
    values = {"root": root, "parent": parent, "is_stalled": is_stalled, "size": ROWS}
    return await visit.page("run", fall=fall, draft=draft_of(service, run_id), **values)


@router.get("/runs/{run_id}/rows/{key}")
async def show_row(run_id: str, key: str, visit: VisitDep) -> Response:
    """Show one row of a timeline in full."""
    line = Timeline.of(await visit.events(run_id))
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
    at = [row.request for row in rows].index(seq)
    around = {"earlier": rows[at - 1] if at else None, "later": next(iter(rows[at + 1 :]), None)}
    return await visit.page("request", line=line, row=rows[at], body=body, size=MESSAGES, **around)


@router.get("/compare")
async def compare_runs(visit: VisitDep, run: Annotated[list[str] | None, Query()] = None) -> Response:
    run_ids = [await visit.full_id(run_id.strip()) for run_id in (run or [])[:3] if run_id.strip()]
    if len(run_ids) not in (1, 2):
        raise UsageError("tick two runs in the list to compare them")
    journal = visit.service.journal
    if len(run_ids) == 1:
        started = await visit.service.started(visit.caller, run_ids[0])
        others = [info for info in await visit.runs(21, name=started.name) if info.run_id != started.run_id]
        return await visit.page("choose", started=started, others=others)
    one, other = [Timeline.of(await journal.read(run_id)) for run_id in run_ids]
    settings = []
    if visit.caller.sees_definitions:
        settings = differing_settings(one.state.started, other.state.started)
    falls = [Waterfall(one), Waterfall(other)]
    return await visit.page("compare", falls=falls, pairs=paired(one, other), settings=settings)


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
