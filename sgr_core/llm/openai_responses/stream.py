"""Reading a reply of the Responses API."""

from typing import Any

from sgr_core._text import Json
from sgr_core.events import Usage
from sgr_core.llm.base import ModelDelta, ModelRequest, ModelResponse
from sgr_core.llm.errors import ModelError, from_error
from sgr_core.llm.fields import count, mapping, mappings, string
from sgr_core.llm.native.reader import EventReader, refused, tool_call

_LAST_EVENTS = ("response.completed", "response.incomplete", "response.failed")
_THINKING_EVENTS = ("response.reasoning_summary_text.delta", "response.reasoning_text.delta")
_CUT_OFF = ("max_output_tokens", "reasoning_deadline_exceeded")


class ResponsesReader(EventReader):
    api_name = "the Responses API"

    def __init__(self, request: ModelRequest) -> None:
        super().__init__(request)
        self._current: Json = {}  # the item that is being streamed
        self._calls_begun = 0
        self._finished_items: list[Json] = []
        self._whole: Json = {}  # the response object

    def add(self, event: Json) -> None:
        kind = string(event.get("type"))
        if kind in _LAST_EVENTS:
            self._end(mapping(event.get("response")), kind.removeprefix("response."))
        elif kind.startswith("response."):
            self.chunks += 1
            self._add_piece(kind, event)
        elif "output" in event:
            self._end(event, "completed")

    def _add_piece(self, kind: str, event: Json) -> None:
        piece, phase = string(event.get("delta")), self._current.get("phase")
        if kind == "response.output_text.delta" and phase != "commentary":
            self.new_deltas.append(ModelDelta("text", piece, is_answer=phase == "final_answer"))
        elif kind == "response.function_call_arguments.delta":
            name = string(self._current.get("name"))
            self.new_deltas.append(ModelDelta("tool_call", piece, self._calls_begun - 1, name))
        elif kind in _THINKING_EVENTS:
            self.new_deltas.append(ModelDelta("thinking", piece))
        elif kind == "response.reasoning_summary_part.added" and event.get("summary_index"):
            self.new_deltas.append(ModelDelta("thinking", "\n\n"))
        elif kind == "response.output_item.added":
            self._current = mapping(event.get("item"))
            if self._current.get("type") == "function_call":
                self._calls_begun += 1
        elif kind == "response.output_item.done":
            self._finished_items.append(mapping(event.get("item")))

    def _end(self, response: Json, default_status: str) -> None:
        self.chunks += 1
        self._whole, self.id, self.done = response, string(response.get("id")), True
        reason = mapping(response.get("incomplete_details")).get("reason")
        self.finish_reason = string(reason) or string(response.get("status")) or default_status

    @property
    def usage(self) -> Usage | None:
        if "input_tokens" not in (reported := mapping(self._whole.get("usage"))):
            return None
        details = reported.get("input_tokens_details")
        return Usage(
            prompt_tokens=count(reported, "input_tokens"),
            completion_tokens=count(reported, "output_tokens"),
            total_tokens=count(reported, "total_tokens"),
            cached_tokens=count(details, "cached_tokens"),
            cache_write_tokens=count(details, "cache_write_tokens"),
        )

    @staticmethod
    def error_of(event: Any) -> ModelError:
        error = mapping(mapping(event).get("error")) or mapping(event)
        code = f"{error.get('code')} {error.get('type')}"
        if "rate_limit" in code:
            return from_error(event, 429)
        is_our_fault = any(sign in code for sign in ("invalid", "image_", "_image", "policy"))
        return from_error(event, 400 if is_our_fault else None)

    def response(self) -> ModelResponse:
        items = self._items()
        self._check_end(items)
        cut_off = self.finish_reason in _CUT_OFF
        calls = [
            tool_call(
                item.get("name"), item.get("arguments"), item.get("call_id"), _is_cut_off(item, cut_off)
            )
            for item in items
            if item.get("type") == "function_call"
        ]
        messages = [item for item in items if item.get("type") == "message"]
        answers = [item for item in messages if item.get("phase") != "commentary"]
        shown = messages if calls else answers or messages
        stored = [kept for kept in map(_stored, items) if kept]
        has_more_than_ids = any(item["type"] == "reasoning" or "phase" in item for item in stored)
        return ModelResponse(
            "\n\n".join("".join(_texts(item.get("content"))) for item in shown),
            calls,
            cut_off,
            thinking="\n\n".join(text for item in items for text in _thinking(item)),
            provider_data={"responses": stored} if has_more_than_ids else {},
            lost_call=bool(messages) and not (calls or answers),  # commentary only announces a call
        )

    def _items(self) -> list[Json]:
        """Prefer the items as they were streamed. Some servers list them only there, and some only at the end."""
        listed = mappings(self._whole.get("output"))
        if len(self._finished_items) >= len(listed):
            return self._finished_items
        finished = {string(item.get("id")): item for item in self._finished_items if item.get("id")}
        return [finished.get(string(item.get("id")), item) for item in listed]

    def _check_end(self, items: list[Json]) -> None:
        if self.finish_reason == "failed":
            raise self.error_of({"error": self._whole.get("error") or "the response failed"})
        for item in items:
            for part in mappings(item.get("content")):
                if part.get("type") == "refusal":
                    raise refused(string(part.get("refusal")))
        if self.finish_reason == "content_filter":
            raise refused(self.finish_reason)
        if self.finish_reason not in ("completed", *_CUT_OFF):
            raise self.error_of(f"the server broke the reply off (status: {self.finish_reason})")


def _is_cut_off(call: Json, reply_is_cut_off: bool) -> bool:
    return reply_is_cut_off and call.get("status") != "completed"


def _texts(parts: Any) -> list[str]:
    return [string(part.get("text")) for part in mappings(parts)]


def _thinking(item: Json) -> list[str]:
    if item.get("type") != "reasoning":
        return []
    return _texts(item.get("content")) or _texts(item.get("summary"))


def _stored(item: Json) -> Json | None:
    """Return what has to be sent back of an item. The run keeps the text and the calls themselves."""
    if item.get("type") in ("message", "function_call"):
        return {name: item[name] for name in ("type", "id", "phase") if item.get(name)}
    # With only an id, the server would look for an item that it has not stored.
    if item.get("type") == "reasoning" and (item.get("encrypted_content") or item.get("content")):
        fields = ("type", "id", "summary", "content", "encrypted_content")
        return {"summary": []} | {name: item[name] for name in fields if item.get(name)}
    return None
