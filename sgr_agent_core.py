"""The import paths of sgr-agent-core. Every submodule is an alias of this module, and has all its names."""

import sys
from typing import Any, TypeVar

from sgr_core.compat import *  # noqa: F403
from sgr_core.compat import context as _context
from sgr_core.compat.not_offered import advice_for as _advice_for
from sgr_core.config import AgentDefinition, GlobalConfig, ToolDefinition
from sgr_core.config.sections.agent import AgentConfig, ExecutionConfig, PromptsConfig
from sgr_core.config.sections.llm import LLMConfig
from sgr_core.config.sections.tools import SearchConfig
from sgr_core.events import Source as SourceData
from sgr_core.registry import AgentRegistry, StreamingGeneratorRegistry, ToolRegistry
from sgr_core.streaming import BaseStreamingGenerator, OpenAIStreamingGenerator, OpenWebUIStreamingGenerator
from sgr_core.tools import (
    NOT_DONE,
    AdaptPlanTool,
    AgentStatesEnum,
    AnswerTool,
    BaseTool,
    CalculatorTool,
    ClarificationTool,
    ClockTool,
    CreateReportTool,
    ExtractPageContentTool,
    FinalAnswerTool,
    GeneratePlanTool,
    ReasoningTool,
    RunCommandTool,
    WebSearchTool,
)
from sgr_core.tools.context import SearchResult

__version__ = "0.7.1"  # of the API that this module follows
__author__ = "sgr-core"
AgentContext = _context.AgentContext
Agent, T = TypeVar("Agent"), TypeVar("T")
ToolConfig, ReasoningToolStubType = TypeVar("ToolConfig"), TypeVar("ReasoningToolStubType")

_TOOLS = "reasoning final_answer clarification generate_plan adapt_plan create_report answer web_search"
_PACKAGES = {
    "agents": [f"{name}_agent" for name in "sgr tool_calling sgr_tool_calling dialog iron".split()],
    "tools": [f"{name}_tool" for name in f"{_TOOLS} extract_page_content run_command skill".split()],
    "services": "registry prompt_loader mcp_service overlayfs_manager tool_instantiator".split(),
    "skills": "commands config loader models registry rendering".split(),
    "server": "app endpoints models settings".split(),
    "cli": ["sgrsh"],
}
_SUBMODULES = [
    *"agent_config agent_definition agent_factory base_agent base_tool models next_step_tool".split(),
    *"stream utils prompts acp".split(),
    *_PACKAGES,
    *(f"{package}.{module}" for package, modules in _PACKAGES.items() for module in modules),
]

__path__: list[str] = []
sys.modules.update({f"{__name__}.{path}": sys.modules[__name__] for path in _SUBMODULES})


def __getattr__(name: str) -> Any:
    # `app` is also the server's application, for which this module must not stand in.
    if name != "app" and any(name in path.split(".") for path in _SUBMODULES):
        return sys.modules[__name__]
    if advice := _advice_for(name):
        raise ImportError(f"{name} is not offered by sgr-core; {advice}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
