"""Binding the tool entries of a plan to code."""

import inspect
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from pydantic import ValidationError

from sgr_core._text import Json, one_line, plain_name, suggest
from sgr_core.builder.importer import load
from sgr_core.builder.tool_specs import NOT_KWARGS
from sgr_core.config import Config
from sgr_core.config.sections.agent import AgentConfig
from sgr_core.config.sections.tools import Policy, SearchConfig
from sgr_core.config.tree import EMPTY, Node, unset_values
from sgr_core.config.validate import build
from sgr_core.errors import ConfigError, ToolError, describe
from sgr_core.registry import ToolRegistry
from sgr_core.tools import BaseTool, ClarificationTool, FinalAnswerTool, WebSearchTool
from sgr_core.tools.base import name_of
from sgr_core.tools.builtin.web import TavilyTool
from sgr_core.tools.function import from_function
from sgr_core.tools.output import typed_answer
from sgr_core.tools.toolbox import BuiltTool, wire_name

_NOT_OFFERED = {
    "runcommand": "run_command_tool is not offered; write a tool for the commands that you mean to allow",
    "skill": "skills are not offered; put a skill's text into the system prompt, or return it from a tool",
    "useskill": "skills are not offered; put a skill's text into the system prompt, or return it from a tool",
}


class Delegate(BaseTool, register=False):
    """Hand a task to another agent. It sees nothing but the task."""

    task: str


@dataclass(frozen=True)
class McpPick:
    """An entry of the form `server.tool`. Its tool is known only once the server has been asked."""

    server: str
    tool: str
    entry: Node


def build_tool(entry: Node, settings: AgentConfig, config: Config) -> BuiltTool | McpPick:
    """Raises `ConfigError`, and needs no key or network."""
    name, code = entry.get("name").value, entry.get("base_class")
    policy, given = build(entry.fields.get("policy", EMPTY), Policy), entry.without(*NOT_KWARGS)
    if name.startswith("agent_") and name[6:] in settings.agents:
        if policy.timeout:
            raise _wrong(entry.get("policy", "timeout"), "limit a sub-agent by its own execution.max_seconds")
        about = entry.get("description").value or Delegate.description
        return BuiltTool(wire_name(name), Delegate, policy=policy, agent=name[6:], about=about)
    server = next((server for server in settings.mcp.mcpServers if name.startswith(f"{server}.")), None)
    if server and not code.value:
        if given.fields:
            raise _wrong(given, f"{name} is a tool of an MCP server, so it takes a `policy` and no kwargs")
        return McpPick(server, name.removeprefix(f"{server}."), entry)
    cls = _as_class(code if code.value else entry.get("name"), frozenset(given.fields), config)
    kwargs, quota = given.plain(), None
    if issubclass(cls, TavilyTool):
        kwargs = _search_settings(settings.search, kwargs, config) | kwargs
    kwargs = _checked_kwargs(cls, given, kwargs, name)
    if issubclass(cls, WebSearchTool):
        quota = "max_searches", int(kwargs["max_searches"]) if not unset_values(given) else 0
    elif issubclass(cls, ClarificationTool):
        quota = "max_clarifications", settings.execution.max_clarifications
    return BuiltTool(wire_name(_shown_name(cls, name, bool(code.value))), cls, kwargs, policy, quota)


def _shown_name(cls: type[BaseTool], name: str, has_base_class: bool) -> str:
    """What the model calls it: the class's own `tool_name`, else the name that the config gives it."""
    own = name_of(cls)
    if own != cls.__name__.lower() and not hasattr(cls, "function"):
        return own
    is_alias = plain_name(name) != plain_name(own) and name.isidentifier()
    return name if has_base_class or is_alias else own


def _as_class(node: Node, fixed: frozenset[str], config: Config) -> type[BaseTool]:
    name = str(node.value)
    is_bare = isinstance(node.value, str) and not node.unset and "." not in name and ":" not in name
    if is_bare and not ToolRegistry.get(name):
        known = [
            *config.tools,
            *(name_of(tool) for tool in ToolRegistry.list_items() if isinstance(tool, type)),
        ]
        known += [f"{own}_tool" for own in known if name.endswith("_tool") and ToolRegistry.get(own)]
        advice = suggest(name, set(known) - {name})
        if not advice.endswith("?"):
            advice = f"for your own code write a dotted path, such as tools.{name}, or {advice}"
        raise _wrong(node, _NOT_OFFERED.get(plain_name(name)) or f"unknown tool {name!r}; {advice}")
    code = load(node, config.config_dir, ToolRegistry)
    is_tool = isinstance(code, type) and issubclass(code, BaseTool)
    if not is_tool and (isinstance(code, type) or not callable(code)):
        raise _wrong(node, f"{name} should be a subclass of BaseTool, or a function")
    if is_tool and not any("__call__" in vars(base) for base in code.__mro__):
        raise _wrong(node, f"{code.__name__} needs a method `__call__(self, context, config, **kwargs)`")
    try:
        cls: type[BaseTool] = code if is_tool else from_function(code, fixed)
        BuiltTool("", cls).schema  # noqa: B018 (a type that JSON cannot hold is found here)
    except Exception as error:
        raise _wrong(
            node, f"the arguments of {name} have no JSON schema: {one_line(describe(error))}"
        ) from None
    return cls


def _search_settings(search: SearchConfig, kwargs: Mapping[str, Any], config: Config) -> dict[str, Any]:
    values = search.model_dump()
    url = kwargs.get("api_base_url") or kwargs.get("tavily_api_base_url") or search.tavily_api_base_url
    if not search.tavily_api_key and str(url).rstrip("/") == SearchConfig().tavily_api_base_url:
        values["tavily_api_key"] = config.variable("TAVILY_API_KEY")
    return values


def _checked_kwargs(cls: type[BaseTool], given: Node, kwargs: Json, name: str) -> Json:
    """A number or a flag that came as text, as from a variable, gets the type that the tool declares."""
    model = cls.config_model
    known = [field.alias or key for key, field in model.model_fields.items()] if model else []
    refuses = issubclass(cls, TavilyTool) or (model and model.model_config.get("extra") == "forbid")
    problems = [
        node.problem(f"{name} has no setting {key!r}; {suggest(key, _settable(cls, known))}")
        for key, node in given.fields.items()
        if refuses and key not in known
    ]
    try:
        if not hasattr(cls, "function"):
            inspect.signature(cls.__call__).bind(None, None, None, **kwargs)
        if model:
            for key, value in model.model_validate(kwargs).model_dump(by_alias=True, warnings=False).items():
                if isinstance(kwargs.get(key), str) and isinstance(value, int | float):
                    kwargs = kwargs | {key: value}
    except TypeError as error:
        raise _wrong(
            given, f"{name} is called as `__call__(self, context, config, **kwargs)`: {error}"
        ) from None
    except ValidationError as error:
        for fault in error.errors():
            key, node = ".".join(map(str, fault["loc"])), given.get(*fault["loc"])
            if fault["type"] == "missing":
                problems.append(node.problem(f"{name} needs the setting {key!r}; add it to the tool's entry"))
            elif not node.unset and not (fault["type"] == "extra_forbidden" and key in given.fields):
                why = fault["msg"].removeprefix("Value error, ").removeprefix("Input ")
                problems.append(
                    node.problem(f"the setting {key} of {name}: {why.partition(', unable to')[0]}")
                )
    if problems:
        raise ConfigError(problems)
    return kwargs


def _settable(cls: type[BaseTool], known: list[str]) -> list[str]:
    """Any parameter of a function can be fixed by a kwarg."""
    arguments = [field.alias or key for key, field in cls.model_fields.items()]
    return known + arguments * hasattr(cls, "function")


def with_output(tool: BuiltTool, output: Any, node: Node) -> BuiltTool:
    """The final answer tool for an agent that has `output:`."""
    if not issubclass(tool.cls, FinalAnswerTool):
        raise _wrong(node, f"`output` needs the built-in final answer tool, not {tool.cls.__name__}")
    try:
        typed = replace(tool, cls=typed_answer(tool.cls, output))
        typed.schema  # noqa: B018
    except Exception as error:
        raise _wrong(
            node, f"`output` should be a pydantic class or a JSON schema: {one_line(describe(error))}"
        ) from None
    return typed


def mcp_tools(
    listed: Mapping[str, Mapping[str, type[BaseTool]]], picks: list[McpPick], settings: AgentConfig
) -> list[BuiltTool]:
    """The picked tools of each server, or all the tools of one that has no pick."""
    tools = []
    for server, offered in listed.items():
        chosen = {
            pick.tool: pick.entry.get("policy").plain() or {} for pick in picks if pick.server == server
        }
        if missing := next((name for name in chosen if name not in offered and name != "*"), None):
            raise ToolError(f"the MCP server {server!r} has no tool {missing!r}; {suggest(missing, offered)}")
        shared = settings.mcp.mcpServers[server].policy.model_dump() | chosen.get("*", {})
        for name in offered if "*" in chosen or not chosen else chosen:
            shown = f"{server}_{name}" if len(settings.mcp.mcpServers) > 1 else name
            policy = Policy.model_validate(shared | chosen.get(name, {}))
            tool = BuiltTool(wire_name(shown), offered[name], policy=policy, server=server)
            tools.append(replace(tool, result_limit=settings.execution.mcp_context_limit))
    return tools


def _wrong(node: Node, message: str) -> ConfigError:
    return ConfigError([node.problem(message)])
