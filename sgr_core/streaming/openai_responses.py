"""Renders one turn of a run in the format of OpenAI's Responses API."""

from collections.abc import Iterator

from pydantic_core import to_json

from sgr_core import events as ev
from sgr_core._text import Json
from sgr_core.streaming.pending import escaped, waiting_text
from sgr_core.streaming.turn import TurnGenerator


class OpenAIResponsesGenerator(TurnGenerator, register=False):
    """The output is one message, or the calls that the client is to make. `response` is the object so far.

    Args:
        key: The end of the ids of the response and its items. By default it names the run's first turn.
        fields: Values for the response object, such as the request's `metadata`.
        starting_after: Leave out the events up to the one with this `sequence_number`.
    """

    def __init__(self, key: str = "", fields: Json | None = None, starting_after: int = -1) -> None:
        self._key, self._starting_after = key, starting_after
        self._count = 0
        self._message: Json | None = None
        self.response: Json = {
            "object": "response",
            "status": "in_progress",
            "output": [],
            "error": None,
            "incomplete_details": None,
            "usage": None,
            "parallel_tool_calls": True,
            "tool_choice": "auto",
            "tools": [],
        } | (fields or {})

    def opening(self) -> Iterator[str]:
        self._key = self._key or f"0_{escaped(self._run_id)}"
        self.response |= {"id": f"resp_{self._key}", "created_at": self._created, "model": self.turn.model}
        yield self._event("created", response=self.response)
        yield self._event("in_progress", response=self.response)

    def answer(self, text: str) -> Iterator[str]:
        if not self._message:
            self._message = self._add_item("msg", type="message", role="assistant", content=[])
            yield self._event("output_item.added", output_index=0, item=self._message)
            self._message["content"].append({"type": "output_text", "text": "", "annotations": []})
            yield self._text_event("content_part.added", part=self._message["content"][0])
        if text:
            self._message["content"][0]["text"] += text
            yield self._text_event("output_text.delta", delta=text, logprobs=[])

    def closing(self, event: ev.RunCompleted | ev.RunWaiting, rest: str) -> Iterator[str]:
        if not (calls := self.turn.tool_calls(event)):
            if isinstance(event, ev.RunWaiting):
                rest = ("\n\n" if self._sent else "") + waiting_text(event, self.turn.may_approve)
            yield from self.answer(rest)
        yield from self._finish_message(event)
        for call in calls:
            yield from self._function_call(call)
        self.response |= {
            "status": "completed",
            "completed_at": int(event.at),
            "usage": self._usage(event.usage),
        }
        yield self._event("completed", response=self.response)

    def failure(self, event: ev.Event, error: Json) -> Iterator[str]:
        if not (isinstance(event, ev.RunStopped) and event.seq):  # only the stream ends, and the run goes on
            # OpenAI's clients raise on `error`, and others read the fields beside it.
            yield self._event(
                "", type="error", error=error, code=error["code"], message=error["message"], param=None
            )
            return
        if isinstance(event, ev.RunCancelled):
            self.response["status"] = "cancelled"
        else:
            self.response |= {
                "status": "failed",
                "error": {"code": "server_error", "message": error["message"]},
            }
        self.response["usage"] = self._usage(event.usage)
        yield self._event("failed", response=self.response)

    def _finish_message(self, event: ev.Event) -> Iterator[str]:
        if not self._message:
            return
        part = self._message["content"][0]
        cited = self.turn.citations(event.answer) if isinstance(event, ev.RunCompleted) else {}
        for index, each in enumerate(cited.get("annotations", ())):
            part["annotations"].append(annotation := {"type": "url_citation", **each["url_citation"]})
            yield self._text_event(
                "output_text.annotation.added", annotation_index=index, annotation=annotation
            )
        yield self._text_event("output_text.done", text=part["text"], logprobs=[])
        yield self._text_event("content_part.done", part=part)
        self._message["status"] = "completed"
        yield self._event("output_item.done", output_index=0, item=self._message)

    def _function_call(self, call: Json) -> Iterator[str]:
        index, arguments = len(self.response["output"]), call["arguments"]
        item = self._add_item("fc", type="function_call", call_id=call["id"], name=call["name"], arguments="")
        yield self._event("output_item.added", output_index=index, item=item)
        place = {"item_id": item["id"], "output_index": index}
        yield self._event("function_call_arguments.delta", delta=arguments, **place)
        yield self._event("function_call_arguments.done", arguments=arguments, name=call["name"], **place)
        item |= {"arguments": arguments, "status": "completed"}
        yield self._event("output_item.done", output_index=index, item=item)

    def _add_item(self, prefix: str, **fields: object) -> Json:
        number = sum(item["type"] == fields["type"] for item in self.response["output"])
        item: Json = {"id": f"{prefix}_{number}_{self._key}", "status": "in_progress", **fields}
        self.response["output"].append(item)
        return item

    def _usage(self, total: ev.Usage) -> Json:
        tokens = self.turn.tokens(total)
        return {
            "input_tokens": tokens["prompt_tokens"],
            "input_tokens_details": {name: tokens[name] for name in ("cached_tokens", "cache_write_tokens")},
            "output_tokens": tokens["completion_tokens"],
            "output_tokens_details": {"reasoning_tokens": 0},
            "total_tokens": tokens["total_tokens"],
        }

    def _text_event(self, kind: str, **fields: object) -> str:
        return self._event(
            kind, item_id=self.response["output"][0]["id"], output_index=0, content_index=0, **fields
        )

    def _event(self, kind: str, /, **fields: object) -> str:
        data = {"type": f"response.{kind}", "sequence_number": self._count, **fields}
        self._count += 1
        if self._count <= self._starting_after + 1:
            return ""
        return f"event: {data['type']}\ndata: {to_json(data).decode()}\n\n"
