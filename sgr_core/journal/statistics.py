"""Runs, failures, cost and latency by agent and day. It reads the table of runs alone, and no events."""

import functools
import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from sgr_core.journal.database import Connection
from sgr_core.journal.queries import JournalReader, storable

DAY = 86_400  # seconds
# A fork's copied steps were paid for by the original run.
_SUMS = """count(*), count(CASE WHEN status = 'failed' THEN 1 END), sum(tokens - copied_tokens),
           sum(cost - copied_cost), max(estimated), max(unpriced)"""


@dataclass
class Totals:
    """The figures of a group of top-level runs, with those of their children."""

    runs: int = 0
    failed: int = 0
    tokens: int = 0
    cost: float = 0.0
    estimated: bool = False
    unpriced: bool = False
    seconds: list[float] = field(default_factory=list)  # the working time of each that completed, in order

    @classmethod
    def of(cls, groups: Iterable["Totals"]) -> "Totals":
        total = cls()
        for group in groups:
            total.runs += group.runs
            total.failed += group.failed
            total.tokens += group.tokens
            total.cost += group.cost
            total.estimated |= group.estimated
            total.unpriced |= group.unpriced
            total.seconds += group.seconds
        total.seconds.sort()
        return total

    def latency(self, percentile: int) -> float | None:
        """Return the working time within which this percentage of the completed runs ended."""
        return self.seconds[math.ceil(len(self.seconds) * percentile / 100) - 1] if self.seconds else None


async def daily_totals(
    journal: JournalReader, days: range, resource_id: str | None = None
) -> dict[tuple[str, int], Totals]:
    """Group the runs that started on these `days` by name and day. Days are counted from 1970, in UTC.

    Each day is read by itself, so that the journal's other readers never wait for the whole period.
    """
    cells: dict[tuple[str, int], Totals] = {}
    for day in days:
        by_name = await journal.submit(functools.partial(_totals_of_day, day, resource_id))
        cells |= {(name, day): totals for name, totals in by_name.items()}
    return cells


def _totals_of_day(day: int, resource_id: str | None, db: Connection) -> dict[str, Totals]:
    # `|| ''` keeps a column's index out of use, so that the one on `created` is taken.
    runs = "FROM runs WHERE root_id IS NULL AND created >= ? AND created < ?"
    values: list[Any] = [float(day * DAY), float((day + 1) * DAY)]
    if resource_id is not None:
        runs, values = f"{runs} AND resource_id || '' = ?", [*values, storable(resource_id)]
    # A fork did only a part of its task, so its time would make the agent look quicker than it is.
    times = f"""SELECT name, seconds {runs}
                AND status || '' = 'completed' AND seconds IS NOT NULL AND forked_from IS NULL"""
    seconds = defaultdict(list)
    for name, took in db.execute(times, values).fetchall():
        seconds[name].append(took)
    sums = db.execute(f"SELECT name, {_SUMS} {runs} GROUP BY name", values).fetchall()
    return {
        name: Totals(count, failed, int(tokens), cost, bool(estimated), bool(unpriced), sorted(seconds[name]))
        for name, count, failed, tokens, cost, estimated, unpriced in sums
    }
