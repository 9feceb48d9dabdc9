"""The waterfall chart: a window of a timeline with its child runs, and the position of each row's bar."""

import bisect
import contextlib
import itertools
import time
from collections.abc import Iterator

from sgr_core import events as ev
from sgr_core.errors import NotFound
from sgr_core.journal import Journal
from sgr_core.server.studio.timeline import Row, Timeline

CHILD_ROWS = 40  # of each child; the rest are on its own page


async def waterfall(journal: Journal, run_id: str, size: int, upto: int | None = None) -> "Waterfall":
    """Load up to `size` rows of a run, ending at row `upto`, and about as many rows of its latest children."""
    line = Timeline.of(await journal.read(run_id))
    line.cut(size, upto)
    queue = _delegating(line)
    while queue and size > 0:
        row = queue.pop(0)
        with contextlib.suppress(NotFound):  # it is about to start, or the run of a fork's copy was deleted
            row.child = Timeline.of(await journal.read(str(row.child_id)))
            row.child.cut(CHILD_ROWS)
            for inner in row.child.rows:
                inner.copied = row.copied
            queue += _delegating(row.child)
            size -= len(row.child.rows) + 1
    return Waterfall(line)


def _delegating(line: Timeline) -> list[Row]:
    """Return the rows with a child run, latest first. A retried workflow step has several rows but one child."""
    return list({row.child_id: row for row in line.rows if row.child_id}.values())[::-1]


class Waterfall:
    """Lays out the timeline `line`. Waiting time is left out, so that an hour's wait does not shrink the other bars."""

    def __init__(self, line: Timeline) -> None:
        self.line, self.state = line, line.state
        self.now = time.time() if self.state.status == "running" else self.state.last.at
        self._starts = [start for start, _ in line.pauses]
        self._paused = [0.0, *itertools.accumulate(end - start for start, end in line.pauses)]
        rows = list(_all_rows(line))
        self.begin = self.clock(line.rows[0].start) if line.skipped else 0.0
        is_latest = line.skipped + len(line.rows) == line.total
        self.end = self.worked if is_latest else max(self.clock(row.end or self.now) for row in rows)
        calls = [row.usage.total_tokens for row in rows if row.usage and row.kind == "model"]
        self._most = max(calls, default=0) or 1

    def clock(self, at: float) -> float:
        """Return the seconds that the run had worked by the time `at`."""
        if begun := bisect.bisect_left(self._starts, at):
            at = max(at, self.line.pauses[begun - 1][1])
        return max(at - self.state.started.at - self._paused[begun], 0.0)

    @property
    def worked(self) -> float:
        return self.clock(self.now)

    @property
    def usage(self) -> ev.Usage:
        """The run's usage, including that of unfinished children in the window."""
        return _usage(self.line)

    def seconds(self, row: Row) -> float:
        """Return how long `row` took. Only a person's row counts waiting time."""
        if row.kind == "person":
            return (row.end or time.time()) - row.start
        return self.clock(row.end or self.now) - self.clock(row.start)

    def span(self, row: Row) -> tuple[float, float]:
        """Return the left edge and the width of the bar of `row`, in percent."""
        whole = max(self.end - self.begin, 1e-6)
        left, right = ((self.clock(at) - self.begin) / whole * 100 for at in (row.start, row.end or self.now))
        left = min(max(left, 0), 99.2)
        return round(left, 2), round(max(min(right, 100) - left, 0.8), 2)

    def share(self, tokens: int) -> float:
        """Return `tokens` as a percentage of the largest model call."""
        return round(tokens / self._most * 100, 1)


def _all_rows(line: Timeline) -> Iterator[Row]:
    for row in line.rows:
        yield row
        if row.child:
            yield from _all_rows(row.child)


def _usage(line: Timeline) -> ev.Usage:
    if isinstance(line.state.last, ev.RunStopped):
        return line.state.last.usage
    return sum((_usage(row.child) for row in line.rows if row.child and not row.usage), line.state.usage)
