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
# These two go by a parameter's `format`, or the last word of its name.
_ID_KINDS = ("id", "uuid", "ref", "reference")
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


def unknown_numeric_ids(arguments: Json, known: str) -> Iterator[str]:
    """Yield the arguments such as `order_id` or `room_number` whose number is nowhere in `known`."""
    for name, value in arguments.items():
        is_named_as_id = name == "id" or name.endswith(("_id", "_number"))
        if is_named_as_id and str(value).isdecimal() and not _has_number(known, value):
            yield name


def unknown_ids(tool: BuiltTool, arguments: Json, known: str) -> Iterator[str]:
    """Yield the required ids, of any form, that are neither in `known` nor in the tool's descriptions."""
    for name in tool.schema["required"]:
        value, field = arguments.get(name), tool.schema["properties"].get(name, {})
        if _kind(tool, name) not in _ID_KINDS or type(value) not in (str, int) or "enum" in field:
            continue
        text, sources = str(value), f"{known} {tool.description} {field.get('description', '')}"
        if not (_has_number(sources, text) if text.isdecimal() else _compact(text) in _compact(sources)):
            yield name


def _has_number(text: str, number: object) -> bool:
    return bool(re.search(rf"(?<!\d){number}(?!\d)", text))


def is_id_or_address(tool: BuiltTool, name: str) -> bool:
    return _kind(tool, name) in (*_ID_KINDS, "number", *_FORMATS)


def unlike_ids(tool: BuiltTool, arguments: Json, known: str, results: str) -> Iterator[str]:
    """Yield the text arguments that could not be ids: those that no tool gave, unless known and with a digit."""
    for name, value in arguments.items():
        field = tool.schema["properties"].get(name)
        if not isinstance(value, str) or field is None or "enum" in field or _kind(tool, name) in _FORMATS:
            continue
        sources = known if re.search(r"\d", value) else results
        if not _compact(value) or _compact(value) not in _compact(sources):
            yield name


def shape(value: str) -> str:
    """Return what the ids of one kind share: `T-#` for both `T-9` and `T-14`."""
    return re.sub(r"\d+", "#", value)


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
