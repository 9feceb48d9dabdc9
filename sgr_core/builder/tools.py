"""From an agent's tool entries to its toolsets."""

import functools
import hashlib
import inspect
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from sgr_core._text import Json, one_line, plain_name, suggest
from sgr_core.builder.importer import is_dotted_path, is_subclass, load, load_function, mistake, peek
from sgr_core.builder.specs import is_dynamic
from sgr_core.builder.tool_specs import NOT_KWARGS, POLICY_ONLY
from sgr_core.builder.toolsets import BuiltToolset
from sgr_core.config import Config
from sgr_core.config.sections.agent import AgentConfig
from sgr_core.config.sections.tools import Policy
from sgr_core.config.tree import EMPTY, Node, unset_values
from sgr_core.config.validate import build
from sgr_core.errors import ConfigError, Problem, describe
from sgr_core.registry import ToolRegistry
from sgr_core.tools import BaseTool, FinalAnswerTool
from sgr_core.tools.base import name_of
from sgr_core.tools.builtin import handoff, sub_agent
from sgr_core.tools.builtin.facts import FACT_TOOLS
from sgr_core.tools.builtin.mcp.toolset import McpToolset
from sgr_core.tools.function import from_function
from sgr_core.tools.output import typed_answer
from sgr_core.tools.project_files import ProjectFiles
from sgr_core.tools.toolbox import BuiltTool
from sgr_core.tools.toolset import SingleTool, Toolset

M = TypeVar("M", bound=BaseModel)


def build_toolsets(
    entries: list[Node], agent: AgentConfig, config: Config, spec: Node = EMPTY
) -> list[BuiltToolset]:
    """Build a toolset for each entry and each MCP server. Needs no key or network, and raises `ConfigError`."""
    nodes = spec.get("mcp", "mcpServers")
    servers = {name: _mcp_server(name, nodes.get(name), agent, config) for name in agent.mcp.mcpServers}
    toolsets: dict[str, BuiltToolset] = {}
    problems: list[Problem] = []
    sets = [*servers, *(e.get("name").value for e in entries if _is_toolset(e.get("base_class"), config))]
    policies = [entry for entry in entries if POLICY_ONLY in entry.fields]
    selections = []
    for entry in (entry for entry in entries if entry not in policies):
        name = entry.get("name").value
        owner = next((owner for owner in sets if name.startswith(f"{owner}.")), None)
        try:
            if owner is None or entry.get("base_class").value:
                toolsets[name] = _build_toolset(entry, agent, config)
            elif (kwargs := entry.without(*NOT_KWARGS)).fields:
                kind = "an MCP server" if owner in servers else "a toolset"
                raise mistake(kwargs, f"{name} is a tool of {kind}, so it takes a `policy` and no kwargs")
            else:
                selections.append((owner, name.removeprefix(f"{owner}."), entry))
        except ConfigError as error:
            problems += error.problems
    if problems:
        raise ConfigError(problems)
    for owner, pattern, entry in selections:
        (servers.get(owner) or toolsets[owner]).selections[pattern] = entry
    for built in (*toolsets.values(), *servers.values()):
        built.policies = policies
    # Remote tools come last, so that none of them takes the name of a tool that the config lists.
    return sorted([*toolsets.values(), *servers.values()], key=lambda built: built.is_remote)


def _is_toolset(code: Node, config: Config) -> bool:
    return is_subclass(peek(code, config.config_dir, ToolRegistry), Toolset)


def _mcp_server(name: str, entry: Node, agent: AgentConfig, config: Config) -> BuiltToolset:
    def names(tool: str) -> list[str]:
        usual = f"{name}_{tool}" if len(agent.mcp.mcpServers) > 1 else tool
        digest = hashlib.sha256(f"{name}.{tool}".encode()).hexdigest()
        return [usual, f"mcp_{usual}", f"{usual[:50]}_{digest[:6]}"]

    server = agent.mcp.mcpServers[name]
    functions = {
        header: load_function(node.fields.get("function", node), config.config_dir)
        for header, node in entry.get("headers").fields.items()
        if is_dynamic(node)
    }
    settings = {"name": name, "server": server.model_dump(exclude={"policy"}), "header_functions": functions}
    policy = server.policy.model_dump(exclude_unset=True)
    options = {"result_limit": agent.execution.mcp_context_limit}
    return BuiltToolset(
        McpToolset.model_validate(settings), entry, names, settings, policy, tool_options=options
    )


def _build_toolset(entry: Node, agent: AgentConfig, config: Config) -> BuiltToolset:
    name, code, given = entry.get("name").value, entry.get("base_class"), entry.without(*NOT_KWARGS)
    policy = build(entry.fields.get("policy", EMPTY), Policy).model_dump(exclude_unset=True)
    if name.startswith(sub_agent.PREFIX) and (target := name.removeprefix(sub_agent.PREFIX)) in agent.agents:
        if policy.get("timeout"):
            raise mistake(
                entry.get("policy", "timeout"), "limit a sub-agent by its own execution.max_seconds"
            )
        description = str(entry.get("description").value or "")
        delegate = sub_agent.SubAgent(name=name, agent=target, description=description)
        return BuiltToolset(delegate, entry, lambda _: [name], policy=policy)
    if tool := _implied_tool(entry, agent):
        return BuiltToolset(SingleTool(name=name, tool=tool), entry, lambda _: [name], policy=policy)
    if _is_toolset(code, config):
        settings = {
            "name": name,
            "base_dir": code.origin.folder or config.config_dir or Path.cwd(),
            **given.plain(),
        }
        toolset_class = load(code, config.config_dir, ToolRegistry)
        if "project_files" in toolset_class.model_fields:
            settings.setdefault("project_files", ProjectFiles(config))
        toolset = _validated(toolset_class, replace(given, origin=code.origin), settings, name)
        return BuiltToolset(toolset, entry, functools.partial(_names_in_set, toolset), settings, policy)
    cls = _as_class(code if code.value else entry.get("name"), frozenset(given.fields), config)
    kwargs = _checked_kwargs(cls, given, cls.with_defaults(given.plain(), agent, config.variable), name)
    options = {"kwargs": kwargs, "quota": None if unset_values(given) else cls.call_limit(kwargs, agent)}
    names = [_shown_name(cls, name, bool(code.value)), name]
    return BuiltToolset(
        SingleTool(name=name, tool=cls), entry, lambda _: names, policy=policy, tool_options=options
    )


def _implied_tool(entry: Node, agent: AgentConfig) -> type[BaseTool] | None:
    """Return the tool of an entry that `handoffs` or `memory.facts` has added."""
    name = entry.get("name").value
    if entry.get("base_class").value:
        return None
    if name.startswith(handoff.PREFIX) and (target := name.removeprefix(handoff.PREFIX)) in agent.handoffs:
        return handoff.handoff_tool(target, str(entry.get("description").value or ""))
    return FACT_TOOLS.get(name) if agent.memory.facts else None


def _names_in_set(toolset: Toolset, tool: str) -> list[str]:
    prefixed = tool if tool == toolset.name else f"{toolset.name}_{tool}"
    return [prefixed] if toolset.prefixes_names else [tool, prefixed]


def _shown_name(cls: type[BaseTool], name: str, has_base_class: bool) -> str:
    """Return what the model calls the tool: the class's own `tool_name`, else the name that the config gives it."""
    own = name_of(cls)
    if own != cls.__name__.lower() and not hasattr(cls, "function"):
        return own
    is_alias = plain_name(name) != plain_name(own) and name.isidentifier()
    return name if has_base_class or is_alias else own


def _as_class(node: Node, fixed: frozenset[str], config: Config) -> type[BaseTool]:
    name = str(node.value)
    is_bare = isinstance(node.value, str) and not node.unset and not is_dotted_path(name)
    if is_bare and not ToolRegistry.get(name):
        classes: list[Any] = [tool for tool in ToolRegistry.list_items() if isinstance(tool, type)]
        known = [
            *config.tools,
            *(cls.__name__ if issubclass(cls, Toolset) else name_of(cls) for cls in classes),
        ]
        known += [f"{own}_tool" for own in known if name.endswith("_tool") and ToolRegistry.get(own)]
        advice = suggest(name, set(known) - {name})
        if not advice.endswith("?"):
            advice = f"for your own code write a dotted path, such as tools.{name}, or {advice}"
        raise mistake(node, f"unknown tool {name!r}; {advice}", name)
    code = load(node, config.config_dir, ToolRegistry)
    is_tool = is_subclass(code, BaseTool)
    if not is_tool and (isinstance(code, type) or not callable(code)):
        raise mistake(node, f"{name} should be a subclass of BaseTool, or a function")
    if is_tool and not any("__call__" in vars(base) for base in code.__mro__):
        raise mistake(node, f"{code.__name__} needs a method `__call__(self, context, config, **kwargs)`")
    try:
        cls: type[BaseTool] = code if is_tool else from_function(code, fixed)
        BuiltTool("", cls).schema  # noqa: B018 (a type that JSON cannot hold is found here)
    except Exception as error:
        raise mistake(
            node, f"the arguments of {name} have no JSON schema: {one_line(describe(error))}"
        ) from None
    return cls


def _checked_kwargs(cls: type[BaseTool], given: Node, kwargs: Json, name: str) -> Json:
    """Check a tool's kwargs. A number or a flag that came as text, as from a variable, gets its declared type."""
    is_function = hasattr(cls, "function")
    try:
        if not is_function:
            inspect.signature(cls.__call__).bind(None, None, None, **kwargs)
    except TypeError as error:
        raise mistake(
            given, f"{name} is called as `__call__(self, context, config, **kwargs)`: {error}"
        ) from None
    if not cls.config_model:
        return kwargs
    # Any parameter of a function can be fixed by a kwarg.
    settings = _validated(cls.config_model, given, kwargs, name, _keys(cls) if is_function else [])
    typed = settings.model_dump(by_alias=True, warnings=False)
    return kwargs | {
        k: v for k, v in typed.items() if isinstance(kwargs.get(k), str) and isinstance(v, int | float)
    }


def _validated(model: type[M], given: Node, values: Json, name: str, more_keys: Iterable[str] = ()) -> M:
    """Validate an entry's settings, and report each mistake at its line. A value whose variable is unset is skipped."""
    problems = []
    try:
        return model.model_validate(values)
    except ValidationError as error:
        for item in sorted(error.errors(), key=lambda item: item["type"] != "extra_forbidden"):
            key, node = ".".join(map(str, item["loc"])), given.get(*item["loc"])
            if item["type"] == "missing":
                problems.append(node.problem(f"{name} needs the setting {key!r}; add it to the tool's entry"))
            elif item["type"] == "extra_forbidden" and key in given.fields:
                advice = suggest(key, [*_keys(model), *more_keys])
                problems.append(node.problem(f"{name} has no setting {key!r}; {advice}"))
            elif not node.unset:
                why = item["msg"].removeprefix("Value error, ").removeprefix("Input ")
                subject = f"the setting {key} of {name}" if key else name
                problems.append(node.problem(f"{subject}: {why.partition(', unable to')[0]}"))
    if problems:
        raise ConfigError(problems)
    return model.model_construct(**values)


def _keys(model: type[BaseModel]) -> list[str]:
    return [field.alias or key for key, field in model.model_fields.items()]


def with_output(tool: BuiltTool, output: Any, node: Node) -> BuiltTool:
    """Give the final answer tool the type that the agent's `output` names."""
    if not issubclass(tool.cls, FinalAnswerTool):
        raise mistake(node, f"`output` needs the built-in final answer tool, not {tool.cls.__name__}")
    try:
        typed = replace(tool, cls=typed_answer(tool.cls, output))
        typed.schema  # noqa: B018
    except Exception as error:
        raise mistake(
            node,
            f"`output` should be a type, such as a pydantic class, or a JSON schema: {one_line(describe(error))}",
        ) from None
    return typed
