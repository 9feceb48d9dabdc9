"""Images, PDFs and text files that a user attaches, a tool returns, or a run hands to a sub-agent."""

import base64
import mimetypes
import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from sgr_core._text import Json, one_line, text_of
from sgr_core.errors import UsageError
from sgr_core.messages import File, Image, data_url, media_type_of
from sgr_core.state import State

Attachment = str | os.PathLike[str] | Image | File
MAX_BYTES = 14_000_000  # of one file; as base64, that is near the limit of a run's whole input
IMAGE_TYPES = ("image/png", "image/jpeg", "image/gif", "image/webp")
_LABEL = re.compile(r"\[Attached file: (.+)\](\n|\Z)")
_DATA_URL = re.compile(r"data:([^;,]*)[^,]*;base64,")
mimetypes.add_type("image/webp", ".webp")  # Python 3.11 lacks it


def parts_for(files: Iterable[Attachment]) -> list[Json]:
    """Read files as parts of a chat message. Raises `UsageError` for one that cannot be attached."""
    if isinstance(files, str | os.PathLike | Image | File):
        raise UsageError("files should be a list, such as files=[path]")
    return [part for file in files for part in _parts(file)]


def _parts(file: Attachment) -> list[Json]:
    if isinstance(file, Image) and not file.url.startswith("data:"):
        return [{"type": "image_url", "image_url": {"url": file.url}}]
    if isinstance(file, Image | File):
        name = file.name if isinstance(file, File) and file.name else None
        try:
            if not (head := _DATA_URL.match(file.url)):
                raise ValueError
            data = base64.b64decode(file.url[head.end() :], validate=True)
        except ValueError:
            raise UsageError(f"{name or 'the file'} should be a data: URL in base64") from None
        return parts_of_bytes(name, data, head[1].lower())
    if not isinstance(file, str | os.PathLike):
        raise UsageError(f"a file should be a path, an Image or a File, not {type(file).__name__}")
    try:
        with (path := Path(file).expanduser()).open("rb") as opened:
            data = opened.read(MAX_BYTES + 1)
    except (OSError, ValueError) as error:
        raise UsageError(
            f"cannot attach {one_line(str(file))}: {getattr(error, 'strerror', error)}"
        ) from None
    return parts_of_bytes(path.name, data)


def parts_of_bytes(name: str | None, data: bytes, media_type: str = "") -> list[Json]:
    """Make the parts for one file. Text becomes a text part, so that processors see it and every model can."""
    media_type = media_type_of(data) or media_type
    if media_type in ("", "application/octet-stream"):
        media_type = mimetypes.guess_type(name or "")[0] or ""
    name = one_line(name or f"file{mimetypes.guess_extension(media_type) or ''}", 120)
    if len(data) > MAX_BYTES:
        raise UsageError(f"{name} is over the limit of {MAX_BYTES:,} bytes")
    label = f"[Attached file: {name}]"
    if media_type in (*IMAGE_TYPES, "application/pdf"):
        if not data:
            raise UsageError(f"{name} is empty")
        url = data_url(data, media_type)
        if media_type == "application/pdf":
            return [{"type": "file", "file": {"file_data": url, "filename": name}}]
        return [{"type": "text", "text": label}, {"type": "image_url", "image_url": {"url": url}}]
    try:
        if "\0" not in (text := data.decode("utf-8-sig").replace("\r\n", "\n")):
            return [{"type": "text", "text": f"{label}\n{text}"}]
    except UnicodeDecodeError:
        pass
    raise UsageError(f"cannot attach {name}: it is not UTF-8 text, a PDF, or a PNG, JPEG, GIF or WebP image")


def with_attachments(message: Json, parts: list[Json]) -> Json:
    """Add parts to the end of a chat message."""
    if not parts:
        return message
    content = message.get("content") or []
    if isinstance(content, str):
        content = [{"type": "text", "text": content}]
    return message | {"content": [*content, *parts]}


def prompt_of(messages: list[Json]) -> str:
    """Return what the user typed in their last message, without the text of attached files."""
    content = next(
        (message.get("content") for message in reversed(messages) if message["role"] == "user"), ""
    )
    if isinstance(content, list):
        content = [part for part in content if not _LABEL.match(str(part.get("text")))]
    return text_of(content)


def split_attachments(value: Any) -> tuple[Any, list[Json]]:
    """Take the images and files out of a tool's result. Each leaves its label, or its text, in its place."""
    found: list[list[Json]] = []
    rest = _labelled(value, found)
    if not found:
        return value, []
    media = [part for parts in found for part in parts if "text" not in part]
    is_text = isinstance(rest, list) and all(isinstance(item, str) for item in rest)
    return "\n".join(rest) if is_text else rest, media


def _labelled(item: Any, found: list[list[Json]]) -> Any:
    """Return a copy with text in place of each image and file, and add the parts of each to `found`."""
    if isinstance(item, dict):
        return {key: _labelled(inner, found) for key, inner in item.items()}
    if isinstance(item, list | tuple):
        return [_labelled(inner, found) for inner in item]
    if not isinstance(item, Image | File):
        return item
    try:
        parts = _parts(item)
    except UsageError as error:
        parts = [{"type": "text", "text": f"[{error}]"}]
    found.append(parts)
    if "file" in parts[0]:
        return f"[Attached file: {parts[0]['file']['filename']}]"
    return parts[0].get("text", "[Attached image]")


def attachments_of(state: State) -> dict[str, list[Json]]:
    """Return the parts of each file that a run was given or that its tools returned, by a unique name."""
    found: dict[str, list[Json]] = {}

    def add(name: str, parts: list[Json]) -> None:
        found[f"{name} ({len(found) + 1})" if name in found else name] = parts

    messages = [*state.started.history, *state.started.messages]
    contents = [message["content"] for message in messages if isinstance(message.get("content"), list)]
    for parts in (*contents, *(result.attachments for result in state.results.values())):
        label: list[Json] = []
        name = "image"
        for part in parts:
            if marked := _LABEL.match(str(part.get("text"))):
                if marked[2]:
                    add(marked[1], [part])
                else:
                    name, label = marked[1], [part]
            elif part.get("type") == "image_url":
                add(name, [*label, part])
                name, label = "image", []
            elif isinstance(part.get("file"), dict):
                add(one_line(str(part["file"].get("filename") or "file"), 120), [part])
    return found
