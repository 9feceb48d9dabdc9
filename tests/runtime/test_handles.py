"""`Runtime.start` and its siblings give a handle while the run goes on."""

import asyncio

import pytest

from sgr_core import NotFound
from sgr_core.testing import call, say


@pytest.fixture
def gate(config):
    opened = asyncio.Event()

    async def wait() -> str:
        await opened.wait()
        return "over"

    config.agents["a"] = {"tools": [wait, {"calculator": {"policy": {"approval": "required"}}}]}
    return opened


async def test_the_run_goes_on_unread_and_can_be_read_later(runtime, model, gate):
    model.script += [call("wait"), say("done")]
    run = await runtime.start("a", "go", resource_id="acme")
    assert (await runtime.result(run.run_id)).status == "running"
    gate.set()
    assert (await run.result()).answer == "done"
    stored = await runtime.events(run.run_id)
    assert [event async for event in run.events()] == stored
    assert [event async for event in (await runtime.attach(run.run_id)).events(after=2)] == stored[2:]
    with pytest.raises(NotFound):
        await runtime.attach(run.run_id, resource_id="other")


async def test_a_handle_cancels_its_run(runtime, model, gate):
    model.script += [call("wait")]
    run = await runtime.start("a", "go")
    assert (await run.cancel()).status == (await run.result()).status == "cancelled"


async def test_a_resume_and_a_fork_have_handles_too(runtime, model, gate):
    model.script += [call("calculator", expression="1"), say("done"), say("forked")]
    (item,) = (await runtime.run("a", "go", run_id="r")).pending
    run = await runtime.start_resume("r", approvals={item.id: True})
    kinds = [event.type async for event in run.events(deltas=False)]
    assert (kinds[0], kinds[-1]) == ("run_resumed", "run_completed")
    assert (await (await runtime.start_fork("r")).result()).answer == "forked"
