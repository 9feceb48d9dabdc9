"""Starting a run, and going on with one. Each returns the position after which its own events come."""

import asyncio
import functools
import logging
import time
from collections.abc import Awaitable, Callable, Coroutine
from dataclasses import dataclass
from typing import Any, Concatenate, ParamSpec, TypeVar

from sgr_core import events as ev
from sgr_core import hooks
from sgr_core.builder.agent import Runnable
from sgr_core.config.snapshot import snapshot_of
from sgr_core.errors import Conflict, NotFound, Stop, Superseded, UsageError
from sgr_core.loop.thread_history import continue_from, handed_to
from sgr_core.runtime.cancel import cancel_run
from sgr_core.runtime.decisions import Decisions, contradicts, expired_approvals, too_late
from sgr_core.runtime.engine import Engine
from sgr_core.runtime.run_request import (
    NOTHING_IN_MEMORY,
    InMemory,
    RunRequest,
    check_is_root,
    check_owner,
    check_same,
    create_run,
)
from sgr_core.state import State
from sgr_core.tools.context import context_of

P = ParamSpec("P")
T = TypeVar("T")
POLL_SECONDS = 0.05
logger = logging.getLogger("sgr_core.run")


@dataclass(frozen=True)
class Position:
    """A place in a run's events: the `seq` of the last event that a reader need not see."""

    run_id: str
    after: int = 0


def shielded(
    command: Callable[Concatenate[Engine, P], Coroutine[Any, Any, T]],
) -> Callable[Concatenate[Engine, P], Awaitable[T]]:
    """Shield a command from cancellation, so that a run never holds a lease with no task executing it."""

    @functools.wraps(command)
    def call(engine: Engine, /, *args: P.args, **kwargs: P.kwargs) -> Awaitable[T]:
        return asyncio.shield(engine.spawn(hooks.contained(command(engine, *args, **kwargs))))

    return call


@shielded
async def start(engine: Engine, request: RunRequest, decisions: Decisions | None = None) -> Position:
    """Start a run, or continue the one that has its id."""
    draft = _draft(engine, request)
    stored = await _first_event(engine, draft.run_id) if request.run_id else None
    if not stored:
        if decisions and decisions.ids:
            raise Conflict(f"{decisions.ids[0]!r} is not pending: run {draft.run_id} has not started")
        if await _create(engine, request, draft):
            return Position(draft.run_id)
        stored = await _first_event(engine, draft.run_id)  # another caller was quicker
        assert stored
    check_same(stored, draft)
    await resume(
        engine, stored.run_id, decisions, in_memory=request.in_memory, entry_point=request.entry_point
    )
    return Position(stored.run_id)


@shielded
async def start_if_new(engine: Engine, request: RunRequest) -> bool:
    """Start a run, and return True. If its id is taken, leave that run as it is, even if it has failed."""
    draft = _draft(engine, request)
    return not await _first_event(engine, draft.run_id) and await _create(engine, request, draft)


def _draft(engine: Engine, request: RunRequest) -> ev.RunStarted:
    draft = request.draft()
    draft.options = snapshot_of(request.options)
    draft.overrides = snapshot_of(engine.builder.config.overrides)
    return draft


async def _create(engine: Engine, request: RunRequest, draft: ev.RunStarted) -> bool:
    spec = engine.builder.spec(request.kind, request.name, request.in_memory.definition, request.options)
    if spec.get("handoffs").items:
        draft.handoff = await handed_to(engine.journal, draft)
    first = draft.model_copy()
    if request.previous_run_id:
        previous = await engine.journal.read(request.previous_run_id)
        continue_from(previous, first, engine.builder.build(spec).config.memory)
    built, events = await create_run(engine.builder, first, spec, {}, engine.memory_for)
    return await launch(engine, built, events, request.in_memory)


async def _first_event(engine: Engine, run_id: str) -> ev.RunStarted | None:
    try:
        return await engine.journal.started(run_id)
    except NotFound:
        return None


async def launch(
    engine: Engine, agent: Runnable, events: list[ev.Event], in_memory: InMemory = NOTHING_IN_MEMORY
) -> bool:
    """Store a new run and have it executed. Returns False if its id is taken."""
    if not (lease := await engine.journal.create(events)):
        return False
    run = engine.live_run(agent, events, lease, shared=in_memory.shared)
    new_events = events[:1] if run.state.started.forked_from else events  # a fork's other events are copies
    for event in new_events:
        run.publish(event)
    if run.state.over:
        await engine.journal.release(lease)
    else:
        await engine.dispatch(run, here=in_memory is not NOTHING_IN_MEMORY)
    return True


@shielded
async def resume(
    engine: Engine,
    run_id: str,
    decisions: Decisions | None = None,
    resource_id: str | None = None,
    take_over: bool = False,
    in_memory: InMemory = NOTHING_IN_MEMORY,
    entry_point: str | None = None,
) -> Position:
    """Record decisions, and see that the run is executed if it can go on. A child goes on through its root."""
    run_id, decisions = ev.root_id(str(run_id)), decisions or Decisions()
    now = time.time()  # a decision that comes in time stays so while it waits for the run's owner
    while True:
        state = State.of(events := await engine.journal.read(run_id))
        check_owner(state.started, resource_id)
        expired = expired_approvals(state, decisions, now)
        state.decisions.update((event.pending_id, event) for event in expired)
        decided = await _new_decisions(engine, state, decisions, in_memory)
        has_stopped = state.status != "running"
        if state.over or (state.status == "waiting" and not (decided or expired)):
            return Position(run_id, len(events) - 1)
        # A running run belongs to a cluster's workers, even between two of them.
        workers = None if has_stopped else engine.dispatcher
        if not take_over and (workers or await engine.journal.is_owned(run_id)):
            if not (decided or expired or has_stopped):
                if workers and not await engine.journal.is_owned(run_id):
                    workers.dispatch(events)
                return Position(run_id, len(events))
            await asyncio.sleep(POLL_SECONDS)  # only the owner writes, so a decision has to wait
            continue
        agent = await engine.builder.restore(state.started, in_memory.definition, state.agent)
        decided = expired + [await _processed(engine, agent, state, event) for event in decided]
        if lease := await engine.journal.claim(run_id, force=take_over, door=entry_point):
            try:
                if not await engine.journal.read(run_id, after=len(events), limit=1):
                    position = len(events)
                    run = engine.live_run(agent, events, lease, shared=in_memory.shared)
                    await run.record_resume()
                    for event in decided:
                        run.record(event)
                    await run.commit()
                    await engine.dispatch(run, here=in_memory is not NOTHING_IN_MEMORY)
                    return Position(run_id, position)
            except Superseded:  # another process took it in the meantime, so attach to that one
                take_over = False
            except BaseException:
                await engine.journal.release(lease)
                raise
            await engine.journal.release(lease)  # it moved on since it was read


async def _new_decisions(
    engine: Engine, state: State, decisions: Decisions, in_memory: InMemory
) -> list[ev.Decided]:
    """Return the decisions on open items. An item that is decided already keeps its first decision."""
    events = decisions.events(state)
    for late in (event for event in events if event.pending_id in state.decisions):
        if late.text and contradicts(late, state):  # the first one's text was stored as processed
            spec = await engine.builder.stored_spec(state.started, in_memory.definition, state.agent)
            await _processed(engine, engine.builder.build(spec), state, late)
        if contradicts(late, state):
            message = too_late(state.decisions[late.pending_id], state)
            if decisions.strict:
                raise Conflict(message)
            logger.warning("%s", message)
    return [event for event in events if event.pending_id not in state.decisions]


async def _processed(engine: Engine, root: Runnable, state: State, decided: ev.Decided) -> ev.Decided:
    """Put a person's text through the input processors of the root run and of the run that asked."""
    asker, processors = state.asked[decided.pending_id].run_id, list(root.processors)
    if decided.text and asker != state.started.run_id and (child := await _first_event(engine, asker)):
        processors += [
            hook for hook in (await engine.builder.restore(child)).processors if hook not in processors
        ]
    try:
        decided.text = await hooks.process(processors, decided.text, "input", context_of(state.started))
    except Stop as stop:
        raise UsageError(f"the answer was refused: {stop}") from None
    return decided


@shielded
async def cancel(engine: Engine, run_id: str, resource_id: str | None = None) -> None:
    await root_state(engine, run_id, resource_id)
    if (await cancel_run(engine.journal, engine.tracer, run_id)).status == "cancelled":
        engine.interrupt(run_id)


async def root_state(engine: Engine, run_id: str, resource_id: str | None) -> tuple[State, list[ev.Event]]:
    """Read a top-level run of this owner. Raises `UsageError` for a child's id."""
    state = State.of(events := await engine.journal.read(run_id))
    check_owner(state.started, resource_id)
    check_is_root(run_id)
    return state, events
