"""The API of sgr-agent-core, implemented on this package's runtime. No lower layer imports it."""

from sgr_core.compat.agent import BaseAgent
from sgr_core.compat.agents import (
    AgentFactory,
    DialogAgent,
    IronAgent,
    ResearchSGRAgent,
    SGRAgent,
    SGRToolCallingAgent,
    ToolCallingAgent,
)
from sgr_core.compat.helpers import (
    AgentStatistics,
    ExtractPageContentConfig,
    PromptLoader,
    SystemBaseTool,
    WebSearchConfig,
    config_from_kwargs,
    is_agent_id,
)
from sgr_core.compat.next_step import NextStepToolsBuilder, NextStepToolStub, ToolNameSelectorStub

__all__ = [
    "AgentFactory",
    "AgentStatistics",
    "BaseAgent",
    "DialogAgent",
    "ExtractPageContentConfig",
    "IronAgent",
    "NextStepToolStub",
    "NextStepToolsBuilder",
    "PromptLoader",
    "ResearchSGRAgent",
    "SGRAgent",
    "SGRToolCallingAgent",
    "SystemBaseTool",
    "ToolCallingAgent",
    "ToolNameSelectorStub",
    "WebSearchConfig",
    "config_from_kwargs",
    "is_agent_id",
]
