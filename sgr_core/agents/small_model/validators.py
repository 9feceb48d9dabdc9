"""The slips that `execution.small_model` sends back to the model. Each check compares text, and calls no model.

A check can be wrong, so an answer is sent back only once for the same reason.
"""

from collections.abc import Iterator

from sgr_core._text import Json
from sgr_core.agents.small_model.answer_checks import answer_failures, failed_actions
from sgr_core.agents.small_model.call_checks import call_failures
from sgr_core.agents.small_model.failure import ValidationFailure
from sgr_core.agents.small_model.ids import doubtful_ids, invented_ids, is_id_or_address
from sgr_core.agents.small_model.omissions import omissions
from sgr_core.agents.small_model.repeats import earlier_results, repeat_of
from sgr_core.agents.small_model.results import has_failed
from sgr_core.agents.small_model.tool_kinds import readers, user_tools
from sgr_core.agents.step import RunView
from sgr_core.agents.text_calls import text_at, unfinished
from sgr_core.messages import ToolCall


def retry_prompt(run: RunView, call: ToolCall) -> str | None:
    """What to tell the model in place of making this call."""
    made = [turn.problem for turn in run.state.turns]
    failures = _failures(run, call.name, call.arguments)
    return next(
        (failure.told for failure in failures if failure.told not in (made[-1:] if failure.recurs else made)),
        None,
    )


def refusal(run: RunView, call: ToolCall, was_checked: bool) -> str | None:
    """Say why this call must not be made even if the run fails for it.

    It would act on an invented id or address, or repeat an action. A model may insist on repeating one that worked,
    if the call `was_checked` by `retry_prompt`.
    """
    tool = run.tools.find(call.name)
    if not tool or tool not in user_tools(run) or tool in readers(run):
        return None
    for result in earlier_results(run, tool, call.arguments):
        if result.outcome == "ok" and (has_failed(result) or not was_checked):
            return repeat_of(result)
    for name, fault in invented_ids(run, tool, call.arguments):
        if is_id_or_address(tool, name):
            return f"{fault} Find the {name}, or say that you cannot."
    for name in doubtful_ids(run, tool, call.arguments) if not was_checked else ():
        fault = f"{call.arguments[name]} is no {name}."
        if is_id_or_address(tool, name) and any(fault in str(turn.problem) for turn in run.state.turns):
            return f"{fault} Find the {name}, or say that you cannot."
    return None


def last_failure(run: RunView) -> ValidationFailure | None:
    """The slip for which the last reply was sent back."""
    turn = run.state.turns[-1]
    step = unfinished(turn.text) if turn.problem else {}
    if not (
        (name := text_at(step, "action", "tool")) and isinstance(args := step["action"].get("args"), dict)
    ):
        return None
    return next((failure for failure in _failures(run, name, args) if failure.told == turn.problem), None)


def _failures(run: RunView, name: str, arguments: Json) -> Iterator[ValidationFailure]:
    tool = run.tools.find(name)
    if tool and tool is not run.tools.final:
        yield from call_failures(run, tool, arguments)
    elif tool and isinstance(answer := arguments.get("answer"), str):
        yield from omissions(run, answer)
        yield from answer_failures(run, answer)
        yield from failed_actions(run, tool, answer)
