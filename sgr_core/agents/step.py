"""What a strategy is given, and what it gives back."""

from dataclasses import dataclass, field
from typing import Protocol

from sgr_core.agents.transcript import Transcript
from sgr_core.config.sections.agent import AgentConfig
from sgr_core.llm.base import ModelRequest
from sgr_core.llm.endpoint import Endpoint
from sgr_core.messages import ToolCall
from sgr_core.state import State
from sgr_core.tools.context import AgentContext
from sgr_core.tools.toolbox import Toolbox


class RunView(Protocol):
    """The part of a run that a strategy may read."""

    state: State
    tools: Toolbox
    transcript: Transcript

    @property
    def config(self) -> AgentConfig: ...
    @property
    def endpoint(self) -> Endpoint: ...
    def context(self) -> AgentContext: ...


@dataclass
class StepRequest:
    """The model request for one step, with the tools that its response is checked against."""

    model_request: ModelRequest
    tools: Toolbox  # those that the response may call
    reasoning_only: bool = False  # it asks for the reasoning half of a two-call step


@dataclass
class ParsedStep:
    """What a response means: calls to make, or a problem to tell the model about."""

    thought: str = ""
    calls: list[ToolCall] = field(default_factory=list)
    problem: str | None = None
