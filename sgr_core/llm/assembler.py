"""From the bytes of a server's answer to one reply. It does no I/O, and any split of the bytes reads the same."""

import contextlib
import json
from dataclasses import dataclass, field
from typing import Any

from pydantic_core import from_json

from sgr_core.llm import loose_json
from sgr_core.llm.faults import Fault, from_error
from sgr_core.text import Json, one_line, text_of, well_formed

MAX_BYTES = 64_000_000
_THINKING = ("reasoning_content", "reasoning")


@dataclass
class RawCall:
    name: str
    arguments: Json
    problem: str | None = None  # why the arguments cannot be read
    id: str | None = None
    echo: Json = field(default_factory=dict)
    raw: str = ""  # the arguments that cannot be read


@dataclass
class Reply:
    text: str = ""
    calls: list[RawCall] = field(default_factory=list)
    cut_off: bool = False  # by the token limit
    problem: str | None = None  # the server refused the model's own output
    echo: Json = field(default_factory=dict)  # its hidden reasoning, under the provider's field names
    usage: Json = field(default_factory=dict)


@dataclass
class Draft:
    """A tool call that is still arriving."""

    index: Any
    id: str = ""
    name: str = ""
    pieces: list[str] = field(default_factory=list)
    echo: Json = field(default_factory=dict)


class Assembler:
    def __init__(self) -> None:
        self.text: list[str] = []
        self.thinking: dict[str, list[str]] = {}
        self.drafts: list[Draft] = []
        self.chunks = 0  # grows with each sign of life that is more than a keep-alive
        self.done = False
        self.finish_reason: str | None = None
        self._details: list[Json] = []
        self._refusal = ""
        self._usage: Json = {}
        self._size = 0
        self._rest: list[bytes] = []  # of the last line
        self._data: list[bytes] = []  # of an event that spans lines
        self._other: list[bytes] = []  # a body that is not an event stream
        self._event = b""

    def feed(self, block: bytes) -> None:
        self._size += len(block)
        if self._size > MAX_BYTES:
            raise Fault(f"the reply is over the limit of {MAX_BYTES:,} bytes", "lasting")
        if b"\n" not in block and b"\r" not in block:
            self._rest.append(block)
            return
        *lines, rest = b"".join([*self._rest, block]).replace(b"\r", b"\n").split(b"\n")
        self._rest = [rest]
        for line in lines:
            if line and not self.done:
                self._line(line)

    def _line(self, line: bytes) -> None:
        name, _, value = line.removeprefix(b"\xef\xbb\xbf").partition(b":")
        if name == b"data":
            self._payload(value)
        elif name == b"event":
            self._event = value.strip()
        elif name == b"error":
            raise from_error(_loads(value) or value.decode(errors="replace"))
        elif name not in (b"", b"id", b"retry"):
            self._other.append(line)

    def _payload(self, value: bytes) -> None:
        # Blank lines are not trusted to end an event: one ends where its JSON does.
        chunk = _loads(b"\n".join([*self._data, value]) if self._data else value)
        if self._event == b"error":
            raise from_error(chunk or value.decode(errors="replace"))
        if chunk is not None:
            self._data = []
            self.add(chunk)
        elif value.strip() == b"[DONE]":
            self.done = True
        elif len(self._data) > 1000:
            raise Fault("the stream held a damaged event")
        elif self._data or value.lstrip().startswith(b"{"):
            self._data.append(value)

    def add(self, chunk: Any) -> None:
        """Take one chunk, or a whole completion."""
        if isinstance(chunk, list):
            for item in chunk:
                self.add(item)
        if not isinstance(chunk, dict):
            return
        if chunk.get("error") or chunk.get("object") == "error":
            raise from_error(chunk)
        if usage := chunk.get("usage") or _mapping(chunk.get("x_groq")).get("usage"):
            self._usage = _mapping(usage)  # some servers repeat running totals
        for choice in _mappings(chunk.get("choices"))[:1]:
            if choice.get("error") or choice.get("finish_reason") == "error":
                raise from_error(choice.get("error") or "the server reported an error in mid-reply")
            self.chunks += 1
            self.finish_reason = choice.get("finish_reason") or self.finish_reason
            if delta := choice.get("delta") or (not self.text and not self.drafts and choice.get("message")):
                self._delta(_mapping(delta))

    def _delta(self, delta: Json) -> None:
        for key, value in delta.items():
            if not value:
                continue
            if key == "content":
                self.text.append(value if isinstance(value, str) else text_of(value))
            elif key == "tool_calls":
                for position, call in enumerate(_mappings(value)):
                    self._call(call, starts=position > 0 and call.get("index") is None)
            elif key == "function_call":
                self._call({"function": value}, starts=False)
            elif key in _THINKING and isinstance(value, str):
                self.thinking.setdefault(key, []).append(value)
            elif key == "reasoning_details":
                self._add_details(_mappings(value))
            elif key == "refusal":
                self._refusal += str(value)

    def _call(self, delta: Json, starts: bool) -> None:
        function = _mapping(delta.get("function"))
        index, call_id, name = delta.get("index"), str(delta.get("id") or ""), str(function.get("name") or "")
        piece = function.get("arguments")
        piece = piece if isinstance(piece, str) else "" if piece is None else json.dumps(piece)
        draft = self._draft_for(index, call_id, name, piece)
        if draft is None or (starts and name):
            self.drafts.append(draft := Draft(index))
        draft.id = draft.id or call_id
        if name and name != draft.name:
            draft.name = name if name.startswith(draft.name) else draft.name + name
        if piece:
            draft.pieces.append(piece)
        if signature := delta.get("extra_content"):
            draft.echo["extra_content"] = signature

    def _draft_for(self, index: Any, call_id: str, name: str, piece: str) -> Draft | None:
        """The call that a piece continues, or None if it starts one. No single field can be relied on."""
        same_index = [d for d in self.drafts if index is None or d.index in (index, None)]
        if not name:
            candidates = same_index or [d for d in self.drafts if call_id in ("", d.id)]
            return next(
                (d for d in candidates if d.id == call_id != ""), candidates[-1] if candidates else None
            )
        if not same_index:
            return None
        draft = next((d for d in same_index if d.id == call_id != "" and d.name == name), same_index[-1])
        other_id = call_id not in ("", draft.id) and draft.id != ""
        if not draft.name:
            return None if other_id else draft
        if name != draft.name:
            return None if other_id or draft.pieces else draft
        is_whole = _loads("".join(draft.pieces)) is not None if draft.pieces else not piece
        return None if other_id and is_whole else draft

    def _add_details(self, details: list[Json]) -> None:
        for detail in details:
            last = self._details[-1] if self._details else {}
            key = next((key for key in ("text", "summary") if isinstance(last.get(key), str)), None)
            if key and all(last.get(same) == detail.get(same) for same in ("type", "index")):
                last.update(
                    {k: v for k, v in detail.items() if v}, **{key: last[key] + str(detail.get(key) or "")}
                )
            else:
                self._details.append(dict(detail))

    def finish(self) -> Reply:
        self.feed(b"\n")
        if not self.chunks and self._other:
            self._whole_body()
        if self._refusal or self.finish_reason == "content_filter":
            raise Fault(f"the model refused: {one_line(self._refusal) or 'content filter'}", "lasting")
        if self._data and not (self.finish_reason and len(self._data) == 1):
            raise Fault("the stream held a damaged event")
        if not (self.done or self.finish_reason):
            raise Fault("the stream ended before the reply did")
        cut_off = self.finish_reason == "length"
        calls = [
            call for draft in self.drafts if draft.name or draft.pieces for call in _calls(draft, cut_off)
        ]
        echo: Json = {key: "".join(pieces) for key, pieces in self.thinking.items()}
        echo |= {"reasoning_details": self._details} if self._details else {}
        text = well_formed("".join(self.text))
        if not (text.strip() or calls or cut_off or echo):
            raise Fault("the reply was empty")
        return Reply(text, calls, cut_off, None, well_formed(echo), self._usage)

    def _whole_body(self) -> None:
        """The server did not stream: the body is one completion, an error, or a chunk on each line."""
        body = _loads(b"\n".join(self._other))
        self.done = body is not None
        self.add([_loads(line) for line in self._other] if body is None else body)
        if not self.chunks:
            start = one_line(b" ".join(self._other[:20]).decode(errors="replace"))
            raise from_error(body or f"the answer is no chat completion; check llm.base_url: {start}")


def _calls(draft: Draft, cut_off: bool) -> list[RawCall]:
    name, call_id, echo = well_formed([draft.name.strip(), draft.id or None, draft.echo])
    try:
        if cut_off and not draft.pieces:
            raise ValueError("they are missing")
        first, *more = _arguments(draft.pieces)
    except ValueError as error:
        return [RawCall(name, {}, str(error), call_id, echo, "".join(draft.pieces))]
    return [RawCall(name, first, None, call_id, echo), *(RawCall(name, arguments) for arguments in more)]


def _arguments(pieces: list[str]) -> list[Json]:
    """Usually one object. Servers also send none, encode it twice, resend it, or run two calls together."""
    whole = well_formed("".join(pieces))
    try:
        value = loose_json.parse(whole) if whole.strip() else None
        value = loose_json.parse(value) if isinstance(value, str) and value.strip() else value
    except ValueError:
        with contextlib.suppress(ValueError):
            if found := [o for o in loose_json.objects_in(whole) if o]:
                return [o for position, o in enumerate(found) if o not in found[:position]]
        if len(pieces) > 1 and all(pieces[-1].startswith(piece) for piece in pieces):
            return _arguments(pieces[-1:])  # each piece was all of it so far
        raise
    if value and not isinstance(value, dict):
        raise ValueError("they must be one JSON object")
    return [value or {}]


def _loads(data: bytes | str) -> Any:
    try:
        return from_json(data)
    except (ValueError, TypeError):
        try:  # slower, but it takes half a surrogate pair
            return json.loads(data, strict=False)
        except (ValueError, RecursionError):
            return None


def _mapping(value: Any) -> Json:
    return value if isinstance(value, dict) else {}


def _mappings(value: Any) -> list[Json]:
    return [item for item in (value if isinstance(value, list) else [value]) if isinstance(item, dict)]
