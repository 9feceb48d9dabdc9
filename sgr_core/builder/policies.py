"""Finding the policies under `tools:` that apply to nothing, and so would leave a tool unguarded."""

import contextlib
import inspect
from collections.abc import Iterator
from fnmatch import fnmatchcase

from sgr_core._text import plain_name, suggest
from sgr_core.agents import Strategy
from sgr_core.builder import specs
from sgr_core.builder.importer import peek
from sgr_core.builder.tool_specs import bare_policies, is_pattern, look_up
from sgr_core.config import Config
from sgr_core.config.tree import Node
from sgr_core.errors import ConfigError, Problem
from sgr_core.registry import AgentRegistry, ToolRegistry
from sgr_core.tools.builtin import sub_agent


def unmatched_policies(config: Config) -> Iterator[Problem]:
    """Report each policy whose name is no tool, toolset or MCP server anywhere in the config."""
    for name, section in bare_policies(config):
        head = name.partition(".")[0]
        if name == "*" or ToolRegistry.get(head) or name.removeprefix(sub_agent.PREFIX) in config.agents:
            continue
        if any(_may_refer_to(name, known) for known in _candidates(config, name)):
            continue
        if "." not in name or not peek(section.get("name"), config.config_dir):
            advice = suggest(head, {known for known in _candidates(config, name) if known != "*"})
            why = f"the policy for {name!r} matches no tool; {advice} (write a tool of a set or server as SET.TOOL)"
            yield Problem(str(section.origin), why, missing=head)


def _may_choose_tools(config: Config, agent: Node) -> bool:
    """A strategy with a `for_run` of its own can give a run tools that the config does not list."""
    strategy = peek(agent.get("base_class"), config.config_dir, AgentRegistry)
    return inspect.getattr_static(strategy, "for_run", None) not in (None, vars(Strategy)["for_run"])


def _may_refer_to(name: str, known: str) -> bool:
    head = name.partition(".")[0]
    if known == "*":
        return "." not in name
    if is_pattern(head):
        return fnmatchcase(known, head) or head.startswith("*")
    return name.startswith(f"{known}.") or plain_name(name) == plain_name(known)


def _candidates(config: Config, name: str) -> Iterator[str]:
    """Yield the names that a policy could be meant for, the cheapest first. `*` is for tools that code chooses."""
    if "." in name:
        yield from (key for key, tool in config.tools.items() if "base_class" in tool.node.fields)
        yield from config.tree().get("mcp", "mcpServers").fields
    if any(workflow.node.get("function").value for workflow in config.workflows.values()):
        yield "*"
    for agent in specs.agents_of(config).values():
        tree = agent.tree(config)
        if "." in name:
            yield from tree.get("mcp", "mcpServers").fields
        if specs.is_dynamic(tree.get("tools")) or _may_choose_tools(config, tree):
            yield "*"
        yield from (entry.get("name").value for entry in specs.implied_tools(config, tree))
        with contextlib.suppress(ConfigError):
            for tool in look_up(config, tree.get("tools").items, tree):
                if tool.code:
                    yield tool.name
                    yield getattr(tool.code, "tool_name", None) or getattr(tool.code, "__name__", "")
