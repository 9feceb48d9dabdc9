"""Keeps a Temporal schedule for each of the config's.

Temporal only wakes a worker at the right times. The worker then decides as a lone server does, so cron expressions,
missed ticks and overlaps mean the same in a cluster.
"""

import asyncio
import contextlib
import time
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime, timedelta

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

CHECK_SECONDS = 5  # between checks for ticks that Temporal has missed
_GRACE_SECONDS = 2  # after which a tick counts as missed


async def keep_schedules(client: api.Client, journal: Journal, config: Config) -> None:
    """Make Temporal's schedules match the config, and then watch for ticks that it misses, until cancelled."""
    errors, is_current = ErrorLog("the schedules cannot be set"), False
    while True:
        with errors.caught():
            try:
                if not is_current:
                    await _synchronize(client, journal, config)
                    is_current = True
                for schedule in schedules.schedules_of(config):
                    if await schedules.is_due(journal, schedule, time.time() - _GRACE_SECONDS):
                        await _trigger(client, config.cluster, schedule)
            except RPCError as error:
                raise temporal.connection_error(config.cluster, error) from None
        await asyncio.sleep(CHECK_SECONDS)


async def _synchronize(client: api.Client, journal: Journal, config: Config) -> None:
    """Only a worker that has just started does this, so that an older one cannot undo its changes."""
    wanted = {each.name: each for each in schedules.schedules_of(config) if each.enabled}
    for name in await schedules.stored_names(journal) - wanted.keys():
        await _delete(client.get_schedule_handle(_id(config.cluster, name)))
        if name not in config.schedules:
            await schedules.unregister(journal, name)
    for schedule in schedules.schedules_of(config):
        await schedules.register(journal, schedule)
    for name, schedule in wanted.items():
        schedule_id, new = _id(config.cluster, name), _temporal_schedule(config.cluster, schedule)
        try:
            await client.create_schedule(schedule_id, new)
        except api.ScheduleAlreadyRunningError:
            await _update(client.get_schedule_handle(schedule_id), new)


async def _trigger(client: api.Client, cluster: ClusterConfig, schedule: ScheduleConfig) -> None:
    """Make up for a missed tick. Temporal drops some times when the clocks change, and may have lost its data."""
    handle = client.get_schedule_handle(_id(cluster, schedule.name))
    try:
        if not (await handle.describe()).schedule.state.paused:
            await handle.trigger(overlap=api.ScheduleOverlapPolicy.SKIP)
    except RPCError as error:
        if error.status != RPCStatusCode.NOT_FOUND:
            raise
        with contextlib.suppress(api.ScheduleAlreadyRunningError):  # another worker was quicker
            new = _temporal_schedule(cluster, schedule)
            await client.create_schedule(handle.id, new, trigger_immediately=True)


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
    spec = api.ScheduleSpec(list(_calendars(schedule)), time_zone_name=schedule.timezone)
    return api.Schedule(action, spec, policy)


def _calendars(schedule: ScheduleConfig) -> Iterator[api.ScheduleCalendarSpec]:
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


def _ranges(values: Iterable[int]) -> list[api.ScheduleRange]:
    return [api.ScheduleRange(value) for value in sorted(values)]
