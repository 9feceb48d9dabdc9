"""Files in requests and responses. A client sends a file's bytes: the server reads no path and fetches no URL."""

import base64
import re
from typing import Any

from sgr_core._text import Json
from sgr_core.errors import UsageError
from sgr_core.messages import File
from sgr_core.tools.attachments import parts_for

_DATA_URL = re.compile(r"data:([\w.+-]+/[\w.+-]+)[^,]{0,200};base64,", re.ASCII)
_ALLOWED_URL = re.compile(r"data:|https?://", re.IGNORECASE)


def file_of(name: str | None, data: str, media_type: str | None = None) -> File:
    """Make a file of `data`, which is base64 or a `data:` URL. Without a `media_type`, its `name` tells the type."""
    return File(data if data.startswith("data:") else f"data:{media_type or ''};base64,{data}", name)


def with_checked_files(message: Json) -> Json:
    """Return a chat message with its `file` parts read as attachments. Raises `UsageError` for a path or an id."""
    if not isinstance(content := message.get("content"), list):
        return message
    return message | {"content": [checked for part in content for checked in _checked(part)]}


def _checked(part: Any) -> list[Any]:
    if not isinstance(part, dict):
        return [part]  # the runtime refuses it
    if part.get("type") in ("file", "input_file"):
        file = part["file"] if isinstance(part.get("file"), dict) else part
        name, data = file.get("filename"), file.get("file_data")
        if not (isinstance(data, str) and isinstance(name, str | None)):
            raise UsageError("send a file's bytes as `file_data`, in base64; ids and URLs are not looked up")
        return parts_for([file_of(name, data)])
    for key, value in part.items():
        url = value.get("url") if isinstance(value, dict) else value if key.endswith("url") else None
        # Some model servers would read a path from their own disk.
        if url is not None and not (isinstance(url, str) and _ALLOWED_URL.match(url)):
            raise UsageError(f"the {key[:40]} of a content part should be a data: URL or a web address")
    return [part]


def content_of(parts: list[Json]) -> tuple[str, bytes] | None:
    """Return the media type and the bytes of one of a run's attachments, or None if it is only an address."""
    part = parts[-1]
    if isinstance(text := part.get("text"), str):
        return "text/plain; charset=utf-8", text.partition("\n")[2].encode()
    inner = part.get("image_url") or part.get("file")
    url = str(inner.get("url") or inner.get("file_data") if isinstance(inner, dict) else inner)
    try:
        return (head[1], base64.b64decode(url[head.end() :])) if (head := _DATA_URL.match(url)) else None
    except ValueError:
        return None
