"""The legacy agent classes, which each combine `BaseAgent` with a strategy, and their factory."""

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
def _agent_class(strategy: type[agents.Strategy]) -> Any:
    if issubclass(strategy, BaseAgent):
        return strategy
    if strategy.__module__.startswith(agents.__name__) and strategy.__name__ in globals():
        return globals()[strategy.__name__]
    names = {"__module__": strategy.__module__, "__qualname__": strategy.__qualname__}  # to import it by
    return type(strategy.__name__, (BaseAgent, strategy), names, register=False)


@functools.lru_cache(1024)
def _with_base_class(layer: Node, agent_class: type[BaseAgent]) -> Node:
    """Set `base_class` in a config layer. It is cached, so that a definition is built once for all its runs."""
    return layer.with_fields(base_class=Node.of(agent_class))


class AgentFactory:
    """Makes agent objects from definitions, as in sgr-agent-core. New code can use `Runtime` instead."""

    @staticmethod
    async def create(
        agent_def: AgentDefinition, task_messages: list[Json], *, streaming_generator: Any = None
    ) -> BaseAgent:
        """Make the agent that `agent_def` defines, to work on `task_messages`. An invalid definition raises."""
        definition = agent_def.model_copy()
        builder = Supervisor(runtime_for(definition._config or GlobalConfig())).builder
        built = await builder.ready(builder.spec("agent", definition.name, definition), AgentContext())
        assert isinstance(built, BuiltAgent)
        entries = {entry.get("name").value: entry for entry in built.spec.get("tools").items}
        tools = {tool.toolset: tool for tool in built.tools if not (tool.agent or tool.is_in_set)}
        if (agent_class := _agent_class(built.strategy)) is not built.strategy:
            definition._assigned = _with_base_class(definition._assigned, agent_class)
        agent: BaseAgent = agent_class._instantiate(task_messages, definition, built.config, tools.values())
        agent._stream_format = streaming_generator or agent._stream_format
        agent._toolkit_items = [ToolkitItem(tools.get(name), entries.get(name)) for name in entries | tools]
        return agent

    @staticmethod
    def get_definitions_list() -> list[AgentDefinition]:
        """Return the agents of `GlobalConfig`."""
        return list(GlobalConfig().agents.values())
