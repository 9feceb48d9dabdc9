"""The JSON schemas that a request brings: its own tools, and the type of the answer.

They are kept in the run's spec as JSON text, so that nothing in them is taken for a secret, a variable or code.
"""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any
from urllib.parse import unquote

from pydantic import TypeAdapter

from sgr_core._text import Json, is_final_answer, nested_too_deep, one_line
from sgr_core.builder.toolsets import BuiltToolset
from sgr_core.config.tree import Node
from sgr_core.errors import UsageError
from sgr_core.events import CLIENT_TOOLSET
from sgr_core.llm.schema.simplify import parameters as simplified
from sgr_core.tools.builtin.client_tools import ClientTools

REQUEST_KEYS = ("request_tools", "request_output")  # where a spec and a run's options hold them
MAX_TOOLS = 128
MAX_CHARS = 200_000  # of all the tools together, and of the answer's schema
MAX_SUBSCHEMAS = 20_000  # of one schema, with its references followed
_TOOL_NAME = re.compile(r"[\w-]{1,64}", re.ASCII)


def client_tools_text(tools: Sequence[Mapping[str, Any]] | None) -> str | None:
    """Check a request's tools, and return them as they are stored. Raises `UsageError`."""
    if not tools:
        return None
    if len(tools) > MAX_TOOLS:
        raise UsageError(f"a request can bring at most {MAX_TOOLS} tools")
    definitions: dict[str, Json] = {}
    for tool in _as_data(tools, "the request's tools"):
        name = tool.get("name") if isinstance(tool, dict) else None
        if not (isinstance(name, str) and _TOOL_NAME.fullmatch(name)):
            raise UsageError("each tool needs a name of 1 to 64 letters, digits, _ or -")
        if name in definitions:
            raise UsageError(f"two of the request's tools are called {name!r}")
        schema = _checked(tool.get("parameters") or {}, f"the parameters of {name}")
        definitions[name] = {
            "name": name,
            "description": str(tool.get("description") or name),
            "parameters": schema,
        }
    return json.dumps(list(definitions.values()), ensure_ascii=False)


def output_schema_text(schema: Mapping[str, Any] | None) -> str | None:
    """Check the schema that a request wants the answer to fit, and return it as it is stored."""
    if schema is None:
        return None
    checked = _checked(_as_data(schema, "the answer's schema"), "the answer's schema")
    if not checked.keys() & {"type", "properties", "anyOf", "oneOf", "allOf", "enum", "const", "$ref"}:
        raise UsageError("the answer's schema allows anything; give it a `type`")
    return json.dumps(checked, ensure_ascii=False)


def client_toolsets(spec: Node, others: Sequence[BuiltToolset]) -> list[BuiltToolset]:
    """Return the toolset of the request's tools, if it has any. List it last, so that it takes no tool's name."""
    if not (node := spec.get("request_tools")).value:
        return []
    if any(other.name == CLIENT_TOOLSET for other in others):
        raise UsageError(f"this agent has a toolset called {CLIENT_TOOLSET}, so it takes no request's tools")

    def names(tool: str) -> list[str]:
        prefixed = [f"client_{tool}", f"client_tool_{tool}"]
        return prefixed if is_final_answer(tool) else [tool, *prefixed]

    return [BuiltToolset(ClientTools(name=CLIENT_TOOLSET, definitions=json.loads(node.value)), node, names)]


def requested_output(spec: Node, own: Any) -> Any:
    """Return the type of the answer. The agent's `own` comes first, and must have the fields that were asked for."""
    if not (text := spec.get("request_output").value):
        return own
    if own is None:
        return json.loads(text)
    actual = simplified(own if isinstance(own, dict) else TypeAdapter(own).json_schema(mode="serialization"))
    wanted = simplified(json.loads(text))
    for name, field in wanted["properties"].items():
        given = actual["properties"].get(name)
        kinds = {given.get("type"), field.get("type")} - {None} if given else set()
        is_other_type = len(kinds) > 1 and (given["type"], field["type"]) != ("integer", "number")
        if is_other_type or (given is None and name in wanted["required"]):
            raise UsageError(f"this agent's answer has a type of its own, without such a field as {name!r}")
    return own


def _as_data(value: Any, what: str) -> Any:
    try:
        text = json.dumps(value, ensure_ascii=False, allow_nan=False)
    except (TypeError, ValueError, RecursionError):
        raise UsageError(f"{what} should be JSON data") from None
    if len(text) > MAX_CHARS or nested_too_deep(value):
        raise UsageError(f"{what} should be under {MAX_CHARS:,} characters, and less deeply nested")
    return json.loads(text)


def _checked(schema: Any, what: str) -> Json:
    """Make sure that validating against a caller's `schema` takes little time. This changes the schema."""
    import jsonschema

    if not isinstance(schema, dict):
        raise UsageError(f"{what} should be a JSON schema")
    try:
        if not isinstance(schema.get("$schema", ""), str):
            raise ValueError("$schema should be text")
        validator: Any = jsonschema.validators.validator_for(schema, jsonschema.Draft202012Validator)
        validator.check_schema(schema, format_checker=None)  # a pattern need not be one that Python reads
        for count, part in enumerate(_subschemas(schema, schema, ())):
            if count > MAX_SUBSCHEMAS:
                raise ValueError("it is too large once its references are followed")
            if part.get("patternProperties") or part.keys() & {"$dynamicRef", "$recursiveRef"}:
                raise ValueError("patternProperties and dynamic references are not supported")
            # A regular expression can take hours to match, so the model is only told of it.
            if isinstance(pattern := part.pop("pattern", None), str):
                part["description"] = f"{part.get('description', '')} It must match {pattern}".strip()
            if part is not schema:
                part.pop("$id", None)  # it would change what the references inside it mean
    except jsonschema.SchemaError as error:
        raise UsageError(f"{what} should be a JSON schema: {one_line(error.message)}") from None
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{what} cannot be used: {one_line(str(error))}") from None
    return schema


def _subschemas(schema: Any, root: Json, seen: tuple[str, ...]) -> Iterator[Json]:
    if isinstance(schema, list):
        for item in schema:
            yield from _subschemas(item, root, seen)
    if not isinstance(schema, dict):
        return
    yield schema
    for key, value in list(schema.items()):
        if key == "$ref" and value not in seen:
            yield from _subschemas(_target(value, root), root, (*seen, value))
        elif key in ("properties", "dependentSchemas", "dependencies") and isinstance(value, dict):
            yield from _subschemas(list(value.values()), root, seen)
        elif key not in ("$defs", "definitions", "const", "default", "enum", "examples"):
            yield from _subschemas(value, root, seen)


def _target(reference: Any, root: Json) -> Any:
    if not (isinstance(reference, str) and (reference == "#" or reference.startswith("#/"))):
        raise ValueError("a $ref should point into the same schema, as #/$defs/NAME does")
    target: Any = root
    for name in unquote(reference).split("/")[1:]:
        name = name.replace("~1", "/").replace("~0", "~")
        try:
            target = target[int(name)] if isinstance(target, list) else target[name]
        except (LookupError, TypeError, ValueError):
            raise ValueError(f"{reference} points to nothing") from None
    return target
