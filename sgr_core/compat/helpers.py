"""Helper classes that subclasses of the legacy agents use."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from sgr_core.agents.prompts import DEFAULT_SYSTEM, tool_list
from sgr_core.config.layers import prompt_texts
from sgr_core.config.tree import Node
from sgr_core.tools.base import BaseTool, name_of
from sgr_core.tools.toolbox import BuiltTool, Toolbox


class SystemBaseTool(BaseTool, register=False):
    isSystemTool = True


@dataclass
class NextStepTools:
    """The tools that a schema-guided agent's `_prepare_tools` returns. The strategy builds their schema."""

    tools: list[type[BaseTool]]


class NextStepToolsBuilder:
    @staticmethod
    def build_NextStepTools(tools_list: Iterable[type[BaseTool]]) -> NextStepTools:
        return NextStepTools(list(tools_list))


class PromptLoader:
    @staticmethod
    def get_system_prompt(available_tools: Iterable[type[BaseTool]], prompts_config: Any) -> str:
        template = prompt_texts(Node.of({"prompts": prompts_config})).get("system_prompt", DEFAULT_SYSTEM)
        tools = Toolbox(BuiltTool(name_of(tool), tool) for tool in available_tools)
        return template.replace("{available_tools}", tool_list(tools))
