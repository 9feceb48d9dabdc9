"""Finding every mistake in a project at once, with no key and no network."""

from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

from sgr_core.config import Config
from sgr_core.config.models import AgentConfig
from sgr_core.config.tree import Node, unset_values
from sgr_core.errors import ConfigError, JournalError, Problem, in_order
from sgr_core.journal import open_journal
from sgr_core.runtime import plans
from sgr_core.runtime.binder import Binder
from sgr_core.runtime.tooling import bind_tool
from sgr_core.text import suggest


class _Lenient(Config):
    """Loads what it can of a faulty file, so that the rest is checked too."""

    def _accept(self, problems: list[Problem]) -> list[Problem]:
        return problems


def check_files(config_file: Path | None, definitions: Iterable[Path]) -> tuple[Config, list[Problem]]:
    config, problems = _Lenient(), list[Problem]()
    loads = [partial(config.from_yaml, config_file)] if config_file else []
    for load in [*loads, *(partial(config.definitions_from_yaml, file) for file in definitions)]:
        problems += _raised(load)
    return config, in_order([*problems, *config.warnings, *check(config)])


def check(config: Config) -> list[Problem]:
    """What loading cannot find: mistakes in the code that the config names, and in its references."""
    binder, agents, problems = Binder(config), plans.agents_of(config), list[Problem]()

    def check_plan(kind: str, name: str) -> None:
        plan = binder.plan(kind, name)
        missing = [node for node in plans.reachable(plan) if node.value not in agents]
        problems.extend(
            node.problem(f"no agent {node.value!r}; {suggest(node.value, agents)}") for node in missing
        )
        problems.extend(unset_values(plan, warning=True))
        bound = binder.bind(plan)
        if bound.config.execution.max_cost:
            binder.team(bound, {})

    def check_tool(entry: Node) -> None:
        settings = AgentConfig(agents=list(agents), mcp=config.mcp)
        if (
            "base_class" in entry.fields or "." not in entry.get("name").value
        ):  # else an agent's MCP server has it
            bind_tool(entry, settings, config)

    for kind, names in (("agent", agents), ("workflow", config.workflows)):
        for name in names:
            problems += _raised(partial(check_plan, kind, name))
    used = {entry.get("name").value for agent in agents.values() for entry in _entries(config, agent.node)}
    for name in config.tools.keys() - used:  # a used one was checked with its agent's kwargs
        problems += _raised(partial(check_tool, config.tools[name].tree(config)))
    storage = config.tree().get("storage", "url")
    try:
        if not storage.unset:
            open_journal(config.storage.url, Path())
    except JournalError as error:
        problems.append(storage.problem(str(error)))
    return in_order([*problems, *unset_values(storage, warning=True)])


def _entries(config: Config, agent: Node) -> list[Node]:
    return plans.tool_entries(config, agent.get("tools").items)


def _raised(action: Callable[[], object]) -> list[Problem]:
    try:
        action()
    except ConfigError as error:
        return error.problems
    return []
