"""The scripted model's side of OpenAI's Responses API."""

import json
from collections.abc import Iterator

from sgr_core._text import Json
from sgr_core.messages import Content, File, Image, Message, Part, Text, ToolCall, ToolResult
from sgr_core.testing.chat import chat_request
from sgr_core.testing.wire import Turn, event, pieces

_INCOMPLETE = {"length": "max_output_tokens", "refusal": "content_filter"}


def as_chat(body: Json, path: str) -> Json:
    messages = [Message.of("system", body["instructions"])] if body.get("instructions") else []
    given = body["input"]
    items: list[Json] = [{"role": "user", "content": given}] if isinstance(given, str) else given
    for item in items:
        match item.get("type", "message"):
            case "function_call_output":
                messages.append(Message("tool", (ToolResult(item["call_id"], "", _content(item["output"])),)))
            case "function_call":
                _add_output(messages, ToolCall(item["name"], {}, id=item["call_id"], raw=item["arguments"]))
            case "message" if item["role"] == "assistant":
                _add_output(messages, *_content(item["content"]))
            case "message":
                messages.append(Message(item["role"], _content(item["content"])))
    functions = [{k: v for k, v in tool.items() if k != "type"} for tool in body.get("tools", ())]
    wanted = body.get("text", {}).get("format", {"type": "text"})
    schema = None if wanted["type"] == "text" else wanted.get("schema", {})
    return chat_request(body["model"], bool(body.get("stream")), messages, functions, schema)


def _add_output(messages: list[Message], *parts: Part) -> None:
    """The items that a model wrote one after another are one chat message."""
    earlier = messages.pop().parts if messages and messages[-1].role == "assistant" else ()
    messages.append(Message("assistant", (*earlier, *parts)))


def _content(content: str | list[Json]) -> tuple[Content, ...]:
    return (Text(content),) if isinstance(content, str) else tuple(map(_part, content))


def _part(part: Json) -> Content:
    if part["type"] == "input_image":
        return Image(part["image_url"])
    if part["type"] == "input_file":
        return File(part.get("file_data") or part["file_url"], part.get("filename"))
    return Text(part["text"])


def whole(turn: Turn) -> Json:
    response: Json = {"id": "resp_scripted", "object": "response", "created_at": 0, "model": turn.model}
    response |= {"parallel_tool_calls": True, "tool_choice": "auto", "tools": []}
    response |= {"status": "completed", "output": list(_items(turn)), "usage": _usage(turn)}
    if turn.stop in _INCOMPLETE:
        response |= {"status": "incomplete", "incomplete_details": {"reason": _INCOMPLETE[turn.stop]}}
    return response


def stream(turn: Turn) -> Iterator[str]:
    response = whole(turn)
    begun: Json = response | {
        "status": "in_progress",
        "output": [],
        "usage": None,
        "incomplete_details": None,
    }
    events: list[Json] = [{"type": "response.created", "response": begun}]
    for index, item in enumerate(response["output"]):
        events += [each | {"output_index": index} for each in _item_events(item)]
    events.append({"type": f"response.{response['status']}", "response": response})
    for number, each in enumerate(events):
        yield event(each | {"sequence_number": number})


def _items(turn: Turn) -> Iterator[Json]:
    status = "completed" if turn.stop == "end" else "incomplete"
    if turn.thinking:
        summary = [{"type": "summary_text", "text": turn.thinking}]
        item = {"type": "reasoning", "id": f"rs_{turn.position}", "encrypted_content": turn.signature}
        yield item | {"summary": summary}
    if turn.text:
        content = [{"type": "output_text", "text": turn.text, "annotations": []}]
        item = {"type": "message", "id": f"msg_{turn.position}", "role": "assistant", "status": status}
        yield item | {"content": content}
    for call in turn.calls:
        item = {"type": "function_call", "id": f"fc_{call.id}", "call_id": call.id, "status": status}
        yield item | {"name": call.name, "arguments": json.dumps(call.arguments)}


def _item_events(item: Json) -> Iterator[Json]:
    place: Json = {"item_id": item["id"]}
    if item["type"] == "function_call":
        yield {"type": "response.output_item.added", "item": item | {"arguments": ""}}
        kind, text = "function_call_arguments", item["arguments"]
    elif item["type"] == "reasoning":
        yield {
            "type": "response.output_item.added",
            "item": item | {"summary": [], "encrypted_content": None},
        }
        kind, text = "reasoning_summary_text", item["summary"][0]["text"]
        place["summary_index"] = 0
    else:
        yield {"type": "response.output_item.added", "item": item | {"content": []}}
        kind, text = "output_text", item["content"][0]["text"]
        place["content_index"] = 0
        yield {"type": "response.content_part.added", "part": item["content"][0] | {"text": ""}} | place
        place["logprobs"] = []
    for piece in pieces(text):
        yield {"type": f"response.{kind}.delta", "delta": piece} | place
    yield {"type": "response.output_item.done", "item": item}


def _usage(turn: Turn) -> Json | None:
    if turn.usage is None:
        return None
    tokens = turn.tokens
    return {
        "input_tokens": tokens["prompt_tokens"],
        "input_tokens_details": {name: tokens[name] for name in ("cached_tokens", "cache_write_tokens")},
        "output_tokens": tokens["completion_tokens"],
        "output_tokens_details": {"reasoning_tokens": tokens["reasoning_tokens"]},
        "total_tokens": tokens["prompt_tokens"] + tokens["completion_tokens"],
    }
