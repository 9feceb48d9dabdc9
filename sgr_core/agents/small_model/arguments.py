"""Finding the options and numbers in a call for which there is no evidence. It works in any language."""

import re
from collections.abc import Iterator
from typing import Any

from sgr_core._text import Json
from sgr_core.agents.small_model.evidence import MENTAL
from sgr_core.agents.small_model.ids import is_id_or_address
from sgr_core.agents.small_model.words import word_prefixes
from sgr_core.tools.toolbox import BuiltTool

_SMALL_NUMBERS = " ".join(map(str, range(1, MENTAL + 1)))  # people write these in words


def unasked_options(tool: BuiltTool, arguments: Json, known: str, said: str) -> Iterator[str]:
    """Yield the optional arguments for which there is no evidence.

    That is a word of the value in `known` or in the argument's description. For a flag that was turned on, or a
    small number as in "five weeks", it may be a word of its name in what the user `said`.
    """
    for name, field in tool.schema["properties"].items():
        value = arguments.get(name)
        if name in tool.schema["required"] or value == field.get("default"):
            continue
        has_digits = re.search(rf"\d\W*{re.escape(name[:4])}", said, re.IGNORECASE)  # "3 weeks" is no 8
        is_named = (value is True or (value in range(1, MENTAL + 1) and not has_digits)) and _has_source(
            name, said
        )
        if not is_named and (value is True or not _has_source(value, f"{known} {field}")):
            yield name


def invented_numbers(tool: BuiltTool, arguments: Json, known: str) -> list[str]:
    """Return the required numbers that nobody gave, if most are such. A few may be in another unit.

    An id that was given does not count, since it says nothing about an amount beside it.
    """
    numbers = [name for name in tool.schema["required"] if type(arguments.get(name)) in (int, float)]
    invented = [name for name in numbers if not _is_given(arguments[name], known)]
    counted = [name for name in numbers if name in invented or not is_id_or_address(tool, name)]
    return invented if len(invented) > len(counted) / 2 else []


def _is_given(number: float, known: str) -> bool:
    if number == 0:  # what a model writes when it has no value
        return bool(re.search(r"\b0\b", known))
    return _has_source(number, f"{known} {_SMALL_NUMBERS}")


def _has_source(value: Any, known: str) -> bool:
    """Tell whether some word or number of a value occurs in the text. A value with neither cannot be checked."""
    if value is None or isinstance(value, bool):
        return True
    parts = word_prefixes(str(value))
    return not parts or not parts.isdisjoint(word_prefixes(known))
