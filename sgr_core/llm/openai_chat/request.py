"""The body of a chat completions request."""

import functools
from dataclasses import replace
from typing import get_args

from pydantic_core import to_json

from sgr_core._text import Json
from sgr_core.config.sections.llm import Api
from sgr_core.llm.base import ModelRequest, OutputSchema, ToolSpec
from sgr_core.llm.openai_chat.messages import THINKING_IN_CONTENT, to_chat
from sgr_core.llm.schema.simplify import parameters, simplify
from sgr_core.llm.schema.strict import strict_schema
from sgr_core.messages import Message, Part, Thinking, ToolCall, encode_all

_OTHER_APIS = frozenset(get_args(Api))  # their adapters keep a response's `provider_data` under these keys


def chat_body(request: ModelRequest) -> Json:
    return _fields(request) | {"messages": _messages(request.messages)}


def encoded_chat_body(request: ModelRequest) -> bytes:
    """Return `chat_body` as JSON. Each message is encoded only once, so that a long run's steps stay cheap."""
    fields = _fields(request)
    pieces = encode_all(request.messages, _message_json)
    has_media = not all(pieces)
    if has_media or not pieces or "messages" in fields:
        return to_json(chat_body(request))
    pieces[0] = to_json(fields).removesuffix(b"}") + b',"messages":[' + pieces[0]
    pieces[-1] += b"]}"
    return b",".join(pieces)  # the only copy of the whole conversation


def _message_json(message: Message) -> bytes:
    """Return nothing for a message with an image or a file, whose place depends on the messages around it."""
    return b"" if message.has_media else to_json(_message(message))


def _fields(request: ModelRequest) -> Json:
    endpoint = request.endpoint
    body = {
        "model": endpoint.model,
        **_parameters(request),
        **step_fields(request),
        **endpoint.llm.extra_body,
    }
    if "tools" not in body:
        body.pop("parallel_tool_calls", None)
    elif not (endpoint.quirks.reasoning_with_tools or "reasoning" in body):
        body.setdefault("reasoning_effort", "none")
    if request.max_tokens_cap:
        field = "max_completion_tokens"
        if field not in body:
            field = str(endpoint.quirks.token_limit_field)
        body[field] = request.token_limit()
    return body


def _messages(messages: list[Message]) -> list[Json]:
    """A tool message holds only text here, so the results' images and files follow them in a user message."""
    chat: list[Json] = []
    media: list[Json] = []
    for message in messages:
        encoded = message.encoded(_message)
        if media and message.role != "tool":
            chat, media = [*chat, {"role": "user", "content": media}], []
        parts = encoded["content"] if message.role == "tool" and isinstance(encoded["content"], list) else []
        if files := [part for part in parts if part.get("type") != "text"]:
            media += [{"type": "text", "text": f"From the result of call {encoded['tool_call_id']}:"}, *files]
            encoded = encoded | {"content": message.text}
        chat.append(encoded)
    return [*chat, {"role": "user", "content": media}] if media else chat


def _message(message: Message) -> Json:
    parts = tuple(map(_without_other_apis, message.parts))
    chat = to_chat(message if parts == message.parts else replace(message, parts=parts))
    if thinking := chat.pop(THINKING_IN_CONTENT, None):
        said = [{"type": "text", "text": message.text}] if message.text else []
        chat["content"] = [{"type": "thinking", "thinking": [{"type": "text", "text": thinking}]}, *said]
    return chat


def _without_other_apis(part: Part) -> Part:
    if isinstance(part, (Thinking, ToolCall)) and not _OTHER_APIS.isdisjoint(part.provider_data):
        kept = {key: value for key, value in part.provider_data.items() if key not in _OTHER_APIS}
        return replace(part, provider_data=kept)
    return part


def _parameters(request: ModelRequest) -> Json:
    llm, quirks = request.endpoint.llm, request.endpoint.quirks
    given = llm.model_extra or {}
    own: Json = {"stream": quirks.stream, "reasoning_effort": llm.reasoning_effort}
    if "max_completion_tokens" not in given:
        own[str(quirks.token_limit_field)] = request.token_limit()
    if given.get("stream", quirks.stream) and quirks.stream_usage:
        own["stream_options"] = {"include_usage": True}
    parameters = {name: value for name, value in own.items() if value is not None and name not in given}
    parameters |= request.parameters()
    if not parameters.get("stream"):
        parameters.pop("stream_options", None)
    return parameters


def step_fields(request: ModelRequest) -> Json:
    """Return the fields that offer the tools and ask for the reply's format."""
    fields: Json = {}
    strict = bool(request.endpoint.quirks.strict)
    if request.chat_fields:
        return request.chat_fields
    if request.tools:
        fields["tools"] = [_tool(tool, strict) for tool in request.tools]
        if request.tool_choice:
            fields["tool_choice"] = request.tool_choice
    if request.output_schema:
        fields["response_format"] = _response_format(request.output_schema, strict)
    elif request.json_output:
        fields["response_format"] = {"type": "json_object"}
    return fields


def with_step_fields(request: ModelRequest, fields: Json) -> ModelRequest:
    """Do the reverse of `step_fields`, for code that writes these fields itself. They are sent unchanged."""
    functions = [tool["function"] for tool in fields.get("tools", ()) if "function" in tool]
    request.tools = [
        ToolSpec(f["name"], f.get("description", ""), parameters(f.get("parameters", {}))) for f in functions
    ]
    choice = fields.get("tool_choice")
    if isinstance(choice, dict) and (name := choice.get("function", {}).get("name")):
        request.tools, choice = [tool for tool in request.tools if tool.name == name], "required"
    request.tool_choice = choice if choice in ("required", "auto") else None
    wanted = fields.get("response_format") or {}
    request.json_output = wanted.get("type") == "json_object"
    if schema := wanted.get("json_schema"):
        request.output_schema = OutputSchema(schema.get("name", "output"), simplify(schema.get("schema", {})))
    request.chat_fields = fields
    return request


@functools.lru_cache(4096)
def _tool(tool: ToolSpec, strict: bool) -> Json:
    function: Json = {"name": tool.name, "description": tool.description, "parameters": tool.schema}
    if strict:
        function |= {"parameters": strict_schema(tool.schema), "strict": True}
    return {"type": "function", "function": function}


@functools.lru_cache(1024)
def _response_format(output: OutputSchema, strict: bool) -> Json:
    schema = strict_schema(output.schema) if strict else output.schema
    return {"type": "json_schema", "json_schema": {"name": output.name, "strict": strict, "schema": schema}}
