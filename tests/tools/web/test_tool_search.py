"""Tool search, on an API with more operations than a model is shown."""

import json
from pathlib import Path

import pytest

from sgr_core import Config, Runtime
from sgr_core.evals.replay import replay, stored
from sgr_core.testing import call, say, together
from tests.support import STRATEGIES, last_message

THINGS = ["Order", "Invoice", "ShippingLabel", "Customer", "Coupon", *(f"Thing{n}" for n in range(35))]
SPEC = {
    "openapi": "3.1.0",
    "paths": {
        f"/{thing}": {
            "get": {"operationId": f"list{thing}s", "summary": f"List the {thing} records."},
            "post": {"operationId": f"create{thing}", "summary": f"Add a new {thing}."},
        }
        for thing in THINGS
    },
}
SPEC["paths"]["/Coupon"]["get"]["summary"] = "Скидки, 折扣 and discounts."


@pytest.fixture
def load(project, api, other):
    Path("spec.json").write_text(json.dumps(SPEC))
    other.replies += [(200, SPEC)] * 9

    def loaded(settings="", spec="spec.json", strategy="ToolCallingAgent", tools="crm, calculator"):
        entry = f"crm: {{base_class: OpenApiTools, spec: '{spec}', base_url: '{api.url}'}}"
        project(
            agents_yaml=f"tools: {{{entry}}}\nagents:\n  a: {{base_class: {strategy}, tools: [{tools}], {settings}}}"
        )
        return Runtime(Config.from_yaml("config.yaml").definitions_from_yaml("agents.yaml"))

    return loaded


@pytest.fixture(params=["file", "url"])
def spec(request, other):
    return "spec.json" if request.param == "file" else other.url


def search(query):
    return call("search_tools", query=query)


def shown(request):
    return [tool["function"]["name"] for tool in request["tools"]]


async def differences(runtime, run_id):
    (result,) = await replay(runtime.config, await stored(runtime, [run_id]), ())
    return [difference.message for difference in result.differences]


@pytest.mark.parametrize("strategy", STRATEGIES)
async def test_the_model_sees_only_what_it_has_found(load, model, api, strategy):
    model.script += [search("list invoices"), call("crm_listInvoices"), say("done")]
    async with load(strategy=strategy) as runtime:
        assert (await runtime.run("a", "Go.", run_id="r")).answer == "done"
        events = await runtime.events("r")
        assert not await differences(runtime, "r")
    first, last = json.dumps(model.requests[0]), json.dumps(model.requests[-1])
    assert "crm_" not in first and "calculator" in json.dumps(model.requests[:2])
    assert "crm (80 tools)" in json.dumps(model.requests[:2]) and "List the Invoice records." in last
    assert "crm_createCoupon" not in last and [seen.target for seen in api.seen] == ["/Invoice"]
    before, after = (len(event.tools) for event in events if event.type == "tools_offered")
    assert after == before + 5


@pytest.mark.parametrize(
    ("query", "best"),
    [
        ("creating a shipping label", "crm_createShippingLabel"),
        ("orders list", "crm_listOrders"),
        ("crm.createThing3", "crm_createThing3"),
        ("any discount?", "crm_listCoupons"),
        ("скидки", "crm_listCoupons"),
        ("折扣", "crm_listCoupons"),
    ],
)
async def test_the_best_match_comes_first(load, model, query, best):
    model.script += [search(query), say("done")]
    async with load() as runtime:
        await runtime.run("a", "Go.")
    assert json.loads(last_message(model))["loaded"][0] == best


async def test_a_search_that_finds_nothing_says_so(load, model):
    model.script += [search("weather"), say("done")]
    async with load() as runtime:
        await runtime.run("a", "Go.")
    assert "No tool matches" in last_message(model) and shown(model.requests[0]) == shown(model.requests[1])


@pytest.mark.parametrize(("limit", "count"), [(82, 82), (81, 3)])
async def test_it_starts_past_max_tools(load, model, limit, count):
    model.script += [say("done")]
    async with load(f"execution: {{max_tools: {limit}}}") as runtime:
        await runtime.run("a", "Go.")
    assert len(shown(model.requests[0])) == count


async def test_the_tools_that_were_used_longest_ago_make_room(load, model):
    model.script += [
        search("list orders"),
        search("create thing 1"),
        call("crm_listOrders"),
        search("coupon"),
        say("done"),
    ]
    async with load("execution: {max_tools: 10}") as runtime:
        await runtime.run("a", "Go.")
    assert [len(shown(request)) for request in model.requests] == [3, 8, 10, 10, 10]
    assert "crm_listOrders" not in shown(model.requests[2])
    assert {"crm_listOrders", "crm_listCoupons"} <= {*shown(model.requests[-1])}


async def test_it_finds_only_the_agents_tools_and_a_guess_is_held_to_the_permissions(load, model, api):
    model.script += [
        search("create order"),
        together(call("crm_createOrder"), call("crm_listCoupons")),
        say("done"),
    ]
    rules = "permissions: [{tool: crm.listCoupons, then: deny}], execution: {max_tools: 10}"
    async with load(rules, tools="'crm.list*'") as runtime:
        await runtime.run("a", "Go.")
    *_, unknown, denied = (message["content"] for message in model.requests[-1]["messages"])
    assert "there is no tool" in unknown and "denied" in denied and not api.seen
    assert "create" not in str(shown(model.requests[-1]))


async def test_what_was_found_holds_across_resume_fork_and_replay(load, model, api, other, spec):
    model.script += [search("create order"), call("crm_createOrder"), call("crm_listThing7s"), say("done")]
    rules = "permissions: [{tool: '*', if: 'not read_only and \"crm.createOrder\" in called', then: deny}]"
    async with load(rules, spec) as runtime:
        (item,) = (await runtime.run("a", "Go.", run_id="r")).pending
        assert not await differences(runtime, "r")
    async with load(rules, spec) as runtime:
        assert (await runtime.resume("r", approvals={item.id: True})).answer == "done"
        assert shown(model.requests[1]) == shown(model.requests[2]) and len(api.seen) == 2
        for step in (0, 1):
            model.script += [say("forked")]
            await runtime.fork("r", step, new_run_id=f"f{step}")
            assert shown(model.requests[-1]) == shown(model.requests[step])
        requests = len(other.seen)
        assert [await differences(runtime, run_id) for run_id in ("r", "f0", "f1")] == [[]] * 3
        assert len(other.seen) == requests
        offers = [event for event in await runtime.events("r") if event.type == "tools_offered"]
        assert [bool(offer.hidden) for offer in offers] == [spec != "spec.json", False, False]


async def test_a_hidden_tool_that_is_called_by_name_still_needs_approval(load, model, api, spec):
    model.script += [call("crm_createOrder")]
    async with load(spec=spec) as runtime:
        assert (await runtime.run("a", "Go.", run_id="r")).status == "waiting" and not api.seen
        assert not await differences(runtime, "r")


async def test_a_replay_notices_a_found_tool_that_is_gone(load, model):
    model.script += [search("crm_listOrders"), say("done")]
    async with load() as runtime:
        await runtime.run("a", "Go.", run_id="r")
    Path("spec.json").write_text(json.dumps(SPEC).replace("listOrders", "findOrders"))
    async with load() as runtime:
        assert await differences(runtime, "r") == ["crm_listOrders is gone"]


async def test_single_tools_are_searched_too_and_one_may_be_called_search_tools(config, runtime, model):
    def named(name):
        def tool():
            return ["a", "list"]

        tool.__name__ = tool.__qualname__ = name
        return tool

    tools = [named(name) for name in ("search_tools", *(f"tool_{n}" for n in range(9)))]
    config.agents["a"] = {"base_class": "ToolCallingAgent", "tools": tools, "execution": {"max_tools": 8}}
    model.script += [call("search_tools_2", query="search"), call("search_tools"), say("done")]
    assert (await runtime.run("a", "Go.")).answer == "done" and last_message(model) == '["a","list"]'
    assert shown(model.requests[-1]) == ["final_answer", "search_tools_2", "search_tools"]
