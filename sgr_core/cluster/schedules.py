"""Keeps a Temporal schedule for each of the config's.

Temporal only wakes a worker at the right times. The worker then decides as a lone server does, so cron expressions,
missed ticks and overlaps mean the same in a cluster.
"""

import asyncio
import time
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

from cronsim import CronSim
from temporalio import client as api
from temporalio.service import RPCError, RPCStatusCode

from sgr_core.background import schedules
from sgr_core.background.tasks import ErrorLog
from sgr_core.cluster import temporal
from sgr_core.config import Config
from sgr_core.config.sections.cluster import ClusterConfig
from sgr_core.config.sections.schedule import ScheduleConfig
from sgr_core.journal import Journal

CHECK_SECONDS = 30  # between checks that Temporal still has the schedules
_DAY = 86_400
_DAYS_AHEAD = 3660  # for which changes of clocks are looked up


async def keep_schedules(client: api.Client, journal: Journal, config: Config) -> None:
    """Make Temporal's schedules match the config, and then restore any that it loses, until cancelled."""
    errors, is_current = ErrorLog("the schedules cannot be set"), False
    while True:
        with errors.caught():
            try:
                await _synchronize(client, journal, config, replaces=not is_current)
            except RPCError as error:
                raise temporal.unusable(config.cluster, error) from None
            is_current = True
        await asyncio.sleep(CHECK_SECONDS if is_current else 2)


async def _synchronize(client: api.Client, journal: Journal, config: Config, replaces: bool) -> None:
    """Only a worker that has just started `replaces` anything, so that an older one cannot undo its changes."""
    wanted = {each.name: each for each in schedules.schedules_of(config) if each.enabled}
    if replaces:
        for name in await schedules.stored_names(journal) - wanted.keys():
            await _delete(client.get_schedule_handle(_id(config.cluster, name)))
            if name not in config.schedules:
                await schedules.unregister(journal, name)
        for schedule in schedules.schedules_of(config):
            await schedules.register(journal, schedule)
    for name in wanted.keys() & await schedules.stored_names(journal):
        schedule_id, new = _id(config.cluster, name), _temporal_schedule(config.cluster, wanted[name])
        try:
            # The first call is for a tick that fell due before Temporal had the schedule.
            await client.create_schedule(schedule_id, new, trigger_immediately=True)
        except api.ScheduleAlreadyRunningError:
            if replaces:
                await _update(client.get_schedule_handle(schedule_id), new)


def _id(cluster: ClusterConfig, name: str) -> str:
    return f"{cluster.queue}/{name}"


async def _update(handle: api.ScheduleHandle, new: api.Schedule) -> None:
    def keeping_state(current: api.ScheduleUpdateInput) -> api.ScheduleUpdate:
        new.state = current.description.schedule.state  # someone may have paused it in Temporal
        return api.ScheduleUpdate(new)

    await handle.update(keeping_state)


async def _delete(handle: api.ScheduleHandle) -> None:
    try:
        await handle.delete()
    except RPCError as error:
        if error.status != RPCStatusCode.NOT_FOUND:
            raise


def _temporal_schedule(cluster: ClusterConfig, schedule: ScheduleConfig) -> api.Schedule:
    action = api.ScheduleActionStartWorkflow(
        temporal.ScheduleTick.run,
        schedule.name,
        id=_id(cluster, schedule.name),
        task_queue=cluster.queue,
        task_timeout=timedelta(seconds=cluster.heartbeat_timeout),
    )
    policy = api.SchedulePolicy(
        overlap=api.ScheduleOverlapPolicy.BUFFER_ONE,  # of the calls, which take an instant, not of the runs
        catchup_window=timedelta(seconds=schedule.catch_up_seconds),
    )
    calendars = [*_regular_times(schedule), *_moved_times(schedule)]
    return api.Schedule(action, api.ScheduleSpec(calendars, time_zone_name=schedule.timezone), policy)


def _regular_times(schedule: ScheduleConfig) -> Iterator[api.ScheduleCalendarSpec]:
    """Cover every tick. Temporal knows no "last day" or "second Monday", so it wakes on each day that could be one."""
    cron = CronSim(schedule.cron, datetime.now(UTC))
    days = {day for day in cron.days if day > 0}
    if days != cron.days:
        days.update(range(26, 32))
    weekdays = {(day if isinstance(day, int) else day[0]) % 7 for day in cron.weekdays}
    # If cron has both a day and a weekday, either will do. Temporal would want both.
    choices = [(days, weekdays)] if cron.day_and else [(days, set(range(7))), (set(range(1, 32)), weekdays)]
    for day_of_month, day_of_week in choices:
        yield api.ScheduleCalendarSpec(
            second=_ranges(cron.seconds),
            minute=_ranges(cron.minutes),
            hour=_ranges(cron.hours),
            day_of_month=_ranges(day_of_month),
            month=_ranges(cron.months),
            day_of_week=_ranges(day_of_week),
        )


def _moved_times(schedule: ScheduleConfig) -> Iterator[api.ScheduleCalendarSpec]:
    """Cover the ticks at a time that the clocks skip. Temporal would drop them, and cron runs them at the jump."""
    for jump in _forward_jumps(ZoneInfo(schedule.timezone)):
        if next(schedules.ticks_after(schedule, jump.timestamp() - 1), None) == jump.timestamp():
            fields = (jump.second, jump.minute, jump.hour, jump.day, jump.month, jump.year)
            second, minute, hour, day, month, year = (_ranges([value]) for value in fields)
            yield api.ScheduleCalendarSpec(second, minute, hour, day, month, year)


def _forward_jumps(zone: ZoneInfo) -> Iterator[datetime]:
    """Yield the first local time after each coming change that puts the clocks forward."""

    def offset(at: int) -> timedelta:
        return datetime.fromtimestamp(at, zone).utcoffset() or timedelta()

    today = int(time.time()) // _DAY * _DAY
    for day in range(today, today + _DAYS_AHEAD * _DAY, _DAY):
        if (later := offset(day + _DAY)) > offset(day):
            jump = next(at for at in range(day, day + _DAY + 1, 900) if offset(at) == later)
            yield datetime.fromtimestamp(jump, zone)


def _ranges(values: Iterable[int]) -> list[api.ScheduleRange]:
    return [api.ScheduleRange(value) for value in sorted(values)]
