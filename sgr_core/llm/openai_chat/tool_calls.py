"""Putting tool calls together from their pieces. No one field of a piece can be relied on."""

import contextlib
import json
import re
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

from sgr_core._text import Json, well_formed
from sgr_core.llm import lenient_json
from sgr_core.llm.sse import loads
from sgr_core.messages import ToolCall

_SENT_BACK = frozenset({"extra_content", "provider_specific_fields", "thought_signature"})
_NAME_IN_ID = re.compile(r"functions\.(.+):\d+")


@dataclass
class PartialCall:
    """A tool call that is still arriving."""

    index: Any
    id: str = ""
    name: str = ""
    pieces: list[str] = field(default_factory=list)
    provider_data: Json = field(default_factory=dict)

    @property
    def is_whole(self) -> bool:
        return bool(self.pieces) and loads("".join(self.pieces)) is not None


def add_piece(partial_calls: list[PartialCall], delta: Json, follows_another: bool = False) -> None:
    """Add a streamed piece to the call that it belongs to. `follows_another` means that its chunk had one before."""
    function = delta.get("function")
    function = function if isinstance(function, dict) else delta
    index, call_id, name = delta.get("index"), str(delta.get("id") or ""), str(function.get("name") or "")
    piece = function["arguments"] if "arguments" in function else function.get("parameters")
    if not isinstance(piece, str):
        piece = "" if piece is None else json.dumps(piece)
    if not name:
        partial = _call_for_unnamed(partial_calls, index, call_id, piece)
    elif follows_another and index is None:
        partial = None
    else:
        partial = _call_for_named(partial_calls, index, call_id, name, piece)
    if partial is None:
        partial_calls.append(partial := PartialCall(index))
    partial.id = partial.id or call_id
    if name and name != partial.name:
        partial.name = name if name.startswith(partial.name) else partial.name + name
    if piece:
        partial.pieces.append(piece)
    if not _SENT_BACK.isdisjoint(delta):
        partial.provider_data |= {key: value for key, value in delta.items() if value and key in _SENT_BACK}


def _call_for_unnamed(
    partial_calls: list[PartialCall], index: Any, call_id: str, piece: str
) -> PartialCall | None:
    """Return the call that a piece without a name belongs to, or None if it starts a new call."""
    if not partial_calls:
        return None
    if partial_calls[-1].index == index and call_id in ("", partial_calls[-1].id):
        return partial_calls[-1]
    same_id = [call for call in partial_calls if call_id and call.id == call_id]
    same_index = [call for call in same_id or partial_calls if index is None or call.index == index]
    if same_id:
        return (same_index or same_id)[-1]
    last = (same_index or partial_calls)[-1]
    starts = piece.lstrip().startswith("{") if piece else bool(call_id)
    is_elsewhere = bool(call_id) or not same_index
    return None if starts and is_elsewhere and (last.is_whole or (call_id and not same_index)) else last


def _call_for_named(
    partial_calls: list[PartialCall], index: Any, call_id: str, name: str, piece: str
) -> PartialCall | None:
    """Return the call that a piece with a name belongs to, or None if it starts a new call.

    Some servers repeat the name, or send it late or in parts.
    """
    same_call = [call for call in partial_calls if call_id and (call.id, call.name) == (call_id, name)]
    same_index = [call for call in partial_calls if index is None or call.index in (index, None)]
    if not same_index:
        return same_call[-1] if same_call and piece and not same_call[-1].is_whole else None
    partial = next((call for call in reversed(same_call) if call in same_index), same_index[-1])
    other_id = call_id not in ("", partial.id) and partial.id != ""
    if not partial.name:
        return None if other_id and not partial.pieces else partial
    if name != partial.name:
        return None if other_id or partial.pieces else partial
    return None if other_id and (partial.is_whole if partial.pieces else not piece) else partial


def finished(partial_calls: list[PartialCall], cut_off: bool) -> list[ToolCall]:
    """Parse the calls of a whole response, and leave out those that a server sent twice."""
    calls: list[ToolCall] = []
    for position, partial in enumerate(partial_calls):
        is_repeat = not partial.pieces and any(
            other.name == partial.name
            and other.pieces
            and (other.index == partial.index or other.id == partial.id)
            for other in partial_calls[:position]
        )
        if (partial.name or partial.pieces) and not is_repeat:
            calls += [call for call in _calls(partial, cut_off) if not any(_same(call, c) for c in calls)]
        elif calls:  # a signature can come in a piece of its own
            calls[-1].provider_data = well_formed(partial.provider_data) | calls[-1].provider_data
    return calls


def _same(call: ToolCall, other: ToolCall) -> bool:
    return bool(call.id) and (call.id, call.name, call.arguments) == (other.id, other.name, other.arguments)


def _calls(partial: PartialCall, cut_off: bool) -> list[ToolCall]:
    name = partial.name.strip() or "".join(_NAME_IN_ID.findall(partial.id))
    name, call_id, provider_data = well_formed([name, partial.id or None, partial.provider_data])
    try:
        if cut_off and not partial.pieces:
            raise ValueError("they are missing")
        first, *more = _arguments(partial.pieces)
    except ValueError as error:
        return [ToolCall(name, {}, str(error), call_id, provider_data, well_formed("".join(partial.pieces)))]
    return [
        ToolCall(name, first, None, call_id, provider_data),
        *(ToolCall(name, arguments) for arguments in more),
    ]


def _arguments(pieces: list[str]) -> list[Json]:
    """Parse a call's arguments. Servers also send none, encode them twice, resend them, or join two calls."""
    whole = well_formed("".join(pieces))
    try:
        value = lenient_json.parse(whole) if whole.strip() else None
        value = lenient_json.parse(value) if isinstance(value, str) and value.strip() else value
    except ValueError:
        so_far = "".join("".join(pieces[:-1]).split())
        if is_cumulative(pieces) or (so_far and "".join(pieces[-1].split()).startswith(so_far)):
            return _arguments(pieces[-1:])
        with contextlib.suppress(ValueError):
            if whole.lstrip().startswith("{") and (found := list(lenient_json.objects_in(whole))):
                return [o for position, o in enumerate(found) if o and o not in found[:position]] or [{}]
        raise
    if isinstance(value, list) and len(value) == 1:
        value = value[0]
    if value and not isinstance(value, dict):
        raise ValueError("they must be one JSON object")
    return [value or {}]


def is_cumulative(pieces: list[str]) -> bool:
    """Whether each piece is all of the text so far."""
    return len(pieces) > 2 and pieces[0] != pieces[-1] and all(b.startswith(a) for a, b in pairwise(pieces))
