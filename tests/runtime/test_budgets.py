"""Budgets, and falling back to another model."""

import asyncio

import pytest

from sgr_core import ConfigError
from sgr_core.testing import Reply, ScriptedModel, call, error, say, together

ADD = call("calculator", expression="1+1")


@pytest.fixture(autouse=True)
def team(config):
    config.agents["boss"] = {"agents": ["clerk"], "tools": ["clarification"]}
    config.agents["clerk"] = {"tools": ["calculator"]}


async def test_tokens_are_counted_over_a_run_and_its_children(runtime, model, config):
    config.agents["boss"].execution.max_total_tokens = 300
    model.script = [call("agent_clerk", task="count"), lambda _: ADD]
    result = await runtime.run("boss", "go", run_id="r")
    assert (result.error, len(model.requests)) == ("execution.max_total_tokens is 300, and 360 is spent", 3)
    assert await runtime.resume("r") == result


async def test_money_is_counted_by_the_prices(runtime, model, config):
    config.llm.prices = {"scripted": {"input": 1000, "output": 5000}}
    config.agents["boss"].execution.max_cost = 0.5
    model.script = [call("agent_clerk", task="count"), lambda _: ADD]
    result = await runtime.run("boss", "go")
    assert "max_cost" in result.error and result.usage.cost == pytest.approx(3 * (0.1 + 0.1))


async def test_a_limit_on_money_needs_the_price_of_every_model(runtime, config):
    config.llm.prices = {"scripted": {"input": 1, "output": 1}}
    config.agents["boss"].execution.max_cost = 1
    config.agents["clerk"].llm.model = "unpriced"
    with pytest.raises(ConfigError, match="price of unpriced"):
        await runtime.run("boss", "go")


async def test_time_runs_out_inside_a_childs_model_call(runtime, model, config):
    config.agents["boss"].execution.max_seconds = 2
    model.script = [call("agent_clerk", task="count"), Reply(text="late", delay=60)]
    assert "max_seconds (2) ran out" in (await runtime.run("boss", "go", run_id="r")).error
    assert (await runtime.result("r~1.1")).status == "cancelled"


async def test_waiting_for_a_person_costs_no_time(runtime, model, config):
    model.script = [say("warm"), call("clarification", questions=["Which?"]), say("done")]
    await runtime.run("boss", "go")
    config.agents["boss"].execution.max_seconds = 2
    waiting = await runtime.run("boss", "go", run_id="r")
    await asyncio.sleep(2.1)
    assert (await runtime.resume("r", answers={waiting.pending[0].id: "that"})).answer == "done"


async def test_the_chosen_fallback_is_kept_across_a_resume_until_it_fails_too(runtime, model, config):
    config.llm.model, config.llm.max_retries = ["first", "second", "third"], 1
    model.script = [
        error(503),
        error(503),
        call("clarification", questions=["Which?"]),
        error(404),
        say("done"),
    ]
    waiting = await runtime.run("boss", "go", run_id="r")
    assert (await runtime.resume("r", answers={waiting.pending[0].id: "that"})).answer == "done"
    assert [request["model"] for request in model.requests] == ["first", "first", "second", "second", "third"]
    assert [event.model for event in await runtime.events("r") if event.type == "model_switched"] == [
        "second",
        "third",
    ]


async def test_a_fallback_elsewhere_does_not_get_the_key(runtime, model, config):
    with ScriptedModel(say("done")) as other:
        config.llm.api_key, config.llm.fallbacks = (
            "sk-first-secret",
            [{"model": "other", "base_url": other.url}],
        )
        model.script = [error(401)]
        assert (await runtime.run("boss", "go")).answer == "done"
    assert "authorization" not in other.headers[0]


async def test_when_every_model_fails_each_is_named(runtime, model, config):
    config.llm.fallbacks = ["second"]
    model.script = [error(404, "no first"), error(404, "no second")]
    result = await runtime.run("boss", "go")
    assert "no first" in result.error and "no second" in result.error


async def test_a_workflow_that_spent_its_budget_goes_on_only_in_a_fork(runtime, model, config):
    steps = [{"id": "a", "agent": "clerk"}, {"id": "b", "agent": "clerk"}]
    config.workflows["w"] = {"steps": steps, "execution": {"max_total_tokens": 100}}
    model.script = [say("one"), say("two")]
    assert "max_total_tokens of w is 100" in (await runtime.run_workflow("w", "go", run_id="r")).error
    assert (await runtime.events("r"))[-1].final
    config.workflows["w"] = {"steps": steps}
    assert (await runtime.fork("r", current_config=True)).answer == "two"


async def test_a_run_says_why_the_answer_on_its_last_step_did_not_count(runtime, model, config):
    config.agents["clerk"].execution.max_iterations = 1
    model.script = [together(ADD, say("I added them"))]
    assert "calculator was not run" in (await runtime.run("clerk", "go")).error


async def test_a_workflows_budget_can_be_set_from_python(runtime, model, config):
    config.workflows["w"] = {"steps": [{"id": "count", "agent": "clerk"}]}
    config.workflows["w"].execution.max_total_tokens = 100
    model.script = [lambda _: ADD]
    assert "max_total_tokens of w is 100" in (await runtime.run_workflow("w", "go")).error
