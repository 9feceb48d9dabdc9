"""Which code a name stands for, and which kwargs it gets."""

import json

import pytest

from sgr_core import BaseTool, Config, ConfigError, NotFound, Runtime, ToolRegistry, UsageError
from sgr_core.testing import call, say
from tests.config.support import explained, write
from tests.support import last_message

TOOLS = """
from pydantic import BaseModel
from sgr_core import BaseTool

def show(a: str = "", b: str = "", c: str = "") -> str:
    return f"{a}|{b}|{c}"

class Limits(BaseModel):
    size: int = 0
    country: str = ""

class RefundTool(BaseTool):
    config_model = Limits

    def __call__(self, context, config, **kwargs):
        return kwargs

def pick_model(context):
    return f"model-of-{context['org']}"

def pick_prompt(context):
    return f"Serve {context['org']} {{today}}."

def pick_tools(context):
    return ["show"] if context["org"] == "acme" else []

def fail(context):
    raise KeyError("org")
"""


@pytest.fixture
def define(config):
    write("tools.py", TOOLS)
    return lambda text: config.definitions_from_yaml(write("agents.yaml", text))


async def result_of(runtime, model, tool, agent="a", **options):
    model.script += [call(tool), say("done")]
    assert (await runtime.run(agent, "Go", **options)).status == "completed"
    return last_message(model)


def offered(model):
    return [tool["function"]["name"] for tool in model.requests[-1]["tools"]]


@pytest.mark.parametrize("entry", ["{name: show, b: own}", "{show: {b: own}}", "show, {show: {b: own}}"])
async def test_an_agents_kwargs_override_the_shared_ones(define, runtime, model, entry):
    define(
        f"tools: {{show: {{base_class: tools.show, a: shared, b: shared}}}}\nagents: {{a: {{tools: [{entry}]}}}}"
    )
    assert "shared|own|" in await result_of(runtime, model, "show")


async def test_kwargs_get_the_types_that_the_tool_declares(define, runtime, model, monkeypatch):
    monkeypatch.setenv("SIZE", "5")
    define("""
        tools:
          show: {base_class: tools.show, a: no, b: 1.10}
          refund: {base_class: tools.RefundTool, size: "${SIZE}", country: NO}
        agents: {a: {base_class: ToolCallingAgent, tools: [show, refund]}}
    """)
    assert await result_of(runtime, model, "show") == "no|1.10|"
    assert json.loads(await result_of(runtime, model, "refund")) == {"size": 5, "country": "NO"}


def test_a_search_tools_kwargs_stand_on_the_search_section():
    write(
        "config.yaml",
        "search: {max_results: 1, content_limit: 50}\ntools:\n  web_search_tool: {max_searches: 6}",
    )
    write(
        "agents.yaml",
        """
        agents:
          a:
            base_class: ResearchSGRAgent
            execution: {max_searches: 2}
          b:
            tools: [{web_search: {max_results: 9, max_searches: 0}}]
        """,
    )
    a, b = explained("a"), explained("b")
    assert a["tools.extract_page_content_tool.content_limit"]["origin"] == "config.yaml:1"
    assert a["tools.web_search_tool.max_searches"]["value"] == 6
    assert a["tools.web_search_tool.max_searches"]["overrode"][0] == {"value": 2, "origin": "agents.yaml:4"}
    assert [b[f"tools.web_search.{key}"]["value"] for key in ("max_results", "max_searches")] == [9, 0]


@pytest.mark.parametrize(
    "agent",
    [
        "tools: [web_search_tool], search: {max_searches: 0}",
        "tools: [web_search_tool], execution: {max_searches: 0}",
        "tools: [{name: web_search_tool, max_searches: 0}]",
        "base_class: ResearchSGRAgent, execution: {max_searches: 0}",
    ],
)
async def test_max_searches_holds_from_each_of_its_places(define, config, runtime, model, agent):
    config.search.tavily_api_base_url = model.url
    define(f"agents: {{a: {{{agent}}}}}")
    model.script += [call("web_search", query="x"), say("done")]
    await runtime.run("a", "Go")
    assert "max_searches" in last_message(model)


@pytest.mark.parametrize("name", ["refund", "refund_tool", "RefundTool", "refundtool"])
async def test_no_spelling_of_a_tool_escapes_its_policy(define, runtime, model, name):
    define(f"""
        tools: {{refund: {{base_class: tools.RefundTool, policy: {{approval: required}}}}}}
        agents: {{a: {{tools: [{name}]}}}}
    """)
    model.script += [call("refund")]
    assert (await runtime.run("a", "Go")).status == "waiting"


async def test_a_tool_that_the_strategy_adds_takes_its_shared_entry(define, config, runtime, model):
    define("tools: {final_answer_tool: {policy: {approval: required}}}\nagents: {a: }")
    model.script += [say("done")]
    result = await runtime.run("a", "Go")
    assert result.status == "waiting"
    assert "added_tools" not in (await runtime.events(result.run_id))[0].definition


async def test_the_tools_section_comes_before_the_registry(define, runtime, model):
    define("tools: {clock: {base_class: tools.show, a: mine}}\nagents: {a: {tools: [clock]}}")
    assert "mine||" in await result_of(runtime, model, "clock")


async def test_a_name_finds_a_class_in_a_module_that_another_definition_names(define, runtime, model):
    define("tools: {show: {base_class: tools.show}}\nagents: {a: {tools: [{refund_tool: {size: 3}}]}}")
    assert "3" in await result_of(runtime, model, "refund")


async def test_names_that_differ_by_the_word_tool_can_be_two_tools(config, runtime, model):
    class Find(BaseTool):
        def __call__(self, context, config): ...

    class FindTool(Find): ...

    ToolRegistry.register(lambda: "hi", name="greet")
    assert [ToolRegistry.get(name) for name in ("find", "Find", "find_tool")] == [Find, Find, FindTool]
    config.agents["a"] = {"base_class": "ToolCallingAgent", "tools": ["find", "find_tool", "greet"]}
    assert await result_of(runtime, model, "greet") == "hi"
    assert offered(model)[:3] == ["find", "findtool", "greet"]


def test_two_functions_of_one_name_are_refused(config):
    with pytest.raises(ConfigError, match="two different tools are called '<lambda>'"):
        config.agents["a"] = {"tools": [lambda: 1, lambda: 2]}


SHOP = """
from __future__ import annotations
import helpers
from helpers import Size
from sgr_core import BaseTool

class Where(BaseTool):
    size: Size = "{0}"

    def __call__(self, context, config):
        return f"{{helpers.NAME}} {{self.size}}"
"""


async def test_two_folders_may_each_have_a_tools_py(config, runtime, model):
    for name in ("north", "south"):
        write(f"{name}/tools.py", SHOP.format(name))
        write(f"{name}/helpers.py", f"from typing import Literal\nNAME = {name!r}\nSize = Literal[{name!r}]")
        text = f"agents: {{{name}: {{tools: [{{where: {{base_class: tools.Where}}}}]}}}}"
        config.definitions_from_yaml(write(f"{name}/agents.yaml", text))
    for name in ("north", "south", "north"):
        model.script += [call("where", size=name), say("done")]
        await runtime.run(name, "Go")
        assert f"{name} {name}" in last_message(model)


async def test_an_edited_list_still_finds_code_beside_its_yaml(config, runtime, model):
    write("sub/extras.py", TOOLS)
    config.definitions_from_yaml(
        write("sub/a.yaml", "agents: {a: {tools: [{show: {base_class: extras.show}}]}}")
    )
    config.agents["a"].tools.append("clock")
    assert "||" in await result_of(runtime, model, "show")


async def test_definitions_change_while_the_program_runs(define, config, runtime, model):
    define("tools: {show: {base_class: tools.show, a: one}}\nagents: {a: {tools: [show]}, b: }")
    assert "one||" in await result_of(runtime, model, "show")
    config.tools["show"].a = "two"
    config.llm.model = "newer"
    assert "two||" in await result_of(runtime, model, "show")
    assert model.requests[-1]["model"] == "newer"
    config.agents["c"] = config.agents.pop("a")
    assert "two||" in await result_of(runtime, model, "show", agent="c")
    with pytest.raises(NotFound):
        await runtime.run("a", "Go")


async def test_a_class_that_is_defined_anew_is_used(config, runtime, model):
    config.agents["a"] = {"tools": ["version"]}
    for text in ("first", "second"):

        class Version(BaseTool):
            def __call__(self, context, config, text=text):
                return text

        assert text in await result_of(runtime, model, "version")


async def test_a_mended_module_and_an_edited_prompt_are_seen(config, runtime, model):
    write("prompt.txt", "First.")
    write("late.py", "import not_installed")
    config.agents["a"] = {"tools": ["late.show"], "prompts": {"system_prompt_file": "prompt.txt"}}
    with pytest.raises(ConfigError, match="not_installed"):
        await runtime.run("a", "Go")
    write("late.py", TOOLS)
    write("prompt.txt", "Second.")
    assert "||" in await result_of(runtime, model, "show")
    assert model.requests[-1]["messages"][0]["content"].startswith("Second.")


async def test_two_runtimes_keep_their_own_configs(model):
    for name in ("one", "two"):
        model.script += [say("done")]
        async with Runtime(Config(llm=model.llm | {"model": name}, storage={"url": "memory"})) as runtime:
            await runtime.run("assistant", "Go")
    assert [request["model"] for request in model.requests] == ["one", "two"]


async def test_the_model_prompt_and_tools_can_be_functions(define, runtime, model):
    define("""
        tools: {show: {base_class: tools.show, a: shared}}
        agents:
          a:
            base_class: ToolCallingAgent
            llm: {model: {function: tools.pick_model}}
            prompts: {system_prompt_str: {function: tools.pick_prompt}}
            tools: {function: tools.pick_tools}
          b: {llm: {model: {function: tools.fail}}}
    """)
    assert await result_of(runtime, model, "show", context={"org": "acme"}) == "shared||"
    assert model.requests[-1]["model"] == "model-of-acme"
    assert model.requests[-1]["messages"][0]["content"].startswith("Serve acme {today}.")
    model.script += [say("done")]
    await runtime.run("a", "Go", context={"org": "other"}, model="chosen")
    assert (model.requests[-1]["model"], offered(model)) == ("chosen", ["final_answer"])
    with pytest.raises(UsageError, match=r"agents\.yaml:8.*KeyError"):
        await runtime.run("b", "Go")
