"""Helpers that subclasses of the legacy agents, and legacy tools, use."""

import re
from collections.abc import Iterable
from datetime import datetime
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, NonNegativeInt, PositiveInt

from sgr_core._text import Json
from sgr_core.agents.prompts import DEFAULT_SYSTEM, tool_list
from sgr_core.config.layers import prompt_texts
from sgr_core.config.tree import Node
from sgr_core.errors import UsageError
from sgr_core.tools.base import BaseTool, name_of
from sgr_core.tools.toolbox import BuiltTool, Toolbox

M = TypeVar("M", bound=BaseModel)


class SystemBaseTool(BaseTool, register=False):
    isSystemTool = True


class AgentStatistics(BaseModel):
    """It has no fields, as in sgr-agent-core. A run's figures are in `RunResult.usage`."""


class WebSearchConfig(BaseModel):
    """The kwargs of `web_search`, for a program that reads them from `agent.tool_configs`."""

    model_config = ConfigDict(extra="allow", defer_build=True)

    engine: str = "tavily"
    api_key: str | None = None
    api_base_url: str | None = None
    max_searches: NonNegativeInt = 4
    max_results: PositiveInt = 10


class ExtractPageContentConfig(BaseModel):
    """The kwargs of `extract_page_content`, for a program that reads them from `agent.tool_configs`."""

    model_config = ConfigDict(extra="allow", defer_build=True)

    tavily_api_key: str | None = None
    tavily_api_base_url: str = "https://api.tavily.com"
    content_limit: PositiveInt = 3500


class PromptLoader:
    """Fills in the prompts that `prompts_config` sets, for a `_prepare_context` that writes its own messages."""

    @staticmethod
    def get_system_prompt(
        available_tools: Iterable[type[BaseTool]], prompts_config: Any, available_skills: Any = ()
    ) -> str:
        if available_skills:
            raise UsageError(
                "`available_skills` is not offered; name the skills' folders in the config's `skills` key"
            )
        tools = Toolbox(BuiltTool(name_of(tool), tool) for tool in available_tools)
        template = _prompt(prompts_config, "system_prompt", DEFAULT_SYSTEM)
        return template.replace("{available_tools}", tool_list(tools)).replace("{available_skills}", "")

    @staticmethod
    def get_initial_user_request(
        messages: Any, prompts_config: Any, current_datetime: datetime | None = None
    ) -> str:
        return _dated_prompt(prompts_config, "initial_user_request", current_datetime)

    @staticmethod
    def get_clarification_template(
        messages: Any, prompts_config: Any, current_datetime: datetime | None = None
    ) -> str:
        return _dated_prompt(prompts_config, "clarification_response", current_datetime)


def _prompt(prompts_config: Any, name: str, default: str) -> str:
    return prompt_texts(Node.of({"prompts": prompts_config})).get(name, default)


def _dated_prompt(prompts_config: Any, name: str, now: datetime | None) -> str:
    template = _prompt(prompts_config, name, "It is now {current_date}.")
    return template.replace("{current_date}", f"{now or datetime.now():%Y-%m-%d %H:%M:%S}")


def config_from_kwargs(config_class: type[M], base: M | None, kwargs: Json) -> M:
    """Make a `config_class` from the values of `base`, replaced by those of `kwargs` that are not None."""
    given = {key: value for key, value in kwargs.items() if value is not None}
    return config_class(**(base.model_dump() if base else {}) | given)


def is_agent_id(value: str) -> bool:
    """Tell whether `value` has the form of `agent.id`: a name, an underscore and a UUID."""
    return bool(re.fullmatch(r".+_[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", value))
