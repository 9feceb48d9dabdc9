"""Agents, tools and workflows as they are defined. Each holds only what its author wrote."""

import logging
import os
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any, ClassVar, Self, TypeVar

from pydantic import BaseModel

from sgr_core._text import plain_name
from sgr_core.config.layers import agent_defaults, effective, inherited, linked
from sgr_core.config.sections.agent import AgentConfig
from sgr_core.config.sections.tools import ToolConfig
from sgr_core.config.sections.workflow import WorkflowConfig
from sgr_core.config.tree import EMPTY, KeyPath, Node, merge
from sgr_core.config.validate import build, checked
from sgr_core.config.write_through import watch
from sgr_core.errors import ConfigError, Problem, in_order

if TYPE_CHECKING:
    from sgr_core.config.config import Config

logger = logging.getLogger("sgr_core.config")


def report(problems: list[Problem]) -> list[Problem]:
    """Raise the errors together. If there are none, log the warnings and return them."""
    if errors := [problem for problem in problems if not problem.warning]:
        raise ConfigError(errors)
    for warning in (warnings := in_order(problems)):
        logger.warning("%s: %s", warning.where, warning.message)
    return warnings


def assigned(
    layer: Node, path: tuple[str, ...], value: Any, model: type[BaseModel], now: Node = EMPTY
) -> Node:
    """A code layer with one more value, which is checked first. `now` has the effective values."""
    problems: list[Problem] = []
    given = _with_origins(Node.of(value), now.get(*path))
    body = getattr(model, "body", ())  # keys without which the model cannot be checked
    beside = {key: now.fields[key] for key in body if key in now.fields and path[0] not in body}
    change = checked(EMPTY.with_value(path, given).with_fields(**beside), model, os.environ.get, problems)
    change = change.without(*beside)
    report(problems)
    if value is None and path[-1] not in change.get(*path[:-1]).fields:  # it reads as absent in YAML
        if path[-1].endswith("api_key"):
            return layer.with_value(path, given)
        return layer.with_value(path[:-1], layer.get(*path[:-1]).without(path[-1]))
    is_section = len(path) == 1 and path[0] in model.model_fields
    if isinstance(value, dict) and not is_section:
        return layer.with_value(path, replace(change.get(*path), whole=True))
    return merge(layer, linked(change))


def _with_origins(new: Node, old: Node) -> Node:
    """A list or dict that was edited in place comes back whole. What it kept from YAML stays as typed there."""
    kept = {
        (_last_key(path), leaf.value): leaf
        for path, leaf in old.leaves()
        if path and isinstance(leaf.value, str) and leaf.origin.folder
    }

    def restore(node: Node, path: KeyPath) -> Node:
        if isinstance(node.value, dict):
            return replace(node, value={key: restore(n, (*path, key)) for key, n in node.value.items()})
        if isinstance(node.value, list):
            return replace(node, value=[restore(item, (*path, 0)) for item in node.value])
        leaf = kept.get((_last_key(path), node.value)) if path and isinstance(node.value, str) else None
        return Node(leaf.text or leaf.value, leaf.origin) if leaf else node

    return restore(new, ())


def _last_key(path: KeyPath) -> str | None:
    return next((key for key in reversed(path) if isinstance(key, str)), None)


class Definition:
    """Reading an attribute gives the effective value, and assigning one writes this definition's own layer."""

    default_config: ClassVar[Callable[[], "Config"]]  # for a definition that is in no config
    _model: ClassVar[type[BaseModel]]
    _written: Node  # in YAML or to the constructor
    _assigned: Node = EMPTY
    _config: "Config | None" = None
    _cached: tuple[Node, Any] | None = None

    def __init__(self, name: str, **settings: Any) -> None:
        problems: list[Problem] = []
        self._written = checked(Node.of({"name": name, **settings}), self._model, os.environ.get, problems)
        report(problems)

    @classmethod
    def from_node(cls, name: str, node: Node) -> Self:
        definition = cls.__new__(cls)
        definition._written = node.with_fields(name=Node(name, node.origin))
        return definition

    @property
    def layers(self) -> tuple[Node, ...]:
        return self._written, self._assigned

    @property
    def node(self) -> Node:
        return merge(*self.layers)

    @property
    def name(self) -> str:
        return str(self._assigned.get("name").value or self._written.get("name").value)

    def model_copy(self, *, update: Mapping[str, Any] | None = None, deep: bool = False) -> Self:
        """A definition that starts the same and changes apart from this one."""
        copy = type(self).__new__(type(self))
        copy.__dict__.update(self.__dict__, _cached=None)
        for name, value in (update or {}).items():
            setattr(copy, name, value)
        return copy

    def __copy__(self) -> Self:
        return self.model_copy()

    def __deepcopy__(self, memo: Any) -> Self:
        return self.model_copy()

    def tree(self, config: "Config") -> Node:
        """Every effective value, with its origin."""
        return effective(self.layers, config.variable)

    def _write(self, path: tuple[str, ...], value: Any) -> None:
        now = self.tree(self._config) if self._config else effective(self.layers, os.environ.get)
        self._assigned = assigned(self._assigned, path, value, self._model, now)
        if self._config:
            self._config.unloaded[id(self)] = self

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        tree = self.tree(self._config or Definition.default_config())
        if not self._cached or self._cached[0] is not tree:
            self._cached = tree, watch(build(tree, self._model), self._write, tree)
        return getattr(self._cached[1], name)

    def __setattr__(self, name: str, value: Any) -> None:
        if name.startswith("_"):
            super().__setattr__(name, value)
        else:
            self._write((name,), value)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.name!r})"


class AgentDefinition(Definition):
    """An agent. It takes every setting that it does not name from its config, as that is at the time."""

    _model = AgentConfig

    def tree(self, config: "Config", options: Node = EMPTY) -> Node:
        below = map(inherited, config.layers)
        return effective((agent_defaults(), *below, *self.layers, config.overrides, options), config.variable)


class ToolDefinition(Definition):
    """A tool: its `base_class`, its `policy`, and its kwargs as further keywords."""

    _model = ToolConfig


class WorkflowDefinition(Definition):
    """A workflow: its `steps`, or its `function`."""

    _model = WorkflowConfig


D = TypeVar("D", bound=Definition)


class Definitions(dict[str, D]):
    """Definitions by name. A dict, a class or a function that is put in becomes a definition."""

    def __init__(self, kind: type[D], config: "Config") -> None:
        self._kind, self._config = kind, config
        self._spellings: dict[str, dict[str, None]] = {}

    def spelled_like(self, name: str) -> list[str]:
        """The names here that differ from this one only as `web_search` does from `WebSearchTool`."""
        return [key for key in self._spellings.get(plain_name(name), ()) if key in self]

    def __setitem__(self, name: str, value: Any) -> None:
        if not (isinstance(name, str) and name):
            raise ConfigError([Problem("code", f"a definition's name should be text, not {name!r}")])
        if not isinstance(value, self._kind):
            if isinstance(value, BaseModel) and not callable(value):
                value = Node.of(value).fields
            elif not (callable(value) or isinstance(value, Mapping | None)):
                kind = self._kind.__name__
                raise ConfigError([Problem("code", f"{name!r} should be a dict of settings, or {kind}(...)")])
            code_key = "function" if self._kind is WorkflowDefinition else "base_class"
            value = self._kind(
                **({code_key: value} if callable(value) else dict(value or {})) | {"name": name}
            )
        elif value.name != name or not (value._config is None or value._config is self._config):
            value = self._kind.from_node(name, value.node)
        value._config = self._config
        self._spellings.setdefault(plain_name(name), {})[name] = None
        self._config.unloaded[id(value)] = value
        super().__setitem__(name, value)

    def __ior__(self, other: Any) -> Self:  # type: ignore[misc,override]
        self.update(other)
        return self

    def update(self, *args: Any, **kwargs: Any) -> None:
        for name, value in dict(*args, **kwargs).items():
            self[name] = value

    def setdefault(self, name: str, value: Any = None) -> D:
        if name not in self:
            self[name] = value
        return self[name]
