"""Resumes the runs in which an approval has passed its deadline. Resuming is what denies it."""

import asyncio
import time

from sgr_core.background.tasks import POLL_SECONDS, ErrorLog, logger
from sgr_core.errors import JournalError, describe
from sgr_core.journal import Journal
from sgr_core.runtime import Runtime

RETRY_SECONDS = 60  # for a run that this process cannot resume
_OVERDUE = "SELECT id FROM runs WHERE deadline <= ? AND status || '' = 'waiting' ORDER BY deadline"


async def keep_deadlines(journal: Journal, runtime: Runtime, entry_point: str | None = None) -> None:
    """Look for such runs until cancelled. Any number of processes may, since the first decision wins."""
    errors = ErrorLog("the deadlines of approvals cannot be kept")
    retry_at: dict[str, float] = {}
    while True:
        with errors.caught():
            now = time.time()
            retry_at = {run_id: at for run_id, at in retry_at.items() if at > now}
            for (run_id,) in await journal.select(_OVERDUE, now):
                try:
                    if run_id not in retry_at:
                        await runtime.start_resume(run_id, entry_point=entry_point)
                except JournalError:
                    raise
                except Exception as error:
                    logger.error("run %s is past a deadline, and cannot go on: %s", run_id, describe(error))
                    retry_at[run_id] = now + RETRY_SECONDS
        await asyncio.sleep(POLL_SECONDS)
