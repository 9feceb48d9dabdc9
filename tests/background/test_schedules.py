"""Missed ticks, overlaps, changes of clocks, the list of schedules, and mistakes in them."""

import asyncio
import json
import time
from datetime import UTC, datetime
from itertools import islice
from pathlib import Path

import pytest

from sgr_core import Config, Runtime
from sgr_core.background.schedules import Scheduler, describe_schedule, register, ticks_after
from sgr_core.config.sections.schedule import ScheduleConfig
from sgr_core.runtime import Supervisor
from tests.background.conftest import poll
from tests.server.serving import KEYS, key
from tests.support import sgr, wait_until

HOUR = 3600
GREETING = {"agent": "shop", "prompt": "hello"}


@pytest.fixture
async def clock(settings, serve):
    """Gives `clock(**schedule)`, whose result takes a time in hours from the next full hour and lists the runs."""
    runtimes, zero = [], (int(time.time() + 120) // HOUR + 1) * HOUR

    async def set_up(**schedule):
        hours = ",".join(str(datetime.fromtimestamp(zero + n * HOUR, UTC).hour) for n in range(6))
        settings["schedules"] = {"job": GREETING | {"cron": f"0 {hours} * * *"} | schedule}
        Path("config.yaml").write_text(json.dumps(settings))
        runtimes.extend(Runtime(Config.from_yaml("config.yaml")) for _ in range(3))
        supervisors = [Supervisor(runtime) for runtime in runtimes[-3:]]
        job, journal = runtimes[-1].config.schedules["job"].resolved(), supervisors[0].journal
        await register(journal, job)

        async def at(hours):
            await asyncio.gather(*(Scheduler(each, job).tick(zero + hours * HOUR) for each in supervisors))
            at.info = await describe_schedule(journal, job)
            times = [datetime.strptime(run.run_id, "job-%Y%m%dT%H%M%S%z") for run in await journal.runs(50)]
            return sorted((moment.timestamp() - zero) / HOUR for moment in times)

        return at

    yield set_up
    for runtime in runtimes:
        await runtime.aclose()


async def test_of_missed_ticks_only_the_latest_runs_and_only_if_it_is_recent(clock):
    at = await clock(catch_up_seconds=1800, overlap="allow")
    assert await at(-0.01) == []
    assert await at(2.4) == [2]
    assert await at(3.6) == [2]
    assert await at(4) == [2, 4]
    assert await at(2.1) == [2, 4]  # the clock was set back


@pytest.mark.parametrize(("overlap", "expected"), [("skip", [0]), ("allow", [0, 1])])
async def test_a_tick_during_the_last_run(clock, overlap, expected):
    at = await clock(prompt="wait", overlap=overlap)
    await at(0)
    assert await at(1) == expected
    assert ("was still running" in str(at.info.problem)) == (overlap == "skip")


async def test_a_run_that_cannot_start_is_reported_and_later_ticks_go_on(clock):
    at = await clock(agent="nobody")
    assert await at(0) == [] and "no agent 'nobody'" in at.info.problem
    at = await clock()
    assert await at(1) == [1] and at.info.problem is None


@pytest.mark.parametrize(
    ("cron", "start", "expected"),
    [
        ("30 2 * * *", "2027-03-27T12:00Z", ["03-28 01:00", "03-29 00:30"]),  # 02:30 is skipped
        ("30 2 * * *", "2027-10-30T12:00Z", ["10-31 00:30", "11-01 01:30"]),  # 02:30 comes twice
        ("30 2 * * *", "2027-10-31T01:10Z", ["11-01 01:30", "11-02 01:30"]),  # from within the second pass
        ("30 * * * *", "2027-10-31T00:00Z", ["10-31 00:30", "10-31 01:30"]),
    ],
)
def test_changes_of_clocks(cron, start, expected):
    schedule = ScheduleConfig(cron=cron, timezone="Europe/Berlin", **GREETING)
    ticks = islice(ticks_after(schedule, datetime.fromisoformat(start).timestamp()), 2)
    assert [f"{datetime.fromtimestamp(tick, UTC):%m-%d %H:%M}" for tick in ticks] == expected


async def test_the_list_shows_next_and_last_runs_to_those_who_may_see_them(serve, settings):
    owners_admin = {"key": "boss-key", "role": "admin", "resource_id": "acme"}
    settings["server"] = {"api_keys": [*KEYS, owners_admin]}
    settings["workflows"] = {"greet": {"steps": [{"id": "a", "agent": "shop", "prompt": "{{ input.to }}"}]}}
    settings["schedules"] = {
        "often": {"cron": "* * * * * *", "workflow": "greet", "input": {"to": "you"}, "resource_id": "acme"},
        "paused": GREETING | {"cron": "* * * * * *", "enabled": False},
    }
    async with serve() as http:
        page = await poll(http, "/schedules", lambda page: page["data"][0]["last_run"], headers=key("viewer"))
        often, paused = page["data"]
        assert (often["last_run"]["name"], often["last_run"]["resource_id"]) == ("greet", "acme")
        assert often["next_run_at"] and (paused["next_run_at"], paused["last_run"]) == (None, None)
        own = (await http.get("/schedules", headers=key("boss"))).json()["data"]
        assert [schedule["name"] for schedule in own] == ["often"]
        assert (await http.get("/schedules", headers=key("acme"))).status_code == 403
        assert (await http.get("/schedules")).status_code == 401


@pytest.mark.parametrize("site", ["sqlite"], indirect=True)
def test_a_running_server_takes_up_a_new_schedule_and_a_new_webhook(site, receiver):
    site.start()
    site.settings["schedules"] = {"often": GREETING | {"cron": "* * * * * *"}}
    site.settings["server"] = {"webhooks": [receiver.webhook]}
    Path("config.yaml").write_text(json.dumps(site.settings))
    assert wait_until(receiver.accepted)[0].data["run_id"].startswith("often-")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("a: {cron: '61 * * * *', agent: shop, prompt: x}", "is not a cron expression"),
        ("a: {cron: '@daily', timezone: Berlin, agent: shop, prompt: x}", "such as Europe/Berlin"),
        ("a: {cron: '@daily', agent: shop}", "needs a `prompt`"),
        ("a: {cron: '@daily', agent: shopp, prompt: x}", "no agent 'shopp'"),
        ("a/b: {cron: '@daily', agent: shop, prompt: x}", "goes into run ids"),
    ],
)
def test_check_names_the_line_of_a_mistake(project, line, message):
    project(agents_yaml=f"agents:\n  shop: {{}}\nschedules:\n  {line}\n")
    done = sgr("check")
    printed = done.stdout + done.stderr
    assert done.returncode and "agents.yaml:4" in printed and message in printed, printed
