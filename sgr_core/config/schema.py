"""The JSON Schema that gives editors completion in config and definitions files."""

import ast
import inspect
import itertools
import json
from collections.abc import Iterator
from typing import Any

from sgr_core._text import Json
from sgr_core.config.sections.document import Document
from sgr_core.config.write_through import Section

_VARIABLE = {"type": "string", "pattern": r"\$\{"}
_NULL = {"type": "null"}


def schema_text() -> str:
    return json.dumps(json_schema(), indent=1) + "\n"


def json_schema() -> Json:
    schema, models = Document.model_json_schema(), sections()
    for name, block in [("Document", schema), *schema["$defs"].items()]:
        if model := models.get(name):
            notes = descriptions(model)
            properties = {
                key: field | ({"description": notes[key]} if key in notes else {})
                for key, field in block["properties"].items()
            }
            properties |= {alias: properties[key] for alias, key in getattr(model, "aliases", {}).items()}
            properties |= {key: {} for key in sorted(getattr(model, "passed_on", ()))}
            block["properties"] = {key: _allow_yaml_forms(field) for key, field in properties.items()}
            block["patternProperties"] = {"^x-": {}}
            block["type"] = ["object", "null"]  # a section may be left empty
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **schema, "title": "sgr-core"}


def sections() -> dict[str, type[Section]]:
    """Return the settings models by name."""

    def subclasses(model: type[Section]) -> Iterator[type[Section]]:
        for child in model.__subclasses__():
            yield from (child, *subclasses(child))

    return {
        model.__name__: model
        for model in subclasses(Section)
        if model.__module__.startswith("sgr_core.config")
    }


def descriptions(model: type[Section]) -> dict[str, str]:
    """Return the docstring under each field. Parsing source is slow, so it is not done on import."""
    notes = {}
    for owner in (cls for cls in reversed(model.__mro__) if issubclass(cls, Section)):
        definition: Any = ast.parse(inspect.getsource(owner)).body[0]
        for field, following in itertools.pairwise(definition.body):
            match field, following:
                case ast.AnnAssign(target=ast.Name(name)), ast.Expr(ast.Constant(str(text))):
                    notes[name.rstrip("_")] = " ".join(text.split())
    return notes


def _allow_yaml_forms(field: Json) -> Json:
    """Widen a field's schema: a scalar may be `${VAR}`, text may be a number, a container may be empty."""
    notes: dict[str, Any] = {key: field[key] for key in ("description", "default") if key in field}
    rules = {key: value for key, value in field.items() if key not in (*notes, "title")}
    if not rules or "$ref" in rules:
        return rules | notes
    choices = [_allow_scalars_as_text(choice) for choice in rules.get("anyOf", [rules])]
    is_container = any(choice.get("type") in ("array", "object") for choice in choices)
    extra = _NULL if is_container else _VARIABLE
    if extra not in choices:
        choices.append(extra)
    return {"anyOf": choices} | notes


def _allow_scalars_as_text(rules: Json) -> Json:
    """Accept numbers and booleans where text is expected, as in `model: 4.1` or `args: [--port, 80]`."""
    if rules.get("type") == "string" and "enum" not in rules and "const" not in rules:
        return rules | {"type": ["string", "number", "boolean"]}
    inner = {key: rules[key] for key in ("items", "additionalProperties") if isinstance(rules.get(key), dict)}
    either = {"anyOf": [*map(_allow_scalars_as_text, rules["anyOf"])]} if "anyOf" in rules else {}
    return rules | {key: _allow_scalars_as_text(value) for key, value in inner.items()} | either
