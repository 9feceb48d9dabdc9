"""The page for chatting with an agent or trying a workflow. The URL names the thread, so the page keeps no state."""

import json
from typing import Any

from fastapi import Response

from sgr_core._text import MAX_DEPTH, nested_too_deep
from sgr_core.builder import specs
from sgr_core.errors import NotFound, UsageError
from sgr_core.runtime import RunOptions, new_id
from sgr_core.server.routes.rest import page_of
from sgr_core.server.schemas import Before
from sgr_core.server.studio.live import draft_of
from sgr_core.server.studio.page import Form, Visit, VisitDep, pages
from sgr_core.server.studio.waterfall import waterfall

TURNS = 20  # on a page of a thread
ROWS = 20  # of each turn's timeline
RECENT = 30  # threads, or runs of a workflow, to pick from
router = pages()


@router.get("/playground")
async def show_playground(
    visit: VisitDep,
    agent: str = "",
    workflow: str = "",
    thread: str = "",
    owner: str = "",
    run: str = "",
    before: Before = None,
) -> Response:
    service, config = visit.service, visit.service.config
    agents, earlier = specs.agents_of(config), None
    if workflow:
        recent = await visit.runs(RECENT, name=workflow, kind="workflow")
        run_ids = [await visit.full_id(run)] if run else []
    else:
        recent = await service.journal.threads(visit.caller.resource_id, RECENT)
        run_ids, earlier = await _thread(visit, thread, owner, before) if thread else ([], None)
    falls = [await waterfall(service.journal, run_id, ROWS) for run_id in run_ids]
    name = workflow or agent or (falls[-1].state.started.name if falls else next(iter(agents)))
    definition = (config.workflows if workflow else agents).get(name)
    if not (definition or falls):
        (specs.find_workflow if workflow else specs.find_agent)(
            config, name
        )  # raises, listing the known names
    return await visit.page(
        "playground",
        agents=list(agents),
        workflows=list(config.workflows),
        kind="workflow" if workflow else "agent",
        name=name,
        definition=definition,
        place={"thread": thread, "owner": owner},
        recent=recent,
        falls=falls,
        earlier=earlier,
        before=before,
        draft=draft_of(service, run_ids[-1] if run_ids else ""),
    )


async def _thread(visit: Visit, thread: str, owner: str, before: int | None) -> tuple[list[str], int | None]:
    """Return the ids of an owner's latest runs in `thread`, oldest first, and the cursor of the earlier page."""
    whose = visit.caller.owner(owner or None)
    page = page_of(await visit.runs(TURNS + 1, before, thread_id=thread, resource_id=whose), TURNS)
    run_ids = [info.run_id for info in reversed(page.data) if info.resource_id == whose]
    if not (run_ids or page.next):
        raise NotFound(f"no thread {thread!r}")
    return run_ids, page.next


@router.post("/playground")
async def send(visit: VisitDep, form: Form) -> Response:
    name, text, owner = form["name"], form["text"].strip(), form["owner"] or None
    context = _json(form["context"], "the context") if form["context"].strip() else None
    if not isinstance(context, dict | None):
        raise UsageError('the context should be a JSON object, such as {"org": "Acme"}')
    if form["kind"] == "workflow":
        given = _json(text, "the input") if _looks_like_json(text) else text or None
        run = await visit.service.start_workflow(visit.caller, name, given, {"context": context})
        return visit.redirect(visit.url("playground", workflow=name, run=run.run_id))
    thread = form["thread"] or new_id()
    options = RunOptions(thread_id=thread, resource_id=owner, context=context)
    await visit.service.start(visit.caller, name, text, options)
    return visit.redirect(visit.url("playground", agent=name, thread=thread, owner=owner))


def _looks_like_json(text: str) -> bool:
    """Tell JSON from a plain `text` such as `[urgent] Call Ann`."""
    return text.startswith("{") or (text.startswith("[") and text.endswith("]"))


def _json(text: str, what: str) -> Any:
    try:
        if not nested_too_deep(value := json.loads(text)):
            return value
    except ValueError as error:
        raise UsageError(f"{what} is not valid JSON: {error}") from None
    except RecursionError:
        pass
    raise UsageError(f"{what} is nested more than {MAX_DEPTH} levels deep")
