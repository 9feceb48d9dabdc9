"""Loads a run for a page: a window of its timeline with its child runs, its totals, and each row's bar."""

import contextlib
from collections.abc import Iterator

from sgr_core import events as ev
from sgr_core.errors import NotFound
from sgr_core.figures import copied_usage
from sgr_core.server.studio.forks import fork_point, inherit
from sgr_core.server.studio.page import Visit
from sgr_core.server.studio.timeline import Row, Timeline

CHILD_ROWS = 40  # of each child; the rest are on its own page
MAX_ORIGINS = 10  # how far back a fork of a fork is followed


async def timeline(visit: Visit, events: list[ev.Event], origins: int = MAX_ORIGINS) -> Timeline:
    """Make the whole timeline of the run with these `events`."""
    is_running = ev.status_after(events[-1]) == "running"
    is_stalled = is_running and await visit.service.supervisor.is_abandoned(ev.root_id(events[0].run_id))
    line = Timeline.of(events, is_stalled)
    origin_id = line.state.started.forked_from
    while origin_id and origins:
        origins -= 1
        try:
            origin = await visit.events(origin_id)
        except NotFound:
            break
        if origin[0].at > events[0].at:  # it was deleted, and a later run has its id
            break
        line.has_origin, state = True, Timeline.of(origin).state
        if not ev.is_copied(state.started, fork_point(line.state, state)):
            inherit(line, await timeline(visit, origin, origins))
            break
        origin_id = state.started.forked_from
    return line


async def waterfall(visit: Visit, run_id: str, size: int | None, upto: int | None = None) -> "Waterfall":
    """Load `size` rows of a run, ending at row `upto`, and about as many of its latest children.

    With None, it has all of its own rows and no children.
    """
    line = await timeline(visit, events := await visit.events(run_id))
    if size:
        line.cut(size, upto)
    queue = _delegating(line)
    while queue and size and size > 0:
        row = queue.pop(0)
        with contextlib.suppress(NotFound):  # it is about to start, or the run of a fork's copy was deleted
            row.child = await timeline(visit, await visit.events(str(row.child_id)))
            row.child.cut(CHILD_ROWS)
            for inner in row.child.rows:
                inner.copied, inner.start = row.copied, row.start + inner.start
            queue += _delegating(row.child)
            size -= len(row.child.rows) + 1
    return Waterfall(line, await visit.service.supervisor.usage(line.state), copied_usage(events))


def _delegating(line: Timeline) -> list[Row]:
    """Return the rows with a child run, latest first. A retried workflow step has several rows but one child."""
    return list({row.child_id: row for row in line.rows if row.child_id}.values())[::-1]


class Waterfall:
    """Lays out a timeline. Waiting time is left out, so that an hour's wait does not shrink the other bars."""

    def __init__(self, line: Timeline, usage: ev.Usage, copied: ev.Usage) -> None:
        self.line, self.state, self.usage, self.copied_usage = line, line.state, usage, copied
        rows = list(_all_rows(line))
        own = [row for row in rows if not row.copied]
        self.begin = own[0].start if line.skipped and own else 0.0
        is_latest = line.skipped + len(line.rows) == line.total
        self.end = line.worked if is_latest else max((row.start + _work(row) for row in own), default=0)
        calls = [row.usage.total_tokens for row in rows if row.usage and row.kind == "model"]
        self._most = max(calls, default=0) or 1

    @property
    def interrupted(self) -> list[str]:
        """The names of the tools that were running when the run ended, in its children too."""
        return list(dict.fromkeys(_interrupted(self.line)))

    def span(self, row: Row) -> tuple[float, float]:
        """Return the left edge and the width of the bar of `row`, in percent."""
        whole = max(self.end - self.begin, 1e-6)
        left, right = ((at - self.begin) / whole * 100 for at in (row.start, row.start + _work(row)))
        left = min(max(left, 0), 99.2)
        return round(left, 2), round(max(min(right, 100) - left, 0.8), 2)

    def share(self, tokens: int) -> float:
        """Return `tokens` as a percentage of the largest model call."""
        return round(tokens / self._most * 100, 1)


def _work(row: Row) -> float:
    return 0 if row.kind == "person" else row.seconds or 0


def _all_rows(line: Timeline) -> Iterator[Row]:
    for row in line.rows:
        yield row
        if row.child:
            yield from _all_rows(row.child)


def _interrupted(line: Timeline) -> Iterator[str]:
    for row in line.interrupted:
        yield from _interrupted(row.child) if row.child else [row.title]
