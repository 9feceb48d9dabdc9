"""Watches the config files, and reloads them if the new config has no errors."""

import asyncio
import importlib
import logging
import time
from collections.abc import Callable, Iterable
from pathlib import Path

from sgr_core._concurrency import in_thread
from sgr_core.config import Config
from sgr_core.diagnostics.check import check
from sgr_core.errors import ConfigError, Problem, SgrError, describe
from sgr_core.hooks import contained
from sgr_core.server.auth import Access

POLL_SECONDS = 0.2
RETRY_SECONDS = 2  # a refused config may lack a prompt file or a module, and those are not watched
logger = logging.getLogger("sgr_core.server")


class Reloader:
    """Calls `load` when one of the `files` changes. `error` says why the last edit was not loaded, if it was not."""

    def __init__(self, files: Callable[[], Iterable[Path]], load: Callable[[], Config]) -> None:
        self._files, self._load = files, load
        self._loaded = self._contents()
        self.error: str | None = None

    def _contents(self) -> dict[Path, bytes | None]:
        return {file: _bytes(file) for file in self._files()}

    async def watch(self, adopt: Callable[[Config], None]) -> None:
        """Poll the files until cancelled, and pass each new valid config to `adopt`."""
        seen, tried = self._loaded, 0.0
        while True:
            await asyncio.sleep(POLL_SECONDS)
            before, seen = seen, self._contents()
            is_edited = seen != self._loaded
            is_due = is_edited or (self.error and time.monotonic() - tried > RETRY_SECONDS)
            if is_due and seen == before:  # a file that is still changing may be half written
                self._loaded = seen
                await self._reload(adopt, is_edited)
                tried = time.monotonic()

    async def _reload(self, adopt: Callable[[Config], None], is_edited: bool) -> None:
        importlib.invalidate_caches()
        try:
            config = await contained(in_thread(lambda: checked(self._load())))
            if self._contents() != self._loaded:
                self._loaded = {}  # edited again meanwhile, so what was read may be a mix
                return
            adopt(config)
        except Exception as error:
            if is_edited or describe(error) != self.error:
                message = "the edit was not loaded, and the last good config stays in use:\n%s"
                logger.error(message, describe(error), exc_info=not isinstance(error, SgrError))
            self.error = describe(error)
        else:
            self.error = None
            logger.info("reloaded the config")


def checked(config: Config) -> Config:
    """Return `config` if it passes `sgr check`. Otherwise raise `ConfigError` with all its errors."""
    problems = check(config)
    if errors := [problem for problem in problems if not problem.warning]:
        raise ConfigError(errors)
    Access(config)
    for problem in problems:
        logger.warning("%s: %s", problem.where, problem.message)
    return config


def forbidden_changes(old: Config, new: Config) -> list[Problem]:
    """List the changes from the `old` config to the `new` one that a running server cannot accept."""
    problems = [
        new.tree().get(section).problem(f"`{section}` cannot change while the server runs; restart it")
        for section in ("storage", "cluster")
        if getattr(old, section).model_dump() != getattr(new, section).model_dump()
    ]
    if old.server.api_keys and not new.server.api_keys:
        advice = "server.api_keys cannot be removed while the server runs; to serve without keys, restart it"
        problems.append(old.tree().get("server", "api_keys").problem(advice))
    return problems


def _bytes(file: Path) -> bytes | None:
    try:
        return file.read_bytes()
    except OSError:
        return None
