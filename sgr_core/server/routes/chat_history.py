"""Prepares the history that a chat client sends, for the model of a new run."""

from typing import Any

from sgr_core._text import Json, text_of
from sgr_core.streaming.open_webui import without_blocks
from sgr_core.streaming.pending import short_id, without_marks

_FIELDS = ("role", "content", "name", "tool_calls", "tool_call_id")


def cleaned(messages: list[Json]) -> list[Json]:
    """Return `messages` without our display-only text, and without the fields and long ids that providers refuse."""
    kept = [
        {key: message[key] for key in _FIELDS if message.get(key) not in (None, [])} for message in messages
    ]
    for message in kept:
        if message.get("role") == "assistant" and (text := text_of(message.get("content"))):
            message["content"] = without_marks(without_blocks(text))
        if "tool_call_id" in message:
            message["tool_call_id"] = short_id(message["tool_call_id"])
        if isinstance(calls := message.get("tool_calls"), list):
            message["tool_calls"] = list(map(_with_short_id, calls))
    return kept


def _with_short_id(call: Any) -> Any:
    return call | {"id": short_id(call["id"])} if isinstance(call, dict) and "id" in call else call


def paired(messages: list[Json]) -> list[Json]:
    """Put each tool result right after its call, as providers require.

    A call without a result is left out, and a result without a call becomes a user message.
    """
    results = {message["tool_call_id"]: message for message in messages if message["role"] == "tool"}
    called = {call["id"] for message in messages for call in message.get("tool_calls") or ()}
    ordered: list[Json] = []
    for message in messages:
        if message["role"] == "tool":
            if message["tool_call_id"] not in called:
                ordered.append(
                    {"role": "user", "content": f"The tool returned: {text_of(message['content'])}"}
                )
            continue
        calls = {call["id"]: call for call in message.get("tool_calls") or () if call["id"] in results}
        if calls or message.get("content") or message["role"] != "assistant":
            ordered.append(message | {"tool_calls": list(calls.values())})
            ordered += map(results.pop, calls)
    return ordered
