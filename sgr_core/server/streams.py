"""Streams a run through a stream format."""

import contextlib
import json
import logging
from collections.abc import AsyncGenerator, Sequence

from sgr_core import events as ev
from sgr_core.errors import SgrError, describe
from sgr_core.hooks import contained
from sgr_core.runtime import RunHandle
from sgr_core.server.service import Service
from sgr_core.streaming import BaseStreamingGenerator
from sgr_core.streaming.turn import error_json

logger = logging.getLogger("sgr_core.server")


async def rendered(
    service: Service,
    run: RunHandle,
    started: ev.RunStarted,
    generator: BaseStreamingGenerator,
    stored: Sequence[ev.Event] = (),
    deltas: bool = True,
) -> AsyncGenerator[str]:
    """Yield what `generator` makes of the run's first event, of the `stored` ones, and of those after `run.after`."""

    async def render(event: ev.Event) -> str:
        return "".join(generator.render(event))

    async with contextlib.aclosing(_events(service, run, [started, *stored], deltas)) as events:
        async for event in events:
            try:
                text = await contained(render(event))
            except Exception as error:  # the generator may be a user's
                logger.exception("the stream format of run %s failed", run.run_id)
                why = f"the stream format failed with {describe(error).partition(':')[0]}; the run goes on"
                yield f"data: {json.dumps({'error': error_json(started, why)})}\n\n"
                return
            yield text
            if getattr(generator, "is_over", False):
                return


async def _events(
    service: Service, run: RunHandle, first: list[ev.Event], deltas: bool
) -> AsyncGenerator[ev.Event]:
    for event in first:
        yield event
    try:
        async with contextlib.aclosing(run.events(max(run.after, 1), deltas=deltas)) as events:
            async for event in events:
                yield event
    except SgrError as error:
        yield ev.RunFailed(run_id=run.run_id, error=service.disconnect_reason(error))
