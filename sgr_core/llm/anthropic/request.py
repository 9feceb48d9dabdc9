"""The body of a Messages request."""

import functools

from sgr_core._text import Json
from sgr_core.llm.anthropic.messages import conversation
from sgr_core.llm.anthropic.schema import enforceable, within_limits
from sgr_core.llm.anthropic.thinking import thinking_fields
from sgr_core.llm.base import ModelRequest, OutputSchema, ToolSpec
from sgr_core.llm.native.request import merged, settings, system_text

DEFAULT_MAX_TOKENS = 32_000  # for `max_tokens: null`, since the API requires a limit
_CACHED = {"cache_control": {"type": "ephemeral"}}


def messages_body(request: ModelRequest) -> Json:
    endpoint = request.endpoint
    given, limit = settings(request)
    one_call_only = given.pop("parallel_tool_calls", True) is False
    body: Json = {"model": endpoint.model, "max_tokens": limit or DEFAULT_MAX_TOKENS}
    body["stream"] = endpoint.quirks.stream
    body |= thinking_fields(endpoint.model, endpoint.llm.reasoning_effort, body["max_tokens"])
    if request.output_schema and (output_format := _format(request.output_schema)):
        body = merged(body, {"output_config": {"format": output_format}})
    body = _with_settings(_with_settings(body, _renamed(given)), endpoint.llm.extra_body)
    if request.tools:
        fields = {"tools": _tools(tuple(request.tools), bool(endpoint.quirks.strict))}
        body = fields | _tool_choice(request, body.get("thinking"), one_call_only) | body
    # The first marker serves every run of the agent, and the second the next step of this run.
    marker = _CACHED if endpoint.quirks.cache_control and "cache_control" not in body else {}
    if system := system_text(request.messages):
        body["system"] = [{"type": "text", "text": system} | marker]
    body["messages"] = conversation(request.messages)
    if body["messages"] and body["messages"][-1]["role"] == "user":
        blocks = body["messages"][-1]["content"]
        blocks[-1] = blocks[-1] | marker  # a copy, since the block is cached with its message
    return body


def _with_settings(body: Json, changes: Json) -> Json:
    """Merge the user's fields in. Each type of `thinking` has other fields, so theirs replaces ours."""
    body = merged(body, changes)
    if "thinking" in changes:
        body["thinking"] = changes["thinking"]
    return body


def _renamed(given: Json) -> Json:
    fields = dict(given)
    if stop := fields.pop("stop", None):
        fields["stop_sequences"] = [stop] if isinstance(stop, str) else stop
    if user := fields.pop("user", None):
        fields = merged(fields, {"metadata": {"user_id": user}})
    return fields


def _tool_choice(request: ModelRequest, thinking: Json | None, one_call_only: bool) -> Json:
    if not (request.tool_choice or one_call_only):
        return {}
    # A forced call leaves no room to think: older models refuse the two together, and later ones do not think.
    thinks = isinstance(thinking, dict) and thinking.get("type") in ("enabled", "adaptive")
    user_forces = request.endpoint.llm.quirks.tool_choice == "required"
    forces = request.tool_choice == "required" and (user_forces or not thinks)
    choice: Json = {"type": "any" if forces else "auto"}
    if one_call_only:
        choice["disable_parallel_tool_use"] = True
    return {"tool_choice": choice}


@functools.lru_cache(1024)
def _tools(tools: tuple[ToolSpec, ...], strict: bool) -> list[Json]:
    """Declare the tools. With `strict`, as many are enforced as the API's limits allow."""
    declared: list[Json] = []
    enforced: list[Json] = []
    for tool in tools:
        declared.append({"name": tool.name, "description": tool.description, "input_schema": tool.schema})
        if strict and within_limits([*enforced, schema := enforceable(tool.schema)]):
            enforced.append(schema)
            declared[-1] |= {"input_schema": schema, "strict": True}
    return declared


@functools.lru_cache(1024)
def _format(output: OutputSchema) -> Json | None:
    """Return None for a schema that is over the API's limits. The prompt describes the reply in any case."""
    schema = enforceable(output.schema)
    return {"type": "json_schema", "schema": schema} if within_limits([schema]) else None
