"""An agent's tool entries: one for each tool, with the kwargs that it gets from every layer."""

import contextlib
import functools
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple, cast

from sgr_core._text import plain_name
from sgr_core.builder.importer import is_subclass, peek
from sgr_core.config import Config
from sgr_core.config.normalize import kinds_of, tool_entry
from sgr_core.config.secrets import is_secret
from sgr_core.config.tree import EMPTY, Node, Origin, code_name, merge
from sgr_core.registry import AgentRegistry, ToolRegistry
from sgr_core.tools import BaseTool
from sgr_core.tools.base import name_of
from sgr_core.tools.function import from_function
from sgr_core.tools.toolset import Toolset

POLICY_ONLY = "policy_only"  # marks an entry that gives the tools it matches a policy, and adds none
NOT_KWARGS = ("name", "base_class", "policy")


class ToolReference(NamedTuple):
    """One item of a `tools` list, and what it refers to today."""

    name: str
    item: Node
    section: Node  # its entry under `tools:`
    code: Any  # None for a sub-agent, a tool in a set, and code that cannot be loaded


def look_up(config: Config, items: Iterable[Node], tree: Node = EMPTY) -> tuple[ToolReference, ...]:
    """Resolve the items of an agent's `tools` list, and add the tools that its strategy needs and they lack."""
    items, strategy = list(items), tree.get("base_class")
    plain = {item: _look_up(config, item, tree) for item in items if "." not in tool_entry(item)[0]}
    listed = {tool.name for tool in plain.values() if is_subclass(tool.code, Toolset)}
    tools: list[ToolReference] = []
    for item in items:
        tools += [plain[item]] if item in plain else _look_up_dotted(config, item, tree, listed)
    if "workflow" not in tree.fields:
        for name in getattr(peek(strategy, config.config_dir, AgentRegistry), "required_tools", ()):
            if not any(_serves_as(tool, name) for tool in tools):
                tools.append(_look_up(config, _named(name, strategy.origin), tree))
    return (*tools, *_policy_entries(config, tree, tools))


def bare_policies(config: Config) -> Iterator[tuple[str, Node]]:
    """Yield the entries under `tools:` that have a policy and name no code of their own."""
    for name, definition in config.tools.items():
        keys = {key for layer in definition.layers for key in layer.fields}
        if "policy" in keys and "base_class" not in keys:
            yield name, definition.tree(config)


def _policy_entries(config: Config, tree: Node, tools: list[ToolReference]) -> Iterator[ToolReference]:
    """Yield the top-level policies for the tools of the agent's toolsets, however the agent takes those."""
    sets = [
        *tree.get("mcp", "mcpServers").fields,
        *(tool.name for tool in tools if is_subclass(tool.code, Toolset)),
    ]
    listed = {tool.name for tool in tools}
    for name, section in bare_policies(config):
        is_in_set = any(name.startswith(f"{each}.") for each in sets)
        if name not in listed and (is_in_set or is_pattern(name.partition(".")[0])):
            yield ToolReference(name, section.get("name"), _as_policy_only(section), None)


def is_pattern(name: str) -> bool:
    return not set(name).isdisjoint("*?[")


@functools.lru_cache(1024)
def _as_policy_only(section: Node) -> Node:
    return section.with_fields(**{POLICY_ONLY: Node(True, section.origin)})


def _look_up_dotted(config: Config, item: Node, tree: Node, listed_toolsets: set[str]) -> list[ToolReference]:
    """Resolve `SET.TOOL`, which brings its toolset's entry along, or else a dotted path."""
    name, own = tool_entry(item)
    prefix = name.partition(".")[0]
    if "base_class" not in own.fields:
        selection = ToolReference(name, item, _section(config, name), None)
        if prefix in listed_toolsets:  # the whole set is listed too, so this item does not narrow it
            return [selection, ToolReference(f"{prefix}.*", _named(f"{prefix}.*", item.origin), EMPTY, None)]
        if prefix in config.tools or ToolRegistry.get(prefix):
            toolset = _look_up(config, _named(prefix, item.origin), tree)
            if is_subclass(toolset.code, Toolset):
                return [toolset, selection]
    return [_look_up(config, item, tree)]


def _section(config: Config, name: str) -> Node:
    return config.tools[name].tree(config) if name in config.tools else EMPTY


def _look_up(config: Config, item: Node, tree: Node) -> ToolReference:
    name, own = tool_entry(item)
    section = config.tools[name].tree(config) if name in config.tools else None
    source = own.fields.get("base_class") or (section or EMPTY).fields.get("base_class")
    if not source and "." in name and _may_be_remote(name, tree):
        return ToolReference(name, item, section or EMPTY, None)
    code = peek(source or _named(name, item.origin), config.config_dir, ToolRegistry)
    section = section or _section_by_other_name(config, name, code)
    section = _with_policy(section, _policy_of_code(config, name, code, source, section))
    return ToolReference(name, item, section, code)


def _policy_of_code(config: Config, name: str, code: Any, source: Node | None, section: Node) -> Node:
    """Find the policy that `tools:` gives the same code under its own name or its dotted path."""
    if not code:
        return EMPTY
    names = [getattr(code, "__name__", name), code_name(code)]
    if source:
        names.append(source.value)
    if is_subclass(code, BaseTool):
        names.append(name_of(code))
    for key in (key for each in names if isinstance(each, str) for key in config.tools.spelled_like(each)):
        other = config.tools[key].tree(config)
        if other is section or "policy" not in other.fields or ("." in key and key not in names):
            continue
        theirs = _code_of(config, other)
        if "base_class" not in other.fields and theirs in (None, code):
            return other
        if theirs == code and not source:  # an entry with a `base_class` of its own is a tool of its own
            return other
    return EMPTY


@functools.lru_cache(4096)
def _with_policy(section: Node, other: Node) -> Node:
    if other is EMPTY:
        return section
    return section.with_fields(policy=merge(other.get("policy"), section.fields.get("policy", EMPTY)))


def _code_of(config: Config, section: Node) -> Any:
    """Return the code that an entry under `tools:` names, by its `base_class` or else by its own name."""
    return peek(section.fields.get("base_class", section.get("name")), config.config_dir, ToolRegistry)


def _may_be_remote(name: str, tree: Node) -> bool:
    """`bank.balance` of the MCP server `bank` must not import bank.py, which may be that server's script."""
    return tree is EMPTY or any(name.startswith(f"{key}.") for key in tree.get("mcp", "mcpServers").fields)


def _section_by_other_name(config: Config, name: str, code: Any) -> Node:
    """Find the same tool's entry under another of its names, so that no spelling escapes a policy."""
    names = [name, code.__name__, name_of(code)] if is_subclass(code, BaseTool) else [name]
    for key in (key for spelling in names for key in config.tools.spelled_like(spelling)):
        section = config.tools[key].tree(config)
        if "." in key and "base_class" not in section.fields:
            continue
        theirs = _code_of(config, section)
        if code and (theirs == code if theirs else "base_class" not in section.fields):
            return section
    return EMPTY


def _serves_as(tool: ToolReference, name: str) -> bool:
    names = [tool.name, name_of(tool.code)] if is_subclass(tool.code, BaseTool) else [tool.name]
    return plain_name(name) in map(plain_name, names) or is_subclass(tool.code, ToolRegistry.get(name))


@functools.lru_cache(8192)
def _named(name: str, origin: Origin) -> Node:
    return Node(name, origin)


def tool_table(tools: Iterable[ToolReference], search: Node) -> list[Node]:
    """Make one `{name, ...}` entry for each tool. A tool that is listed twice gets the kwargs of both."""
    table: dict[str, Node] = {}
    codes: dict[str, Any] = {}
    for name, item, section, code in tools:
        if name not in table and code and section.get("name").value != name:
            same = (key for key in table if codes[key] == code and plain_name(key) == plain_name(name))
            name = next(same, name)
        first = table.get(name) or merge(
            _from_search(code, search), section.with_fields(name=Node(name, item.origin))
        )
        own = tool_entry(item)[1]
        table[name] = replace(merge(first, own), origin=first.get("name").origin)
        codes[name] = code if "base_class" in own.fields else codes.get(name) or code
    return [_normalized(entry, codes[name]) for name, entry in table.items()]


def _from_search(code: Any, search: Node) -> Node:
    keys = code.search_settings if is_subclass(code, BaseTool) else ()
    nodes = {key: search.fields[key] for key in keys if key in search.fields}
    # Under `search`, a ${VAR} is an ordinary setting. It stays one, and so is stored with the run.
    plain = {k: n if is_secret(("search", k), n) else replace(n, text=None) for k, n in nodes.items()}
    return Node(plain, search.origin)


def _normalized(entry: Node, code: Any) -> Node:
    """Read `country: no` and `version: 1.10` as text for a tool that wants text."""
    if is_subclass(code, Toolset) and "base_class" not in entry.fields:
        # A snapshot stores the YAML file's folder with a `base_class`.
        entry = entry.with_fields(base_class=entry.get("name"))
    kwargs = entry.without(*NOT_KWARGS).fields
    bare = {key: n for key, n in kwargs.items() if n.text and not isinstance(n.value, str | None)}
    with contextlib.suppress(Exception):  # building reports what is wrong with the code
        if bare and code:
            cls: Any = code if isinstance(code, type) else from_function(code, frozenset(kwargs))
            model = cls if issubclass(cls, Toolset) else cls.config_model
            fields = model.model_fields if model else {}
            for name, field in fields.items():
                key = field.alias or name
                node, kinds = bare.get(key), kinds_of(cast(Any, field.annotation))
                if node and str in kinds and type(node.value) not in kinds:
                    entry = entry.with_fields(**{key: replace(node, value=node.text, text=None)})
    return entry
