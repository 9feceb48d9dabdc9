"""Define LLM agents in YAML, run them on any model, and never lose a run."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from sgr_core.agents import (
        DialogAgent,
        IronAgent,
        ResearchSGRAgent,
        SGRAgent,
        SGRToolCallingAgent,
        Strategy,
        ToolCallingAgent,
    )
    from sgr_core.compat import AgentFactory
    from sgr_core.config import AgentDefinition, Config, GlobalConfig, ToolDefinition, WorkflowDefinition
    from sgr_core.errors import (
        ConfigError,
        Conflict,
        JournalError,
        NotFound,
        OutcomeUnknown,
        SgrError,
        StepFailed,
        Stop,
        ToolError,
        UsageError,
    )
    from sgr_core.events import Usage
    from sgr_core.llm import Model, ModelDelta, ModelError, ModelRequest, ModelResponse
    from sgr_core.messages import File, Image, Message
    from sgr_core.registry import AgentRegistry, StreamingGeneratorRegistry, ToolRegistry
    from sgr_core.runtime import Flow, Memory, RunHandle, Runtime
    from sgr_core.server import create_app
    from sgr_core.state import RunResult
    from sgr_core.streaming import BaseStreamingGenerator
    from sgr_core.tools import NOT_DONE, AgentContext, BaseTool, Finish, Handoff, Question, Toolset

__all__ = [
    "NOT_DONE",
    "AgentContext",
    "AgentDefinition",
    "AgentFactory",
    "AgentRegistry",
    "BaseStreamingGenerator",
    "BaseTool",
    "Config",
    "ConfigError",
    "Conflict",
    "DialogAgent",
    "File",
    "Finish",
    "Flow",
    "GlobalConfig",
    "Handoff",
    "Image",
    "IronAgent",
    "JournalError",
    "Memory",
    "Message",
    "Model",
    "ModelDelta",
    "ModelError",
    "ModelRequest",
    "ModelResponse",
    "NotFound",
    "OutcomeUnknown",
    "Question",
    "ResearchSGRAgent",
    "RunHandle",
    "RunResult",
    "Runtime",
    "SGRAgent",
    "SGRToolCallingAgent",
    "SgrError",
    "StepFailed",
    "Stop",
    "Strategy",
    "StreamingGeneratorRegistry",
    "ToolCallingAgent",
    "ToolDefinition",
    "ToolError",
    "ToolRegistry",
    "Toolset",
    "Usage",
    "UsageError",
    "WorkflowDefinition",
    "create_app",
]
_HOMES = (
    "errors",
    "registry",
    "events",
    "state",
    "messages",
    "config",
    "llm",
    "streaming",
    "tools",
    "agents",
    "runtime",
    "compat",
    "server",
)


def __getattr__(name: str) -> Any:
    """Each name is imported on first use, so that `sgr --help` need not wait for all of them."""
    if name in __all__:
        for home in _HOMES:
            if found := getattr(importlib.import_module(f"sgr_core.{home}"), name, None):
                globals()[name] = found
                return found
    raise AttributeError(f"module 'sgr_core' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
