"""Judging a request's body by the types in its maker's SDK, and by the rules that the makers document."""

import functools
import json
import re
import warnings

import jsonschema
from pydantic import TypeAdapter

SAMPLING = ("temperature", "top_p", "top_k")


def assert_accepted(api, body):
    {"chat": _chat, "responses": _responses, "anthropic": _anthropic, "gemini": _gemini}[api](body)


@functools.cache
def _validator(params):
    """The SDKs' request types are TypedDicts. As a JSON schema with closed objects they refuse unknown keys."""
    schema = TypeAdapter(params).json_schema()
    for definition in (schema, *schema["$defs"].values()):
        if "properties" in definition:
            definition.setdefault("additionalProperties", False)
    return jsonschema.Draft202012Validator(schema)


def _validate(body, streaming, whole):
    errors = _validator(streaming if body.get("stream") else whole).iter_errors(body)
    error = jsonschema.exceptions.best_match(errors)
    assert error is None, f"{error.json_path}: {error.message[:300]}"


def _chat(body):
    from openai.types.chat import completion_create_params as types

    # Servers that give `reasoning_content` want it back, and OpenAI never gives it.
    messages = [
        {k: v for k, v in message.items() if k != "reasoning_content"} for message in body["messages"]
    ]
    params = types.CompletionCreateParamsStreaming, types.CompletionCreateParamsNonStreaming
    _validate(body | {"messages": messages}, *params)


def _responses(body):
    from openai.types.responses import response_create_params as types

    _validate(body, types.ResponseCreateParamsStreaming, types.ResponseCreateParamsNonStreaming)
    items = body["input"]
    calls = [item["call_id"] for item in items if item["type"] == "function_call"]
    assert calls == [item["call_id"] for item in items if item["type"] == "function_call_output"]
    for item, following in zip(items, [*items[1:], {}], strict=True):
        assert item["type"] != "reasoning" or "id" in following, "reasoning without the item that followed it"


def _anthropic(body):
    from anthropic.types import message_create_params as stable
    from anthropic.types.beta import message_create_params as beta

    types = beta if "block_binding" in body.get("thinking", {}) else stable
    current = {
        key: value for key, value in body.items() if key not in SAMPLING
    }  # they are in the older version
    _validate(current, types.MessageCreateParamsStreaming, types.MessageCreateParamsNonStreaming)
    assert json.dumps(body).count('"cache_control"') <= 4 and body["messages"][-1]["role"] == "user"
    waiting = []
    for message in body["messages"]:
        blocks = message["content"]
        assert blocks and all(block["text"].strip() for block in blocks if block["type"] == "text")
        assert [block.get("tool_use_id") for block in blocks[: len(waiting)]] == waiting, "results come first"
        waiting = [block["id"] for block in blocks if block["type"] == "tool_use"]
        assert all(re.fullmatch(r"[A-Za-z0-9_-]+", call_id) for call_id in waiting)
    enforced = [tool["input_schema"] for tool in body.get("tools", ()) if tool.get("strict")]
    assert len(enforced) <= 20
    if "format" in body.get("output_config", {}):
        enforced.append(body["output_config"]["format"]["schema"])
    nodes = [node for schema in enforced for node in _nodes(schema)]
    allowed = {"type", "description", "enum", "anyOf", "items", "minItems", "format", "pattern"}
    for node in nodes:
        assert node.keys() <= allowed | {"properties", "required", "additionalProperties"}, node
        assert node.keys() & {"type", "anyOf", "enum"} and node.get("minItems", 0) <= 1, node
        assert node.get("type") != "object" or node["additionalProperties"] is False, node
    assert sum("anyOf" in node for node in nodes) <= 16
    assert sum(len(node.get("properties", ())) - len(node.get("required", ())) for node in nodes) <= 24


def _gemini(body):
    from google.genai import types

    fields = {
        "contents": list[types.Content],
        "systemInstruction": types.Content,
        "tools": list[types.Tool],
        "toolConfig": types.ToolConfig,
        "generationConfig": types.GenerationConfig,
        "safetySettings": list[types.SafetySetting],
    }
    with warnings.catch_warnings(action="error", category=UserWarning):  # an unknown enum value only warns
        for name, value in body.items():
            TypeAdapter(fields[name]).validate_json(json.dumps(value))
    waiting = []
    for turn in body["contents"]:
        answered = [part["functionResponse"]["name"] for part in turn["parts"] if "functionResponse" in part]
        assert turn["parts"] and answered == waiting, "all of a step's results are one turn"
        calls = [part for part in turn["parts"] if "functionCall" in part]
        assert not calls or calls[0]["thoughtSignature"]
        waiting = [part["functionCall"]["name"] for part in calls]
    functions = [function for tool in body.get("tools", ()) for function in tool["functionDeclarations"]]
    assert all(re.match("[A-Za-z_]", function["name"]) for function in functions)
    schemas = [function["parametersJsonSchema"] for function in functions]
    for schema in (*schemas, body["generationConfig"].get("responseJsonSchema", {})):
        assert all(
            node.keys().isdisjoint(("pattern", "const", "minLength", "maxLength")) for node in _nodes(schema)
        )


def _nodes(schema):
    if isinstance(schema, dict):
        yield schema
        inner = [*schema.get("anyOf", ()), *schema.get("properties", {}).values()]
        for child in (*inner, schema.get("items"), schema.get("additionalProperties")):
            yield from _nodes(child)
