"""Typed messages as the content blocks of the Messages API."""

import base64
import re
from collections.abc import Iterable, Sequence

from sgr_core._text import Json
from sgr_core.llm.native.request import SYSTEM_ROLES, in_written_order, inline_data, unsupported
from sgr_core.messages import Content, File, Image, Message, Text, ToolCall, ToolResult

THINKING_BLOCKS = ("thinking", "redacted_thinking")


def conversation(messages: Sequence[Message]) -> list[Json]:
    """Return the turns without the system messages. The results of one step's calls make one user turn."""
    turns: list[Json] = []
    for message in messages:
        if message.role in SYSTEM_ROLES:
            continue
        role = "assistant" if message.role == "assistant" else "user"
        blocks = message.encoded(_blocks)
        if turns and turns[-1]["role"] == role:
            turns[-1]["content"] += blocks
        elif blocks:
            turns.append({"role": role, "content": list(blocks)})
    return turns


def _blocks(message: Message) -> list[Json]:
    match message.role, message.parts:
        case "assistant", _:
            return _assistant_blocks(message)
        case "tool", (ToolResult() as result,):
            block = {
                "type": "tool_result",
                "tool_use_id": _call_id(result.call_id),
                "is_error": result.is_error,
            }
            return [block | {"content": _content(result.content)}]
    content = _content(part for part in message.parts if isinstance(part, Content))
    return content or [{"type": "text", "text": "(empty)"}]  # the API refuses a turn without content


def _assistant_blocks(message: Message) -> list[Json]:
    blocks = []
    for stored, part in in_written_order(message, "anthropic", "text", "tool_use"):
        if isinstance(part, ToolCall):
            blocks.append(
                stored | {"id": _call_id(part.id or ""), "name": part.name, "input": part.arguments}
            )
        elif isinstance(part, Text):
            blocks.append(stored | {"text": part.text})
        elif stored["type"] in THINKING_BLOCKS:
            blocks.append(stored)
    return blocks


def _call_id(given: str) -> str:
    """A caller's history can hold ids that another provider made."""
    return re.sub(r"[^\w-]", "_", given, flags=re.ASCII)


def _content(parts: Iterable[Content]) -> list[Json]:
    return [_block(part) for part in parts if not isinstance(part, Text) or part.text.strip()]


def _block(part: Content) -> Json:
    match part:
        case Text():
            return {"type": "text", "text": part.text}
        case Image():
            return {"type": "image", "source": _source(part.url)}
        case File():
            title = {"title": part.name} if part.name else {}
            return {"type": "document", "source": _source(part.url), **title}
    raise unsupported(part, "anthropic")


def _source(url: str) -> Json:
    if not (data := inline_data(url)):
        return {"type": "url", "url": url}
    if data.media_type.startswith("text/") or data.media_type == "application/json":
        text = base64.b64decode(data.base64).decode("utf-8-sig", errors="replace")
        return {"type": "text", "media_type": "text/plain", "data": text}
    return {"type": "base64", "media_type": data.media_type, "data": data.base64}
