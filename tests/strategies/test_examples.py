"""`prompts.examples`, and steps with several calls."""

import asyncio
import json
import textwrap

import pytest

from sgr_core import AgentDefinition, ConfigError
from sgr_core.testing import call, say, together
from tests.support import sgr

STEP = {"reasoning": "Divide.", "tool": "calculator", "args": {"expression": "85 / 5"}, "result": "17"}
EXAMPLES = [
    {"input": "A fifth of 85?", "steps": [STEP], "answer": "17"},
    {"input": "Rain?", "answer": "No idea."},
]


@pytest.mark.parametrize("small_model", [False, True])
@pytest.mark.parametrize("strategy", ["SGRAgent", "IronAgent", "ToolCallingAgent"])
async def test_examples_come_before_the_task_and_run_nothing(runtime, config, model, strategy, small_model):
    config.agents["a"] = AgentDefinition(
        "a",
        base_class=strategy,
        tools=["calculator"],
        prompts={"examples": EXAMPLES},
        execution={"small_model": small_model},
    )
    model.script += [call("calculator", expression="1 + 1"), say("2")]
    result = await runtime.run("a", "Two ones?")

    asked, called, told, answered, *rest = model.requests[0]["messages"][-7:]
    assert asked["content"].split("\n\n")[-1] == "A fifth of 85?" and "85 / 5" in json.dumps(called)
    assert told["content"].endswith("17") and "17" in answered["content"]
    assert [rest[0]["content"], rest[2]["content"]] == ["Rain?", "Two ones?"]
    ids = [each["id"] for message in model.requests[1]["messages"] for each in message.get("tool_calls", ())]
    assert len(ids) == len(set(ids))
    started = [event for event in await runtime.events(result.run_id) if event.type == "tool_finished"]
    assert [event.content for event in started] == ["2", "2"]


async def test_an_example_of_a_tool_that_the_agent_lacks_is_refused(runtime, config):
    examples = [{"input": "?", "steps": [STEP | {"tool": "calculater"}], "answer": "17"}]
    config.agents["a"] = AgentDefinition("a", tools=["calculator"], prompts={"examples": examples})
    with pytest.raises(ConfigError, match=r"no tool 'calculater'.*calculator"):
        await runtime.run("a", "Hi")


def test_a_stored_run_becomes_an_example(project, model):
    agent = "agents:\n  a:\n    tools: [calculator]\n"
    project(agents_yaml=agent)
    model.script += [call("calculator", expression="1 /"), call("calculator", expression="85 / 5")]
    model.script += [say("Это ${HOME}: 17"), say("Hello")]
    sgr("run", "a", "A fifth of 85?", "--run-id", "good")
    printed = sgr("runs", "example", "good").stdout
    project(agents_yaml=f"{agent}    prompts:\n      examples:\n{textwrap.indent(printed, ' ' * 8)}")
    sgr("run", "a", "Hi")

    _, asked, called, told, answered, _ = (message["content"] for message in model.requests[-1]["messages"])
    assert (asked, told) == ("A fifth of 85?", "Result of calculator: 17")
    assert json.loads(called)["action"]["args"] == {"expression": "85 / 5"}
    assert json.loads(answered)["action"]["args"] == {"answer": "Это ${HOME}: 17"}


async def test_the_calls_of_one_step_run_at_once(runtime, config, model):
    both_running = asyncio.Barrier(2)

    async def weather(city: str) -> str:
        await asyncio.wait_for(both_running.wait(), 20)
        return f"sun in {city}"

    config.agents["a"] = AgentDefinition("a", tools=[weather], llm={"parallel_tool_calls": True})
    model.script += [together(call("weather", city="Oslo"), call("weather", city="Rome")), say("Sunny.")]
    assert (await runtime.run("a", "Oslo and Rome?")).answer == "Sunny."

    schema = model.requests[0]["response_format"]["json_schema"]["schema"]
    assert schema["properties"]["action"]["type"] == "array"
    *_, step, results = model.requests[1]["messages"]
    assert [action["args"]["city"] for action in json.loads(step["content"])["action"]] == ["Oslo", "Rome"]
    assert results["content"] == "Result of weather: sun in Oslo\n\nResult of weather: sun in Rome"
