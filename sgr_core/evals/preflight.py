"""Finding the mistakes that would spoil an eval, before any trial has cost something."""

from collections.abc import Iterator
from dataclasses import dataclass

from sgr_core._text import plain_name, suggest
from sgr_core.builder import specs
from sgr_core.builder.agent import Runnable
from sgr_core.builder.builder import AgentBuilder
from sgr_core.builder.importer import load_function
from sgr_core.config import Config
from sgr_core.config.tree import Node
from sgr_core.errors import ConfigError, Problem, UsageError
from sgr_core.evals.cases import Suite, as_list
from sgr_core.hooks import Hook
from sgr_core.tools.builtin import sub_agent


@dataclass(frozen=True)
class Target:
    kind: str
    name: str
    model: str | None


def targets_of(builder: AgentBuilder, suite: Suite) -> dict[Target, list[Runnable]]:
    """Build what the cases are to run on, each with the agents that it can reach."""
    agents, workflows, models = map(as_list, (suite.agents, suite.workflows, suite.models))
    if workflows and models:
        raise UsageError("a workflow has no model of its own; compare models on its agents")
    if not (agents or workflows) and len(agents := list(specs.agents_of(builder.config))) > 1:
        raise UsageError(f"name an agent, with --agent or `agents:` in the file: {', '.join(agents)}")
    targets = [Target("agent", name, model) for name in agents for model in models or [None]]
    targets += [Target("workflow", name, None) for name in workflows]
    return {
        t: with_reachable(builder, builder.spec(t.kind, t.name, None, specs.options_layer(model=t.model)))
        for t in targets
    }


def with_reachable(builder: AgentBuilder, spec: Node) -> list[Runnable]:
    """Build an agent or workflow and the agents that it can reach. Raises if one lacks a credential."""
    members = [leader := builder.build(spec), *builder.reachable_agents(leader, {}).values()]
    if missing_credentials := [problem for member in members for problem in member.missing_credentials]:
        raise ConfigError(missing_credentials)
    return members


def scorers_of(cases: list[Node], config: Config) -> dict[str, Hook]:
    scorers, problems = {}, list[Problem]()
    for name, node in {node.value: node for node in _entries(cases[::-1], "scorers")}.items():
        try:
            scorers[name] = load_function(node, config.config_dir)
        except ConfigError as error:
            problems += error.problems
    if problems:
        raise ConfigError(problems)
    return scorers


def check_tool_names(cases: list[Node], members: list[Runnable]) -> None:
    """Refuse unknown tools, since a misspelt one under `not_tools` would always pass. Remote tools are not checked."""
    for member in members:
        spec = member.spec
        is_function = spec.get("workflow", "function").value or "tools" in specs.functions_in(spec)
        if is_function or any(toolset.is_remote for toolset in member.toolsets):
            return
    known = {tool.name for member in members for tool in member.tools}
    known |= {sub_agent.PREFIX + name.value for member in members for name in specs.reachable(member.spec)}
    plain = set(map(plain_name, known))
    named = [
        (next(iter(n.fields), n.value), n) for key in ("tools", "not_tools") for n in _entries(cases, key)
    ]
    if unknown := [(name, node) for name, node in named if plain_name(name) not in plain]:
        raise ConfigError(
            n.problem(f"no agent here has a tool {name!r}; {suggest(name, known)}") for name, n in unknown
        )


def _entries(cases: list[Node], key: str) -> Iterator[Node]:
    return (node for case in cases for node in case.get(key).items or [case.get(key)] if node.value)
