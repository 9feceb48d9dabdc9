"""Parsing server-sent events into JSON values. The result does not depend on how the bytes are split."""

import json
from collections.abc import Callable, Iterator
from typing import Any

from pydantic_core import from_json

from sgr_core.llm.errors import ModelError, from_error

MAX_BYTES = 64_000_000
DAMAGED = "the stream held a damaged event"
_DECODER = json.JSONDecoder(strict=False)


class EventStream:
    def __init__(self, error_of: Callable[[Any], ModelError] = from_error) -> None:
        self._error_of = error_of  # classifies an event named `error`
        self.done = False  # [DONE] has come
        self.unread: list[bytes] = []  # the lines so far of an event that spans lines, or is damaged
        self.other: list[bytes] = []  # the lines of a body that is no event stream
        self._size = 0
        self._partial_line: list[bytes] = []  # the pieces of a line that has not ended yet
        self._is_error = False

    def feed(self, block: bytes) -> Iterator[Any]:
        """Take the next bytes, and yield the JSON values that they complete."""
        self._size += len(block)
        if self._size > MAX_BYTES:
            raise ModelError(f"the reply is over the limit of {MAX_BYTES:,} bytes", "fatal")
        *lines, rest = block.replace(b"\r", b"\n").split(b"\n")
        if lines and self._partial_line:
            lines[0], self._partial_line = b"".join([*self._partial_line, lines[0]]), []
        if rest:
            self._partial_line.append(rest)
        for line in lines:
            if not line or self.done:
                continue
            is_ordinary = line.startswith(b"data: {") and not (self.unread or self._is_error)
            if is_ordinary and (chunk := loads(line[6:])) is not None:
                yield chunk
            else:
                yield from self._parse_line(line)

    def _parse_line(self, line: bytes) -> list[Any]:
        name, _, value = line.partition(b":")
        if name != b"data":
            name = name.removeprefix(b"\xef\xbb\xbf").strip()
        if name == b"data":
            return self._parse_data(value)
        if name == b"event":
            self._is_error = value.strip() == b"error"
        elif name == b"error":
            raise from_error(loads(value) or value.decode(errors="replace"))
        elif name not in (b"", b"id", b"retry"):
            self.other.append(line.removeprefix(b"\xef\xbb\xbf"))
        return []

    def _parse_data(self, value: bytes) -> list[Any]:
        if value.strip() == b"[DONE]" and not self._is_error:
            self.done = True
            return []
        # Blank lines are not trusted to end an event: one ends where its JSON does.
        chunk = loads(b"\n".join([*self.unread, value]) if self.unread else value)
        if self._is_error:
            raise self._error_of(chunk or value.decode(errors="replace"))
        if chunk is not None:
            self.unread = []
            return [chunk]
        if len(self.unread) > 1000:
            raise ModelError(DAMAGED)
        value = value.strip()
        if value.startswith(b"data:") or b"}data:" in value:
            return list(self._parse_joined_events(value.decode(errors="replace")))
        if self.unread or value.startswith(b"{"):
            self.unread.append(value)
        elif b"error" in value[:40].lower():
            raise from_error(value.decode(errors="replace"))
        return []

    def _parse_joined_events(self, text: str) -> Iterator[Any]:
        """Parse a line in which a gateway doubled `data:`, or joined several events."""
        while text := text.strip():
            if text.startswith("data:"):
                text = text[5:]
            elif text == "[DONE]":
                self.done, text = True, ""
            else:
                try:
                    chunk, end = _DECODER.raw_decode(text)
                except (ValueError, RecursionError):
                    raise ModelError(DAMAGED) from None
                yield chunk
                text = text[end:]


def loads(data: bytes | str) -> Any:
    """Parse JSON, and return None if it is not valid."""
    try:
        return from_json(data)
    except (ValueError, TypeError):
        try:  # slower, but it takes half a surrogate pair, a control character or a stray byte
            return _DECODER.decode(data if isinstance(data, str) else data.decode(errors="replace"))
        except (ValueError, RecursionError):
            return None
