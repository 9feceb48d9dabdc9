"""`/metrics`, read with Prometheus's own parser."""

import pytest

from sgr_core import AgentDefinition, Stop
from sgr_core.testing import call, say
from tests.server.serving import key, metric

RUN, GO = "/agents/shop/run", {"prompt": "Go"}


async def test_runs_tokens_cost_and_latency_are_counted(http, model, config):
    config.llm.prices = {model.llm["model"]: {"input": 1000, "output": 5000}}
    config.agents["expert"] = AgentDefinition("expert")
    config.agents["shop"].handoffs = ["expert"]
    model.script += [
        call("lookup", order="A"),
        call("handoff_expert"),
        say("Done."),
        call("refund", order="A"),
    ]
    await http.post(RUN, json=GO)
    await http.post(RUN, json=GO)
    text = (await http.get("/metrics")).text
    by_status = [
        metric(text, "sgr_runs", name="shop", status=each) for each in ("completed", "waiting", "failed")
    ]
    assert by_status == [1, 1, 0]
    assert metric(text, "sgr_waiting_runs") == 1 and metric(text, "sgr_longest_wait_seconds") > 0
    assert metric(text, "sgr_tokens_total", agent="shop", type="input") == 300
    assert metric(text, "sgr_tokens_total", agent="expert", type="output") == 20
    assert metric(text, "sgr_cost_total") == pytest.approx(0.8)
    assert (
        metric(text, "sgr_model_call_seconds_count") == 4 and metric(text, "sgr_model_call_seconds_sum") > 0
    )
    assert metric(text, "sgr_tool_call_seconds_count", tool="lookup", outcome="ok") == 1
    assert 'tool="refund"' not in text


async def test_the_call_that_ends_a_run_is_counted(http, model, config):
    def refuse(text):
        if "Secret" in text:
            raise Stop("not this")
        return text

    config.agents["shop"].processors = [refuse]
    model.script += [call("lookup", order="A"), say("Secret.")]
    result = (await http.post(RUN, json=GO)).json()
    assert (result["status"], result["usage"]["prompt_tokens"]) == ("failed", 200)
    assert metric((await http.get("/metrics")).text, "sgr_tokens_total", type="input") == 200


async def test_a_key_of_one_owner_may_not_read_them(http, keys):
    replies = [await http.get("/metrics", headers=key(name)) for name in ("viewer", "acme")]
    assert [reply.status_code for reply in replies] == [200, 403]
