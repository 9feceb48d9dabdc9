"""Giving a run's `output` its type, without applying the type's validators to what they have made already."""

import contextlib
from collections.abc import Iterator
from typing import Any

from sgr_core.builder.agent import BuiltAgent
from sgr_core.builder.builder import AgentBuilder
from sgr_core.errors import SgrError, ToolError
from sgr_core.state import RunResult, State
from sgr_core.tools.serialize import as_data
from sgr_core.tools.toolbox import BuiltTool


async def result_with_output_type(builder: AgentBuilder, state: State, validated: Any = None) -> RunResult:
    """Return a run's result, with `output` as an instance of its type. It stays data if the type is gone.

    Args:
        builder: Finds the type.
        state: The run.
        validated: The instance that the run's own validation made, if the run was executed here.
    """
    result = state.result()
    if result.output is None or state.started.kind != "agent":
        return result
    if validated is not None and as_data(validated) == result.output:
        result.output = validated
        return result
    with contextlib.suppress(SgrError):
        agent = builder.build(await builder.stored_spec(state.started, agent=state.agent))
        if isinstance(agent, BuiltAgent) and agent.tools.final and not isinstance(agent.output, dict | None):
            result.output = _rebuilt(agent.tools.final, state, result.output)
    return result


def _rebuilt(final: BuiltTool, state: State, stored: Any) -> Any:
    """Make the instance again, from what the model wrote or else from the data that was stored of it."""
    ending = state.ending
    calls = [call for turn in state.turns[-1:] for call in turn.calls if ending and call.id == ending.call_id]
    written = list(_valid(final, [call.arguments.get("answer") for call in calls if call.tool == final.name]))
    if written and as_data(written[0]) == stored:
        return written[0]
    # A default such as a random id, or an answer from another tool, is only in the stored data.
    for instance in _valid(final, [stored]):
        if as_data(instance) == stored:
            return instance
    return written[0] if written else stored


def _valid(final: BuiltTool, answers: list[Any]) -> Iterator[Any]:
    for answer in answers:
        with contextlib.suppress(ToolError):
            yield vars(final.instance({"answer": answer}))["answer"]
