"""A conversation as a model sees it: messages made of typed parts, in no provider's format."""

import base64
import mimetypes
import os
import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal, Self

from sgr_core._text import Json

__all__ = ["File", "Image", "Message", "Text", "Thinking", "ToolCall", "ToolResult", "UnknownPart"]

Role = Literal["system", "developer", "user", "assistant", "tool"]
_SIGNATURES = {
    "image/png": rb"\x89PNG",
    "image/jpeg": rb"\xff\xd8\xff",
    "image/gif": rb"GIF8[79]a",
    "image/webp": rb"(?s)RIFF....WEBP",
    "application/pdf": rb"%PDF-",
}


def media_type_of(data: bytes) -> str | None:
    """Return the type of an image or a PDF by its first bytes. Piped input has no name, and a name may be wrong."""
    return next((kind for kind, signature in _SIGNATURES.items() if re.match(signature, data)), None)


def data_url(data: bytes, media_type: str = "") -> str:
    media_type = media_type_of(data) or media_type or "application/octet-stream"
    return f"data:{media_type};base64,{base64.b64encode(data).decode()}"


@dataclass(frozen=True, slots=True)
class Text:
    """A piece of text in a message."""

    text: str
    provider_data: Json = field(default_factory=dict)  # further fields that the caller gave this part


@dataclass(frozen=True, slots=True)
class Image:
    """An image for a prompt or a tool's result. Make one with `from_path` or `from_bytes`."""

    url: str  # a `data:` URL that holds the bytes, or a web address
    detail: str | None = None

    @classmethod
    def from_bytes(cls, data: bytes, media_type: str = "") -> Self:
        """Make an image of `data`, in PNG, JPEG, GIF or WebP. By default its first bytes tell the `media_type`."""
        return cls(data_url(data, media_type))

    @classmethod
    def from_path(cls, path: str | os.PathLike[str]) -> Self:
        """Read the image at `path`."""
        return cls.from_bytes(Path(path).read_bytes(), mimetypes.guess_type(Path(path).name)[0] or "")


@dataclass(frozen=True, slots=True)
class File:
    """A PDF, an image or a text file for a prompt or a tool's result. Make one with `from_path` or `from_bytes`."""

    url: str  # a `data:` URL that holds the bytes
    name: str | None = None

    @classmethod
    def from_bytes(cls, data: bytes, name: str | None = None, media_type: str = "") -> Self:
        """Make a file called `name` of `data`, which is a PDF, an image or text. `media_type` is optional."""
        return cls(data_url(data, media_type), name)

    @classmethod
    def from_path(cls, path: str | os.PathLike[str]) -> Self:
        """Read the file at `path`."""
        return cls.from_bytes(Path(path).read_bytes(), Path(path).name)


@dataclass(frozen=True, slots=True)
class UnknownPart:
    """A part of a caller's chat message that has no type here, such as audio. It is kept as it was given."""

    data: Json


Content = Text | Image | File | UnknownPart


@dataclass(frozen=True, slots=True)
class Thinking:
    """A model's hidden reasoning, in the fields (signatures included) that its provider wants sent back."""

    provider_data: Json


@dataclass
class ToolCall:
    """A model's request to call the tool `name` with `arguments`."""

    name: str
    arguments: Json
    problem: str | None = None  # why the arguments cannot be read
    id: str | None = None
    provider_data: Json = field(default_factory=dict)  # fields that the provider wants sent back with it
    raw: str = ""  # the arguments as they were written, where that has to be kept


@dataclass(frozen=True, slots=True)
class ToolResult:
    """What the call with the id `call_id` returned."""

    call_id: str
    name: str
    content: tuple[Content, ...]
    is_error: bool = False

    @property
    def text(self) -> str:
        return "\n".join(part.text for part in self.content if isinstance(part, Text))


Part = Content | Thinking | ToolCall | ToolResult


@dataclass(frozen=True, slots=True)
class Message:
    """One turn of a conversation. A message with the role `tool` has one part, a `ToolResult`."""

    role: Role
    parts: tuple[Part, ...]
    provider_data: Json = field(default_factory=dict)  # further fields that the caller gave, such as `name`
    # Whether it holds an image or a file, in a tool's result too. Every step asks this of every message.
    has_media: bool = field(init=False, repr=False, compare=False)
    _encoded: dict[object, Any] = field(default_factory=dict, init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        results = [inner for part in self.parts if isinstance(part, ToolResult) for inner in part.content]
        has_media = any(isinstance(part, (Image, File)) for part in (*self.parts, *results))
        object.__setattr__(self, "has_media", has_media)

    @classmethod
    def of(cls, role: Role, text: str) -> Self:
        """Make a message with this `role` that holds only `text`."""
        return cls(role, (Text(text),))

    @property
    def text(self) -> str:
        """The text of all the parts, a tool's result included."""
        return "\n".join(part.text for part in self.parts if isinstance(part, Text | ToolResult))

    def encoded(self, encode: Callable[["Message"], Any]) -> Any:
        """Return `encode(self)`, computed only once, since a message is sent again at every step."""
        if (encoded := self._encoded.get(encode)) is None:
            encoded = self._encoded[encode] = encode(self)
        return encoded


def encode_all(messages: list[Message], encode: Callable[[Message], Any]) -> list[Any]:
    """Return `message.encoded(encode)` for each message.

    A run's requests start with the same message, so it remembers the ones that followed it last time. A request that
    extends that one visits only its new messages.
    """
    if not messages:
        return []
    first, rest = messages[0], messages[1:]
    earlier, encoded = first._encoded.get((encode_all, encode), ([], []))
    if rest[: len(earlier)] != earlier:
        encoded = []
    encoded = encoded + [message.encoded(encode) for message in rest[len(encoded) :]]
    first._encoded[encode_all, encode] = rest, encoded
    return [first.encoded(encode), *encoded]


def with_note(messages: list[Message], note: str) -> list[Message]:
    """Add a note from the user. It is appended to a last user or tool message, as some servers demand."""
    *earlier, last = messages
    match last.role, last.parts:
        case "tool", (ToolResult() as result,):
            parts: tuple[Part, ...] = (replace(result, content=_with_text(result.content, note)),)
        case "user", _:
            parts = _with_text(last.parts, note)
        case _:
            return [*messages, Message.of("user", note)]
    return [*earlier, replace(last, parts=parts)]


def _with_text(parts: tuple[Any, ...], text: str) -> tuple[Any, ...]:
    if len(parts) == 1 and isinstance(parts[0], Text):
        return (replace(parts[0], text=f"{parts[0].text}\n\n{text}"),)
    return (*parts, Text(text))
