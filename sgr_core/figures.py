"""What each event adds to a run's time, tokens and cost. The state, the journal, traces and Studio all ask here."""

from collections.abc import Sequence

from sgr_core import events as ev


def usage_of(event: ev.Event) -> ev.Usage | None:
    """Return the usage that an event adds to its run's: that of a model call, failed or not, or of a child run."""
    if isinstance(event, ev.RunStopped):  # its `usage` is the total
        return event.last_call if isinstance(event, ev.RunFailed) else None
    usage: ev.Usage | None = getattr(event, "usage", None)
    return usage


def copied_usage(events: Sequence[ev.Event]) -> ev.Usage:
    """Return the part of a fork's usage that the original run spent."""
    started = events[0]
    assert isinstance(started, ev.RunStarted)
    copies = (event for event in events[1:] if ev.is_copied(started, event))
    return sum(filter(None, map(usage_of, copies)), ev.Usage())


def work_between(before: ev.Event, event: ev.Event) -> float:
    """Return the seconds of work from one event to the next. Waiting for a person or a restart is not work."""
    if isinstance(before, ev.RunStopped):
        return 0.0
    end = min(event.children_until, event.at) if isinstance(event, ev.RunResumed) else event.at
    return max(end - before.at, 0.0)


def call_start(before: ev.Event, event: ev.Event) -> float:
    """Return when the model call began that ended in `event`. The wait before a retry is no part of it."""
    if isinstance(event, ev.ModelReplied):
        return max(event.at - event.seconds, before.at)
    return min(before.at + (before.delay if isinstance(before, ev.ModelRetried) else 0), event.at)
