"""Checks of a call's arguments that work in any language: where a value came from, and whether it has its format."""

import re
from collections.abc import Iterator
from typing import Any

from sgr_core._text import Json
from sgr_core.tools.toolbox import BuiltTool

ID = r"(?:[A-Z]{1,8}[-_]?\d[\w-]{0,30}|[a-z]{1,8}[-_]\d[\w-]{0,30}|[A-Z]{3,5})"
_WORD = re.compile(r"[^\W\d_]{2,}|\d+")
_STEM = 4  # letters, so that a word is found in its other forms
_SMALL_NUMBERS = " ".join(map(str, range(1, 13)))  # people write these in words
# By a parameter's `format`, or the last word of its name.
_FORMATS = {"email": re.compile(r"\S+@\S+"), "phone": re.compile(r"[\d\s()+.-]{3,}")}


def made_up(tool: BuiltTool, arguments: Json, known: str) -> Iterator[tuple[str, str]]:
    """Yield the name and the fault of each id or address that is not in `known`, all that the model was told."""
    for name, value in arguments.items():
        if not isinstance(value, str):
            continue
        kind = _kind(tool, name)
        is_address = kind in _FORMATS and name in tool.schema["required"]
        if is_address and not _FORMATS[kind].fullmatch(value):
            yield name, f"{value} is no {kind}."
        elif (is_address or re.fullmatch(r"(?=.*\d)" + ID, value)) and _compact(value) not in _compact(known):
            yield name, f"you made up {value}."


def is_id_or_address(tool: BuiltTool, name: str) -> bool:
    return _kind(tool, name) in ("id", *_FORMATS)


def words_for_ids(arguments: Json, results: str) -> list[str]:
    """Return the arguments that are named as ids, but are empty or hold plain words that no tool gave."""
    return [
        name
        for name, value in arguments.items()
        if name.rpartition("_")[2] == "id"
        and isinstance(value, str)
        and not re.search(r"\d", value)
        and (not _compact(value) or _compact(value) not in _compact(results))
    ]


def shape(value: str) -> str:
    """Return what the ids of one kind share: `T-#` for both `T-9` and `T-14`."""
    return re.sub(r"\d+", "#", value)


def unasked_options(tool: BuiltTool, arguments: Json, known: str) -> list[str]:
    """Return the optional arguments whose values are neither in `known` nor in their own descriptions."""
    return [
        name
        for name, field in tool.schema["properties"].items()
        if name not in tool.schema["required"] and not _has_source(arguments.get(name), f"{known} {field}")
    ]


def invented_numbers(tool: BuiltTool, arguments: Json, known: str) -> list[str]:
    """Return the required numbers that nobody gave, if most are such. A few may be in another unit."""
    numbers = [name for name in tool.schema["required"] if type(arguments.get(name)) in (int, float)]
    invented = [name for name in numbers if not _has_source(arguments[name], f"{known} {_SMALL_NUMBERS}")]
    return invented if len(invented) > len(numbers) / 2 else []


def _kind(tool: BuiltTool, name: str) -> str:
    return str(tool.schema["properties"].get(name, {}).get("format") or name.rpartition("_")[2])


def _has_source(value: Any, known: str) -> bool:
    """Tell whether some word or number of a value occurs in the text. A value with neither cannot be checked."""
    if value is None or isinstance(value, bool):
        return True
    stems = _stems(str(value))
    return not stems or not stems.isdisjoint(_stems(known))


def _stems(text: str) -> set[str]:
    """Return the first letters of each word, and each number's digits without zeros at their ends."""
    return {word.strip("0")[:_STEM] for word in _WORD.findall(text.casefold())} - {""}


def _compact(text: str) -> str:
    return re.sub(r"\W", "", text.casefold())
