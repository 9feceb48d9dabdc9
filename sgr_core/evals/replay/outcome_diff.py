"""Comparing where the loop halts with where the run did, and resuming it as the run was resumed."""

from collections.abc import Iterator
from typing import Any

from sgr_core import events as ev
from sgr_core._text import one_line
from sgr_core.evals.replay.config_diff import Finding, first_change, was_and_is
from sgr_core.evals.replay.explain import limit_in
from sgr_core.evals.replay.run import ReplayRun
from sgr_core.loop.decisions import is_same_request, pending_id

_BUDGETS = ("max_total_tokens", "max_cost")


def goes_on(run: ReplayRun, ending: ev.RunOutcome | None) -> bool:
    """Whether the run was resumed from here. No ending means that the loop wants more than the record has."""
    if isinstance(ending, ev.RunWaiting):
        return _waits(run, ending)
    if isinstance(ending, ev.RunCompleted):
        _completes(run, ending)
        return False
    track = run.cursor.model
    while track and isinstance(track[0], ev.ToolsOffered | ev.FactsRecalled):
        run.take(track.popleft())
    # A workflow's earlier failures are not played, only its last try.
    old = run.cursor.failure if run.built.is_workflow else next(iter(track), None)
    old = old if isinstance(old, ev.RunFailed) else None
    if isinstance(ending, ev.RunFailed) and not (old and old.error == ending.error):
        # Which of several children finds a budget spent is a matter of timing.
        is_race = (limit := limit_in(ending.error)) in _BUDGETS and not run.explainer.moved(str(limit))
        if not (is_race or (run.cursor.breaks_off and not track and not limit)):
            run.differ(run.explainer.failure(ending.error, f"it now fails: {one_line(ending.error)}"))
        return False
    if not old:
        return False
    if not ending and (limit := limit_in(old.error)) and run.explainer.moved(limit):
        run.differ(run.explainer.limit(limit, f"it now goes on; it failed: {one_line(old.error)}"))
    if ending and not run.cursor.failed_beside_other_items:
        _other_steps(run)
    _halt(run, old)
    if is_resumed := old is not run.cursor.failure:
        track.popleft()
        run.take(ev.RunResumed())
    return is_resumed


def _halt(run: ReplayRun, ending: ev.RunOutcome) -> None:
    run.take(ending.model_copy(update={"usage": run.usage()}))


def _waits(run: ReplayRun, ending: ev.RunWaiting) -> bool:
    end = run.cursor.end
    own = [item for item in ending.pending if item.run_id == run.id]  # a child has played its own decisions
    for item in own:
        key = _asker(run, item)
        if old := end.asked.get(item.id):
            if item.kind == "approval" and not is_same_request(old, item):
                told = first_change(old.model_dump(), item.model_dump())
                run.differ(run.explainer.step(key, f"in what is to be approved, {told}"), key)
        elif run.cursor.next_for(key) or not run.cursor.breaks_off:
            message = f"{item.tool} now needs approval" if item.tool else f"it now asks: {item.question}"
            run.differ(run.explainer.approval(item.tool or "", key, message), key)
    _halt(run, ending)
    if decided := [end.decisions[item.id] for item in own if item.id in end.decisions]:
        run.take(ev.RunResumed())
        for event in decided:
            run.take(event)
    elif end.status == "waiting":
        _other_steps(run)
    return bool(decided)


def _asker(run: ReplayRun, item: ev.Pending) -> str:
    """The id of the call or step that waits. That of a new step in a Python workflow cannot be known."""
    edited = (key for path in run.changes.under(("workflow",)) for key in path)
    ids = (*run.cursor.calls, *(call.id for call in run.state.open_calls), *edited)
    return next((key for key in ids if pending_id(run, ev.Call(id=key, tool=""), item.kind) == item.id), "")


def _completes(run: ReplayRun, ending: ev.RunCompleted) -> None:
    _other_steps(run)
    if isinstance(old := run.cursor.end.last, ev.RunCompleted):
        if old.answer != ending.answer:
            run.differ(run.explainer.ending(f"the result {was_and_is(old.answer, ending.answer)}"))
    elif not run.cursor.breaks_off:
        then = f"failed: {one_line(old.error)}" if isinstance(old, ev.RunFailed) else "waited"
        run.differ(run.explainer.ending(f"it now completes; it {then}"))
    _halt(run, ending)


def _other_steps(run: ReplayRun) -> None:
    """Steps that a workflow has left out, or taken in another order."""
    if not run.built.is_workflow:
        return
    for key in (key for key, track in run.cursor.calls.items() if track):
        run.differ(run.explainer.step(key, "this step ran, and no longer does"), key)
    ran = {key.partition(".")[0] for key in run.state.results}
    then, now = ([*_sequences(tree["workflow"], ran)] for tree in (run.changes.then, run.changes.now))
    for path, order in now:
        before = [key for key in dict(then).get(path, ()) if key in order]
        if before != (order := [key for key in order if key in before]):
            moved = next(new for old, new in zip(before, order, strict=True) if old != new)
            message = f"the order of the steps {was_and_is(before, order)}"
            run.differ(Finding("step", message, run.changes.where("workflow", *path, moved)), moved)


def _sequences(block: Any, ran: set[str], path: tuple[str, ...] = ()) -> Iterator[tuple[Any, list[str]]]:
    """Each list of steps that run in order, with those of its steps that did something."""
    for group in ("steps", "else", "parallel"):
        steps = block.get(group) or {}
        inner = {key: [*_sequences(step, ran, (*path, group, key))] for key, step in steps.items()}
        if busy := [key for key in steps if key in ran or inner[key]]:
            yield (*path, group), [] if group == "parallel" else busy
            yield from (sequence for key in busy for sequence in inner[key])
