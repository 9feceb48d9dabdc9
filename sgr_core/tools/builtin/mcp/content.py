"""From the content of an MCP result to what a tool returns: text, and any images and files."""

import json
from collections.abc import Iterable
from typing import Any

from mcp import types

from sgr_core._text import map_texts
from sgr_core.messages import File, Image

Part = str | Image | File
_IMAGE_TYPES = ("image/png", "image/jpeg", "image/gif", "image/webp")  # those that models accept
_ATTACHED = "(attached)"


def result_value(result: types.CallToolResult) -> Any:
    """Return a call's content, with its structured content added unless the text already says the same."""
    parts = [part for block in result.content for part in _parts(block)]
    data = result.structured_content
    if data is not None and not any(parts):
        return data
    if data is not None and not _repeats(data, result.content):
        attached = {part.url.partition(",")[2] for part in parts if not isinstance(part, str)}
        data = map_texts(data, lambda text: _ATTACHED if text in attached else text)
        parts.append(json.dumps(data, ensure_ascii=False, separators=(",", ":")))
    return joined(parts)


def result_text(result: types.CallToolResult) -> str:
    """Return only the text of a call's content, as for an error."""
    value = result_value(result)
    if isinstance(value, list) and any(isinstance(part, Image | File) for part in value):
        return "\n".join(part if isinstance(part, str) else "[an attachment was left out]" for part in value)
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def joined(parts: Iterable[Part]) -> str | list[Part]:
    """Return the parts as one text, or as a list if there is an image or a file among them."""
    parts = list(parts)
    texts = [part for part in parts if isinstance(part, str)]
    return "\n".join(texts) if len(texts) == len(parts) else parts


def resource_part(resource: types.TextResourceContents | types.BlobResourceContents) -> Part:
    if isinstance(resource, types.TextResourceContents):
        return resource.text
    return _attachment(resource.blob, resource.mime_type, resource.uri.rstrip("/").rpartition("/")[2])


def _parts(block: types.ContentBlock) -> list[Part]:
    match block:
        case types.TextContent():
            return [block.text]
        case types.ImageContent() | types.AudioContent():
            return [_attachment(block.data, block.mime_type, block.type)]
        case types.EmbeddedResource():
            return [resource_part(block.resource)]
        case types.ResourceLink():
            details = [block.title or block.name, block.mime_type, block.description]
            return [f"Resource {block.uri} ({'; '.join(filter(None, details))})"]


def _attachment(encoded: str, media_type: str | None, name: str) -> Image | File:
    media_type = (media_type or "application/octet-stream").partition(";")[0].strip().lower()
    url = f"data:{media_type};base64,{encoded}"
    return Image(url) if media_type in _IMAGE_TYPES else File(url, name)


def _repeats(data: Any, content: list[types.ContentBlock]) -> bool:
    """Whether the structured content is in the content too: as it is, or inside a wrapper such as `result`."""
    texts = [block.text for block in content if isinstance(block, types.TextContent)]
    values = [_parsed(text) for text in texts]
    if data in values or data in texts or data == {}:
        return True
    is_wrapper = isinstance(data, dict) and len(data) == 1
    inner = next(iter(data.values())) if is_wrapper else data
    blocks = [block.model_dump(mode="json", by_alias=True, exclude_none=True) for block in content]
    return inner in (*values, *texts, values, texts, blocks)


def _parsed(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return text
