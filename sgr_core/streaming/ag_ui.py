"""Renders one turn of a run as AG-UI events."""

import json
import uuid
from collections.abc import Iterator

from pydantic_core import to_json

from sgr_core import events as ev
from sgr_core._text import Json
from sgr_core.streaming.pending import public_id
from sgr_core.streaming.plain_text import pending_text
from sgr_core.streaming.turn import TurnGenerator

_REASONS = {"approval": "confirmation", "clarification": "input_required", "in_doubt": "confirmation"}
_DECISION_SCHEMA = {
    "type": "object",
    "properties": {"approved": {"type": "boolean"}, "reason": {"type": "string"}},
    "required": ["approved"],
}


class AGUIStreamingGenerator(TurnGenerator):
    """The agent's own calls come with their results. A run that waits for a person ends in interrupts.

    Args:
        thread_id: The `threadId` of the events. By default the run's id.
        run_id: Their `runId`, with the same default.
    """

    name = "ag_ui"

    def __init__(self, thread_id: str = "", run_id: str = "") -> None:
        self._ids = {"threadId": thread_id, "runId": run_id}
        self._text_id = self._reasoning_id = ""  # of the messages that are open

    def opening(self) -> Iterator[str]:
        self._ids = {key: value or self._run_id for key, value in self._ids.items()}
        yield _event("RUN_STARTED", **self._ids)

    def answer(self, text: str) -> Iterator[str]:
        if not text:
            return
        if not self._text_id:
            yield from self._close_messages()
            self._text_id = uuid.uuid4().hex
            yield _event("TEXT_MESSAGE_START", messageId=self._text_id, role="assistant")
        yield _event("TEXT_MESSAGE_CONTENT", messageId=self._text_id, delta=text)

    def reasoning(self, text: str) -> Iterator[str]:
        if not self._reasoning_id:
            self._reasoning_id = uuid.uuid4().hex
            yield _event("REASONING_START", messageId=self._reasoning_id)
            yield _event("REASONING_MESSAGE_START", messageId=self._reasoning_id, role="reasoning")
        yield _event("REASONING_MESSAGE_CONTENT", messageId=self._reasoning_id, delta=text)

    def steps(self, event: ev.Event) -> Iterator[str]:
        if isinstance(event, ev.HandedOff) and event.run_id == self._run_id:
            yield from self._close_messages()
            yield _event("CUSTOM", name="handoff", value={"agent": event.agent})
        if not (isinstance(event, ev.ToolStarted | ev.ToolFinished) and self.is_shown(event)):
            return
        key = event.run_id, event.call_id
        # It is sent back in the history, where providers take only short and plain ids.
        call_id = f"step_{uuid.uuid5(uuid.NAMESPACE_OID, str(key)).hex}"
        if key not in self.turn.started_calls:
            self.turn.started_calls.add(key)
            arguments = json.dumps(self.turn.arguments.pop(key, {}), ensure_ascii=False)
            yield from self._call(call_id, event.tool, arguments)
        if isinstance(event, ev.ToolFinished):
            result = {"toolCallId": call_id, "content": event.content, "role": "tool"}
            yield _event("TOOL_CALL_RESULT", messageId=f"result_{call_id}", **result)

    def closing(self, event: ev.RunCompleted | ev.RunWaiting, rest: str) -> Iterator[str]:
        ending: Json = {}
        if calls := self.turn.tool_calls(event):
            for call in calls:
                yield from self._call(call["id"], call["name"], call["arguments"])
            ending["outcome"] = {"type": "success", "pendingToolCallIds": [call["id"] for call in calls]}
        elif isinstance(event, ev.RunWaiting):
            interrupts = [_interrupt(item, event.run_id) for item in event.pending]
            ending["outcome"] = {"type": "interrupt", "interrupts": interrupts}
        else:
            yield from self.answer(rest)
            ending = {"outcome": {"type": "success"}} | (
                {} if event.output is None else {"result": event.output}
            )
        yield from self._close_messages()
        tokens = self.turn.tokens(event.usage)
        usage = {
            "inputTokens": tokens["prompt_tokens"],
            "outputTokens": tokens["completion_tokens"],
            "totalTokens": tokens["total_tokens"],
        }
        yield _event("RUN_FINISHED", **self._ids, **ending, usage=[usage])

    def failure(self, event: ev.Event, error: Json) -> Iterator[str]:
        yield from self._close_messages()
        if isinstance(event, ev.RunCancelled):
            yield _event("RUN_FINISHED", **self._ids, outcome={"type": "cancelled"})
        else:
            yield _event("RUN_ERROR", message=error["message"], code=error["code"])

    def _call(self, call_id: str, name: str, arguments: str) -> Iterator[str]:
        yield from self._close_messages()
        yield _event("TOOL_CALL_START", toolCallId=call_id, toolCallName=name)
        yield _event("TOOL_CALL_ARGS", toolCallId=call_id, delta=arguments)
        yield _event("TOOL_CALL_END", toolCallId=call_id)

    def _close_messages(self) -> Iterator[str]:
        if self._reasoning_id:
            yield _event("REASONING_MESSAGE_END", messageId=self._reasoning_id)
            yield _event("REASONING_END", messageId=self._reasoning_id)
        if self._text_id:
            yield _event("TEXT_MESSAGE_END", messageId=self._text_id)
        self._text_id = self._reasoning_id = ""


def _interrupt(item: ev.Pending, run_id: str) -> Json:
    return {
        "id": public_id(item.id, run_id),
        "reason": _REASONS[item.kind],
        "message": pending_text(item),
        "responseSchema": {"type": "string"} if item.kind == "clarification" else _DECISION_SCHEMA,
        "metadata": item.model_dump(mode="json", exclude_none=True),
    }


def _event(kind: str, **fields: object) -> str:
    return f"data: {to_json({'type': kind, **fields}, inf_nan_mode='null').decode()}\n\n"
