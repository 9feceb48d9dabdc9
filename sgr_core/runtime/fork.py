"""A fork is a new run that starts with a copy of another's first steps."""

import time
from collections.abc import Mapping
from typing import Any

from sgr_core import events as ev
from sgr_core.builder.request_schemas import REQUEST_KEYS
from sgr_core.builder.specs import options_layer
from sgr_core.config.providers import with_own_server
from sgr_core.config.snapshot import snapshot_of
from sgr_core.config.tree import Node, merge
from sgr_core.errors import Conflict, UsageError
from sgr_core.runtime.commands import Position, launch, root_state, shielded
from sgr_core.runtime.engine import Engine
from sgr_core.runtime.run_request import as_context, check_id, new_id, snapshot_agents
from sgr_core.state import State
from sgr_core.tools.context import context_of


@shielded
async def fork(
    engine: Engine,
    run_id: str,
    step: int | None = None,
    *,
    new_run_id: str | None = None,
    model: str | None = None,
    context: Mapping[str, Any] | None = None,
    current_config: bool = False,
    resource_id: str | None = None,
    entry_point: str | None = None,
) -> Position:
    """Start a copy of a run's first `step` steps. `ForkOptions` describes the other arguments."""
    check_id("run_id", new_run_id)
    state, events = await root_state(engine, run_id, resource_id)
    old, options = state.started, options_layer(model=model)
    if ev.was_refused_at_input(old, state.last):
        raise UsageError(f"run {run_id} was stopped at its input, so there is nothing to fork")
    if model and old.kind == "workflow":
        raise UsageError(
            "a workflow has no model of its own; change its agents and fork onto the current config"
        )
    started = old.model_copy(
        update={"run_id": new_run_id or new_id(), "forked_from": run_id, "door": entry_point}
    )
    started.context = old.context | as_context(context)
    if current_config:
        started.options = {key: value for key, value in old.options.items() if key in REQUEST_KEYS}
        started.overrides = snapshot_of(engine.builder.config.overrides)
        spec, team = engine.builder.spec(old.kind, old.name, None, Node.of(started.options)), {}
    else:
        spec, team = await engine.builder.stored_spec(old), old.team
    started.options = snapshot_of(merge(Node.of(started.options), options))
    spec = merge(*with_own_server((spec, options), engine.builder.config.variable))
    agent = await engine.builder.ready(spec, context_of(started))
    snapshot_agents(engine.builder, started, agent, team)
    started.team |= team
    started.thread_id = None  # its history stays; the thread must not get a second answer to one question
    copies = [started, *(event.model_copy() for event in _kept(state, events, step))]
    started.copied = len(copies) - 1
    now = time.time()
    for seq, event in enumerate(copies, 1):
        event.run_id, event.seq, event.at = started.run_id, seq, now
    kept = State.of(copies)
    if gone := {kept.agent, kept.handoff_due} - {None, started.name, *started.team}:
        raise UsageError(f"run {run_id} was handed to {gone.pop()}, which it can no longer reach")
    if kept.agent:
        agent = await engine.builder.restore(started, agent=kept.agent)
    if not await launch(engine, agent, copies):
        raise Conflict(f"run {started.run_id} exists; give the fork another id")
    return Position(started.run_id)


def step_count(state: State) -> int:
    """Return the most steps that a fork can keep. Of a workflow, those that went well are counted."""
    if state.started.kind == "workflow":
        return sum(result.outcome == "ok" for result in state.results.values())
    return state.turns[-1].step if state.turns else 0


def default_step(state: State) -> int:
    """Return how many steps a fork keeps by default: all but the last, or all that an unfinished workflow did."""
    if state.started.kind == "workflow" and state.status != "completed":
        return step_count(state)
    return max(step_count(state) - 1, 0)


def _kept(state: State, events: list[ev.Event], step: int | None) -> list[ev.Event]:
    """Return the events of the first `step` steps."""
    steps = step_count(state)
    if step is None:
        step = default_step(state)
    if not (isinstance(step, int) and 0 <= step <= steps):
        raise UsageError(f"run {state.started.run_id} has {steps} steps, so keep from 0 to {steps} of them")
    if state.started.kind == "agent":
        turns = [turn for turn in state.turns if turn.step <= step]
        calls = {call.id for turn in turns for call in turn.calls}
        if calls & state.in_flight:  # under the fork's keys, neither `recover` nor an approval would hold
            raise UsageError(
                f"step {step} has a call that was started and has no result; keep {step - 1} steps"
            )
    else:
        turns = []
        calls = {key for key in _workflow_steps(state, step) if not _is_granted_approval(state, key)}
    results = [state.results[call_id] for call_id in calls if call_id in state.results]
    tries = [e for e in events if isinstance(e, ev.ToolStarted | ev.ToolAsked) and e.call_id in calls]
    until = min((turn.seq for turn in state.turns if turn.step > step), default=len(events) + 1)
    setting = [e for e in events if isinstance(e, ev.HandedOff | ev.FactsRecalled) and e.seq < until]
    kept: list[ev.Event] = [*turns, *tries, *results, *setting]
    return sorted(kept, key=lambda event: event.seq)


def _is_granted_approval(state: State, step_id: str) -> bool:
    """Tell whether a step is an approval that was granted. A fork has effects of its own, so it asks again."""
    result = state.results[step_id]
    return step_id not in state.starts and result.tool == "approval" and result.content == "true"


def _workflow_steps(state: State, step: int) -> set[str]:
    """Return the ids of the kept steps. A failure between them is kept too, unless the run ended on it."""
    counted = [result for result in state.results.values() if result.outcome == "ok"]
    until = counted[step - 1].seq if step else 0
    failed = state.last.steps if isinstance(state.last, ev.RunFailed) else []
    return {key for key, result in state.results.items() if result.seq <= until and key not in failed}
