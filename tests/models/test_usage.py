"""Usage counts all that a server reported, and a cost is right or is said to be unknown."""

import pytest

from sgr_core import ConfigError
from sgr_core.testing import Reply, say
from tests.wire.frames import define

PRICE = {"input": 1e6, "output": 1e7}


async def test_retried_and_refused_replies_are_counted(runtime, config, model):
    define(config, llm={"fallbacks": ["spare"], "prices": {"scripted": PRICE, "spare": PRICE}})
    model.script += [Reply(text=""), Reply(text="No.", stop="refusal"), say("DONE")]
    usage = (await runtime.run("probe", "Go.")).usage
    assert (usage.total_tokens, usage.model_calls, usage.known_cost) == (360, 3, 900)


async def test_the_reply_that_fails_a_run_is_counted(runtime, config, model):
    define(config)
    model.script.append(Reply(text="No.", stop="refusal"))
    result = await runtime.run("probe", "Go.")
    assert (result.status, result.usage.total_tokens) == ("failed", 120)


async def test_one_unpriced_model_makes_the_cost_unknown(runtime, config, model):
    define(config, llm={"fallbacks": ["spare"], "prices": {"scripted": PRICE}})
    model.script += [Reply(text="No.", stop="refusal"), say("DONE")]
    usage = (await runtime.run("probe", "Go.")).usage
    assert (usage.known_cost, usage.cost_text) == (None, "unknown (over 300.0000)")
    config.agents["probe"].execution = {"max_cost": 1}
    with pytest.raises(ConfigError, match="needs the price of spare"):
        await runtime.run("probe", "Go.")


async def test_list_prices_count_the_cache_and_the_users_own_win(runtime, config, model):
    tokens = {
        "prompt_tokens": 6000,
        "completion_tokens": 100,
        "cached_tokens": 2000,
        "cache_write_tokens": 3000,
    }
    model.script.append(lambda _: Reply(text="DONE", usage=tokens))
    define(config, llm={"model": "claude-haiku-4-5"})
    listed = (1000 * 1 + 2000 * 0.1 + 3000 * 1.25 + 100 * 5) / 1e6
    assert (await runtime.run("probe", "Go.")).usage.known_cost == pytest.approx(listed)
    define(config, llm={"model": "claude-haiku-4-5", "prices": {"claude-haiku-4-5": PRICE}})
    assert (await runtime.run("probe", "Go.")).usage.known_cost == 7000
