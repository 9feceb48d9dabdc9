"""Getting the runnable agent or workflow for a new run, and for one that was stored."""

import contextlib
import functools
from collections.abc import Mapping

from sgr_core._text import Json
from sgr_core.builder import specs
from sgr_core.builder.agent import VARIABLES, BuiltAgent, BuiltWorkflow, Runnable
from sgr_core.builder.handoffs import handed_spec
from sgr_core.builder.importer import unknown_name
from sgr_core.config import AgentDefinition, Config
from sgr_core.config.layers import agent_defaults
from sgr_core.config.provider_keys import with_provider_keys
from sgr_core.config.snapshot import Restorer
from sgr_core.config.tree import EMPTY, Node, merge
from sgr_core.errors import ConfigError, SgrError
from sgr_core.events import RunStarted, as_agent
from sgr_core.tools.context import AgentContext, context_of


class AgentBuilder:
    """Reads the config anew for each run, so definitions can change while a program runs, and caches builds."""

    def __init__(self, config: Config, needs_credentials: bool = True) -> None:
        """Without `needs_credentials` it builds for a process that leaves runs, and so keys, to workers."""
        self.config, self._needs_credentials = config, needs_credentials
        self._cached_build = functools.lru_cache(2048)(self._build)

    def _build(self, spec: Node, *variables: str | None) -> Runnable:
        built = (BuiltWorkflow if "workflow" in spec.fields else BuiltAgent)(spec, self.config)
        if not self._needs_credentials:
            built.missing_credentials = []
        return built

    def build(self, spec: Node) -> Runnable:
        """Load the code that `spec` names. The result is cached until a variable that it read changes."""
        return self._cached_build(spec, *map(self.config.variable, VARIABLES))

    async def ready(self, spec: Node, context: AgentContext) -> Runnable:
        """Build for one run. Raises `ConfigError` if the run would lack a key or a variable."""
        built = self.build(await specs.resolved(self.config, spec, context))
        if built.missing_credentials:
            raise ConfigError(built.missing_credentials)
        return built

    def spec(
        self, kind: str, name: str, definition: AgentDefinition | None = None, options: Node = EMPTY
    ) -> Node:
        """Resolve an agent or a workflow from the current config."""
        if kind == "workflow":
            return specs.workflow_spec(self.config, specs.find_workflow(self.config, name))
        return specs.agent_spec(self.config, definition or specs.find_agent(self.config, name), options)

    def reachable_agents(self, start: Runnable, known: Mapping[str, Json]) -> dict[str, BuiltAgent]:
        """Build every agent that a run can reach, except those that it has a snapshot of already."""
        found: dict[str, BuiltAgent] = {}
        names, agents = specs.reachable(start.spec), specs.agents_of(self.config)
        while names:
            name = (node := names.pop()).value
            if name not in found and name not in known:
                if name not in agents:
                    raise unknown_name(node, "agent", agents)
                agent = self.build(self.spec("agent", name))
                assert isinstance(agent, BuiltAgent)
                found[name] = agent
                names += specs.reachable(agent.spec)
        limit = start.spec.get("execution", "max_cost")
        if limit.value and (problems := [p for agent in found.values() for p in agent.unpriced(limit)]):
            raise ConfigError(problems)
        return found

    async def restore(
        self, started: RunStarted, definition: AgentDefinition | None = None, agent: str | None = None
    ) -> Runnable:
        """Build what a stored run needs to go on. The arguments are those of `stored_spec`."""
        return await self.ready(await self.stored_spec(started, definition, agent), context_of(started))

    async def stored_spec(
        self, started: RunStarted, definition: AgentDefinition | None = None, agent: str | None = None
    ) -> Node:
        """Return the spec of a stored run, or that of the `agent` that it was handed to.

        `definition` is the one that the run was given in memory, if any.
        """
        first = await self._restored(started, definition)
        if agent in (None, started.name):
            return first
        return handed_spec(await self._restored(as_agent(started, agent), None), first, started.options)

    async def _restored(self, started: RunStarted, definition: AgentDefinition | None) -> Node:
        """Rebuild a spec from its snapshot. Secrets and code are not stored, so they come from the current config."""
        current = []
        with contextlib.suppress(SgrError):  # the definition may be gone or broken by now
            spec = self.spec(started.kind, started.name, definition)
            current.append(spec)
            if "tools" in specs.functions_in(spec):
                current.append(await specs.resolved(self.config, spec, context_of(started)))
            if self.build(spec).snapshot == started.definition:
                return spec
        current += self._global_settings(started.definition)
        return Restorer(started.run_id, self.config.config_dir)(started.definition, current)

    def _global_settings(self, stored: Json) -> list[Node]:
        """Return what the config has apart from any one agent: its global sections, and providers' keys."""
        shared = merge(agent_defaults(), self.config.tree())
        names = [Node.of(tool["name"]) for tool in stored.get("tools") or () if isinstance(tool, dict)]
        tools = specs.tool_entries(self.config, names, shared.get("search"))
        return [
            shared.with_fields(tools=Node.of(tools)),
            with_provider_keys(agent_defaults(), self.config.variable),
        ]
