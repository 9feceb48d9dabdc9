"""Assembling a response from the bytes of a chat completion, streamed or not. It does no I/O."""

import re
from collections.abc import Iterator
from typing import Any

from sgr_core._text import Json, one_line, well_formed
from sgr_core.events import Usage
from sgr_core.llm.base import ModelDelta, ModelResponse
from sgr_core.llm.errors import ModelError, from_error
from sgr_core.llm.fields import count, mapping, mappings
from sgr_core.llm.openai_chat.messages import THINKING_IN_CONTENT
from sgr_core.llm.openai_chat.tool_calls import PartialCall, add_piece, finished, is_cumulative
from sgr_core.llm.sse import DAMAGED, EventStream, loads

_THINKING = ("reasoning_content", "reasoning", "reasoning_text")
_BLOCKS = ("reasoning_details", "thinking_blocks")
_SIGNATURES = ("extra_content", "reasoning_opaque")
# What a `finish_reason` means, in the spellings of many servers.
_CUT_OFF = re.compile("length|max_(output_)?tokens|context_window")
_REFUSED = re.compile("content_filter|safety|recitation|prohibited|blocklist|sensitive|refusal|guardrail")
_MALFORMED = re.compile("malformed|unexpected_tool_call")
_BROKEN = re.compile("error|abort|insufficient_system_resource|timeout|cancel")


class Assembler:
    """Collects the chunks of one chat completion, in the many forms that servers send them."""

    def __init__(self) -> None:
        self.text: list[str] = []
        self.thinking: dict[str, list[str]] = {}
        self.partial_calls: list[PartialCall] = []
        self.chunks = 0  # grows with each sign of life that is more than a keep-alive
        self.finish_reason = ""
        self._stream = EventStream()
        self._message: Json = {}  # the whole message, where a server sends one
        self._provider_data: Json = {}
        self._refusal = self._id = ""
        self._usage: Json = {}
        self._sent: dict[int, int] = {}  # for each list of pieces, how many `deltas` has given
        self._ended = False  # by a sign other than a finish reason or [DONE]

    @property
    def done(self) -> bool:
        return self._stream.done

    @property
    def usage(self) -> Usage | None:
        return _usage(self._usage)

    def feed(self, block: bytes) -> None:
        for chunk in self._stream.feed(block):
            if self._add_ordinary(chunk):
                self.chunks, self._ended = self.chunks + 1, False
            else:
                self.add(chunk)

    def _add_ordinary(self, chunk: Any) -> bool:
        """Take a chunk that only continues the text or the last call, as nearly all do. `add` is far slower."""
        try:
            (choice,) = chunk["choices"]
            ((key, value),) = choice["delta"].items()
            if choice.get("finish_reason") or "message" in choice or "error" in choice:
                return False
            if chunk.get("usage") or "error" in chunk or "x_groq" in chunk:
                return False
            pieces = self.text
            if key == "tool_calls":
                (call,), last = value, self.partial_calls[-1]
                if len(call) != 2 or call["index"] != last.index or len(call["function"]) != 1:
                    return False
                pieces, value = last.pieces, call["function"]["arguments"]
            elif key != "content":
                return False
        except (LookupError, TypeError, ValueError, AttributeError):  # it has another shape
            return False
        if not (value and isinstance(value, str)):
            return False
        pieces.append(value)
        return True

    def deltas(self) -> Iterator[ModelDelta]:
        """Yield what has arrived since the last call."""
        for pieces in list(self.thinking.values())[:1]:  # some servers send it under two names
            if text := self._unsent(pieces):
                yield ModelDelta("thinking", text)
        if text := self._unsent(self.text):
            yield ModelDelta("text", text)
        for index, partial in enumerate(self.partial_calls):
            if text := self._unsent(partial.pieces):
                yield ModelDelta("tool_call", text, index, partial.name)

    def _unsent(self, pieces: list[str]) -> str:
        sent, self._sent[id(pieces)] = self._sent.get(id(pieces), 0), len(pieces)
        return "".join(pieces[sent:])

    def add(self, chunk: Any) -> None:
        """Take one chunk, or a whole completion."""
        if not isinstance(chunk, dict):
            for item in mappings(chunk):
                self.add(item)
            return
        choices = chunk.get("choices")
        if usage := chunk.get("usage") or ("x_groq" in chunk and mapping(chunk["x_groq"]).get("usage")):
            self._usage = mapping(usage)  # some servers repeat running totals
            self._ended = self.chunks > 0
        if ("error" in chunk or not choices) and _is_error(chunk):
            raise from_error(chunk)
        for choice in mappings(choices):  # a gateway may give the text and the calls a choice each
            self.chunks, self._ended = self.chunks + 1, False
            if "error" in choice and _is_error(choice):
                raise from_error(choice["error"])
            if isinstance(delta := choice.get("delta"), dict):
                self._delta(delta)
            if "message" in choice:
                self._whole_message(mapping(choice["message"]), is_streamed=delta is not None)
            if (reason := choice.get("finish_reason")) and reason != "null":
                self.finish_reason = str(reason).lower()
                self._id = str(chunk.get("id") or "")
                self._usage = self._usage or mapping(choice.get("usage"))

    def _whole_message(self, message: Json, is_streamed: bool) -> None:
        earlier = [] if is_streamed else mappings(self._message.get("tool_calls"))
        self._message |= {key: value for key, value in message.items() if value or key not in self._message}
        self._message["tool_calls"] = earlier + mappings(message.get("tool_calls"))

    def _delta(self, delta: Json) -> None:
        for key, value in delta.items():
            if not value:
                if key == "reasoning_content" and value == "":  # DeepSeek wants even an empty one back
                    self._provider_data[key] = ""
            elif key == "content":
                self.text.append(value if isinstance(value, str) else self._content_parts(value))
            elif key == "tool_calls":
                for position, call in enumerate(mappings(value)):
                    add_piece(self.partial_calls, call, position > 0)
            elif key == "function_call":
                if not delta.get("tool_calls"):
                    add_piece(self.partial_calls, {"function": value})
            elif key in _THINKING and isinstance(value, str):
                self.thinking.setdefault(key, []).append(value)
            elif key in _BLOCKS:
                _add_blocks(self._provider_data.setdefault(key, []), mappings(value))
            elif key in _SIGNATURES:
                self._provider_data[key] = value
            elif key == "refusal":
                self._refusal += str(value)

    def _content_parts(self, content: Any) -> str:
        """Return the text of a list of parts, and keep the thinking that Mistral puts among them."""
        for part in mappings(content):
            if part.get("type") == "thinking" and isinstance(part.get("thinking"), list):
                self.thinking.setdefault(THINKING_IN_CONTENT, []).append(_text_parts(part["thinking"]))
        return _text_parts(content)

    def finish(self) -> ModelResponse:
        """Return the response. Raises `ModelError` if there is none that can be trusted."""
        self.feed(b"\n")
        if not self.chunks and self._stream.other:
            self._whole_body(self._stream.other)
        streamed = {
            "content": self.text,
            "tool_calls": self.partial_calls,
            "function_call": self.partial_calls,
        }
        streamed |= self.thinking | self._provider_data
        self._delta({key: value for key, value in self._message.items() if not streamed.get(key)})
        text = well_formed(self.text[-1] if is_cumulative(self.text) else "".join(self.text))
        self._check_end(text)
        cut_off = bool(_CUT_OFF.search(self.finish_reason))
        calls = finished(self.partial_calls, cut_off)
        if not (text.strip() or calls or cut_off or self.thinking):
            raise ModelError("the reply was empty")
        thinking = well_formed({key: "".join(pieces) for key, pieces in self.thinking.items()})
        return ModelResponse(
            text,
            calls,
            cut_off,
            thinking=next(iter(thinking.values()), ""),
            provider_data=well_formed(self._provider_data) | thinking,
            usage=self.usage,
            finish_reason=one_line(self.finish_reason),
            id=one_line(well_formed(self._id)),
            lost_call=not calls and self.finish_reason in ("tool_calls", "function_call", "tool_use"),
        )

    def _check_end(self, text: str) -> None:
        reason, unread = self.finish_reason, self._stream.unread
        if self._refusal or _REFUSED.search(reason):
            raise ModelError(f"the model refused: {one_line(self._refusal or reason)}", "fatal")
        if _MALFORMED.search(reason):
            raise ModelError("the server could not read your tool call; write it again", "bad_output")
        if _BROKEN.search(reason):
            raise ModelError(f"the server broke the reply off (finish_reason: {one_line(reason)})")
        if unread and not (reason and len(unread) == 1):
            raise ModelError(DAMAGED)
        if not (reason or self.done or self._ended):
            # Some servers never mark the end. JSON shows by itself that it is whole; prose cannot.
            if self.partial_calls:
                is_whole = all(call.is_whole for call in self.partial_calls)
            else:
                is_whole = isinstance(loads(text), dict)
            if not is_whole:
                raise ModelError("the stream ended before the reply did")

    def _whole_body(self, lines: list[bytes]) -> None:
        """Read a body that is not an event stream: one completion, an error, or a chunk on each line."""
        body = loads(b"\n".join(lines))
        self.add([loads(line) for line in lines] if body is None else body)
        self._ended |= body is not None
        if not self.chunks:
            start = one_line(b" ".join(lines[:20]).decode(errors="replace"))
            raise ModelError(f"the answer is no chat completion; check llm.base_url: {start}")


def from_message(message: Json) -> ModelResponse:
    """Read one assistant message in the chat format."""
    assembler = Assembler()
    assembler.add({"choices": [{"message": message, "finish_reason": "stop"}]})
    return assembler.finish()


def _usage(reported: Json) -> Usage | None:
    cached = count(reported.get("prompt_tokens_details"), "cached_tokens")
    usage = Usage(
        prompt_tokens=count(reported, "prompt_tokens", "input_tokens"),
        completion_tokens=count(reported, "completion_tokens", "output_tokens"),
        total_tokens=count(reported, "total_tokens"),
        cached_tokens=cached or count(reported, "prompt_cache_hit_tokens"),
        cache_write_tokens=count(reported.get("prompt_tokens_details"), "cache_write_tokens"),
    )
    return usage if usage.prompt_tokens or usage.completion_tokens else None


def _is_error(chunk: Json) -> bool:
    if error := chunk.get("error"):
        return not isinstance(error, dict) or any(error.values())
    says = any(isinstance(chunk.get(key), str) for key in ("message", "msg", "detail", "error_message"))
    has_code = any(chunk.get(key) not in (None, 0, 200) for key in ("code", "status_code", "statusCode"))
    return "error" in f"{chunk.get('object')} {chunk.get('type')}" or "detail" in chunk or (says and has_code)


def _text_parts(content: Any) -> str:
    return "".join(
        str(p.get("text") or "") for p in mappings(content) if "text" in str(p.get("type", "text"))
    )


def _add_blocks(blocks: list[Json], pieces: list[Json]) -> None:
    """Join the pieces of reasoning blocks. A block ends with its signature."""
    for piece in pieces:
        last = blocks[-1] if blocks else {}
        key = next((key for key in ("text", "summary", "thinking") if isinstance(last.get(key), str)), None)
        if key and not last.get("signature") and all(last.get(k) == piece.get(k) for k in ("type", "index")):
            last |= {k: v for k, v in piece.items() if v} | {key: last[key] + str(piece.get(key) or "")}
        else:
            blocks.append(dict(piece))
