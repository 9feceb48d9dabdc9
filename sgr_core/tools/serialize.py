"""From the values of users' code to the text and JSON data that a run stores."""

import json
from collections.abc import Callable
from typing import Any, Literal

from pydantic_core import to_json, to_jsonable_python

from sgr_core._text import MAX_DEPTH, nested_too_deep, well_formed
from sgr_core.events import ToolFinished
from sgr_core.tools.results import NoDataForm, plain_data


def to_data(
    value: Any, fallback: Callable[[Any], Any] | None = None, nan: Literal["null", "strings"] = "strings"
) -> Any:
    """Convert a value to JSON data. `fallback` converts unknown types. Raises `ValueError` if it cannot be done."""
    try:
        data = to_jsonable_python(well_formed(value), inf_nan_mode=nan, fallback=fallback)
    except (TypeError, RecursionError) as error:
        raise ValueError(str(error)) from None
    if nested_too_deep(data):
        raise ValueError(f"it is nested deeper than {MAX_DEPTH} levels")
    return data


def as_content(value: Any) -> tuple[str, bool]:
    """Return a value as text, and whether that text is JSON. What has no data form is written as by `str`."""
    if isinstance(value, str):
        return well_formed(value), False
    try:
        text = to_json(well_formed(value), inf_nan_mode="strings", fallback=_data_or_text).decode()
        is_shallow = text.count("[") + text.count("{") <= MAX_DEPTH  # which spares parsing it
        return text, is_shallow or not nested_too_deep(json.loads(text))
    except (ValueError, TypeError, RecursionError):
        return well_formed(repr(value)), False


def _data_or_text(value: Any) -> Any:
    try:
        return plain_data(value)
    except NoDataForm:
        return str(value)


def as_data(value: Any) -> Any:
    """Return a value as it will be when it is read back from the journal."""
    content, is_json = as_content(value)
    return json.loads(content) if is_json else content


def value_of(result: ToolFinished) -> Any:
    return json.loads(result.content) if result.is_json else result.content
