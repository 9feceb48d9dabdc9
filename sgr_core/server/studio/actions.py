"""The inbox, and the forms that change a run: deciding, cancelling, resuming and forking."""

import contextlib

from fastapi import Response

from sgr_core.errors import Conflict, NotFound, UsageError
from sgr_core.runtime import ForkOptions, default_step
from sgr_core.server.routes.rest import page_of
from sgr_core.server.schemas import Before
from sgr_core.server.studio.page import Form, VisitDep, pages
from sgr_core.server.studio.timeline import Timeline

WAITING = 20  # runs on a page of the inbox
router = pages()


@router.get("/inbox")
async def show_inbox(visit: VisitDep, before: Before = None) -> Response:
    page, waits = page_of(await visit.runs(WAITING + 1, before, status="waiting"), WAITING), []
    for info in page.data:
        with contextlib.suppress(NotFound):  # ended and deleted meanwhile
            waits.append((info, await visit.service.state(visit.caller, info.run_id)))
    return await visit.page("inbox", waits=waits, page=page, before=before)


@router.post("/runs/{run_id}/decide")
async def decide(run_id: str, visit: VisitDep, form: Form) -> Response:
    """Record a decision. The verdict is `yes`, `no` (with an optional reason) or `answer` (with its text)."""
    visit.caller.require(visit.caller.may_write, "decide anything")
    key, verdict, text = form["pending"], form["verdict"], form["text"].strip()
    if verdict == "answer" and not text:
        raise UsageError("write the answer first")
    if verdict not in ("yes", "no", "answer"):
        raise UsageError("the verdict should be yes, no or answer")
    state = await visit.service.state(visit.caller, run_id)
    if key in state.decisions:
        raise Conflict("this was already decided, and the first decision stands")
    if state.over:
        raise Conflict(f"the run is {state.status}, so it waits for nothing")
    approvals = {} if verdict == "answer" else {key: verdict == "yes"}
    answers = {key: text} if text and verdict != "yes" else {}
    await visit.service.resume(visit.caller, run_id, {"approvals": approvals, "answers": answers})
    return visit.redirect(form["back"] or visit.url("runs", run_id))


@router.post("/runs/{run_id}/cancel")
async def cancel(run_id: str, visit: VisitDep, form: Form) -> Response:
    await visit.service.cancel(visit.caller, run_id)
    return visit.redirect(form["back"] or visit.url("runs", run_id))


@router.post("/runs/{run_id}/resume")
async def resume(run_id: str, visit: VisitDep, form: Form) -> Response:
    await visit.service.resume(visit.caller, run_id)
    return visit.redirect(form["back"] or visit.url("runs", run_id))


@router.get("/runs/{run_id}/fork")
async def show_fork(run_id: str, visit: VisitDep, keep: Before = None) -> Response:
    visit.caller.require(visit.caller.may_write, "fork a run")
    line = Timeline.of(await visit.events(run_id))
    return await visit.page("fork", line=line, keep=default_step(line.state) if keep is None else keep)


@router.post("/runs/{run_id}/fork")
async def fork(run_id: str, visit: VisitDep, form: Form) -> Response:
    if not (form["keep"].isdecimal() and len(form["keep"]) < 10):
        raise UsageError("give the number of steps to keep, from 0 up")
    options = ForkOptions(model=form["model"].strip() or None, current_config=bool(form["current_config"]))
    run = await visit.service.fork(visit.caller, run_id, int(form["keep"]), options)
    return visit.redirect(visit.url("runs", run.run_id))
