import asyncio

import pytest

from sgr_core import Conflict, UsageError
from sgr_core.testing import call, say
from tests.support import EVERY_API, last_message

effects = []


def pay(order: str) -> str:
    effects.append(order)
    return f"paid {order}"


@pytest.fixture(autouse=True)
async def original(runtime, model, config):
    config.agents["a"] = {"tools": [pay], "prompts": {"system": "OLD"}}
    model.script = [call("pay", order="A"), call("pay", order="B"), say("first")]
    result = await runtime.run("a", "go", run_id="r", thread_id="t")
    config.agents["a"].prompts.system_prompt_str = "NEW"
    effects.clear()
    model.script = [say("second")]
    yield
    assert await runtime.result("r") == result


@pytest.mark.parametrize(("step", "seen"), [(0, "go"), (1, "paid A"), (2, "paid B"), (None, "paid B")])
@EVERY_API
async def test_a_fork_keeps_the_first_steps_and_repeats_none(runtime, model, step, seen):
    fork = await runtime.fork("r", step)
    assert (fork.answer, effects) == ("second", []) and last_message(model).endswith(seen)
    assert (await runtime.events(fork.run_id))[0].forked_from == "r"
    assert model.requests[-1]["messages"][0]["content"].startswith("OLD")


@EVERY_API
async def test_a_fork_can_take_todays_config_and_another_model(runtime, model):
    assert (await runtime.fork("r", 1, new_run_id="f", model="other", current_config=True)).run_id == "f"
    assert model.requests[-1]["model"] == "other" and model.requests[-1]["messages"][0]["content"].startswith(
        "NEW"
    )


async def test_a_fork_adds_nothing_to_the_thread(runtime, model):
    await runtime.fork("r")
    model.script = [say("third")]
    await runtime.run("a", "more", thread_id="t")
    last_lines = [message["content"].splitlines()[-1] for message in model.requests[-1]["messages"][1:]]
    assert last_lines == ["go", "first", "more"]


async def test_a_fork_needs_a_step_that_exists_and_an_id_that_does_not(runtime):
    with pytest.raises(UsageError, match="has 3 steps"):
        await runtime.fork("r", 4)
    with pytest.raises(Conflict):
        await runtime.fork("r", 1, new_run_id="r")


async def test_a_run_that_hit_a_limit_goes_on_under_a_higher_one(runtime, model, config):
    config.agents["a"].execution.max_total_tokens = 100
    model.script = [call("pay", order="C"), say("done")]
    assert (await runtime.run("a", "go", run_id="tight")).status == "failed"
    config.agents["a"].execution.max_total_tokens = None
    assert ((await runtime.fork("tight", 1, current_config=True)).answer, effects) == ("done", ["C"])


async def test_a_call_in_doubt_is_not_carried_into_a_fork(runtime, model, config):
    async def hang() -> str:
        return await asyncio.sleep(60, "")

    config.agents["a"].tools = [{"name": hang, "policy": {"timeout": 0.01}}]
    model.script = [call("hang")]
    assert (await runtime.run("a", "go", run_id="doubt")).status == "waiting"
    with pytest.raises(UsageError, match="keep 0 steps"):
        await runtime.fork("doubt", 1)
