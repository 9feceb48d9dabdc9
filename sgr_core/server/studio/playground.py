"""The page for chatting with an agent or trying a workflow. The URL names the thread, so the page keeps no state."""

from typing import Literal

from fastapi import Response

from sgr_core.builder import specs
from sgr_core.errors import NotFound, UsageError
from sgr_core.runtime import RunOptions, WorkflowOptions, new_id, parse_json, workflow_input
from sgr_core.server.routes.rest import page_of
from sgr_core.server.schemas import Before
from sgr_core.server.studio.decisions import open_items
from sgr_core.server.studio.files import uploads
from sgr_core.server.studio.live import draft_of
from sgr_core.server.studio.page import Form, Visit, VisitDep, pages
from sgr_core.server.studio.waterfall import waterfall

TURNS = 20  # on a page of a thread
ROWS = 20  # of each turn's timeline
RECENT = 30  # threads, or runs of a workflow, to pick from
_FORMATS: dict[str, Literal["text", "json"]] = {"text": "text", "json": "json"}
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
    if thread and not (owner or visit.caller.resource_id) and (owner := await _only_owner(visit, thread)):
        return visit.redirect(visit.url("playground", agent=agent, thread=thread, owner=owner))
    if workflow:
        recent = await visit.runs(RECENT, name=workflow, kind="workflow")
        titles = [info.title for info in recent]
        run_ids = [run] if run else []
    else:
        recent = await service.journal.threads(visit.caller.resource_id, RECENT)
        titles = await service.journal.thread_titles(recent)
        run_ids, earlier = await _thread(visit, thread, owner, before) if thread else ([], None)
    falls = [await waterfall(visit, run_id, ROWS) for run_id in run_ids]
    following = next((fall.line.run_id for fall in reversed(falls) if fall.line.is_running), "")
    name = workflow or agent or (falls[-1].state.started.name if falls else next(iter(agents)))
    last = falls[-1].state.started if falls else None
    is_workflow = bool(
        workflow or (last and last.name == name and last.kind == "workflow")
    )  # it may have a thread
    definition = (config.workflows if is_workflow else agents).get(name)
    if not (definition or falls):
        find = specs.find_workflow if workflow else specs.find_agent
        find(config, name)  # it raises, and lists the known names
    return await visit.page(
        "playground",
        agents=list(agents),
        workflows=list(config.workflows),
        kind="workflow" if is_workflow else "agent",
        lists_threads=not workflow,
        name=name,
        definition=definition,
        place={"thread": thread, "owner": owner},
        recent=list(zip(recent, titles, strict=True)),
        falls=falls,
        earlier=earlier,
        before=before,
        following=following,
        draft=draft_of(service, following),
        items={fall.line.run_id: await open_items(visit, fall.state) for fall in falls},
    )


async def _thread(visit: Visit, thread: str, owner: str, before: int | None) -> tuple[list[str], int | None]:
    """Return the ids of an owner's latest runs in `thread`, oldest first, and the cursor of the earlier page."""
    whose = visit.caller.owner(owner or None)
    page = page_of(await visit.runs(TURNS + 1, before, thread_id=thread, resource_id=whose), TURNS)
    run_ids = [info.run_id for info in reversed(page.data) if info.resource_id == whose]
    if not (run_ids or page.next):
        raise NotFound(f"no thread {thread!r}")
    return run_ids, page.next


async def _only_owner(visit: Visit, thread: str) -> str:
    """Return whose `thread` is meant by an address that names no owner. It is empty for a thread that has none."""
    owners = {info.resource_id or "" for info in await visit.runs(1000, thread_id=thread)}
    if "" not in owners and len(owners) > 1:
        raise NotFound(
            f"several owners have a thread {thread!r}; open one of them from the playground's list"
        )
    return min(owners, default="")


@router.post("/playground")
async def send(visit: VisitDep, form: Form) -> Response:
    """Start a run. Its id is the form's `once`, so a form that is sent twice starts one run."""
    name, text, run_id = form["name"], form["text"].strip(), form["once"] or new_id()
    context = parse_json(form["context"], "the context") if form["context"].strip() else None
    if not isinstance(context, dict | None):
        raise UsageError('the context should be a JSON object, such as {"org": "Acme"}')
    owner = visit.caller.owner(form["owner"] or None)
    if form["kind"] == "workflow":
        given = workflow_input(text, _FORMATS.get(form["format"], "auto")) if text else None
        thread = form["thread"] or None
        place = WorkflowOptions(run_id=run_id, thread_id=thread, resource_id=owner, context=context)
        run = await visit.service.start_workflow(visit.caller, name, given, place)
        query = {"thread": thread, "owner": owner} if thread else {"workflow": name, "run": run.run_id}
        return visit.redirect(visit.url("playground", **query))
    thread = form["thread"] or run_id
    options = RunOptions(run_id=run_id, thread_id=thread, resource_id=owner, context=context)
    options["files"] = await uploads(visit.request)
    await visit.service.start(visit.caller, name, text, options)
    return visit.redirect(visit.url("playground", agent=name, thread=thread, owner=owner))
