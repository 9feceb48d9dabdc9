"""What evals and batches share: run ids that a second attempt finds again, and running many jobs at once."""

import asyncio
import hashlib
import json
import uuid
from collections.abc import Awaitable, Callable, Iterable
from typing import Any, TypeVar

from sgr_core.errors import UsageError
from sgr_core.runtime import Runtime, Supervisor

T = TypeVar("T")


def digest(*parts: Any, length: int = 12) -> str:
    """Return a short hash of JSON data."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=str).encode()).hexdigest()[:length]


def new_prefix(stem: str) -> str:
    """Return a prefix for the ids of a new set of runs, which are named `STEM.SET.JOB`."""
    return f"{stem}.{uuid.uuid4().hex[:6]}"


async def latest_prefix(runtime: Runtime, stem: str) -> str | None:
    """Return the prefix of the latest set of runs with this stem, if the journal has one."""
    latest = await Supervisor(runtime).journal.runs(20, text=f"{stem}.")
    return next((run.run_id.rpartition(".")[0] for run in latest if run.run_id.startswith(f"{stem}.")), None)


async def run_all(jobs: Iterable[T], work: Callable[[T], Awaitable[None]], concurrency: int) -> None:
    """Do the work for each job, `concurrency` at a time. A job is taken only when it can start."""
    if concurrency < 1:
        raise UsageError("concurrency should be at least 1")
    queue = iter(jobs)

    async def take_jobs() -> None:
        for job in queue:
            await work(job)

    try:
        async with asyncio.TaskGroup() as group:
            for _ in range(concurrency):
                group.create_task(take_jobs())
    except ExceptionGroup as errors:
        raise errors.exceptions[0] from None
