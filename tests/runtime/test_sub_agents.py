import asyncio

import pytest

from sgr_core import ConfigError, Runtime, UsageError
from sgr_core.testing import Reply, call, error, say, together
from tests.support import eventually, last_message

effects = []


def send(to: str) -> str:
    effects.append(to)
    return "sent"


@pytest.fixture(autouse=True)
def team(config):
    effects.clear()
    config.agents["boss"] = {"base_class": "ToolCallingAgent", "agents": ["clerk"]}
    config.agents["clerk"] = {
        "description": "Sends letters.",
        "llm": {"model": "clerk"},
        "tools": [{"name": send, "policy": {"approval": "required"}}],
    }


async def test_a_child_is_a_run_whose_events_and_usage_surface(runtime, model):
    model.script = [call("agent_clerk", task="greet"), say("hello"), say("done")]
    live = [event async for event in runtime.stream("boss", "go", run_id="r") if event.seq]
    assert live == [event async for event in runtime.stream("boss", "go", run_id="r")]
    assert [(e.run_id, e.answer) for e in live if e.type == "run_completed"] == [
        ("r~1.1", "hello"),
        ("r", "done"),
    ]
    assert (live[-1].usage.total_tokens, (await runtime.result("r~1.1")).usage.total_tokens) == (360, 120)
    assert model.requests[0]["tools"][0]["function"]["description"] == "Sends letters."
    assert model.requests[1]["messages"][-1]["content"] == "greet" and last_message(model) == "hello"
    assert [run.run_id for run in await runtime.list_runs()] == ["r"]


async def test_siblings_approvals_surface_apart(runtime, model, config):
    def reply(request):
        task = request["messages"][1]["content"]
        if len(request["messages"]) > 2:
            return say("done")
        tasks = together(call("agent_clerk", task="ann"), call("agent_clerk", task="bob"))
        return call("send", to=task) if request["model"] == "clerk" else tasks

    model.script = [reply]
    waiting = await runtime.run("boss", "go", run_id="r")
    ann, bob = waiting.pending
    assert [(item.run_id, item.arguments) for item in (ann, bob)] == [
        ("r~1.1", {"to": "ann"}),
        ("r~1.2", {"to": "bob"}),
    ]
    assert waiting.usage.model_calls == 3
    async with Runtime(config) as other:
        assert (await other.resume("r~1.2", approvals={bob.id: True})).pending == [ann]
    result = await runtime.resume("r", approvals={ann.id: False})
    assert (result.answer, effects, result.usage.model_calls, len(model.requests)) == ("done", ["bob"], 6, 6)


async def test_a_child_that_starts_later_has_the_pinned_definition(runtime, model, config):
    config.agents["boss"].tools = ["clarification"]
    model.script = [
        call("clarification", questions=["Who?"]),
        call("agent_clerk", task="x"),
        say("y"),
        say("done"),
    ]
    key = (await runtime.run("boss", "go", run_id="r")).pending[0].id
    del config.agents["clerk"]
    assert (await runtime.resume("r", answers={key: "Ann"})).answer == "done"
    assert model.requests[2]["model"] == "clerk"


async def test_the_parent_is_told_when_a_child_fails(runtime, model):
    model.script = [call("agent_clerk", task="x"), error(401, "bad key"), say("could not")]
    assert (await runtime.run("boss", "go")).answer == "could not"
    assert last_message(model).startswith("Error: clerk failed") and "bad key" in last_message(model)


async def test_depth_is_limited(runtime, model, config):
    config.agents["boss"] = {"agents": ["boss"], "execution": {"max_depth": 2}}
    model.script = [
        lambda request: say("done") if len(request["messages"]) > 2 else call("agent_boss", task="again")
    ]
    events = [event async for event in runtime.stream("boss", "go", run_id="r")]
    assert {event.run_id for event in events} == {"r", "r~1.1", "r~1.1~1.1"} and events[-1].answer == "done"
    assert any("max_depth (2)" in getattr(event, "content", "") for event in events)


async def test_an_unknown_sub_agent_is_found_before_the_run(runtime, config):
    config.agents["boss"].agents = ["clark"]
    with pytest.raises(ConfigError, match="did you mean 'clerk'"):
        await runtime.run("boss", "go")


@pytest.mark.parametrize("from_elsewhere", [False, True])
async def test_cancel_is_durable_and_reaches_a_running_child(runtime, model, config, from_elsewhere):
    model.script = [call("agent_clerk", task="x"), Reply([("send", {"to": "ann"})], delay=60)]
    running = asyncio.create_task(runtime.run("boss", "go", run_id="r"))
    await eventually(lambda: len(model.requests) == 2)
    with pytest.raises(UsageError, match="part of run r"):
        await runtime.cancel("r~1.1")
    async with Runtime(config) as other:
        await (other if from_elsewhere else runtime).cancel("r")
    assert (
        (await running).status
        == (await runtime.result("r~1.1")).status
        == (await runtime.resume("r")).status
        == "cancelled"
    )


async def test_cancel_leaves_a_completed_run_alone(runtime, model):
    model.script = [say("done")]
    result = await runtime.run("boss", "go", run_id="r")
    assert await runtime.cancel("r") == result
