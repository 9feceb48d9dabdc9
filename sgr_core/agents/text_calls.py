"""Finding calls in what a model wrote as text."""

import contextlib
import re
from collections.abc import Sequence
from typing import Any

from pydantic_core import from_json

from sgr_core._text import Json, is_final_answer
from sgr_core.agents.chat_templates import CALL_MARK, python_calls, tagged_calls, visible
from sgr_core.agents.quoted_calls import intent_of
from sgr_core.agents.step import ParsedStep, StepRequest
from sgr_core.llm import lenient_json
from sgr_core.llm.base import ModelResponse
from sgr_core.messages import Message, ToolCall
from sgr_core.tools.toolbox import Toolbox

CUT_OFF = "your reply was cut off at the token limit (llm.max_tokens); write a shorter one"
_UNCLEAR = (
    "the call in your reply was not made, since there is other text around it. To make it, reply with the "
    "call alone; to only mention it, put your text into final_answer"
)
_OPEN_TAG = re.compile(r"<[^<>\s]{0,30}\Z")
_CALL_START = re.compile(
    r"""\{\s*(["'](tool|tool_calls|action|reasoning|name["']\s*:[^,]{0,200},\s*["'](arguments|parameters))["']"""
    r"|(tool|reasoning)\s*:)"
)
_NAME_KEYS = ("tool", "tool_name", "tool_name_discriminator", "recipient_name", "function", "action", "name")
_ARGUMENT_KEYS = ("args", "arguments", "parameters", "action_input", "tool_input")
_HOLDERS = ("action", "function", "tool_calls", "tool_call", "function_call", "tool_uses")


def read_text(response: ModelResponse, request: StepRequest, prose_problem: str | None = None) -> ParsedStep:
    """Read a reply that has no native calls. Prose is the answer, unless `prose_problem` says why it cannot be."""
    text = visible(response.text).strip()
    try:
        step = calls_in(text or _misplaced(response), request.tools, request.model_request.messages)
    except ValueError as error:
        return ParsedStep(
            problem=CUT_OFF if response.cut_off else f"your JSON is not valid ({error}); write it again"
        )
    if step.calls or step.problem:
        return step
    if response.cut_off:
        return ParsedStep(problem=CUT_OFF)
    if prose_problem or not text:
        return ParsedStep(problem=prose_problem or "your reply was empty; act or answer")
    return ParsedStep(calls=[ToolCall("final_answer", {"answer": text})])


def settled_text(text: str) -> str:
    """Return as much of an unfinished plain-text answer as cannot turn out to be markup or a call."""
    text = visible(text).strip()
    if text.startswith(("{", "[", "<", "`", '"', "◁")):
        return ""
    mark = CALL_MARK.search(text)
    return _OPEN_TAG.sub("", text[: mark.start()] if mark else text).rstrip()


def _misplaced(response: ModelResponse) -> str:
    """Return the thinking of a reply that has nothing else, if a call may have ended up in it."""
    hidden = response.thinking or response.text
    is_call = CALL_MARK.search(hidden) or hidden.lstrip().startswith(("{", "```"))
    return hidden if is_call and not response.cut_off else ""


def calls_in(text: str, tools: Toolbox | None = None, shown: Sequence[Message] = ()) -> ParsedStep:
    """Return the calls that a reply makes, and none that it only quotes.

    Args:
        text: The reply. `ValueError` is raised if it tries to make a call that cannot be read.
        tools: The tools that exist. Without them, the caller's own prompt is taken to have set the format.
        shown: The messages that the model was shown, which the reply may quote.
    """
    if text.startswith('"{'):  # encoded twice
        with contextlib.suppress(ValueError):
            text = str(lenient_json.parse(text))
    if not text.startswith("{") and (calls := python_calls(text, tools)):
        return ParsedStep(calls=calls)
    step = _written_calls(text, tools)
    if not step.calls:
        return ParsedStep()
    match intent_of(text, step, shown, any_format=tools is None):
        case "calls":
            return step
        case "unclear":
            return ParsedStep(problem=_UNCLEAR)
    return ParsedStep()


def _written_calls(text: str, tools: Toolbox | None) -> ParsedStep:
    is_json = text.startswith(("{", "```json"))  # then markup can only be inside its strings
    is_marked = not is_json and bool(CALL_MARK.search(text))
    if not is_json and (calls := tagged_calls(text, is_marked) or _code_calls(text, tools)):
        return ParsedStep(calls=calls)
    step, seen = ParsedStep(), False
    try:
        for found in lenient_json.objects_in(text):
            calls, seen = _calls(found, tools, is_marked), True
            if step.calls and any(is_final_answer(call.name) for call in calls):
                break  # the model went on writing, and made up the results
            if calls:
                step.thought = step.thought or str(found.get("reasoning") or "")
                step.calls += [call for call in calls if call not in step.calls]
    except ValueError:
        if is_marked or _CALL_START.search(text):
            raise
    if not step.calls and (is_marked or (not seen and _CALL_START.match(text))):
        raise ValueError("no tool call can be read in it")
    return step


def _code_calls(text: str, tools: Toolbox | None) -> list[ToolCall]:
    return python_calls(text.partition("```tool_code")[2].partition("```")[0], tools)


def unwrapped(calls: list[ToolCall], tools: Toolbox) -> list[ToolCall]:
    """Replace a call of a made-up tool, such as `multi_tool_use.parallel`, with the calls that it holds."""
    found = []
    for call in calls:
        inner = [] if tools.find(call.name) else _calls(call.arguments, tools, is_marked=False)
        if inner := [each for each in inner if tools.find(each.name)]:
            inner[0].id, inner[0].provider_data = call.id, call.provider_data
        found += inner or [call]
    return found


def _calls(value: Any, tools: Toolbox | None, is_marked: bool) -> list[ToolCall]:
    """Return the calls in a JSON value.

    An answer may hold JSON too. So unless `is_marked` says that it is meant as a call, an object is one only if
    it has a call's shape or a tool's name.
    """
    if isinstance(value, list):
        return [call for item in value for call in _calls(item, tools, is_marked)]
    if not isinstance(value, dict):
        return []
    name_key = next((k for k in _NAME_KEYS if isinstance(value.get(k), str) and value[k][:1] != "{"), None)
    if name_key is None:
        held = next((value[key] for key in _HOLDERS if value.get(key)), None)
        if held is None:  # perhaps a step, under the name of its schema
            inner = next(iter(value.values())) if len(value) == 1 else None
            return _calls(inner, tools, is_marked) if isinstance(inner, dict) and "action" in inner else []
        return _calls(_decoded(held), tools, is_marked or "reasoning" in value)
    name, arguments_key = value[name_key], next((key for key in _ARGUMENT_KEYS if key in value), None)
    is_known = tools is None or tools.find(name) is not None
    has_arguments = arguments_key in ("args", "arguments") and not isinstance(value[arguments_key], list)
    has_shape = has_arguments or value.keys() == {"tool"}
    if not (is_marked or has_shape or (is_known and (arguments_key or name_key != "name"))):
        return []
    rest = {key: item for key, item in value.items() if key != name_key}
    if name_key != "tool_name_discriminator":
        rest.pop("reasoning", None)
    arguments = _decoded(value[arguments_key]) if arguments_key else rest
    if arguments and not isinstance(arguments, dict):
        return [ToolCall(name, {}, "they must be one JSON object")]
    return [ToolCall(name, arguments or {})]


def _decoded(value: Any) -> Any:
    with contextlib.suppress(ValueError):
        return lenient_json.parse(value) if isinstance(value, str) else value
    return value.strip()


def unfinished(text: str) -> Json:
    """Parse as much of a JSON object as has arrived."""
    try:
        value = from_json(text[max(text.find("{"), 0) :], allow_partial="trailing-strings")
    except (ValueError, TypeError):
        return {}
    return value if isinstance(value, dict) else {}


def text_at(value: Any, *path: str) -> str:
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value if isinstance(value, str) else ""
