"""A person's decisions, checked against what a run waits for."""

import getpass
from collections.abc import Mapping
from dataclasses import dataclass, field

from sgr_core import events as ev
from sgr_core._text import well_formed
from sgr_core.errors import Conflict, UsageError
from sgr_core.loop.known_result import typed_result
from sgr_core.state import State


@dataclass(frozen=True)
class Decisions:
    """Approvals and answers by pending id. With `strict`, one that contradicts an earlier decision raises."""

    approvals: Mapping[str, bool] = field(default_factory=dict)
    answers: Mapping[str, str] = field(default_factory=dict)
    by: str | None = None
    strict: bool = False

    def __post_init__(self) -> None:
        if not _is_mapping_to(bool, self.approvals):
            raise UsageError("approvals should map pending ids to True or False")
        if not _is_mapping_to(str, self.answers):
            raise UsageError("answers should map pending ids to text")

    @property
    def ids(self) -> list[str]:
        return list({**self.approvals, **self.answers})

    def events(self, state: State) -> list[ev.Decided]:
        """Return the decisions as events. Raises for one that does not fit what the run has asked."""
        events = []
        for key in self.ids:
            if not (item := state.asked.get(key)):
                waits = ", ".join(item.id for item in state.pending) or "nothing"
                raise Conflict(
                    f"{key!r} is not pending in run {state.started.run_id}, which waits for {waits}"
                )
            approved, text = self.approvals.get(key, True), well_formed(self.answers.get(key))
            if item.kind == "clarification" and not (text and text.strip()):
                raise UsageError(f"{key} is a question, so it needs an answer")
            if item.kind == "approval" and key not in self.approvals:
                raise UsageError(f"{key} is an approval, so it needs a yes or a no")
            if approved and text is not None and item.result_schema is not None:
                try:
                    typed_result(text, item.result_schema)
                except ValueError as error:
                    raise UsageError(f"for {item.tool}, {error}") from None
            events.append(
                ev.Decided(pending_id=key, approved=approved, text=text, by=self.by or _local_user())
            )
        return events


def _is_mapping_to(kind: type, given: object) -> bool:
    return isinstance(given, Mapping) and all(isinstance(value, kind) for value in given.values())


def expired_approvals(state: State, decisions: Decisions, now: float) -> list[ev.Decided]:
    """Return a denial for each open approval past its deadline that the run waits for or `decisions` names."""
    keys = {*decisions.ids, *(item.id for item in state.pending)} - state.decisions.keys()
    return [
        ev.Decided(pending_id=key, approved=False, text="nobody approved it in time", by="its deadline")
        for key, item in state.asked.items()
        if key in keys and item.expires_at is not None and item.expires_at <= now
    ]


def contradicts(late: ev.Decided, state: State) -> bool:
    """Tell whether a decision differs from the first on its item, by more than the reason for it."""
    first, kind = state.decisions[late.pending_id], state.asked[late.pending_id].kind
    if kind == "clarification":
        return first.text != late.text
    if first.approved != late.approved:
        return True
    return kind == "in_doubt" and first.approved and first.text != late.text  # another known result


def too_late(first: ev.Decided, state: State) -> str:
    """Say why a decision that contradicts `first` changes nothing."""
    if first.approved and first.text is not None and state.asked[first.pending_id].kind != "approval":
        what = "answered"
    else:
        what = "approved" if first.approved else "denied"
    by = f" by {first.by}" if first.by else ""
    return f"{first.pending_id} was {what} already{by}, and that decision stands"


def _local_user() -> str:
    try:
        return f"{getpass.getuser()} (local)"
    except (KeyError, OSError):  # a container's user may have no name
        return "a local user"
