"""Turns an agent's `skills` key into the entry of a toolset."""

import functools
import os
from dataclasses import replace

from sgr_core._text import plain_name
from sgr_core.builder.importer import mistake
from sgr_core.config import Config
from sgr_core.config.layers import places_for
from sgr_core.config.normalize import tool_entry
from sgr_core.config.sections.agent import SkillsConfig
from sgr_core.config.tree import Node, code_name
from sgr_core.config.validate import build
from sgr_core.registry import ToolRegistry
from sgr_core.tools.builtin.skills.toolset import SkillToolset

NAME = "skills"


def with_skills(config: Config, tree: Node, tools: list[Node]) -> list[Node]:
    """Add the skills' toolset to the items of an agent's `tools` list, if the agent has skills."""
    others = [item for item in tools if not _is_legacy_tool(config, item)]
    is_wanted = tree.get("skills").value is not None or len(others) < len(tools)
    if not is_wanted or not (entry := _entry(tree)):
        return others
    if taken := next((item for item in others if tool_entry(item)[0] == NAME), None):
        raise mistake(taken, f"the key `skills` adds a toolset called {NAME!r}; rename or remove this tool")
    return [*others, entry]


def _is_legacy_tool(config: Config, item: Node) -> bool:
    """Configs for sgr-agent-core may list its skill tool by name."""
    name = item.value
    if not isinstance(name, str) or plain_name(name) not in ("skill", "useskill") or ToolRegistry.get(name):
        return False
    return name not in config.tools or "base_class" not in config.tools[name].node.fields


@functools.lru_cache(1024)
def _entry(tree: Node) -> Node | None:
    skills = tree.get("skills")
    if skills.fields and not build(skills, SkillsConfig).enabled:
        return None
    settings = {
        "name": NAME,
        "base_class": code_name(SkillToolset),
        "paths": [_absolute(path) for path in skills.get("paths").items],
        "max_description_chars": tree.get("execution", "max_skill_desc_chars"),
    }
    return Node.of(settings | skills.without("enabled", "paths").fields, skills.origin)


def _absolute(path: Node) -> Node:
    """Find a folder next to the YAML file that names it, or else in the working directory."""
    if path.unset:
        return path
    places = places_for(path)
    return replace(path, value=str(next(filter(os.path.isdir, places), places[0])), text=None, filled=())
