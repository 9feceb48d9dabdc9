"""Writing a simplified schema in strict form or as a signature, and converting strict values back."""

import contextlib
import json
import re
from typing import Any

from sgr_core._text import Json
from sgr_core.llm import lenient_json
from sgr_core.llm.schema.keywords import subschemas
from sgr_core.llm.schema.simplify import BOUNDS, choices, is_any, tags_of, union

_MAX_ENUM = 250  # values of one field
_MAX_ENUM_TOTAL = 1000  # values of a whole schema
_WRAPPERS = [{key} for key in ("arguments", "args", "parameters", "properties", "input", "kwargs")]
_FORMATS = {"date-time", "time", "date", "duration", "email", "hostname", "ipv4", "ipv6", "uuid"}
_OMIT = "(omit)"  # stands for a field that is left out, where null is a value of its own
_FORMAT_EXAMPLES = {
    "date": "date, YYYY-MM-DD",
    "time": "time, HH:MM:SS",
    "date-time": "date-time, ISO 8601",
    "duration": "duration, ISO 8601",
}
_ANY_NOTE = "Write an object or an array as JSON text."


def strict_schema(schema: Json) -> Json:
    """Rewrite a simplified schema to follow OpenAI's strict rules. `restore` converts its values back."""
    strict = _strict(schema)
    enums = [inner for inner in subschemas(strict) if "enum" in inner]
    total = sum(len(inner["enum"]) for inner in enums)
    for inner in sorted(enums, key=lambda inner: len(inner["enum"]), reverse=True):
        if len(inner["enum"]) <= _MAX_ENUM and total <= _MAX_ENUM_TOTAL:
            break
        values = inner.pop("enum")
        total -= len(values)
        listed = json.dumps(values, ensure_ascii=False)
        inner["description"] = f"{inner.get('description', '')} One of: {listed}".strip()
    return strict


def _strict(schema: Json) -> Json:
    note = _description(schema)
    out: Json = {"description": note} if note else {}
    if is_any(schema):
        return out | {"anyOf": [{"type": kind} for kind in ("string", "number", "boolean", "null")]}
    if "anyOf" in schema:
        return out | {"anyOf": [_strict(branch) for branch in schema["anyOf"]]}
    if _is_map(schema):
        pair = closed({"key": {"type": "string"}, "value": _strict(schema["additionalProperties"])})
        return out | {"type": "array", "items": pair}
    if "properties" in schema:
        fields, required = schema["properties"], schema["required"]
        return out | closed({n: _strict(f) if n in required else _optional(f) for n, f in fields.items()})
    out |= {key: schema[key] for key in ("type", "enum", *BOUNDS) if key in schema}
    if "const" in schema:
        out["enum"] = [schema["const"]]
    if "type" not in out:
        kinds = sorted({_json_type(value) for value in out["enum"]})
        out["type"] = kinds[0] if len(kinds) == 1 else kinds
    if "items" in schema:
        out["items"] = _strict(schema["items"])
    if schema.get("format") in _FORMATS:
        out["format"] = schema["format"]
    if "pattern" in schema and not re.search(r"\(\?<?[=!]|\\[pP1-9]", schema["pattern"]):
        out["pattern"] = schema["pattern"]
    return out


def _description(schema: Json) -> str:
    """Return a field's description, with what strict form has no keyword for."""
    notes = [schema.get("description")]
    if schema.get("format") and schema["format"] not in _FORMATS:
        notes.append(f"Format: {schema['format']}.")
    if schema.get("default") is not None:
        notes.append(f"Default: {json.dumps(schema['default'], ensure_ascii=False)}.")
    if is_any(schema):
        notes.append(_ANY_NOTE)
    return " ".join(filter(None, notes))


def closed(fields: Json) -> Json:
    return {"type": "object", "properties": fields, "required": list(fields), "additionalProperties": False}


def restore_arguments(arguments: Json, schema: Json) -> Json:
    """Restore a call's arguments. Remove a wrapper around them, and an argument without a name."""
    fields = schema["properties"]
    if fields.keys().isdisjoint(arguments) and arguments.keys() - {"name", "type"} in _WRAPPERS:
        inner = next(value for key, value in arguments.items() if key not in ("name", "type"))
        inner = restore(inner, {"type": "object"})
        arguments = inner if isinstance(inner, dict) else arguments
    return dict(restore({name: value for name, value in arguments.items() if name}, schema))


def restore(value: Any, schema: Json) -> Any:
    """Convert a value for the tool: drop nulls that mean "not given", make pairs a dict, and parse JSON text."""
    if schema.get("type") == "string" or not isinstance(value, str | list | dict):
        return value
    branches = schema.get("anyOf", [schema])
    if isinstance(value, str) and _is_json_text(value, branches):
        with contextlib.suppress(ValueError):
            value = lenient_json.parse(value)
    if isinstance(value, list):
        arrays = [branch["items"] for branch in branches if "items" in branch]
        are_pairs = all(isinstance(item, dict) and item.keys() == {"key", "value"} for item in value)
        is_list = any(not value or "key" in items.get("properties", ()) for items in arrays)
        if not (are_pairs and any(map(_is_map, branches))) or is_list:
            return [restore(item, union(arrays)) for item in value] if arrays else value
        value = {str(item["key"]): item["value"] for item in value}
        branches = [branch for branch in branches if _is_map(branch)]
    objects = [branch for branch in branches if branch.get("type") == "object"]
    if not (isinstance(value, dict) and objects):
        return value
    best = max(objects, key=lambda branch: _match_score(value, branch)) if objects[1:] else objects[0]
    fields, other = best.get("properties", {}), best.get("additionalProperties", {"type": "string"})
    if objects[1:] and [branch for branch in objects if _fits(value, branch)] == [best]:
        value = value | {name: tag for name, tag in tags_of(best).items() if value.get(name) is None}
    restored = {
        name: restore(item, fields.get(name, other))
        for name, item in value.items()
        if not (
            item == _OMIT and name in fields and name not in best["required"] and _means_null(fields[name])
        )
    }
    return {
        name: item
        for name, item in restored.items()
        if item is not None or name not in fields or name in best["required"] or _means_null(fields[name])
    }


def _is_json_text(text: str, branches: list[Json]) -> bool:
    """Whether text stands for another value. A chat template that writes arguments as XML gives only text."""
    if any(b.get("type") == "string" or text in choices(b) for b in branches):
        return False
    return text.lstrip()[:1] in ("{", "[", "`") or not any(map(is_any, branches))


def signature(schema: Json, with_defaults: bool = True) -> str:
    """Describe an object's fields briefly, as in `city: string, days?: integer = 3`."""
    fields = []
    for name, field in schema.get("properties", {}).items():
        text = f"{name}{'' if name in schema['required'] else '?'}: {_type_name(field)}"
        if (
            with_defaults
            and name not in schema["required"]
            and field.get("default") not in (None, "", [], {})
        ):
            text += f" = {json.dumps(field['default'], ensure_ascii=False)}"
        if field.get("description"):
            text += f" ({field['description']})"
        fields.append(text)
    return ", ".join(fields)


def _type_name(schema: Json) -> str:
    if "anyOf" in schema:
        return " | ".join(map(_type_name, schema["anyOf"]))
    if "enum" in schema or "const" in schema:
        return " | ".join(json.dumps(value, ensure_ascii=False) for value in choices(schema))
    if _is_map(schema):
        return f"{{[key]: {_type_name(schema['additionalProperties'])}}}"
    if "properties" in schema:
        return f"{{{signature(schema)}}}"
    if "items" in schema:
        return f"[{_type_name(schema['items'])}]"
    name = str(schema.get("type", "any"))
    if "format" in schema:
        return f"{name}<{_FORMAT_EXAMPLES.get(schema['format'], schema['format'])}>"
    return name


def _is_map(schema: Json) -> bool:
    return isinstance(schema.get("additionalProperties"), dict) and not schema.get("properties")


def _optional(field: Json) -> Json:
    """Strict form requires every field, so give an optional one a value that means "not given"."""
    strict = _nullable(_strict(field))
    if not _means_null(field) or "default" in field:
        return strict
    note = f'{strict.get("description", "")} Write "{_OMIT}" to leave it out.'.strip()
    return {"description": note, "anyOf": [{"type": "string", "enum": [_OMIT]}, *strict["anyOf"]]}


def _nullable(schema: Json) -> Json:
    note = {key: schema[key] for key in ("description",) if key in schema}
    branches = schema.get("anyOf", [{key: value for key, value in schema.items() if key not in note}])
    if {"type": "null"} not in branches:
        branches = [*branches, {"type": "null"}]
    return note | {"anyOf": branches}


def _means_null(schema: Json) -> bool:
    """Whether null, for an optional field, is a value rather than "not given"."""
    return {"type": "null"} in schema.get("anyOf", [])


def _fits(value: Json, branch: Json) -> bool:
    """Whether an object has a branch's fields, apart from any tag that it leaves to the default."""
    given, tags = {name for name in value if value[name] is not None}, tags_of(branch)
    if any(value[name] != tags[name] for name in given & tags.keys()):
        return False
    fields = branch.get("properties", value)
    return given <= fields.keys() and set(branch.get("required", ())) <= value.keys() | tags.keys()


def _match_score(value: Json, branch: Json) -> tuple[int, int]:
    fields = branch.get("properties", {})
    tags = sum(name in value and value[name] in choices(field) for name, field in fields.items())
    return tags, -len(value.keys() ^ fields.keys())


def _json_type(value: Any) -> str:
    return {str: "string", bool: "boolean", int: "integer", float: "number"}.get(type(value), "null")
