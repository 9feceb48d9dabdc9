"""Ending a run and its children in the journal, whichever process owns them."""

import contextlib
import time
from typing import TYPE_CHECKING

from sgr_core import events as ev
from sgr_core.errors import NotFound, Superseded
from sgr_core.journal import Journal
from sgr_core.state import State

if TYPE_CHECKING:
    from sgr_core.tracing.otlp import Tracer


async def cancel_run(journal: Journal, tracer: "Tracer | None", run_id: str) -> State:
    """Take a run from its owner and cancel it, with its children. One that has ended stays as it is."""
    while (state := State.of(await journal.read(run_id))).status in ("running", "waiting"):
        if lease := await journal.claim(run_id, force=True):
            state = State.of(events := await journal.read(run_id))
            if state.status not in ("running", "waiting"):
                await journal.release(lease)
                break
            usage = state.usage + await cancel_children(journal, tracer, state)
            cancelled = ev.RunCancelled(run_id=run_id, seq=state.last.seq + 1, at=time.time(), usage=usage)
            with contextlib.suppress(Superseded):
                await journal.append(lease, [cancelled], State.of([*events, cancelled]))
                if tracer:
                    tracer.observe(cancelled, [*events, cancelled], await journal.started(ev.root_id(run_id)))
    return state


async def cancel_children(journal: Journal, tracer: "Tracer | None", state: State) -> ev.Usage:
    """Cancel the children that have given the run no result yet, and return what they used."""
    usage = ev.Usage()
    for call_id in state.in_flight:
        with contextlib.suppress(NotFound):  # the call of a tool, or of a child that never started
            child = await cancel_run(journal, tracer, ev.child_id(state.started.run_id, call_id))
            usage += child.result().usage
    return usage
