"""The rule by which a typed text becomes a workflow's input, at the command line and in Studio."""

import json
from typing import Any, Literal

from sgr_core._text import MAX_DEPTH, nested_too_deep
from sgr_core.errors import UsageError

InputFormat = Literal["auto", "text", "json"]


def workflow_input(text: str, input_format: InputFormat = "auto") -> Any:
    """Read `text` in this format. With `auto`, a valid JSON object or list is data, and all else is text."""
    if input_format == "json":
        return parse_json(text, "the input")
    if input_format == "auto" and text.lstrip().startswith(("{", "[")):
        try:
            return json.loads(text)
        except (ValueError, RecursionError):
            pass
    return text


def parse_json(text: str, what: str) -> Any:
    """Parse `text`, or raise a `UsageError` that calls it `what`."""
    try:
        if not nested_too_deep(value := json.loads(text)):
            return value
    except ValueError as error:
        raise UsageError(f"{what} is not valid JSON: {error}") from None
    except RecursionError:
        pass
    raise UsageError(f"{what} is nested more than {MAX_DEPTH} levels deep")
