"""The files in `execution.logs_dir`. They repeat what the journal holds, so they are as private, and go with it."""

import contextlib
import json
import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterable
from datetime import datetime
from pathlib import Path

from sgr_core._text import file_name
from sgr_core.errors import JournalError

_NAME = re.compile(r"\d{8}-\d{6}-(.+)-log\.json")
_RUN_ID = re.compile(rb'\{\s*"id":\s*("(?:[^"\\]|\\.)*")')


def log_path(folder: Path, run_id: str) -> Path:
    return folder / f"{datetime.now():%Y%m%d-%H%M%S}-{file_name(run_id)}-log.json"


def write_private(path: Path, content: bytes) -> None:
    """Write a log that only its owner can read. Its content must be a JSON object whose first key is `id`."""
    folder = path.parent
    folder.mkdir(0o700, parents=True, exist_ok=True)
    # A folder that also holds other things, such as the project's own, keeps its permissions.
    with contextlib.suppress(PermissionError):
        if folder.stat().st_mode & 0o077 and all(_NAME.fullmatch(each.name) for each in folder.iterdir()):
            folder.chmod(0o700)
    with open(path, "wb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        file.write(content)


class LogRemover:
    """Removes runs' logs. It lists each folder only once, however many runs one command deletes."""

    def __init__(self) -> None:
        self._folders: dict[Path, dict[str, list[Path]]] = {}

    def remove(self, folders: Iterable[Path], run_ids: Collection[str]) -> None:
        try:
            for folder in folders:
                for run_id in run_ids:
                    for path in self._logs_in(folder).get(file_name(run_id), ()):
                        with contextlib.suppress(FileNotFoundError):
                            if _is_log_of(path, run_id):
                                path.unlink()
        except OSError as error:
            raise JournalError(
                f"cannot remove the run's log at {error.filename}, so the run was kept: {error.strerror}"
            ) from None

    def _logs_in(self, folder: Path) -> dict[str, list[Path]]:
        if folder not in self._folders:
            self._folders[folder] = defaultdict(list)
            for path in folder.iterdir() if folder.is_dir() else ():
                if name := _NAME.fullmatch(path.name):
                    self._folders[folder][name[1]].append(path)
        return self._folders[folder]


def _is_log_of(path: Path, run_id: str) -> bool:
    """Different ids can give the same file name, so compare the id at the start of the file."""
    with path.open("rb") as file:
        found = _RUN_ID.match(file.read(8192))
    try:
        return bool(found and json.loads(found[1]) == run_id)
    except ValueError:
        return False
