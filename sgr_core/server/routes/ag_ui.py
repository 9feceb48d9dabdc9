"""The AG-UI route. A client sends the whole conversation each time, and gets one turn of a run as events."""

import json
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Response
from pydantic import ConfigDict, Field
from pydantic.alias_generators import to_camel

from sgr_core import events as ev
from sgr_core._text import Json, text_of
from sgr_core.errors import NotFound, UsageError
from sgr_core.runtime import ResumeOptions, RunHandle, RunOptions
from sgr_core.server.attachments import file_of
from sgr_core.server.auth import Caller, digest
from sgr_core.server.middleware import NEEDS_KEY, CallerDep, ServiceDep
from sgr_core.server.responses import Stream, run_headers
from sgr_core.server.routes.chat_history import cleaned, paired
from sgr_core.server.routes.waiting_runs import WaitingRun, awaiting_results
from sgr_core.server.schemas import STREAMS, Body, Items, Name
from sgr_core.server.service import Service
from sgr_core.server.streams import rendered
from sgr_core.streaming import AGUIStreamingGenerator
from sgr_core.streaming.pending import parse_public_id
from sgr_core.streaming.turn import Turn

router = APIRouter(dependencies=NEEDS_KEY)


class AGUIBody(Body):
    model_config = ConfigDict(extra="ignore", alias_generator=to_camel, validate_by_name=True)


class AGUIFunction(AGUIBody):
    name: str
    arguments: str


class AGUIToolCall(AGUIBody):
    id: str
    function: AGUIFunction


class AGUIMessage(AGUIBody):
    role: Literal["user", "assistant", "system", "developer", "tool", "reasoning", "activity"]
    content: str | Items[Json] | Json | None = None
    tool_calls: Items[AGUIToolCall] | None = None
    tool_call_id: str = ""
    error: str | None = None


class AGUIContext(AGUIBody):
    description: str
    value: str


class AGUIResumeEntry(AGUIBody):
    interrupt_id: str
    status: Literal["resolved", "cancelled"]
    payload: Any = None


class RunAgentInput(AGUIBody):
    thread_id: Name
    run_id: Annotated[str, Field(min_length=1, max_length=1000)]
    """With the `threadId`, it names the run. Sending both again returns or continues that run."""
    messages: Items[AGUIMessage]
    tools: Items[Json] | None = None
    context: Items[AGUIContext] | None = None
    """It is shown to the model, as `state` is."""
    state: Any = None
    forwarded_props: Any = None
    """If it is an object, it is the run's `context`."""
    resume: Items[AGUIResumeEntry] | None = None


@router.post("/agents/{name}/ag-ui", tags=["agents"], response_class=Response, responses=STREAMS)
async def run_ag_ui(name: str, body: RunAgentInput, service: ServiceDep, caller: CallerDep) -> Response:
    """Run an agent, or go on with the run that `resume` or a tool's result answers, and stream AG-UI events."""
    generator = AGUIStreamingGenerator(body.thread_id, body.run_id)
    run = await _start_or_resume(service, caller, name, body, generator.turn)
    started, _ = await service.supervisor.definition_of(run.run_id)
    pieces = rendered(service, run, started, generator)
    return Stream(pieces, service.config.server.keep_alive_seconds, run_headers(run.run_id, name))


async def _start_or_resume(
    service: Service, caller: Caller, name: str, body: RunAgentInput, turn: Turn
) -> RunHandle:
    if body.resume:
        if not (waiting := await WaitingRun.that_asked(service, caller, name, body.resume[0].interrupt_id)):
            raise NotFound(f"{name} has no interrupt {body.resume[0].interrupt_id!r}")
        return await waiting.resume(service, caller, _decisions(body.resume, waiting), turn)
    messages = [_chat_message(each) for each in body.messages if each.role not in ("reasoning", "activity")]
    if waiting := await awaiting_results(service, caller, name, messages):
        return await waiting.resume(service, caller, waiting.read(messages, caller), turn)
    options = RunOptions(
        messages=cleaned(paired([*_context_messages(body), *messages])),
        run_id=digest(json.dumps([name, body.thread_id, body.run_id]))[:20],
        client_tools=body.tools,
        context=body.forwarded_props if isinstance(body.forwarded_props, dict) else None,
    )
    return await service.start(caller, name, None, options)


def _decisions(entries: list[AGUIResumeEntry], waiting: WaitingRun) -> ResumeOptions:
    approvals, answers = {}, {}
    for entry in entries:
        pending_id, _ = parse_public_id(entry.interrupt_id) or ("", "")
        if not (item := waiting.state.asked.get(pending_id)):
            raise NotFound(f"run {waiting.stopped.run_id} has no interrupt {entry.interrupt_id!r}")
        approved, text = _decision(entry, item)
        if approved is not None:
            approvals[item.id] = approved
        if text:
            answers[item.id] = text
    return ResumeOptions(approvals=approvals, answers=answers)


def _decision(entry: AGUIResumeEntry, item: ev.Pending) -> tuple[bool | None, str | None]:
    """Return the yes or no and the text that an `entry` gives."""
    if item.kind == "clarification":
        if entry.status == "cancelled":
            return None, "(The user chose not to answer.)"
        if isinstance(entry.payload, str) and entry.payload.strip():
            return None, entry.payload
        raise UsageError("the payload for a question should be the answer, as text")
    match entry.payload if entry.status == "resolved" else False:
        case bool(approved):
            return approved, None
        case {"approved": bool(approved), **rest} if rest.keys() <= {"reason"}:
            return approved, None if approved else str(rest.get("reason") or "")
    raise UsageError('the payload for a call should be {"approved": true or false}, and may have a "reason"')


def _context_messages(body: RunAgentInput) -> list[Json]:
    lines = [f"{each.description}: {each.value}" for each in body.context or ()]
    if body.state:
        lines.append(f"Its state: {json.dumps(body.state, ensure_ascii=False)}")
    text = "\n".join(["Context from the user's application:", *lines])
    return [{"role": "system", "content": text}] if lines else []


def _chat_message(message: AGUIMessage) -> Json:
    if isinstance(message.content, dict):
        raise UsageError(f"the content of a {message.role} message should be text or a list of parts")
    content = list(map(_part, message.content)) if isinstance(message.content, list) else message.content
    if message.role == "tool":
        content = f"Error: {message.error}\n{text_of(content)}".strip() if message.error else content or ""
        return {"role": "tool", "tool_call_id": message.tool_call_id, "content": content}
    calls = [{"type": "function", **call.model_dump()} for call in message.tool_calls or ()]
    return {"role": message.role, "content": content, "tool_calls": calls}


def _part(part: Json) -> Json:
    metadata = part.get("metadata")
    name = part.get("filename") or (metadata.get("filename") if isinstance(metadata, dict) else None)
    match part:
        case {"type": "text", "text": str(text)}:
            return {"type": "text", "text": text}
        case {"type": "image", "source": {"type": "url", "value": str(url)}}:
            return {"type": "image_url", "image_url": {"url": url}}
        case {
            "type": "image" | "document",
            "source": {"type": "data", "value": str(data), "mimeType": str(kind)},
        } | {"type": "binary", "data": str(data), "mimeType": str(kind)}:
            return {"type": "file", "file": {"filename": name, "file_data": file_of(None, data, kind).url}}
    raise UsageError("a content part should be text, an image, or a document whose source is its data")
