"""A plan is everything that a run needs to know of a definition, as one tree. It is what a run stores."""

import functools
from dataclasses import replace
from typing import Any

from sgr_core.agents.prompts import as_text
from sgr_core.config import AgentDefinition, Config, WorkflowDefinition
from sgr_core.config.llm import LOCAL
from sgr_core.config.models import AgentConfig
from sgr_core.config.resolve import agent_defaults, effective, inherited, prompt_texts, tool_table
from sgr_core.config.tree import EMPTY, Node, Origin, merge
from sgr_core.config.validate import checked, tool_entry
from sgr_core.errors import NotFound, Problem, UsageError, describe
from sgr_core.runtime.code import load
from sgr_core.runtime.hooks import call_hook
from sgr_core.text import Json, plain_name, suggest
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
    """The config's agents, or the built-in ones if it has none."""
    return config.agents or _built_in()


def find_agent(config: Config, name: str) -> AgentDefinition:
    if name not in (agents := agents_of(config)):
        raise NotFound(f"no agent {name!r}; {suggest(name, agents)}")
    return agents[name]


def find_workflow(config: Config, name: str) -> WorkflowDefinition:
    if name not in config.workflows:
        raise NotFound(f"no workflow {name!r}; {suggest(name, config.workflows)}")
    return config.workflows[name]


def options_layer(**options: Any) -> Node:
    """The options of one run as a layer. Equal options give the same node, so that their binding is reused."""
    given = {key: tuple(value) if isinstance(value, list) else value for key, value in options.items()}
    try:
        return _options_layer(tuple((key, value) for key, value in given.items() if value is not None))
    except TypeError:  # it cannot be hashed
        return _options_layer.__wrapped__(tuple((k, v) for k, v in given.items() if v is not None))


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


def agent_plan(config: Config, definition: AgentDefinition, options: Node = EMPTY) -> Node:
    tree = definition.tree(config, options)
    return _plan(config, tree, [*tree.get("tools").items, *_sub_agents(config, tree)])


def workflow_plan(config: Config, definition: WorkflowDefinition) -> Node:
    """A workflow is planned like an agent, whose tools are those of its steps."""
    own = definition.tree(config)
    base = effective((agent_defaults(), *map(inherited, config.layers), _as_agent(own)), config.variable)
    return _plan(config, base, step_values(own, "tool"))


@functools.lru_cache(256)
def _as_agent(workflow: Node) -> Node:
    shared = ("name", "description", "execution")
    fields = {key: node for key, node in workflow.fields.items() if key in shared}
    return Node(fields | {"workflow": workflow.without(*shared)}, workflow.origin)


def step_values(block: Node, key: str) -> list[Node]:
    """What all the steps of a workflow, at any depth, have under a key."""
    steps = [step for group in ("steps", "parallel", "else") for step in block.get(group).items]
    return [node for step in steps for node in (step.get(key), *step_values(step, key)) if node.value]


def reachable(plan: Node) -> list[Node]:
    """The names of the agents that a plan can run."""
    return [*plan.get("agents").items, *step_values(plan.get("workflow"), "agent")]


def _sub_agents(config: Config, tree: Node) -> list[Node]:
    agents = agents_of(config)
    known = [name for name in tree.get("agents").items if name.value in agents]
    return [_sub_agent(name, agents[name.value].tree(config).get("description").value) for name in known]


@functools.lru_cache(2048)
def _sub_agent(name: Node, description: str) -> Node:
    return Node.of({"name": f"agent_{name.value}", "description": description}, name.origin)


def tool_section(config: Config, name: str) -> Node:
    """A tool's entry under `tools:`. One that only gives settings is found in any spelling."""
    definition = config.tools.get(name)
    if definition is None:
        alike = (tool for key, tool in config.tools.items() if plain_name(key) == plain_name(name))
        definition = next((tool for tool in alike if "base_class" not in tool.node.fields), None)
    return definition.tree(config) if definition else EMPTY


def _plan(config: Config, tree: Node, entries: list[Node]) -> Node:
    """The same ingredients give the same node."""
    names = [tool_entry(entry)[0] for entry in entries]
    # A strategy can add built-in tools, whose settings are under `tools:` too.
    sections = (
        {name: tool_section(config, name) for name in (*names, *_ADDED_BY_STRATEGIES)} if config.tools else {}
    )
    texts = tuple(prompt_texts(tree).items())
    return _completed(
        tree, tuple(entries), tuple(sections.items()), texts, *config.tree().get("processors").items
    )


_ADDED_BY_STRATEGIES = (
    "final_answer",
    "reasoning",
    "answer",
    "web_search",
    "extract_page_content",
    "create_report",
)


@functools.lru_cache(2048)
def _completed(
    tree: Node,
    entries: tuple[Node, ...],
    sections: tuple[tuple[str, Node], ...],
    texts: tuple[tuple[str, str], ...],
    *shared_processors: Node,
) -> Node:
    section = dict(sections)
    table = tool_table(list(entries), lambda name: section.get(name, EMPTY))
    spare = {name: node for name in _ADDED_BY_STRATEGIES if (node := section.get(name, EMPTY)).fields}
    plan = tree.with_fields(
        tools=tree.get("tools") if is_dynamic(tree.get("tools")) else Node(table, tree.get("tools").origin),
        processors=Node([*shared_processors, *tree.get("processors").items], tree.get("processors").origin),
        **({"added_tools": Node(spare, tree.origin)} if spare else {}),
    )
    for name, text in texts:
        if (file := tree.get("prompts", f"{name}_file")).value:
            plan = plan.with_value(("prompts", f"{name}_str"), Node(text, file.origin))
    return _anchored(plan)


def _anchored(plan: Node) -> Node:
    """With the paths that are relative to a YAML file made absolute."""
    for name, server in plan.get("mcp", "mcpServers").fields.items():
        if (folder := server.get("command").origin.folder) and "command" in server.fields:
            cwd = Node(str(folder / (server.get("cwd").value or "")), server.origin)
            plan = plan.with_value(("mcp", "mcpServers", name, "cwd"), cwd)
    model = plan.get("llm", "model")
    if isinstance(model.value, str) and model.value.startswith(LOCAL) and model.origin.folder:
        file = model.origin.folder / model.value.removeprefix(LOCAL)
        plan = (
            plan.with_value(("llm", "model"), replace(model, value=f"{LOCAL}{file}"))
            if file.is_file()
            else plan
        )
    return plan


def is_dynamic(node: Node) -> bool:
    return callable(node.value) or "function" in node.fields


def functions_in(plan: Node) -> dict[str, Node]:
    """The settings that are functions of a run's context."""
    nodes = {key: plan.get(*path) for key, path in _DYNAMIC.items()}
    return {key: node.fields.get("function", node) for key, node in nodes.items() if is_dynamic(node)}


async def resolved(config: Config, plan: Node, context: AgentContext) -> Node:
    """The plan with its functions replaced by what they give for one run."""
    if not (functions := functions_in(plan)):
        return plan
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
    for key in functions:
        plan = plan.with_value(_DYNAMIC[key], layer.get(*_DYNAMIC[key]))
    if "tools" in functions:
        entries = [*layer.get("tools").items, *_sub_agents(config, plan)]
        plan = merge(plan, Node({"tools": Node(tool_entries(config, entries), RUN)}, RUN))
    return plan


def tool_entries(config: Config, entries: list[Node]) -> list[Node]:
    return tool_table(entries, functools.partial(tool_section, config))
