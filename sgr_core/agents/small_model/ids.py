"""Telling the ids and addresses in a call that a small model was given from those that it made up."""

import re
from collections.abc import Iterator

from sgr_core._text import Json
from sgr_core.agents.small_model.evidence import known_text, results_text
from sgr_core.agents.small_model.failure import tools_without
from sgr_core.agents.step import RunView
from sgr_core.tools.toolbox import BuiltTool

ID = r"(?:[A-Z]{1,8}[-_]?\d[\w-]{0,30}|[a-z]{1,8}[-_]\d[\w-]{0,30}|[A-Z]{3,5})"
_CODE = re.compile(rf"(?=.*\d){ID}")
# These two go by a parameter's `format`, or the last word of its name.
_ID_KINDS = ("id", "uuid", "ref", "reference")
_FORMATS = {"email": re.compile(r"\S+@\S+"), "phone": re.compile(r"[\d\s()+.-]{3,}")}


def is_id_or_address(tool: BuiltTool, name: str) -> bool:
    return _kind(tool, name) in (*_ID_KINDS, "number", *_FORMATS)


def invented_ids(run: RunView, tool: BuiltTool, arguments: Json) -> Iterator[tuple[str, str]]:
    """Yield the name and the fault of each id or address that the model was never told.

    An id looks like one, or is named as one and could be looked up with another tool.
    """
    known = known_text(run)
    for name, text in _free_values(tool, arguments):
        kind = _kind(tool, name) if name in tool.schema["required"] else None
        is_id = _CODE.fullmatch(text) or (kind in _ID_KINDS and tools_without(run, name))
        if kind in _FORMATS and not _FORMATS[kind].fullmatch(text):
            yield name, f"{text} is no {kind}."
        elif (is_id or kind in _FORMATS) and not (
            _occurs(text, known) or _is_special_value(tool, name, text)
        ):
            yield name, f"you made up {text}."


def doubtful_ids(run: RunView, tool: BuiltTool, arguments: Json) -> Iterator[str]:
    """Yield the arguments that would not do for an id: words that no tool gave, and numbers that nobody gave."""
    for name, text in _free_values(tool, arguments):
        is_count = isinstance(arguments[name], int) and not name.endswith(("_id", "_number"))
        sources = known_text(run) if re.search(r"\d", text) else results_text(run)
        if not (is_count or _kind(tool, name) in _FORMATS or (text and _occurs(text, sources))):
            yield name


def _free_values(tool: BuiltTool, arguments: Json) -> Iterator[tuple[str, str]]:
    """Yield the name and the text of each string or integer that was not picked from an `enum`."""
    for name, field in tool.schema["properties"].items():
        if type(arguments.get(name)) in (str, int) and "enum" not in field:
            yield name, str(arguments[name])


def _kind(tool: BuiltTool, name: str) -> str:
    return str(tool.schema["properties"].get(name, {}).get("format") or name.rpartition("_")[2])


def _is_special_value(tool: BuiltTool, name: str, text: str) -> bool:
    """Tell whether the tool's descriptions offer a value such as `primary` or 0. Others there are only examples."""
    descriptions = f"{tool.description} {tool.schema['properties'][name].get('description', '')}"
    return not re.search("[1-9@]", text) and _occurs(text, descriptions)


def _occurs(value: str, text: str) -> bool:
    """Look for a value whatever its case and punctuation. A short number must not be part of a longer one."""
    if value.isdecimal() and len(value) < 7:  # a phone's number may have been written with spaces
        return bool(re.search(rf"(?<!\d)0*{value}(?!\d)", text))
    return _compact(value) in _compact(text)


def _compact(text: str) -> str:
    return re.sub(r"\W", "", text.casefold())
