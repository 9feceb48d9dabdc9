"""Builds the bubblewrap sandbox for a command."""

import functools
import os
import shutil
import stat
import subprocess
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

from sgr_core._text import one_line
from sgr_core.errors import ToolError
from sgr_core.tools.builtin.files.fence import Fence, real_path
from sgr_core.tools.builtin.files.workspace import open_folder
from sgr_core.tools.builtin.shell.process import Job
from sgr_core.tools.builtin.shell.survey import Survey
from sgr_core.tools.builtin.shell.toolchains import python_paths, system_paths

MAX_MOUNTS = 800  # each takes arguments, of which bubblewrap accepts 9,000, and some take an open file
_ISOLATION = ["--unshare-all", "--cap-drop", "ALL", "--die-with-parent", "--new-session"]
_WITHOUT = "or set `sandbox: none` to run commands unconfined, each with an approval"


def find_program(root: Path) -> str | None:
    """Find bubblewrap on PATH, except in the root, where a command could have put a program of that name."""
    for folder in map(Path, os.get_exec_path()):
        if folder.is_absolute() and (program := shutil.which("bwrap", path=folder)):
            steps = [*folder.parents, folder, Path(program)]
            if not any(real_path(step).is_relative_to(root) for step in steps):
                return program
    return None


def problem(root: Path) -> str | None:
    """Return why there is no sandbox on this machine, if there is none."""
    if sys.platform != "linux":
        return f"the sandbox needs Linux; run sgr-core in a Linux machine or container, {_WITHOUT}"
    if not (program := find_program(root)):
        return f"the sandbox needs bubblewrap; install it (`apt install bubblewrap`), {_WITHOUT}"
    try:
        _try_out(program)
    except (OSError, subprocess.SubprocessError) as error:
        why = one_line(str(getattr(error, "stderr", None) or error))
        return f"bubblewrap does not work here ({why}); allow user namespaces or update it, {_WITHOUT}"
    return None


@functools.cache  # of successes only
def _try_out(program: str) -> None:
    with open_folder(Path("/")) as top:
        mounts = ["--ro-bind-fd", str(top), "/", "--proc", "/proc", "--dev", "/dev"]
        argv = [program, *_ISOLATION, *mounts, "/bin/sh", "-c", ":"]
        subprocess.run(argv, pass_fds=[top], env={}, capture_output=True, text=True, timeout=60, check=True)


class Sandbox:
    """The sandbox of one command. Close it after the command has ended."""

    def __init__(self, fence: Fence, read_paths: list[Path], network: bool) -> None:
        self._fence, self._root, self._read_paths, self._network = fence, fence.root, read_paths, network
        self._fds: list[int] = []

    def close(self) -> None:
        while self._fds:
            os.close(self._fds.pop())

    __del__ = close  # after a cancel, `job` may go on in its thread and open more files

    def job(self, argv: list[str], env: dict[str, str]) -> Job:
        """Return the job that runs `argv` in the sandbox. Raises `ToolError` if it cannot be set up."""
        try:
            outside = self._outside_paths(env["PATH"])
            survey = Survey(self._fence, [outside[path] for path in self._read_paths if path in outside])
            options = [*_ISOLATION, *self._mounts(outside, survey), "--chdir", str(self._root)]
        except OSError as error:
            raise ToolError(f"the sandbox could not be set up, so the command was not run: {error}") from None
        if self._network:
            options.append("--share-net")
        for (
            name,
            value,
        ) in env.items():  # not bubblewrap's own environment, where LD_PRELOAD would act outside
            options += ["--setenv", name, value]
        self._fds.append(file := os.memfd_create("options"))  # a command line can be read by other users
        os.pwrite(file, b"".join(os.fsencode(option) + b"\0" for option in options), 0)
        argv = [str(find_program(self._root)), "--args", str(file), "--", *argv]
        watched = {str(path): link for path, link in survey.watched.items()}
        return Job(argv, env={}, cwd="/", fds=list(self._fds), watched=watched)

    def _outside_paths(self, search_path: str) -> dict[Path, Path]:
        """Return what is shown read-only: from each path in the sandbox to the real path."""
        shown: dict[Path, Path] = {}
        for path in sorted([*system_paths(), *python_paths(search_path, self._root), *self._read_paths]):
            real = real_path(path)
            # A link in the root may have been made by a command, so it decides nothing.
            if any(real_path(step).is_relative_to(self._root) for step in (path, *path.parents)):
                continue
            if not any(folder in shown for folder in path.parents):
                shown[path] = real
        return shown

    def _mounts(self, outside: dict[Path, Path], survey: Survey) -> Iterator[str]:
        root = self._root
        hidden = _outermost(survey.hidden)
        read_only = _outermost(survey.read_only | survey.hidden) - hidden
        guarded = [path for path in (*hidden, *read_only, *survey.watched) if path.is_relative_to(root)]
        pinned = {folder for path in guarded for folder in path.parents if root in folder.parents}
        if len(hidden) + len(read_only) + len(pinned) > MAX_MOUNTS:
            raise ToolError(f"the root has over {MAX_MOUNTS} paths to hide or protect; choose a smaller root")
        for folder in sorted({"/tmp", home_folder()}):
            yield from ("--tmpfs", folder)
        for path, real in outside.items():
            yield from ("--ro-bind", str(real), str(path))
        # Renaming a folder would take a guarded path out of the next command's rules. A mount point cannot
        # be renamed, even after the second mount of the root has covered it.
        yield from ("--bind-fd", self._open(root), str(root))
        for pin in sorted(pinned, reverse=True):
            yield from ("--tmpfs", str(pin))
        yield from ("--bind-fd", self._open(root), str(root))
        for path in sorted(read_only):
            yield from ("--ro-bind-fd", self._open(path), str(path))
        for path in sorted(hidden):
            for place in _places(path, {**outside, root: root}):
                if path.is_dir():
                    yield from ("--tmpfs", place, "--remount-ro", place)
                elif os.path.lexists(path):
                    yield from ("--ro-bind", "/dev/null", place)
        yield from ("--proc", "/proc", "--dev", "/dev", "--remount-ro", "/")

    def _open(self, path: Path) -> str:
        """Open a path to mount. By name, a parallel command could swap it for a link to somewhere else."""
        with open_folder(path.parent, only_to_pass=True) as folder:
            self._fds.append(fd := os.open(path.name or ".", os.O_PATH | os.O_NOFOLLOW, dir_fd=folder))
        if stat.S_ISLNK(os.fstat(fd).st_mode):
            raise OSError(f"{path} has become a link")
        return str(fd)


def home_folder() -> str:
    """Return the home folder in the sandbox. It is empty, and has the usual path so that `~` leads to `read_paths`."""
    home = os.environ.get("HOME", "")
    return str(Path(home)) if home.startswith("/") and home.strip("/") else "/tmp"


def _outermost(paths: set[Path]) -> set[Path]:
    return {path for path in paths if paths.isdisjoint(path.parents)}


def _places(path: Path, mounts: dict[Path, Path]) -> Iterable[str]:
    """Return where in the sandbox a real path can be seen."""
    return {
        str(place / path.relative_to(real)) for place, real in mounts.items() if path.is_relative_to(real)
    }
