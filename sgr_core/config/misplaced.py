"""Recognizes a section or safety setting in a place where it has no effect, usually from wrong indentation.

A name alone proves nothing, since users may have keys of their own such as `server: db.example.org`.
So the value must look like the real setting too.
"""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from pydantic import BaseModel

from sgr_core.config.sections.agent import AgentConfig, Inherited, SkillsConfig
from sgr_core.config.sections.cluster import ClusterConfig
from sgr_core.config.sections.document import LangfuseConfig, StorageConfig
from sgr_core.config.sections.schedule import ScheduleConfig
from sgr_core.config.sections.server import ServerConfig
from sgr_core.config.sections.tools import Policy, ToolConfig
from sgr_core.config.sections.workflow import WorkflowConfig
from sgr_core.config.tree import KeyPath, Node, dotted
from sgr_core.errors import Problem

_TOP = "move it to the top level of the config file, with no indentation"
_TOP_OR_AGENT = "move it to the top level, or directly under an agent"
_UNDER_SERVER = "it belongs under `server:`, at the top level of the config file"
_POLICY = "write `policy: {approval: required}` under a tool or an MCP server"
_GLOBAL: dict[str, type[BaseModel]] = {
    "server": ServerConfig,
    "storage": StorageConfig,
    "cluster": ClusterConfig,
    "langfuse": LangfuseConfig,
}
_DEFINITIONS: dict[str, type[BaseModel]] = {
    "agents": AgentConfig,
    "tools": ToolConfig,
    "workflows": WorkflowConfig,
    "schedules": ScheduleConfig,
}
_HOOKS = {"guard": "move it directly under an agent", "processors": _TOP_OR_AGENT}
_DOTTED_PATH = re.compile(r"[^\W\d]\w*([.:][^\W\d]\w*)+")
_JOURNAL_URL = re.compile(r"sqlite:|postgres|memory$|\$\{")


def misplaced_setting(key: str, node: Node, at_top: bool = False) -> str | None:
    """Return where a key that its section does not know belongs, if ignoring it would do harm."""
    if advice := misplaced_kwarg(key, node):
        return advice
    if key in _GLOBAL and _has_key_of(node, _GLOBAL[key]):
        return _TOP
    if key == "skills":
        return _TOP_OR_AGENT if node.items or _has_key_of(node, SkillsConfig) else None
    if key in Inherited.model_fields and _has_key_of(node, Inherited.model_fields[key].annotation):
        return _TOP_OR_AGENT
    if key in _DEFINITIONS and any(_has_key_of(child, _DEFINITIONS[key]) for child in node.fields.values()):
        return "move it to the top level, with no indentation"
    if key in ("tools", "agents") and node.items and all(isinstance(item.value, str) for item in node.items):
        return "move it directly under an agent"
    if key == "policy" and _has_key_of(node, Policy):
        return _POLICY
    if key in ("policy", "approval") and node.value == "required":
        return _POLICY
    if at_top and key in ("api_keys", "webhooks") and node.value is not None:
        return _UNDER_SERVER
    if at_top and key == "temporal" and isinstance(node.value, str):
        return "indent it under `cluster:`"
    if at_top and key == "url" and _is_journal_url(node):
        return "indent it under `storage:`"
    return None


def misplaced_kwarg(key: str, node: Node) -> str | None:
    """The same for a key among a tool's kwargs, where any name is allowed and only a close match counts."""
    if key == "server" and node.fields and node.fields.keys() <= ServerConfig.model_fields.keys():
        return _TOP
    if key == "api_keys" and _are_api_keys(node):
        return _UNDER_SERVER
    if key == "storage" and node.fields.keys() == {"url"} and _is_journal_url(node.get("url")):
        return _TOP
    if key == "cluster" and "temporal" in node.fields:
        return _TOP
    if key == "permissions" and any({"tool", "then"} <= item.fields.keys() for item in node.items):
        return "move it directly under an agent"
    if key in _HOOKS and _all_name_code(node.items or [node]):
        return _HOOKS[key]
    return None


def find_api_keys(node: Node, path: KeyPath) -> Iterator[Problem]:
    """Report the server's `api_keys` at any depth of a free-form value."""
    for key, child in node.fields.items():
        if key == "api_keys" and (_are_api_keys(child) or (path[-1] == "server" and child.items)):
            yield wrong_place(child, (*path, key), _UNDER_SERVER)
        else:
            yield from find_api_keys(child, (*path, key))
    for position, item in enumerate(node.items):
        yield from find_api_keys(item, (*path, position))


def wrong_place(node: Node, path: KeyPath, advice: str) -> Problem:
    return node.problem(f"{dotted(path)} is in the wrong place, where it has no effect; {advice}")


def _are_api_keys(node: Node) -> bool:
    return any({"key", "role"} <= item.fields.keys() for item in node.items)


def _has_key_of(node: Node, model: Any) -> bool:
    return not node.fields.keys().isdisjoint(model.model_fields)


def _is_journal_url(node: Node) -> bool:
    return isinstance(node.value, str) and bool(_JOURNAL_URL.match(node.value))


def _all_name_code(nodes: Iterable[Node]) -> bool:
    return all(isinstance(node.value, str) and _DOTTED_PATH.fullmatch(node.value) for node in nodes)
