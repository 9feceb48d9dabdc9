"""Settings models, YAML with positions, and layering. It holds the names of code, and imports none."""

from sgr_core.config.config import Config, GlobalConfig
from sgr_core.config.definitions import AgentDefinition, ToolDefinition, WorkflowDefinition

__all__ = ["AgentDefinition", "Config", "GlobalConfig", "ToolDefinition", "WorkflowDefinition"]
