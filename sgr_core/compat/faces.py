"""The older agent classes, each a strategy with the face of `BaseAgent`, and the factory that makes them."""

import functools
from typing import Any

from sgr_core import agents
from sgr_core.compat.agent import BaseAgent, runtime_for
from sgr_core.config import AgentDefinition, GlobalConfig
from sgr_core.runtime.runtime import engine_of
from sgr_core.text import Json
from sgr_core.tools import AgentContext
from sgr_core.tools.base import name_of


class SGRAgent(BaseAgent, agents.SGRAgent, register=False): ...


class ResearchSGRAgent(SGRAgent, agents.ResearchSGRAgent, register=False): ...


class IronAgent(BaseAgent, agents.IronAgent, register=False): ...


class ToolCallingAgent(BaseAgent, agents.ToolCallingAgent, register=False): ...


class SGRToolCallingAgent(BaseAgent, agents.SGRToolCallingAgent, register=False): ...


class DialogAgent(SGRToolCallingAgent, agents.DialogAgent, register=False): ...


@functools.cache
def _face(strategy: type[agents.Strategy]) -> Any:
    if issubclass(strategy, BaseAgent):
        return strategy
    if strategy.__module__.startswith(agents.__name__):
        return globals()[strategy.__name__]
    return type(strategy.__name__, (BaseAgent, strategy), {}, register=False)


class AgentFactory:
    @staticmethod
    async def create(
        agent_def: AgentDefinition, task_messages: list[Json], *, streaming_generator: Any = None
    ) -> BaseAgent:
        """An agent for one task. Mistakes in its definition are raised here."""
        definition = agent_def.model_copy()
        binder = engine_of(runtime_for(definition._config or GlobalConfig())).binder
        bound = await binder.ready(binder.plan("agent", definition.name, definition), AgentContext())
        entries = {entry.get("name").value: entry for entry in bound.plan.get("tools").items}
        tools = {name: tool for name, tool in bound.by_entry.items() if not tool.agent}
        agent: BaseAgent = _face(bound.strategy)(
            task_messages=task_messages,
            openai_client=None,
            agent_config=definition,
            toolkit=list(dict.fromkeys(tool.cls for tool in tools.values())),
            def_name=definition.name,
            **{key: value for key, value in (bound.config.model_extra or {}).items() if key != "added_tools"},
        )
        agent._format = streaming_generator
        agent._entries = {
            tools[name].cls if name in tools else name: entries.get(name) for name in entries | tools
        }
        agent.tool_configs = {name_of(tool.cls): tool.kwargs for tool in tools.values()} | agent.tool_configs
        return agent

    @staticmethod
    def get_definitions_list() -> list[AgentDefinition]:
        return list(GlobalConfig().agents.values())
