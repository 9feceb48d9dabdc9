"""A run's events as a client may see them: without the operator's prompts, models, addresses and limits."""

import re

from sgr_core import events as ev
from sgr_core._text import GAVE_UP

HIDDEN_TASK = "(a task from the agent or workflow above it)"
_HIDDEN_ERROR = "something went wrong; an administrator can see why"
_LIMIT_REACHED = "the run reached one of its limits"
_NAMES_A_LIMIT = re.compile(r"execution\.max_\w+")


def for_client(events: list[ev.Event], is_workflow_step: bool) -> list[ev.Event]:
    """Return copies of a run's `events`. A workflow writes its steps' tasks and arguments, so those go too."""
    started, *rest = events
    assert isinstance(started, ev.RunStarted)
    if is_workflow_step:
        started = started.model_copy(update={"messages": [{"role": "user", "content": HIDDEN_TASK}]})
    delegated = {event.call_id for event in rest if isinstance(event, ev.ToolStarted) and event.child_id}
    return [started, *(event.model_copy(update=_changes(event, started, delegated)) for event in rest)]


def _changes(event: ev.Event, started: ev.RunStarted, delegated: set[str]) -> dict[str, object]:
    """Return the fields of `event` to replace. `delegated` has the ids of the calls that started a child run."""
    match event:
        case ev.ModelReplied():
            return {"model": ""}
        case ev.ModelRetried():
            return {"reason": "the model did not answer"}
        case ev.ModelSwitched():
            return {"model": "another model", "reason": "the model did not answer"}
        case ev.RunFailed():
            return {"error": _failure(event, started)}
        case ev.ToolFinished() if event.outcome != "ok" and _NAMES_A_LIMIT.search(event.content):
            return {"content": _LIMIT_REACHED}
        case ev.ToolFinished() if event.outcome in ("error", "unknown"):
            if started.kind == "workflow" or event.call_id in delegated:
                return {"content": _HIDDEN_ERROR}
        case ev.ToolStarted() if started.kind == "workflow":
            return {"arguments": None}
        case ev.RunWaiting() if started.kind == "workflow":
            return {"pending": [_without_arguments(item, started.run_id) for item in event.pending]}
    return {}


def _without_arguments(item: ev.Pending, workflow_id: str) -> ev.Pending:
    """Whoever decides a call has to see all of it."""
    is_shown = item.is_for_owner or item.run_id != workflow_id
    return item if is_shown else item.model_copy(update={"arguments": {}, "preview": None})


def _failure(event: ev.RunFailed, started: ev.RunStarted) -> str:
    """Keep only a reason that was written for the user: a guard's, a processor's, or that of an agent that gave up.

    Any other error may quote a prompt, a template, a path or a model's server.
    """
    if _NAMES_A_LIMIT.search(event.error):
        return _LIMIT_REACHED
    is_for_user = started.kind == "agent" and (event.final or event.error.startswith(GAVE_UP))
    return event.error if is_for_user else _HIDDEN_ERROR
