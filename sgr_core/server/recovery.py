"""Going on with the runs whose process has stopped or died."""

import asyncio
import contextlib
import logging
from collections.abc import AsyncIterator

from sgr_core.errors import JournalError, describe
from sgr_core.runtime import commands
from sgr_core.runtime.engine import Engine

SWEEP_SECONDS = 5
_PAGE = 500
logger = logging.getLogger("sgr_core.server")


async def keep_resuming(engine: Engine, entry_point: str) -> None:
    """At the start and from then on: the server before this one may still be draining. A cluster has its own way."""
    reported: dict[str, str] = {}
    while not engine.closed and engine.dispatcher is None:
        with contextlib.suppress(JournalError):  # requests report that; the next sweep tries again
            async for run_id in _orphans(engine, entry_point):
                try:
                    await _resume(engine, run_id)
                except Exception as error:
                    if reported.get(run_id) != (why := describe(error)):
                        logger.error("cannot resume run %s: %s", run_id, why)
                    reported[run_id] = why
        await asyncio.sleep(SWEEP_SECONDS)


async def _orphans(engine: Engine, entry_point: str) -> AsyncIterator[str]:
    before = None
    while page := await engine.journal.runs(_PAGE, before, status="running", door=entry_point):
        before = page[-1].num
        for run_id in [info.run_id for info in page if info.run_id not in engine.active]:
            if not await engine.journal.is_owned(run_id):
                yield run_id


async def _resume(engine: Engine, run_id: str) -> None:
    if await engine.journal.runs(
        1, id=run_id, status="running"
    ):  # else it has just halted, perhaps in failure
        await commands.proceed(engine, run_id)
        logger.info("resumed run %s", run_id)
