"""Compares two runs: aligns their timeline rows, and finds the settings that differ."""

import difflib
import itertools
from collections.abc import Iterator
from typing import Any, Literal

from sgr_core import events as ev
from sgr_core.server.studio.timeline import Row, Timeline
from sgr_core.streaming.plain_text import call_text

MAX_PAIRS = 200
AROUND = 3  # rows that are kept at each end of a long series without differences
Pair = tuple[Row | None, Row | None, bool]  # and whether they are alike
Marker = Literal["fork", "part"]  # where the copied rows end, and where the runs first differ


def paired(one: Timeline, other: Timeline) -> list[Pair | int | Marker]:
    """Align the rows of two timelines. A number stands for that many equal pairs; a negative one, for pairs cut off."""
    names, other_names = [[_name(row) for row in line.rows] for line in (one, other)]
    pairs: list[Pair] = []
    for _, a, a_end, b, b_end in difflib.SequenceMatcher(None, names, other_names).get_opcodes():
        for left, right in itertools.zip_longest(one.rows[a:a_end], other.rows[b:b_end]):
            pairs.append((left, right, bool(left and right and _content(left) == _content(right))))
    shown: list[Pair | int | Marker] = []
    was_copied = has_parted = False
    for (are_alike, is_copied), group in itertools.groupby(pairs, lambda pair: (pair[2], _is_copied(pair))):
        if was_copied and not is_copied and "fork" not in shown:
            shown.append("fork")
        if not (are_alike or has_parted):
            shown.append("part")
        was_copied, has_parted = is_copied, has_parted or not are_alike
        series = list(group)
        hidden = len(series) - 2 * AROUND
        shown += [*series[:AROUND], hidden, *series[-AROUND:]] if are_alike and hidden > AROUND else series
    rest = sum(
        each if isinstance(each, int) else 1 for each in shown[MAX_PAIRS:] if not isinstance(each, str)
    )
    return [*shown[:MAX_PAIRS], -rest] if rest else shown


def _is_copied(pair: Pair) -> bool:
    return any(row.copied for row in pair[:2] if row)


def _name(row: Row) -> str:
    """Return the text that `row` is matched by. Step numbers are no use, since one extra step shifts them all."""
    return call_text(row.title, row.call.arguments) if row.call else row.text


def _content(row: Row) -> tuple[object, ...]:
    chosen = [(call.tool, call.arguments) for call in row.chosen]
    text = row.title if row.title == "Retry" else _name(row)  # its wait is random
    return text, row.result, row.tone, chosen


def differences(one: ev.RunStarted, other: ev.RunStarted, with_settings: bool) -> list[tuple[str, Any, Any]]:
    """List what differs in the contexts of two runs, and in their stored definitions, which hold no secrets."""

    def leaves(started: ev.RunStarted) -> dict[str, Any]:
        settings = started.definition | {"agent": started.team} if with_settings else {}
        return {f"context.{key}": value for key, value in started.context.items()} | dict(
            _leaves(settings, "")
        )

    left, right = leaves(one), leaves(other)
    return [(key, left.get(key), right.get(key)) for key in left | right if left.get(key) != right.get(key)]


def _leaves(value: Any, path: str) -> Iterator[tuple[str, Any]]:
    if isinstance(value, list) and value and all(isinstance(item, dict) for item in value):
        names = [item.get("name") or item.get("id") for item in value]
        if all(isinstance(name, str) for name in names):  # tools, or steps
            yield path, names
            rest = [{key: v for key, v in item.items() if key not in ("name", "id")} for item in value]
            value = dict(zip(names, rest, strict=True))
    if not isinstance(value, dict):
        yield path, value
    elif marks := [mark for mark in ("$secret", "$name", "$code") if mark in value]:
        yield path, value[marks[0]]
    else:
        for key, inner in value.items():
            yield from _leaves(inner, f"{path}.{key}" if path else key)
