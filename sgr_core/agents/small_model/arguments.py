"""Finding the options and numbers in a call for which there is no evidence. It works in any language."""

import re
from collections.abc import Iterator
from typing import Any

from sgr_core._text import Json
from sgr_core.tools.toolbox import BuiltTool

_WORD = re.compile(r"[^\W\d_]{2,}|\d+")
_STEM = 4  # letters, so that a word is found in its other forms
_SMALL_NUMBERS = " ".join(map(str, range(1, 13)))  # people write these in words


def unasked_options(tool: BuiltTool, arguments: Json, known: str, said: str) -> Iterator[str]:
    """Yield the optional arguments for which there is no evidence.

    That is a word of the value in `known` or in the argument's description. For a flag that was turned on, it is a
    word of its name in what the user `said`.
    """
    for name, field in tool.schema["properties"].items():
        value = arguments.get(name)
        if name in tool.schema["required"] or value == field.get("default"):
            continue
        if not (_has_source(name, said) if value is True else _has_source(value, f"{known} {field}")):
            yield name


def invented_numbers(tool: BuiltTool, arguments: Json, known: str) -> list[str]:
    """Return the required numbers that nobody gave, if most are such. A few may be in another unit."""
    numbers = [name for name in tool.schema["required"] if type(arguments.get(name)) in (int, float)]
    invented = [name for name in numbers if not _is_given(arguments[name], known)]
    return invented if len(invented) > len(numbers) / 2 else []


def _is_given(number: float, known: str) -> bool:
    if number == 0:  # what a model writes when it has no value
        return bool(re.search(r"\b0\b", known))
    return _has_source(number, f"{known} {_SMALL_NUMBERS}")


def _has_source(value: Any, known: str) -> bool:
    """Tell whether some word or number of a value occurs in the text. A value with neither cannot be checked."""
    if value is None or isinstance(value, bool):
        return True
    stems = _stems(str(value))
    return not stems or not stems.isdisjoint(_stems(known))


def _stems(text: str) -> set[str]:
    """Return the first letters of each word, and each number's digits without zeros at their ends."""
    return {word.strip("0")[:_STEM] for word in _WORD.findall(text.casefold())} - {""}
