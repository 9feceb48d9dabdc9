"""A run that has stopped is freed at once, without the help of the garbage collector."""

import gc

import pytest

from sgr_core import AgentDefinition
from sgr_core.messages import Message
from sgr_core.testing import call, say
from tests.support import EVERY_API, eventually


@pytest.fixture(autouse=True)
def _without_the_collector():
    gc.collect()
    gc.disable()
    yield
    gc.enable()


def held():
    """Count the messages in memory that have the tool's result."""
    return sum(type(each) is Message and "a rare result" in each.text for each in gc.get_objects())


@EVERY_API
@pytest.mark.parametrize(("last", "status"), [(say("Done."), "completed"), (call("pay"), "waiting")])
async def test_a_stopped_run_holds_no_message(runtime, config, model, last, status):
    during = []

    async def look() -> str:
        during.append(held())
        return "a rare result"

    def pay() -> str:
        return "paid"

    config.tools["pay"] = {"base_class": pay, "policy": {"approval": "required"}}
    config.agents["a"] = AgentDefinition("a", base_class="ToolCallingAgent", tools=[look, "pay"])
    model.script += [call("look"), call("look"), last]
    assert (await runtime.run("a", "Go")).status == status
    assert during[1] > 0
    await eventually(lambda: not held())
