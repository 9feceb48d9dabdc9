"""Decides which paths a model may not see, and which it may not change. Files and the shell share these rules."""

import contextlib
import functools
import os
import re
import sys
import unicodedata
from collections.abc import Iterable
from pathlib import Path

from pydantic import ConfigDict, Field

from sgr_core.tools.project_files import ProjectFiles
from sgr_core.tools.toolset import Toolset

_HIDDEN_NAME = re.compile(r"\.sgr|[.#]*\.env(rc)?([\W_].*)?|.*\.env|\d{8}-\d{6}-.*-log\.json", re.DOTALL)
_TEMPLATES = {".env.example", ".env.sample", ".env.template"}  # these are committed, and hold no secrets


class Fence:
    """The rules for one root. Paths are compared without regard to case, as some file systems do."""

    def __init__(self, root: Path, project: ProjectFiles, hide: Iterable[str] = ()) -> None:
        self.root, self.project = root, project
        # A log folder that holds the root cannot be hidden. Its logs are still hidden by their names.
        folders = _with_targets([*project.log_folders, project.state_folder])
        self.private_folders = {folder for folder in folders if not root.is_relative_to(folder)}
        self.hidden = (
            _with_targets([*project.secrets, *(root / name for name in hide)]) | self.private_folders
        )
        own_python = [p for p in _with_targets([Path(sys.prefix)]) if not root.is_relative_to(p)]
        self.protected = _with_targets([*project.definitions, *own_python])
        self._hidden = set(map(fold, self.hidden))
        self._protected = set(map(fold, self.protected))
        self._journal = fold(project.journal) if project.journal else None

    def hides_entry(self, folder: str, name: str) -> bool:
        """Whether the entry `name` of a folder that is not hidden is hidden."""
        name = fold(name)
        if _HIDDEN_NAME.fullmatch(name) and name not in _TEMPLATES:
            return True
        path = f"{fold(folder).rstrip('/')}/{name}"
        if self._journal and (
            path == self._journal or path.startswith((f"{self._journal}-", f"{self._journal}."))
        ):
            return True
        return path in self._hidden

    def hides(self, path: Path) -> bool:
        """Whether a path in the root is hidden, or is in a hidden folder."""
        return any(self.hides_entry(str(step.parent), step.name) for step in self._steps(path))

    def protects(self, path: Path) -> bool:
        """Whether changing a path in the root would change the agent, or the code that sgr-core runs."""
        return any(fold(step) in self._protected for step in self._steps(path))

    def _steps(self, path: Path) -> list[Path]:
        return [path, *path.parents][: len(path.parts) - len(self.root.parts)]

    @functools.cached_property
    def hidden_inodes(self) -> set[tuple[int, int]]:
        """The device and inode of each secret file, by which it is recognized under another name."""
        paths = [*self.hidden, *filter(None, [self.project.journal])]
        with contextlib.suppress(OSError):
            paths += [path for path in self.root.iterdir() if self.hides(path)]
        inodes = set()
        for path in filter(os.path.isfile, paths):
            with contextlib.suppress(OSError):
                status = path.stat()
                inodes.add((status.st_dev, status.st_ino))
        return inodes


def fold(path: str | Path) -> str:
    return unicodedata.normalize("NFC", str(path)).casefold()


def real_path(path: str | Path) -> Path:
    """Resolve links. Unlike `Path.resolve`, it does not raise for a loop."""
    return Path(os.path.realpath(path))


def _with_targets(paths: Iterable[Path]) -> set[Path]:
    """Return the paths with their folders resolved and, for those that are links, their targets too."""
    targets = set()
    for path in paths:
        targets.add(real_path(path))
        if path.name != "..":
            targets.add(real_path(path.parent) / path.name)
    return targets


class FencedToolset(Toolset, register=False):
    """The base of the toolsets that work in a folder."""

    model_config = ConfigDict(arbitrary_types_allowed=True)

    project_files: ProjectFiles = Field(repr=False)

    def resolve(self, path: str) -> Path:
        """Return the real path for a setting, which starts from the YAML file's folder."""
        return real_path(self.base_dir / os.path.expanduser(path))  # noqa: PTH111 (never raises)

    def path_problems(self, root: Path, hide: Iterable[str]) -> list[str]:
        """Return what is wrong with a root and the paths to hide in it."""
        if not os.path.isdir(root):  # noqa: PTH112 (never raises)
            return [f"the root {root} is not a folder; create it, or correct the path"]
        if root == root.parent:
            return ["the root cannot be /, which holds the system; choose the folder to work in"]
        if ".sgr" in map(fold, root.parts):
            return [f"the root {root} is in .sgr, which is private"]
        patterns = [name for name in hide if "*" in name]
        return [f"`hide` takes paths from the root, and no patterns such as {name}" for name in patterns]
