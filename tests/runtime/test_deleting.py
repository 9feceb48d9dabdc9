"""Deleting a run, or an owner, leaves its text nowhere."""

import asyncio
import os
from pathlib import Path

import pytest

from sgr_core import NotFound, Runtime, UsageError
from sgr_core.testing import call, say
from tests.support import eventually, sgr, stored_bytes

SECRET = "078-05-1120"


@pytest.fixture(autouse=True)
def agents(config, model):
    config.execution.logs_dir = "logs"
    config.agents.update(a={"tools": ["clarification", "calculator"], "agents": ["clerk"]}, clerk={})
    model.script = [lambda request: say("ok")]


def is_stored(text=SECRET):
    return text.encode() in stored_bytes()


@pytest.mark.parametrize("padding", ["", " and so on" * 5000], ids=["short", "long"])
async def test_a_deleted_run_stays_in_no_later_run_child_or_file(runtime, model, padding):
    model.script[:0] = [
        call("clarification", questions=["Which number?"]),
        call("agent_clerk", task=f"Check {SECRET}"),
        say(f"{SECRET} is valid"),
        say(f"I have noted {SECRET}{padding}"),
    ]
    owner = {"thread_id": "t", "resource_id": "ann"}
    waiting = await runtime.run("a", f"It is {SECRET}{padding}", run_id="first", **owner)
    await runtime.resume("first", answers={waiting.pending[0].id: SECRET})
    await runtime.run("a", "Thanks", run_id="second", **owner)
    await runtime.run("a", "Bye", run_id="third", **owner)
    fork = await runtime.fork("third")
    assert SECRET in str(model.requests[-1]) and is_stored()

    await runtime.delete("first")

    assert not is_stored()
    with pytest.raises(NotFound):
        await runtime.result("first")
    for run_id in ("third", fork.run_id):
        assert [message["content"] for message in (await runtime.events(run_id))[0].history] == [
            "Thanks",
            "ok",
        ]
    assert len(list(Path("logs").iterdir())) == 3


async def test_a_running_run_is_cancelled_and_leaves_nothing_afterwards(runtime, config, model):
    started, stopped = [], []

    async def wait(text: str) -> str:
        """Wait."""
        started.append(text)
        try:
            await asyncio.Event().wait()
        finally:
            stopped.append(text)

    config.tools.update(wait=wait)
    config.agents.update(slow={"tools": ["wait"]})
    model.script[:0] = [call("wait", text=SECRET)]
    await runtime.start("slow", SECRET, run_id="r")
    await eventually(lambda: started)
    async with Runtime(config) as other:
        await other.delete("r")
    await eventually(lambda: stopped)
    await runtime.aclose()
    assert not is_stored() and await runtime.list_runs() == []


async def test_only_the_owners_top_level_run_can_be_deleted(runtime, model):
    model.script[:0] = [call("agent_clerk", task="Check.")]
    await runtime.run("a", "Hi", run_id="r", resource_id="ann")
    (child_id,) = [e.child_id for e in await runtime.events("r") if getattr(e, "child_id", None)]
    for run_id, owner, error in [
        ("r", "bob", NotFound),
        (child_id, "bob", NotFound),
        ("absent", None, NotFound),
        (child_id, None, UsageError),
    ]:
        with pytest.raises(error):
            await runtime.delete(run_id, resource_id=owner)
    assert (await runtime.result(child_id)).status == "completed"


async def test_a_fork_outlives_its_source_and_is_named(runtime, caplog):
    await runtime.run("a", "long " * 500, run_id="r")
    await runtime.fork("r", new_run_id="copy")
    await runtime.delete("r")
    assert "keep their copy of its steps: copy" in caplog.text
    assert (await runtime.events("copy"))[0].messages[0]["content"] == "long " * 500


async def test_forget_erases_one_owner_and_no_other(runtime, model):
    shared = "a text that both sent " * 100
    model.script[:0] = [call("clarification", questions=["Sure?"])]
    await runtime.run("a", SECRET, run_id="waits", resource_id="ann")
    for owner in ("ann", "bob", None):
        await runtime.run("a", shared, run_id=f"of-{owner}", thread_id="t", resource_id=owner)
    await runtime.run("a", SECRET, run_id="second", thread_id="t", resource_id="ann")
    await runtime.fork("second")

    assert [await runtime.forget("ann"), await runtime.forget("ann")] == [4, 0]

    assert not is_stored()
    assert [run.run_id for run in await runtime.list_runs()] == ["of-None", "of-bob"]
    assert (await runtime.events("of-bob"))[0].messages[0]["content"] == shared
    for nobody in (None, ""):
        with pytest.raises(UsageError):
            await runtime.forget(nobody)


async def test_a_custom_store_is_told(config):
    class Store:
        def __init__(self):
            self.told = []

        def load(self, thread_id, resource_id, limit):
            return []

        def save(self, thread_id, resource_id, run_id, messages):
            pass

        def delete(self, *ids):
            self.told.append(ids)

        forget = delete

    async with Runtime(config, memory=(store := Store())) as runtime:
        for run_id in "ab":
            await runtime.run("a", "Hi", run_id=run_id, thread_id="t", resource_id="ann")
        await runtime.delete("a")
        await runtime.forget("ann")
    assert store.told == [("t", "ann", "a"), ("ann",)]


@pytest.mark.skipif(os.name != "posix", reason="file modes are POSIX")
async def test_logs_are_private_and_so_are_those_from_before(runtime):
    Path("logs").mkdir(0o755)
    Path("logs/20250101-000000-old-log.json").write_text("{}")
    await runtime.run("a", "Hi", run_id="r")
    (log,) = Path("logs").glob("*-r-log.json")
    assert [path.stat().st_mode & 0o777 for path in (log.parent, log)] == [0o700, 0o600]


def test_the_commands(project):
    project(agents_yaml="agents: {a: {}}")
    for run_id in ("one", "two"):
        assert sgr("run", "a", SECRET, "--run-id", run_id, "--resource", "ann").returncode == 0
    assert sgr("runs", "delete", "one").stdout == "Deleted run one.\n"
    unconfirmed = sgr("forget", "--resource", "ann")
    assert unconfirmed.returncode and "--yes" in unconfirmed.stderr and is_stored()
    assert sgr("forget", "--resource", "ann", "--yes").stdout == "Deleted 1 run of ann.\n"
    assert not is_stored()
