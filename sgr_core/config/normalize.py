"""Normalizes a layer before validation (aliases, text, empty sections), and reports unknown keys."""

import functools
import types
import typing
from collections.abc import Callable
from dataclasses import replace
from typing import Annotated, Any, Literal

from pydantic import BaseModel

from sgr_core._text import misspelling_of, suggest
from sgr_core.config.mcp_servers import HARMLESS_KEYS, is_disabled, nest_under_mcp, without_foreign_keys
from sgr_core.config.misplaced import find_api_keys, misplaced_kwarg, misplaced_setting, wrong_place
from sgr_core.config.sections.agent import AgentConfig, Inherited, MemoryConfig
from sgr_core.config.sections.document import Document, Settings
from sgr_core.config.sections.fields import Dynamic
from sgr_core.config.sections.llm import LLMConfig
from sgr_core.config.sections.server import ServerConfig
from sgr_core.config.sections.tools import MCPConfig, MCPServer, Policy, ToolConfig
from sgr_core.config.tree import KeyPath, Node, dotted, merge
from sgr_core.errors import Problem

NOT_OFFERED = {
    "acp": "the Agent Client Protocol is not offered",
}
_FOREIGN_KEYS = {  # an agent's keys as other frameworks spell them
    **dict.fromkeys(("instructions", "instruction"), "prompts: {system_prompt_str: ...}"),
    **dict.fromkeys(("sub_agents", "subagents"), "agents: [...]"),
    **dict.fromkeys(("output_type", "output_schema", "output_model", "response_model"), "output: ..."),
    "mcp_servers": "mcp: {mcpServers: ...}",
}
_FOREIGN_APPROVAL_KEYS = ("requires_approval", "require_approval", "needs_approval", "approval_required")
_APPROVAL_ADVICE = "to wait for a person, write `policy: {approval: required}`"


@functools.cache
def kinds_of(annotation: Any) -> tuple[Any, ...]:
    """Return the members of a union type, without their `Annotated` metadata."""
    origin = typing.get_origin(annotation)
    if origin is Annotated:
        return kinds_of(typing.get_args(annotation)[0])
    if origin in (typing.Union, types.UnionType):
        return tuple(kind for member in typing.get_args(annotation) for kind in kinds_of(member))
    return (str,) if origin is Literal else (annotation,)


@functools.cache
def _known_keys(model: type[BaseModel]) -> dict[str, Any]:
    if not model.__pydantic_fields_complete__:  # it refers to itself
        model.model_rebuild()
    fields = {field.alias or name: field.annotation for name, field in model.model_fields.items()}
    return dict.fromkeys(getattr(model, "passed_on", ()), Any) | fields


def _spellings(model: type[BaseModel]) -> list[str]:
    return [*_known_keys(model), *getattr(model, "aliases", ())]


class Normalizer:
    """Interprets YAML by the models' types: `model: 4.10` is text, and an empty section counts as absent."""

    def __init__(self, problems: list[Problem], check_tool: Callable[[Node, KeyPath], Node]) -> None:
        self.problems, self.check_tool = problems, check_tool

    def section(self, node: Node, model: type[BaseModel], path: KeyPath) -> Node:
        if node.value is not None and not isinstance(node.value, dict):
            return node
        if issubclass(model, Inherited):
            node = _with_skills_block(nest_under_mcp(node, path, self.problems))
        elif model is MCPServer:
            node = without_foreign_keys(node, path, self.problems)
        known, aliases = _known_keys(model), getattr(model, "aliases", {})
        fields = {}
        for written, child in node.fields.items():
            key: Any = aliases.get(written, written)
            if key not in known:
                # A misspelt key is read as the one that was meant, so that it causes no further error.
                key = self.unknown_key(key, child, model, (*path, key))
                key = aliases.get(key, key)
            if key is None or (key != written and key in node.fields):
                continue
            if key not in known:
                if not key.startswith("x-"):
                    self.problems += find_api_keys(child, (*path, key))
                fields[key] = child
            elif model is AgentConfig and key == "tools" and not _is_blank(key, child, known[key]):
                fields[key] = self.tool_list(child, (*path, key))
            elif not _is_blank(key, child, known[key]):
                fields[key] = self.value(child, known[key], (*path, key))
        if model is ToolConfig and path and (name := fields.pop("name", None)) and name.value != path[-1]:
            self.problems.append(name.problem(f"{dotted(path)} cannot have a kwarg `name`; rename it"))
        return replace(node, value=fields, text=None)

    def value(self, node: Node, annotation: Any, path: KeyPath) -> Node:
        if annotation is Any:
            self.problems += find_api_keys(node, path)
        kinds = kinds_of(annotation)
        for kind in kinds:
            origin, inner = typing.get_origin(kind), typing.get_args(kind)
            if origin is list and isinstance(node.value, list):
                items = [self.value(item, inner[0], (*path, i)) for i, item in enumerate(node.value)]
                return replace(node, value=items)
            if origin is dict and isinstance(node.value, dict):
                named = self.named_blocks(node, inner[1], path) if _is_model(inner[1]) else node.fields
                return replace(node, value={k: self.value(n, inner[1], (*path, k)) for k, n in named.items()})
            if kind is Dynamic and node.fields and not _has_function_key(node):
                continue  # not meant as {function: ...}, so another member of the union gives the error
            if _is_model(kind) and (isinstance(node.value, dict) or len(kinds) == 1):
                return self.section(node, kind, path)
        if str in kinds and node.text is not None and (node.value is not None or type(None) not in kinds):
            return Node(node.text, node.origin)
        if isinstance(node.value, bool) and bool not in kinds and (int in kinds or float in kinds):
            return Node(node.text or str(node.value), node.origin)
        return node

    def named_blocks(self, node: Node, model: type[BaseModel], path: KeyPath) -> dict[str, Node]:
        """Return the agents, tools or the like in a section, without sections that were indented into it."""
        blocks = {}
        for name, block in node.fields.items():
            if name.startswith("x-"):
                continue
            if model is MCPServer and is_disabled(block, (*path, name), self.problems):
                self.problems += find_api_keys(block, (*path, name))
                continue
            has_own_keys = not block.fields.keys().isdisjoint(_known_keys(model))
            if block.fields and not has_own_keys and (advice := _misplaced(name, block, model)):
                self.problems.append(wrong_place(block, (*path, name), advice))
            else:
                blocks[name] = block
        return blocks

    def unknown_key(self, key: str, node: Node, model: type[BaseModel], path: KeyPath) -> str | None:
        """Report an unknown key. Return the key to keep its value under, or None to drop it."""
        closed = model.model_config.get("extra") == "forbid"
        known, meant = _spellings(model), None
        if key.startswith("x-"):
            return None if closed or model in (LLMConfig, ToolConfig) else key
        if model is MCPServer and key in HARMLESS_KEYS:
            return key
        if key in NOT_OFFERED and model is not ToolConfig:
            self.problems.append(node.problem(f"{dotted(path)} has no effect: {NOT_OFFERED[key]}", True))
            return None if closed else key
        if not closed and (advice := _misplaced(key, node, model)):
            self.problems.append(wrong_place(node, path, advice))
            return None
        if model is ToolConfig and key in Policy.model_fields.keys() - {"timeout"}:
            advice = f"write it as `policy: {{{key}: ...}}`"
        elif (
            model is MCPServer and key in _FOREIGN_APPROVAL_KEYS and node.value not in (False, None, "never")
        ):
            advice = _APPROVAL_ADVICE
        elif (
            model is Document
            and key == "servers"
            and node.fields.keys().isdisjoint(_known_keys(ServerConfig))
        ):
            advice = "MCP servers go under `mcpServers:`"
        elif meant := misspelling_of(key, known):
            advice = f"did you mean {meant!r}?"
        elif closed:
            advice = suggest(key, known)
        else:
            if model is not ToolConfig:
                self.problems.append(node.problem(f"{dotted(path)} {_unknown_key_warning(key, model)}", True))
            elif key in _FOREIGN_APPROVAL_KEYS:
                advice = _APPROVAL_ADVICE
                self.problems.append(node.problem(f"{dotted(path)} is only a kwarg; {advice}", warning=True))
            return key
        self.problems.append(node.problem(f"unknown key {dotted(path)}; {advice}"))
        return meant

    def tool_list(self, node: Node, path: KeyPath) -> Node:
        if "function" in node.fields or callable(node.value):
            return self.value(node, Dynamic, path)
        if not isinstance(node.value, list):
            why = "should be a list, such as [a, b], or {function: dotted.path}"
            self.problems.append(node.problem(f"{dotted(path)} {why}"))
        entries: list[Node] = []
        classes: dict[str, Any] = {}
        for position, item in enumerate(node.items):
            name, settings = tool_entry(item)
            if not name:
                forms = "a name, {name: x, kwarg: 1} or {x: {kwarg: 1}}; indent kwargs deeper than their tool"
                self.problems.append(item.problem(f"{dotted((*path, position))} should be {forms}"))
            elif (code := settings.get("base_class").value) and classes.setdefault(name, code) != code:
                self.problems.append(item.problem(f"two different tools are called {name!r}; rename one"))
            elif isinstance(item.value, dict):
                settings = self.check_tool(settings, (*path, name))
                entries.append(Node({"name": Node(name, item.origin), **settings.fields}, item.origin))
            else:
                entries.append(item if callable(item.value) else Node(name, item.origin))
        return replace(node, value=entries, text=None)


def tool_entry(item: Node) -> tuple[str, Node]:
    """Return the name and settings of an item in a `tools` list. The name is empty if it is malformed."""
    if callable(code := item.value):
        if isinstance(code, functools.partial) and not hasattr(code, "__name__"):
            code = code.func
        name = getattr(code, "tool_name", None) or getattr(code, "__name__", type(code).__name__)
        return name, Node({"base_class": item}, item.origin)
    if "name" in item.fields and not item.get("name").fields:
        name, code_given = tool_entry(item.fields["name"])
        return name, merge(code_given, item.without("name"))
    if len(item.fields) == 1:
        ((name, settings),) = item.fields.items()
        return (name if isinstance(settings.value, dict | None) else ""), settings
    name = item.value if item.text is None else item.text
    return (name if isinstance(name, str) else ""), Node({}, item.origin)


def _with_skills_block(section: Node) -> Node:
    """Write `skills: [folder]` and `skills: false` as blocks, so that layers merge key by key."""
    skills = section.get("skills")
    if isinstance(skills.value, bool):
        return section.with_fields(skills=Node({"enabled": skills}, skills.origin))
    if isinstance(skills.value, list | str):
        paths = skills.items if isinstance(skills.value, list) else [skills]
        return section.with_fields(skills=Node.of({"enabled": bool(paths), "paths": paths}, skills.origin))
    return section


def _misplaced(key: str, node: Node, model: type[BaseModel]) -> str | None:
    if model in (ToolConfig, MemoryConfig):  # their other keys are settings for the user's own class
        return misplaced_kwarg(key, node)
    return misplaced_setting(key, node, at_top=issubclass(model, Settings))


def _has_function_key(node: Node) -> bool:
    return any(misspelling_of(key, ["function"]) for key in node.fields)


def _is_model(kind: Any) -> bool:
    return isinstance(kind, type) and issubclass(kind, BaseModel)


def _is_blank(key: str, node: Node, annotation: Any) -> bool:
    """Whether a value counts as not set: an empty section or list, or an empty API key."""
    if key.endswith("api_key"):
        return node.value is None or node.value == ""
    kinds = [kind for kind in kinds_of(annotation) if kind is not Dynamic]
    is_container = any(_is_model(kind) or typing.get_origin(kind) in (list, dict) for kind in kinds)
    return node.value is None and (key == "description" or (is_container and str not in kinds))


def _unknown_key_warning(key: str, model: type[BaseModel]) -> str:
    if model is LLMConfig:
        return "is not a known key; it goes into the request body as it is"
    if model is AgentConfig and key in _known_keys(Document):
        return "has no effect under an agent; move it to the top level of the config"
    if model is AgentConfig and key in _FOREIGN_KEYS:
        return f"is not a known key; did you mean `{_FOREIGN_KEYS[key]}`?"
    if model is MCPConfig:
        return "is not a known key; servers go under `mcpServers:`"
    section, _, rest = key.partition("_")
    if _is_model(kind := _known_keys(model).get(section)) and rest in _known_keys(kind):
        return f"is not a known key; did you mean {section}.{rest} (in a variable, with two underscores)?"
    for name, kind in _known_keys(Document).items():
        if _is_model(kind) and kind is not model and key in _spellings(kind):
            return f"is not a known key here; it belongs under `{name}:`"
    return "is not a known key here; only your own code reads it"
