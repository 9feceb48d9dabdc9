"""Nothing starts after a `Stop`, and no fault in a user's code keeps a run alive."""

import asyncio
import subprocess
from pathlib import Path

import pytest

from sgr_core import Runtime, Stop
from sgr_core.testing import call, say, together
from tests.support import SGR, eventually, sgr


def screen(text):
    if "POISON" in text:
        raise Stop("poisoned")


def halting_guard(tool):
    if tool == "fetch":
        raise Stop("poisoned")
    return "allow"


def fetch() -> str:
    return "POISON"


def halt() -> str:
    raise Stop("poisoned")


async def halt_in_a_group() -> str:
    async with asyncio.TaskGroup() as group:
        group.create_task(asyncio.to_thread(halt))


def screen_in_a_group(text):
    if "POISON" in text:
        raise ExceptionGroup("checks", [ValueError("another check broke"), Stop("poisoned")])


@pytest.mark.parametrize(
    ("tool", "hooks"),
    [
        (fetch, {"processors": [screen]}),
        (fetch, {"processors": [screen_in_a_group]}),
        (fetch, {"guard": halting_guard}),
        (halt, {}),
        (halt_in_a_group, {}),
    ],
)
async def test_a_stop_outlives_a_process_that_ends_in_a_parallel_call(runtime, model, config, tool, hooks):
    paid = []

    async def hang() -> str:
        await asyncio.sleep(60)

    def pay() -> str:
        paid.append(1)
        return "paid"

    hang.idempotent = True
    config.agents["a"] = {"base_class": "ToolCallingAgent", "tools": [hang, tool, pay], **hooks}
    model.script = [together(call("hang"), call(tool.__name__)), call("pay"), say("done")]
    async with Runtime(config) as doomed:
        async for event in doomed.stream("a", "go", run_id="r"):
            if event.type == "tool_finished":
                break
    result = await runtime.resume("r")
    assert (result.status, result.error, paid, len(model.requests)) == ("failed", "poisoned", [], 1)
    assert await runtime.resume("r") == result


async def test_a_stop_in_a_parent_reaches_a_sub_agent_that_is_at_work(runtime, model, config):
    paid, stopped = [], []

    async def late_halt() -> str:
        await eventually(lambda: len(model.requests) == 2)
        stopped.append(1)
        raise Stop("enough")

    async def look() -> str:
        await eventually(lambda: stopped)
        await asyncio.sleep(0.05)
        return "seen"

    def pay() -> str:
        paid.append(1)
        return "paid"

    config.agents["clerk"] = {"description": "Pays.", "base_class": "ToolCallingAgent", "tools": [look, pay]}
    config.agents["a"] = {"base_class": "ToolCallingAgent", "tools": [late_halt], "agents": ["clerk"]}
    model.script = [together(call("agent_clerk", task="pay"), call("late_halt")), call("look"), call("pay")]
    assert ((await runtime.run("a", "go")).error, paid) == ("enough", [])


class Odd(BaseException):
    pass


@pytest.mark.parametrize("fault", [Odd, SystemExit, KeyboardInterrupt, GeneratorExit, asyncio.CancelledError])
@pytest.mark.parametrize("place", ["guard", "processors", "scorers", "tools"])
@pytest.mark.parametrize("is_async", [False, True])
async def test_any_exception_from_a_users_code_leaves_the_run_stopped(
    runtime, model, config, fault, place, is_async
):
    def broken():
        if model.requests:
            raise fault

    async def broken_later():
        broken()

    hook = broken_later if is_async else broken
    config.agents["a"] = {"tools": ["clock"], place: hook if place == "guard" else [hook]}
    model.script = [call(hook.__name__ if place == "tools" else "clock"), say("done")]
    result = await runtime.run("a", "go", run_id="r")
    assert result.status != "running" and len(model.requests) <= 2
    assert (await runtime.result("r")).status == result.status


def test_a_run_that_keeps_killing_its_process_fails_in_the_end(project, model):
    project(
        agents_yaml="agents: {a: {tools: [clock], guard: hooks.die}}",
        hooks_py="import os\ndef die(): open('deaths', 'a').write('x'); os._exit(9)",
    )
    model.script = [call("clock")]
    assert subprocess.run([*SGR, "run", "a", "go", "--run-id", "r"], capture_output=True).returncode == 9
    while (done := sgr("runs", "resume", "r")).returncode == 9:
        assert len(Path("deaths").read_text()) < 10
    assert "with no progress" in done.stderr and len(model.requests) == 1
