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
from sgr_core.compat.helpers import NextStepToolsBuilder, PromptLoader, SystemBaseTool

__all__ = [
    "AgentFactory",
    "BaseAgent",
    "DialogAgent",
    "IronAgent",
    "NextStepToolsBuilder",
    "PromptLoader",
    "ResearchSGRAgent",
    "SGRAgent",
    "SGRToolCallingAgent",
    "SystemBaseTool",
    "ToolCallingAgent",
]
