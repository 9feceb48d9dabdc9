"""Rewriting a simplified schema for an API that refuses some keywords."""

import json
from collections.abc import Callable, Iterator

from sgr_core._text import Json

_STRUCTURE = (
    "type",
    "description",
    "enum",
    "anyOf",
    "items",
    "properties",
    "required",
    "additionalProperties",
)


def rewrite(schema: Json, change: Callable[[Json], Json]) -> Json:
    """Apply `change` to every schema inside `schema`, the innermost first, and then to `schema` itself."""
    result = dict(schema)
    if "anyOf" in schema:
        result["anyOf"] = [rewrite(branch, change) for branch in schema["anyOf"]]
    if "properties" in schema:
        result["properties"] = {name: rewrite(field, change) for name, field in schema["properties"].items()}
    for key in ("items", "additionalProperties"):
        if isinstance(schema.get(key), dict):
            result[key] = rewrite(schema[key], change)
    return change(result)


def subschemas(schema: Json) -> Iterator[Json]:
    """Yield the schema and every schema inside it."""
    yield schema
    inner = [*schema.get("anyOf", ()), *schema.get("properties", {}).values()]
    for child in (*inner, schema.get("items"), schema.get("additionalProperties")):
        if isinstance(child, dict):
            yield from subschemas(child)


def keep_keywords(schema: Json, is_supported: Callable[[str, object], bool]) -> Json:
    """Move one schema's unsupported keywords into its description, where the model still reads them.

    The tool checks its arguments against the full schema in any case.
    """
    kept: Json = {}
    notes = [schema["description"]] if schema.get("description") else []
    for keyword, value in schema.items():
        if keyword == "const":
            kept["enum"] = [value]
        elif keyword in _STRUCTURE or is_supported(keyword, value):
            kept[keyword] = value
        elif value is not None:
            notes.append(f"({keyword}: {json.dumps(value, ensure_ascii=False)})")
    return kept | {"description": " ".join(notes)} if notes else kept
