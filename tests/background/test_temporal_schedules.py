"""What a cluster's workers tell Temporal of the schedules."""

import asyncio
import contextlib
import json
import uuid
from datetime import datetime
from itertools import takewhile
from pathlib import Path
from zoneinfo import ZoneInfo

import pytest

from sgr_core import Config
from sgr_core.background.schedules import ticks_after
from tests.support import PATIENCE, eventually

api = pytest.importorskip("temporalio.client", reason="the cluster extra is not installed")


@pytest.fixture
def cluster(settings, serve, postgres, temporal):
    settings["storage"] = {"url": postgres.new_database()}
    settings["cluster"] = {"temporal": temporal.address, "namespace": "agents", "queue": uuid.uuid4().hex}

    @contextlib.asynccontextmanager
    async def working(**crons):
        """Run a worker with these schedules, and give its config, a client, and Temporal's schedules by name."""
        from sgr_core.cluster.temporal import connect
        from sgr_core.cluster.worker import Worker

        common = {"agent": "shop", "prompt": "hello", "timezone": "Europe/Berlin"}
        settings["schedules"] = {name: common | {"cron": cron} for name, cron in crons.items()}
        Path("config.yaml").write_text(json.dumps(settings))
        config, stop = Config.from_yaml("config.yaml"), asyncio.Event()
        serving, client = asyncio.create_task(Worker(config).serve(stop)), await connect(config)
        handles = {name: client.get_schedule_handle(f"{config.cluster.queue}/{name}") for name in crons}
        try:
            async with asyncio.timeout(PATIENCE):
                while not all([await described(handle) for handle in handles.values()]):
                    pass
                yield config, client, handles
        finally:
            stop.set()
            await serving

    return working


async def described(handle):
    from temporalio.service import RPCError

    await asyncio.sleep(0.05)
    with contextlib.suppress(RPCError):
        return await handle.describe()
    return None


async def test_temporal_wakes_a_worker_for_every_tick_between_two_changes_of_clocks(cluster):
    from temporalio.api.workflowservice.v1 import ListScheduleMatchingTimesRequest

    crons = {
        "weekdays": "0 8 * * 1-5",
        "last_day": "0 0 L * *",
        "last_friday": "0 0 * * 5L",
        "second_monday": "0 9 * * 1#2",
        "day_or_weekday": "0 9 13 * 7",
    }
    year, zone = datetime.now().year + 1, ZoneInfo("Europe/Berlin")
    start, end = (int(datetime(year, month, 2, tzinfo=zone).timestamp()) for month in (4, 10))
    async with cluster(**crons) as (config, client, handles):
        for name, handle in handles.items():
            request = ListScheduleMatchingTimesRequest(namespace="agents", schedule_id=handle.id)
            request.start_time.FromSeconds(start)
            request.end_time.FromSeconds(end)
            reply = await client.workflow_service.list_schedule_matching_times(request)
            ticks = set(takewhile(lambda at: at < end, ticks_after(config.schedules[name].resolved(), start)))
            assert ticks and ticks <= {moment.seconds for moment in reply.start_time}, name


async def test_a_tick_that_temporal_misses_still_runs_and_a_lost_schedule_comes_back(cluster, model):
    def without_times(current):
        current.description.schedule.spec = api.ScheduleSpec()
        return api.ScheduleUpdate(current.description.schedule)

    async with cluster(often="* * * * * *") as (_, _, handles):
        await handles["often"].update(without_times)
        while (info := (await described(handles["often"])).info).next_action_times or info.running_actions:
            pass
        count = len(model.requests) + 1  # one run may be under way
        await eventually(lambda: len(model.requests) > count)
        await handles["often"].delete()
        while not ((found := await described(handles["often"])) and found.info.next_action_times):
            pass


async def test_a_new_worker_changes_and_removes_schedules_and_keeps_a_pause(cluster):
    async with cluster(changed="0 8 1 1 *", removed="@yearly") as (_, _, old):
        await old["changed"].pause()
    async with cluster(changed="@monthly") as (_, _, new):
        while len((schedule := (await described(new["changed"])).schedule).spec.calendars[0].month) < 12:
            pass
        assert schedule.state.paused and await described(old["removed"]) is None
