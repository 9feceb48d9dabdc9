"""Reading a run as it goes: from memory if this engine executes it, else from the journal."""

import asyncio
import contextlib
from collections.abc import AsyncGenerator, AsyncIterator

from sgr_core import events as ev
from sgr_core.errors import NotFound, SgrError
from sgr_core.runtime.commands import POLL_SECONDS, Position, resume
from sgr_core.runtime.engine import Engine


async def subscribe(
    engine: Engine, at: Position, deltas: bool = True, revive: bool = True
) -> AsyncGenerator[ev.Event]:
    """Yield the run's events and its children's, until it ends or waits.

    With `revive`, a run whose owner has died is taken over.
    """
    run_id, after = at.run_id, at.after
    while True:
        if run_id in engine.active:
            async with contextlib.aclosing(engine.active[run_id][0].read(after, deltas)) as live:
                async for event in live:
                    is_own = event.run_id == run_id
                    after = max(after, event.seq) if is_own else after
                    yield event
                    if is_own and isinstance(event, ev.RunStopped):
                        return
        if engine.closed:
            raise SgrError(f"the runtime was closed; run {run_id} can be resumed")
        if engine.dispatcher:
            async with contextlib.aclosing(engine.dispatcher.subscribe(run_id, after, deltas)) as relayed:
                async for event in relayed:
                    yield event
            return
        # Read one event more, in case the last one that the reader has seen stopped the run.
        events = await engine.journal.read(run_id, max(after - 1, 0)) or await engine.journal.read(run_id)
        unseen = ev.without_past_stops([event for event in events if event.seq > after], events[-1])
        async for event in _with_children(engine, unseen):
            yield event
        after = events[-1].seq
        if isinstance(events[-1], ev.RunStopped):
            return
        if revive and not engine.draining and not await engine.journal.is_owned(run_id):
            await _revive(engine, run_id, after)
        if run_id not in engine.active:
            await asyncio.sleep(POLL_SECONDS)


async def _revive(engine: Engine, run_id: str, after: int) -> None:
    if not await engine.journal.read(run_id, after, limit=1):  # else it has just stopped, perhaps in failure
        await resume(engine, run_id)


async def _with_children(engine: Engine, events: list[ev.Event]) -> AsyncIterator[ev.Event]:
    for event in events:
        if isinstance(event, ev.ToolFinished) and event.usage:
            with contextlib.suppress(NotFound):  # a fork's copied steps have no children of their own
                below = await engine.journal.read(ev.child_id(event.run_id, event.call_id))
                async for inner in _with_children(engine, ev.without_past_stops(below, below[-1])):
                    yield inner
        yield event
