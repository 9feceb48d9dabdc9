"""Runs, failures, cost and latency by agent and day. It reads the table of runs alone, and no events."""

import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from sgr_core.journal.database import Connection
from sgr_core.journal.queries import JournalReader, storable

DAY = 86_400  # seconds
# Postgres rounds in a cast and SQLite truncates, so the cast is of milliseconds.
_DAY_OF_RUN = f"CAST(created * 1000 AS BIGINT) / {DAY * 1000}"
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
    journal: JournalReader, first_day: int, resource_id: str | None = None
) -> dict[tuple[str, int], Totals]:
    """Group the runs that started from `first_day` on by name and day. Days are counted from 1970, in UTC."""
    runs, values = "FROM runs WHERE root_id IS NULL AND created >= ?", list[Any]([float(first_day * DAY)])
    if resource_id is not None:
        runs, values = f"{runs} AND resource_id = ?", [*values, storable(resource_id)]
    sums = f"SELECT name, {_DAY_OF_RUN}, {_SUMS} {runs} GROUP BY 2, 1"
    # A fork did only a part of its task, so its time would make the agent look quicker than it is.
    times = f"""SELECT name, {_DAY_OF_RUN}, seconds {runs}
                AND status || '' = 'completed' AND seconds IS NOT NULL AND forked_from IS NULL"""

    def job(db: Connection) -> dict[tuple[str, int], Totals]:
        seconds = defaultdict(list)
        for name, day, took in db.execute(times, values).fetchall():
            seconds[name, day].append(took)
        return {
            (name, day): Totals(
                count, failed, int(tokens), cost, bool(estimated), bool(unpriced), sorted(seconds[name, day])
            )
            for name, day, count, failed, tokens, cost, estimated, unpriced in db.execute(
                sums, values
            ).fetchall()
        }

    return await journal.submit(job)
