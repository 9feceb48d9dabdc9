"""The import paths of sgr-agent-core. Every submodule is an alias of this module, and has all its names."""

import sys
from typing import Any

from sgr_core.compat import *  # noqa: F403
from sgr_core.config import AgentDefinition, GlobalConfig, ToolDefinition
from sgr_core.config.sections.agent import AgentConfig, ExecutionConfig, PromptsConfig
from sgr_core.config.sections.llm import LLMConfig
from sgr_core.config.sections.tools import SearchConfig
from sgr_core.events import Source as SourceData
from sgr_core.registry import AgentRegistry, StreamingGeneratorRegistry, ToolRegistry
from sgr_core.streaming import *  # noqa: F403
from sgr_core.tools import *  # noqa: F403
from sgr_core.tools.context import SearchResult

_TOOLS = "reasoning final_answer clarification generate_plan adapt_plan create_report answer web_search"
_SUBMODULES = [
    *"agent_config agent_definition agent_factory base_agent base_tool models next_step_tool stream".split(),
    *"agents tools services services.registry services.prompt_loader skills acp".split(),
    *(f"agents.{name}_agent" for name in ("sgr", "tool_calling", "sgr_tool_calling", "dialog", "iron")),
    *(f"tools.{name}_tool" for name in (*_TOOLS.split(), "extract_page_content", "run_command", "skill")),
]
_NOT_OFFERED = {
    "Skill": "name the skills' folders in the config's `skills` key",
    "ACP": "serve agents with `sgr serve` or `sgr mcp`",
    "MCP": "list servers under `mcp.mcpServers`",
    "Brave": "give web_search the setting `engine: brave`",
    "Perplexity": "give web_search the setting `engine: perplexity`",
}

__path__: list[str] = []
sys.modules.update({f"{__name__}.{path}": sys.modules[__name__] for path in _SUBMODULES})


def __getattr__(name: str) -> Any:
    if any(name in path.split(".") for path in _SUBMODULES):
        return sys.modules[__name__]
    for keyword, advice in _NOT_OFFERED.items():
        if keyword.lower() in name.lower():
            raise ImportError(f"{name} is not offered by sgr-core; {advice}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
