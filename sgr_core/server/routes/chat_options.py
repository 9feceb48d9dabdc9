"""Turns the tools, the response format and the token limit of an OpenAI request into run options."""

from typing import Any

from sgr_core._text import Json, one_line
from sgr_core.builder.specs import find_agent
from sgr_core.config import Config
from sgr_core.errors import UsageError
from sgr_core.runtime import RunOptions
from sgr_core.streaming.turn import ANSWER_TOOL


def refuse_unsupported(**fields: Any) -> None:
    """Raise `UsageError` for the first of these request fields that is set."""
    for name, value in fields.items():
        if value:
            raise UsageError(f"this server cannot honour `{name}`; leave it out")


def token_limit(config: Config, agent: str, asked: int | None) -> RunOptions:
    """Return the option for a request's limit on each reply of the model. It can only lower the agent's own."""
    if not asked:
        return RunOptions()
    own = find_agent(config, agent).tree(config).get("llm", "max_tokens").value
    return RunOptions() if isinstance(own, int) and own <= asked else RunOptions(max_tokens=asked)


def tool_options(
    tools: list[Json] | None, choice: str | Json | None, response_format: Json | None
) -> RunOptions:
    """Read the fields as chat completions or the Responses API writes them."""
    functions, schema = [_function(tool) for tool in tools or ()], _schema(response_format or {})
    if choice in (None, "auto", "none"):
        return RunOptions(client_tools=None if choice == "none" else functions, output_schema=schema)
    # The reply has to be a call to one function, so the agent answers with its arguments.
    if isinstance(choice, dict) and choice.get("type") == "function":
        functions = [each for each in functions if each.get("name") == _function(choice).get("name")]
    elif choice != "required":
        raise UsageError("tool_choice should be auto, none, required, or one function")
    if len(functions) != 1 or not isinstance(name := functions[0].get("name"), str):
        raise UsageError("a tool call can be required only of exactly one of the request's tools; name it")
    if not isinstance(parameters := functions[0].get("parameters") or {}, dict):
        raise UsageError(f"the parameters of {name} should be a JSON schema")
    about = {"description": str(functions[0].get("description") or name)}
    return RunOptions(output_schema={"type": "object"} | about | parameters | {ANSWER_TOOL: name})


def _function(tool: Json) -> Json:
    if tool.get("type") != "function":
        kind = one_line(str(tool.get("type")), 60)
        raise UsageError(f"a request's tools can only be functions, not {kind}; give the agent such a tool")
    return tool["function"] if isinstance(tool.get("function"), dict) else tool


def _schema(response_format: Json) -> Json | None:
    match response_format.get("type", "text"):
        case "text":
            return None
        case "json_object":
            return {"type": "object"}
        case "json_schema":
            inner = response_format.get("json_schema", response_format)
            if not (isinstance(inner, dict) and isinstance(schema := inner.get("schema"), dict)):
                raise UsageError("a json_schema response format needs a `schema`")
            return {key: value for key, value in schema.items() if key != ANSWER_TOOL}
    raise UsageError("the response format's type should be text, json_object or json_schema")
