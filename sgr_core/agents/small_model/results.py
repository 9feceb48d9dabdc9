"""Telling the results that found something from misses and errors."""

import re
from typing import Any

from sgr_core.agents.small_model.evidence import calls_so_far, tools_called
from sgr_core.agents.small_model.tool_kinds import readers
from sgr_core.agents.step import RunView
from sgr_core.events import ModelReplied, ToolFinished
from sgr_core.llm.sse import loads
from sgr_core.tools.toolbox import BuiltTool

_MISS = re.compile(r"\W*(no(?!\. ?\d)|there is no|unknown|error)\b|.{0,60}\bnot (found|exist)", re.IGNORECASE)


def findings(run: RunView, until: ModelReplied | None = None) -> list[ToolFinished]:
    """The results that found something, up to and including those of one turn."""
    results = []
    for turn in run.state.turns:
        results += [run.state.results[call.id] for call in turn.calls]
        if turn is until:
            break
    return [result for result in results if result.outcome == "ok" and not is_miss(run, result)]


def untried(run: RunView, found: list[ToolFinished]) -> list[BuiltTool]:
    tried = {result.tool for result in found}
    return [tool for tool in readers(run) if tool.name not in tried]


def is_from_a_lookup(run: RunView, result: ToolFinished) -> bool:
    return run.tools.find(result.tool) in readers(run)


def is_miss(run: RunView, result: ToolFinished) -> bool:
    if _is_empty(result):  # from a tool that acts, that is a success
        return is_from_a_lookup(run, result)
    # From a lookup, `"ok": false` may be the answer.
    is_action = not is_from_a_lookup(run, result)
    return (is_action and has_failed(result)) or bool(_MISS.match(result.content))


def last_call_found_nothing(run: RunView) -> bool:
    """Tell whether the last lookup had no match, or the last action did not find what it was to act on."""
    *_, last = run.state.results.values()
    if _is_empty(last):  # it may be the answer, unless a tool that was never called knows better
        return is_miss(run, last) and any(tool.name not in tools_called(run) for tool in readers(run))
    is_action = not is_from_a_lookup(run, last)
    if is_action and has_failed(last):  # a lookup may mend "no member Ida", but not "the tour is full"
        return last.outcome == "ok" and bool(unknown_values(run, last))
    is_one_word = re.fullmatch(r"\W*\w+\W*", last.content)  # a bare "no" may be the answer
    return last.outcome == "ok" and is_miss(run, last) and not is_one_word


def unknown_values(run: RunView, failed: ToolFinished) -> list[Any]:
    """Return the values of a call that its error may say the tool does not know, as in "no member Ida"."""
    (call,) = [call for call in calls_so_far(run) if call.id == failed.call_id]
    refusal = r"\b(no such|not found|does(n't| not) exist|(no|unknown) .{0,40}%s)"
    return [
        value
        for value in call.arguments.values()
        if re.search(refusal % re.escape(str(value)), failed.content, re.IGNORECASE)
    ]


def has_failed(result: ToolFinished) -> bool:
    """Tell whether the tool reported an error. A call that was denied, or whose outcome is unknown, has not failed."""
    if result.outcome != "ok":
        return result.outcome == "error"
    if isinstance(fields := loads(result.content), dict):
        return bool(fields.get("error")) or fields.get("ok") is False or fields.get("success") is False
    return result.content.lower().startswith("error:")


def _is_empty(result: ToolFinished) -> bool:
    """Tell whether a result is `[]`, `{}` or the like of `{"count": 0, "items": []}`."""
    value = loads(result.content)
    if isinstance(value, dict) and [] in value.values():
        return all(
            item in ([], None) or (key, item) in (("count", 0), ("total", 0)) for key, item in value.items()
        )
    return value in ([], {})
