"""The inbox, and the forms that change a run: deciding, cancelling, resuming and forking."""

import contextlib

from fastapi import Response

from sgr_core import events as ev
from sgr_core.errors import Conflict, NotFound, UsageError
from sgr_core.runtime import ForkOptions, default_step, new_id
from sgr_core.server.routes.rest import page_of
from sgr_core.server.schemas import Before
from sgr_core.server.studio import decisions
from sgr_core.server.studio.page import Form, VisitDep, pages
from sgr_core.server.studio.timeline import Timeline
from sgr_core.state import State

WAITING = 20  # runs on a page of the inbox
router = pages()


@router.get("/inbox")
async def show_inbox(visit: VisitDep, before: Before = None) -> Response:
    found = await visit.service.journal.undecided_runs(visit.caller.resource_id, WAITING + 1, before)
    if before and not found:
        return visit.redirect(visit.url("inbox"))
    page, waits = page_of(found, WAITING), []
    for info in page.data:
        with contextlib.suppress(NotFound):  # ended and deleted meanwhile
            waits.append((info, await decisions.open_items(visit, State.of(await visit.events(info.run_id)))))
    return await visit.page("inbox", waits=waits, page=page, before=before)


@router.post("/runs/{run_id}/decide")
async def decide(run_id: str, visit: VisitDep, form: Form) -> Response:
    """Record a decision. The verdict is `yes`, `no` (with an optional reason) or `answer` (with its text)."""
    visit.caller.require(visit.caller.may_write, "decide anything")
    verdict, text = form["verdict"], form["text"].strip()
    if verdict == "answer" and not text:
        raise UsageError("write the answer first")
    if verdict not in ("yes", "no", "answer"):
        raise UsageError("the verdict should be yes, no or answer")
    decision = ev.Decided(pending_id=form["pending"], approved=verdict != "no", by=visit.caller.name)
    decision.text = None if verdict == "yes" else text
    await decisions.decide(visit, ev.root_id(await visit.full_id(run_id)), decision, verdict == "answer")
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
    keep = default_step(line.state) if keep is None else keep
    return await visit.page("fork", line=line, keep=keep, model=_first_model(line.state))


def _first_model(state: State) -> str | None:
    """Return the model that a fork starts on, if the run's definition tells. It is never a fallback."""
    if any(result.handoff for result in state.results.values()) or state.started.handoff:
        return None
    llm = state.started.definition.get("llm", {}) | state.started.options.get("llm", {})
    model = llm["model"][0] if isinstance(llm.get("model"), list) else llm.get("model")
    return model if isinstance(model, str) else None


@router.post("/runs/{run_id}/fork")
async def fork(run_id: str, visit: VisitDep, form: Form) -> Response:
    if not (form["keep"].isdecimal() and len(form["keep"]) < 10):
        raise UsageError("give the number of steps to keep, from 0 up")
    options = ForkOptions(model=form["model"].strip() or None, current_config=bool(form["current_config"]))
    options["new_run_id"] = fork_id = form["once"] or new_id()
    try:
        await visit.service.fork(visit.caller, run_id, int(form["keep"]), options)
    except Conflict:
        if (await visit.service.started(visit.caller, fork_id)).forked_from != await visit.full_id(run_id):
            raise  # else the same form was sent twice
    return visit.redirect(visit.url("runs", await visit.full_id(fork_id)))
