"""Worked examples, which a model is shown as earlier turns of the conversation."""

from collections.abc import Iterator, Sequence
from itertools import count

from sgr_core._text import text_of
from sgr_core.config.sections.agent import Example, ExampleStep
from sgr_core.errors import UsageError
from sgr_core.events import Call, ModelReplied
from sgr_core.messages import Text, ToolResult
from sgr_core.state import State

ExampleTurn = tuple[ModelReplied, list[ToolResult]]


def with_turns(examples: Sequence[Example]) -> Iterator[tuple[Example, list[ExampleTurn]]]:
    """Yield each example with its steps in the form of a run's own turns. Their calls belong to turn 0."""
    call_ids = (f"0.{number}" for number in count(1))
    for example in examples:
        yield example, [_turn(step, next(call_ids)) for step in example.steps]


def _turn(step: ExampleStep, call_id: str) -> ExampleTurn:
    call = Call(id=call_id, tool=step.tool, arguments=step.args)
    result = ToolResult(call_id, step.tool, (Text(step.result),))
    return ModelReplied(step=0, model="", thought=step.reasoning, calls=[call]), [result]


def example_from(state: State) -> Example:
    """Make an example of a completed run, without its failed calls."""
    if state.started.kind == "workflow" or state.status != "completed" or not state.ending:
        raise UsageError(f"run {state.started.run_id} is not a completed run of an agent")
    steps = [
        ExampleStep(reasoning=turn.thought, tool=call.tool, args=call.arguments, result=result.content)
        for turn in state.turns
        for call in turn.calls
        if (result := state.results.get(call.id)) and result.outcome == "ok" and not result.ends_run
    ]
    question = text_of(state.started.messages[-1].get("content"))
    return Example(input=question or "(no text)", steps=steps, answer=state.ending.content)
