"""Real workers and servers are killed, frozen and restarted. The ledger says what really happened."""

import asyncio
import random
import signal

from tests.cluster.rig import bounded
from tests.cluster.services import sql
from tests.support import eventually


def begin(rig, front, count, steps, seconds=0.0):
    names = [f"r{number}" for number in range(count)]
    return names, asyncio.gather(*(rig.to_the_end(front, name, steps, seconds) for name in names))


@bounded
async def test_another_worker_finishes_the_runs_of_one_that_was_killed(rig, front):
    holds, doomed = [rig.hold(f"r{number}.1") for number in range(3)], await rig.worker()
    names, runs = begin(rig, front, 3, steps=3)
    await eventually(lambda: len(rig.effects()) == 6)
    heir = rig.spawn()
    doomed.kill()
    for hold in holds:
        hold.unlink()
    await runs
    assert sorted(rig.effects(by=heir)) == ["r0.2", "r1.2", "r2.2"]
    assert await rig.audit(front, names, 3) == {} and len(rig.asked) == 3 * 4


@bounded
async def test_a_frozen_worker_that_wakes_writes_nothing_and_starts_no_tool(rig, front):
    hold, frozen = rig.hold("r0.0"), await rig.worker()
    names, runs = begin(rig, front, 1, steps=3)
    await eventually(rig.effects)
    frozen.send_signal(signal.SIGSTOP)
    hold.unlink()
    hold, heir = rig.hold("r0.1"), rig.spawn()
    await eventually(lambda: rig.effects(by=heir))
    before = await front.events("r0")
    frozen.send_signal(signal.SIGCONT)  # its tool returns, and it tries to record that and go on
    await eventually(lambda: "run r0: released" in frozen.log.read_text())
    assert await front.events("r0") == before
    await rig.stop(frozen)
    hold.unlink()
    await runs
    assert rig.effects(by=frozen) == ["r0.0"] and await rig.audit(front, names, 3) == {}


@bounded
async def test_every_accepted_run_ends_though_both_servers_restart(rig, front, postgres, temporal):
    await asyncio.gather(rig.worker("--concurrency", "4"), rig.worker("--concurrency", "4"))
    names, runs = begin(rig, front, 20, steps=4, seconds=0.2)
    await eventually(lambda: len(rig.effects()) >= 10)
    await asyncio.to_thread(lambda: (postgres.stop(), postgres.start()))
    so_far = len(rig.effects())
    await eventually(lambda: len(rig.effects()) > so_far)
    await asyncio.to_thread(temporal.stop)
    assert not runs.done()
    late = asyncio.create_task(rig.to_the_end(front, "late", 4))  # accepted while Temporal is down
    await asyncio.to_thread(temporal.start)
    await asyncio.gather(runs, late)
    assert await rig.audit(front, [*names, "late"], 4) == {}


@bounded
async def test_random_kills_lose_no_run_and_repeat_no_effect(rig, front):
    chance, workers = random.Random(8), [rig.spawn("--concurrency", "6") for _ in range(3)]
    names, runs = begin(rig, front, 40, steps=3, seconds=0.1)
    for mark in sorted(chance.sample(range(5, 100), 3)):
        await eventually(lambda: len(rig.effects()) >= mark)  # noqa: B023
        victim = chance.choice([worker for worker in workers if rig.effects(by=worker)] or workers)
        victim.kill()
        workers[workers.index(victim)] = rig.spawn("--concurrency", "6")
    await runs
    assert await rig.audit(front, names, 3) == {}


@bounded
async def test_sigterm_lets_the_call_finish_and_hands_the_run_over(rig, front):
    hold, leaving = rig.hold("r.0"), await rig.worker()
    run = asyncio.create_task(front.run("payer", "r 2 0.0", run_id="r"))
    await eventually(rig.effects)
    stopping, heir = asyncio.create_task(rig.stop(leaving)), rig.spawn()
    await eventually(lambda: "stopping" in leaving.log.read_text())
    hold.unlink()
    await stopping
    assert (await run).status == "completed"  # so nothing was in doubt
    assert (rig.effects(by=leaving), rig.effects(by=heir), len(rig.asked)) == (["r.0"], ["r.1"], 3)


@bounded
async def test_a_tool_that_blocks_the_event_loop_does_not_stop_the_heartbeats(rig, front, temporal):
    rig.settings["cluster"]["heartbeat_timeout"] = front.config.cluster.heartbeat_timeout = 3
    rig.save()
    await rig.worker()
    assert (await front.run("blocker", "r 1 5.0", run_id="r")).status == "completed"
    history = await asyncio.to_thread(rig.history, temporal, "r", 0)
    assert '"attempt": 1' in history and "lastFailure" not in history


@bounded
async def test_a_long_call_is_not_put_in_doubt_when_temporal_forgets_its_run(rig, front, worker, temporal):
    from sgr_core.cluster.temporal import connect, submit

    hold, run = rig.hold("r.0"), asyncio.create_task(front.run("payer", "r 2 0.0", run_id="r"))
    await eventually(rig.effects)
    name = ["--namespace", "agents", "--workflow-id", f"{rig.settings['cluster']['queue']}/r/0"]
    assert (await asyncio.to_thread(temporal.cli, "workflow", "terminate", *name)).returncode == 0
    await eventually(lambda: sql(rig.settings["storage"]["url"], "SELECT 1 FROM runs WHERE offered > 0"))
    await submit(await connect(front.config), front.config.cluster, "r", 0)
    await asyncio.sleep(6)  # longer than a successor waits for an owner that shows no life
    hold.unlink()
    assert (await run).status == "completed" and rig.effects() == ["r.0", "r.1"]
