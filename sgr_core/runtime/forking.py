"""A fork is a new run that starts with a copy of another's first steps."""

import time

from sgr_core import events as ev
from sgr_core.config.pin import pin
from sgr_core.config.tree import Node, merge
from sgr_core.errors import Conflict, UsageError
from sgr_core.runtime.commands import Position, launch, root_state, whole
from sgr_core.runtime.engine import Engine
from sgr_core.runtime.opening import check_id, new_id, pin_team
from sgr_core.runtime.plans import options_layer
from sgr_core.runtime.run import context_of
from sgr_core.state import State


@whole
async def fork(
    engine: Engine,
    run_id: str,
    step: int | None = None,
    *,
    new_run_id: str | None = None,
    model: str | None = None,
    current_config: bool = False,
    resource_id: str | None = None,
    door: str | None = None,
) -> Position:
    check_id("run_id", new_run_id)
    state, events = await root_state(engine, run_id, resource_id)
    old, options = state.started, options_layer(model=model)
    if old.kind == "agent" and not old.messages:
        raise UsageError(f"run {run_id} was stopped at its input, so there is nothing to fork")
    if model and old.kind == "workflow":
        raise UsageError(
            "a workflow has no model of its own; change its agents and fork onto the current config"
        )
    started = old.model_copy(update={"run_id": new_run_id or new_id(), "forked_from": run_id, "door": door})
    if current_config:
        started.options, started.overrides = {}, pin(engine.binder.config.overrides)
    started.options = pin(merge(Node.of(started.options), options))
    context = context_of(started)
    plan = (
        engine.binder.plan(old.kind, old.name)
        if current_config
        else await engine.binder.stored_plan(old, context)
    )
    agent = await engine.binder.ready(merge(plan, options), context)
    pin_team(engine, started, agent, {} if current_config else old.team)
    started.team |= {} if current_config else old.team
    started.thread_id = None  # its history stays; the thread must not get a second answer to one question
    copies, now = [started, *(event.model_copy() for event in _kept(state, events, step))], time.time()
    for seq, event in enumerate(copies, 1):
        event.run_id, event.seq, event.at = started.run_id, seq, now
    if not await launch(engine, agent, copies):
        raise Conflict(f"run {started.run_id} exists; give the fork another id")
    return Position(started.run_id)


def _kept(state: State, events: list[ev.Event], step: int | None) -> list[ev.Event]:
    """The events of the first `step` steps. By default, of all but the last."""
    finished = [key for key, result in state.results.items() if result.outcome == "ok"]
    is_agent = state.started.kind == "agent"
    steps = (state.turns[-1].step if state.turns else 0) if is_agent else len(finished)
    step = max(steps - 1, 0) if step is None else step
    if not (isinstance(step, int) and 0 <= step <= steps):
        raise UsageError(f"run {state.started.run_id} has {steps} steps, so keep from 0 to {steps} of them")
    turns = [turn for turn in state.turns if turn.step <= step]
    calls = {call.id for turn in turns for call in turn.calls} if is_agent else set(finished[:step])
    if calls & state.in_flight:  # under the fork's keys, neither `recover` nor an approval would hold
        raise UsageError(f"step {step} has a call that was started and has no result; keep {step - 1} steps")
    return [
        event
        for event in events
        if (isinstance(event, ev.ModelReplied) and event.step <= step)
        or (isinstance(event, ev.ToolStarted | ev.ToolAsked) and event.call_id in calls)
        or (
            isinstance(event, ev.ToolFinished)
            and event.call_id in calls
            and event is state.results.get(event.call_id)
        )
    ]
