"""The overview: runs, failures, cost and latency by agent and day, as charts."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated

from fastapi import Query, Response

from sgr_core.journal.statistics import DAY, Totals, daily_totals
from sgr_core.server.studio import render
from sgr_core.server.studio.page import VisitDep, pages

PERIODS = (7, 30, 90)  # days
COLORS = 6  # the last one stands for all further agents
router = pages()


@dataclass
class Bar:
    """A rectangle in a day's column. `bottom` and `height` are in the chart's unit."""

    column: int
    bottom: float
    height: float
    style: str
    label: str


@dataclass
class Chart:
    title: str
    bars: list[Bar]
    top_text: Callable[[float], str]
    note: str = ""

    @property
    def top(self) -> float:
        """The end of the axis: a round number, whose half is round too."""
        highest = max((bar.bottom + bar.height for bar in self.bars), default=0) or 1
        unit = 10.0 ** math.floor(math.log10(highest))
        return next(step * unit for step in (2, 4, 6, 8, 10, 20) if step * unit >= highest)


@router.get("/overview")
async def show_overview(
    visit: VisitDep, days: Annotated[int, Query(ge=1, le=366)] = 30, agent: str = ""
) -> Response:
    today = int(time.time() // DAY)
    period = range(today - days + 1, today + 1)
    cells = await daily_totals(visit.service.journal, period, visit.caller.resource_id)
    names = sorted({name for name, _ in cells} | ({agent} - {""}))
    cells = {(name, day): cell for (name, day), cell in cells.items() if agent in ("", name)}
    by_agent = _grouped(cells, lambda name, _: name)
    by_agent = dict(sorted(by_agent.items(), key=lambda item: (-item[1].runs, item[0])))
    styles = {name: f"series-{min(rank, COLORS)}" for rank, name in enumerate(by_agent, 1)}
    by_day = _grouped(cells, lambda _, day: render.date(day * DAY))
    total = Totals.of(by_agent.values())
    stacks = _Stacks(cells, period, styles)
    costs = stacks.bars(lambda cell: cell.cost, render.cost)
    charts = [
        Chart("Runs", stacks.bars(lambda cell: cell.runs, lambda cell: f"{cell.runs:,}"), "{:,.0f}".format),
        Chart(
            "Failures",
            stacks.bars(lambda cell: cell.failed, lambda cell: f"{cell.failed:,}"),
            "{:,.0f}".format,
        ),
        Chart(
            "Cost", costs, "{:,g}".format, "Without the models that have no price" if total.unpriced else ""
        ),
        Chart(
            "Latency", _latency_bars(by_day, period), render.duration, "Median, and 95th percentile in grey"
        ),
    ]
    return await visit.page(
        "overview",
        filters={"days": days, "agent": agent},
        periods=sorted({*PERIODS, days}),
        names=names,
        dates=[render.date(day * DAY) for day in period],
        charts=charts,
        total=total,
        by_agent=by_agent,
        by_day=dict(sorted(by_day.items(), reverse=True)),
        styles=styles,
        other_style=f"series-{COLORS}",
    )


def _grouped(cells: dict[tuple[str, int], Totals], key: Callable[[str, int], str]) -> dict[str, Totals]:
    groups: dict[str, list[Totals]] = {}
    for (name, day), cell in cells.items():
        groups.setdefault(key(name, day), []).append(cell)
    return {name: Totals.of(group) for name, group in groups.items()}


class _Stacks:
    """Makes the bars of a chart in which each day's column has a part for each color."""

    def __init__(self, cells: dict[tuple[str, int], Totals], period: range, styles: dict[str, str]) -> None:
        self._parts: list[tuple[int, str, str, Totals]] = []
        for column, day in enumerate(period):
            for style in dict.fromkeys(styles.values()):
                names = [name for name in styles if styles[name] == style and (name, day) in cells]
                who = names[0] if len(names) == 1 else f"{len(names)} others"
                totals = Totals.of(cells[name, day] for name in names)
                self._parts.append((column, style, f"{render.date(day * DAY)}, {who}", totals))

    def bars(self, value: Callable[[Totals], float], text: Callable[[Totals], str]) -> list[Bar]:
        bars, heights = [], dict[int, float]()
        for column, style, label, totals in self._parts:
            if (height := value(totals)) > 0:
                bars.append(Bar(column, heights.get(column, 0), height, style, f"{label}: {text(totals)}"))
                heights[column] = heights.get(column, 0) + height
        return bars


def _latency_bars(by_day: dict[str, Totals], period: range) -> list[Bar]:
    bars = []
    for column, date in enumerate(render.date(day * DAY) for day in period):
        for percentile, style, name in ((95, "slowest", "95th percentile"), (50, "median", "median")):
            if date in by_day and (seconds := by_day[date].latency(percentile)) is not None:
                bars.append(Bar(column, 0, seconds, style, f"{date}, {name}: {render.duration(seconds)}"))
    return bars
