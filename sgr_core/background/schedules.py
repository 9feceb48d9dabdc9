"""Starts a run for each tick of a schedule.

The journal has a row for each schedule. A process takes a tick by moving the row on to it, which only one can do,
and marks the row as `starting` until the run is stored. So whoever comes next finishes a start that a crash cut off.
"""

import asyncio
import time
from collections.abc import Iterator
from datetime import UTC, datetime
from itertools import takewhile
from typing import NamedTuple
from zoneinfo import ZoneInfo

from sgr_core import events as ev
from sgr_core._text import one_line
from sgr_core.background.tasks import POLL_SECONDS, ErrorLog, logger
from sgr_core.config import Config
from sgr_core.config.sections.schedule import ScheduleConfig
from sgr_core.config.tree import unset_values
from sgr_core.errors import ConfigError, JournalError, describe
from sgr_core.journal import Journal, RunInfo
from sgr_core.runtime import Supervisor, commands
from sgr_core.runtime.run_request import RunRequest


class ScheduleInfo(ev.Data):
    """A schedule, with its next and last runs."""

    name: str
    cron: str
    timezone: str
    agent: str | None
    workflow: str | None
    enabled: bool
    next_run_at: float | None  # seconds since 1970
    last_run: RunInfo | None
    problem: str | None  # why the last tick started no run


class _Row(NamedTuple):
    tick: int  # the last one that was taken, or the time at which the schedule was set
    run_id: str | None
    starting: int
    problem: str | None


def schedules_of(config: Config) -> list[ScheduleConfig]:
    return [definition.resolved() for definition in config.schedules.values()]


def ticks_after(schedule: ScheduleConfig, start: float) -> Iterator[int]:
    """Yield the schedule's times after `start`. Both are in seconds since 1970."""
    from cronsim import CronSim

    for local in CronSim(schedule.cron, datetime.fromtimestamp(start, ZoneInfo(schedule.timezone))):
        # In an hour that the clocks repeat, a fixed time is that of the first pass, which may be over.
        if (tick := int(local.timestamp())) > start:
            yield (start := tick)


async def describe_schedule(journal: Journal, schedule: ScheduleConfig) -> ScheduleInfo:
    row = await _read(journal, schedule.name)
    runs = await journal.runs(1, id=row.run_id) if row and row.run_id else []
    return ScheduleInfo(
        **schedule.model_dump(include={"name", "cron", "timezone", "agent", "workflow", "enabled"}),
        next_run_at=next(ticks_after(schedule, time.time()), None) if schedule.enabled else None,
        last_run=runs[0] if runs else None,
        problem=row.problem if row else None,
    )


async def register(journal: Journal, schedule: ScheduleConfig) -> None:
    """Store a schedule. One that is new, was paused or has other times counts from now, so it has missed nothing."""
    upsert = """INSERT INTO schedules (name, timing, tick) VALUES (?, ?, ?) ON CONFLICT (name) DO UPDATE
                SET timing = excluded.timing,
                    tick = CASE WHEN schedules.tick < excluded.tick THEN excluded.tick ELSE schedules.tick END
                WHERE schedules.timing <> excluded.timing RETURNING 1"""
    await journal.select(upsert, schedule.name, _timing(schedule), int(time.time()), writing=True)


def _timing(schedule: ScheduleConfig) -> str:
    return f"{schedule.cron} {schedule.timezone}" if schedule.enabled else "paused"


async def is_due(journal: Journal, schedule: ScheduleConfig, now: float) -> bool:
    """Tell whether a tick up to `now` has yet to start. None has if the stored schedule has other times."""
    select = "SELECT tick FROM schedules WHERE name = ? AND timing = ?"
    rows = await journal.select(select, schedule.name, _timing(schedule)) if schedule.enabled else []
    return bool(rows) and any(_missed_ticks(schedule, rows[0][0], now))


def _missed_ticks(schedule: ScheduleConfig, last_tick: int, now: float) -> Iterator[int]:
    """Yield the ticks after `last_tick` that are recent enough to start at `now`."""
    since = max(last_tick, now - schedule.catch_up_seconds)
    return takewhile(lambda tick: tick <= now, ticks_after(schedule, since))


async def stored_names(journal: Journal) -> set[str]:
    return {name for (name,) in await journal.select("SELECT name FROM schedules")}


async def unregister(journal: Journal, name: str) -> None:
    await journal.select("DELETE FROM schedules WHERE name = ? RETURNING 1", name, writing=True)


async def _read(journal: Journal, name: str) -> _Row | None:
    rows = await journal.select(f"SELECT {', '.join(_Row._fields)} FROM schedules WHERE name = ?", name)
    return _Row(*rows[0]) if rows else None


class Scheduler:
    """Starts the runs of one schedule. They are tagged with `entry_point`, which resumes them after a crash."""

    def __init__(
        self, supervisor: Supervisor, schedule: ScheduleConfig, entry_point: str | None = None
    ) -> None:
        self._supervisor, self._journal = supervisor, supervisor.journal
        self._schedule, self._entry_point = schedule, entry_point

    async def keep_ticking(self) -> None:
        """Follow this machine's clock until cancelled. In a cluster, Temporal calls `tick` instead."""
        errors, is_registered = ErrorLog(f"schedule {self._schedule.name}"), False
        wake_at: float | None = 0
        while wake_at is not None:
            if (now := time.time()) >= wake_at:
                with errors.caught():
                    if not is_registered:
                        await register(self._journal, self._schedule)
                        is_registered = True
                    if not self._schedule.enabled:
                        return
                    await self.tick(now)
                    wake_at = next(ticks_after(self._schedule, now), None)
            await asyncio.sleep(POLL_SECONDS)  # in short steps, since the clock can be set

    async def tick(self, now: float) -> None:
        """Start the run of the latest tick up to `now`, unless that has been done. Any process may call this."""
        schedule = self._schedule
        while row := await _read(self._journal, schedule.name):
            if row.starting:
                await self._start(row)
                continue
            if not (tick := max(_missed_ticks(schedule, row.tick, now), default=None)):
                return
            await self._take(row, tick)

    async def _take(self, row: _Row, tick: int) -> None:
        schedule, moment = self._schedule, datetime.fromtimestamp(tick, UTC)
        taken = _Row(tick, f"{schedule.name}-{moment:%Y%m%dT%H%M%SZ}", starting=1, problem=None)
        if schedule.overlap == "skip" and await self._is_running(row.run_id):
            problem = (
                f"the tick at {moment:%Y-%m-%d %H:%M:%S} UTC was skipped: {row.run_id} was still running"
            )
            taken = _Row(tick, row.run_id, starting=0, problem=problem)
        if await self._replace(row, taken) and taken.problem:
            logger.warning("schedule %s: %s", schedule.name, taken.problem)

    async def _is_running(self, run_id: str | None) -> bool:
        return bool(run_id and await self._journal.runs(1, id=run_id, status="running"))

    async def _start(self, row: _Row) -> None:
        problem = None
        try:
            if await commands.start_if_new(self._supervisor.engine, self._request(row.run_id)):
                logger.info("schedule %s started run %s", self._schedule.name, row.run_id)
        except Exception as error:
            if isinstance(error, JournalError) or self._supervisor.is_closed:
                raise
            problem = f"run {row.run_id} could not start: {one_line(describe(error), 500)}"
            logger.error("schedule %s: %s", self._schedule.name, problem)
        await self._replace(row, row._replace(starting=0, problem=problem))

    def _request(self, run_id: str | None) -> RunRequest:
        schedule, config = self._schedule, self._supervisor.runtime.config
        if unset := unset_values(config.schedules[schedule.name].tree(config)):
            raise ConfigError(unset)
        return RunRequest(
            "agent" if schedule.agent else "workflow",
            str(schedule.agent or schedule.workflow),
            schedule.prompt if schedule.agent else schedule.input,
            run_id=run_id,
            thread_id=schedule.thread_id,
            resource_id=schedule.resource_id,
            context=schedule.context,
            entry_point=self._entry_point,
        )

    async def _replace(self, old: _Row, new: _Row) -> bool:
        """Write the schedule's row, unless another process has changed it since it was read."""
        update = """UPDATE schedules SET tick = ?, run_id = ?, starting = ?, problem = ?
                    WHERE name = ? AND tick = ? AND starting = ? RETURNING 1"""
        name = self._schedule.name
        return bool(await self._journal.select(update, *new, name, old.tick, old.starting, writing=True))
