"""The body of a Responses request."""

import functools
import mimetypes
from collections.abc import Iterable

from pydantic_core import to_json

from sgr_core._text import Json
from sgr_core.llm.base import ModelRequest, OutputSchema, ToolSpec
from sgr_core.llm.native.request import in_written_order, inline_data, merged, settings, unsupported
from sgr_core.llm.schema.strict import strict_schema
from sgr_core.messages import Content, File, Image, Message, Text, ToolCall, ToolResult


def responses_body(request: ModelRequest) -> Json:
    llm, strict = request.endpoint.llm, bool(request.endpoint.quirks.strict)
    given, limit = settings(request)
    body: Json = {"model": request.endpoint.model, "store": False, "stream": request.endpoint.quirks.stream}
    if limit:
        body["max_output_tokens"] = limit
    if llm.reasoning_effort:
        body["reasoning"] = {"effort": llm.reasoning_effort}
    if request.tools:
        body["tools"] = [_tool(tool, strict) for tool in request.tools]
        if request.tool_choice:
            body["tool_choice"] = request.tool_choice
    else:
        given.pop("parallel_tool_calls", None)
    if request.output_schema:
        body["text"] = {"format": _format(request.output_schema, strict)}
    elif request.json_output:
        body["text"] = {"format": {"type": "json_object"}}
    if "verbosity" in given:
        given = merged(given, {"text": {"verbosity": given.pop("verbosity")}})
    # The system prompt is an input message, because some models do not cache `instructions`.
    items = [item for message in request.messages for item in message.encoded(_items)]
    return merged(merged(body, given), llm.extra_body) | {"input": items}


@functools.lru_cache(4096)
def _tool(tool: ToolSpec, strict: bool) -> Json:
    return {
        "type": "function",
        "name": tool.name,
        "description": tool.description,
        "parameters": strict_schema(tool.schema) if strict else tool.schema,
        "strict": strict,
    }


@functools.lru_cache(1024)
def _format(output: OutputSchema, strict: bool) -> Json:
    schema = strict_schema(output.schema) if strict else output.schema
    return {"type": "json_schema", "name": output.name, "strict": strict, "schema": schema}


def _items(message: Message) -> list[Json]:
    match message.role, message.parts:
        case "assistant", _:
            return _output_items(message)
        case "tool", (ToolResult() as result,):
            output = _content(result.content)
            return [{"type": "function_call_output", "call_id": result.call_id, "output": output}]
    content = _content(part for part in message.parts if isinstance(part, Content))
    return [{"type": "message", "role": message.role, "content": content}]


def _output_items(message: Message) -> list[Json]:
    """Return what the model wrote. The API refuses a reasoning item without the item that followed it."""
    items: list[Json] = []
    reasoning: list[Json] = []  # it waits for that item
    for stored, part in in_written_order(message, "responses", "message", "function_call"):
        if stored["type"] == "reasoning":
            reasoning.append(stored)
            continue
        if part is not None:
            items += [*reasoning, _call(stored, part) if isinstance(part, ToolCall) else _text(stored, part)]
        reasoning = []
    if not any(item["type"] == "reasoning" for item in items):  # an id would make the API look for one
        return [_without_id(item) for item in items]
    return items


def _call(stored: Json, call: ToolCall) -> Json:
    return stored | {"call_id": call.id, "name": call.name, "arguments": to_json(call.arguments).decode()}


def _text(stored: Json, text: Text) -> Json:
    if "id" not in stored:
        return stored | {"role": "assistant", "content": text.text}
    content = [{"type": "output_text", "text": text.text, "annotations": []}]
    return stored | {"role": "assistant", "status": "completed", "content": content}


def _without_id(item: Json) -> Json:
    plain = {name: value for name, value in item.items() if name not in ("id", "status")}
    if isinstance(item.get("content"), list):
        plain["content"] = item["content"][0]["text"]
    return plain


def _content(parts: Iterable[Content]) -> str | list[Json]:
    match parts := list(parts):
        case []:
            return ""
        case [Text() as only]:
            return only.text
    return [_part(part) for part in parts]


def _part(part: Content) -> Json:
    match part:
        case Text():
            return {"type": "input_text", "text": part.text}
        case Image():
            return {"type": "input_image", "image_url": part.url, "detail": part.detail or "auto"}
        case File():
            if not (data := inline_data(part.url)):
                return {"type": "input_file", "file_url": part.url}
            name = part.name or f"file{mimetypes.guess_extension(data.media_type) or ''}"
            url = f"data:{data.media_type};base64,{data.base64}"
            return {"type": "input_file", "file_data": url, "filename": name}
    raise unsupported(part, "responses")
