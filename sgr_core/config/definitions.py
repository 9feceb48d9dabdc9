"""Agents, tools and workflows as they are defined. Each holds only what its author wrote."""

import logging
import os
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, ClassVar, Self, TypeVar

from pydantic import BaseModel

from sgr_core.config.live import watch
from sgr_core.config.models import AgentConfig, ToolConfig, WorkflowConfig
from sgr_core.config.resolve import agent_defaults, effective, inherited
from sgr_core.config.tree import EMPTY, Node, merge
from sgr_core.config.validate import build, checked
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


def assigned(layer: Node, path: tuple[str, ...], value: Any, model: type[BaseModel]) -> Node:
    """A code layer with one more value, which is checked first."""
    problems: list[Problem] = []
    change = checked(EMPTY.with_value(path, Node.of(value)), model, os.environ.get, problems)
    report(problems)
    if isinstance(value, dict) and len(path) > 1:
        return layer.with_value(path, change.get(*path))
    return merge(layer, change)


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
        self._assigned = assigned(self._assigned, path, value, self._model)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        tree = self.tree(self._config or Definition.default_config())
        if not self._cached or self._cached[0] is not tree:
            self._cached = tree, watch(build(tree, self._model), self._write)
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

    def __setitem__(self, name: str, value: Any) -> None:
        if not isinstance(value, self._kind):
            code_key = "function" if self._kind is WorkflowDefinition else "base_class"
            value = self._kind(
                **({code_key: value} if callable(value) else dict(value or {})) | {"name": name}
            )
        elif value.name != name:
            value = self._kind.from_node(name, value.node)
        value._config = self._config
        super().__setitem__(name, value)

    def update(self, *args: Any, **kwargs: Any) -> None:
        for name, value in dict(*args, **kwargs).items():
            self[name] = value

    def setdefault(self, name: str, value: Any = None) -> D:
        if name not in self:
            self[name] = value
        return self[name]
