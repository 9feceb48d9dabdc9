"""The tool with which an agent hands the conversation to another."""

import functools
from typing import Any, ClassVar

from pydantic import create_model

from sgr_core.tools.base import BaseTool
from sgr_core.tools.context import AgentContext
from sgr_core.tools.outcomes import Handoff

PREFIX = "handoff_"


class HandoffTool(BaseTool, register=False):
    idempotent = True
    target: ClassVar[str]

    async def __call__(self, context: AgentContext, config: Any, **_: Any) -> Handoff:
        return Handoff(self.target)


@functools.lru_cache(2048)
def handoff_tool(agent: str, description: str) -> type[HandoffTool]:
    """Make the tool for an agent, given that agent's own description."""
    tool: type[HandoffTool] = create_model(
        "HandOff", __base__=HandoffTool, __cls_kwargs__={"register": False}
    )
    tool.target, tool.tool_name = agent, PREFIX + agent
    tool.description = f"Hand the conversation to {agent}, who then answers the user. {description}".strip()
    return tool
