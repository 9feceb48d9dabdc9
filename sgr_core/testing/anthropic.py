"""The scripted model's side of Anthropic's Messages API."""

import base64
import json
from collections.abc import Iterator

from sgr_core._text import Json
from sgr_core.messages import Content, File, Image, Message, Text, ToolCall, ToolResult
from sgr_core.testing.chat import chat_request
from sgr_core.testing.wire import Turn, event, pieces


def as_chat(body: Json, path: str) -> Json:
    messages = [Message("system", _content(body["system"]))] if body.get("system") else []
    for turn in body["messages"]:
        blocks = [] if isinstance(turn["content"], str) else turn["content"]
        for block in blocks:
            if block["type"] == "tool_result":
                result = ToolResult(block["tool_use_id"], "", _content(block.get("content", "")))
                messages.append(Message("tool", (result,)))
        calls = [ToolCall(b["name"], b["input"], id=b["id"]) for b in blocks if b["type"] == "tool_use"]
        if parts := (*_content(turn["content"]), *calls):
            messages.append(Message(turn["role"], parts))
    functions = [
        {"name": tool["name"], "description": tool.get("description", ""), "parameters": tool["input_schema"]}
        for tool in body.get("tools", ())
    ]
    schema = body.get("output_config", {}).get("format", {}).get("schema")
    return chat_request(body["model"], bool(body.get("stream")), messages, functions, schema)


def _content(content: str | list[Json]) -> tuple[Content, ...]:
    if isinstance(content, str):
        return (Text(content),)
    return tuple(_part(block) for block in content if block["type"] in ("text", "image", "document"))


def _part(block: Json) -> Content:
    if block["type"] == "text":
        return Text(block["text"])
    source = block["source"]
    data = (
        base64.b64encode(source["data"].encode()).decode() if source["type"] == "text" else source.get("data")
    )
    url = source.get("url") or f"data:{source['media_type']};base64,{data}"
    return Image(url) if block["type"] == "image" else File(url, block.get("title"))


def whole(turn: Turn) -> Json:
    blocks: list[Json] = []
    if turn.thinking:
        blocks.append({"type": "thinking", "thinking": turn.thinking, "signature": turn.signature})
    if turn.text:
        blocks.append({"type": "text", "text": turn.text})
    blocks += [{"type": "tool_use", "id": c.id, "name": c.name, "input": c.arguments} for c in turn.calls]
    ended = "tool_use" if turn.calls else "end_turn"
    reason = {"end": ended, "length": "max_tokens", "refusal": "refusal"}[turn.stop]
    message: Json = {"id": "msg_scripted", "type": "message", "role": "assistant", "model": turn.model}
    return message | {"content": blocks, "stop_reason": reason, "stop_sequence": None, "usage": _usage(turn)}


def stream(turn: Turn) -> Iterator[str]:
    message = whole(turn)
    usage = message["usage"]
    begun: Json = message | {
        "content": [],
        "stop_reason": None,
        "usage": usage and usage | {"output_tokens": 0},
    }
    yield event({"type": "message_start", "message": begun})
    for index, block in enumerate(message["content"]):
        start, deltas = _in_pieces(block)
        yield event({"type": "content_block_start", "index": index, "content_block": start})
        for delta in deltas:
            yield event({"type": "content_block_delta", "index": index, "delta": delta})
        yield event({"type": "content_block_stop", "index": index})
    end = {"stop_reason": message["stop_reason"], "stop_sequence": None}
    output = usage and {"output_tokens": usage["output_tokens"]}
    yield event({"type": "message_delta", "delta": end, "usage": output})
    yield event({"type": "message_stop"})


def _in_pieces(block: Json) -> tuple[Json, list[Json]]:
    """Return a block as it begins, and its deltas."""
    if block["type"] == "text":
        return block | {"text": ""}, [
            {"type": "text_delta", "text": piece} for piece in pieces(block["text"])
        ]
    if block["type"] == "thinking":
        deltas = [{"type": "thinking_delta", "thinking": piece} for piece in pieces(block["thinking"])]
        deltas.append({"type": "signature_delta", "signature": block["signature"]})
        return block | {"thinking": "", "signature": ""}, deltas
    written = pieces(json.dumps(block["input"]))
    return block | {"input": {}}, [{"type": "input_json_delta", "partial_json": piece} for piece in written]


def _usage(turn: Turn) -> Json | None:
    if turn.usage is None:
        return None
    tokens = turn.tokens
    return {
        "input_tokens": tokens["prompt_tokens"] - tokens["cached_tokens"] - tokens["cache_write_tokens"],
        "cache_read_input_tokens": tokens["cached_tokens"],
        "cache_creation_input_tokens": tokens["cache_write_tokens"],
        "output_tokens": tokens["completion_tokens"],
        "output_tokens_details": {"thinking_tokens": tokens["reasoning_tokens"]},
    }
