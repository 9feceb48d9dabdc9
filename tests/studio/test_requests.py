"""The request that Studio shows for a step is the one that the model's server received."""

import re
import sys
from pathlib import Path

import pytest

import sgr_agent_core
from sgr_core import AgentDefinition
from sgr_core.testing import Reply, call, error, say, together
from tests.studio.reading import links, page, words
from tests.support import EVERY_API, STRATEGIES
from tests.wire.frames import assert_valid, piece, stream

LOOKUP = call("lookup", order="A1")
SECRETIVE = """
agents:
  a:
    llm: {extra_body: {auth_token: body-secret, seed: 7}}
    prompts: {system_prompt_str: "Say ${DOOR_PASSWORD} at the door."}
"""
MCP_SERVER = """
from pathlib import Path
from mcp.server.mcpserver import MCPServer
with Path("starts").open("a") as starts:
    starts.write("x")
server = MCPServer("stock")
@server.tool()
def in_stock(item: str, sizes: list[int] | None = None) -> str:
    '''Whether an item is in stock.'''
    return "yes"
server.run()
"""


async def rebuilt(http, run_id):
    """Every request that the run's page links to, its children's too."""
    addresses = links(await page(http, f"/runs/{run_id}"), "View request")
    return [(await http.get(address, params={"raw": "true"})).json() for address in addresses]


@pytest.mark.parametrize("strategy", STRATEGIES)
async def test_for_every_strategy(strategy, runtime, config, model, http, desk):
    config.search.tavily_api_key, config.search.tavily_api_base_url = "none", model.url
    config.agents["a"] = AgentDefinition(
        "a",
        base_class=strategy,
        tools=desk.tools,
        execution={"max_iterations": 4},
        prompts={"system_prompt_str": "For {context.org}, on {current_date}."},
    )
    options = {"thread_id": "t", "context": {"org": "Acme"}}
    model.script += [say("Hello")]
    await runtime.run("a", "Hi", **options)
    model.requests.clear()
    model.script += [together(LOOKUP, call("lookup", order="missing")), call("nothing"), LOOKUP, say("Done")]
    assert (await runtime.run("a", "Where?", run_id="r", temperature=0.9, **options)).answer == "Done"
    sent = list(model.requests)
    assert "last step" in str(sent[-1]) and "Hello" in str(sent[0])
    assert await rebuilt(http, "r") == sent == model.requests


@pytest.mark.parametrize("strategy", ["SGRAgent", "ToolCallingAgent"])
async def test_after_retries_a_fallback_and_compactions(strategy, runtime, config, model, http, desk):
    llm, limits = {"max_retries": 1, "fallbacks": ["mistral-small"]}, {"max_context_chars": 5000}
    config.agents["a"] = AgentDefinition(
        "a", base_class=strategy, tools=desk.tools, llm=llm, execution=limits
    )
    long = [call("lookup", order=letter * 900) for letter in "abcde"]
    model.script += [
        *long[:2],
        error(503),
        error(503),
        *long[2:],
        error(400, "prompt is too long"),
        say("Done"),
    ]
    assert (await runtime.run("a", "Go", run_id="r")).answer == "Done"
    sent = [*model.requests[:-2], model.requests[-1]]  # the one that was too long has no row
    assert {request["model"] for request in sent} == {"scripted", "mistral-small"}
    assert (await page(http, "/runs/r")).count(">Compacted<") >= 2
    assert await rebuilt(http, "r") == sent


async def test_after_many_compactions_with_call_ids_that_come_again(runtime, config, model, http):
    def read(page: int) -> str:
        return f"<page {page}>" + "w" * 1500

    limits = {"max_context_chars": 8000, "max_iterations": 99}
    config.agents["a"] = AgentDefinition("a", base_class="ToolCallingAgent", tools=[read], execution=limits)
    ids = [f"id{n % 17}" if n % 5 else "c00004001" for n in range(40)]
    model.script += [Reply(frames=stream(piece("read", f'{{"page": {n}}}', id=ids[n]))) for n in range(40)]
    model.script.append(say("Done"))
    assert (await runtime.run("a", "Go", run_id="r")).answer == "Done"
    assert "earliest steps" in str(model.requests[-1])
    for newest, request in enumerate(model.requests[1:]):
        assert_valid(request["messages"])
        results = [message for message in request["messages"] if message["role"] == "tool"]
        pages = [int(re.match(r"<page (\d+)>", each["content"])[1]) for each in results]
        assert pages == list(range(pages[0], newest + 1))
        assert len({each["tool_call_id"] for each in results}) == len(results)
    assert await rebuilt(http, "r") == model.requests


async def test_for_a_small_model_a_child_and_a_typed_answer(runtime, config, model, http):
    config.agents["clerk"].execution.small_model = True
    config.agents["desk"].output = {"type": "object", "properties": {"n": {"type": "integer"}}}
    model.script += [call("agent_clerk", task="Find A1"), LOOKUP, say("A1 has shipped"), say({"n": 1})]
    assert (await runtime.run("desk", "Go", run_id="r")).output == {"n": 1}
    assert await rebuilt(http, "r") == model.requests
    config.agents.clear()
    assert await rebuilt(http, "r") == model.requests


async def test_after_the_definition_changed_or_went(runtime, config, model, http):
    model.script += [LOOKUP, say("Done")]
    await runtime.run("desk", "Go", run_id="r")

    def lookup(number: int) -> str:
        """Something else."""

    config.agents["desk"] = AgentDefinition(
        "desk", base_class="IronAgent", tools=[lookup], llm={"model": "new"}
    )
    assert await rebuilt(http, "r") == model.requests
    del config.agents["desk"]
    assert await rebuilt(http, "r") == model.requests


async def test_with_an_older_programs_hook(runtime, config, model, http, desk):
    class Noting(sgr_agent_core.SGRAgent):
        async def _prepare_context(self):
            note = {"role": "user", "content": f"This is step {self._context.iteration}."}
            return [*await super()._prepare_context(), note]

    config.agents["a"] = AgentDefinition("a", base_class=Noting, tools=desk.tools)
    model.script += [LOOKUP, say("Done")]
    await runtime.run("a", "Go", run_id="r")
    assert "This is step 2." in str(model.requests[1])
    assert await rebuilt(http, "r") == model.requests


async def test_mcp_tools_come_from_the_record(runtime, config, model, http, folder):
    (folder / "stock.py").write_text(MCP_SERVER)
    servers = {"stock": {"command": sys.executable, "args": ["stock.py"]}}
    config.agents["a"] = AgentDefinition("a", base_class="ToolCallingAgent", mcp={"mcpServers": servers})
    assert "after its first run" in await page(http, "/agents/a")
    assert not (folder / "starts").exists()
    model.script += [call("in_stock", item="tent"), say("Yes")]
    assert (await runtime.run("a", "Go", run_id="r")).answer == "Yes"
    assert "in_stock MCP: stock Whether an item is in stock." in words(await page(http, "/agents/a"))
    del config.agents["a"]
    assert await rebuilt(http, "r") == model.requests
    assert (folder / "starts").read_text() == "x"


async def test_a_forks_copied_steps_show_what_the_original_sent(runtime, model, http):
    model.script += [LOOKUP, say("One"), say("Two")]
    await runtime.run("desk", "Go", run_id="r")
    forked = await runtime.fork("r", 1, model="other")
    assert await rebuilt(http, forked.run_id) == [model.requests[0], model.requests[2]]


async def test_a_failed_run_shows_the_request_that_failed(runtime, model, http):
    model.script += [LOOKUP, error(400, "bad request")]
    assert (await runtime.run("desk", "Go", run_id="r")).status == "failed"
    assert await rebuilt(http, "r") == model.requests
    for seq in (-1, 1, 2, 99):
        assert "follows no request" in await page(http, f"/runs/r/requests/{seq}", 404)


async def test_secrets_in_a_request_are_masked(runtime, config, model, http, monkeypatch):
    monkeypatch.setenv("DOOR_PASSWORD", "open-sesame")
    Path("agents.yaml").write_text(SECRETIVE)
    config.definitions_from_yaml("agents.yaml")
    model.script += [say("Done")]
    await runtime.run("a", "Go", run_id="r")
    assert "body-secret" in str(model.requests) and "open-sesame" in str(model.requests)
    (body,) = await rebuilt(http, "r")
    assert (body["auth_token"], body["seed"]) == ("***", 7)
    shown = await page(http, "/runs/r/requests/3")
    assert "Say ${DOOR_PASSWORD} at the door." in shown
    assert "open-sesame" not in shown + str(body) and "body-secret" not in shown


@EVERY_API
async def test_for_every_api(runtime, config, model, http, desk):
    config.agents["a"] = AgentDefinition("a", base_class="ToolCallingAgent", tools=desk.tools)
    model.script += [Reply(LOOKUP.calls, thinking="Look it up."), say("Shipped.")]
    await runtime.run("a", "Where is A1?", run_id="r")
    assert await rebuilt(http, "r") == model.bodies
    shown = (await http.get(links(await page(http, "/runs/r"), "View request")[-1])).text
    assert all(text in shown for text in ("helpful assistant", "Where is A1?", "A1 has shipped"))
