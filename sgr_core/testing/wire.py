"""What the scripted model needs from the module for each API."""

import json
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Protocol

from sgr_core._text import Json
from sgr_core.testing.script import Stop

PIECE_CHARS = 8  # characters in a chunk


@dataclass
class Call:
    id: str
    name: str
    arguments: Json


@dataclass
class Turn:
    """What the model replies, in no API's format."""

    model: str
    position: int  # how many messages came before it
    text: str
    calls: list[Call]
    thinking: str
    stop: Stop
    usage: Mapping[str, int] | None

    @property
    def signature(self) -> str:
        return f"signed{self.position:06}"  # it is valid base64

    @property
    def tokens(self) -> Counter[str]:
        """The usage, with 0 for what it leaves out."""
        return Counter(self.usage or {})


class Wire(Protocol):
    def as_chat(self, body: Json, path: str) -> Json:
        """Return the chat completion request that has the same messages, tools and reply format."""

    def whole(self, turn: Turn) -> Json:
        """Return the body of a reply that is not streamed."""

    def stream(self, turn: Turn) -> Iterator[str]:
        """Yield the server-sent events of a reply."""


def pieces(text: str) -> list[str]:
    return [text[start : start + PIECE_CHARS] for start in range(0, len(text), PIECE_CHARS)]


def event(data: Json) -> str:
    """Write a server-sent event. It is named after its `type`, if it has one."""
    name = f"event: {data['type']}\n" if "type" in data else ""
    return f"{name}data: {json.dumps(data)}\n\n"
