"""What a release offers is kept for good: its names, and the journals that it wrote."""

import contextlib
import importlib
import inspect
import shutil
import sqlite3
import subprocess
import sys
import tomllib
import typing
from pathlib import Path

import pytest

import sgr_core
from sgr_core import Config, Runtime, ToolCallingAgent, tools
from sgr_core.events import Event
from sgr_core.journal.migrations import MIGRATIONS
from sgr_core.runtime import ForkOptions, ResumeOptions, RunOptions, WorkflowOptions
from sgr_core.testing import call, say
from tests.support import ROOT, last_message

PUBLIC = {
    "sgr_core": """NOT_DONE AgentContext AgentDefinition AgentFactory AgentRegistry BaseStreamingGenerator BaseTool
        Config ConfigError Conflict DialogAgent Flow GlobalConfig IronAgent JournalError Memory NotFound
        OutcomeUnknown ResearchSGRAgent RunResult Runtime SGRAgent SGRToolCallingAgent SgrError StepFailed Stop
        Strategy StreamingGeneratorRegistry ToolCallingAgent ToolDefinition ToolError ToolRegistry UsageError
        WorkflowDefinition create_app
        Message Model ModelDelta ModelError ModelRequest ModelResponse Finish Handoff Question RunHandle Toolset
        File Image Usage""",
    "sgr_core.agent_loop": """SYSTEM_PROMPT Tool ToolCall agent_loop call_llm execute_tool get_current_time multiply
        parse_tool_call""",
    "sgr_core.agents": """DialogAgent IronAgent Move Request ResearchSGRAgent SGRAgent SGRToolCallingAgent Strategy
        ToolCallingAgent Toolbox ParsedStep StepRequest""",
    "sgr_core.evals": "Report evaluate",
    "sgr_core.messages": "File Image Message Text Thinking ToolCall ToolResult UnknownPart",
    "sgr_core.testing": "Reply ScriptedModel assert_replays call error say together",
}
OLDER = """AdaptPlanTool AgentConfig AgentContext AgentDefinition AgentFactory AgentRegistry AgentStatesEnum AnswerTool
    BaseAgent BaseStreamingGenerator BaseTool CalculatorTool ClarificationTool ClockTool CreateReportTool DialogAgent
    ExecutionConfig ExtractPageContentTool FinalAnswerTool GeneratePlanTool GlobalConfig IronAgent LLMConfig NOT_DONE
    NextStepToolsBuilder OpenAIStreamingGenerator OpenWebUIStreamingGenerator PromptLoader PromptsConfig ReasoningTool
    ResearchSGRAgent SGRAgent SGRToolCallingAgent SearchConfig SearchResult SourceData StreamingGeneratorRegistry
    SystemBaseTool ToolCallingAgent ToolDefinition ToolRegistry WebSearchTool"""
MEMBERS = {
    "Runtime": """aclose agent attach cancel close config delete delete_fact events facts forget fork list_runs
        list_workflows prune result resume run run_sync run_workflow start start_fork start_resume
        start_workflow stream""",
    "RunHandle": "cancel events result",
    "RunResult": "agent answer error output pending run_id scores sources status usage",
    "Usage": """cache_write_tokens cached_tokens completion_tokens cost cost_text estimated known_cost
        model_calls prompt_tokens total_tokens unpriced""",
    "Model": "close complete prepare request_body",
    "ModelRequest": """chat_fields endpoint fixed_prefix json_output max_tokens max_tokens_cap messages
        output_schema parameters temperature token_limit tool_choice tools""",
    "ModelResponse": "calls cut_off finish_reason id lost_call problem provider_data text thinking usage",
    "ModelDelta": "index is_answer kind name text",
    "Message": "encoded has_media of parts provider_data role text",
    "Toolset": """base_dir check check_live close instructions is_remote list_tools locked name open
        prefixes_names tools""",
    "Flow": "agent approval parallel step tool",
    "Finish": "answer failed",
    "Handoff": "agent",
    "Question": "state text",
}
OPTIONS = {
    WorkflowOptions: """answers approvals context decided_by entry_point resource_id run_id strict thread_id""",
    RunOptions: """answers approvals client_tools context decided_by definition entry_point files max_tokens
        messages model output_schema previous_run_id resource_id run_id strict system temperature thread_id
        top_p""",
    ResumeOptions: "answers approvals decided_by entry_point resource_id strict take_over",
    ForkOptions: "context current_config entry_point model new_run_id resource_id",
}
REGISTERED = """sgr_agent SGRAgent iron_agent IronAgent research_sgr_agent ResearchSGRAgent tool_calling_agent
    ToolCallingAgent sgr_tool_calling_agent SGRToolCallingAgent dialog_agent DialogAgent ag_ui
    AGUIStreamingGenerator openai OpenAIStreamingGenerator open_webui OpenWebUIStreamingGenerator calculator
    CalculatorTool clock ClockTool reasoning ReasoningTool generate_plan GeneratePlanTool adapt_plan
    AdaptPlanTool clarification ClarificationTool answer AnswerTool final_answer FinalAnswerTool
    DocumentSearchTool FileTools HttpTool OpenApiTools create_report CreateReportTool ShellTool RunCommandTool
    SqlTools web_search WebSearchTool extract_page_content ExtractPageContentTool"""
EVENTS = """run_started run_resumed handed_off facts_recalled tools_offered delta model_replied model_retried
    model_switched compacted tool_started tool_progress tool_asked tool_finished decided run_waiting
    run_completed run_failed run_cancelled"""


@pytest.mark.parametrize("name", PUBLIC)
def test_the_public_names(name):
    module = importlib.import_module(name)
    assert sorted(module.__all__) == sorted(PUBLIC[name].split())
    assert all(getattr(module, each) is not None for each in module.__all__)


def test_the_older_names():
    module = importlib.import_module("sgr_agent_core")
    assert [name for name in OLDER.split() if not hasattr(module, name)] == []


def test_the_older_module_gains_no_new_name():
    module = importlib.import_module("sgr_agent_core")
    new = ["Toolset", "FileTools", "HttpTool", "Finish", "AGUIStreamingGenerator"]
    assert [name for name in new if name in vars(module)] == []


@pytest.mark.parametrize("name", MEMBERS)
def test_the_members_of_the_interfaces(name):
    cls = getattr(sgr_core, name)
    own = {*vars(cls), *inspect.get_annotations(cls)} - {"model_config"}
    assert sorted(each for each in own if not each.startswith("_")) == sorted(MEMBERS[name].split())


@pytest.mark.parametrize("options", OPTIONS)
def test_the_options_of_a_run(options):
    assert sorted(options.__optional_keys__) == sorted(OPTIONS[options].split())


def test_the_names_that_yaml_can_use():
    program = """
from sgr_core import AgentRegistry, StreamingGeneratorRegistry, ToolRegistry
import sgr_core.server
print(*AgentRegistry.names(), *StreamingGeneratorRegistry.names(), *ToolRegistry.names())
"""
    names = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert sorted(names) == sorted(REGISTERED.split())


def test_the_types_of_events():
    types = [event.model_fields["type"].default for event in typing.get_args(Event)]
    assert sorted(types) == sorted(EVENTS.split())


def test_the_extra_all_installs_every_other():
    extras = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]["optional-dependencies"]
    assert extras.pop("all") == [f"sgr-core[{','.join(sorted(extras))}]"]


def test_importing_touches_nothing_and_loads_nothing_heavy():
    program = """
import logging, sys
from sgr_core import GlobalConfig, Runtime
import sgr_agent_core
heavy = {"openai", "mcp", "fastapi", "jinja2", "tavily", "rich", "psycopg", "temporalio", "opentelemetry"}
print(heavy & set(sys.modules), logging.root.handlers, logging.getLogger("sgr_core").handlers)
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "set() [] []\n"
    assert list(Path().iterdir()) == []


@pytest.fixture(params=range(1, len(MIGRATIONS) + 1))
async def sample(request, model):
    """A journal that the first release of a format wrote, by tests/samples/make.py. It is never written again."""
    shutil.copy(ROOT / f"tests/samples/journal-{request.param}.db", "journal.db")
    config = Config(llm=model.llm, storage={"url": "sqlite:///journal.db"})
    config.agents.update(boss={"tools": ["calculator", "clarification"], "agents": ["clerk"]}, clerk={})
    async with Runtime(config) as runtime:
        yield runtime


async def test_an_old_journal_opens_whole(sample):
    runs = await sample.list_runs()
    assert {run.run_id: run.status for run in runs} == {
        status: status for status in ("completed", "failed", "cancelled", "waiting")
    }
    result = await sample.result("completed", resource_id="acme")
    assert (result.answer, result.usage.model_calls) == ("42 €", 6)
    assert (await sample.result("completed~3.1")).answer == "checked"
    kinds = {type(event).__name__ for run in runs for event in await sample.events(run.run_id)}
    assert len(kinds) == 15 and kinds <= {kind.__name__ for kind in typing.get_args(Event)}


async def test_the_runs_in_an_old_journal_go_on(sample, model):
    (item,) = (await sample.result("waiting")).pending
    assert (await sample.resume("waiting", approvals={item.id: True})).answer == "43"
    model.script = [say("forked"), say("remembered")]
    assert (await sample.fork("completed", current_config=True)).answer == "forked"
    assert "in euros" in last_message(model)
    await sample.run("boss", "And again?", thread_id="talk", resource_id="acme")
    assert model.requests[-1]["messages"][-2]["content"] == "42 €"


async def test_a_run_that_stored_classes_by_their_old_module_paths_goes_on(config, runtime, model):
    old = {
        ToolCallingAgent: "sgr_core.agents.native",
        tools.CalculatorTool: "sgr_core.tools.everyday",
        tools.ClockTool: "sgr_core.tools.everyday",
        tools.ReasoningTool: "sgr_core.tools.bookkeeping",
        tools.WebSearchTool: "sgr_core.tools.research",
        tools.CreateReportTool: "sgr_core.tools.research",
    }
    strategy, *classes = old
    listed = [{"name": tool, "policy": {"approval": "required"}} for tool in classes]
    config.agents["a"] = {"base_class": strategy, "tools": listed}
    model.script += [call("calculator", expression="6 * 7"), say("done")]
    (item,) = (await runtime.run("a", "go", run_id="r")).pending
    with contextlib.closing(sqlite3.connect(".sgr/journal.db")) as db, db:
        for cls, module in old.items():
            paths = [f"{name}.{cls.__name__}" for name in (cls.__module__, module)]
            update = "UPDATE events SET data = replace(data, ?1, ?2) WHERE instr(data, ?1)"
            assert db.execute(update, paths).rowcount == 1
    del config.agents["a"]
    assert (await runtime.resume("r", approvals={item.id: True})).answer == "done"
    assert last_message(model) == "42"
