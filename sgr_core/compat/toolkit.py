"""Applies a legacy agent's `toolkit` and `tool_configs` to the tools of its run."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

from sgr_core._text import Json, plain_name
from sgr_core.builder.specs import tool_entries
from sgr_core.builder.tools import build_toolsets
from sgr_core.builder.toolsets import toolbox_of
from sgr_core.config.tree import Node
from sgr_core.loop.read_only_run import ReadOnlyRun
from sgr_core.tools.base import name_of
from sgr_core.tools.toolbox import BuiltTool, Toolbox


@dataclass
class ToolkitItem:
    """One tool of a definition. A sub-agent or an MCP tool has no class yet, and an added tool no entry."""

    tool: BuiltTool | None
    entry: Node | None


def settings_of(tool: Any, tool_configs: dict[str, Any]) -> Json:
    names = plain_name(name_of(tool)), plain_name(tool.__name__)
    return {
        k: v for name, own in tool_configs.items() if plain_name(name) in names for k, v in dict(own).items()
    }


def tool_configs_of(tools: Iterable[BuiltTool]) -> dict[str, Json]:
    return {name_of(tool.cls): dict(tool.kwargs) for tool in tools}


def toolkit_entries(items: list[ToolkitItem], toolkit: list[Any], tool_configs: dict[str, Any]) -> list[Any]:
    """Return a definition's `tools`, with what the agent object has added, removed or reconfigured."""
    tools = [item.tool for item in items if item.tool]
    before, found = tool_configs_of(tools), list[Any]()
    for item in items:
        tool, entry = item.tool, item.entry
        if not tool:
            found.append(entry)
        elif tool.cls in toolkit:
            changed = _changed_settings(tool, before, tool_configs)
            if entry:
                found.append(entry.with_fields(**{key: Node.of(value) for key, value in changed.items()}))
            elif changed:
                found.append({"name": tool.cls, **changed})
    added = (tool for tool in dict.fromkeys(toolkit) if all(tool is not known.cls for known in tools))
    return found + [{"name": tool, **settings_of(tool, tool_configs)} for tool in added]


def apply_toolkit(run: ReadOnlyRun, toolkit: list[Any], tool_configs: dict[str, Any]) -> None:
    """Apply the agent object's changes to a run that has started. This is repeated on each resume."""
    before, config = tool_configs_of(run.tools), run.built.root_config
    required = set(map(plain_name, run.agent.strategy.required_tools))
    tools = []
    for tool in run.tools:
        if tool.cls in toolkit or plain_name(tool.name) in required:
            changed = _changed_settings(tool, before, tool_configs)
            tools.append(replace(tool, kwargs=tool.kwargs | changed) if changed else tool)
    added = [
        Node.of({"name": tool, **settings_of(tool, tool_configs)})
        for tool in toolkit
        if name_of(tool) not in before
    ]
    toolsets = build_toolsets(tool_entries(config, added), run.config, config)
    tools += toolbox_of((each, each.static_listing) for each in toolsets if not each.is_remote)
    if tools != list(run.tools):
        run.tools = Toolbox(tools, run.tools.instructions)


def _changed_settings(tool: BuiltTool, before: dict[str, Json], tool_configs: dict[str, Any]) -> Json:
    old = before[name_of(tool.cls)]
    return {k: v for k, v in settings_of(tool.cls, tool_configs).items() if k not in old or old[k] != v}
