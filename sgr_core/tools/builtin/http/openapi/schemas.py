"""From a spec's schemas to plain JSON Schema for what a request may hold."""

import re
import warnings
from typing import Any

from sgr_core._text import Json
from sgr_core.tools.builtin.http.openapi.document import Document

_ONE_SCHEMA = ("items", "additionalProperties")
_SEVERAL_SCHEMAS = ("allOf", "anyOf", "oneOf", "prefixItems")
_WITH_FIELDS = {"properties", "allOf", "$ref"}
_DEFS = "#/$defs/"


class Schemas:
    """Converts each schema that is referred to once, and keeps it in `definitions`, which all operations share."""

    def __init__(self, document: Document) -> None:
        self._document = document
        self.definitions: Json = {}
        self._names: dict[str, str] = {}  # by absolute reference
        self._waiting: list[str] = []

    def convert(self, schema: Any, uri: str) -> Json:
        """Convert a schema in the file `uri`, and all that it refers to."""
        converted = self._convert(schema, uri)
        while self._waiting:  # not by recursion, since a chain of references can be long
            address = self._waiting.pop()
            self.definitions[self._names[address]] = self._convert(*self._document.look_up(address))
        return converted

    def _convert(self, schema: Any, uri: str) -> Json:
        if not isinstance(schema, dict):
            return {}
        result = dict(schema)
        if isinstance(reference := schema.get("$ref"), str):
            if (address := self._document.absolute(reference, uri)) not in self._names:
                self._names[address] = str(len(self._names))
                self._waiting.append(address)
            result["$ref"] = _DEFS + self._names[address]
        for key in _ONE_SCHEMA:
            if isinstance(schema.get(key), dict):
                result[key] = self._convert(schema[key], uri)
        for key in _SEVERAL_SCHEMAS:
            if isinstance(schema.get(key), list):
                result[key] = [self._convert(each, uri) for each in schema[key]]
        if isinstance(properties := schema.get("properties"), dict):
            result["properties"] = {
                name: self._convert(each, uri)
                for name, each in properties.items()
                if not (
                    isinstance(each, dict) and self._document.resolve(each, uri)[0].get("readOnly") is True
                )
            }
        return _without_dialect(_with_whole_branches(result))

    def fields(self, schema: Json, seen: tuple[str, ...] = ()) -> tuple[Json, set[str]]:
        """Return all the properties that a converted schema allows an object, and the names that it requires."""
        own = schema.get("properties")
        fields: Json = dict(own) if isinstance(own, dict) else {}
        required = set(map(str, _listed(schema, "required")))
        parts = _listed(schema, "allOf")
        if (reference := schema.get("$ref")) and reference not in seen:
            parts, seen = [*parts, self.followed({"$ref": reference}, 1)], (*seen, reference)
        for more, needed in (self.fields(part, seen) for part in parts):
            fields |= {
                name: {"allOf": [fields[name], each]} if name in fields else each
                for name, each in more.items()
            }
            required |= needed
        branches = [self.fields(each, seen) for key in ("oneOf", "anyOf") for each in _listed(schema, key)]
        if branches := [branch for branch in branches if any(branch)]:
            for name in dict.fromkeys(name for more, _ in branches for name in more if name not in fields):
                kinds = [more[name] for more, _ in branches if name in more]
                fields[name] = {"anyOf": kinds} if any(kind != kinds[0] for kind in kinds) else kinds[0]
            required |= set.intersection(*(needed for _, needed in branches))
        return fields, required

    def followed(self, schema: Json, steps: int = 20) -> Json:
        """Return the definition that a converted schema refers to, or else the schema itself."""
        for _ in range(steps):
            if isinstance(schema.get("$ref"), str):
                schema = self.definitions[schema["$ref"].removeprefix(_DEFS)]
        return schema

    def without_fields(self, schema: Json, names: set[str]) -> Json:
        """Return an object's schema without the properties `names`."""
        fields, required = self.fields(schema)
        kept = {name: each for name, each in fields.items() if name not in names}
        return {"type": "object", "properties": kept, "required": sorted(required & kept.keys())}


def _listed(schema: Json, key: str) -> list[Any]:
    return value if isinstance(value := schema.get(key), list) else []


def _with_whole_branches(schema: Json) -> Json:
    """Copy the fields beside a `oneOf` into each of its branches, since a model is shown only one or the other."""
    key = "oneOf" if "oneOf" in schema else "anyOf"
    branches = _listed(schema, key)
    if not (schema.keys() & {"properties", "allOf"} and any(each.keys() & _WITH_FIELDS for each in branches)):
        return schema
    shared = {name: schema.pop(name) for name in ("properties", "allOf", "required") if name in schema}
    return schema | {key: [{"allOf": [shared, branch]} for branch in branches]}


def _without_dialect(schema: Json) -> Json:
    """Rewrite what only OpenAPI 3.0 means, and drop a pattern that Python cannot check. The server still does."""
    for bound, exclusive in (("minimum", "exclusiveMinimum"), ("maximum", "exclusiveMaximum")):
        if schema.get(exclusive) is True and bound in schema:
            schema[exclusive] = schema.pop(bound)
    if "pattern" in schema and not _is_pattern(schema["pattern"]):
        del schema["pattern"]
    if schema.pop("nullable", None) is True:
        notes: Json = {key: schema.pop(key) for key in ("description", "default") if key in schema}
        return {"anyOf": [schema, {"type": "null"}], **notes}
    return schema


def _is_pattern(pattern: Any) -> bool:
    try:
        with warnings.catch_warnings(action="error"):  # Python warns where it reads a pattern otherwise
            return isinstance(pattern, str) and bool(re.compile(pattern))
    except (re.error, FutureWarning, DeprecationWarning, OverflowError):
        return False
