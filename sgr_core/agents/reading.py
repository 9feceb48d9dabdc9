"""Finding calls in what a model wrote as text."""

import re
from typing import Any

from pydantic_core import from_json

from sgr_core.agents.base import Move
from sgr_core.llm import loose_json
from sgr_core.llm.assembler import RawCall, Reply
from sgr_core.text import Json
from sgr_core.tools.toolbox import Toolbox

CUT_OFF = "your reply was cut off at the token limit; write a shorter one"
_THINK = re.compile(r"\A\s*(?:<(think|thinking)>.*?(?:</\1>|\Z)|[^<{]*</think>)\s*", re.DOTALL)
_CALL_MARK = re.compile(r"<tool_call>|<\|tool_call|<\|python_tag\|>|\[TOOL_CALLS\]|<function[=_]")
_CALL_START = re.compile(
    r"""\{\s*["'](tool|action|reasoning|name["']\s*:[^,]*,\s*["'](arguments|parameters))["']"""
)
_XML_CALL = re.compile(r"<function=([\w.-]+)>(.*?)</function>", re.DOTALL)
_XML_ARGUMENT = re.compile(r"<parameter=([\w.-]+)>\n?(.*?)\n?</parameter>", re.DOTALL)
_MISTRAL_CALL = re.compile(
    r"\[TOOL_CALLS\]\s*([\w.-]+)\s*(?:\[ARGS\])?\s*(\{.*?\})\s*(?=\[TOOL_CALLS\]|\Z)", re.DOTALL
)
_NAME_KEYS, _ARGUMENT_KEYS = ("tool", "name", "tool_name"), ("args", "arguments", "parameters")


def visible(text: str) -> str:
    """The text without the thinking that some models put before it."""
    return _THINK.sub("", text, count=1) if "<" in text else text


def read_text(reply: Reply, tools: Toolbox, prose_problem: str | None = None) -> Move:
    """The calls in a reply that has no native ones. Prose is the answer, unless `prose_problem` forbids it."""
    text = visible(reply.text).strip()
    hidden = next((value for value in reply.echo.values() if isinstance(value, str)), "")
    try:
        move = calls_in(text or (hidden if _CALL_MARK.search(hidden) else ""), tools)
    except ValueError as error:
        return Move(problem=CUT_OFF if reply.cut_off else f"your JSON is not valid ({error}); write it again")
    if move.calls:
        return move
    if reply.cut_off or prose_problem or not text:
        return Move(
            problem=CUT_OFF if reply.cut_off else prose_problem or "your reply was empty; act or answer"
        )
    return Move(calls=[RawCall("final_answer", {"answer": text})])


def calls_in(text: str, tools: Toolbox | None = None) -> Move:
    """Raises ValueError where the text tries to make a call and cannot be read."""
    if tagged := _XML_CALL.findall(text) or _MISTRAL_CALL.findall(text):
        return Move(calls=[RawCall(name, _tagged_arguments(body)) for name, body in tagged])
    move, marked = Move(), bool(_CALL_MARK.search(text))
    try:
        for found in loose_json.objects_in(text):
            action = found.get("action", found.get("function", found))
            actions = action if isinstance(action, list) else [found if isinstance(action, str) else action]
            if calls := [
                call for item in actions if (call := _as_call(item, tools, marked or item is not found))
            ]:
                move.thought = move.thought or str(found.get("reasoning") or "")
                move.calls += [call for call in calls if call not in move.calls]
    except ValueError:
        if marked or _CALL_START.search(text):
            raise
    if marked and not move.calls:
        raise ValueError("it names no tool")
    return move


def _tagged_arguments(body: str) -> Json:
    return dict(_XML_ARGUMENT.findall(body)) or next(loose_json.objects_in(body), {})


def _as_call(item: Any, tools: Toolbox | None, surely: bool) -> RawCall | None:
    """An answer may hold JSON too, so an object is a call only if it has a call's shape or a tool's name."""
    if not isinstance(item, dict):
        return None
    name_key = next((key for key in (*_NAME_KEYS, "action") if isinstance(item.get(key), str)), None)
    if name_key is None:
        return None
    arguments_key = next((key for key in _ARGUMENT_KEYS if key in item), None)
    is_known = tools is None or tools.find(item[name_key]) is not None
    if not (surely or (is_known if arguments_key else is_known and name_key != "name") or "args" in item):
        return None
    arguments = (
        item[arguments_key] if arguments_key else {k: item[k] for k in item.keys() - {name_key, "reasoning"}}
    )
    arguments = loose_json.parse(arguments) if isinstance(arguments, str) and arguments.strip() else arguments
    if arguments and not isinstance(arguments, dict):
        return RawCall(item[name_key], {}, "they must be one JSON object")
    return RawCall(item[name_key], arguments or {})


def unfinished(text: str) -> Json:
    """As much of a JSON object as has arrived."""
    try:
        value = from_json(text[max(text.find("{"), 0) :], allow_partial="trailing-strings")
    except (ValueError, TypeError):
        return {}
    return value if isinstance(value, dict) else {}


def text_at(value: Any, *path: str) -> str:
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value if isinstance(value, str) else ""
