"""Another agent as a tool."""

import functools
from collections.abc import Sequence
from typing import Any, ClassVar, Literal

from pydantic import Field, create_model

from sgr_core.tools.base import BaseTool
from sgr_core.tools.toolset import Tool, Toolset

PREFIX = "agent_"


class DelegateTool(BaseTool, register=False):
    """Hand a task to another agent. It sees nothing but the task."""

    agent: ClassVar[str]  # the loop makes a call of this tool a child run of that agent

    task: str


class SubAgent(Toolset, register=False):
    agent: str
    description: str = ""

    def tools(self) -> Sequence[Tool]:
        return [delegate_tool(self.agent, self.description)]


@functools.lru_cache(2048)
def delegate_tool(agent: str, description: str = "", files: tuple[str, ...] = ()) -> type[DelegateTool]:
    """Make the tool for an agent. `files` names the attachments that a call may hand on."""
    fields: dict[str, Any] = {}
    if files:
        names: Any = Literal[files]
        fields["files"] = list[names], Field([], description="the attached files that the agent needs")
    tool: type[DelegateTool] = create_model(
        "Delegate", __base__=DelegateTool, __cls_kwargs__={"register": False}, **fields
    )
    tool.agent, tool.tool_name = agent, PREFIX + agent
    tool.description = description or DelegateTool.description
    return tool
