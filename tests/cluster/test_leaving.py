"""A run that is told to leave stops between two calls, with all that it did recorded. No server is needed."""

import asyncio
import contextlib
import time

from sgr_core import Runtime
from sgr_core._concurrency import wait_for
from sgr_core.runtime import commands
from sgr_core.runtime import live_run as run_module
from sgr_core.runtime.options import agent_request, workflow_request
from sgr_core.testing import call, say, together
from tests.support import engine_of, eventually


async def leave(runtime, request, is_due, gate):
    engine = engine_of(runtime)
    await commands.start(engine, *request)
    run, task = engine.active["r"]
    await eventually(is_due)
    run.leaving = True
    gate.set()
    await asyncio.wait([task])
    assert (await runtime.result("r")).status == "running" and not await engine.journal.is_owned("r")


async def test_parallel_calls_and_a_child_finish_what_they_began(config, runtime, model):
    began, gate = [], asyncio.Event()

    async def pay(key: str) -> str:
        began.append(key)
        await gate.wait()
        return "paid"

    config.agents |= {"boss": {"tools": [pay], "agents": ["clerk"]}, "clerk": {"tools": [pay]}}
    model.script += [together(call("pay", key="a"), call("agent_clerk", task="pay")), call("pay", key="b")]
    await leave(runtime, agent_request("boss", "go", {"run_id": "r"}), lambda: len(began) == 2, gate)
    model.script += [say("clerk is done"), say("done")]
    assert (await runtime.resume("r")).answer == "done"
    assert sorted(began) == ["a", "b"] and len(model.requests) == 4


async def test_a_workflow_that_swallows_errors_does_not_end_for_that(config, runtime):
    began, gate = [], asyncio.Event()

    async def step(key):
        began.append(key)
        await gate.wait()
        return key

    async def flow(flow, _):
        first = await flow.step("a", step, "a")
        return [first, *map(str, await asyncio.gather(flow.step("b", step, "b"), return_exceptions=True))]

    config.workflows["w"] = {"function": flow}
    await leave(runtime, workflow_request("w", None, {"run_id": "r"}), lambda: began, gate)
    assert began == ["a"] and (await runtime.resume("r")).output == began == ["a", "b"]


async def test_an_owner_frozen_between_its_commit_and_the_call_does_not_make_it(config, runtime, model):
    paid = []

    def pay() -> str:
        paid.append(True)
        return "paid"

    config.agents["a"] = {"tools": [pay]}
    model.script += [call("pay")]
    engine = engine_of(runtime)
    await commands.start(engine, *agent_request("a", "go", {"run_id": "r"}))
    run, task = engine.active["r"]

    async def take_over():
        async with Runtime(config) as other:
            return await other.resume("r", take_over=True)

    async with contextlib.aclosing(run.read(0, deltas=False)) as events:
        async for event in events:
            if event.type == "tool_started":  # the loop stands still from here, before the run goes on
                assert wait_for(take_over()).pending[0].kind == "in_doubt"
                time.sleep(run_module.STALL_SECONDS)
    await asyncio.wait([task])
    assert paid == []
