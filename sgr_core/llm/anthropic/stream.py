"""Reading a reply of the Messages API."""

from dataclasses import dataclass, field
from typing import Any

from sgr_core._text import Json
from sgr_core.events import Usage
from sgr_core.llm.base import ModelDelta, ModelRequest, ModelResponse
from sgr_core.llm.errors import ModelError, from_error
from sgr_core.llm.fields import count, mapping, mappings, string
from sgr_core.llm.native.reader import EventReader, refused, tool_call
from sgr_core.llm.sse import DAMAGED

# For each type of delta, its field that holds the next piece.
_PIECES = {
    "text_delta": "text",
    "thinking_delta": "thinking",
    "signature_delta": "signature",
    "input_json_delta": "partial_json",
}
_ERROR_STATUS = {
    "invalid_request_error": 400,
    "authentication_error": 401,
    "billing_error": 402,
    "permission_error": 403,
    "not_found_error": 404,
    "request_too_large": 413,
    "rate_limit_error": 429,
    "overloaded_error": 529,
}


@dataclass
class _Block:
    """A content block as it began, and the pieces that have come for each of its fields."""

    start: Json
    pieces: dict[str, list[str]] = field(default_factory=dict)

    @property
    def type(self) -> str:
        return string(self.start.get("type"))

    def joined(self, name: str) -> str:
        return string(self.start.get(name)) + "".join(self.pieces.get(name, ()))


class MessagesReader(EventReader):
    api_name = "the Messages API"

    def __init__(self, request: ModelRequest) -> None:
        super().__init__(request)
        self._blocks: dict[str, _Block] = {}  # by index
        self._usage: Json = {}
        self._stop_details: Json = {}

    def add(self, event: Json) -> None:
        match event.get("type"):
            case "content_block_delta":
                self._add_piece(str(event.get("index")), mapping(event.get("delta")))
            case "content_block_start":
                self._blocks[str(event.get("index"))] = _Block(mapping(event.get("content_block")))
            case "message_start":
                self._add_message(mapping(event.get("message")))
            case "message_delta":
                self._add_message(mapping(event.get("delta")) | {"usage": event.get("usage")})
            case "message_stop":
                self.done, self.finish_reason = True, self.finish_reason or "end_turn"
            case "message":
                self._add_message(event)
                self.finish_reason = self.finish_reason or "end_turn"
            case _:
                return
        self.chunks += 1

    def _add_message(self, message: Json) -> None:
        for index, block in enumerate(mappings(message.get("content"))):
            self._blocks[str(index)] = _Block(block)
        self._usage |= {name: n for name, n in mapping(message.get("usage")).items() if n}  # running totals
        self.id = string(message.get("id")) or self.id
        self.finish_reason = string(message.get("stop_reason")) or self.finish_reason
        self._stop_details |= mapping(message.get("stop_details"))

    def _add_piece(self, index: str, delta: Json) -> None:
        if (block := self._blocks.get(index)) is None:
            raise ModelError(DAMAGED)
        if not (name := _PIECES.get(string(delta.get("type")))):
            return
        block.pieces.setdefault(name, []).append(piece := string(delta.get(name)))
        if block.type == "text":
            self.new_deltas.append(ModelDelta("text", piece))
        elif name == "thinking":
            self.new_deltas.append(ModelDelta("thinking", piece))
        elif block.type == "tool_use":
            position = [key for key, other in self._blocks.items() if other.type == "tool_use"].index(index)
            self.new_deltas.append(ModelDelta("tool_call", piece, position, block.joined("name")))

    @property
    def usage(self) -> Usage | None:
        read = count(self._usage, "cache_read_input_tokens")
        written = count(self._usage, "cache_creation_input_tokens")
        usage = Usage(
            prompt_tokens=count(self._usage, "input_tokens") + read + written,
            completion_tokens=count(self._usage, "output_tokens"),
            cached_tokens=read,
            cache_write_tokens=written,
        )
        return usage if usage.prompt_tokens or usage.completion_tokens else None

    @staticmethod
    def error_of(event: Any) -> ModelError:
        return from_error(event, _ERROR_STATUS.get(string(mapping(mapping(event).get("error")).get("type"))))

    def response(self) -> ModelResponse:
        self._check_end()
        blocks = list(self._blocks.values())
        cut_off = self.finish_reason in ("max_tokens", "pause_turn")
        calls = [
            tool_call(
                block.start.get("name"),
                block.joined("partial_json") or block.start.get("input"),
                block.start.get("id"),
                is_cut_off=cut_off and block is blocks[-1],
            )
            for block in blocks
            if block.type == "tool_use"
        ]
        stored = [kept for kept in map(_stored, blocks) if kept]
        has_thinking = any("thinking" in block["type"] for block in stored)
        return ModelResponse(
            "".join(block.joined("text") for block in blocks if block.type == "text"),
            calls,
            cut_off,
            thinking="\n\n".join(filter(None, (block.joined("thinking") for block in blocks))),
            provider_data={"anthropic": stored} if has_thinking else {},
            lost_call=self.finish_reason == "tool_use" and not calls,
        )

    def _check_end(self) -> None:
        match self.finish_reason:
            case "refusal":
                details = self._stop_details
                raise refused(str(details.get("explanation") or details.get("category") or "refusal"))
            case "schema_enforcement_failed":
                raise ModelError("your reply did not follow the schema; write it again", "bad_output")
            case "model_context_window_exceeded":
                raise ModelError("the reply ran into the end of the context window", "overflow")


def _stored(block: _Block) -> Json | None:
    """Return what has to be sent back of a block. The run keeps the text and the calls themselves."""
    match block.type:
        case "thinking":
            return {
                "type": "thinking",
                "thinking": block.joined("thinking"),
                "signature": block.joined("signature"),
            }
        case "redacted_thinking":
            return {"type": "redacted_thinking", "data": block.joined("data")}
        case "text" | "tool_use":
            return {"type": block.type}
    return None
