"""A run's events as a client may see them: without the operator's prompts, models, addresses and limits."""

import re

from sgr_core import events as ev

HIDDEN_TASK = "(a task from the agent or workflow above it)"
# A model's failure names its server, and then quotes it. It ends any message that holds it.
_MODEL_FAILURE = re.compile(r"(?<!\S)(\S+ at \S+|local:\S*) failed( \d+ times)?: .*", re.DOTALL)
_LIMIT = re.compile(r"[^:]{0,60}execution\.max_\w+.*", re.DOTALL)


def for_client(events: list[ev.Event], is_workflow_step: bool) -> list[ev.Event]:
    """Return copies of a run's `events`. A workflow writes its steps' tasks and arguments, so those go too."""
    started, *rest = events
    assert isinstance(started, ev.RunStarted)
    if is_workflow_step:
        started = started.model_copy(update={"messages": [{"role": "user", "content": HIDDEN_TASK}]})
    return [started, *(event.model_copy(update=_changes(event, started)) for event in rest)]


def _changes(event: ev.Event, started: ev.RunStarted) -> dict[str, object]:
    match event:
        case ev.ModelReplied():
            return {"model": ""}
        case ev.ModelRetried():
            return {"reason": "the model did not answer"}
        case ev.ModelSwitched():
            return {"model": "another model", "reason": "the model did not answer"}
        case ev.RunFailed():
            return {"error": _without_settings(event.error)}
        case ev.ToolFinished() if event.outcome != "ok":  # it may hold the error of a child run
            return {"content": _without_settings(event.content)}
        case ev.ToolStarted() if started.kind == "workflow":
            return {"arguments": None}
        case ev.RunWaiting() if started.kind == "workflow":
            return {"pending": [_without_arguments(item, started.run_id) for item in event.pending]}
    return {}


def _without_arguments(item: ev.Pending, workflow_id: str) -> ev.Pending:
    """Whoever decides a call has to see all of it."""
    is_shown = item.is_for_owner or item.run_id != workflow_id
    return item if is_shown else item.model_copy(update={"arguments": {}, "preview": None})


def _without_settings(error: str) -> str:
    error = _MODEL_FAILURE.sub("the model did not answer; an administrator can see why", error)
    return _LIMIT.sub(" the run reached one of its limits", error).strip()
