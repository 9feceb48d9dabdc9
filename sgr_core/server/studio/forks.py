"""Completes a fork's timeline from the original run. A fork copies the steps, but not their times, retries or waits."""

from collections import Counter
from dataclasses import replace

from sgr_core import events as ev
from sgr_core.server.studio.timeline import Row, Timeline
from sgr_core.state import State


def fork_point(fork: State, origin: State) -> ev.Event:
    """Return the last of the original run's events that the fork has a copy of."""
    turns = sum(ev.is_copied(fork.started, turn) for turn in fork.turns)
    calls = [key for key, result in fork.results.items() if ev.is_copied(fork.started, result)]
    copied: list[ev.Event] = [origin.started, *origin.turns[:turns]]
    copied += [origin.results[key] for key in calls if key in origin.results]
    return max(copied, key=lambda event: event.seq)


def inherit(fork: Timeline, origin: Timeline) -> None:
    """Give the copied rows of `fork` their times, and put the rows that came between them back."""
    point = fork_point(fork.state, origin.state).seq
    copies = _by_identity([row for row in fork.rows if row.copied])
    rows = []
    for identity, row in _by_identity(origin.rows).items():
        if copy := copies.pop(identity, None):
            copy.seconds, copy.is_time_unknown = row.seconds, row.is_time_unknown
            rows.append(copy)
        elif _is_before(row, point) and not (row.call or _is_asked_again(row)):
            rows.append(replace(row, key=f"o{row.key}", copied=True, request=None, usage=None))
    fork.rows = [*rows, *copies.values(), *(row for row in fork.rows if not row.copied)]
    fork.total = len(fork.rows)
    fork.copied_seconds = origin.copied_seconds + origin.worked_at[point - 1]


def _by_identity(rows: list[Row]) -> dict[tuple[str, object], Row]:
    """Name each row by what its copy has too: its call's id, or its place among the rows of the same title."""
    seen, named = Counter[str](), dict[tuple[str, object], Row]()
    for row in rows:
        seen[row.title] += 1
        identity = row.title, row.call.id if row.call else seen[row.title]
        named.pop(identity, None)  # of a step that was tried again, the last try was copied
        named[identity] = row
    return named


def _is_before(row: Row, seq: int) -> bool:
    return row.copied or (row.last_seq is not None and row.last_seq <= seq)


def _is_asked_again(row: Row) -> bool:
    """A yes to a workflow's approval step does not hold for a fork."""
    return bool(row.pending and row.pending.kind == "approval" and not row.pending.tool and row.tone == "ok")
