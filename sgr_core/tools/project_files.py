"""A project's own files: its secrets, runs and definitions. Toolsets that reach the disk keep them from a model."""

import functools
import os
from collections.abc import Iterator
from pathlib import Path

from sgr_core.config import Config
from sgr_core.config.secrets import is_secret
from sgr_core.config.tree import KeyPath, Node

_LOADED_BY_NAME = ("config.yaml", "config.yml", "agents.yaml", "agents.yml", "sgr.lock")
DEFAULT_SKILLS = ".agent/skills"


class ProjectFiles:
    """Where a config keeps its secrets, runs and definitions. A toolset gets it in a field `project_files`.

    Paths are absolute, and need not exist. They are found on first use.
    """

    def __init__(self, config: Config) -> None:
        self._config = config
        self._cwd = Path.cwd()
        self.folder = config.config_dir or self._cwd
        self.state_folder = self.folder / ".sgr"
        self.variable = config.variable  # looks a name up in the environment and in `.env`

    def __repr__(self) -> str:
        return f"ProjectFiles({self.folder})"

    @property
    def keeps_runs(self) -> bool:
        """Whether runs outlive the process."""
        return bool(self.journal) or self._config.storage.url.strip().startswith("postgres")

    @functools.cached_property
    def journal(self) -> Path | None:
        """The SQLite file. Those beside it whose names start with its name belong to it."""
        scheme, _, path = self._config.storage.url.strip().partition(":///")
        if scheme != "sqlite" or path in ("", ":memory:"):
            return None
        return (self.folder / Path(path).expanduser()).resolve()

    @functools.cached_property
    def log_folders(self) -> set[Path]:
        """The `execution.logs_dir` of the config and of each agent."""
        trees = [self._config.tree(), *(agent.tree(self._config) for agent in self._config.agents.values())]
        names = [self._config.execution.logs_dir, *(t.get("execution", "logs_dir").value for t in trees)]
        return {self._cwd / name for name in names if name and isinstance(name, str)}

    @functools.cached_property
    def secrets(self) -> set[Path]:
        """The `.env` files, and the YAML files in which a secret is written out."""
        paths = {self.folder / ".env", self._cwd / ".env"}
        if self._config._env_file:
            paths.add(self._cwd / self._config._env_file)
        for keys, node in self._leaves:
            if node.origin.folder and "${" not in f"{node.text}{node.value}" and is_secret(keys, node):
                paths.add(node.origin.folder / Path(node.origin.label).name)
        return paths

    @functools.cached_property
    def definitions(self) -> set[Path]:
        """The files that define agents: the YAML, the lock, and the prompts and code that the YAML names."""
        folders = {self.folder, self._cwd}
        paths = set()
        for keys, node in self._leaves:
            if folder := node.origin.folder:
                folders.add(folder)
                paths.add(folder / Path(node.origin.label).name)
                for text in (*keys, node.value):  # a tool may be named by a key
                    if isinstance(text, str):
                        paths.update(_modules(text, {folder, self.folder, self._cwd}))
                if isinstance(node.value, str):
                    paths.update(_named_files(keys, node.value, folder))
        paths.update(filter(os.path.isdir, (folder / DEFAULT_SKILLS for folder in folders)))
        return paths | {folder / name for folder in folders for name in _LOADED_BY_NAME}

    @functools.cached_property
    def _leaves(self) -> list[tuple[KeyPath, Node]]:
        layers = list(self._config.layers)
        for table in (self._config.agents, self._config.tools, self._config.workflows):
            layers += [layer for definition in table.values() for layer in definition.layers]
        return [leaf for layer in layers for leaf in _leaves(layer, ())]


def _leaves(node: Node, keys: KeyPath) -> Iterator[tuple[KeyPath, Node]]:
    children: list[tuple[str | int, Node]] = [*node.fields.items(), *enumerate(node.items)]
    if not children:
        yield keys, node
    for key, child in children:
        yield from _leaves(child, (*keys, key))


def _modules(text: str, folders: set[Path]) -> Iterator[Path]:
    """Yield the Python files that are imported if the text is a dotted path, such as `shop.tools.refund`."""
    parts = text.replace(":", ".").split(".")
    if all(part.isidentifier() for part in parts):
        modules = [Path(*parts[:count]) for count in range(1, len(parts))]
        files = [file for module in modules for file in (f"{module}.py", f"{module}/__init__.py")]
        yield from filter(os.path.isfile, (folder / file for folder in folders for file in files))


def _named_files(keys: KeyPath, value: str, folder: Path) -> Iterator[Path]:
    """Yield the prompt, spec, skills or MCP server's script that a setting names."""
    key = next((key for key in reversed(keys) if isinstance(key, str)), "")
    if key == "spec" or keys[-3:-1] == ("skills", "paths") or ("prompts" in keys and key.endswith("_file")):
        name = os.path.expanduser(value)  # noqa: PTH111 (never raises)
        yield from filter(os.path.exists, [folder / name, Path.cwd() / name])
    elif "mcpServers" in keys and key in ("command", "args"):
        yield from filter(os.path.isfile, [folder / value])
