"""Finding every mistake in a project at once, with no key and no network."""

import contextlib
import re
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path

from sgr_core.builder import specs
from sgr_core.builder.agent import BuiltAgent
from sgr_core.builder.builder import AgentBuilder
from sgr_core.builder.importer import import_named, remembering_failures, unknown_name
from sgr_core.builder.lock import Lock
from sgr_core.builder.policies import unmatched_policies
from sgr_core.builder.tool_specs import bare_policies, look_up
from sgr_core.builder.tools import build_toolsets
from sgr_core.builder.toolsets import BuiltToolset, toolbox_of
from sgr_core.config import Config
from sgr_core.config.providers import prefix_of
from sgr_core.config.sections.agent import AgentConfig, Inherited
from sgr_core.config.tree import Node, unset_values
from sgr_core.config.validate import build
from sgr_core.config.yaml_file import read_bytes, read_yaml
from sgr_core.errors import ConfigError, Problem, in_order
from sgr_core.hooks import takes_tool_id
from sgr_core.journal import open_journal
from sgr_core.llm.models import missing_extra
from sgr_core.llm.profiles import given_sampling
from sgr_core.runtime.dispatcher import find_dispatcher
from sgr_core.tools.builtin import sub_agent
from sgr_core.tools.project_files import DEFAULT_SKILLS

_GUARD_NEEDS_TOOL_ID = (
    "the guard knows an MCP tool by the name that the model sees, which changes when a server is added "
    "(write_file becomes files_write_file); give it a parameter `tool_id`, and compare that with SERVER.TOOL"
)


class _Lenient(Config):
    """Loads what it can of a faulty file, so that the rest is checked too."""

    def _accept(self, problems: list[Problem]) -> list[Problem]:
        return problems


def check_files(config_file: Path | None, definitions: Iterable[Path]) -> tuple[Config, list[Problem]]:
    """Load what can be loaded, and return it with the problems. One that only follows from another is left out."""
    config = _Lenient()
    problems: list[Problem] = []
    lost: set[str] = set()
    loads = [(config.from_yaml, config_file)] if config_file else []
    for load, file in [*loads, *((config.definitions_from_yaml, file) for file in definitions)]:
        problems += _raised(partial(load, file))
        if problems or not all(problem.warning for problem in config.warnings):
            lost.update(_lost_names(file, config))
    problems += [problem for problem in check(config) if problem.missing not in lost]
    return config, in_order([*config.warnings, *problems])


def _lost_names(file: Path, config: Config) -> Iterator[str]:
    """Yield the agents, tools and MCP servers that a faulty file meant to define, and did not."""
    try:
        written = read_yaml(file, [])
    except ConfigError:
        with contextlib.suppress(ConfigError):
            yield from re.findall(r"([\w.-]{1,200}):", read_bytes(file).decode(errors="replace"))
        return
    yield from written.get("agents").fields.keys() - config.agents.keys()
    for name, tool in written.get("tools").fields.items():
        if name not in config.tools or tool.fields.keys() - config.tools[name].node.fields.keys():
            yield name
    for block in (written, *written.get("agents").fields.values()):
        yield from block.get("mcp", "mcpServers").fields | block.get("mcpServers").fields


def check(config: Config) -> list[Problem]:
    """Find what loading cannot: mistakes in the code that the config names, and in its references."""
    builder, agents = AgentBuilder(config), specs.agents_of(config)
    problems: list[Problem] = []
    used: set[str] = set()

    def check_spec(kind: str, name: str) -> None:
        spec = builder.spec(kind, name)
        names = [entry.get("name") for entry in spec.get("tools").items]
        used.update(tool.section.get("name").value for tool in look_up(config, names))
        for node in specs.reachable(spec):
            if node.value not in agents and not node.unset:
                problems.extend(unknown_name(node, "agent", agents).problems)
        problems.extend(unset_values(spec, warning=True))
        try:
            built = builder.build(spec)
        except ConfigError:
            problems.extend(_toolset_problems(_toolsets_that_build(spec, config)))
            raise
        problems.extend(_toolset_problems(built.toolsets))
        if built.guard and built.config.mcp.mcpServers and not takes_tool_id(built.guard):
            problems.append(spec.get("guard").problem(_GUARD_NEEDS_TOOL_ID, warning=True))
        if isinstance(built, BuiltAgent):
            problems.extend(_model_warnings(built))
        if built.config.execution.max_cost:
            builder.reachable_agents(built, {})

    def check_tool(entry: Node) -> None:
        name = entry.get("name").value
        is_sub_agent = name.startswith(sub_agent.PREFIX) and name.removeprefix(sub_agent.PREFIX) in agents
        if "base_class" in entry.fields or not (is_sub_agent or "." in name):  # else an MCP server has it
            toolbox_of(
                (each, each.static_listing)
                for each in build_toolsets([entry], AgentConfig(), config)
                if not each.is_remote
            )

    with remembering_failures():
        import_named(config)
        for kind, names in (("agent", agents), ("workflow", config.workflows)):
            for name in names:
                problems += _raised(partial(check_spec, kind, name))
        problems += unmatched_policies(config)
        problems += _unused_skills(config)
        problems += _schedule_problems(config)
        problems += _raised(Lock(config).read)
        used.update(name for name, _ in bare_policies(config))
        unused = [tool.tree(config).get("name") for name, tool in config.tools.items() if name not in used]
        for name_node in unused:  # a used one was checked with its agent's kwargs
            problems += _raised(partial(check_tool, specs.tool_entries(config, [name_node])[0]))
    problems += _storage_problems(config)
    problems += unset_values(config.tree().without(*Inherited.model_fields), warning=True)
    return list(_once_for_each_cause(in_order(problems)))


def _toolset_problems(toolsets: Iterable[BuiltToolset]) -> Iterator[Problem]:
    for built in toolsets:
        if not unset_values(built.entry):  # else some of its settings are not known yet
            yield from map(built.entry.get("base_class").problem, built.toolset.check())


def _toolsets_that_build(spec: Node, config: Config) -> Iterator[BuiltToolset]:
    """Build a faulty agent's toolsets one by one, so that its other mistakes do not hide theirs."""
    with contextlib.suppress(ConfigError):
        yield from build_toolsets([], build(spec, AgentConfig), config, spec)  # its MCP servers
    for entry in spec.get("tools").items:
        if entry.get("base_class").value:
            with contextlib.suppress(ConfigError):
                yield from build_toolsets([entry], AgentConfig(), config)


def _storage_problems(config: Config) -> list[Problem]:
    """Check `storage.url`, and that a cluster could work with it. Nothing is connected to."""
    url, temporal = config.tree().get("storage", "url"), config.tree().get("cluster", "temporal")
    if url.unset:
        return []
    if found := _raised(partial(open_journal, config.storage.url, Path())):
        return [url.problem(f"storage.url: {problem.message}") for problem in found]
    if temporal.unset or not temporal.value:
        return []
    found = _raised(lambda: find_dispatcher(config, open_journal(config.storage.url, Path())))
    return [temporal.problem(f"no run can start: {problem}", warning=True) for problem in found]


def _model_warnings(agent: BuiltAgent) -> Iterator[Problem]:
    for endpoint in agent.endpoints:
        if advice := missing_extra(endpoint):
            model = agent.spec.get("llm", "model")
            yield model.problem(f"{endpoint.model}: {advice}", warning=True)
        if not endpoint.prefix and (prefix := prefix_of(endpoint.model)):
            why = (
                f"llm.base_url is set, so the name {endpoint.model!r} is sent there as typed, and the prefix "
                f"picks no provider; to use {prefix}, write `base_url: null` beside the model"
            )
            yield agent.spec.get("llm", "model").problem(why, warning=True)
        if not endpoint.quirks.sampling and endpoint.llm.quirks.sampling is None:
            for name in given_sampling(endpoint.llm):
                why = f"{endpoint.model} takes no {name}, so it is not sent; to send it, set llm.quirks.sampling: true"
                yield agent.spec.get("llm", name).problem(why, warning=True)


def _unused_skills(config: Config) -> Iterator[Problem]:
    """sgr-agent-core loads its default folder without being asked to, so a moved project may count on that."""
    folder = (config.config_dir or Path.cwd()) / DEFAULT_SKILLS
    trees = [agent.tree(config) for agent in specs.agents_of(config).values()]
    if folder.is_dir() and all(tree.get("skills").value is None for tree in trees):
        yield Problem(str(folder), "no agent has these skills; to use them, add `skills: true`", warning=True)


def _schedule_problems(config: Config) -> Iterator[Problem]:
    for name, schedule in config.schedules.items():
        tree = schedule.tree(config)
        if not re.fullmatch(r"[\w.-]{1,100}", name):
            why = "goes into run ids, so it can have only letters, digits, `.`, `-` and `_`, up to 100"
            yield tree.problem(f"the name of the schedule {name!r} {why}")
        for kind, known in (("agent", specs.agents_of(config)), ("workflow", config.workflows)):
            if (node := tree.get(kind)).value and node.value not in known and not node.unset:
                yield from unknown_name(node, kind, known).problems
        yield from unset_values(tree, warning=True)


def _once_for_each_cause(problems: list[Problem]) -> Iterator[Problem]:
    """Report a broken module only at the first line that names it, and an unset variable only as a warning."""
    unset = {(problem.where, problem.message) for problem in problems if problem.warning}
    seen = set()
    for problem in problems:
        is_repeat = problem.message.startswith("importing ") and problem.message in seen
        if not is_repeat and (problem.warning or (problem.where, problem.message) not in unset):
            yield problem
        seen.add(problem.message)


def _raised(action: Callable[[], object]) -> list[Problem]:
    try:
        action()
    except ConfigError as error:
        return error.problems
    return []
