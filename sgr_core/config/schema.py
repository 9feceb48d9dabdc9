"""The JSON Schema that gives editors completion in config and definitions files."""

from typing import Any

from sgr_core.config import cluster, fields, llm, models, server
from sgr_core.text import Json

_VARIABLE = {"type": "string", "pattern": r"\$\{"}


def json_schema() -> Json:
    schema = models.Document.model_json_schema()
    for name, block in [("Document", schema), *schema["$defs"].items()]:
        model = (vars(fields) | vars(llm) | vars(server) | vars(cluster) | vars(models))[name]
        properties = block["properties"]
        properties.update({alias: properties[key] for alias, key in getattr(model, "aliases", {}).items()})
        properties.update({key: {} for key in sorted(getattr(model, "passed_on", ()))})
        block["properties"] = {key: _as_typed(field) for key, field in properties.items()}
        block["type"] = ["object", "null"]  # a section may be left empty
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **schema, "title": "sgr-core"}


def _as_typed(field: Json) -> Json:
    """A field as YAML may spell it: any scalar as `${VAR}`, and any list or mapping as nothing at all."""
    notes: dict[str, Any] = {key: field[key] for key in ("description", "default") if key in field}
    rules = {key: value for key, value in field.items() if key not in (*notes, "title")}
    if not rules or "$ref" in rules:
        return rules | notes
    choices = rules.get("anyOf", [rules])
    is_container = any(choice.get("type") in ("array", "object") for choice in choices)
    return {"anyOf": [*choices, {"type": "null"} if is_container else _VARIABLE]} | notes
