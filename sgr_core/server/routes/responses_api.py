"""OpenAI's Responses API. A response is one turn of a run: from its start, or from a wait, to its next stop."""

import json
import re
import uuid
from dataclasses import dataclass
from typing import Annotated

from fastapi import APIRouter, Query, Response

from sgr_core import events as ev
from sgr_core._text import Json, one_line
from sgr_core.builder.specs import find_agent
from sgr_core.errors import Conflict, NotFound, UsageError
from sgr_core.runtime import RunHandle, RunOptions
from sgr_core.server.auth import Caller
from sgr_core.server.middleware import NEEDS_KEY, CallerDep, ServiceDep
from sgr_core.server.responses import Stream, json_reply, run_failure_reply, run_headers
from sgr_core.server.routes.chat_history import cleaned, paired
from sgr_core.server.routes.chat_options import refuse_unsupported, token_limit, tool_options
from sgr_core.server.routes.responses_input import Conversation, InputItem, ResponsesBody, chat_messages
from sgr_core.server.routes.waiting_runs import WaitingRun, find_waiting_run
from sgr_core.server.schemas import MAX_NUMBER, STREAMS, IdempotencyKey
from sgr_core.server.service import Service
from sgr_core.server.streams import rendered
from sgr_core.state import State
from sgr_core.streaming.openai_responses import OpenAIResponsesGenerator
from sgr_core.streaming.pending import escaped, unescaped
from sgr_core.streaming.turn import Turn

router = APIRouter(prefix="/v1/responses", tags=["openai"], dependencies=NEEDS_KEY)
_RESPONSE_ID = re.compile(r"resp_(\d{1,9})_(.+)")  # the `seq` of the wait that it follows, and the run's id
_ITEM_ID = re.compile(r"(?:msg|fc)_\d{1,3}_(.+)")


@dataclass
class StoredTurn:
    """The turn of a run that follows the event at the position `after`. `events` are all the run's."""

    events: list[ev.Event]
    after: int

    @classmethod
    async def load(cls, service: Service, caller: Caller, response_id: str) -> "StoredTurn":
        missing = NotFound(f"no response {one_line(response_id)!r}")
        if not (found := _RESPONSE_ID.fullmatch(response_id)):
            raise missing
        try:
            events, after = await service.events(caller, unescaped(found[2])), int(found[1])
        except NotFound:
            raise missing from None
        if after >= len(events) or (after and not isinstance(events[after - 1], ev.RunWaiting)):
            raise missing
        return cls(events, after)

    @classmethod
    async def following(cls, service: Service, run_id: str, after: int) -> "StoredTurn":
        """Return the turn after a wait or, if the run is still at that wait, the turn that led to it."""
        events = await service.journal.read(run_id)
        if after == len(events):
            after = max((event.seq for event in events[:-1] if isinstance(event, ev.RunWaiting)), default=0)
        return cls(events, after)

    @property
    def started(self) -> ev.RunStarted:
        return State.of(self.events[:1]).started

    @property
    def own_events(self) -> list[ev.Event]:
        """The turn's events, less the run's first. A failure that the run went on from does not end it."""
        found = []
        for event in self.events[max(self.after, 1) :]:
            if not isinstance(event, ev.RunFailed) or event is self.events[-1]:
                found.append(event)
                if isinstance(event, ev.RunStopped):
                    break
        return found

    @property
    def stopped(self) -> ev.Event | None:
        return next((event for event in self.own_events[-1:] if isinstance(event, ev.RunStopped)), None)

    def generator(self, caller: Caller, fields: Json, starting_after: int = -1) -> OpenAIResponsesGenerator:
        before = State.of(self.events[: max(self.after, 1)])
        turn = Turn(may_approve=caller.may_approve, sources=before.sources)
        if isinstance(before.last, ev.RunWaiting):
            turn.spent = before.last.usage
        return _generator(self.started, self.after, turn, fields, starting_after)

    def response(self, caller: Caller, fields: Json | None = None) -> Json:
        generator = self.generator(caller, fields or {})
        for event in (self.started, *self.own_events):
            list(generator.render(event))
        return generator.response

    async def stream(
        self, service: Service, caller: Caller, fields: Json, starting_after: int = -1
    ) -> Response:
        """Stream the turn without token deltas, so that its events are numbered alike for every reader."""
        run = await service.runtime.attach(self.started.run_id)
        run.after, generator = len(self.events), self.generator(caller, fields, starting_after)
        pieces = rendered(service, run, self.started, generator, self.own_events, deltas=False)
        return Stream(
            pieces, service.config.server.keep_alive_seconds, run_headers(run.run_id, self.started.name)
        )


def _generator(
    started: ev.RunStarted, after: int, turn: Turn, fields: Json, starting_after: int = -1
) -> OpenAIResponsesGenerator:
    tools = json.loads(started.options.get("request_tools", "[]"))
    stored = {
        "tools": [{"type": "function", "strict": False, **tool} for tool in tools],
        "metadata": metadata if isinstance(metadata := started.context.get("metadata"), dict) else {},
        "conversation": started.thread_id and {"id": started.thread_id},
    }
    key = uuid.uuid4().hex if fields.get("store") is False else f"{after}_{escaped(started.run_id)}"
    generator = OpenAIResponsesGenerator(key, stored | fields, starting_after)
    generator.turn = turn
    turn.parallel_calls = generator.response["parallel_tool_calls"]
    return generator


@router.post("", responses=STREAMS)
async def create_response(
    body: ResponsesBody, service: ServiceDep, caller: CallerDep, idempotency_key: IdempotencyKey = None
) -> Response:
    """Run the agent that `model` names, or go on with the run that the input answers."""
    refuse_unsupported(**body.model_dump(include={"max_tool_calls", "top_logprobs", "prompt"}))
    if body.background and body.store is False:
        raise UsageError("a background response has to be stored")
    name, turn = find_agent(service.config, body.model).name, Turn(may_approve=caller.may_approve)
    messages = chat_messages(await _input_items(service, caller, body))
    options = _options(body, messages, idempotency_key) | token_limit(
        service.config, name, body.max_output_tokens
    )
    if body.previous_response_id:
        waiting = await _previous(service, caller, body.previous_response_id, name, options)
    else:
        waiting = await find_waiting_run(service, caller, name, messages, options)
    if waiting:
        run = await waiting.resume(service, caller, waiting.read(messages, caller), turn)
        after, is_new = waiting.stopped.seq, waiting.state.last is waiting.stopped
    else:
        run = await service.start(caller, name, None, options)
        after, is_new = 0, not idempotency_key
    return await _reply(service, caller, body, run, after, turn if is_new and run.after == after else None)


async def _reply(
    service: Service, caller: Caller, body: ResponsesBody, run: RunHandle, after: int, new_turn: Turn | None
) -> Response:
    """Reply with the turn that follows `after`. `new_turn` is given if this request began it."""
    echoed = {"background", "store", "instructions", "previous_response_id", "parallel_tool_calls"}
    fields = body.model_dump(
        include=echoed | {"temperature", "top_p", "max_output_tokens", "text", "tool_choice"},
        exclude_none=True,
    )
    headers = run_headers(run.run_id, body.model)
    if body.stream and new_turn and not body.background:
        started, _ = await service.supervisor.definition_of(run.run_id)
        pieces = rendered(service, run, started, _generator(started, after, new_turn, fields))
        return Stream(pieces, service.config.server.keep_alive_seconds, headers)
    if not (body.stream or body.background):
        await service.wait(run)
    stored = await StoredTurn.following(service, run.run_id, after)
    if body.stream:
        return await stored.stream(service, caller, fields)
    if not body.background and isinstance(stored.stopped, ev.RunFailed | ev.RunCancelled):
        return run_failure_reply(stored.stopped, headers)
    return json_reply(stored.response(caller, fields), 200, headers)


def _options(body: ResponsesBody, messages: list[Json], key: str | None) -> RunOptions:
    if body.conversation and body.previous_response_id:
        raise UsageError("give a conversation or a previous_response_id, not both")
    instructions = [{"role": "system", "content": body.instructions}] if body.instructions else []
    return tool_options(body.tools, body.tool_choice, body.text.format if body.text else None) | RunOptions(
        messages=cleaned(paired([*instructions, *messages])),
        run_id=key,
        thread_id=body.conversation.id if isinstance(body.conversation, Conversation) else body.conversation,
        resource_id=body.resource_id,
        context=(body.context or {}) | ({"metadata": body.metadata} if body.metadata else {}),
        temperature=body.temperature,
        top_p=body.top_p,
    )


async def _previous(
    service: Service, caller: Caller, response_id: str, agent: str, options: RunOptions
) -> WaitingRun | None:
    """Return the wait that the previous response ended in. If it completed the run, have `options` follow that."""
    previous = await StoredTurn.load(service, caller, response_id)
    started, stopped = previous.started, previous.stopped
    if isinstance(stopped, ev.RunWaiting):
        if started.name != agent:
            raise UsageError(
                f"the previous response waits for an answer to {started.name}; name that as the model"
            )
        return WaitingRun(State.of(previous.events), stopped)
    if not isinstance(stopped, ev.RunCompleted):
        raise Conflict("the previous response has not completed, so it cannot be continued")
    options["previous_run_id"] = started.run_id
    options["resource_id"] = options.get("resource_id") or started.resource_id
    return None


async def _input_items(service: Service, caller: Caller, body: ResponsesBody) -> list[InputItem]:
    """Return the input, with each reference replaced by the item that it names."""
    if isinstance(body.input, str):
        return [InputItem(role="user", content=body.input)]
    known: dict[str | None, InputItem] = {}
    for item in body.input:
        if item.is_reference and item.id not in known:
            if found := _ITEM_ID.fullmatch(item.id or ""):
                stored = await StoredTurn.load(service, caller, f"resp_{found[1]}")
                known |= {each["id"]: InputItem(**each) for each in stored.response(caller)["output"]}
            if item.id not in known:
                raise NotFound(f"no item {one_line(item.id or '')!r}")
    return [known[item.id] if item.is_reference else item for item in body.input]


@router.get("/{response_id}", responses=STREAMS)
async def get_response(
    response_id: str,
    service: ServiceDep,
    caller: CallerDep,
    stream: bool = False,
    starting_after: Annotated[int, Query(ge=-1, le=MAX_NUMBER)] = -1,
) -> Response:
    """Return a response as it stands, or stream it to its end."""
    stored = await StoredTurn.load(service, caller, response_id)
    if stream:
        return await stored.stream(service, caller, {}, starting_after)
    return json_reply(stored.response(caller), 200, run_headers(stored.started.run_id))


@router.post("/{response_id}/cancel")
async def cancel_response(response_id: str, service: ServiceDep, caller: CallerDep) -> Response:
    """Cancel the run of a response that is in progress, or that waits for an answer."""
    stored = await StoredTurn.load(service, caller, response_id)
    caller.require(caller.may_write, "cancel a run")
    if stored.stopped is None or stored.stopped is stored.events[-1]:
        await service.cancel(caller, stored.started.run_id)
    return await get_response(response_id, service, caller)


@router.delete("/{response_id}")
async def delete_response(response_id: str, service: ServiceDep, caller: CallerDep) -> Json:
    """Erase the response's run, and so the other responses of that run too."""
    await service.delete(caller, (await StoredTurn.load(service, caller, response_id)).started.run_id)
    return {"id": response_id, "object": "response.deleted", "deleted": True}
