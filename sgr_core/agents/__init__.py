"""Strategies: how to ask a model for the next step, and how to read its reply. None does any I/O."""

from sgr_core.agents.base import Strategy
from sgr_core.agents.legacy import Request
from sgr_core.agents.schema_guided import IronAgent, ResearchSGRAgent, SGRAgent
from sgr_core.agents.step import ParsedStep, StepRequest
from sgr_core.agents.tool_calling import DialogAgent, SGRToolCallingAgent, ToolCallingAgent
from sgr_core.tools.toolbox import Toolbox

Move = ParsedStep  # its first name

__all__ = [
    "DialogAgent",
    "IronAgent",
    "Move",
    "ParsedStep",
    "Request",
    "ResearchSGRAgent",
    "SGRAgent",
    "SGRToolCallingAgent",
    "StepRequest",
    "Strategy",
    "ToolCallingAgent",
    "Toolbox",
]
