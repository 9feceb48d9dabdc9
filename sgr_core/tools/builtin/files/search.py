"""Listing and searching, within limits on time and output."""

import io
import re
import stat
import time
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from sgr_core.errors import ToolError
from sgr_core.tools.builtin.files.gitignore import compile_patterns
from sgr_core.tools.builtin.files.text import decode, is_binary
from sgr_core.tools.builtin.files.workspace import Entry, Workspace

MAX_PROGRAM_SIZE = 5000  # RE2's worst case is this times the length of the text
WINDOW = 50_000  # bytes that are searched between two looks at the clock
OVERLAP = 1000  # of two windows of a long line
SHOWN_CHARS = 300


class _OutOfTime(Exception):
    """The call has used its seconds."""


class Finder:
    """One call of `list` or `search`."""

    def __init__(self, workspace: Workspace, glob: str | None, seconds: float, max_chars: int) -> None:
        self._workspace, self._seconds, self._max_chars = workspace, seconds, max_chars
        self._glob = compile_patterns(glob.removeprefix("./")) if glob else None
        self._deadline = time.monotonic() + seconds
        self._unread = 0

    def list_folder(self, path: Path) -> str:
        """List a folder or, with a glob, the matching files anywhere under it."""
        entries = self._files(path) if self._glob else self._workspace.entries(path)
        return self._collect(map(self._describe, entries), "[nothing here]")

    def search(self, path: Path, pattern: str, ignore_case: bool) -> str:
        """Return the matching lines of a file, or of the files under a folder."""
        regex = _compile(pattern, ignore_case)
        if path.is_dir():
            return self._collect(self._search_folder(path, regex), "[no matches]")
        return self._collect(self._search_file(path, self._workspace.read(path), regex), "[no matches]")

    def _collect(self, lines: Iterable[str], if_none: str) -> str:
        kept, size = [], 0
        try:
            for line in lines:
                size += len(line) + 1
                if size > self._max_chars:
                    kept.append("[there is more; narrow it with `path` or `glob`]")
                    break
                kept.append(line)
        except _OutOfTime:
            kept.append(f"[stopped after {self._seconds:g} s; narrow it with `path` or `glob`]")
        text = "\n".join(kept) or if_none
        return f"{text}\n[files too large or unreadable to search: {self._unread}]" if self._unread else text

    def _check_time(self) -> None:
        if time.monotonic() > self._deadline:
            raise _OutOfTime

    def _files(self, folder: Path) -> Iterator[Entry]:
        for entry in self._workspace.walk(folder):
            self._check_time()
            if not entry.is_folder and self._matches_glob(entry.path, folder):
                yield entry

    def _matches_glob(self, path: Path, folder: Path) -> bool:
        """A glob may start from the root or from the folder that is searched."""
        if not self._glob:
            return True
        below = path.relative_to(folder)
        return any(
            self._glob.match_file(self._workspace.shown(p)) for p in (path, self._workspace.root / below)
        )

    def _describe(self, entry: Entry) -> str:
        name = self._workspace.shown(entry.path)
        if entry.is_folder:
            return f"{name}/"
        if stat.S_ISREG(entry.status.st_mode):
            return f"{name} ({entry.status.st_size:,} bytes)"
        return f"{name} ({'link' if stat.S_ISLNK(entry.status.st_mode) else 'special file'})"

    def _search_folder(self, folder: Path, regex: Any) -> Iterator[str]:
        for entry in self._files(folder):
            if stat.S_ISREG(entry.status.st_mode):
                try:
                    data = self._workspace.read(entry.path)
                except OSError:
                    self._unread += 1
                else:
                    yield from self._search_file(entry.path, data, regex)

    def _search_file(self, path: Path, data: bytes, regex: Any) -> Iterator[str]:
        if is_binary(data):
            return
        lines, number = io.StringIO(decode(data)), 0
        while block := lines.readlines(WINDOW // 5):
            # Most blocks have no match, and one search of a block is much quicker than one of each line.
            whole = "".join(block)
            if len(whole.encode()) > WINDOW or self._find(regex, whole) is not None:
                for offset, line in enumerate(block, 1):
                    line = line.removesuffix("\n")
                    if (column := self._find(regex, line)) is not None:
                        yield f"{self._workspace.shown(path)}:{number + offset}: {_excerpt(line, column)}"
            number += len(block)

    def _find(self, regex: Any, text: str) -> int | None:
        """Return about where the first match starts."""
        data = text.encode()
        for start in range(0, len(data) + 1, WINDOW):
            self._check_time()
            if match := regex.search(data, start, start + WINDOW + OVERLAP):
                return len(data[: match.start()].decode(errors="ignore"))
        return None


def _compile(pattern: str, ignore_case: bool) -> Any:
    """Compile for RE2, which never backtracks."""
    import re2

    options = re2.Options()
    options.log_errors, options.never_capture, options.case_sensitive = False, True, not ignore_case
    if re.search(r"(?<!\\)\\[Az]", pattern):  # they would match only at the ends of a block of lines
        raise ToolError("the pattern is matched in each line, so write ^ and $ in place of \\A and \\z")
    try:
        regex = re2.compile(f"(?m){pattern}".encode(), options)
    except re2.error as error:
        why = error.args[0].decode(errors="replace").replace("(?m)", "")
        advice = "escape special characters with \\, and use no lookaround or backreferences"
        raise ToolError(f"the pattern is not valid ({why}); {advice}") from None
    if regex.programsize > MAX_PROGRAM_SIZE:
        raise ToolError("the pattern is too complex; use a simpler one")
    return regex


def _excerpt(line: str, column: int) -> str:
    if len(line) <= SHOWN_CHARS:
        return line
    start = max(column - SHOWN_CHARS // 3, 0)
    return f"[from column {start + 1}] {line[start : start + SHOWN_CHARS]}…"
