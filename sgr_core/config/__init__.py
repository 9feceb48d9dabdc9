"""Loads, validates and merges settings. User code is only named here; the builder imports it."""

from sgr_core.config.config import Config, GlobalConfig
from sgr_core.config.definitions import AgentDefinition, ToolDefinition, WorkflowDefinition

__all__ = ["AgentDefinition", "Config", "GlobalConfig", "ToolDefinition", "WorkflowDefinition"]
