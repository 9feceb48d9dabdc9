"""Keeping one task running for each entry of a config that can be reloaded."""

import asyncio
import contextlib
import logging
from collections.abc import Callable, Coroutine, Iterable, Iterator
from typing import Any, TypeVar

from pydantic import BaseModel

from sgr_core.errors import SgrError, describe

POLL_SECONDS = 0.5
M = TypeVar("M", bound=BaseModel)
logger = logging.getLogger("sgr_core.background")


async def run_for_each(
    entries: Callable[[], Iterable[M]], work: Callable[[M], Coroutine[Any, Any, None]]
) -> None:
    """Run `work` for each of the current `entries`, and start it anew for one that changes, until cancelled."""
    tasks: dict[str, asyncio.Task[None]] = {}
    errors = ErrorLog("the config cannot be read")
    try:
        while True:
            with errors.caught():
                wanted = {repr(entry.model_dump()): entry for entry in entries()}
                for key in tasks.keys() - wanted.keys():
                    tasks.pop(key).cancel()
                for key in wanted.keys() - tasks.keys():
                    tasks[key] = asyncio.create_task(work(wanted[key]))
            await asyncio.sleep(POLL_SECONDS)
    finally:
        for task in tasks.values():
            task.cancel()


class ErrorLog:
    """Lets a loop go on after an error, and logs one that repeats only once."""

    def __init__(self, subject: str) -> None:
        self._subject, self._last = subject, ""

    @contextlib.contextmanager
    def caught(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            if (message := describe(error)) != self._last:
                logger.error("%s: %s", self._subject, message, exc_info=not isinstance(error, SgrError))
            self._last = message
        else:
            self._last = ""
