"""The scripted model's side of chat completions."""

import json
from collections.abc import Iterator

from sgr_core._text import Json
from sgr_core.llm.openai_chat.messages import to_chat
from sgr_core.messages import Message
from sgr_core.testing.wire import Turn, event, pieces


def chat_request(
    model: str, stream: bool, messages: list[Message], functions: list[Json], schema: Json | None
) -> Json:
    """Write a chat request from what was read from another API's. An empty `schema` asks for any JSON."""
    request: Json = {"model": model, "stream": stream, "messages": [to_chat(message) for message in messages]}
    if functions:
        request["tools"] = [{"type": "function", "function": function} for function in functions]
    if schema:
        request["response_format"] = {"type": "json_schema", "json_schema": {"schema": schema}}
    elif schema is not None:
        request["response_format"] = {"type": "json_object"}
    return request


def as_chat(body: Json, path: str) -> Json:
    return body


def whole(turn: Turn) -> Json:
    message: Json = {"role": "assistant", "content": turn.text or None}
    if turn.thinking:
        message["reasoning_content"] = turn.thinking
    if turn.calls:
        message["tool_calls"] = _calls(turn)
    choice = {"index": 0, "message": message, "finish_reason": _finish_reason(turn)}
    return _head(turn, "chat.completion") | {"choices": [choice], "usage": _usage(turn)}


def stream(turn: Turn) -> Iterator[str]:
    deltas: list[Json] = [{"role": "assistant"}]
    deltas += [{"reasoning_content": piece} for piece in pieces(turn.thinking)]
    deltas += [{"content": piece} for piece in pieces(turn.text)]
    for call in _calls(turn):
        deltas.append({"tool_calls": [call | {"function": call["function"] | {"arguments": ""}}]})
        for piece in pieces(call["function"]["arguments"]):
            deltas.append({"tool_calls": [{"index": call["index"], "function": {"arguments": piece}}]})
    head = _head(turn, "chat.completion.chunk")
    for delta in deltas:
        yield event(head | {"choices": [{"index": 0, "delta": delta, "finish_reason": None}]})
    yield event(head | {"choices": [{"index": 0, "delta": {}, "finish_reason": _finish_reason(turn)}]})
    yield event(head | {"choices": [], "usage": _usage(turn)})
    yield "data: [DONE]\n\n"


def _head(turn: Turn, kind: str) -> Json:
    return {"id": "scripted", "created": 0, "model": turn.model, "object": kind}


def _calls(turn: Turn) -> list[Json]:
    return [
        {
            "index": index,
            "id": call.id,
            "type": "function",
            "function": {"name": call.name, "arguments": json.dumps(call.arguments)},
        }
        for index, call in enumerate(turn.calls)
    ]


def _finish_reason(turn: Turn) -> str:
    ended = "tool_calls" if turn.calls else "stop"
    return {"end": ended, "length": "length", "refusal": "content_filter"}[turn.stop]


def _usage(turn: Turn) -> Json | None:
    if turn.usage is None:
        return None
    tokens = turn.tokens
    usage: Json = {name: tokens[name] for name in ("prompt_tokens", "completion_tokens")}
    usage["total_tokens"] = sum(usage.values())
    if cache := {name: tokens[name] for name in ("cached_tokens", "cache_write_tokens") if tokens[name]}:
        usage["prompt_tokens_details"] = cache
    if tokens["reasoning_tokens"]:
        usage["completion_tokens_details"] = {"reasoning_tokens": tokens["reasoning_tokens"]}
    return usage
