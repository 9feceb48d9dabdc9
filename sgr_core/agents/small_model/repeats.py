"""Noticing that a small model makes the same call again."""

from collections.abc import Iterator

from sgr_core._text import Json, one_line
from sgr_core.agents.small_model.evidence import calls_so_far, tools_called
from sgr_core.agents.small_model.failure import ValidationFailure, suppliers_of, use_one_of
from sgr_core.agents.small_model.results import findings, untried
from sgr_core.agents.small_model.tool_kinds import actions, readers
from sgr_core.agents.step import RunView
from sgr_core.events import ToolFinished
from sgr_core.tools.toolbox import BuiltTool

_REPEAT = "you already have that result:"


def earlier_results(run: RunView, tool: BuiltTool, arguments: Json) -> list[ToolFinished]:
    """Return the results that this very call has had."""
    same = [call for call in calls_so_far(run) if (call.tool, call.arguments) == (tool.name, arguments)]
    return [run.state.results[call.id] for call in same]


def repeat_of(result: ToolFinished) -> str:
    return f"{_REPEAT} {one_line(result.content, 300)}\nAnswer, or use another tool."


def repeated_calls(run: RunView, tool: BuiltTool, arguments: Json) -> Iterator[ValidationFailure]:
    """Notice a call that has succeeded already, or has failed twice. One failure may have been bad luck."""
    results = earlier_results(run, tool, arguments)
    for result in results:
        if result.outcome == "ok":
            yield ValidationFailure(repeat_of(result), _tools_after_repeat(run, tool), recurs=True)
    if sum(result.outcome == "error" for result in results) >= 2:
        unused = [other for other in untried(run, findings(run)) if other is not tool]
        sources = [other for other in unused if any(other in suppliers_of(run, name) for name in arguments)]
        if unused and tool in readers(run):
            yield use_one_of("that call has failed twice.", sources or unused)._replace(recurs=True)
        else:
            yield ValidationFailure("that call has failed twice. Do not repeat it.", [], recurs=True)


def _tools_after_repeat(run: RunView, tool: BuiltTool) -> list[str]:
    """Return the tools that the model may use next, or nothing for any.

    An action that is due with other arguments must stay possible, or the model would pass those to another action.
    """
    goes_in_circles = sum(str(turn.problem).startswith(_REPEAT) for turn in run.state.turns) > 1
    acting = actions(run)
    if tool in acting:
        possible = [other for other in run.tools if other is tool or other not in acting]
        return [other.name for other in possible] if goes_in_circles else []
    used = tools_called(run) if goes_in_circles else {tool.name}
    return [
        other.name for other in run.tools if other.name not in used or other in (*acting, run.tools.final)
    ]
