"""The OpenAI-compatible API, in which every agent is a model."""

import contextlib
import time
from collections.abc import Sequence

from fastapi import APIRouter, Request, Response

from sgr_core import events as ev
from sgr_core._text import Json
from sgr_core.builder.specs import agents_of, find_agent
from sgr_core.errors import Conflict, NotFound
from sgr_core.hooks import contained
from sgr_core.runtime import RunHandle, RunOptions
from sgr_core.server.auth import Caller
from sgr_core.server.middleware import NEEDS_KEY, CallerDep, ServiceDep
from sgr_core.server.responses import SSE, Stream, failure_reply, json_reply, run_headers
from sgr_core.server.routes.chat_history import WaitingRun, cleaned, question_in
from sgr_core.server.routes.open_webui_tasks import answer_task, looks_like_task
from sgr_core.server.schemas import STREAMS, ChatBody, IdempotencyKey
from sgr_core.server.service import Service
from sgr_core.server.streams import rendered
from sgr_core.state import State
from sgr_core.streaming import BaseStreamingGenerator, OpenAIStreamingGenerator
from sgr_core.streaming.openai_chunks import Turn, error_json, steps_text
from sgr_core.streaming.pending import waiting_text

router = APIRouter(prefix="/v1", tags=["openai"], dependencies=NEEDS_KEY)
_LEGACY_DEFAULT_AGENT = "sgr_tool_calling_agent"


@router.get("/models")
async def list_models(service: ServiceDep) -> Json:
    return {"object": "list", "data": [await get_model(name, service) for name in agents_of(service.config)]}


@router.get("/models/{name:path}")
async def get_model(name: str, service: ServiceDep) -> Json:
    about = find_agent(service.config, name).tree(service.config).get("description").value or ""
    return {
        "id": name,
        "object": "model",
        "created": service.started_at,
        "owned_by": "sgr-core",
        "description": about,
    }


@router.post("/chat/completions", responses=STREAMS)
async def chat_completion(
    body: ChatBody,
    http: Request,
    service: ServiceDep,
    caller: CallerDep,
    idempotency_key: IdempotencyKey = None,
) -> Response:
    """Run the agent that `model` names, or answer the question that its last reply asked."""
    agents = agents_of(service.config)
    name = body.model or (_LEGACY_DEFAULT_AGENT if _LEGACY_DEFAULT_AGENT in agents else next(iter(agents)))
    # OpenAI's clients always name a model, and leave `stream` out to mean no. sgr-agent-core's meant yes.
    streams = body.stream
    if streams is None:
        streams = not body.model or SSE in http.headers.get("accept", "")
    turn = Turn(name, bool((body.stream_options or {}).get("include_usage")), caller.may_approve)
    # A background task of Open WebUI quotes the chat, run ids included, but answers no question in it.
    may_be_task = not streams and looks_like_task(body.messages, http.headers)
    if not may_be_task and (
        question := await _find_waiting_run(service, caller, name, body, idempotency_key)
    ):
        return await reply_to(service, caller, question, body.messages, turn, streams)
    options = RunOptions(messages=cleaned(body.messages), run_id=idempotency_key, thread_id=body.thread_id)
    options |= RunOptions(resource_id=body.resource_id, context=body.context)
    options |= RunOptions(temperature=body.temperature, top_p=body.top_p)
    if may_be_task and (done := await answer_task(service, caller, name, options)):
        return json_reply(_completion([done], turn))
    return await _reply(service, await service.start(caller, name, None, options), turn, streams)


async def _find_waiting_run(
    service: Service, caller: Caller, name: str, body: ChatBody, key: str | None
) -> WaitingRun | None:
    if name not in agents_of(service.config):
        with contextlib.suppress(NotFound):
            return WaitingRun.open_in(await service.state(caller, name))
        find_agent(service.config, name)
    if question := await question_in(service, caller, name, body.messages):
        return question
    if body.thread_id:
        owner = caller.owner(body.resource_id)
        for latest in await service.journal.runs(1, thread_id=body.thread_id, resource_id=owner):
            is_retry = key and latest.run_id == caller.run_id(key)
            if (latest.status, latest.name, latest.resource_id) == ("waiting", name, owner) and not is_retry:
                with contextlib.suppress(Conflict):
                    return WaitingRun.open_in(await service.state(caller, latest.run_id))
    return None


async def reply_to(
    service: Service, caller: Caller, question: WaitingRun, messages: list[Json], turn: Turn, streams: bool
) -> Response:
    """Give the last of the `messages` to the run that asked `question`, and reply with what it does next."""
    turn.model = question.state.started.name
    turn.spent, turn.sources = question.stopped.usage, question.state.sources
    return await _reply(service, await question.answer(service, caller, messages), turn, streams)


async def _reply(service: Service, run: RunHandle, turn: Turn, streams: bool) -> Response:
    headers = run_headers(run.run_id, turn.model)
    if streams:
        started, agent = await service.supervisor.definition_of(run.run_id)
        if isinstance(generator := await contained(_made(agent.generator)), OpenAIStreamingGenerator):
            generator.turn = turn
        pieces = rendered(service, run, started, generator)
        return Stream(pieces, service.config.server.keep_alive_seconds, headers, generator.media_type)
    events = await service.wait(run)
    if isinstance(stopped := events[-1], ev.RunFailed | ev.RunCancelled):
        status = 409 if isinstance(stopped, ev.RunCancelled) else 422 if stopped.final else 502
        return failure_reply(status, error_json(stopped), headers)
    turn.sources = State.of(events).sources
    new_events = [event for event in events if event.seq > run.after or event is stopped]
    return json_reply(_completion(new_events, turn), 200, headers)


async def _made(kind: type[BaseStreamingGenerator]) -> BaseStreamingGenerator:
    return kind()


def _completion(events: Sequence[ev.Event], turn: Turn) -> Json:
    stopped, message = events[-1], Json(role="assistant")
    assert isinstance(stopped, ev.RunCompleted | ev.RunWaiting)
    if isinstance(stopped, ev.RunWaiting):
        message["content"] = waiting_text(stopped, turn.may_approve)
    else:
        message |= {"content": stopped.answer} | turn.citations(stopped.answer)
    if steps := "".join(_thought(event) + steps_text(event) for event in events):
        message["reasoning_content"] = steps
    return {
        "id": stopped.run_id,
        "object": "chat.completion",
        "created": int(time.time()),
        "model": turn.model,
        "choices": [{"index": 0, "message": message, "finish_reason": "stop"}],
        "usage": turn.usage(stopped.usage),
    }


def _thought(event: ev.Event) -> str:
    return f"{event.thought}\n" if isinstance(event, ev.ModelReplied) and event.thought else ""
