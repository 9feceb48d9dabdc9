"""Schemas and names as servers really write them."""

import json

import pytest

from sgr_core.testing import call, say
from tests.mcp_client.servers import define, effects, offered, offering
from tests.support import last_message


def taking(name, **fields):
    return {"name": name, "inputSchema": {"type": "object", "properties": fields}}


@pytest.mark.parametrize("strategy", ["ToolCallingAgent", "SGRAgent"])
async def test_an_argument_can_be_left_out_or_null(runtime, config, model, told, strategy):
    due = {"type": ["string", "null"]}
    size = {"anyOf": [{"type": "integer"}, {"type": "null"}], "default": None}
    inner = {"type": "object", "properties": {"due": due}}
    define(config, offering(taking("edit", due=due, size=size, inner=inner)), base_class=strategy)
    said = await told(call("edit", due="(omit)", size="(omit)", inner={"due": "(omit)"}))
    assert '{"edit": {"inner": {}}}' in said
    assert json.dumps(model.requests[0]).count('"enum": ["(omit)"]') == 3
    assert '{"edit": {"due": null, "size": null}}' in await told(
        call("edit", due=None, size=None, inner=None)
    )


async def test_patterns_in_javascript_and_python(runtime, config, model, told):
    cases = [
        (r"^\p{L}+$", "Ёж", "E1"),
        (r"^(?<year>\d{4})-\k<year>$", "2026-2026", "2026-2027"),
        (r"^\u{1F600}$", "😀", "x"),
        (r"^[\w-.]+$", "a-b.c", "a b"),
        (r"^[^]{2}$", "a\n", "abc"),
        (r"^(?P<word>\w+)\Z", "Ёж", "a b"),
    ]
    tools = [taking(f"t{n}", a={"type": "string", "pattern": case[0]}) for n, case in enumerate(cases)]
    define(config, offering(*tools))
    for position, (_, good, bad) in enumerate(cases):
        assert json.loads(await told(call(f"t{position}", a=good))) == {f"t{position}": {"a": good}}
        assert "does not match" in await told(call(f"t{position}", a=bad))
    sent = model.requests[-1]["tools"][1]["function"]["parameters"]["properties"]["a"]
    assert "pattern" not in json.dumps(sent) and r"\p{L}" in sent["description"]


async def test_a_bad_schema_costs_at_most_its_own_tool(runtime, config, model, told, caplog):
    mendable = [
        {},
        None,
        {"properties": {"a": {"type": "int"}}},
        {"properties": {"a": {"$ref": "#/nowhere"}}},
        {"properties": {"a": {"type": "string", "pattern": "("}}},
        {"properties": {"a": {"type": "string", "required": True, "minLength": "3"}}},
        {"$schema": "no-such-draft", "properties": {"a": True}},
        {"properties": {"a": {"type": [], "enum": 5}}},
    ]
    broken = ["text", {"type": "array"}, {"properties": 5}, {"required": "a"}]
    tools = [{"name": f"t{n}", "inputSchema": schema} for n, schema in enumerate([*mendable, *broken])]
    define(config, offering({"description": "It has no name."}, *tools))
    for position in range(len(mendable)):
        assert json.loads(await told(call(f"t{position}", a="x"))) == {f"t{position}": {"a": "x"}}
    assert "t8" not in offered(model) and "the tool t8 of the MCP server 'shop' is left out" in caplog.text


async def test_a_tool_that_needs_a_task_is_left_out(runtime, config, model, told, caplog):
    define(
        config,
        offering(*({"name": how, "execution": {"taskSupport": how}} for how in ("required", "optional"))),
    )
    await told(call("optional"))
    assert "required" not in offered(model) and "only be called as a task" in caplog.text


async def test_alike_names_all_survive(runtime, config, model, told):
    names = ["stock.get", "stock_get", "stock/get", "stock get", "x" * 70, "x" * 71, "да", "ад"]
    define(config, offering(*({"name": name} for name in names)))
    await told(call("stock_get"))
    assert [next(iter(json.loads(await told(call(shown))))) for shown in offered(model)[1:]] == names


async def test_an_approval_does_not_pass_to_a_tool_that_takes_over_the_name(runtime, config, model):
    tools, policy = [{"name": "stock.get"}, {"name": "stock_get"}], {"policy": {"approval": "required"}}
    define(config, offering(*tools) | policy)
    model.script += [call("stock_get"), call("stock_get"), say("DONE")]
    result = await runtime.run("a", "Go.", run_id="r")
    result = await runtime.resume("r", approvals={result.pending[0].id: True})
    await runtime.aclose()
    offering(*reversed(tools))
    await runtime.resume("r", approvals={result.pending[0].id: True})
    assert effects() == ["stock.get"] and "is gone" in last_message(model)


@pytest.mark.parametrize("tools", [[], ["shop.*"], ["shop.w*"], ["shop.write"], {"function": "pick"}])
@pytest.mark.parametrize("key", ["shop.write", "shop.w*", "*.write"])
async def test_a_top_level_policy_holds_however_the_tool_is_reached(runtime, config, model, tools, key):
    config.tools[key] = {"policy": {"approval": "required"}}
    picked = (lambda context: ["shop.*"]) if "function" in tools else tools
    define(config, offering({"name": "write"}, {"name": "read"}), tools=picked)
    model.script.append(call("write"))
    assert [item.kind for item in (await runtime.run("a", "Go.")).pending] == ["approval"]


async def test_a_top_level_policy_holds_in_a_workflow_and_a_misspelt_one_stops_the_run(
    runtime, config, model
):
    config.mcp = {"mcpServers": {"shop": offering({"name": "write"})}}
    config.tools["shop.w*"] = {"policy": {"approval": "required"}}
    config.workflows["steps"] = {"steps": [{"id": "a", "tool": "shop.write"}]}

    async def code(flow, input):
        return await flow.tool("a", "shop.write")

    config.workflows["code"] = {"function": code}
    for name in ("steps", "code"):
        assert [item.kind for item in (await runtime.run_workflow(name)).pending] == ["approval"]
    config.tools["shop.wirte"] = {"policy": {"approval": "required"}}
    config.agents["a"] = {}
    assert "did you mean 'write'?" in (await runtime.run("a", "Go.")).error and not model.requests


async def test_a_guard_gets_the_same_id_when_a_server_is_added(runtime, config, told):
    seen, server = [], offering({"name": "write"})

    def guard(tool, tool_id):
        seen.append((tool, tool_id))

    define(config, server, guard=guard)
    await told(call("write"))
    config.agents["a"].mcp = {"mcpServers": {"shop": server, "depot": server}}
    await told(call("shop_write"))
    assert seen == [("write", "shop.write"), ("shop_write", "shop.write")]
