"""Turns events into JSON that can always be read back, whatever values they hold."""

import contextlib
import json
import math
from collections.abc import Mapping
from decimal import Decimal
from typing import Any, get_args

from pydantic import ValidationError
from pydantic_core import to_jsonable_python

from sgr_core import events as ev
from sgr_core._text import Json, well_formed
from sgr_core.errors import JournalError
from sgr_core.events import Event

MAX_LEVELS = 150  # pydantic reads 200 levels of JSON
MAX_DIGITS = 4000  # Python and pydantic read integers of 4,300 digits
TOO_DEEP = "[nested too deeply]"
_TOO_LARGE = 10**MAX_DIGITS
_EVENT_TYPES: dict[str, type[Event]] = {kind.model_fields["type"].default: kind for kind in get_args(Event)}


def encode(event: Event) -> str:
    """Return the event's JSON. If that could not be read back, its values are made storable first."""
    try:
        ev.decode(event.run_id, event.seq, data := ev.encode(event))
        return data
    except (ValueError, TypeError, RecursionError):
        pass
    try:
        return ev.encode(_validate(storable_json(event)))
    except ValidationError as error:
        field = ".".join(map(str, error.errors()[0]["loc"]))
        raise JournalError(f"a {event.type} event cannot be stored, because its {field} is invalid") from None


def decode(run_id: str, seq: int, stored: str | Json) -> Event:
    """Return the event for its JSON text or its fields. Raises `ValueError` if it is not an event."""
    if isinstance(stored, str):
        try:
            return ev.decode(run_id, seq, stored)
        except ValidationError:  # format 1 could hold values that pydantic writes but does not read
            stored = storable_json(json.loads(stored, parse_int=_parse_integer))
    event = _validate(stored)
    event.run_id, event.seq = run_id, seq
    return event


def storable_json(value: Any, _parents: tuple[int, ...] = ()) -> Any:
    """Return a copy of `value` as JSON data that every reader accepts.

    A lone surrogate becomes U+FFFD, NaN and infinity become null, a huge integer becomes its digits as text,
    and what is nested too deeply, or inside itself, becomes a note.
    """
    if isinstance(value, str):
        return well_formed(value)
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, int):
        return value if abs(value) < _TOO_LARGE else format(Decimal(value), "f")
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if len(_parents) >= MAX_LEVELS or id(value) in _parents:
        return TOO_DEEP
    parents = (*_parents, id(value))
    if isinstance(value, ev.Data):
        value = vars(value)
    if isinstance(value, Mapping):
        return {_as_text(storable_json(key)): storable_json(item, parents) for key, item in value.items()}
    if isinstance(value, list | tuple | set | frozenset):
        return [storable_json(item, parents) for item in value]
    try:
        return storable_json(to_jsonable_python(value), parents)
    except (ValueError, TypeError, RecursionError):
        return f"[not JSON data: {type(value).__name__}]"


def _validate(fields: Any) -> Event:
    """Build an event. A number that JSON could not hold becomes 0, and data in a text field becomes its JSON."""
    kind = _EVENT_TYPES.get(str(fields.get("type"))) if isinstance(fields, dict) else None
    if not kind:
        raise ValueError("not an event")
    try:
        return kind.model_validate(fields)
    except ValidationError as error:
        for problem in error.errors():
            if problem["type"] == "string_type":
                _replace(fields, problem["loc"], _as_text(problem["input"]))
            elif problem["type"].startswith(("int_", "float_")):
                _replace(fields, problem["loc"], 0)
    return kind.model_validate(fields)


def _replace(fields: Any, path: tuple[int | str, ...], value: Any) -> None:
    with contextlib.suppress(LookupError, TypeError):  # the path of an error in a union names no field
        for key in path[:-1]:
            fields = fields[key]
        fields[path[-1]] = value


def _as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _parse_integer(digits: str) -> int | str:
    return int(digits) if len(digits) <= MAX_DIGITS else digits
