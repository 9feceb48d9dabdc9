"""Each request extends the one before it, so that a server's prefix cache hits."""

import json
from itertools import pairwise

import pytest

from sgr_core import AgentDefinition, SGRAgent
from sgr_core.testing import Reply, call, say, together
from tests.support import STRATEGIES


def look_up(key: str) -> dict:
    """Look a key up."""
    if key == "broken":
        raise LookupError("no such key")
    return {"key": key, "value": "é “x”\n"}


def script():
    return [
        call("look_up", key="a"),
        call("look_up", key="a"),
        call("look_up", key="broken"),
        call("missing"),
        Reply(text='{"reasoning": "half'),
        together(call("look_up", key="b"), call("calculator", expression="6 * 7")),
        call("look_up", wrong=1),
        say("done"),
    ]


def parts(request):
    """The messages without their closing bracket, and the rest of the body, with keys in the order sent."""
    rest = {key: value for key, value in request.items() if key != "messages"}
    return json.dumps(request["messages"])[:-1], json.dumps(rest)


def assert_each_extends_the_last(requests, phases, but_for=None):
    assert all(parts(after)[0].startswith(parts(before)[0] + ",") for before, after in pairwise(requests))
    assert (
        len({parts(request)[1] for position, request in enumerate(requests) if position != but_for}) == phases
    )


@pytest.mark.parametrize("small_model", [False, True])
@pytest.mark.parametrize("strategy", STRATEGIES)
async def test_through_results_errors_and_objections(runtime, config, model, strategy, small_model):
    config.agents["a"] = AgentDefinition(
        "a",
        base_class=strategy,
        tools=[look_up, "calculator"],
        prompts={"system_prompt_str": "It is {current_date}."},
        search={"tavily_api_key": "none", "tavily_api_base_url": model.url},
        execution={"small_model": small_model, "max_iterations": 20},
    )
    model.script += script()
    assert (await runtime.run("a", "Look it up.")).answer == "done"
    assert len(model.requests) >= len(script())
    phases = 2 if strategy in ("SGRToolCallingAgent", "DialogAgent") else 1
    is_narrowed = small_model and strategy in ("SGRAgent", "ResearchSGRAgent")  # in the step after the repeat
    assert_each_extends_the_last(model.requests, phases, but_for=2 if is_narrowed else None)


@pytest.mark.parametrize("small_model", [False, True])
@pytest.mark.parametrize("strategy", ["SGRAgent", "ToolCallingAgent"])
async def test_across_a_pause(runtime, config, model, strategy, small_model):
    config.agents["a"] = AgentDefinition(
        "a", base_class=strategy, tools=[look_up, "clarification"], execution={"small_model": small_model}
    )
    model.script += [call("look_up", key="a"), call("clarification", questions=["Which?"]), say("done")]
    waiting = await runtime.run("a", "Look it up.")
    assert (await runtime.resume(waiting.run_id, answers={waiting.pending[0].id: "That."})).answer == "done"
    assert_each_extends_the_last(model.requests, 1)


@pytest.mark.parametrize("small_model", [False, True])
async def test_two_runs_differ_only_in_the_question(runtime, config, model, small_model):
    config.agents["a"] = AgentDefinition("a", tools=[look_up], execution={"small_model": small_model})
    model.script += [say("one"), say("two")]
    await runtime.run("a", "First?")
    await runtime.run("a", "Second?")
    first, second = (json.dumps(request) for request in model.requests)
    assert first.replace("First?", "Second?") == second


async def test_a_strategy_that_changes_earlier_messages_is_obeyed(runtime, config, model):
    class Forgetful(SGRAgent, register=False):
        async def prepare(self, run):
            messages, tools = await super().prepare(run)
            return [*messages[:2], *messages[2:][-2:]], tools

    config.agents["a"] = AgentDefinition("a", base_class=Forgetful, tools=[look_up])
    model.script += [*(call("look_up", key=key) for key in ("one", "two", "six")), say("done")]
    await runtime.run("a", "Look them up.")
    sent = [str(request["messages"][2:]) for request in model.requests]
    keys = [[key for key in ("one", "two", "six") if key in text] for text in sent]
    assert keys == [[], ["one"], ["two"], ["six"]]
