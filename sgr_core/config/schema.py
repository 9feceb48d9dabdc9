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
            block["properties"] = {key: _as_typed(field) for key, field in properties.items()}
            block["patternProperties"] = {"^x-": {}}
            block["type"] = ["object", "null"]  # a section may be left empty
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **schema, "title": "sgr-core"}


def sections() -> dict[str, type[Section]]:
    """The settings models by name."""

    def below(model: type[Section]) -> Iterator[type[Section]]:
        for child in model.__subclasses__():
            yield from (child, *below(child))

    return {
        model.__name__: model for model in below(Section) if model.__module__.startswith("sgr_core.config")
    }


def descriptions(model: type[Section]) -> dict[str, str]:
    """The docstring under each field. Reading source is slow, so it is done here and not on import."""
    notes = {}
    for owner in (cls for cls in reversed(model.__mro__) if issubclass(cls, Section)):
        definition: Any = ast.parse(inspect.getsource(owner)).body[0]
        for field, below in itertools.pairwise(definition.body):
            match field, below:
                case ast.AnnAssign(target=ast.Name(name)), ast.Expr(ast.Constant(str(text))):
                    notes[name.rstrip("_")] = " ".join(text.split())
    return notes


def _as_typed(field: Json) -> Json:
    """A field as YAML may spell it: any scalar as `${VAR}`, text as a number, and a container as nothing."""
    notes: dict[str, Any] = {key: field[key] for key in ("description", "default") if key in field}
    rules = {key: value for key, value in field.items() if key not in (*notes, "title")}
    if not rules or "$ref" in rules:
        return rules | notes
    choices = [_with_text_items(choice) for choice in rules.get("anyOf", [rules])]
    is_container = any(choice.get("type") in ("array", "object") for choice in choices)
    further = _NULL if is_container else _VARIABLE
    return {"anyOf": [*choices, *[further] * (further not in choices)]} | notes


def _with_text_items(rules: Json) -> Json:
    """`model: 4.1` and `args: [--port, 80]` are read as text."""
    if rules.get("type") == "string" and "enum" not in rules and "const" not in rules:
        return rules | {"type": ["string", "number", "boolean"]}
    inner = {key: rules[key] for key in ("items", "additionalProperties") if isinstance(rules.get(key), dict)}
    either = {"anyOf": [*map(_with_text_items, rules["anyOf"])]} if "anyOf" in rules else {}
    return rules | {key: _with_text_items(value) for key, value in inner.items()} | either
