"""Finds the documents in folders."""

import mimetypes
import os
import stat
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from sgr_core._text import well_formed
from sgr_core.errors import ToolError
from sgr_core.tools.builtin.documents.readers import READERS

# The types of files that lie beside documents and hold no prose. They are passed over without a warning.
_ASSETS = ("image/", "audio/", "video/", "font/", "text/css", "text/javascript", "application/javascript")
_HIDDEN = (".", "~$")  # Word keeps a `~$` file beside an open document


class Document(NamedTuple):
    path: str
    version: str  # changes whenever the file does


class Listing:
    """The documents that are in some paths now, and the other files with why they cannot be read, by name.

    A file's name starts with its path as the user wrote it, which is its key in `paths`.
    """

    def __init__(self, paths: Mapping[str, Path]) -> None:
        self.documents: dict[str, Document] = {}
        self.unreadable: dict[str, str] = {}
        self._tops = [path.resolve() for path in paths.values()]
        for (name, path), top in zip(paths.items(), self._tops, strict=True):
            if not path.exists():  # perhaps it is not mounted, so its documents are not dropped
                raise ToolError(f"{name} does not exist, so it cannot be searched")
            for each in self._walk(name, str(top)) if top.is_dir() else [(name, str(top))]:
                self._add(*each)

    def _walk(self, name: str, folder: str) -> Iterator[tuple[str, str]]:
        try:
            with os.scandir(folder) as found:
                entries = [entry for entry in found if not entry.name.startswith(_HIDDEN)]
        except OSError as error:
            self.unreadable[name] = str(error.strerror)
            return
        for entry in entries:
            inner = well_formed(f"{name}/{entry.name}".removeprefix("./"))
            if entry.is_dir(follow_symlinks=False):
                yield from self._walk(inner, entry.path)
            elif not entry.is_symlink():
                yield inner, entry.path
            elif not any(map(Path(target := os.path.realpath(entry.path)).is_relative_to, self._tops)):
                self.unreadable[inner] = "it is a link that leads out of `paths`; add its target to them"
            elif os.path.isdir(target):  # noqa: PTH112 (never raises)
                self.unreadable[inner] = "it is a link to a folder, which is not followed"
            else:
                yield inner, target

    def _add(self, name: str, path: str) -> None:
        if os.path.splitext(path)[1].lower() not in READERS:  # noqa: PTH122 (`Path` would double the time)
            if not (mimetypes.guess_type(path)[0] or "").startswith(_ASSETS):
                self.unreadable[name] = "only Markdown, text, HTML, PDF and DOCX files are read"
            return
        try:
            status = os.stat(path)  # noqa: PTH116
        except OSError as error:
            self.unreadable[name] = str(error.strerror)
            return
        if stat.S_ISREG(status.st_mode):
            self.documents[name] = Document(
                path, f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
            )
        else:
            self.unreadable[name] = "it is not a regular file"
