"""Strategies: how to ask a model for the next step, and how to read its reply. None does any I/O."""

from sgr_core.agents.base import Move, Request, Strategy
from sgr_core.agents.schema_guided import IronAgent, ResearchSGRAgent, SGRAgent
from sgr_core.agents.tool_calling import DialogAgent, SGRToolCallingAgent, ToolCallingAgent
from sgr_core.tools.toolbox import Toolbox

__all__ = [
    "DialogAgent",
    "IronAgent",
    "Move",
    "Request",
    "ResearchSGRAgent",
    "SGRAgent",
    "SGRToolCallingAgent",
    "Strategy",
    "ToolCallingAgent",
    "Toolbox",
]
