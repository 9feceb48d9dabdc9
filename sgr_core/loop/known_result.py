"""Reading the result that a person gives for a workflow's call in doubt, so that later steps get the tool's type."""

import contextlib
import inspect
import json
import typing
from collections.abc import Callable
from typing import Any

from pydantic import TypeAdapter

from sgr_core._text import Json, one_line
from sgr_core.llm import lenient_json
from sgr_core.tools.json_schema import schema_check


def result_schema(code: Callable[..., Any]) -> Json:
    """Return the JSON schema of what a tool's code returns. It is empty if the code does not say."""
    function = code if inspect.isroutine(code) else code.__call__  # type: ignore[operator]
    try:
        return TypeAdapter(typing.get_type_hints(function)["return"]).json_schema(mode="serialization")
    except Exception:  # no annotation, or one that cannot be resolved or has no schema
        return {}


def typed_result(text: str, schema: Json) -> Any:
    """Read the text as JSON if that fits the schema, else as text. Raises `ValueError` if neither does."""
    readings: list[Any] = [text]
    if schema.get("type") != "string":
        with contextlib.suppress(ValueError):
            readings.insert(0, lenient_json.parse(text))
    for value in readings:
        with contextlib.suppress(ValueError):
            return schema_check(schema)(value)
    raise ValueError(f"the result should be JSON that fits {one_line(json.dumps(schema), 500)}")
