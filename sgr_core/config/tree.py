"""Settings as a tree in which every value records where it came from. Each layer is one such tree."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PurePath
from typing import Any

from pydantic import BaseModel

from sgr_core.errors import Problem

KeyPath = tuple[str | int, ...]
VARIABLE = re.compile(r"\$(\$?)\{(?:(?i:env)[:.])?([A-Za-z_]\w*)(?::-([^}]*))?\}")
DEFINITION_SECTIONS = ("agents", "tools", "workflows", "schedules")  # their keys are names that users choose
_REPLACED_WHOLE = {"mcpServers", "output"}


@dataclass(frozen=True, slots=True)
class Origin:
    label: str  # a file, a variable's name, "code" or "default"
    line: int | None = None
    folder: Path | None = None  # of the YAML file, where the code and prompts that it names are found

    def __str__(self) -> str:
        return f"{self.label}:{self.line}" if self.line else self.label


DEFAULT, CODE = Origin("default"), Origin("code")


@dataclass(frozen=True, slots=True, eq=False, repr=False)
class Node:
    """Immutable and compared by identity, so that what is computed from a tree can be cached."""

    value: Any  # dict[str, Node], list[Node], a scalar, or a Python object
    origin: Origin
    text: str | None = None  # the source text, if it differs from the value: `4.10`, `no`, `${KEY}`
    overrode: "Node | None" = None  # the value from a lower layer that this one replaced
    unset: str | None = None  # why the value is missing; this becomes an error when the value is needed
    filled: tuple[tuple[str, str], ...] = ()  # the names and values of the variables that were expanded in it
    whole: bool = False  # true for a mapping that replaces the lower layer's instead of merging with it

    @classmethod
    def of(cls, value: Any, origin: Origin = CODE) -> "Node":
        """Build a tree from Python data. Of a pydantic model, only the fields that were set are used."""
        if isinstance(node := getattr(value, "node", value), Node):
            return node
        if isinstance(value, BaseModel) and not callable(value):
            given = value.model_fields_set | set(value.model_extra or ())
            nested = {name for name, item in value if isinstance(item, BaseModel) and cls.of(item).fields}
            value = {name: item for name, item in value if name in given | nested}
        if isinstance(value, Mapping):
            return cls({str(key): cls.of(item, origin) for key, item in value.items()}, origin)
        if isinstance(value, list | tuple):
            return cls([cls.of(item, origin) for item in value], origin)
        return cls(str(value) if isinstance(value, PurePath) else value, origin)

    @property
    def fields(self) -> dict[str, "Node"]:
        return self.value if isinstance(self.value, dict) else {}

    @property
    def items(self) -> list["Node"]:
        return self.value if isinstance(self.value, list) else []

    def get(self, *path: str | int) -> "Node":
        """Return the node at a path, or an empty node with the origin of its nearest ancestor."""
        node = self
        for key in path:
            if isinstance(key, int) and key < len(node.items):
                node = node.items[key]
            elif isinstance(key, str) and key in node.fields:
                node = node.fields[key]
            else:
                return Node(None, node.origin)
        return node

    def with_fields(self, **fields: "Node") -> "Node":
        return replace(self, value=self.fields | fields)

    def without(self, *keys: str) -> "Node":
        return replace(self, value={key: node for key, node in self.fields.items() if key not in keys})

    def with_value(self, path: Sequence[str], node: "Node") -> "Node":
        return self.with_fields(**{path[0]: self.get(path[0]).with_value(path[1:], node)}) if path else node

    def plain(self) -> Any:
        """Return the tree as ordinary dicts, lists and values."""
        if isinstance(self.value, dict):
            return {key: node.plain() for key, node in self.value.items()}
        return [node.plain() for node in self.value] if isinstance(self.value, list) else self.value

    def leaves(self, path: KeyPath = ()) -> Iterator[tuple[KeyPath, "Node"]]:
        children = self.fields.items() or enumerate(self.items)
        if not (self.fields or self.items):
            yield path, self
        for key, node in children:
            yield from node.leaves((*path, key))

    def map_leaves(self, change: Callable[["Node"], "Node"]) -> "Node":
        if isinstance(self.value, dict):
            return replace(self, value={key: node.map_leaves(change) for key, node in self.value.items()})
        if isinstance(self.value, list):
            return replace(self, value=[node.map_leaves(change) for node in self.value])
        return change(self)

    def problem(self, message: str, warning: bool = False) -> Problem:
        return Problem(str(self.origin), message, warning)


EMPTY = Node({}, CODE)


def dotted(path: KeyPath) -> str:
    """Format a path for a message, as in `agents.clerk.tools[0]`."""
    return "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in path).lstrip(".")


def last_key(path: KeyPath) -> str:
    return next((key for key in reversed(path) if isinstance(key, str)), "")


def merge(*layers: Node) -> Node:
    """Merge mappings key by key, the later layer winning. Any other value is replaced."""
    merged = layers[0]
    for layer in layers[1:]:
        merged = _overlay(merged, layer, "")
    return merged


def _overlay(low: Node, high: Node, key: str) -> Node:
    both_mappings = isinstance(low.value, dict) and isinstance(high.value, dict)
    if not both_mappings or high.whole or key in _REPLACED_WHOLE:
        return replace(high, overrode=_overlay(low, high.overrode, key) if high.overrode else low)
    if not high.value:
        return low
    upper = {k: _overlay(low.value[k], n, k) if k in low.value else n for k, n in high.value.items()}
    origin = low.origin if high.origin is CODE and low.origin.line else high.origin
    return Node(low.value | upper, origin, whole=low.whole)


def code_name(code: Any) -> str:
    """Return the dotted path of a class or function, or of an object's class."""
    named = code if hasattr(code, "__qualname__") else type(code)
    return f"{named.__module__}.{named.__qualname__}"


def variables_in(tree: Node) -> set[str]:
    texts = [leaf.value for _, leaf in tree.leaves() if _is_expandable(leaf)]
    return {match[2] for text in texts for match in VARIABLE.finditer(text)}


def expand(tree: Node, lookup: Callable[[str], str | None]) -> Node:
    """Expand `${VAR}`, `${env:VAR}` and `${VAR:-default}`. An unset one stays, and marks its node `unset`."""

    def fill(leaf: Node) -> Node:
        if not _is_expandable(leaf):
            return leaf
        unset, used = [], []

        def value(match: re.Match[str]) -> str:
            escaped, name, default = match.groups()
            if escaped:
                return match[0][1:]
            found = lookup(name) if default is None else lookup(name) or default
            if found is None:
                unset.append(name)
            else:
                used.append((name, found))
            return match[0] if found is None else found

        filled = VARIABLE.sub(value, leaf.value)
        advice = "set it in the environment or in .env, or give a default as ${NAME:-value}"
        why = f"the variable {unset[0]} is not set; {advice}" if unset else leaf.unset
        return replace(leaf, value=filled, text=leaf.value, unset=why, filled=tuple(used))

    return tree.map_leaves(fill)


def _is_expandable(leaf: Node) -> bool:
    from_yaml = leaf.origin.folder is not None
    return from_yaml and isinstance(leaf.value, str) and "${" in leaf.value and not leaf.text


def unset_values(tree: Node, warning: bool = False) -> list[Problem]:
    """Return a problem for each value that is missing, such as one whose variable is not set."""
    return [leaf.problem(leaf.unset, warning) for _, leaf in tree.leaves() if leaf.unset]
