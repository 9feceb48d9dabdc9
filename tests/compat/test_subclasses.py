"""Subclasses of the older agents, made by `AgentFactory` and by `Runtime`."""

import json

import pytest
from openai import AsyncOpenAI, pydantic_function_tool
from pydantic import Field

import sgr_agent_core as old
import sgr_core
from sgr_agent_core import AgentFactory, NextStepToolsBuilder, PromptLoader
from sgr_core.testing import call, say
from tests.compat.test_programs import ASK, TASK, Finish, Note
from tests.support import last_message, stored_bytes


@pytest.fixture(params=["AgentFactory", "Runtime"])
def execute(request, config, runtime):
    """Runs a class to its answer, or else its error."""

    async def run(cls, **settings):
        config.agents["probe"] = {"base_class": cls, "tools": [Note, Finish]} | settings
        if request.param == "Runtime":
            result = await runtime.run("probe", "Go.")
            return result.answer or result.error
        agent = await AgentFactory.create(config.agents["probe"], TASK)
        return await agent.execute() or agent._context.execution_result

    return run


def offered(request):
    if "tools" in request:
        return [tool["function"]["name"] for tool in request["tools"]]
    actions = request["response_format"]["json_schema"]["schema"]["properties"]["action"]["anyOf"]
    return [action["properties"]["tool"]["enum"][0] for action in actions]


class Equipped(old.ToolCallingAgent, register=False):
    def __init__(self, task_messages, openai_client, agent_config, toolkit, folder=".", **kwargs):
        toolkit = [Note, old.ClarificationTool, *(tool for tool in toolkit if tool is not Finish)]
        super().__init__(task_messages, openai_client, agent_config, toolkit, **kwargs)
        assert isinstance(openai_client, AsyncOpenAI) and self.openai_client is openai_client
        self._context.custom_context = {"words": [folder]}
        self.tool_configs["note"] = {"prefix": "#"}


async def test_its_own_init_chooses_tools_and_reads_its_own_keys(execute, model):
    model.script += [call("note", word="a"), say("DONE")]
    assert await execute(Equipped, tools=[Finish, "clock"], folder="/data") == "DONE"
    assert set(offered(model.requests[0])) == {"note", "clarification", "clock", "final_answer"}
    assert "['/data', '#a']" in last_message(model)


async def test_tools_from_init_keep_their_policy_and_outlast_a_wait(config, runtime, model):
    config.tools["note"] = {"policy": {"approval": "required"}}
    config.agents["probe"] = {"base_class": Equipped}
    model.script += [call("note", word="a"), ASK, call("note", word="b"), say("DONE")]
    result = await runtime.run("probe", "Go.", run_id="r")
    for kind in ("approval", "clarification", "approval"):
        (item,) = result.pending
        assert item.kind == kind
        decision = {"approvals": {item.id: True}} if kind == "approval" else {"answers": {item.id: "That."}}
        result = await runtime.resume("r", **decision)
    assert result.answer == "DONE" and "['.', '#a', '#b']" in last_message(model)


async def test_an_init_that_takes_only_some_arguments(execute, model):
    class Narrow(old.SGRAgent, register=False):
        def __init__(self, task_messages, openai_client, agent_config, toolkit):
            super().__init__(task_messages, openai_client, agent_config, toolkit)

    model.script += [call("note", word="a"), say("DONE")]
    assert await execute(Narrow, tools=[{"name": Note, "prefix": "#"}]) == "DONE"
    assert "['#a']" in last_message(model)


async def test_its_own_reasoning_tool_takes_the_place_of_the_built_in_one(execute, model):
    class Weigh(old.ReasoningTool, register=False):
        risk: str

    class Careful(old.SGRToolCallingAgent, register=False):
        def __init__(self, **kwargs):
            super().__init__(reasoning_tool_cls=Weigh, **kwargs)

    model.script += [call("weigh", risk="low"), say("DONE")]
    assert await execute(Careful) == "DONE"
    assert [offered(request) for request in model.requests] == [["weigh"], ["note", "finish", "final_answer"]]


async def test_prepare_context_adds_to_the_messages(execute, model):
    class Reminded(old.SGRToolCallingAgent, register=False):
        async def _prepare_context(self):
            messages = await super()._prepare_context()
            messages[0]["content"] += (
                f" Step {self._context.iteration}, {len(self._context.sources)} sources."
            )
            return messages

    model.script += [call("note", word="a"), say("DONE")]
    assert await execute(Reminded) == "DONE"
    assert model.requests[-1]["messages"][0]["content"].endswith("guess. Step 2, 1 sources.")


async def test_prepare_context_builds_them_anew(execute, model):
    class Rebuilt(old.IronAgent, register=False):
        async def _prepare_context(self):
            system = PromptLoader.get_system_prompt(self.toolkit, self.config.prompts)
            return [{"role": "system", "content": system}, *self.task_messages, *self.conversation]

    model.script += [call("note", word="a"), say("DONE")]
    assert await execute(Rebuilt, prompts={"system_prompt_str": "Mine. {available_tools}"}) == "DONE"
    system = model.requests[-1]["messages"][0]["content"]
    assert system.startswith("Mine. - note(word: string)") and '"action"' in system
    assert "['a']" in last_message(model)


class Rationed(old.SGRAgent, register=False):
    async def _prepare_tools(self):
        tools = set(self.toolkit) - ({Note} if self._context.sources else set())
        return NextStepToolsBuilder.build_NextStepTools(list(tools))


class RationedNatively(old.ToolCallingAgent, register=False):
    async def _prepare_tools(self):
        tools = set(self.toolkit) - ({Note} if self._context.sources else set())
        return [pydantic_function_tool(tool, name=tool.tool_name, description="") for tool in tools]


class Shrinking(old.ToolCallingAgent, register=False):
    async def _prepare_context(self):
        self.toolkit = [tool for tool in self.toolkit if tool is not Note or not self._context.sources]
        return await super()._prepare_context()


@pytest.mark.parametrize("cls", [Rationed, RationedNatively, Shrinking])
async def test_a_withdrawn_tool_is_neither_offered_nor_run(execute, config, model, cls):
    config.agents["helper"] = {}
    model.script += [call("note", word="a"), call("note", word="b"), say("DONE")]
    assert await execute(cls, agents=["helper"]) == "DONE"
    assert offered(model.requests[0]) == ["note", "finish", "agent_helper", "final_answer"]
    assert offered(model.requests[1]) == ["finish", "agent_helper", "final_answer"]
    assert "not available" in last_message(model) and "'b']" not in json.dumps(model.requests[-1])


async def test_a_hook_that_cannot_work_fails_the_run_and_says_why(execute):
    class Offers(old.SGRAgent, register=False):
        async def _prepare_tools(self):
            return NextStepToolsBuilder.build_NextStepTools([old.ClockTool])

    class Appends(old.SGRAgent, register=False):
        async def _prepare_context(self):
            self.conversation.append(TASK[0])

    class Forgets(old.SGRAgent, register=False):
        async def _prepare_context(self):
            await super()._prepare_context()

    assert "offers 'clock', which the run does not have" in await execute(Offers)
    assert "cannot be changed" in await execute(Appends)
    assert "should return a list of messages" in await execute(Forgets)


class Wraps(old.SGRAgent, register=False):
    async def execute(self):
        return f"{await super().execute()}!"


class Tunes(old.SGRAgent, register=False):
    def __init__(self, **kwargs):
        super().__init__(**kwargs)
        self.config.llm.temperature = 0.9


@pytest.mark.parametrize(("cls", "answer", "temperature"), [(Wraps, "DONE!", 0.4), (Tunes, "DONE", 0.9)])
async def test_what_needs_the_factory_says_so_under_a_runtime(
    config, runtime, model, cls, answer, temperature
):
    config.agents["probe"] = {"base_class": cls}
    assert "only through AgentFactory.create" in (await runtime.run("probe", "Go.")).error
    model.script.append(say("DONE"))
    assert await (await AgentFactory.create(config.agents["probe"], TASK)).execute() == answer
    assert [request["temperature"] for request in model.requests] == [temperature]


@pytest.mark.parametrize(
    ("base", "build", "stub"),
    [
        (old.SGRAgent, NextStepToolsBuilder.build_NextStepTools, old.NextStepToolStub),
        (old.IronAgent, NextStepToolsBuilder.build_NextStepToolSelector, old.ToolNameSelectorStub),
    ],
)
async def test_a_research_agent_that_withdraws_tools_at_its_limits(execute, model, base, build, stub):
    class Research(base, register=False):
        async def _prepare_tools(self) -> type[stub]:
            tools = set(self.toolkit)
            search = old.WebSearchConfig(**self.tool_configs.get(old.WebSearchTool.tool_name, {}))
            if self._context.searches_used >= search.max_searches:
                tools -= {old.WebSearchTool}
            choice = build(list(tools), base_reasoning_cls=self.ReasoningTool)
            assert issubclass(choice, stub)
            return choice

    model.script += [call("web_search", query="tea"), say("DONE")]
    assert await execute(Research, tools=[{"web_search_tool": {"max_searches": 0}}]) == "DONE"
    assert "web_search is not available at this step" in last_message(model)


def test_the_next_step_models_validate_a_programs_own_requests():
    step = NextStepToolsBuilder.build_NextStepTools([Note, Finish])
    action = step.model_validate({"function": {"tool_name_discriminator": "note", "word": "a"}}).function
    assert isinstance(action, Note) and action.model_dump() == {"word": "a"}
    selector = NextStepToolsBuilder.build_NextStepToolSelector([Note, Finish])
    assert selector.model_json_schema()["properties"]["function_name_choice"]["enum"] == ["note", "finish"]


class Basket(old.AgentContext):
    customer: int
    token: str = ""
    items: list[Note] = Field(default_factory=list)
    custom_context: dict = Field(default_factory=lambda: {"shop": "Oslo"})

    def summary(self):
        return f"{self.customer!r} {[item.word for item in self.items]} {self.custom_context['shop']}"


class Shopper(old.ToolCallingAgent, register=False):
    def __init__(self, **kwargs):
        super().__init__(**kwargs)
        self._context = Basket(customer="7", token="never-stored", searches_used=0)


def add(word: str, context: Basket):
    assert isinstance(context, Basket) and context.idempotency_key
    context.items.append(Note(word=word))
    return context.summary()


async def test_tools_get_a_context_subclass_with_its_fields(execute, model):
    model.script += [call("add", word="a"), call("add", word="b"), say("DONE")]
    assert await execute(Shopper, tools=[add]) == "DONE"
    assert last_message(model) == "7 ['a', 'b'] Oslo"


async def test_the_changed_fields_of_a_context_subclass_outlast_a_wait(config, runtime, model):
    config.agents["probe"] = {"base_class": Shopper, "tools": [add, "clarification"]}
    model.script += [call("add", word="a"), ASK, call("add", word="b"), say("DONE")]
    (item,) = (await runtime.run("probe", "Go.", run_id="r")).pending
    await runtime.resume("r", answers={item.id: "That."})
    assert last_message(model) == "7 ['a', 'b'] Oslo" and b"never-stored" not in stored_bytes()


def test_a_context_subclass_checks_its_keywords():
    assert isinstance(sgr_core.AgentContext(), old.AgentContext)
    assert not isinstance(old.AgentContext(), Basket)
    assert old.AgentStatesEnum.FAILED in old.AgentStatesEnum.FINISH_STATES.value
    with pytest.raises(ValueError, match="customer"):
        Basket(costumer=7)


@pytest.mark.parametrize(
    "statement",
    [
        "from sgr_agent_core.server.app import app",
        "from sgr_agent_core.services.tool_instantiator import ToolInstantiator",
        "from sgr_agent_core.skills.loader import SkillLoader",
        "from sgr_agent_core.tools.answer_tool import PASS_TURN_TO_USER_KEY",
    ],
)
def test_a_name_without_a_counterpart_says_what_to_use(statement):
    with pytest.raises(ImportError, match=f"^{statement.split()[-1]} is not offered by sgr-core; "):
        exec(statement)
