"""Typed messages to and from the chat format. Callers give a run its input in that format, and it is stored so."""

from collections.abc import Iterable
from typing import Any

from pydantic_core import to_json

from sgr_core._text import Json
from sgr_core.llm.sse import loads
from sgr_core.messages import (
    Content,
    File,
    Image,
    Message,
    Part,
    Text,
    Thinking,
    ToolCall,
    ToolResult,
    UnknownPart,
)

THINKING_IN_CONTENT = "thinking_content"  # in `provider_data`: thinking that came as a part of the content


def to_chat(message: Message) -> Json:
    chat: Json = {"role": message.role}
    content = [part for part in message.parts if isinstance(part, Content)]
    chat["content"] = _content(content) if content or message.role != "assistant" else None
    for part in message.parts:
        if isinstance(part, ToolCall):
            function = {"name": part.name, "arguments": part.raw or to_json(part.arguments).decode()}
            call = {"id": part.id, "type": "function", "function": function, **part.provider_data}
            chat.setdefault("tool_calls", []).append(call)
        elif isinstance(part, ToolResult):
            chat |= {"tool_call_id": part.call_id, "content": _content(part.content)}
        elif isinstance(part, Thinking):
            chat |= part.provider_data
    return chat | message.provider_data


def _content(parts: Iterable[Content]) -> str | list[Json]:
    match list(parts):
        case []:
            return ""
        case [Text() as only] if not only.provider_data:
            return only.text
    return [_chat_part(part) for part in parts]


def _chat_part(part: Content) -> Json:
    match part:
        case Text():
            return {"type": "text", "text": part.text, **part.provider_data}
        case Image():
            detail = {"detail": part.detail} if part.detail else {}
            return {"type": "image_url", "image_url": {"url": part.url, **detail}}
        case File():
            name = {"filename": part.name} if part.name else {}
            return {"type": "file", "file": {"file_data": part.url, **name}}
    return part.data


def from_chat(chat: Json) -> Message:
    """Read a chat message. What has no type here is kept, so that `to_chat` gives it back."""
    role, rest = chat["role"], _without(chat, "role", "content")
    given = chat.get("content")
    content = (Text(given),) if isinstance(given, str) else tuple(map(from_chat_part, given or ()))
    if role == "tool":
        result = ToolResult(str(rest.pop("tool_call_id", "")), "", content)
        return Message(role, (result,), rest)
    parts: list[Part] = list(content)
    if role == "assistant":
        calls = rest.get("tool_calls")
        if calls and isinstance(calls, list) and all(map(_is_function_call, calls)):
            parts += map(_call, rest.pop("tool_calls"))
        if thinking := _without(rest, "name", "tool_calls"):
            parts, rest = [Thinking(thinking), *parts], _without(rest, *thinking)
    return Message(role, tuple(parts), rest)


def from_chat_part(part: Json) -> Content:
    kind, others = part.get("type"), _without(part, "type", str(part.get("type")))
    if kind == "text" and isinstance(part.get(kind), str):
        return Text(part[kind], others)
    inner: Json = {}
    if kind in ("image_url", "file") and isinstance(part.get(kind), dict) and not others:
        inner = part[kind]
    if kind == "image_url" and isinstance(inner.get("url"), str) and inner.keys() <= {"url", "detail"}:
        return Image(inner["url"], inner.get("detail"))
    if (
        kind == "file"
        and isinstance(inner.get("file_data"), str)
        and inner.keys() <= {"file_data", "filename"}
    ):
        return File(inner["file_data"], inner.get("filename"))
    return UnknownPart(part)


def _is_function_call(call: Any) -> bool:
    return isinstance(call, dict) and isinstance(call.get("function"), dict)


def _call(call: Json) -> ToolCall:
    written = call["function"].get("arguments") or ""
    raw = written if isinstance(written, str) else to_json(written).decode()
    arguments = parsed if isinstance(parsed := loads(raw), dict) else {}
    others = _without(call, "id", "type", "function")
    return ToolCall(str(call["function"].get("name", "")), arguments, None, call.get("id"), others, raw)


def _without(fields: Json, *keys: str) -> Json:
    return {key: value for key, value in fields.items() if key not in keys}
