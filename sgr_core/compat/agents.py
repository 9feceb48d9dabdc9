"""The older agent classes, each a strategy with the face of `BaseAgent`, and the factory that makes them."""

import functools
from typing import Any

from sgr_core import agents
from sgr_core._text import Json
from sgr_core.builder.agent import BuiltAgent
from sgr_core.compat.agent import BaseAgent, runtime_for
from sgr_core.compat.toolkit import ToolkitItem
from sgr_core.config import AgentDefinition, GlobalConfig
from sgr_core.config.tree import Node
from sgr_core.runtime import Supervisor
from sgr_core.tools import AgentContext


class SGRAgent(BaseAgent, agents.SGRAgent, register=False): ...


class ResearchSGRAgent(SGRAgent, agents.ResearchSGRAgent, register=False): ...


class IronAgent(BaseAgent, agents.IronAgent, register=False): ...


class ToolCallingAgent(BaseAgent, agents.ToolCallingAgent, register=False): ...


class SGRToolCallingAgent(BaseAgent, agents.SGRToolCallingAgent, register=False): ...


class DialogAgent(SGRToolCallingAgent, agents.DialogAgent, register=False): ...


@functools.cache
def _facade(strategy: type[agents.Strategy]) -> Any:
    if issubclass(strategy, BaseAgent):
        return strategy
    if strategy.__module__.startswith(agents.__name__) and strategy.__name__ in globals():
        return globals()[strategy.__name__]
    names = {"__module__": strategy.__module__, "__qualname__": strategy.__qualname__}  # for another process
    return type(strategy.__name__, (BaseAgent, strategy), names, register=False)


@functools.lru_cache(1024)
def _with_facade(layer: Node, facade: type[BaseAgent]) -> Node:
    """The same layer each time, so that the definition is built once for all its runs."""
    return layer.with_fields(base_class=Node.of(facade))


class AgentFactory:
    @staticmethod
    async def create(
        agent_def: AgentDefinition, task_messages: list[Json], *, streaming_generator: Any = None
    ) -> BaseAgent:
        """An agent for one task. Mistakes in its definition are raised here."""
        definition = agent_def.model_copy()
        builder = Supervisor(runtime_for(definition._config or GlobalConfig())).builder
        built = await builder.ready(builder.spec("agent", definition.name, definition), AgentContext())
        assert isinstance(built, BuiltAgent)
        entries = {entry.get("name").value: entry for entry in built.spec.get("tools").items}
        tools = {tool.id: tool for tool in built.tools if tool.id == tool.toolset and not tool.agent}
        if (facade := _facade(built.strategy)) is not built.strategy:
            definition._assigned = _with_facade(definition._assigned, facade)
        agent: BaseAgent = facade._made(task_messages, definition, built.config, tools.values())
        agent._format = streaming_generator or agent._format
        agent._listed = [ToolkitItem(tools.get(name), entries.get(name)) for name in entries | tools]
        return agent

    @staticmethod
    def get_definitions_list() -> list[AgentDefinition]:
        return list(GlobalConfig().agents.values())
