"""Comparing where a replay stops with where the run did, and resuming it as the run was resumed."""

from collections.abc import Iterator
from typing import Any

from sgr_core import events as ev
from sgr_core._text import one_line
from sgr_core.evals.replay.config_diff import Finding, describe_change, first_change
from sgr_core.evals.replay.explain import limit_in
from sgr_core.evals.replay.run import ReplayRun
from sgr_core.loop.decisions import is_same_request, pending_id

_BUDGETS = ("max_total_tokens", "max_cost")


def compare_outcome(run: ReplayRun, ending: ev.RunOutcome | None) -> bool:
    """Compare the outcome, and tell whether the run was resumed from here. None means that the record ran out."""
    if isinstance(ending, ev.RunWaiting):
        return _compare_wait(run, ending)
    if isinstance(ending, ev.RunCompleted):
        _compare_completion(run, ending)
        return False
    queue = run.cursor.model
    while queue and isinstance(queue[0], ev.ToolsOffered | ev.FactsRecalled):
        run.take(queue.popleft())
    # A workflow's earlier failures are not played, only its last try.
    old = run.cursor.failure if run.built.is_workflow else next(iter(queue), None)
    old = old if isinstance(old, ev.RunFailed) else None
    if isinstance(ending, ev.RunFailed) and not (old and old.error == ending.error):
        # Which of several children finds a budget spent is a matter of timing.
        is_race = (limit := limit_in(ending.error)) in _BUDGETS and not run.explainer.limit_changed_at(
            str(limit)
        )
        if not (is_race or (run.cursor.was_interrupted and not queue and not limit)):
            run.differ(run.explainer.failure(ending.error, f"it now fails: {one_line(ending.error)}"))
        return False
    if not old:
        return False
    if not ending and (limit := limit_in(old.error)) and run.explainer.limit_changed_at(limit):
        run.differ(run.explainer.limit(limit, f"it now goes on; it failed: {one_line(old.error)}"))
    if ending and not run.cursor.failed_beside_other_items:
        _compare_steps(run)
    _record_stop(run, old)
    if is_resumed := old is not run.cursor.failure:
        queue.popleft()
        run.take(ev.RunResumed())
    return is_resumed


def _record_stop(run: ReplayRun, ending: ev.RunOutcome) -> None:
    run.take(ending.model_copy(update={"usage": run.usage()}))


def _compare_wait(run: ReplayRun, ending: ev.RunWaiting) -> bool:
    end = run.cursor.end
    own = [item for item in ending.pending if item.run_id == run.id]  # a child has played its own decisions
    for item in own:
        key = _waiting_call_id(run, item)
        if old := end.asked.get(item.id):
            if item.kind == "approval" and not is_same_request(old, item):
                told = first_change(old.model_dump(), item.model_dump())
                run.differ(run.explainer.step(key, f"in what is to be approved, {told}"), key)
        elif run.cursor.next_for(key) or not run.cursor.was_interrupted:
            message = f"{item.tool} now needs approval" if item.tool else f"it now asks: {item.question}"
            run.differ(run.explainer.approval(item.tool or "", key, message), key)
    _record_stop(run, ending)
    if decided := [end.decisions[item.id] for item in own if item.id in end.decisions]:
        run.take(ev.RunResumed())
        for event in decided:
            run.take(event)
    elif end.status == "waiting":
        _compare_steps(run)
    return bool(decided)


def _waiting_call_id(run: ReplayRun, item: ev.Pending) -> str:
    """Return the id of the call or step that waits, or "" for a new step of a Python workflow."""
    edited = (key for path in run.changes.under(("workflow",)) for key in path)
    ids = (*run.cursor.calls, *(call.id for call in run.state.open_calls), *edited)
    return next((key for key in ids if pending_id(run, ev.Call(id=key, tool=""), item.kind) == item.id), "")


def _compare_completion(run: ReplayRun, ending: ev.RunCompleted) -> None:
    _compare_steps(run)
    if isinstance(old := run.cursor.end.last, ev.RunCompleted):
        if old.answer != ending.answer:
            run.differ(run.explainer.ending(f"the result {describe_change(old.answer, ending.answer)}"))
    elif not run.cursor.was_interrupted:
        then = f"failed: {one_line(old.error)}" if isinstance(old, ev.RunFailed) else "waited"
        run.differ(run.explainer.ending(f"it now completes; it {then}"))
    _record_stop(run, ending)


def _compare_steps(run: ReplayRun) -> None:
    """Report the steps that a workflow now skips, or runs in another order."""
    if not run.built.is_workflow:
        return
    for key in (key for key, queue in run.cursor.calls.items() if queue):
        run.differ(run.explainer.step(key, "this step ran, and no longer does"), key)
    ran = {key.partition(".")[0] for key in run.state.results}
    then, now = ([*_sequences(tree["workflow"], ran)] for tree in (run.changes.then, run.changes.now))
    for path, order in now:
        before = [key for key in dict(then).get(path, ()) if key in order]
        if before != (order := [key for key in order if key in before]):
            moved = next(new for old, new in zip(before, order, strict=True) if old != new)
            message = f"the order of the steps {describe_change(before, order)}"
            run.differ(Finding("step", message, run.changes.where("workflow", *path, moved)), moved)


def _sequences(block: Any, ran: set[str], path: tuple[str, ...] = ()) -> Iterator[tuple[Any, list[str]]]:
    """Yield each list of steps that run in order, with the ids of those that ran."""
    for group in ("steps", "else", "parallel"):
        steps = block.get(group) or {}
        inner = {key: [*_sequences(step, ran, (*path, group, key))] for key, step in steps.items()}
        if busy := [key for key in steps if key in ran or inner[key]]:
            yield (*path, group), [] if group == "parallel" else busy
            yield from (sequence for key in busy for sequence in inner[key])
