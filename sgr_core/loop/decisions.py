"""What a call asks of a person, and what they decided."""

import time
from typing import Any, Literal

from sgr_core import events as ev
from sgr_core._text import Json, map_texts
from sgr_core.loop.run import Run

Kind = Literal["approval", "clarification", "in_doubt"]


class NeedsDecision(Exception):
    """A call cannot go on until a person has decided."""

    def __init__(self, pending: list[ev.Pending]) -> None:
        self.pending = pending


def pending_id(run: Run, call: ev.Call, kind: Kind, attempt: int | None = None) -> str:
    """Return the id of what a call asks after so many attempts, by default now. Each attempt asks anew."""
    return run.key(call.id, kind, run.state.attempts[call.id] if attempt is None else attempt)[:12]


def asked(run: Run, call: ev.Call, kind: Kind) -> ev.Pending | None:
    """Return what a person was shown, if the call has asked already."""
    return run.state.asked.get(pending_id(run, call, kind))


def decision(run: Run, call: ev.Call, kind: Kind, attempt: int | None = None, **details: Any) -> ev.Decided:
    """Return a person's decision, or else raise `NeedsDecision` with a `Pending` that has these details."""
    key = pending_id(run, call, kind, attempt)
    if decided := run.state.decisions.get(key):
        return decided
    raise NeedsDecision([run.state.asked.get(key) or ev.Pending(id=key, kind=kind, run_id=run.id, **details)])


def approval_deadline(run: Run, timeout: float | None = None) -> float | None:
    """Return when an approval that is asked for now expires. A tool's own `timeout` replaces the run's."""
    seconds = timeout or run.config.execution.approval_timeout
    return time.time() + seconds if seconds else None


def recorded_arguments(run: Run, arguments: Json) -> Json:
    """Mask the secrets in a workflow's arguments, which come from the config."""
    return dict(map_texts(arguments, run.scrubber.error)) if run.built.is_workflow else arguments


def with_defaults(given: Any, complete: Any) -> Any:
    """Return the arguments as given, with what they leave out, at any depth, taken from `complete`."""
    if isinstance(given, dict) and isinstance(complete, dict):
        filled = {key: with_defaults(value, complete.get(key)) for key, value in given.items()}
        return filled | {key: value for key, value in complete.items() if key not in given}
    if isinstance(given, list) and isinstance(complete, list) and len(given) == len(complete):
        return list(map(with_defaults, given, complete))
    return given


def is_same_request(one: ev.Pending, other: ev.Pending) -> bool:
    """Tell whether two items ask about the same call, though only one of them may show its defaults."""
    first = with_defaults(one.arguments, other.arguments)
    second = with_defaults(other.arguments, one.arguments)
    return bool(first == second) and (one.tool, one.question) == (other.tool, other.question)
