"""From the bytes of a server's answer to one reply. It does no I/O."""

import re
from dataclasses import dataclass, field
from typing import Any

from sgr_core._text import Json, one_line, well_formed
from sgr_core.llm.errors import ModelError, from_error
from sgr_core.llm.openai_chat.tool_calls import PartialCall, RawCall, add_piece, finished, is_cumulative
from sgr_core.llm.sse import DAMAGED, EventStream, loads

__all__ = ["Assembler", "RawCall", "Reply"]
_THINKING = ("reasoning_content", "reasoning", "reasoning_text")
_BLOCKS = ("reasoning_details", "thinking_blocks")
_SIGNATURES = ("extra_content", "reasoning_opaque")
# What a `finish_reason` means, in the spellings of many servers.
_CUT_OFF = re.compile("length|max_(output_)?tokens|context_window")
_REFUSED = re.compile("content_filter|safety|recitation|prohibited|blocklist|sensitive|refusal|guardrail")
_MALFORMED = re.compile("malformed|unexpected_tool_call")
_BROKEN = re.compile("error|abort|insufficient_system_resource|timeout|cancel")


@dataclass
class Reply:
    text: str = ""
    calls: list[RawCall] = field(default_factory=list)
    cut_off: bool = False  # by the token limit
    problem: str | None = None  # the server refused the model's own output
    echo: Json = field(default_factory=dict)  # its hidden reasoning, under the provider's field names
    usage: Json = field(default_factory=dict)
    lost_call: bool = False  # the server says that the model made a call, and gives none


class Assembler:
    def __init__(self) -> None:
        self.text: list[str] = []
        self.thinking: dict[str, list[str]] = {}
        self.drafts: list[PartialCall] = []
        self.chunks = 0  # grows with each sign of life that is more than a keep-alive
        self.finish_reason = ""
        self._stream = EventStream()
        self._message: Json = {}  # the whole message, where a server sends one
        self._echo: Json = {}
        self._refusal = ""
        self._usage: Json = {}
        self._ended = False  # by a sign other than a finish reason or [DONE]

    @property
    def done(self) -> bool:
        return self._stream.done

    def feed(self, block: bytes) -> None:
        repeats = self._stream.repeats
        for chunk in self._stream.feed(block):
            self.add(chunk)
            if self._stream.may_repeat and (pieces := self._only_continues(chunk)):
                self._stream.expect_more(pieces)
        self.chunks += self._stream.repeats - repeats

    def _only_continues(self, chunk: Any) -> list[str] | None:
        """The text or the arguments, if all that the chunk did was to add a piece to them."""
        match chunk:
            case {"choices": [{"delta": dict(delta)} as choice]} if "message" not in choice:
                match {key: value for key, value in delta.items() if value and key != "role"}:
                    case {"content": str(), **others} if not others:
                        return self.text
                    case {
                        "tool_calls": [{"function": {"arguments": str(piece)} as function} as call],
                        **others,
                    }:
                        is_bare = piece and not (others or function.get("name") or call.get("id"))
                        if is_bare and call.get("index") == self.drafts[-1].index:
                            return self.drafts[-1].pieces
        return None

    def add(self, chunk: Any) -> None:
        """Take one chunk, or a whole completion."""
        if not isinstance(chunk, dict):
            for item in _mappings(chunk):
                self.add(item)
            return
        choices = chunk.get("choices")
        if ("error" in chunk or not choices) and _is_error(chunk):
            raise from_error(chunk)
        if usage := chunk.get("usage") or ("x_groq" in chunk and _mapping(chunk["x_groq"]).get("usage")):
            self._usage = _mapping(usage)  # some servers repeat running totals
            self._ended = self.chunks > 0
        for choice in _mappings(choices):  # a gateway may give the text and the calls a choice each
            self.chunks, self._ended = self.chunks + 1, False
            if "error" in choice and _is_error(choice):
                raise from_error(choice["error"])
            if isinstance(delta := choice.get("delta"), dict):
                self._delta(delta)
            if "message" in choice:
                self._whole_message(_mapping(choice["message"]), is_streamed=delta is not None)
            if (reason := choice.get("finish_reason")) and reason != "null":
                self.finish_reason = str(reason).lower()
                self._usage = self._usage or _mapping(choice.get("usage"))

    def _whole_message(self, message: Json, is_streamed: bool) -> None:
        earlier = [] if is_streamed else _mappings(self._message.get("tool_calls"))
        self._message |= {key: value for key, value in message.items() if value or key not in self._message}
        self._message["tool_calls"] = earlier + _mappings(message.get("tool_calls"))

    def _delta(self, delta: Json) -> None:
        for key, value in delta.items():
            if not value:
                if key == "reasoning_content" and value == "":  # DeepSeek wants even an empty one back
                    self._echo[key] = ""
            elif key == "content":
                self.text.append(value if isinstance(value, str) else _text_parts(value))
            elif key == "tool_calls":
                for position, call in enumerate(_mappings(value)):
                    add_piece(self.drafts, call, position > 0)
            elif key == "function_call":
                if not delta.get("tool_calls"):
                    add_piece(self.drafts, {"function": value})
            elif key in _THINKING and isinstance(value, str):
                self.thinking.setdefault(key, []).append(value)
            elif key in _BLOCKS:
                _add_blocks(self._echo.setdefault(key, []), _mappings(value))
            elif key in _SIGNATURES:
                self._echo[key] = value
            elif key == "refusal":
                self._refusal += str(value)

    def finish(self) -> Reply:
        """The reply. Raises `Fault` if there is none that can be trusted."""
        self.feed(b"\n")
        if not self.chunks and self._stream.other:
            self._whole_body(self._stream.other)
        streamed = {"content": self.text, "tool_calls": self.drafts, "function_call": self.drafts}
        streamed |= self.thinking | self._echo
        self._delta({key: value for key, value in self._message.items() if not streamed.get(key)})
        text = well_formed(self.text[-1] if is_cumulative(self.text) else "".join(self.text))
        self._check_end(text)
        cut_off = bool(_CUT_OFF.search(self.finish_reason))
        calls = finished(self.drafts, cut_off)
        if not (text.strip() or calls or cut_off or self.thinking):
            raise ModelError("the reply was empty")
        echo = self._echo | {key: "".join(pieces) for key, pieces in self.thinking.items()}
        lost_call = not calls and self.finish_reason in ("tool_calls", "function_call", "tool_use")
        return Reply(text, calls, cut_off, None, well_formed(echo), self._usage, lost_call)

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
            is_whole = all(d.is_whole for d in self.drafts) if self.drafts else isinstance(loads(text), dict)
            if not is_whole:
                raise ModelError("the stream ended before the reply did")

    def _whole_body(self, lines: list[bytes]) -> None:
        """The server did not stream: the body is one completion, an error, or a chunk on each line."""
        body = loads(b"\n".join(lines))
        self.add([loads(line) for line in lines] if body is None else body)
        self._ended |= body is not None
        if not self.chunks:
            start = one_line(b" ".join(lines[:20]).decode(errors="replace"))
            raise ModelError(f"the answer is no chat completion; check llm.base_url: {start}")


def _is_error(chunk: Json) -> bool:
    if error := chunk.get("error"):
        return not isinstance(error, dict) or any(error.values())
    says = any(isinstance(chunk.get(key), str) for key in ("message", "msg", "detail", "error_message"))
    has_code = any(chunk.get(key) not in (None, 0, 200) for key in ("code", "status_code", "statusCode"))
    return "error" in f"{chunk.get('object')} {chunk.get('type')}" or "detail" in chunk or (says and has_code)


def _text_parts(content: Any) -> str:
    return "".join(
        str(p.get("text") or "") for p in _mappings(content) if "text" in str(p.get("type", "text"))
    )


def _add_blocks(blocks: list[Json], pieces: list[Json]) -> None:
    """A block of reasoning arrives in pieces too, and its signature last."""
    for piece in pieces:
        last = blocks[-1] if blocks else {}
        key = next((key for key in ("text", "summary", "thinking") if isinstance(last.get(key), str)), None)
        if key and not last.get("signature") and all(last.get(k) == piece.get(k) for k in ("type", "index")):
            last |= {k: v for k, v in piece.items() if v} | {key: last[key] + str(piece.get(key) or "")}
        else:
            blocks.append(dict(piece))


def _mapping(value: Any) -> Json:
    return value if isinstance(value, dict) else {}


def _mappings(value: Any) -> list[Json]:
    return [item for item in (value if isinstance(value, list) else [value]) if isinstance(item, dict)]
