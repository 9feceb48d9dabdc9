"""Retrying a failed model call, and falling back to the next model."""

import asyncio
import random
from collections.abc import Awaitable, Callable, Sequence
from typing import TypeVar

from sgr_core.events import ModelRetried, ModelSwitched
from sgr_core.llm.endpoint import Endpoint
from sgr_core.llm.errors import ModelError

T = TypeVar("T")
MAX_WAIT = 120  # seconds; a server that asks for more is given up on


async def with_retries(
    attempt: Callable[[Endpoint], Awaitable[T]],
    endpoints: Sequence[Endpoint],
    scrub: Callable[[str], str],
    index: int = 0,
    on_failure: Callable[[ModelRetried | ModelSwitched], Awaitable[None]] | None = None,
) -> T:
    """Call `attempt` until it succeeds, starting at the endpoint `index`. Raises once every model has failed.

    `scrub` removes secrets from an error's text, and `on_failure` is told what happens after each error.
    """
    retries = 0
    failures: list[str] = []
    while True:
        event: ModelRetried | ModelSwitched
        try:
            return await attempt(endpoint := endpoints[index])
        except ModelError as error:
            reason, delay = scrub(str(error)), _delay(error, endpoint, retries)
            if delay is not None:
                retries += 1
                event = ModelRetried(reason=reason, delay=delay, usage=error.usage)
            else:
                times = f" {retries + 1} times" if retries else ""
                failures.append(f"{endpoint} failed{times}: {reason}{_why_no_retry(error)}")
                if len(failures) == len(endpoints):
                    raise ModelError("; ".join(failures), "fatal", usage=error.usage) from None
                retries, index = 0, (index + 1) % len(endpoints)
                event = ModelSwitched(
                    index=index, model=endpoints[index].model, reason=failures[-1], usage=error.usage
                )
        if on_failure:
            await on_failure(event)
        await asyncio.sleep(delay or 0)


def _delay(error: ModelError, endpoint: Endpoint, retries: int) -> float | None:
    """Return the seconds until the next try, or None if there is to be none."""
    if (
        error.kind != "retryable"
        or retries >= endpoint.llm.max_retries
        or (error.retry_after or 0) > MAX_WAIT
    ):
        return None
    backoff = min(endpoint.llm.retry_delay * 2.0 ** min(retries, 20), 30) * random.uniform(0.75, 1)
    return round(backoff if error.retry_after is None else error.retry_after, 3)


def _why_no_retry(error: ModelError) -> str:
    if error.kind == "overflow":
        return " (nothing is left to compact: shorten the task, the prompt or the list of tools)"
    if (error.retry_after or 0) > MAX_WAIT:
        return f" (it asks for a wait of {error.retry_after:.0f} s)"
    return ""
