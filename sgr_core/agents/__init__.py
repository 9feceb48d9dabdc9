"""Strategies: how to ask a model for the next step, and how to read its reply. None does any I/O."""

from sgr_core.agents.base import Strategy
from sgr_core.agents.native import DialogAgent, SGRToolCallingAgent, ToolCallingAgent
from sgr_core.agents.schema_guided import IronAgent, ResearchSGRAgent, SGRAgent

__all__ = [
    "DialogAgent",
    "IronAgent",
    "ResearchSGRAgent",
    "SGRAgent",
    "SGRToolCallingAgent",
    "Strategy",
    "ToolCallingAgent",
]
