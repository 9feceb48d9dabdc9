"""Telling the ids and addresses in a call that a small model was given from those that it made up."""

import re
from collections.abc import Iterator

from sgr_core._text import Json
from sgr_core.agents.small_model.evidence import NUMBER, known_text, results_text
from sgr_core.agents.small_model.failure import tools_without
from sgr_core.agents.small_model.words import has_words
from sgr_core.agents.step import RunView
from sgr_core.tools.toolbox import BuiltTool

ID = r"(?:[A-Z]{1,8}[-_]?\d[\w-]{0,30}|[a-z]{1,8}[-_]\d[\w-]{0,30}|[A-Z]{3,5})"
_CODE = re.compile(rf"(?=.*\d){ID}")
_EXAMPLE = re.compile(r"\b(e\.g\.|such as|like|example)\W.*?(\.\s|$)", re.IGNORECASE | re.MULTILINE)
# These go by a parameter's `format`, or the last word of its name.
_ID_KINDS = ("id", "uuid", "ref", "reference")
_NUMBER_KINDS = ("number", "no")  # these are often given by the user, as a room's is
_FORMATS = {"email": re.compile(r"[^\s@]+@\S+"), "phone": re.compile(r"[\d\s()+.-]{3,}")}


def is_id_or_address(tool: BuiltTool, name: str) -> bool:
    return _kind(tool, name) in (*_ID_KINDS, *_NUMBER_KINDS, *_FORMATS)


def choices(field: Json) -> list[str]:
    """Return the values that a parameter's schema lists, if it does."""
    own = [field["const"]] if "const" in field else field.get("enum", [])
    return [*map(str, own), *(each for branch in field.get("anyOf", []) for each in choices(branch))]


def invented_ids(run: RunView, tool: BuiltTool, arguments: Json) -> Iterator[tuple[str, str]]:
    """Yield the name and the fault of each id or address that the model was never told.

    An id looks like one, or is named as one and could be looked up with another tool.
    """
    known = known_text(run)
    for name, text in _own_values(tool, arguments):
        kind = _kind(tool, name) if name in tool.schema["required"] else None
        is_id = _CODE.fullmatch(text) or (kind in _ID_KINDS and tools_without(run, name))
        if kind in _FORMATS:
            if not _FORMATS[kind].fullmatch(text):
                yield name, f"{text} is no {kind}."
            elif _compact(text) not in _compact(known):  # a phone's digits may be grouped in any way
                yield name, f"you made up {text}."
        elif is_id and not _occurs(text, known):
            yield name, f"you made up {text or 'that id'}."


def doubtful_ids(run: RunView, tool: BuiltTool, arguments: Json) -> Iterator[str]:
    """Yield the arguments that may be no ids: words that no tool gave, and numbers that nobody gave."""
    for name, text in _own_values(tool, arguments):
        is_count = isinstance(arguments[name], int) and not name.endswith(("_id", "_number"))
        sources = known_text(run) if re.search(r"\d", text) else results_text(run)
        if not (is_count or _kind(tool, name) in _FORMATS or _occurs(text, sources)):
            yield name


def _own_values(tool: BuiltTool, arguments: Json) -> Iterator[tuple[str, str]]:
    """Yield the name and the text of each string or integer, unless the tool itself offers that value."""
    for name, field in tool.schema["properties"].items():
        value = arguments.get(name)
        if type(value) not in (str, int) or value == field.get("default") or str(value) in choices(field):
            continue
        if not (is_id_or_address(tool, name) and _is_offered(tool, name, str(value))):
            yield name, str(value)


def _is_offered(tool: BuiltTool, name: str, value: str) -> bool:
    """Tell whether a description gives this id, such as "primary". "Booking reference" only says what the id is."""
    if (
        " " in value
        or value in tool.name
        or value.casefold() in (*name.split("_"), *_ID_KINDS, *_NUMBER_KINDS)
    ):
        return False
    descriptions = f"{tool.description}\n{tool.schema['properties'][name].get('description', '')}"
    return has_words(_EXAMPLE.sub("", descriptions), value)


def _kind(tool: BuiltTool, name: str) -> str:
    return str(tool.schema["properties"].get(name, {}).get("format") or name.rpartition("_")[2])


def _occurs(value: str, text: str) -> bool:
    """Look for a value whatever its case and punctuation. A number must not be part of a longer one."""
    if value.isdecimal():
        numbers = {*re.findall(r"\d+", text), *(each.replace(",", "") for each in NUMBER.findall(text))}
        return value.lstrip("0") in {number.lstrip("0") for number in numbers}
    return _compact(value) in _compact(text) if _compact(value) else value in text.split()


def _compact(text: str) -> str:
    return re.sub(r"\W", "", text.casefold())
