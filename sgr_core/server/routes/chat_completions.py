"""The OpenAI-compatible API, in which every agent is a model."""

import contextlib
import time
from collections.abc import Sequence

from fastapi import APIRouter, Request, Response

from sgr_core import events as ev
from sgr_core._text import Json
from sgr_core.builder.specs import agents_of, find_agent
from sgr_core.errors import NotFound, UsageError
from sgr_core.hooks import contained
from sgr_core.runtime import RunHandle, RunOptions
from sgr_core.server.auth import Caller
from sgr_core.server.middleware import NEEDS_KEY, CallerDep, ServiceDep
from sgr_core.server.responses import SSE, Stream, json_reply, run_failure_reply, run_headers
from sgr_core.server.routes.chat_history import cleaned
from sgr_core.server.routes.chat_options import refuse_unsupported, token_limit, tool_options
from sgr_core.server.routes.open_webui_tasks import answer_task, looks_like_task
from sgr_core.server.routes.waiting_runs import WaitingRun, find_waiting_run
from sgr_core.server.schemas import STREAMS, ChatBody, IdempotencyKey
from sgr_core.server.service import Service
from sgr_core.server.streams import rendered
from sgr_core.state import State
from sgr_core.streaming import BaseStreamingGenerator
from sgr_core.streaming.openai_chunks import chat_tool_calls, steps_text
from sgr_core.streaming.pending import waiting_text
from sgr_core.streaming.turn import Turn, TurnGenerator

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
    """Run the agent that `model` names, or go on with the run that the last messages answer."""
    agents = agents_of(service.config)
    name = body.model or (_LEGACY_DEFAULT_AGENT if _LEGACY_DEFAULT_AGENT in agents else next(iter(agents)))
    # OpenAI's clients always name a model, and leave `stream` out to mean no. sgr-agent-core's meant yes.
    streams = body.stream
    if streams is None:
        streams = not body.model or SSE in http.headers.get("accept", "")
    turn = Turn(name, bool((body.stream_options or {}).get("include_usage")), caller.may_approve)
    turn.parallel_calls = body.parallel_tool_calls is not False
    options = _options(body, idempotency_key)
    if name not in agents:
        with contextlib.suppress(NotFound):
            named = WaitingRun.open_in(await service.state(caller, name))
            return await reply_to(service, caller, named, body.messages, turn, streams)
        find_agent(service.config, name)
    # A background task of Open WebUI quotes the chat, run ids included, but answers no question in it.
    if not streams and looks_like_task(body.messages, http.headers):
        if done := await answer_task(service, caller, name, options):
            return json_reply(_completion([done], turn))
    elif waiting := await find_waiting_run(service, caller, name, body.messages, options):
        return await reply_to(service, caller, waiting, body.messages, turn, streams)
    options |= token_limit(service.config, name, body.max_completion_tokens or body.max_tokens)
    return await _reply(service, await service.start(caller, name, None, options), turn, streams)


def _options(body: ChatBody, key: str | None) -> RunOptions:
    refuse_unsupported(**body.model_dump(include={"audio", "functions", "logit_bias", "logprobs", "stop"}))
    refuse_unsupported(web_search_options=body.web_search_options is not None)
    if body.n not in (None, 1):
        raise UsageError("a run has one answer, so `n` can only be 1")
    return tool_options(body.tools, body.tool_choice, body.response_format) | RunOptions(
        messages=cleaned(body.messages),
        run_id=key,
        thread_id=body.thread_id,
        resource_id=body.resource_id,
        context=body.context,
        temperature=body.temperature,
        top_p=body.top_p,
    )


async def reply_to(
    service: Service, caller: Caller, waiting: WaitingRun, messages: list[Json], turn: Turn, streams: bool
) -> Response:
    """Give the end of the `messages` to the `waiting` run, and reply with what it does next."""
    run = await waiting.resume(service, caller, waiting.read(messages, caller), turn)
    return await _reply(service, run, turn, streams)


async def _reply(service: Service, run: RunHandle, turn: Turn, streams: bool) -> Response:
    headers = run_headers(run.run_id, turn.model)
    if streams:
        started, agent = await service.supervisor.definition_of(run.run_id)
        if isinstance(generator := await contained(_made(agent.generator)), TurnGenerator):
            generator.turn = turn
        pieces = rendered(service, run, started, generator)
        return Stream(pieces, service.config.server.keep_alive_seconds, headers, generator.media_type)
    events = await service.wait(run)
    if isinstance(stopped := events[-1], ev.RunFailed | ev.RunCancelled):
        return run_failure_reply(stopped, headers)
    state = State.of(events)
    turn.learn(state.started)
    turn.sources = state.sources
    new_events = [event for event in events if event.seq > run.after or event is stopped]
    return json_reply(_completion(new_events, turn), 200, headers)


async def _made(kind: type[BaseStreamingGenerator]) -> BaseStreamingGenerator:
    return kind()


def _completion(events: Sequence[ev.Event], turn: Turn) -> Json:
    stopped, message = events[-1], Json(role="assistant")
    assert isinstance(stopped, ev.RunCompleted | ev.RunWaiting)
    if calls := chat_tool_calls(turn, stopped):
        message |= {"content": None, "tool_calls": calls}
    elif isinstance(stopped, ev.RunWaiting):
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
        "choices": [{"index": 0, "message": message, "finish_reason": "tool_calls" if calls else "stop"}],
        "usage": turn.usage(stopped.usage),
    }


def _thought(event: ev.Event) -> str:
    return f"{event.thought}\n" if isinstance(event, ev.ModelReplied) and event.thought else ""
