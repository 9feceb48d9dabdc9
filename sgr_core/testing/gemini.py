"""The scripted model's side of Gemini's generateContent."""

import json
from collections.abc import Iterator
from urllib.parse import unquote

from sgr_core._text import Json
from sgr_core.messages import Content, File, Image, Message, Text, ToolCall, ToolResult
from sgr_core.testing.chat import chat_request
from sgr_core.testing.wire import Turn, event, pieces

_FINISH_REASONS = {"end": "STOP", "length": "MAX_TOKENS", "refusal": "SAFETY"}


def as_chat(body: Json, path: str) -> Json:
    system = _content(body.get("systemInstruction", {}).get("parts", []))
    messages = [Message("system", system)] if system else []
    for turn in body["contents"]:
        given = turn["parts"]
        messages += [_result(part["functionResponse"]) for part in given if "functionResponse" in part]
        calls = [part["functionCall"] for part in given if "functionCall" in part]
        if parts := (
            *_content(given),
            *(ToolCall(c["name"], c.get("args", {}), id=c.get("id")) for c in calls),
        ):
            messages.append(Message("assistant" if turn.get("role") == "model" else "user", parts))
    functions = [
        {
            "name": f["name"],
            "description": f.get("description", ""),
            "parameters": f.get("parametersJsonSchema"),
        }
        for tool in body.get("tools", ())
        for f in tool.get("functionDeclarations", ())
    ]
    generation = body.get("generationConfig", {})
    wants_json = generation.get("responseMimeType") == "application/json"
    schema = generation.get("responseJsonSchema", {}) if wants_json else None
    model, _, method = path.rpartition("/")[2].rpartition(":")
    return chat_request(unquote(model), method.startswith("stream"), messages, functions, schema)


def _result(given: Json) -> Message:
    response = given["response"]
    value = response.get("output", response.get("error", response))
    content = (
        Text(value if isinstance(value, str) else json.dumps(value)),
        *_content(given.get("parts", [])),
    )
    return Message("tool", (ToolResult(given.get("id", ""), given["name"], content),))


def _content(parts: list[Json]) -> tuple[Content, ...]:
    content: list[Content] = []
    for part in parts:
        if media := part.get("inlineData") or part.get("fileData"):
            url = media.get("fileUri") or f"data:{media['mimeType']};base64,{media['data']}"
            content.append(Image(url) if media["mimeType"].startswith("image/") else File(url))
        elif part.get("text") and not part.get("thought"):
            content.append(Text(part["text"]))
    return tuple(content)


def whole(turn: Turn) -> Json:
    thoughts = [turn.thinking] if turn.thinking else []
    return _reply(turn, _parts(turn, thoughts, [turn.text] if turn.text else []), is_last=True)


def stream(turn: Turn) -> Iterator[str]:
    for part in _parts(turn, pieces(turn.thinking), pieces(turn.text)):
        yield event(_reply(turn, [part], is_last=False))
    yield event(_reply(turn, [{"text": ""}], is_last=True))


def _parts(turn: Turn, thoughts: list[str], texts: list[str]) -> list[Json]:
    visible: list[Json] = [{"text": text} for text in texts]
    visible += [{"functionCall": {"name": call.name, "args": call.arguments}} for call in turn.calls]
    if turn.thinking and visible:  # the first call carries the signature, or else the last text
        visible[len(texts) if turn.calls else -1]["thoughtSignature"] = turn.signature
    return [{"text": thought, "thought": True} for thought in thoughts] + visible


def _reply(turn: Turn, parts: list[Json], is_last: bool) -> Json:
    candidate: Json = {"index": 0, "content": {"role": "model", "parts": parts}}
    reply: Json = {"candidates": [candidate], "modelVersion": turn.model, "responseId": "scripted"}
    if is_last:
        candidate["finishReason"] = _FINISH_REASONS[turn.stop]
    if is_last and turn.usage is not None:
        tokens = turn.tokens
        reply["usageMetadata"] = {
            "promptTokenCount": tokens["prompt_tokens"],
            "cachedContentTokenCount": tokens["cached_tokens"],
            "candidatesTokenCount": tokens["completion_tokens"] - tokens["reasoning_tokens"],
            "thoughtsTokenCount": tokens["reasoning_tokens"],
            "totalTokenCount": tokens["prompt_tokens"] + tokens["completion_tokens"],
        }
    return reply
