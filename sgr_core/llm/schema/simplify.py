"""Rewriting any JSON Schema as a self-contained one that uses only keywords that every server knows."""

import contextlib
import math
import re
from typing import Any
from urllib.parse import unquote

from sgr_core._text import Json

_MAX_DEPTH = 6  # OpenAI allows ten levels, and an SGR step uses some of them
_MAX_NODES = 1000  # of one tool's schema
BOUNDS = ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf", "minItems", "maxItems")
_KEYWORDS: Json = {
    **dict.fromkeys(("type", "description", "pattern", "format"), str),
    **dict.fromkeys(("minLength", "maxLength", *BOUNDS), int | float),
    **{"enum": list, "const": object, "default": object},
}
_TYPES = ("string", "integer", "number", "boolean", "null", "array", "object")


class _TooLarge(Exception):
    pass


def simplify(schema: Json) -> Json:
    """Return the schema with its references inlined, and with `anyOf` as its only combinator.

    What is recursive or too deep becomes `{}`, any value. The tool still validates it in full.
    """
    for depth in range(_MAX_DEPTH, 1, -1):  # types that refer to each other multiply when inlined
        with contextlib.suppress(_TooLarge, RecursionError):
            return _Inliner(schema, _MAX_NODES).inline(schema, (), depth)
    return _Inliner(schema, math.inf).inline(schema, (), 1)


def parameters(schema: Json) -> Json:
    """Simplify a tool's schema into one object with named fields, which is what providers require."""
    simple = simplify(schema)
    branches = simple.get("anyOf", [simple])
    fields = {name: field for branch in branches for name, field in branch.get("properties", {}).items()}
    required = [name for name in fields if all(name in branch.get("required", ()) for branch in branches)]
    if len(branches) > 1:
        for name in fields:
            fields[name] = union([b["properties"][name] for b in branches if name in b.get("properties", ())])
    return {"type": "object", "properties": fields, "required": required}


class _Inliner:
    """Inlines references. It ignores a keyword of the wrong type, since MCP servers write such schemas."""

    def __init__(self, root: Json, budget: float) -> None:
        self.root, self.budget = root, budget

    def inline(self, schema: Any, seen: tuple[str, ...], depth: int) -> Json:
        self.budget -= 1
        if self.budget < 0:
            raise _TooLarge
        if not isinstance(schema, dict) or depth < 0:
            return {}
        if isinstance(reference := schema.get("$ref"), str):
            rest = {key: value for key, value in schema.items() if key != "$ref"}
            target = {} if reference in seen else self._resolve(reference)
            return self.inline(target | rest, (*seen, reference), depth)
        simple = {
            key: schema[key] for key, kind in _KEYWORDS.items() if key in schema and _is_a(schema[key], kind)
        }
        if "pattern" in simple and not _is_portable(simple["pattern"]):
            rule = f"It must match /{simple.pop('pattern')}/."
            simple["description"] = f"{simple.get('description', '')} {rule}".strip()
        notes: Json = {key: simple[key] for key in ("description", "default") if key in simple}
        if isinstance(kinds := schema.get("type"), list):
            bare = {key: value for key, value in schema.items() if key not in notes}
            branches = [{"type": "null"} if kind == "null" else bare | {"type": kind} for kind in kinds]
        else:
            branches = _as_list(schema.get("anyOf") or schema.get("oneOf"))
            is_typed = not schema.get("properties") and simple.get("type", "object") == "object"
            branches = branches if is_typed else []  # else they only narrow what the schema itself says
        if branches:
            inlined = [self.inline(branch, seen, depth) for branch in branches]
            return union(_with_required_tags(inlined)) | notes
        simple |= self._inline_children(schema, seen, depth)
        for part in (self.inline(part, seen, depth) for part in _as_list(schema.get("allOf"))):
            if "properties" in part and "properties" in simple:
                simple["properties"] = part["properties"] | simple["properties"]
                simple["required"] = list(dict.fromkeys(part["required"] + simple["required"]))
            simple = part | simple
        if simple.get("type") not in _TYPES:
            simple.pop("type", None)
        if not all(isinstance(value, str | int | float | None) for value in choices(simple)):
            return notes
        return simple

    def _inline_children(self, schema: Json, seen: tuple[str, ...], depth: int) -> Json:
        given, other = schema.get("properties"), schema.get("additionalProperties")
        if isinstance(given, dict) and (given or other is False):
            fields = {name: self.inline(field, seen, depth - 1) for name, field in given.items()}
            required = [name for name in fields if name in _as_list(schema.get("required"))]
            return {"type": "object", "properties": fields, "required": required}
        if schema.get("type") == "object" or other:
            return {"type": "object", "additionalProperties": self.inline(other, seen, depth - 2)}
        if schema.get("type") == "array":
            items = schema.get("prefixItems") or schema.get("items")
            return {"items": self.inline({"anyOf": items} if _as_list(items) else items, seen, depth - 1)}
        return {}

    def _resolve(self, reference: str) -> Json:
        target: Any = self.root if reference.startswith("#") else {}
        for name in reference.split("/")[1:]:
            if isinstance(target, list):
                target = {str(index): item for index, item in enumerate(target)}
            name = unquote(name).replace("~1", "/").replace("~0", "~")
            target = target.get(name) if isinstance(target, dict) else None
        return target if isinstance(target, dict) else {}


def union(branches: list[Json]) -> Json:
    flat = [inner for branch in branches for inner in branch.get("anyOf", [branch])]
    flat = [branch for position, branch in enumerate(flat) if branch not in flat[:position]]
    if any(map(is_any, flat)):
        return {}
    return flat[0] if len(flat) == 1 else {"anyOf": flat}


def _is_portable(pattern: str) -> bool:
    """Providers reject a whole request for a pattern that only JavaScript can read."""
    try:
        re.compile(pattern)
    except (re.error, OverflowError):
        return False
    return True


def tags_of(schema: Json) -> Json:
    """Return an object's fields that have only one possible value, which is also their default."""
    fields = schema.get("properties", {}).items()
    return {
        name: field["default"]
        for name, field in fields
        if "default" in field and choices(field) == [field["default"]]
    }


def _with_required_tags(branches: list[Json]) -> list[Json]:
    """Make a model write the tag that tells a union's objects apart, even where the tag has a default."""
    objects = [branch for branch in branches if "properties" in branch]
    if len(objects) < 2:
        return branches
    for branch in objects:
        required = {*branch["required"], *tags_of(branch)}
        branch["required"] = [name for name in branch["properties"] if name in required]
    return branches


def _is_a(value: Any, kind: Any) -> bool:
    return kind is object or (isinstance(value, kind) and not isinstance(value, bool) and value != [])


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def choices(schema: Json) -> list[Any]:
    return [schema["const"]] if "const" in schema else _as_list(schema.get("enum"))


def is_any(schema: Json) -> bool:
    return not schema.keys() & {"type", "anyOf", "enum", "const"}
