"""The `FileTools` toolset."""

import functools
import os
from collections.abc import Sequence
from pathlib import Path

from pydantic import Field, PositiveFloat, create_model

from sgr_core.config.sections.fields import Name
from sgr_core.errors import ToolError
from sgr_core.tools.builtin.files import tools
from sgr_core.tools.builtin.files.fence import Fence, FencedToolset
from sgr_core.tools.builtin.files.workspace import Workspace
from sgr_core.tools.toolset import Tool


class FileTools(FencedToolset):
    """Reads, lists and searches the files in `root`. With `write`, it also writes and edits them."""

    root: Name
    """The folder, relative to the YAML file. No path leads out of it."""
    write: bool = False
    """Whether to add the tools `write` and `edit`."""
    hide: list[Name] = []
    """Further files and folders in `root` that are out of reach."""
    gitignore: bool = True
    """Whether to leave alone what `.gitignore` files ignore."""
    max_chars: int = Field(16_000, ge=500)
    """The size of a page, a listing or the result of a search."""
    search_seconds: PositiveFloat = 10
    """A search stops after this time, and gives what it has found."""

    @functools.cached_property
    def _root(self) -> Path:
        return self.resolve(self.root)

    def check(self) -> Sequence[str]:
        if os.name != "posix":
            return ["FileTools needs Linux or macOS; on Windows, use WSL"]
        return self.path_problems(self._root, self.hide)

    def tools(self) -> Sequence[Tool]:
        classes: list[type[tools.FileTool]] = [tools.Read, tools.List, tools.Search]
        if self.write:
            classes += [tools.Write, tools.Edit]
        bound = [
            create_model(cls.__name__, __base__=cls, __doc__=cls.__doc__, __cls_kwargs__={"register": False})
            for cls in classes
        ]
        for cls in bound:
            cls.settings = self
        return bound

    def workspace(self) -> Workspace:
        """Return the root as it is now, for one call."""
        if problems := self.check():
            raise ToolError(problems[0])
        return Workspace(Fence(self._root, self.project_files, self.hide), self.gitignore)
