"""A tool's JSON Schema in the forms that models need: self-contained, strict, or as a line of a prompt."""

import contextlib
import json
import re
from typing import Any

from sgr_core.llm import loose_json
from sgr_core.text import Json

_MAX_DEPTH = 6  # OpenAI allows ten levels, and an SGR step uses some of them
_BOUNDS = ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf", "minItems", "maxItems")
_KEPT = (
    "type",
    "description",
    "default",
    "enum",
    "const",
    "pattern",
    "format",
    "minLength",
    "maxLength",
    *_BOUNDS,
)
_FORMATS = {"date-time", "time", "date", "duration", "email", "hostname", "ipv4", "ipv6", "uuid"}
_ANY_NOTE = "Write an object or an array as JSON text."


def simplify(schema: Any, root: Json | None = None, seen: tuple[str, ...] = (), depth: int = 0) -> Json:
    """The schema with references inlined and `anyOf` as its only combinator.

    What is recursive or too deep becomes `{}`, any value. The tool still validates it in full.
    """
    if not isinstance(schema, dict) or depth > _MAX_DEPTH:
        return {}
    root = root or schema
    if isinstance(reference := schema.get("$ref"), str):
        target: Any = root
        for name in reference.split("/")[1:]:
            target = target.get(name, {}) if isinstance(target, dict) else {}
        rest = {key: value for key, value in schema.items() if key != "$ref"}
        inlined = rest if reference in seen or not isinstance(target, dict) else target | rest
        return simplify(inlined, root, (*seen, reference), depth)
    simple = {key: schema[key] for key in _KEPT if key in schema}
    if isinstance(kinds := schema.get("type"), list):
        bare = {key: value for key, value in schema.items() if key not in ("description", "default")}
        branches = [{"type": "null"} if kind == "null" else bare | {"type": kind} for kind in kinds]
    else:
        branches = [] if "properties" in schema else schema.get("anyOf") or schema.get("oneOf") or []
    if branches:
        notes = {key: simple[key] for key in ("description", "default") if key in simple}
        return {"anyOf": [simplify(branch, root, seen, depth) for branch in branches]} | notes
    if "properties" in schema:
        fields = {
            name: simplify(field, root, seen, depth + 1) for name, field in schema["properties"].items()
        }
        simple |= {"type": "object", "properties": fields, "required": schema.get("required", [])}
    if schema.get("additionalProperties") or (simple.get("type") == "object" and "properties" not in schema):
        simple["additionalProperties"] = simplify(schema.get("additionalProperties"), root, seen, depth + 2)
    if simple.get("type") == "array":
        items = {"anyOf": schema["prefixItems"]} if "prefixItems" in schema else schema.get("items")
        simple["items"] = simplify(items, root, seen, depth + 1)
    for part in (simplify(part, root, seen, depth) for part in schema.get("allOf", [])):
        both = {key: part[key] | simple[key] for key in ("properties",) if key in part and key in simple}
        both |= {"required": part["required"] + simple["required"]} if both else {}
        simple = part | simple | both
    return simple


def strict(schema: Json) -> Json:
    """A simplified schema under OpenAI's strict rules. `restore` undoes what this does to values."""
    default = f"Default: {json.dumps(schema['default'])}." if schema.get("default") is not None else ""
    note = " ".join(filter(None, [schema.get("description"), default, _ANY_NOTE * _is_any(schema)]))
    out: Json = {"description": note} if note else {}
    if _is_any(schema):
        return out | {"anyOf": [{"type": kind} for kind in ("string", "number", "boolean", "null")]}
    if "anyOf" in schema:
        return out | {"anyOf": [strict(branch) for branch in schema["anyOf"]]}
    if _is_map(schema):
        pair = closed({"key": {"type": "string"}, "value": strict(schema["additionalProperties"])})
        return out | {"type": "array", "items": pair}
    if "properties" in schema:
        fields = {name: strict(field) for name, field in schema["properties"].items()}
        return out | closed({n: f if n in schema["required"] else _or_null(f) for n, f in fields.items()})
    out |= {key: schema[key] for key in ("type", "enum", *_BOUNDS) if key in schema}
    if "const" in schema:
        out["enum"] = [schema["const"]]
    if "type" not in out:
        kinds = sorted({_json_type(value) for value in out["enum"]})
        out["type"] = kinds[0] if len(kinds) == 1 else kinds
    if "items" in schema:
        out["items"] = strict(schema["items"])
    if schema.get("format") in _FORMATS:
        out["format"] = schema["format"]
    if "pattern" in schema and not re.search(r"\(\?<?[=!]", schema["pattern"]):
        out["pattern"] = schema["pattern"]
    return out


def closed(fields: Json) -> Json:
    return {"type": "object", "properties": fields, "required": list(fields), "additionalProperties": False}


def restore(value: Any, schema: Json) -> Any:
    """A model's value as the tool expects it: null for "not given" dropped, pairs as a dict, JSON text read."""
    branches = schema.get("anyOf", [schema])
    kinds = {branch.get("type") for branch in branches}
    if isinstance(value, str) and value.lstrip()[:1] in ("{", "[", "`") and "string" not in kinds:
        with contextlib.suppress(ValueError):
            value = loose_json.parse(value)
    if isinstance(value, list):
        are_pairs = all(isinstance(item, dict) and item.keys() == {"key", "value"} for item in value)
        if are_pairs and "array" not in kinds and any(map(_is_map, branches)):
            value = {str(item["key"]): item["value"] for item in value}
        elif array := next((branch for branch in branches if "items" in branch), None):
            return [restore(item, array["items"]) for item in value]
    objects = [branch for branch in branches if branch.get("type") == "object"]
    if not (isinstance(value, dict) and objects):
        return value
    best = max(objects, key=lambda branch: _fit(value, branch))
    fields, other = best.get("properties", {}), best.get("additionalProperties", {"type": "string"})
    return {
        name: restore(item, fields.get(name, other))
        for name, item in value.items()
        if item is not None or name not in fields or name in best["required"] or _means_null(fields[name])
    }


def signature(schema: Json) -> str:
    """An object's fields in a few tokens: `city: string, days?: integer`."""
    return ", ".join(
        f"{name}{'?' * (name not in schema['required'])}: {_type_name(field)}"
        + (f" ({field['description']})" if field.get("description") else "")
        for name, field in schema.get("properties", {}).items()
    )


def _type_name(schema: Json) -> str:
    if "anyOf" in schema:
        return " | ".join(map(_type_name, schema["anyOf"]))
    if "enum" in schema or "const" in schema:
        return " | ".join(
            json.dumps(v, ensure_ascii=False) for v in schema.get("enum") or [schema.get("const")]
        )
    if _is_map(schema):
        return f"{{[key]: {_type_name(schema['additionalProperties'])}}}"
    if "properties" in schema:
        return f"{{{signature(schema)}}}"
    return f"[{_type_name(schema['items'])}]" if "items" in schema else str(schema.get("type", "any"))


def _is_any(schema: Json) -> bool:
    return not schema.keys() & {"type", "anyOf", "enum", "const"}


def _is_map(schema: Json) -> bool:
    return "additionalProperties" in schema and not schema.get("properties")


def _or_null(schema: Json) -> Json:
    note = {key: schema[key] for key in ("description",) if key in schema}
    branches = schema.get("anyOf", [{key: value for key, value in schema.items() if key not in note}])
    return note | {"anyOf": branches + [{"type": "null"}] * ({"type": "null"} not in branches)}


def _means_null(schema: Json) -> bool:
    """Whether null, for an optional field, is a value rather than "not given"."""
    return {"type": "null"} in schema.get("anyOf", [])


def _fit(value: Json, branch: Json) -> tuple[int, int]:
    fields = branch.get("properties", {})
    tags = sum(name in value and field.get("const", ...) == value[name] for name, field in fields.items())
    return tags, -len(value.keys() ^ fields.keys())


def _json_type(value: Any) -> str:
    return {str: "string", bool: "boolean", int: "integer", float: "number"}.get(type(value), "null")
