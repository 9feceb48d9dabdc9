"""Getting the bound agent for a new run, and for one that was stored."""

import contextlib
import functools
from collections.abc import Mapping

from sgr_core._text import Json, suggest
from sgr_core.builder import specs
from sgr_core.builder.agent import KEY_VARIABLES, URL_VARIABLE, BuiltAgent
from sgr_core.builder.templates import step_problems
from sgr_core.config import AgentDefinition, Config
from sgr_core.config.layers import agent_defaults
from sgr_core.config.snapshot import Restorer
from sgr_core.config.tree import EMPTY, Node, Origin, merge
from sgr_core.errors import ConfigError, SgrError
from sgr_core.events import RunStarted
from sgr_core.tools.context import AgentContext


class AgentBuilder:
    """It reads the config anew for each run, so definitions can change while a program runs."""

    def __init__(self, config: Config) -> None:
        self.config = config
        self._cached_build = functools.lru_cache(2048)(self._build)

    def _build(self, spec: Node, *keys: str | None) -> BuiltAgent:
        problems = step_problems(spec.get("workflow"))
        try:
            bound = BuiltAgent(spec, self.config)
        except ConfigError as error:
            problems += error.problems
        if problems:
            raise ConfigError(problems)
        return bound

    def build(self, spec: Node) -> BuiltAgent:
        return self._cached_build(spec, *map(self.config.variable, (*KEY_VARIABLES, URL_VARIABLE)))

    async def ready(self, spec: Node, context: AgentContext) -> BuiltAgent:
        """The agent for one run. Raises `ConfigError` if the run would lack a key or a variable."""
        bound = self.build(await specs.resolved(self.config, spec, context))
        if bound.missing_credentials:
            raise ConfigError(bound.missing_credentials)
        return bound

    def spec(
        self, kind: str, name: str, definition: AgentDefinition | None = None, options: Node = EMPTY
    ) -> Node:
        """From today's config."""
        if kind == "workflow":
            return specs.workflow_spec(self.config, specs.find_workflow(self.config, name))
        return specs.agent_spec(self.config, definition or specs.find_agent(self.config, name), options)

    def team(self, leader: BuiltAgent, known: Mapping[str, Json]) -> dict[str, BuiltAgent]:
        """Every agent that a run can reach, but for those that are already pinned."""
        team: dict[str, BuiltAgent] = {}
        names, agents = specs.reachable(leader.spec), specs.agents_of(self.config)
        while names:
            name = (node := names.pop()).value
            if name not in team and name not in known:
                if name not in agents:
                    raise ConfigError([node.problem(f"no agent {name!r}; {suggest(name, agents)}")])
                team[name] = self.build(self.spec("agent", name))
                names += specs.reachable(team[name].spec)
        limit = leader.spec.get("execution", "max_cost")
        if limit.value and (problems := [p for member in team.values() for p in member.unpriced(limit)]):
            raise ConfigError(problems)
        return team

    async def stored_spec(
        self,
        started: RunStarted,
        context: AgentContext,
        definition: AgentDefinition | None = None,
    ) -> Node:
        """The plan that a run pinned, with its secrets and code taken from today's config."""
        today = []
        with contextlib.suppress(SgrError):  # the definition may be gone or broken by now
            today.append(spec := self.spec(started.kind, started.name, definition))
            if "tools" in specs.functions_in(spec):
                today.append(await specs.resolved(self.config, spec, context))
            if self.build(spec).snapshot == started.definition:
                return spec
        today += self._shared(started.definition)
        return Restorer(started.run_id, self.config.config_dir)(started.definition, today)

    def _shared(self, stored: Json) -> list[Node]:
        """What today's config has apart from any one agent: its global sections, and the providers' variables."""
        shared = merge(agent_defaults(), self.config.tree())
        names = [Node.of(tool["name"]) for tool in stored.get("tools") or () if isinstance(tool, dict)]
        tools = specs.tool_entries(self.config, names, shared.get("search"))
        variables = agent_defaults()
        for path, name in zip((("llm", "api_key"), ("search", "tavily_api_key")), KEY_VARIABLES, strict=True):
            variables = variables.with_value(path, Node(self.config.variable(name) or None, Origin(name)))
        return [shared.with_fields(tools=Node.of(tools)), variables]
