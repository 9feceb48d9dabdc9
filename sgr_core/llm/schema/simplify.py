"""Any JSON Schema as a self-contained one, in the few keywords that every server reads."""

import contextlib
import math
from itertools import count
from typing import Any
from urllib.parse import unquote

from sgr_core._text import Json

_MAX_DEPTH = 6  # OpenAI allows ten levels, and an SGR step uses some of them
_MAX_PARTS = 1000  # of one tool's schema
BOUNDS = ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf", "minItems", "maxItems")
_KEPT: Json = {
    **dict.fromkeys(("type", "description", "pattern", "format"), str),
    **dict.fromkeys(("minLength", "maxLength", *BOUNDS), int | float),
    **{"enum": list, "const": object, "default": object},
}
_TYPES = ("string", "integer", "number", "boolean", "null", "array", "object")


class _TooLarge(Exception):
    pass


def simplify(schema: Json) -> Json:
    """The schema with references inlined and `anyOf` as its only combinator.

    What is recursive or too deep becomes `{}`, any value. The tool still validates it in full.
    """
    for depth in range(_MAX_DEPTH, 1, -1):  # types that refer to each other multiply when inlined
        with contextlib.suppress(_TooLarge, RecursionError):
            return _Inliner(schema, _MAX_PARTS).simple(schema, (), depth)
    return _Inliner(schema, math.inf).simple(schema, (), 1)


def parameters(schema: Json) -> Json:
    """A tool's simplified schema. Providers want one object with named fields at the top."""
    simple = simplify(schema)
    branches = simple.get("anyOf", [simple])
    fields = {name: field for branch in branches for name, field in branch.get("properties", {}).items()}
    required = [name for name in fields if all(name in branch.get("required", ()) for branch in branches)]
    for name in fields if len(branches) > 1 else ():
        fields[name] = union([b["properties"][name] for b in branches if name in b.get("properties", ())])
    return {"type": "object", "properties": fields, "required": required}


class _Inliner:
    """It takes schemas as MCP servers write them, so a keyword of the wrong type is passed over."""

    def __init__(self, root: Json, budget: float) -> None:
        self.root, self.budget = root, budget

    def simple(self, schema: Any, seen: tuple[str, ...], depth: int) -> Json:
        self.budget -= 1
        if self.budget < 0:
            raise _TooLarge
        if not isinstance(schema, dict) or depth < 0:
            return {}
        if isinstance(reference := schema.get("$ref"), str):
            rest = {key: value for key, value in schema.items() if key != "$ref"}
            target = {} if reference in seen else self._target(reference)
            return self.simple(target | rest, (*seen, reference), depth)
        simple = {key: schema[key] for key, kind in _KEPT.items() if key in schema and _is(schema[key], kind)}
        notes: Json = {key: simple[key] for key in ("description", "default") if key in simple}
        if isinstance(kinds := schema.get("type"), list):
            bare = {key: value for key, value in schema.items() if key not in notes}
            branches = [{"type": "null"} if kind == "null" else bare | {"type": kind} for kind in kinds]
        else:
            branches = _list(schema.get("anyOf") or schema.get("oneOf"))
            is_typed = not schema.get("properties") and simple.get("type", "object") == "object"
            branches = branches if is_typed else []  # else they only narrow what the schema itself says
        if branches:
            return union([self.simple(branch, seen, depth) for branch in branches]) | notes
        simple |= self._inside(schema, seen, depth)
        for part in (self.simple(part, seen, depth) for part in _list(schema.get("allOf"))):
            if "properties" in part and "properties" in simple:
                simple["properties"] = part["properties"] | simple["properties"]
                simple["required"] = list(dict.fromkeys(part["required"] + simple["required"]))
            simple = part | simple
        if simple.get("type") not in _TYPES:
            simple.pop("type", None)
        if not all(isinstance(value, str | int | float | None) for value in choices(simple)):
            return notes
        return simple

    def _inside(self, schema: Json, seen: tuple[str, ...], depth: int) -> Json:
        given, other = schema.get("properties"), schema.get("additionalProperties")
        if isinstance(given, dict) and (given or other is False):
            fields = {name: self.simple(field, seen, depth - 1) for name, field in given.items()}
            required = [name for name in fields if name in _list(schema.get("required"))]
            return {"type": "object", "properties": fields, "required": required}
        if schema.get("type") == "object" or other:
            return {"type": "object", "additionalProperties": self.simple(other, seen, depth - 2)}
        if schema.get("type") == "array":
            items = schema.get("prefixItems") or schema.get("items")
            return {"items": self.simple({"anyOf": items} if _list(items) else items, seen, depth - 1)}
        return {}

    def _target(self, reference: str) -> Json:
        target: Any = self.root if reference.startswith("#") else {}
        for name in reference.split("/")[1:]:
            target = (
                dict(zip(map(str, count()), target, strict=False)) if isinstance(target, list) else target
            )
            name = unquote(name).replace("~1", "/").replace("~0", "~")
            target = target.get(name) if isinstance(target, dict) else None
        return target if isinstance(target, dict) else {}


def union(branches: list[Json]) -> Json:
    flat = [inner for branch in branches for inner in branch.get("anyOf", [branch])]
    flat = [branch for position, branch in enumerate(flat) if branch not in flat[:position]]
    return {} if any(map(is_any, flat)) else flat[0] if len(flat) == 1 else {"anyOf": flat}


def _is(value: Any, kind: Any) -> bool:
    return kind is object or (isinstance(value, kind) and not isinstance(value, bool) and value != [])


def _list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def choices(schema: Json) -> list[Any]:
    return [schema["const"]] if "const" in schema else _list(schema.get("enum"))


def is_any(schema: Json) -> bool:
    return not schema.keys() & {"type", "anyOf", "enum", "const"}
