"""Renders a run as an OpenAI chat completion stream: the answer in `content`, the steps in `reasoning_content`."""

from collections.abc import Iterator

from pydantic_core import to_json

from sgr_core import events as ev
from sgr_core._text import Json
from sgr_core.streaming.pending import waiting_text
from sgr_core.streaming.plain_text import lines
from sgr_core.streaming.turn import Turn, TurnGenerator

DONE = "data: [DONE]\n\n"
_SHOWN_KINDS = {
    "call",
    "step",
    "result",
    "error",
    "refused",
    "unknown",
    "reject",
    "retry",
    "switch",
    "handoff",
}


def steps_text(event: ev.Event) -> str:
    return "".join(f"{kind}: {text}\n" for kind, text in lines(event) if kind in _SHOWN_KINDS)


def chat_tool_calls(turn: Turn, stopped: ev.Event) -> list[Json]:
    """Return the calls that the client is to make, as the `tool_calls` of a chat message."""
    return [
        {
            "id": call["id"],
            "type": "function",
            "function": {"name": call["name"], "arguments": call["arguments"]},
        }
        for call in turn.tool_calls(stopped)
    ]


class OpenAIStreamingGenerator(TurnGenerator):
    """The default stream format. Only calls to a request's own tools are `tool_calls`, since a client runs those."""

    name = "openai"

    def opening(self) -> Iterator[str]:
        yield self.chunk({"role": "assistant", "content": ""})

    def answer(self, text: str) -> Iterator[str]:
        yield self.chunk({"content": text})

    def reasoning(self, text: str) -> Iterator[str]:
        yield self.chunk({"reasoning_content": text})

    def steps(self, event: ev.Event) -> Iterator[str]:
        if text := steps_text(event):
            yield self.chunk({"reasoning_content": text})

    def closing(self, event: ev.RunCompleted | ev.RunWaiting, rest: str) -> Iterator[str]:
        last_delta: Json
        if calls := chat_tool_calls(self.turn, event):
            last_delta = {"tool_calls": [{"index": index, **call} for index, call in enumerate(calls)]}
        elif isinstance(event, ev.RunWaiting):
            separator = "\n\n" if self._sent else ""
            last_delta = {"content": separator + waiting_text(event, self.turn.may_approve)}
        else:
            last_delta = ({"content": rest} if rest else {}) | self.turn.citations(event.answer)
        if last_delta:
            yield self.chunk(last_delta)
        reason, usage = "tool_calls" if calls else "stop", self.turn.usage(event.usage)
        if self.turn.usage_apart:
            yield from (self.chunk({}, reason), self.chunk({}, choices=[], usage=usage))
        else:
            yield self.chunk({}, reason, usage=usage)
        yield DONE

    def failure(self, event: ev.Event, error: Json) -> Iterator[str]:
        yield f"data: {to_json({'error': error}).decode()}\n\n"
        yield DONE

    def chunk(self, delta: Json, finish_reason: str | None = None, **more: object) -> str:
        choices = [{"index": 0, "delta": delta, "finish_reason": finish_reason}]
        head = {
            "id": self._run_id,
            "object": "chat.completion.chunk",
            "created": self._created,
            "model": self.turn.model,
        }
        return f"data: {to_json(head | {'choices': choices} | more).decode()}\n\n"
