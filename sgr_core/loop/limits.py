"""The limits that end a run. All but `max_errors` are final, since a resume would meet the same limit."""

from sgr_core._text import one_line
from sgr_core.events import RunFailed, RunResumed
from sgr_core.loop.run import Run

MAX_RESTARTS = 5


def cannot_go_on(run: Run, child_progress_at: float) -> RunFailed | None:
    """Check what ends a run as soon as it is resumed. `child_progress_at` is when a run below it last made progress."""
    if reason := run.stop_reason:
        return RunFailed(error=reason, final=True)
    if run.parent:  # its failure would become its call's result, and no resume could mend that
        return None
    resumes = sum(isinstance(event, RunResumed) and event.at > child_progress_at for event in run.events)
    if (restarts := min(run.state.restarts, resumes)) >= MAX_RESTARTS:  # its own code may end the process
        return RunFailed(error=f"it was interrupted {restarts} times in a row with no progress")
    return None


def limit_reached(run: Run) -> RunFailed | None:
    """Check the limits that are due before each model call."""
    state, limits = run.state, run.config.execution
    errors = state.recent_errors()
    if state.step > limits.max_iterations:
        why = f"no answer within execution.max_iterations ({limits.max_iterations} steps)"
        results = [state.results[call.id] for call in state.turns[-1].calls]
        errors += [result.content for result in results if result.outcome != "ok"]
        return RunFailed(error=why + _with_last(errors), final=True)
    if len(errors) >= limits.max_errors:
        why = f"{len(errors)} steps in a row went wrong (execution.max_errors)"
        return RunFailed(error=why + _with_last(errors))
    return over_budget(run)


def _with_last(errors: list[str]) -> str:
    return f"; the last error was: {one_line(errors[0], 500)}" if errors else ""


def over_budget(run: Run) -> RunFailed | None:
    """Check the run's budgets, and those of its ancestors."""
    for owner in run.lineage():
        limits = owner.config.execution
        if not (limits.max_total_tokens or limits.max_cost):
            continue
        usage = owner.usage()
        for name, limit, spent in (
            ("max_total_tokens", limits.max_total_tokens, usage.total_tokens),
            ("max_cost", limits.max_cost, usage.cost),
        ):
            if limit and spent >= limit:
                whose = "" if owner is run else f" of {owner.config.name}"
                why = f"execution.{name}{whose} is {limit:.10g}, and {spent:.10g} is spent"
                return RunFailed(error=why, final=True)
    return None


def seconds_left(run: Run) -> float | None:
    limit = run.config.execution.max_seconds
    return None if limit is None else limit - run.state.seconds


def out_of_time(run: Run) -> RunFailed:
    why = f"execution.max_seconds ({run.config.execution.max_seconds:g}) ran out"
    if cut := sorted({run.state.starts[call_id].tool for call_id in run.state.in_flight}):
        why += f"; {', '.join(cut)} was interrupted, and may have taken effect"
    return RunFailed(error=why, final=True)


def too_deep(run: Run) -> str | None:
    """Say why the run may start no child, if it may not."""
    for levels, owner in enumerate(owner for owner in run.lineage() if not owner.built.is_workflow):
        if levels >= (limit := owner.config.execution.max_depth):
            return f"execution.max_depth ({limit}) allows no further sub-agent; do the task yourself"
    return None
