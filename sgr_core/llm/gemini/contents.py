"""Typed messages as Gemini's `contents`."""

import mimetypes
from collections.abc import Sequence
from urllib.parse import urlsplit

from sgr_core._text import Json
from sgr_core.llm.native.request import SYSTEM_ROLES, in_written_order, inline_data, unsupported
from sgr_core.messages import Content, Image, Message, Text, ToolCall, ToolResult, UnknownPart

# Gemini 3 and later refuse a step whose first call is unsigned, and take this for calls that they did not make.
NO_SIGNATURE = "skip_thought_signature_validator"


def function_name(name: str) -> str:
    """Return a name that starts with a letter or an underscore, as the API demands."""
    return name if name[:1].isalpha() or name.startswith("_") else f"_{name}"


def contents(messages: Sequence[Message], media_in_results: bool) -> list[Json]:
    """Return the turns without the system messages. The results of one step's calls make one user turn.

    Args:
        messages: The conversation.
        media_in_results: Whether the model takes images and files inside a result. If not, they follow it.
    """
    turns: list[Json] = []
    names: dict[str | None, str] = {}  # by call id, since a result in a caller's history has no name
    for message in messages:
        if message.role in SYSTEM_ROLES:
            continue
        role = "model" if message.role == "assistant" else "user"
        if message.role == "tool" and isinstance(result := message.parts[0], ToolResult):
            parts = _result_parts(result, names.get(result.call_id, result.name), media_in_results)
        else:
            names |= {part.id: part.name for part in message.parts if isinstance(part, ToolCall)}
            parts = message.encoded(_model_parts if role == "model" else _user_parts)
        if turns and turns[-1]["role"] == role:
            turns[-1]["parts"] += parts
        elif parts:
            turns.append({"role": role, "parts": list(parts)})
    for turn in turns:
        turn["parts"].sort(key=lambda part: "functionResponse" not in part)
    return turns


def _model_parts(message: Message) -> list[Json]:
    parts: list[Json] = []
    for stored, part in in_written_order(message, "gemini", "text", "call"):
        fields = {name: value for name, value in stored.items() if name != "type"}
        if isinstance(part, ToolCall):
            if not any("functionCall" in earlier for earlier in parts):
                fields.setdefault("thoughtSignature", NO_SIGNATURE)
            call = {"id": part.id, "name": function_name(part.name), "args": part.arguments}
            parts.append({"functionCall": call} | fields)
        elif isinstance(part, Text):
            parts.append({"text": part.text} | fields)
        elif fields and stored["type"] != "call":  # a signed thought, or a signature that came without text
            parts.append({"text": ""} | fields)
    return parts


def _user_parts(message: Message) -> list[Json]:
    content = [part for part in message.parts if isinstance(part, Content)]
    parts = [_part(part) for part in content if not isinstance(part, Text) or part.text]
    return parts or [{"text": "(empty)"}]  # the API refuses a turn without content


def _result_parts(result: ToolResult, name: str, media_in_results: bool) -> list[Json]:
    response: Json = {"id": result.call_id, "name": function_name(name)}
    response["response"] = {"error" if result.is_error else "output": result.text}
    media = [_part(part) for part in result.content if not isinstance(part, Text)]
    if media and media_in_results and all("inlineData" in part for part in media):
        return [{"functionResponse": response | {"parts": media}}]
    return [{"functionResponse": response}, *media]


def _part(part: Content) -> Json:
    if isinstance(part, Text):
        return {"text": part.text}
    if isinstance(part, UnknownPart):
        raise unsupported(part, "gemini")
    if data := inline_data(part.url):
        return {"inlineData": {"mimeType": data.media_type, "data": data.base64}}
    usual = "image/jpeg" if isinstance(part, Image) else "application/pdf"
    media_type = mimetypes.guess_type(urlsplit(part.url).path)[0] or usual
    return {"fileData": {"mimeType": media_type, "fileUri": part.url}}
