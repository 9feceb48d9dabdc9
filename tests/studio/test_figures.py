"""Time, tokens and cost are the same wherever they are shown, and what is estimated or unknown is marked."""

import re
import time
from dataclasses import replace
from datetime import date

import pytest

from sgr_core import AgentDefinition, Runtime
from sgr_core.testing import Reply, call, error, say
from tests.studio.reading import links, page, rows, stats, times, words
from tests.support import APIS, EVERY_API, eventually

LOOKUP = call("lookup", order="A1")
PRICES = {"scripted": {"input": 10, "cached_input": 1, "output": 100}}


@pytest.fixture
def skip(monkeypatch):
    """Moves the clock on by some seconds, so that no test has to wait or depends on its own speed."""
    real, skipped = time.time, []
    monkeypatch.setattr("time.time", lambda: real() + sum(skipped))
    return skipped.append


async def figures(http, run_id):
    """A run's tokens and cost in the list, on its page, in Compare and in the overview."""
    listed = re.findall(r'tokens-cell">(.*?)</td>\s*<td[^>]*>(.*?)</td>', await page(http, q=run_id))
    pages = [await page(http, f"/runs/{run_id}"), await page(http, "/overview")]
    pages.append(await page(http, "/compare", run=[run_id, run_id]))
    return {*listed, *((shown["Tokens"].split()[0], shown["Cost"]) for shown in map(dict, map(stats, pages)))}


CACHED = {"prompt_tokens": 1000, "cached_tokens": 600, "completion_tokens": 50}
REPORTS = {
    "cached": ([replace(say("Done"), usage=CACHED)], 1050, 0.0096),
    "reasoning": (
        [replace(say("Done"), usage=CACHED | {"cached_tokens": 0, "reasoning_tokens": 30})],
        1050,
        0.015,
    ),
    "empty": ([Reply(text=""), say("Done")], 240, 0.006),
    "refused": ([Reply(text="I can", stop="refusal")], 120, 0.003),
}


@EVERY_API
@pytest.mark.parametrize("report", REPORTS)
async def test_a_usage_report_is_the_same_everywhere(runtime, config, model, http, report):
    script, tokens, cost = REPORTS[report]
    config.llm.prices = PRICES
    model.script += script
    await runtime.run("desk", "Go", run_id="r")
    assert await figures(http, "r") == {(f"{tokens:,}", f"{cost:.4f}")}
    (listed,), usage = (await http.get("/runs")).json()["data"], (await http.get("/runs/r")).json()["usage"]
    assert (
        (listed["tokens"], listed["cost"])
        == (usage["total_tokens"], usage["cost"])
        == (tokens, pytest.approx(cost))
    )
    in_rows = re.findall(r'<span class="tokens">([\d,]+)', await page(http, "/runs/r"))
    assert sum(int(cell.replace(",", "")) for cell in in_rows) == tokens


@pytest.mark.parametrize(
    ("api", "reported"),
    # `{}` is a report of zeros, which is believed on the Responses API.
    [(api, None) for api in APIS] + [(api, {}) for api in APIS if api != "responses"],
)
async def test_an_estimate_is_marked_everywhere(runtime, config, model, http, reported):
    config.llm.prices = PRICES
    model.script += [replace(say("Done"), usage=reported)]
    usage = (await runtime.run("desk", "Go", run_id="r")).usage
    assert await figures(http, "r") == {(f"~{usage.total_tokens:,}", f"~{usage.cost:.4f}")}
    assert (await http.get("/runs")).json()["data"][0]["estimated"]


async def test_an_unknown_cost_is_not_compared(runtime, config, model, http):
    config.llm.prices = PRICES
    model.script += [LOOKUP, lambda _: say("Done")]
    await runtime.run("desk", "Go", run_id="r")
    for keep, cost in ((0, "unknown"), (1, "over 0.0030")):
        fork = await runtime.fork("r", keep, model="unpriced")
        shown = stats(await page(http, "/compare", run=["r", fork.run_id]))
        assert [value for name, value in shown if name == "Cost"] == ["0.0060", cost]


async def test_the_wait_before_a_retry_is_no_part_of_a_call(runtime, config, model, http, skip, monkeypatch):
    async def wait(seconds):
        skip(seconds)

    def busy(_):
        skip(10)
        return error(429, headers={"Retry-After": "30"})

    monkeypatch.setattr("sgr_core.llm.retry.asyncio", type("Clock", (), {"sleep": staticmethod(wait)}))
    config.llm.max_retries = 2
    model.script.append(busy)
    await runtime.run("desk", "Go", run_id="r")
    shown = await page(http, "/runs/r")
    assert [row.split()[0] for row in rows(shown)] == ["Retry", "Retry", "Failed"]
    assert all(10 <= seconds < 30 for seconds in times(shown))


async def test_a_child_keeps_its_times_after_a_restart(runtime, config, model, http, desk, skip):
    def think() -> str:
        """Take twenty seconds."""
        skip(20)
        return "thought"

    slow = {"name": "slow", "base_class": desk.tools[4], "policy": {"idempotent": True}}
    config.agents["clerk"].tools = [think, slow]
    model.script += [call("agent_clerk", task="Go"), call("think"), call("slow"), say("Filed"), say("Done")]
    async with Runtime(config) as other:
        async for event in other.stream("desk", "Go", run_id="r"):
            if event.type == "tool_started" and event.tool == "slow":
                break
        assert dict(stats(await page(http, "/runs/r")))["Tokens"].startswith("360")
        assert (await http.get("/runs")).json()["data"][0]["tokens"] == 360
        assert (await http.get("/runs/r")).json()["usage"]["total_tokens"] == 360
    skip(3600)
    desk.gate.set()
    await runtime.resume("r")
    parent, child = times(await page(http, "/runs/r")), times(await page(http, "/runs/r~1.1"))
    assert parent[2 : 2 + len(child)] == child and child[1] >= 20 and 20 <= parent[1] < 60
    assert 20 <= (await http.get("/runs")).json()["data"][0]["seconds"] < 60


async def test_a_call_whose_process_stopped_has_no_known_time(runtime, config, model, http):
    model.script += [LOOKUP, call("slow"), lambda _: say("Done")]
    async with Runtime(config) as other:
        async for event in other.stream("desk", "Go", run_id="r"):
            if event.type == "tool_started" and event.tool == "slow":
                break
    stalled = await page(http, "/runs/r")
    (item,) = (await runtime.resume("r")).pending
    await runtime.resume("r", answers={item.id: "It ended"})
    await runtime.fork("r", 2, new_run_id="f")
    for shown in (stalled, await page(http, "/runs/r"), await page(http, "/runs/f")):
        cells = re.findall(r'<span class="time">(.*?)</span>', shown)[1:]  # the first is the column's heading
        assert [
            row.split()[0] for row, cell in zip(rows(shown), cells, strict=True) if cell == "unknown"
        ] == ["slow"]


async def test_a_decision_has_its_own_time(runtime, model, http, skip):
    model.script += [call("refund", order="A1"), say("Done")]
    (item,) = (await runtime.run("desk", "Go", run_id="r")).pending
    skip(3 * 86400)
    await runtime.resume("r", approvals={item.id: True})
    found = re.search(r"decided (\S+) .*? asked (\S+) ", words(await page(http, "/runs/r")))
    assert (date.fromisoformat(found[1]) - date.fromisoformat(found[2])).days >= 3


async def test_copied_steps_count_for_time_as_for_tokens(runtime, config, model, http, skip):
    def think() -> str:
        """Take long."""
        skip(3 * 3600)
        return "thought"

    config.agents["desk"].tools = [think]
    model.script += [call("think"), lambda _: say("Done")]
    await runtime.run("desk", "Go", run_id="r")
    await runtime.fork("r", 1, new_run_id="f")
    await runtime.fork("f", 1, new_run_id="g")
    for fork in "fg":
        shown = stats(await page(http, "/compare", run=["r", fork]))
        assert shown[:4] == shown[4:] and shown[0] == ("At work", "3h 00m")
    assert dict(stats(await page(http, "/overview")))["Tokens"] == "480"  # the copied step was paid for once


async def test_a_tools_json_is_shown_as_it_was_returned(runtime, config, model, http):
    def price(padding: int) -> str:
        """Return JSON."""
        return '{"price": 10.10, "id": 12345678901234567890.0, "id": "a, \\u0041: [", "x": [%s]}' % (
            "1e3," * padding + "{}"
        )

    config.agents["desk"].tools = [price]
    model.script += [call("price", padding=0), call("price", padding=30), say("Done")]
    await runtime.run("desk", "Go", run_id="r")
    results = re.findall(r"<h4>Result</h4>\s*<pre>(.*?)</pre>", await page(http, "/runs/r"), re.S)
    assert ["".join(words(text).split()) for text in results] == ["".join(price(n).split()) for n in (0, 30)]
    assert "\n" in results[1]


async def test_a_hung_call_has_a_row_and_a_spent_budget_no_request(runtime, config, model, http):
    model.script += [replace(LOOKUP, delay=600), LOOKUP]
    await runtime.start("desk", "Go", run_id="hung")
    await eventually(lambda: model.requests)
    for _ in ("running", "cancelled"):
        (address,) = links(await page(http, "/runs/hung"), "View request")
        assert (await http.get(address)).status_code == 200
        assert (await http.get(address, params={"raw": "true"})).json() == model.requests[0]
        await runtime.cancel("hung")
    config.agents["desk"].execution.max_total_tokens = 50
    await runtime.run("desk", "Go", run_id="spent")
    assert len(links(await page(http, "/runs/spent"), "View request")) == 1


async def test_the_overview_is_by_agent_and_day(runtime, config, model, http, keys, skip):
    config.llm.prices = PRICES
    config.agents["other"] = AgentDefinition("other")
    skip(3600 - time.time() % 86400 + 86400)  # to one o'clock
    model.script += [
        say("Old"),
        say("Done"),
        error(400),
        call("refund", order="A1"),
        say("Done"),
        say("Done"),
    ]
    await runtime.run("desk", "Long ago")
    skip(10 * 86400)
    await runtime.run("desk", "Yesterday")
    skip(86400)
    await runtime.run("desk", "Fails")
    waiting = await runtime.run("desk", "Waits", resource_id="acme")
    skip(3600)
    await runtime.resume(waiting.run_id, approvals={waiting.pending[0].id: True})
    await runtime.run("other", "Today")
    await http.post("/studio/sign-in", data={"key": "admin-key"})
    shown = await page(http, "/overview", days=7)
    assert re.search(r"desk 3 1 360 0.0090 [\d.]+ m?s [\d.]+ m?s other 1 – 120 0.0030", words(shown))
    today, yesterday = (time.strftime("%Y-%m-%d", time.gmtime(time.time() - back)) for back in (0, 86400))
    labels = re.findall(r"<title>(20.*?)</title>", shown)
    assert labels[:4] == [
        f"{yesterday}, desk: 1",
        f"{today}, desk: 2",
        f"{today}, other: 1",
        f"{today}, desk: 1",
    ]
    assert dict(stats(await page(http, "/overview", agent="desk")))["Runs"] == "4"
    await http.post("/studio/sign-in", data={"key": "acme-key"})
    shown = await page(http, "/overview")
    assert dict(stats(shown))["Runs"] == "1" and ">other<" not in shown
