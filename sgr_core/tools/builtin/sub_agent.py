"""Another agent as a tool."""

import functools
from collections.abc import Sequence
from typing import ClassVar

from sgr_core.tools.base import BaseTool
from sgr_core.tools.toolset import Tool, Toolset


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
def delegate_tool(agent: str, description: str = "") -> type[DelegateTool]:
    class Delegate(DelegateTool, register=False): ...

    Delegate.agent, Delegate.tool_name = agent, f"agent_{agent}"
    Delegate.description = description or DelegateTool.description
    return Delegate
