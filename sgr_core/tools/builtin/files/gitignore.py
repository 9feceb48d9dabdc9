"""Matches paths against `.gitignore` files and glob patterns, in time that no pattern can blow up."""

import functools
import re
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from sgr_core._text import well_formed
from sgr_core.errors import ToolError

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec


class GitIgnore:
    """The `.gitignore` files that bear on a root: its own, nested ones, and those above it in its repository."""

    def __init__(self, root: Path, read: Callable[[Path], bytes]) -> None:
        self._read = read
        self._specs: dict[Path, GitIgnoreSpec | None] = {}
        self._top = next((folder for folder in (root, *root.parents) if (folder / ".git").exists()), root)
        if self.ignores(root, is_folder=True):  # the user chose this folder, so the rules above it give way
            self._top = root

    def ignores(self, path: Path, is_folder: bool) -> bool:
        """Whether the path or one of its folders is ignored."""
        folders = path.parents[: len(path.parts) - len(self._top.parts)]
        if any(self.ignores_entry(folder, is_folder=True) for folder in folders):
            return True
        return self.ignores_entry(path, is_folder)

    def ignores_entry(self, path: Path, is_folder: bool) -> bool:
        """Whether an entry of a folder that is not ignored is ignored. The nearest file with a match decides."""
        for folder in path.parents[: len(path.parts) - len(self._top.parts)]:
            if spec := self._spec(folder):
                relative = well_formed("/".join(path.parts[len(folder.parts) :]))
                verdict = spec.check_file(f"{relative}/" if is_folder else relative).include
                if verdict is not None:
                    return verdict
        return False

    def _spec(self, folder: Path) -> "GitIgnoreSpec | None":
        if folder not in self._specs:
            try:
                text = self._read(folder / ".gitignore").decode("utf-8-sig", "replace")
            except OSError:
                text = ""
            self._specs[folder] = compile_patterns(text) if text else None
        return self._specs[folder]


@functools.lru_cache(256)
def compile_patterns(text: str) -> "GitIgnoreSpec":
    """Compile patterns, one on each line. Invalid ones match nothing, as in git."""
    import re2
    from pathspec import GitIgnoreSpec

    try:
        return GitIgnoreSpec.from_lines(filter(_is_valid, text.splitlines()), backend="re2")
    except re2.error:
        raise ToolError("a glob or a .gitignore file has patterns that are too complex") from None


def _is_valid(line: str) -> bool:
    from pathspec import GitIgnoreSpec

    try:
        GitIgnoreSpec.from_lines([line], backend="simple")
    except (ValueError, re.error):
        return False
    return True
