"""Writing a simplified schema in the form that Claude can be held to, and telling whether it is small enough."""

import re
from collections.abc import Sequence

from sgr_core._text import Json
from sgr_core.llm.schema.keywords import keep_keywords, rewrite, subschemas
from sgr_core.llm.schema.simplify import is_any
from sgr_core.llm.schema.strict import closed, strict_schema

# The limits are for all the enforced schemas of a request together.
MAX_SCHEMAS = 20
MAX_OPTIONAL_FIELDS = 24
MAX_UNION_FIELDS = 16
_FORMATS = ("date-time", "time", "date", "duration", "email", "hostname", "uri", "ipv4", "ipv6", "uuid")
_UNSUPPORTED_IN_PATTERN = re.compile(r"\(\?<?[=!]|\\[bBpP1-9]")
_NULL = {"type": "null"}


def enforceable(schema: Json) -> Json:
    """Close every object and drop what the API refuses. `restore` converts the values back, as for OpenAI."""
    return rewrite(schema, _enforceable)


def within_limits(schemas: Sequence[Json]) -> bool:
    optional = unions = 0
    for schema in schemas:
        for inner in subschemas(schema):
            fields = inner.get("properties", {})
            optional += len(fields.keys() - set(inner.get("required", ())))
            if "anyOf" in inner:
                unions += 1
    return len(schemas) <= MAX_SCHEMAS and optional <= MAX_OPTIONAL_FIELDS and unions <= MAX_UNION_FIELDS


def _enforceable(schema: Json) -> Json:
    if is_any(schema):
        return strict_schema(schema)
    if schema.get("default", ...) is None and _NULL in schema.get("anyOf", ()):
        # Leaving the field out means the same as null, and unions are scarce.
        others: list[Json] = [branch for branch in schema["anyOf"] if branch != _NULL]
        if len(others) == 1:
            return others[0] | {key: schema[key] for key in ("description",) if key in schema}
    schema = keep_keywords(schema, _is_supported)
    if "properties" in schema:
        return schema | {"additionalProperties": False}
    if isinstance(values := schema.pop("additionalProperties", None), dict):  # a map becomes a list of pairs
        return schema | {"type": "array", "items": closed({"key": {"type": "string"}, "value": values})}
    return schema


def _is_supported(keyword: str, value: object) -> bool:
    match keyword:
        case "format":
            return value in _FORMATS
        case "minItems":
            return value in (0, 1)
        case "pattern":
            return not _UNSUPPORTED_IN_PATTERN.search(str(value))
    return False
