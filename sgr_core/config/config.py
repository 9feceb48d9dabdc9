"""`Config`: the layers, and the definitions that stand on them. `GlobalConfig`: the one for a whole program."""

import os
import types
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, ClassVar, Self

from pydantic import BaseModel, PrivateAttr
from pydantic_settings import BaseSettings, SettingsConfigDict

from sgr_core.config.definitions import (
    AgentDefinition,
    Definition,
    Definitions,
    ToolDefinition,
    WorkflowDefinition,
    assigned,
    report,
)
from sgr_core.config.environment import PREFIX, Environment
from sgr_core.config.live import watch
from sgr_core.config.models import Document, Settings
from sgr_core.config.resolve import effective, prompt_texts
from sgr_core.config.tree import EMPTY, Node, Origin, dotted, expand, merge
from sgr_core.config.validate import build, checked
from sgr_core.config.yaml_file import read_yaml
from sgr_core.errors import ConfigError, Problem

File = str | os.PathLike[str]
KINDS: dict[str, type[Definition]] = {
    "agents": AgentDefinition,
    "tools": ToolDefinition,
    "workflows": WorkflowDefinition,
}


class _OnClassToo:
    """A method that, called on the class, works on what calling the class gives."""

    def __init__(self, method: Callable[..., Any]) -> None:
        self.method = method

    def __get__(self, instance: Any, owner: type[Any]) -> Callable[[File], "Config"]:
        if instance is not None:
            return types.MethodType(self.method, instance)
        return lambda path: self.method(owner(), path)


class Config(Settings, BaseSettings):
    """Settings from defaults, `.env`, `SGR__` variables, a YAML file and code, each overriding the one before."""

    model_config = SettingsConfigDict(
        env_prefix=PREFIX, env_nested_delimiter="__", extra="allow", ignored_types=(_OnClassToo,)
    )

    _environment: Environment = PrivateAttr()
    _file: Node = PrivateAttr(EMPTY)
    _code: Node = PrivateAttr(EMPTY)
    _overrides: Node = PrivateAttr(EMPTY)
    _folder: Path | None = PrivateAttr(None)
    _tables: dict[str, Definitions[Any]] = PrivateAttr()
    _from_file: set[Definition] = PrivateAttr(default_factory=set)
    _warnings: list[Problem] = PrivateAttr(default_factory=list)

    def __init__(self, **values: Any) -> None:
        if not hasattr(self, "_write"):
            BaseModel.__init__(self)
            problems: list[Problem] = []
            self._environment = Environment(type(self), None, problems)
            self._tables = {name: Definitions(kind, self) for name, kind in KINDS.items()}
            self._warnings = self._accept(problems)
            self._refresh()
        for name, value in values.items():
            setattr(self, name, value)

    @property
    def agents(self) -> dict[str, AgentDefinition]:
        return self._tables["agents"]

    @property
    def tools(self) -> dict[str, ToolDefinition]:
        return self._tables["tools"]

    @property
    def workflows(self) -> dict[str, WorkflowDefinition]:
        return self._tables["workflows"]

    @property
    def config_dir(self) -> Path | None:
        """The folder of the file that `from_yaml` read."""
        return self._folder

    @property
    def warnings(self) -> list[Problem]:
        return self._warnings

    @property
    def layers(self) -> tuple[Node, ...]:
        return *self._environment.layers, self._file, self._code

    @property
    def overrides(self) -> Node:
        return self._overrides

    def tree(self) -> Node:
        """The global values that are set, with their origins."""
        return effective(self.layers, self.variable)

    def variable(self, name: str) -> str | None:
        """A variable from the environment, else from `.env`."""
        return self._environment.get(name)

    def override(self, origin: str, **sections: Any) -> None:
        """Set values that win over every agent's own, as a command-line flag does."""
        self._overrides = merge(self._overrides, Node.of(sections, Origin(origin)))

    @_OnClassToo
    def from_yaml(self, path: File) -> Self:
        """Read the config file, in place of any that was read before. A failed load changes nothing."""
        problems: list[Problem] = []
        environment = Environment(type(self), Path(path).expanduser().parent, problems)
        document = self._read(path, environment, problems)
        problems += _shadowed(environment, document)
        self._warnings += self._accept(problems)
        self._environment, self._folder = environment, document.origin.folder
        self._file = document.without(*KINDS)
        for table in self._tables.values():
            for name in [name for name in table if table[name] in self._from_file]:
                del table[name]
        self._from_file = set(self._define(document, replace=False))
        self._refresh()
        return self

    @_OnClassToo
    def definitions_from_yaml(self, path: File) -> Self:
        """Add a file's agents, tools and workflows, replacing those of the same name."""
        problems: list[Problem] = []
        document = self._read(path, self._environment, problems)
        for key, node in document.fields.items():
            if key in Settings.model_fields:
                advice = "move it to the config file, or under an agent"
                problems.append(node.problem(f"`{key}:` has no effect in a definitions file; {advice}", True))
            elif (
                key not in KINDS and not key.startswith("x-") and {"base_class", "tools"} & node.fields.keys()
            ):
                problems.append(node.problem(f"{key!r} looks like an agent; indent it under `agents:`"))
        self._warnings += self._accept(problems)
        self._define(document, replace=True)
        return self

    def _accept(self, problems: list[Problem]) -> list[Problem]:
        return report(problems)

    def _read(self, path: File, environment: Environment, problems: list[Problem]) -> Node:
        document = checked(read_yaml(path, problems), Document, environment.get, problems)
        for block in (document, *document.get("agents").fields.values()):
            for key, node in block.get("prompts").fields.items():
                try:
                    prompt_texts(expand(EMPTY.with_value(("prompts", key), node), environment.get))
                except ConfigError as error:
                    problems += error.problems
        return document

    def _define(self, document: Node, replace: bool) -> list[Definition]:
        added = []
        for section, table in self._tables.items():
            for name, node in document.get(section).fields.items():
                if replace or name not in table:
                    table[name] = KINDS[section].from_node(name, node)
                    added.append(table[name])
        return added

    def _refresh(self) -> None:
        settings = watch(build(self.tree(), Settings), self._assign)
        self.__dict__.update(settings.__dict__)
        self.__pydantic_extra__ = settings.model_extra
        object.__setattr__(self, "_write", self._assign)

    def _assign(self, path: tuple[str, ...], value: Any) -> None:
        self._code = assigned(self._code, path, value, Settings)
        self._refresh()

    def __setattr__(self, name: str, value: Any) -> None:
        if name.startswith("_"):
            BaseModel.__setattr__(self, name, value)
        elif name in KINDS:
            table = Definitions(KINDS[name], self)
            table.update(value)
            self._tables[name] = table
        else:
            self._assign((name,), value)


class GlobalConfig(Config):
    """Every call gives the same object, so what one part of a program loads, all parts see."""

    _instance: ClassVar["GlobalConfig | None"] = None

    def __new__(cls, **values: Any) -> "GlobalConfig":
        if GlobalConfig._instance is None:
            GlobalConfig._instance = super().__new__(cls)
        return GlobalConfig._instance

    @staticmethod
    def reset() -> None:
        """Forget the instance, so that the next call starts afresh. For tests."""
        GlobalConfig._instance = None


Definition.default_config = GlobalConfig


def _shadowed(environment: Environment, document: Node) -> Iterator[Problem]:
    for path, variable in merge(*environment.layers).leaves():
        winner = document.get(*path)
        if path and path[0] in Settings.model_fields and winner.value is not None:
            same = str(expand(winner, environment.get).value) == str(variable.value)
            if not same:
                message = f"{dotted(path)} overrides {variable.origin}; remove it here to use the variable"
                yield winner.problem(message, warning=True)
