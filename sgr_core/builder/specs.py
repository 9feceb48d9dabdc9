"""A spec is a resolved definition: all of an agent's or workflow's settings as one tree. A run stores its own."""

import functools
import os
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from sgr_core._text import Json, suggest
from sgr_core.agents.prompts import as_text
from sgr_core.builder.importer import import_named, load, peek
from sgr_core.builder.skills import with_skills
from sgr_core.builder.tool_specs import ToolReference, look_up, tool_table
from sgr_core.config import AgentDefinition, Config, WorkflowDefinition
from sgr_core.config.layers import agent_defaults, effective, inherited, prompt_texts
from sgr_core.config.providers import with_own_server
from sgr_core.config.sections.agent import AgentConfig
from sgr_core.config.sections.llm import LOCAL
from sgr_core.config.tree import EMPTY, Node, Origin, merge
from sgr_core.config.validate import checked
from sgr_core.errors import NotFound, Problem, UsageError, describe
from sgr_core.hooks import call_hook
from sgr_core.registry import AgentRegistry, StreamingGeneratorRegistry
from sgr_core.tools.builtin import handoff, sub_agent
from sgr_core.tools.builtin.facts import FACT_TOOLS
from sgr_core.tools.context import AgentContext

RUN = Origin("this run's options")
_DYNAMIC = {"model": ("llm", "model"), "system": ("prompts", "system_prompt_str"), "tools": ("tools",)}


@functools.cache
def _built_in() -> dict[str, AgentDefinition]:
    researcher = (
        "You research with web search. Answer from what you read, and cite sources as [1]. Today is {today}."
    )
    return {
        "assistant": AgentDefinition(
            "assistant",
            description="Answers questions, with a calculator and a clock.",
            tools=["calculator", "clock"],
        ),
        "researcher": AgentDefinition(
            "researcher",
            description="Searches the web, and answers with sources.",
            base_class="ResearchSGRAgent",
            prompts={"system_prompt_str": researcher},
        ),
    }


def agents_of(config: Config) -> dict[str, AgentDefinition]:
    """Return the config's agents, or the built-in ones if it has none."""
    return config.agents or _built_in()


def find_agent(config: Config, name: str) -> AgentDefinition:
    if name not in (agents := agents_of(config)):
        if name in config.workflows:
            raise NotFound(f"no agent {name!r}; that is a workflow (`sgr workflow run`)")
        raise NotFound(f"no agent {name!r}; {suggest(name, agents)}")
    return agents[name]


def find_workflow(config: Config, name: str) -> WorkflowDefinition:
    if name not in config.workflows:
        if name in agents_of(config):
            raise NotFound(f"no workflow {name!r}; that is an agent (`sgr run`)")
        raise NotFound(f"no workflow {name!r}; {suggest(name, config.workflows)}")
    return config.workflows[name]


def options_layer(**options: Any) -> Node:
    """Make a config layer of one run's options. Equal options give the same node, so that their build is reused."""
    given = tuple(
        (key, tuple(value) if isinstance(value, list) else value)
        for key, value in options.items()
        if value is not None
    )
    try:
        return _options_layer(given)
    except TypeError:  # a value cannot be hashed, so bypass the cache
        return _options_layer.__wrapped__(given)


@functools.lru_cache(256)
def _options_layer(options: tuple[tuple[str, Any], ...]) -> Node:
    layer: Node = EMPTY
    for key, value in options:
        layer = layer.with_value(_DYNAMIC.get(key, ("llm", key)), Node.of(value, RUN))
    problems: list[Problem] = []
    layer = checked(layer, AgentConfig, lambda _: None, problems)
    if errors := [problem.message for problem in problems if not problem.warning]:
        raise UsageError("; ".join(errors))
    return layer


@functools.lru_cache(256)
def with_texts(layer: Node, **texts: str | None) -> Node:
    """Add top-level settings to a run's options, as they are."""
    given = {key: Node(text, RUN) for key, text in texts.items() if text is not None}
    return layer.with_fields(**given) if given else layer


def agent_spec(config: Config, definition: AgentDefinition, options: Node = EMPTY) -> Node:
    """Resolve an agent's definition under `config`, with one run's `options` on top."""
    tree = definition.tree(config, options)
    import_named(config)
    return _spec(config, tree, _agent_tools(config, tree, tree.get("tools")))


def _agent_tools(config: Config, tree: Node, tools: Node) -> tuple[ToolReference, ...]:
    return look_up(config, [*with_skills(config, tree, tools.items), *implied_tools(config, tree)], tree)


def workflow_spec(config: Config, definition: WorkflowDefinition) -> Node:
    """Resolve a workflow like an agent whose tools are those of its steps."""
    own = definition.tree(config)
    base = effective((agent_defaults(), *map(inherited, config.layers), _as_agent(own)), config.variable)
    import_named(config)
    return _spec(config, base, look_up(config, step_values(own, "tool"), base))


@functools.lru_cache(256)
def _as_agent(workflow: Node) -> Node:
    shared = ("name", "description", "execution")
    fields = {key: node for key, node in workflow.fields.items() if key in shared}
    return Node(fields | {"workflow": workflow.without(*shared)}, workflow.origin)


def step_values(block: Node, key: str) -> list[Node]:
    """Collect what the steps of a workflow, at any depth, have under a key."""
    steps = [step for group in ("steps", "parallel", "else") for step in block.get(group).items]
    return [node for step in steps for node in (step.get(key), *step_values(step, key)) if node.value]


def reachable(spec: Node) -> list[Node]:
    """Return the names of the agents that a spec can run."""
    return [
        *spec.get("agents").items,
        *spec.get("handoffs").items,
        *step_values(spec.get("workflow"), "agent"),
    ]


def implied_tools(config: Config, tree: Node) -> Iterator[Node]:
    """Yield the tool entries that the keys `agents`, `handoffs` and `memory.facts` stand for."""
    agents = agents_of(config)
    for key, prefix in (("agents", sub_agent.PREFIX), ("handoffs", handoff.PREFIX)):
        for name in tree.get(key).items:
            if name.value in agents:
                description = agents[name.value].tree(config).get("description").value
                yield _entry(prefix + name.value, description, name.origin)
    if (facts := tree.get("memory", "facts")).value:
        yield from (_entry(name, "", facts.origin) for name in FACT_TOOLS)


@functools.lru_cache(2048)
def _entry(name: str, description: str, origin: Origin) -> Node:
    about = {"description": description} if description else {}
    return Node.of({"name": name, **about}, origin)


def _spec(config: Config, tree: Node, tools: tuple[ToolReference, ...]) -> Node:
    """Complete a spec. It is cached by its inputs, code included, so that a class which is defined anew is seen."""
    code = (
        peek(tree.get("base_class"), config.config_dir, AgentRegistry),
        peek(tree.get("execution", "streaming_generator"), config.config_dir, StreamingGeneratorRegistry),
    )
    texts = tuple(prompt_texts(tree).items())
    return _completed(tree, tools, texts, tuple(config.tree().get("processors").items), code)


@functools.lru_cache(4096)
def _completed(
    tree: Node,
    tools: tuple[ToolReference, ...],
    texts: tuple[tuple[str, str], ...],
    shared_processors: tuple[Node, ...],
    code: tuple[Any, ...],
) -> Node:
    own = tree.get("processors")
    spec = tree if is_dynamic(tree.get("tools")) else _with_tools(tree, tools)
    spec = spec.with_fields(processors=replace(own, value=[*shared_processors, *own.items]))
    for name, text in texts:
        if (file := tree.get("prompts", f"{name}_file")).value:
            spec = spec.with_value(("prompts", f"{name}_str"), Node(text, file.origin))
    return _with_absolute_paths(spec)


@functools.lru_cache(4096)
def _with_tools(tree: Node, tools: tuple[ToolReference, ...]) -> Node:
    return tree.with_fields(tools=Node(tool_table(tools, tree.get("search")), tree.get("tools").origin))


def _with_absolute_paths(spec: Node) -> Node:
    """Make the paths that are relative to a YAML file absolute."""
    for name, server in spec.get("mcp", "mcpServers").fields.items():
        if (folder := server.get("command").origin.folder) and "command" in server.fields:
            cwd = replace(server.get("cwd"), value=str(folder / (server.get("cwd").value or "")))
            spec = spec.with_value(("mcp", "mcpServers", name, "cwd"), cwd)
    model = spec.get("llm", "model")
    if isinstance(model.value, str) and model.value.startswith(LOCAL) and model.origin.folder:
        file = model.origin.folder / model.value.removeprefix(LOCAL)
        if os.path.isfile(file):  # noqa: PTH113 (it never raises)
            spec = spec.with_value(("llm", "model"), replace(model, value=f"{LOCAL}{file}"))
    return spec


def is_dynamic(node: Node) -> bool:
    """Tell whether a setting is a function that gives its value for each run."""
    return callable(node.value) or "function" in node.fields


def functions_in(spec: Node) -> dict[str, Node]:
    """Return the settings that are functions of a run's context."""
    nodes = {key: spec.get(*path) for key, path in _DYNAMIC.items()}
    return {key: node.fields.get("function", node) for key, node in nodes.items() if is_dynamic(node)}


async def resolved(config: Config, spec: Node, context: AgentContext) -> Node:
    """Replace the spec's functions with what they return for one run."""
    if not (functions := functions_in(spec)):
        return spec
    values: Json = {}
    for key, node in functions.items():
        function = load(node, config.config_dir)
        try:
            values[key] = await call_hook(function, context=context)
        except Exception as error:
            raise UsageError(f"the function for `{key}` ({node.origin}) failed: {describe(error)}") from error
        if values[key] is None:
            raise UsageError(f"the function for `{key}` ({node.origin}) returned nothing")
    if isinstance(values.get("system"), str):
        values["system"] = as_text(values["system"])
    layer = options_layer(**values)
    spec = _with_values(with_own_server((spec, layer), config.variable)[:-1], layer, tuple(functions))
    return _with_tools(spec, _agent_tools(config, spec, spec.get("tools"))) if "tools" in functions else spec


@functools.lru_cache(256)
def _with_values(below: tuple[Node, ...], layer: Node, keys: tuple[str, ...]) -> Node:
    spec = merge(*below)
    for key in keys:
        if is_dynamic(value := layer.get(*_DYNAMIC[key])):
            raise UsageError(f"the function for `{key}` returned another function")
        spec = spec.with_value(_DYNAMIC[key], value)
    return spec


def tool_entries(config: Config, items: list[Node], search: Node = EMPTY, tree: Node = EMPTY) -> list[Node]:
    """Return the merged entry of each tool in `items`, outside any agent's spec."""
    return tool_table(look_up(config, items, tree), search)
