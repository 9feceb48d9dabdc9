"""The REST API for runs, workflows and threads."""

import contextlib
from collections.abc import AsyncGenerator
from typing import Annotated, Any

from fastapi import APIRouter, Header, Query, Response
from fastapi.sse import format_sse_event
from pydantic_core import to_json

from sgr_core import events as ev
from sgr_core.errors import NotFound, SgrError, UsageError
from sgr_core.journal import RunInfo
from sgr_core.journal.exchanges import input_messages
from sgr_core.runtime import ForkOptions, ResumeOptions, RunHandle
from sgr_core.server.auth import Caller
from sgr_core.server.middleware import NEEDS_KEY, CallerDep, ServiceDep
from sgr_core.server.responses import Stream, json_reply, run_headers
from sgr_core.server.schemas import (
    MAX_NUMBER,
    STREAMS,
    AgentBody,
    Before,
    Deleted,
    ForkBody,
    IdempotencyKey,
    Limit,
    Named,
    Page,
    ResumeBody,
    StartBody,
    ThreadMessage,
    Wait,
    WorkflowBody,
    files_of,
)
from sgr_core.server.service import Service
from sgr_core.state import RunResult, State

router = APIRouter(dependencies=NEEDS_KEY)
_RESULT: dict[str, Any] = {"response_model": RunResult, "responses": {202: {"model": RunResult}}}
_EVENTS: dict[str, Any] = {"response_class": Response, "responses": STREAMS}
# The fields of events that reveal how an agent is configured.
_DEFINITION = {"definition", "team", "options", "overrides", "tools", "instructions", "hidden", "response"}


@router.post("/agents/{name}/run", tags=["agents"], **_RESULT)
async def run_agent(
    name: str,
    body: AgentBody,
    service: ServiceDep,
    caller: CallerDep,
    idempotency_key: IdempotencyKey = None,
    wait: Wait = True,
) -> Response:
    """Run an agent until it ends or waits. The result's `status` says which; a failed run is a 200 too."""
    run = await service.start(caller, name, body.prompt, _options(body, idempotency_key))
    return await _result(service, run, wait)


@router.post("/agents/{name}/stream", tags=["agents"], **_EVENTS)
async def stream_agent(
    name: str, body: AgentBody, service: ServiceDep, caller: CallerDep, idempotency_key: IdempotencyKey = None
) -> Response:
    """Run an agent, and stream its events, followed by one event named `result`."""
    run = await service.start(caller, name, body.prompt, _options(body, idempotency_key))
    frames = _sse_events(service, caller, run, run.after, is_starter=True)
    return Stream(frames, service.config.server.keep_alive_seconds, run_headers(run.run_id, name))


@router.get("/workflows", tags=["workflows"])
async def list_workflows(service: ServiceDep) -> Page[Named]:
    found = service.config.workflows.items()
    return Page(data=[Named(name=name, description=each.description) for name, each in found])


@router.post("/workflows/{name}/run", tags=["workflows"], **_RESULT)
async def run_workflow(
    name: str,
    service: ServiceDep,
    caller: CallerDep,
    body: WorkflowBody | None = None,
    idempotency_key: IdempotencyKey = None,
    wait: Wait = True,
) -> Response:
    body = body or WorkflowBody()
    run = await service.start_workflow(caller, name, body.input, _options(body, idempotency_key))
    return await _result(service, run, wait)


@router.get("/runs", tags=["runs"])
async def list_runs(
    service: ServiceDep,
    caller: CallerDep,
    name: str | None = None,
    status: ev.Status | None = None,
    thread_id: str | None = None,
    resource_id: str | None = None,
    limit: Limit = 50,
    before: Before = None,
) -> Page[RunInfo]:
    """List the runs that match the filters, newest first."""
    filters = {"name": name, "status": status, "thread_id": thread_id}
    found = await service.journal.runs(limit + 1, before, resource_id=caller.owner(resource_id), **filters)
    await service.supervisor.update_running(found)
    return page_of(found, limit)


@router.get("/runs/{run_id}", tags=["runs"], response_model=RunResult)
async def get_run(run_id: str, service: ServiceDep, caller: CallerDep) -> Response:
    """Return a run's result so far."""
    return json_reply(await service.supervisor.result(await service.state(caller, run_id)))


@router.get(
    "/runs/{run_id}/events",
    tags=["runs"],
    response_class=Response,
    responses=STREAMS | {204: {"description": "The reader has had the run's last event"}},
)
async def follow_run(
    run_id: str,
    service: ServiceDep,
    caller: CallerDep,
    last_event_id: Annotated[int | None, Header(ge=0, le=MAX_NUMBER)] = None,
    after: Annotated[int, Query(ge=0, le=MAX_NUMBER, description="In place of `Last-Event-ID`.")] = 0,
) -> Response:
    """Stream a run's past events and then its live ones, until it ends or waits."""
    run_id = (await service.started(caller, run_id)).run_id
    if after := after if last_event_id is None else last_event_id:
        if not (had := await service.journal.read(run_id, after - 1, limit=2)):
            raise UsageError(f"run {run_id} has no event {after}")
        if len(had) == 1 and isinstance(had[0], ev.RunStopped):
            return Response(status_code=204)  # it tells a browser's EventSource to stop reconnecting
    frames = _sse_events(service, caller, await service.runtime.attach(run_id), after, is_starter=False)
    return Stream(frames, service.config.server.keep_alive_seconds, run_headers(run_id))


@router.post("/runs/{run_id}/resume", tags=["runs"], **_RESULT)
async def resume_run(
    run_id: str, service: ServiceDep, caller: CallerDep, body: ResumeBody | None = None, wait: Wait = True
) -> Response:
    """Decide what a run waits for, or try a failed one again."""
    body = body or ResumeBody()
    options = ResumeOptions(approvals=body.approvals, answers=body.answers, take_over=body.take_over)
    return await _result(service, await service.resume(caller, run_id, options), wait)


@router.post("/runs/{run_id}/cancel", tags=["runs"], response_model=RunResult)
async def cancel_run(run_id: str, service: ServiceDep, caller: CallerDep) -> Response:
    return json_reply((await service.cancel(caller, run_id)).result())


@router.post("/runs/{run_id}/fork", tags=["runs"], **_RESULT)
async def fork_run(
    run_id: str,
    service: ServiceDep,
    caller: CallerDep,
    body: ForkBody | None = None,
    idempotency_key: IdempotencyKey = None,
    wait: Wait = True,
) -> Response:
    """Start a new run from a copy of this run's first steps."""
    body = body or ForkBody()
    options = ForkOptions(
        new_run_id=_run_id(body.new_run_id, idempotency_key),
        model=body.model,
        current_config=body.current_config,
    )
    return await _result(service, await service.fork(caller, run_id, body.step, options), wait)


@router.delete("/runs/{run_id}", tags=["runs"])
async def delete_run(run_id: str, service: ServiceDep, caller: CallerDep) -> Deleted:
    """Cancel a run if it has not ended, and erase it with its children, its logs and its messages in later runs."""
    await service.delete(caller, run_id)
    return Deleted(deleted=1)


@router.delete("/resources/{resource_id:path}", tags=["runs"])
async def forget_resource(resource_id: str, service: ServiceDep, caller: CallerDep) -> Deleted:
    """Erase all that an owner has."""
    return Deleted(deleted=await service.forget(caller, resource_id))


@router.get("/threads", tags=["threads"])
async def list_threads(
    service: ServiceDep,
    caller: CallerDep,
    resource_id: str | None = None,
    limit: Limit = 50,
    before: Before = None,
) -> Page[RunInfo]:
    """List the latest run of each thread, newest first."""
    return page_of(await service.journal.threads(caller.owner(resource_id), limit + 1, before), limit)


@router.get("/threads/{thread_id:path}/messages", tags=["threads"])
async def read_thread(
    thread_id: str,
    service: ServiceDep,
    caller: CallerDep,
    resource_id: str | None = None,
    limit: Limit = 50,
    before: Before = None,
) -> Page[ThreadMessage]:
    """List the messages of a thread's latest `limit` runs, oldest first. The next page has earlier ones."""
    await get_thread(thread_id, service, caller, resource_id)
    journal, owner, messages = service.journal, caller.owner(resource_id), list[ThreadMessage]()
    page = page_of(await journal.runs(limit + 1, before, thread_id=thread_id, resource_id=owner), limit)
    for info in reversed(page.data):
        state = State.of(await journal.read(info.run_id))
        turns = [(message["role"], message.get("content")) for message in input_messages(state.started)]
        if isinstance(state.last, ev.RunCompleted):
            turns.append(("assistant", state.last.answer))
        messages += [
            ThreadMessage(run_id=info.run_id, resource_id=info.resource_id, role=role, content=content)
            for role, content in turns
        ]
    return Page(data=messages, next=page.next)


@router.get("/threads/{thread_id:path}", tags=["threads"])
async def get_thread(
    thread_id: str, service: ServiceDep, caller: CallerDep, resource_id: str | None = None
) -> RunInfo:
    """Return the thread's latest run."""
    if found := await service.journal.runs(1, thread_id=thread_id, resource_id=caller.owner(resource_id)):
        return found[0]
    raise NotFound(f"no thread {thread_id!r}")


def page_of(found: list[RunInfo], limit: int) -> Page[RunInfo]:
    """Make a page of `limit` runs. Fetch one more into `found`, which shows whether there is a next page."""
    return Page(data=found[:limit], next=found[limit - 1].num if found[limit:] else None)


def _options(body: StartBody, key: str | None) -> Any:
    options = {name: value for name, value in body if name not in ("prompt", "input")}
    if isinstance(body, AgentBody):
        options["files"] = files_of(body.files)
    return options | {"run_id": _run_id(body.run_id, key)}


def _run_id(run_id: str | None, key: str | None) -> str | None:
    if run_id and key and run_id != key:
        raise UsageError("the body and Idempotency-Key both name the run; give one of them")
    return run_id or key


async def _result(service: Service, run: RunHandle, wait: bool) -> Response:
    state = State.of(await (service.wait(run) if wait else service.journal.read(run.run_id)))
    return json_reply(state.result(), 202 if state.status == "running" else 200, run_headers(run.run_id))


async def _sse_events(
    service: Service, caller: Caller, run: RunHandle, after: int, is_starter: bool
) -> AsyncGenerator[bytes]:
    """Yield the events of `run` as SSE. Only its own stored events have an id, from which a reader can resume."""
    hidden, last = None if caller.sees_definitions else _DEFINITION, after
    try:
        async with contextlib.aclosing(run.events(after)) as events:
            async for event in events:
                has_id = event.seq and event.run_id == run.run_id
                last = event.seq if has_id else last
                data = event.model_dump_json(exclude=hidden)
                yield format_sse_event(data_str=data, event=event.type, id=str(last) if has_id else None)
        if is_starter:
            result = State.of(await service.journal.read(run.run_id, limit=last)).result()
            data = to_json({"type": "result", **dict(result)}, inf_nan_mode="null").decode()
            yield format_sse_event(data_str=data, event="result")
    except SgrError as error:
        failure = {"type": "error", "run_id": run.run_id, "message": service.disconnect_reason(error)}
        yield format_sse_event(data_str=to_json(failure).decode(), event="error")
