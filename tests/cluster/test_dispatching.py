"""Fronts start, stream, approve and cancel runs that a worker drives."""

import asyncio
import logging
import subprocess
import sys
from dataclasses import replace

import pytest

from sgr_core import Config, Runtime
from sgr_core.errors import ConfigError, SgrError
from sgr_core.testing import say
from tests.cluster.rig import bounded
from tests.cluster.services import free_port, sql
from tests.support import PATIENCE, eventually, sgr


@bounded
async def test_tokens_reach_the_front_in_order_and_in_batches(rig, front, worker):
    await front.run("payer", "warm 0 0.0")
    answer = "".join(f"{number} 😀\0 " for number in range(300))
    rig.model.script[:] = [replace(say(answer), delay=0.5, pace=0.001)]
    events = [event async for event in front.stream("payer", "hi", run_id="r")]
    deltas = [event for event in events if event.type == "delta"]
    assert "".join(delta.text for delta in deltas) == answer and 1 < len(deltas) < len(answer) / 2
    assert all(answer.startswith(delta.text, delta.offset) for delta in deltas)
    assert [event for event in events if event.seq] == await front.events("r")
    assert events[events.index(deltas[-1]) + 1].type == "model_replied"


@bounded
async def test_a_child_is_seen_live_and_approved_from_another_front(rig, front, worker, temporal):
    seen = [event async for event in front.stream("boss", "secret-words 1 0.0", run_id="r")]
    assert [event for event in seen if event.run_id == "r~1.1" and event.seq] == await front.events("r~1.1")
    async with Runtime(rig.config()) as other:
        result = await other.resume("r", approvals={seen[-1].pending[0].id: True})
    assert (result.answer, rig.effects()) == ("delegated", ["secret-words.0"])
    for halts in (0, 1):  # the wait lay between two workflows, which know only ids
        history = await asyncio.to_thread(rig.history, temporal, "r", halts)
        assert '"r"' in history and "secret-words" not in history


@bounded
async def test_another_front_cancels_a_run_in_the_middle_of_a_call(rig, front, worker):
    hold, run = rig.hold("r.0"), asyncio.create_task(front.run("payer", "r 2 0.0", run_id="r"))
    await eventually(rig.effects)
    async with Runtime(rig.config()) as other:
        await other.cancel("r")
    hold.unlink()
    assert (await run).status == "cancelled"
    assert (await front.run("payer", "s 1 0.0")).status == "completed"
    assert rig.effects() == ["r.0", "s.0"]


@bounded
async def test_concurrency_is_limited_and_a_waiting_run_takes_none_of_it(rig, front):
    await rig.worker("--concurrency", "1")
    assert (await front.run("careful", "w 1 0.0")).status == "waiting"
    results = await asyncio.gather(*(front.run("payer", f"r{number} 2 0.1") for number in range(3)))
    assert {result.status for result in results} == {"completed"}
    order = [key.partition(".")[0] for key in rig.effects()]
    assert order[0::2] == order[1::2]


@bounded
async def test_a_start_and_a_decision_survive_a_front_that_dies_before_it_dispatches(rig, front, worker):
    [item] = (await front.run("careful", "decided 1 0.0", run_id="decided")).pending
    dying = f"""
import asyncio, os
from sgr_core import Config, Runtime
from sgr_core.runtime.engine import Engine

async def main():
    both = asyncio.Barrier(2)
    async def die(*_, **__):
        await both.wait()
        os._exit(9)
    Engine.dispatch, runtime = die, Runtime(Config.from_yaml("config.yaml"))
    deciding = runtime.resume("decided", approvals={{"{item.id}": True}})
    await asyncio.gather(deciding, runtime.run("payer", "started 1 0.0", run_id="started"))
asyncio.run(main())
"""
    assert (await asyncio.to_thread(subprocess.run, [sys.executable, "-c", dying])).returncode == 9
    url = rig.settings["storage"]["url"]
    await eventually(lambda: sql(url, "SELECT DISTINCT status FROM runs") == [("completed",)])
    assert await rig.audit(front, ["started", "decided"], 1) == {}


@bounded
async def test_a_front_needs_no_key_and_a_worker_without_one_fails_the_run_clearly(rig):
    rig.settings["llm"]["api_key"] = "${MODEL_KEY}"
    rig.save()
    keyless = await rig.worker()
    failed = await asyncio.to_thread(sgr, "run", "payer", "r 1 0.0", "--run-id", "r")
    assert (
        failed.returncode == 1
        and "a worker cannot execute it" in failed.stderr
        and "MODEL_KEY" in failed.stderr
    )
    await asyncio.gather(rig.stop(keyless), rig.worker(MODEL_KEY="only-the-worker-has-it"))
    async with Runtime(rig.config()) as front:
        assert (await front.resume("r")).answer == "r is done"
    assert rig.model.headers[-1]["authorization"] == "Bearer only-the-worker-has-it"


@bounded
async def test_a_front_that_cannot_reach_temporal_says_so_and_the_run_still_ends(rig, worker, caplog):
    config = rig.config()
    config.cluster.temporal = f"127.0.0.1:{free_port()}"
    with caplog.at_level(logging.WARNING):
        async with Runtime(config) as front:
            assert (await front.run("payer", "r 1 0.0", run_id="r")).status == "completed"
    assert (
        f"run r is saved and waits for a worker to find it: cannot use Temporal at {config.cluster.temporal}"
        in caplog.text
    )


def test_a_cluster_needs_postgres_and_an_address():
    with pytest.raises(ConfigError, match=r"cluster\.temporal: needs a journal that all machines share"):
        Runtime(Config(cluster={"temporal": "127.0.0.1:7233"}))
    with pytest.raises(ConfigError, match="should be HOST:PORT"):
        Config(cluster={"temporal": "http://127.0.0.1:7233"})
    assert "a worker needs `cluster.temporal" in sgr("worker").stderr


@pytest.mark.parametrize("package", ["psycopg", "temporalio"])
def test_a_missing_extra_is_named(package, monkeypatch):
    monkeypatch.setitem(sys.modules, package, None)
    with pytest.raises(ConfigError, match="needs the `cluster` extra"):
        Runtime(Config(storage={"url": "postgresql://127.0.0.1/x"}, cluster={"temporal": "127.0.0.1:7233"}))


@pytest.mark.parametrize(
    ("settings", "why"),
    [
        ({"namespace": "typo"}, "cannot use Temporal at .*typo"),
        ({"tls": True}, "cannot use Temporal at"),
        ({"tls_ca_file": "absent.pem"}, "cluster.tls_ca_file: cannot read"),
    ],
)
async def test_a_worker_that_cannot_start_says_why(rig, settings, why):
    from sgr_core.cluster.worker import Worker

    rig.settings["cluster"] |= settings
    rig.save()
    with pytest.raises(SgrError, match=why):
        await asyncio.wait_for(Worker(rig.config()).serve(asyncio.Event()), PATIENCE)
