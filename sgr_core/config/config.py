"""`Config`: the layers, and the definitions that stand on them. `GlobalConfig`: the one for a whole program."""

import os
import types
import weakref
from collections.abc import Callable, Mapping, MutableMapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self, cast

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
from sgr_core.config.layers import effective
from sgr_core.config.load_checks import shadowed, with_found_prompts
from sgr_core.config.sections.document import Document, Settings
from sgr_core.config.tree import EMPTY, Node, Origin, merge
from sgr_core.config.validate import build, checked
from sgr_core.config.write_through import watch
from sgr_core.config.yaml_file import read_yaml
from sgr_core.errors import ConfigError, Problem, in_order

File = str | os.PathLike[str]
KINDS: dict[str, type[Definition]] = {
    "agents": AgentDefinition,
    "tools": ToolDefinition,
    "workflows": WorkflowDefinition,
}


class _OnClassToo:
    """A method that, called on the class, works on what calling the class gives."""

    def __init__(self, method: Callable[..., Any]) -> None:
        self.method, self.reads_variables = method, method.__name__ == "from_yaml"

    def __get__(self, instance: Any, owner: type[Any]) -> Callable[[File], "Config"]:
        if instance is not None:
            return types.MethodType(self.method, instance)
        return lambda path: self.method(owner._unread() if self.reads_variables else owner(), path)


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
    _unloaded: MutableMapping[int, Definition] = PrivateAttr(default_factory=weakref.WeakValueDictionary)
    _warnings: dict[str, list[Problem]] = PrivateAttr(default_factory=dict)  # by what was loaded
    _env_file: Path | None = PrivateAttr(None)
    _path: Path | None = PrivateAttr(None)

    def __init__(self, _env_file: File | None = None, **values: Any) -> None:
        if not hasattr(self, "_write"):
            self._start()
            self._use_environment(_env_file)
        elif _env_file:
            self._use_environment(_env_file)
        for name, value in values.items():
            if name.startswith("_"):
                raise TypeError(f"{type(self).__name__} does not take {name}")
            setattr(self, name, value)

    def _start(self) -> Self:
        BaseModel.__init__(self)
        self._tables = {name: Definitions(kind, self) for name, kind in KINDS.items()}
        return self

    @classmethod
    def _unread(cls) -> Self:
        """For a load that reads the variables itself, so that their mistakes are reported with the file's."""
        config = cls.__new__(cls)
        return config if hasattr(config, "_write") else config._start()

    def _use_environment(self, env_file: File | None) -> None:
        problems: list[Problem] = []
        file = Path(env_file) if env_file else None
        environment = Environment(type(self), [file or Path(".env")], problems)
        self._warnings[""] = self._accept(problems)
        self._environment, self._env_file = environment, file
        self._refresh()

    @property
    def agents(self) -> dict[str, AgentDefinition]:
        return self._tables["agents"]

    @property
    def tools(self) -> Definitions[ToolDefinition]:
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
        return in_order(problem for problems in self._warnings.values() for problem in problems)

    @property
    def unloaded(self) -> MutableMapping[int, Definition]:
        """The definitions that are new or changed since the runtime last imported the code that they name."""
        return self._unloaded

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
        usual = [Path(path).expanduser().parent / ".env", Path(".env")]
        environment = Environment(type(self), [self._env_file] if self._env_file else usual, problems)
        document = self._read(path, environment, problems)
        problems += shadowed(environment, document)
        self._warnings[""] = self._accept(problems)
        self._environment, self._folder = environment, document.origin.folder
        self._path = Path(path).expanduser().resolve()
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
        is_config_too = Path(path).expanduser().resolve() == self._path
        for key, node in () if is_config_too else document.fields.items():
            if key in Settings.model_fields:
                advice = "move it to the config file, or under an agent"
                problems.append(node.problem(f"`{key}:` has no effect in a definitions file; {advice}", True))
            elif (
                key not in KINDS
                and not key.startswith("x-")
                and {"base_class", "tools", "llm", "prompts"} & node.fields.keys()
            ):
                problems = [p for p in problems if not (p.warning and p.where == str(node.origin))]
                problems.append(node.problem(f"{key!r} looks like an agent; indent it under `agents:`"))
        self._warnings[str(path)] = self._accept(problems)
        self._define(document, replace=True)
        return self

    def _accept(self, problems: list[Problem]) -> list[Problem]:
        return report(problems)

    def _read(self, path: File, environment: Environment, problems: list[Problem]) -> Node:
        try:
            written = read_yaml(path, problems)
        except ConfigError as error:
            raise type(error)([*(p for p in problems if not p.warning), *error.problems]) from None
        document = checked(written, Document, environment.get, problems)
        agents = document.get("agents").fields
        agents = {name: with_found_prompts(agent, environment, problems) for name, agent in agents.items()}
        document = document.with_fields(agents=Node(agents, document.get("agents").origin))
        return with_found_prompts(document, environment, problems)

    def _define(self, document: Node, replace: bool) -> list[Definition]:
        added = []
        for section, table in self._tables.items():
            for name, node in document.get(section).fields.items():
                if replace or name not in table:
                    table[name] = KINDS[section].from_node(name, node)
                    added.append(table[name])
        return added

    def _refresh(self) -> None:
        settings = watch(build(self.tree(), Settings), self._assign, self.tree())
        self.__dict__.update(settings.__dict__)
        self.__pydantic_extra__ = settings.model_extra
        object.__setattr__(self, "_write", self._assign)
        object.__setattr__(self, "_source", (self.tree(), ()))

    def _assign(self, path: tuple[str, ...], value: Any) -> None:
        self._code = assigned(self._code, path, value, Settings, self.tree())
        self._refresh()

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any:
            """Every run reads private attributes, and pydantic's own way to them is slow."""
            if name != "__pydantic_private__" and name in (
                private := getattr(self, "__pydantic_private__", None) or {}
            ):
                return private[name]
            return super().__getattr__(name)

    def __setattr__(self, name: str, value: Any) -> None:
        if name.startswith("_"):
            BaseModel.__setattr__(self, name, value)
        elif name in KINDS:
            table = Definitions(KINDS[name], self)
            table.update(value)
            self._tables[name] = table
        else:
            self._assign((name,), value)

    def model_copy(self, *, update: Mapping[str, Any] | None = None, deep: bool = False) -> "Config":
        """A config that starts the same and changes apart from this one. It is never the global one."""
        copy = (Config if isinstance(self, GlobalConfig) else type(self))._unread()
        for name in ("_environment", "_file", "_code", "_overrides", "_folder", "_env_file", "_path"):
            setattr(copy, name, getattr(self, name))
        for section, table in self._tables.items():
            copy._tables[section].update(table)
            copy._from_file |= {
                copy._tables[section][name] for name in table if table[name] in self._from_file
            }
        copy._warnings = dict(self._warnings)
        copy._refresh()
        for name, value in (update or {}).items():
            setattr(copy, name, value)
        return copy

    def __copy__(self) -> Any:
        return self.model_copy()

    def __deepcopy__(self, memo: Any = None) -> Any:
        return self.model_copy()


class GlobalConfig(Config):
    """Every call gives the same object, so what one part of a program loads, all parts see."""

    _instance: ClassVar["GlobalConfig | None"] = None

    def __new__(cls, *args: Any, **values: Any) -> "GlobalConfig":
        if GlobalConfig._instance is None:
            GlobalConfig._instance = super().__new__(cls)
        return GlobalConfig._instance

    @staticmethod
    def adopt(config: Config) -> None:
        """Make a config the one that later calls give."""
        object.__setattr__(config, "__class__", GlobalConfig)
        GlobalConfig._instance = cast(GlobalConfig, config)

    @staticmethod
    def reset() -> None:
        """Forget the instance, so that the next call starts afresh. For tests."""
        GlobalConfig._instance = None


Definition.default_config = GlobalConfig
