"""Definitions of agents, tools, workflows and schedules. Each stores only the settings that its author wrote."""

import os
from collections.abc import Callable, Mapping
from typing import Any, ClassVar, Protocol, Self, TypeVar

from pydantic import BaseModel

from sgr_core._text import plain_name
from sgr_core.config.layers import agent_defaults, effective, inherited
from sgr_core.config.sections.agent import AgentConfig
from sgr_core.config.sections.schedule import ScheduleConfig
from sgr_core.config.sections.tools import ToolConfig
from sgr_core.config.sections.workflow import WorkflowConfig
from sgr_core.config.tree import EMPTY, Node, merge
from sgr_core.config.validate import assign, build, checked, raise_or_warn
from sgr_core.config.write_through import watch
from sgr_core.errors import ConfigError, Problem


class ParentConfig(Protocol):
    """The part of `Config` that a definition reads."""

    @property
    def layers(self) -> tuple[Node, ...]: ...
    @property
    def overrides(self) -> Node: ...
    def variable(self, name: str) -> str | None: ...


class Definition:
    """Reading an attribute gives its effective value. Assigning one changes only this definition."""

    default_config: ClassVar[Callable[[], ParentConfig]]  # used until the definition is added to a config
    _model: ClassVar[type[BaseModel]]
    _written: Node  # the settings from YAML or the constructor
    _assigned: Node = EMPTY  # the settings that were assigned later
    _config: Any = None  # the `Config` that holds this definition
    _cached: tuple[Node, Any] | None = None

    def __init__(self, name: str, **settings: Any) -> None:
        problems: list[Problem] = []
        self._written = checked(Node.of({"name": name, **settings}), self._model, os.environ.get, problems)
        raise_or_warn(problems)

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
        """Return an independent copy, with the settings in `update` assigned. `deep` makes no difference."""
        copy = type(self).__new__(type(self))
        copy.__dict__.update(self.__dict__, _cached=None)
        for name, value in (update or {}).items():
            setattr(copy, name, value)
        return copy

    def __copy__(self) -> Self:
        return self.model_copy()

    def __deepcopy__(self, memo: Any) -> Self:
        return self.model_copy()

    def tree(self, config: ParentConfig) -> Node:
        """Return every effective value under `config`, with its origin."""
        return effective(self.layers, config.variable)

    def _write(self, path: tuple[str, ...], value: Any) -> None:
        current = self.tree(self._config) if self._config else effective(self.layers, os.environ.get)
        self._assigned = assign(self._assigned, path, value, self._model, current)
        if self._config:
            self._config.unloaded[id(self)] = self

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self._effective(), name)

    def _effective(self) -> Any:
        tree = self.tree(self._config or Definition.default_config())
        if not self._cached or self._cached[0] is not tree:
            self._cached = tree, watch(build(tree, self._model), self._write, tree)
        return self._cached[1]

    def __setattr__(self, name: str, value: Any) -> None:
        if name.startswith("_"):
            super().__setattr__(name, value)
        else:
            self._write((name,), value)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.name!r})"


class AgentDefinition(Definition):
    """An agent. Settings that it leaves out come from the current values of its config.

    Args:
        name: The name by which the agent is run.
        **settings: The keys of an agent in YAML, such as `llm`, `prompts`, `tools` and `base_class`.
    """

    _model = AgentConfig

    def tree(self, config: ParentConfig, options: Node = EMPTY) -> Node:
        layers = (agent_defaults(), *map(inherited, config.layers), *self.layers, config.overrides, options)
        return effective(layers, config.variable)


class ToolDefinition(Definition):
    """A tool that agents list as `name`. `settings` holds its `base_class`, its `policy` and its kwargs."""

    _model = ToolConfig


class WorkflowDefinition(Definition):
    """A workflow called `name`. `settings` holds its keys as in YAML, with either `steps` or `function`."""

    _model = WorkflowConfig


class ScheduleDefinition(Definition):
    """A schedule called `name`. `settings` holds its keys as in YAML."""

    _model = ScheduleConfig

    def resolved(self) -> ScheduleConfig:
        settings: ScheduleConfig = self._effective()
        return settings


D = TypeVar("D", bound=Definition)


class Definitions(dict[str, D]):
    """Definitions by name. A dict, class or function that is added is converted to a definition."""

    def __init__(self, kind: type[D], config: Any) -> None:
        self._kind, self._config = kind, config
        self._spellings: dict[str, dict[str, None]] = {}

    def spelled_like(self, name: str) -> list[str]:
        """Return the keys that are spellings of `name`, as `web_search` is of `WebSearchTool`."""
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
            settings = {code_key: value} if callable(value) else dict(value or {})
            value = self._kind(**settings | {"name": name})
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
