"""Programs as users of sgr-agent-core wrote them."""

import asyncio
import importlib
import json
import subprocess
import sys
from pathlib import Path

import pytest
from openai import AsyncAzureOpenAI, AsyncOpenAI, OpenAI
from pydantic import BaseModel

import sgr_agent_core as old
from sgr_agent_core import AgentDefinition, AgentFactory, AgentStatesEnum, BaseTool, GlobalConfig
from sgr_core import ConfigError, Conflict, UsageError
from sgr_core.testing import Reply, call, error, say
from tests.support import PATIENCE, STRATEGIES, eventually, last_message

TASK = [{"role": "user", "content": "Go."}]
ASK = call("clarification", reasoning="r", unclear_terms=["it"], assumptions=["a", "b"], questions=["Which?"])


class NoteSettings(BaseModel):
    prefix: str = ""


class Note(BaseTool):
    """Note a word."""

    config_model = NoteSettings
    word: str

    async def __call__(self, context, config, **kwargs):
        context.custom_context = context.custom_context or {}
        context.custom_context.setdefault("words", []).append(NoteSettings(**kwargs).prefix + self.word)
        context.sources[self.word] = old.SourceData(number=len(context.sources) + 1, title="T", url=self.word)
        return f"{config.llm.model} has {context.custom_context['words']}"


class Finish(BaseTool):
    """End the run."""

    async def __call__(self, context, config, **_):
        context.state, context.execution_result = AgentStatesEnum.COMPLETED, "by my tool"
        return "ignored"


@pytest.fixture
def create(model):
    GlobalConfig().llm = model.llm

    def made(**settings):
        definition = AgentDefinition(
            name="probe", **{"tools": [Note, Finish, "clarification_tool"]} | settings
        )
        return AgentFactory.create(definition, TASK)

    return made


def waits(agent):
    return eventually(lambda: agent._context.state == AgentStatesEnum.WAITING_FOR_CLARIFICATION)


@pytest.mark.parametrize("strategy", STRATEGIES)
async def test_custom_tools_run_unchanged(create, model, strategy):
    agent = await create(base_class=strategy, tools=[{"name": Note, "prefix": "#"}, Finish])
    assert isinstance(agent, getattr(old, strategy)) and agent.get_tool_config(Note).prefix == "#"
    assert agent.id.startswith("probe_") and agent._context.state == "inited"
    model.script += [call("note", word="a"), call("finish")]
    assert await agent.execute() == "by my tool"
    assert (agent._context.state, agent._context.custom_context) == ("completed", {"words": ["#a"]})
    assert list(agent._context.sources) == ["a"] and "scripted has ['#a']" in json.dumps(agent.conversation)
    assert "note" in [step.get("tool_name") for step in agent.log]
    assert len(list(Path("logs").glob(f"*{agent.id}*"))) == 1
    assert await agent.execute() == "by my tool" and not model.script


async def test_a_clarification_keeps_the_custom_context_and_splits_the_stream(create, model):
    agent = await create()
    agent._context.custom_context = held = {"words": ["given"], "lock": asyncio.Lock()}
    model.script += [call("note", word="a"), ASK, ASK, call("note", word="b"), say("DONE")]
    running = asyncio.create_task(agent.execute())
    for answer in ("The red one.", "The big one."):
        chunks = [chunk async for chunk in agent.streaming_generator.stream()]
        assert "Which?" in "".join(chunks) and chunks[-1].endswith("data: [DONE]\n\n")
        await waits(agent)
        await agent.provide_clarification([{"role": "user", "content": answer}])
    assert "DONE" in "".join([chunk async for chunk in agent.streaming_generator.stream()][:-1])
    assert await running == "DONE" and "The red one." in json.dumps(model.requests[-1])
    assert agent._context.custom_context is held and held["words"] == ["given", "a", "b"]
    assert agent._context.clarifications_used == 2
    assert [chunk async for chunk in agent.streaming_generator.stream()] == []


async def test_a_clarification_that_nobody_asked_for_is_refused(create):
    with pytest.raises(Conflict, match="not waiting"):
        await (await create()).provide_clarification(TASK)


@pytest.mark.parametrize("when", ["before", "starting", "asking the model", "waiting"])
async def test_cancel(create, model, when):
    agent = await create()
    model.script.append(ASK if when == "waiting" else Reply(delay=600))
    running = asyncio.create_task(agent.execute())
    if when == "starting":
        await asyncio.sleep(0)
    elif when != "before":
        await (waits(agent) if when == "waiting" else eventually(lambda: model.requests))
    await agent.cancel()
    assert await asyncio.wait_for(running, PATIENCE) is None and agent._context.state == "cancelled"


async def test_a_failure_is_none_and_is_logged(create, model, caplog):
    agent = await create()
    model.script.append(error(401, "Bad key"))
    assert await agent.execute() is None
    assert agent._context.state == "failed" and "Bad key" in agent._context.execution_result
    assert "Bad key" in caplog.text


async def test_the_object_can_be_changed_before_it_runs(create, model):
    agent = await create(base_class="tool_calling_agent", tools=[{"name": Note, "prefix": "#"}, "clock"])
    agent.toolkit = [tool for tool in agent.toolkit if tool is not old.ClockTool] + [Finish]
    agent.tool_configs["note"]["prefix"] = "@"
    agent.config.llm.temperature = 0.9
    model.script += [call("note", word="a"), say("DONE")]
    assert await agent.execute() == "DONE" and "['@a']" in last_message(model)
    assert {tool["function"]["name"] for tool in model.requests[0]["tools"]} == {
        "note",
        "finish",
        "final_answer",
    }
    assert model.requests[0]["temperature"] == 0.9


@pytest.mark.parametrize("kind", ["OpenAI", "Azure"])
async def test_an_agent_built_by_hand_uses_its_own_client(model, kind):
    paths = []

    async def note(request):
        paths.append(str(request.url))

    if kind == "Azure":
        client = AsyncAzureOpenAI(azure_endpoint=model.url, api_key="own", api_version="1")
    else:
        client = AsyncOpenAI(base_url=model.url, api_key="own", organization="acme")
    client._client.event_hooks["request"].append(note)
    config = old.AgentConfig(
        llm=old.LLMConfig(model="mine", temperature=0.1),
        prompts=old.PromptsConfig(system_prompt_str="Be brief. {available_tools}"),
        execution=old.ExecutionConfig(max_iterations=3),
    )
    agent = old.SGRToolCallingAgent(
        task_messages=TASK,
        openai_client=client,
        agent_config=config,
        toolkit=[Note, old.FinalAnswerTool],
        tool_configs={"note": {"prefix": "#"}},
    )
    model.script += [call("note", word="a"), say("DONE")]
    async with client:
        assert await agent.execute() == "DONE" and "mine has ['#a']" in json.dumps(model.requests[-1])
    assert model.requests[0]["temperature"] == 0.1 and "own" in str(model.headers[0].values())
    assert "/deployments/mine/" in paths[0] if kind == "Azure" else "acme" in model.headers[0].values()


async def test_a_client_that_cannot_serve_is_refused_and_the_stream_ends(model):
    agent = old.SGRAgent(TASK, OpenAI(base_url=model.url, api_key="own"), old.AgentConfig(), [])
    with pytest.raises(UsageError, match="AsyncOpenAI"):
        await agent.execute()
    assert [chunk async for chunk in agent.streaming_generator.stream()] == []


async def test_writing_where_nothing_reads_is_refused(create):
    agent = await create()
    for write in (
        lambda: agent.conversation.append(TASK[0]),
        lambda: agent.log.clear(),
        lambda: setattr(agent, "conversation", []),
    ):
        with pytest.raises(UsageError, match="cannot be changed"):
            write()
    with pytest.raises(AttributeError, match=r"add_chunk is not offered"):
        agent.streaming_generator.add_chunk("x", "1-action")
    with pytest.raises(AttributeError):
        agent._context.mine = 1


@pytest.mark.parametrize(
    "path",
    [
        "base_tool.BaseTool",
        "base_agent.BaseAgent",
        "models.AgentContext",
        "agent_definition.LLMConfig",
        "agent_config.GlobalConfig",
        "stream.OpenAIStreamingGenerator",
        "services.registry.ToolRegistry",
        "tools.web_search_tool.WebSearchTool",
        "agents.sgr_tool_calling_agent.SGRToolCallingAgent",
    ],
)
def test_submodules_import(path):
    module, _, name = f"sgr_agent_core.{path}".rpartition(".")
    assert getattr(importlib.import_module(module), name) is getattr(old, name)


async def test_dotted_paths_resolve(create, model):
    tools = [{"name": "think", "base_class": "sgr_agent_core.tools.reasoning_tool.ReasoningTool"}]
    agent = await create(base_class="sgr_agent_core.agents.iron_agent.IronAgent", tools=tools)
    model.script.append(say("DONE"))
    assert type(agent) is old.IronAgent and await agent.execute() == "DONE"


@pytest.mark.parametrize("name", ["SkillTool", "MCPBaseTool", "BraveSearchTool"])
def test_a_name_that_is_not_offered_says_so(name):
    with pytest.raises(ImportError, match="not offered"):
        getattr(old, name)


async def test_a_feature_that_is_not_offered_says_so(create):
    class Phased(old.SGRAgent, register=False):
        async def _action_phase(self, tool): ...

    class Pushed(old.OpenAIStreamingGenerator):
        def add_chunk(self, chunk, phase_id): ...

    for settings in (
        {"base_class": Phased},
        {"execution": {"streaming_generator": Pushed}},
    ):
        with pytest.raises(ConfigError, match="not offered"):
            await create(**settings)
    with pytest.raises(UsageError, match="not offered"):
        old.SGRAgent(TASK, None, None, [], skills=["a"])


SCRIPT = """
import asyncio, sys
from sgr_agent_core import AgentFactory, GlobalConfig
from sgr_core import Runtime
from sgr_core.agent_loop import agent_loop

config = GlobalConfig.from_yaml("config.yaml")
config.agents["a"] = {"tools": ["calculator"]}
for _ in range(2):
    agent = asyncio.run(AgentFactory.create(config.agents["a"], [{"role": "user", "content": "Go."}]))
    print(asyncio.run(agent.execute()))
runtime = Runtime(config)
print(runtime.run_sync("a", "Go.").answer, runtime.run_sync("a", "Go.").answer, agent_loop("Go."))
"""


def test_a_script_ends_without_noise(project, model):
    project(script_py=SCRIPT)
    model.script.append(lambda _: say("DONE"))
    done = subprocess.run(
        [sys.executable, "-X", "dev", "script.py"], capture_output=True, text=True, timeout=PATIENCE
    )
    noise = [line for line in done.stderr.splitlines() if not line.startswith("Executing <")]  # a slow step
    assert (done.stdout.split(), noise) == (["DONE"] * 5, [])


def test_the_settings_as_arguments_for_the_openai_package():
    settings = old.LLMConfig(api_key="k", model="m", max_tokens=9, temperature=0.5, seed=3)
    assert settings.to_openai_client_kwargs() == {
        "model": "m",
        "max_tokens": 9,
        "temperature": 0.5,
        "seed": 3,
    }
