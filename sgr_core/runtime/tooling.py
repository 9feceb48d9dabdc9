"""Binding the tool entries of a plan to code."""

import inspect
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from pydantic import ValidationError

from sgr_core.config import Config
from sgr_core.config.models import AgentConfig, Policy, SearchConfig
from sgr_core.config.tree import Node, unset_values
from sgr_core.errors import ConfigError, ToolError, describe
from sgr_core.registry import ToolRegistry
from sgr_core.runtime.code import load
from sgr_core.text import one_line, plain_name, suggest
from sgr_core.tools import BaseTool, ClarificationTool, FinalAnswerTool, WebSearchTool
from sgr_core.tools.adapters import from_function, typed_answer
from sgr_core.tools.base import name_of
from sgr_core.tools.research import TavilyTool
from sgr_core.tools.toolbox import BoundTool, wire_name

_NOT_KWARGS = ("name", "base_class", "policy")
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


def bind_tool(entry: Node, settings: AgentConfig, config: Config) -> BoundTool | McpPick:
    """Raises `ConfigError`, and needs no key or network."""
    name, code = entry.get("name").value, entry.get("base_class")
    policy = Policy.model_validate(entry.get("policy").plain() or {})
    if name.startswith("agent_") and name[6:] in settings.agents:
        if policy.timeout:
            raise _wrong(entry.get("policy", "timeout"), "limit a sub-agent by its own execution.max_seconds")
        about = entry.get("description").value or Delegate.description
        return BoundTool(wire_name(name), Delegate, policy=policy, agent=name[6:], about=about)
    server = next((server for server in settings.mcp.mcpServers if name.startswith(f"{server}.")), None)
    if server and not code.value:
        return McpPick(server, name.removeprefix(f"{server}."), entry)
    given = entry.without(*_NOT_KWARGS)
    cls = _as_class(code if code.value else entry.get("name"), frozenset(given.fields), config)
    kwargs, quota = given.plain(), None
    if issubclass(cls, TavilyTool):
        kwargs = _search_settings(settings.search, kwargs, config) | kwargs
    _check_kwargs(cls, given, kwargs, name)
    if issubclass(cls, WebSearchTool):
        quota = "max_searches", int(kwargs["max_searches"]) if not unset_values(given) else 0
    elif issubclass(cls, ClarificationTool):
        quota = "max_clarifications", settings.execution.max_clarifications
    is_named = name_of(cls) != cls.__name__.lower() and not hasattr(cls, "function")
    shown = name if code.value and not is_named else name_of(cls)
    return BoundTool(wire_name(shown), cls, kwargs, policy, quota)


def _as_class(node: Node, fixed: frozenset[str], config: Config) -> type[BaseTool]:
    name = str(node.value)
    if isinstance(node.value, str) and "." not in name and not ToolRegistry.get(name):
        known = [
            *config.tools,
            *(name_of(tool) for tool in ToolRegistry.list_items() if isinstance(tool, type)),
        ]
        advice = f"give it a base_class under `tools:`, or {suggest(name, set(known) - {name})}"
        raise _wrong(node, _NOT_OFFERED.get(plain_name(name)) or f"unknown tool {name!r}; {advice}")
    code = load(node, config.config_dir, ToolRegistry)
    is_tool = isinstance(code, type) and issubclass(code, BaseTool)
    if not is_tool and (isinstance(code, type) or not callable(code)):
        raise _wrong(node, f"{name} should be a subclass of BaseTool, or a function")
    if is_tool and not any("__call__" in vars(base) for base in code.__mro__):
        raise _wrong(node, f"{code.__name__} needs a method `__call__(self, context, config, **kwargs)`")
    try:
        cls: type[BaseTool] = code if is_tool else from_function(code, fixed)
        BoundTool("", cls).schema  # noqa: B018 (a type that JSON cannot hold is found here)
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


def _check_kwargs(cls: type[BaseTool], given: Node, kwargs: Mapping[str, Any], name: str) -> None:
    model = cls.config_model
    known = [field.alias or key for key, field in model.model_fields.items()] if model else []
    if issubclass(cls, TavilyTool) and (unknown := [key for key in given.fields if key not in known]):
        raise _wrong(
            given.get(unknown[0]), f"{name} has no setting {unknown[0]!r}; {suggest(unknown[0], known)}"
        )
    try:
        if model:
            model.model_validate(kwargs)
        if not hasattr(cls, "function"):
            inspect.signature(cls.__call__).bind(None, None, None, **kwargs)
    except TypeError as error:
        raise _wrong(
            given, f"{name} is called as `__call__(self, context, config, **kwargs)`: {error}"
        ) from None
    except ValidationError as error:
        faults = [(".".join(map(str, e["loc"])), given.get(*e["loc"]), e) for e in error.errors()]
        problems = [
            node.problem(
                f"{name} has no setting {key!r}"
                if e["type"] == "extra_forbidden"
                else f"the setting {key} of {name}: {e['msg'].removeprefix('Value error, ')}"
            )
            for key, node, e in faults
            if not node.unset
        ]
        if problems:
            raise ConfigError(problems) from None


def with_output(tool: BoundTool, output: Any, node: Node) -> BoundTool:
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
) -> list[BoundTool]:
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
            policy, limit = (
                Policy.model_validate(shared | chosen.get(name, {})),
                settings.execution.mcp_context_limit,
            )
            tools.append(BoundTool(wire_name(shown), offered[name], policy=policy, result_limit=limit))
    return tools


def _wrong(node: Node, message: str) -> ConfigError:
    return ConfigError([node.problem(message)])
