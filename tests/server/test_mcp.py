"""`sgr mcp`, through the real MCP client."""

import contextlib
import sys

import httpx2
import mcp
import pytest
from mcp.client.streamable_http import streamable_http_client

from sgr_core import AgentDefinition
from sgr_core.server.mcp_app import mcp_app
from sgr_core.server.service import Service
from sgr_core.testing import call, error, say
from tests.server.serving import key, serving


@pytest.fixture
async def url(runtime, shop):
    async with serving(mcp_app(Service(runtime))) as url:
        yield f"{url}/mcp"


@contextlib.asynccontextmanager
async def connected(url, name="admin"):
    async with (
        httpx2.AsyncClient(headers=key(name), timeout=None) as http,
        mcp.Client(streamable_http_client(url, http_client=http)) as client,
    ):
        yield client


async def test_over_stdio_a_tool_that_prints_does_not_break_the_protocol(project, model, folder):
    tools = 'print("loading")\ndef noisy() -> str:\n    "Print."\n    print("hello")\n    return "printed"\n'
    project(
        tools_py=tools,
        agents_yaml="agents: {shop: {description: Helps., tools: [{name: n, base_class: tools.noisy}]}}",
    )
    model.script += [lambda request: say("Done.") if "printed" in str(request) else call("n")]
    command = mcp.StdioServerParameters(command=sys.executable, args=["-m", "sgr_core", "mcp"], cwd=folder)
    async with mcp.Client(command) as client:
        (tool,) = (await client.list_tools()).tools
        assert (tool.name, tool.description, tool.input_schema["required"]) == ("shop", "Helps.", ["prompt"])
        result = await client.call_tool("shop", {"prompt": "Go"})
    assert (result.content[0].text, result.is_error) == ("Done.", False)


async def test_a_call_reports_its_steps_and_its_result(url, model):
    steps = []

    async def note(progress, total, message):
        steps.append(message)

    model.script += [call("lookup", order="A17"), say("Shipped.")]
    async with connected(url) as client:
        result = await client.call_tool("shop", {"prompt": "Where is A17?"}, progress_callback=note)
    assert (result.content[0].text, result.structured_content["usage"]["total_tokens"]) == ("Shipped.", 240)
    assert 'call: lookup(order="A17")' in steps


async def test_the_caller_can_answer_a_question_but_not_approve(url, model, shop, runtime):
    model.script += [
        call("clarification", questions=["Which?"]),
        call("refund", order="A17"),
        say("Refunded."),
    ]
    async with connected(url) as client:
        asked = await client.call_tool("shop", {"prompt": "Refund it"})
        run_id = asked.structured_content["run_id"]
        assert "Which?" in asked.content[0].text and run_id in asked.content[0].text
        for prompt in ("A17", "yes"):
            waiting = await client.call_tool("shop", {"prompt": prompt, "run_id": run_id})
            assert "A person has to decide" in waiting.content[0].text and shop.refunds == []
        await runtime.resume(run_id, approvals={waiting.structured_content["pending"][0]["id"]: True})
        assert (await client.call_tool("shop", {"prompt": "", "run_id": run_id})).content[
            0
        ].text == "Refunded."


async def test_failures_and_mistakes_are_error_results(url, model):
    model.script += [error(401, "bad key")]
    cases = [
        ("shop", {"prompt": "Go"}, "bad key"),
        ("shop", {}, "prompt"),
    ]
    async with connected(url) as client:
        for tool, arguments, told in cases:
            result = await client.call_tool(tool, arguments)
            assert result.is_error and told in result.content[0].text
        with pytest.raises(mcp.MCPError, match="did you mean 'shop'"):  # as the specification asks
            await client.call_tool("shopp", {"prompt": "Go"})


async def test_any_agents_name_gives_a_tool_of_its_own(url, config):
    config.agents.update({name: AgentDefinition(name) for name in ("a b", "a_b")})
    async with connected(url) as client:
        assert len({tool.name for tool in (await client.list_tools()).tools if " " not in tool.name}) == 3


async def test_keys_and_owners_hold(url, model, keys):
    model.script += [say("For acme.")]
    async with httpx2.AsyncClient() as http:
        assert (await http.post(url, json={})).status_code == 401
    async with connected(url, "acme") as client:
        run_id = (await client.call_tool("shop", {"prompt": "Go"})).structured_content["run_id"]
    for name, more, told in (("zeta", {"run_id": run_id}, "no run"), ("viewer", {}, "may not")):
        async with connected(url, name) as client:
            assert told in (await client.call_tool("shop", {"prompt": "Go"} | more)).content[0].text


async def test_a_new_prompt_for_a_finished_run_is_not_passed_off_as_answered(url, model):
    model.script += [say("Shipped.")]
    async with connected(url) as client:
        run_id = (await client.call_tool("shop", {"prompt": "Where is A17?"})).structured_content["run_id"]
        again = await client.call_tool("shop", {"prompt": "And B2?", "run_id": run_id})
    assert "the earlier task" in again.content[0].text and len(model.requests) == 1
