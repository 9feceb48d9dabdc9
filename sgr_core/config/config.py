"""`Config` holds the settings and definitions. `GlobalConfig` is the instance that a whole program shares."""

import os
import types
import weakref
from collections.abc import Callable, Mapping, MutableMapping
from pathlib import Path
from typing import Any, ClassVar, Self, cast

from pydantic import BaseModel, PrivateAttr
from pydantic_settings import BaseSettings, SettingsConfigDict

from sgr_core.config.definitions import (
    AgentDefinition,
    Definition,
    Definitions,
    ScheduleDefinition,
    ToolDefinition,
    WorkflowDefinition,
)
from sgr_core.config.environment import PREFIX, Environment
from sgr_core.config.layers import effective
from sgr_core.config.load_checks import check_definitions_file, check_prompt_files, shadowed_variables
from sgr_core.config.sections.document import Document, Settings
from sgr_core.config.tree import EMPTY, Node, Origin, merge
from sgr_core.config.validate import assign, build, checked, raise_or_warn
from sgr_core.config.write_through import watch
from sgr_core.config.yaml_file import read_yaml
from sgr_core.errors import ConfigError, Problem, in_order

File = str | os.PathLike[str]
KINDS: dict[str, type[Definition]] = {
    "agents": AgentDefinition,
    "tools": ToolDefinition,
    "workflows": WorkflowDefinition,
    "schedules": ScheduleDefinition,
}


class _ClassOrInstanceMethod:
    """A method that can also be called on the class, in which case it first gets an instance."""

    def __init__(self, method: Callable[..., Any]) -> None:
        self.method = method

    def __get__(self, instance: Any, owner: type[Any]) -> Callable[[File], "Config"]:
        if instance is not None:
            return types.MethodType(self.method, instance)
        create = owner._without_environment if self.method.__name__ == "from_yaml" else owner

        def load(path: File) -> Any:
            return self.method(create(), path)

        load.__name__, load.__doc__ = self.method.__name__, self.method.__doc__  # for `help`
        return load


class Config(Settings, BaseSettings):
    """Settings from defaults, `.env`, `SGR__` variables, a YAML file and code, each overriding the one before.

    Args:
        _env_file: A file to read instead of `.env`.
        **values: Sections to assign, such as `llm={"model": "gpt-6-sol"}`.
    """

    model_config = SettingsConfigDict(
        env_prefix=PREFIX, env_nested_delimiter="__", extra="allow", ignored_types=(_ClassOrInstanceMethod,)
    )

    _environment: Environment = PrivateAttr()
    _file: Node = PrivateAttr(EMPTY)
    _code: Node = PrivateAttr(EMPTY)
    _overrides: Node = PrivateAttr(EMPTY)
    _folder: Path | None = PrivateAttr(None)
    _definitions: dict[str, Definitions[Any]] = PrivateAttr()
    _from_file: set[Definition] = PrivateAttr(default_factory=set)
    _unloaded: MutableMapping[int, Definition] = PrivateAttr(default_factory=weakref.WeakValueDictionary)
    _warnings: dict[str, list[Problem]] = PrivateAttr(default_factory=dict)  # by definitions file, or ""
    _env_file: Path | None = PrivateAttr(None)
    _path: Path | None = PrivateAttr(None)

    def __init__(self, _env_file: File | None = None, **values: Any) -> None:
        if not hasattr(self, "_write"):  # `GlobalConfig()` calls this again on the shared instance
            self._initialize()
            self._use_environment(_env_file)
        elif _env_file:
            self._use_environment(_env_file)
        for name, value in values.items():
            if name.startswith("_"):
                raise TypeError(f"{type(self).__name__} does not take {name}")
            setattr(self, name, value)

    def _initialize(self) -> Self:
        BaseModel.__init__(self)
        self._definitions = {name: Definitions(kind, self) for name, kind in KINDS.items()}
        return self

    @classmethod
    def _without_environment(cls) -> Self:
        """Skip reading the variables, so that `from_yaml` can report their errors together with the file's."""
        config = cls.__new__(cls)
        return config if hasattr(config, "_write") else config._initialize()

    def _use_environment(self, env_file: File | None) -> None:
        problems: list[Problem] = []
        file = Path(env_file) if env_file else None
        environment = Environment(type(self), [file or Path(".env")], problems)
        self._warnings[""] = self._accept(problems)
        self._environment, self._env_file = environment, file
        self._refresh()

    @property
    def agents(self) -> dict[str, AgentDefinition]:
        return self._definitions["agents"]

    @property
    def tools(self) -> Definitions[ToolDefinition]:
        return self._definitions["tools"]

    @property
    def workflows(self) -> dict[str, WorkflowDefinition]:
        return self._definitions["workflows"]

    @property
    def schedules(self) -> dict[str, ScheduleDefinition]:
        return self._definitions["schedules"]

    @property
    def config_dir(self) -> Path | None:
        """The folder of the file that `from_yaml` read."""
        return self._folder

    @property
    def warnings(self) -> list[Problem]:
        return in_order(problem for problems in self._warnings.values() for problem in problems)

    @property
    def unloaded(self) -> MutableMapping[int, Definition]:
        """The new or changed definitions whose code the runtime has not imported yet."""
        return self._unloaded

    @property
    def layers(self) -> tuple[Node, ...]:
        return *self._environment.layers, self._file, self._code

    @property
    def overrides(self) -> Node:
        return self._overrides

    def tree(self) -> Node:
        """Return the global values that are set, with their origins."""
        return effective(self.layers, self.variable)

    def variable(self, name: str) -> str | None:
        """Return the variable `name` from the environment, or else from `.env`."""
        return self._environment.get(name)

    def override(self, origin: str, **sections: Any) -> None:
        """Set `sections` that override every agent's own. `origin` labels them, as a flag's name does."""
        self._overrides = merge(self._overrides, Node.of(sections, Origin(origin)))

    @_ClassOrInstanceMethod
    def from_yaml(self, path: File) -> Self:
        """Load the config file at `path`, replacing any earlier one. A failed load changes nothing."""
        problems: list[Problem] = []
        env_files = [Path(path).expanduser().parent / ".env", Path(".env")]
        environment = Environment(type(self), [self._env_file] if self._env_file else env_files, problems)
        document = self._read(path, environment, problems)
        problems += shadowed_variables(environment, document)
        self._warnings[""] = self._accept(problems)
        self._environment, self._folder = environment, document.origin.folder
        self._path = Path(path).expanduser().resolve()
        self._file = document.without(*KINDS)
        for table in self._definitions.values():
            for name in [name for name in table if table[name] in self._from_file]:
                del table[name]
        self._from_file = set(self._define(document, replace=False))
        self._refresh()
        return self

    @_ClassOrInstanceMethod
    def definitions_from_yaml(self, path: File) -> Self:
        """Add the definitions in the file at `path`, replacing those of the same name."""
        problems: list[Problem] = []
        document = self._read(path, self._environment, problems)
        if Path(path).expanduser().resolve() != self._path:  # one file may serve as both
            problems = check_definitions_file(document, self._file, problems)
        self._warnings[str(path)] = self._accept(problems)
        self._define(document, replace=True)
        return self

    def _accept(self, problems: list[Problem]) -> list[Problem]:
        return raise_or_warn(problems)  # `sgr check` overrides this to go on after an error

    def _read(self, path: File, environment: Environment, problems: list[Problem]) -> Node:
        try:
            written = read_yaml(path, problems)
        except ConfigError as error:
            raise type(error)([*(p for p in problems if not p.warning), *error.problems]) from None
        document = checked(written, Document, environment.get, problems)
        agents = document.get("agents").fields
        agents = {name: check_prompt_files(agent, environment, problems) for name, agent in agents.items()}
        document = document.with_fields(agents=Node(agents, document.get("agents").origin))
        return check_prompt_files(document, environment, problems)

    def _define(self, document: Node, replace: bool) -> list[Definition]:
        added = []
        for section, table in self._definitions.items():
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
        self._code = assign(self._code, path, value, Settings, self.tree())
        self._refresh()

    def __setattr__(self, name: str, value: Any) -> None:
        if name.startswith("_"):
            BaseModel.__setattr__(self, name, value)
        elif name in KINDS:
            table = Definitions(KINDS[name], self)
            table.update(value)
            self._definitions[name] = table
        else:
            self._assign((name,), value)

    def model_copy(self, *, update: Mapping[str, Any] | None = None, deep: bool = False) -> "Config":
        """Return an independent, non-global copy, with `update` assigned. `deep` makes no difference."""
        copy = (Config if isinstance(self, GlobalConfig) else type(self))._without_environment()
        for name in ("_environment", "_file", "_code", "_overrides", "_folder", "_env_file", "_path"):
            setattr(copy, name, getattr(self, name))
        for section, table in self._definitions.items():
            copied = copy._definitions[section]
            copied.update(table)
            copy._from_file |= {copied[name] for name in table if table[name] in self._from_file}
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
    """A `Config` that the whole program shares: every call returns the same object."""

    _instance: ClassVar["GlobalConfig | None"] = None

    def __new__(cls, *args: Any, **values: Any) -> "GlobalConfig":
        if GlobalConfig._instance is None:
            GlobalConfig._instance = super().__new__(cls)
        return GlobalConfig._instance

    @staticmethod
    def adopt(config: Config) -> None:
        """Make `config` the shared instance."""
        object.__setattr__(config, "__class__", GlobalConfig)
        GlobalConfig._instance = cast(GlobalConfig, config)

    @staticmethod
    def reset() -> None:
        """Drop the shared instance, so that the next call creates a new one. This is meant for tests."""
        GlobalConfig._instance = None


Definition.default_config = GlobalConfig
