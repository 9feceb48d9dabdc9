"""Starting a run, and going on with one. Each returns the position after which its own events come."""

import asyncio
import functools
import getpass
import logging
from collections.abc import Awaitable, Callable, Coroutine, Mapping
from dataclasses import dataclass, field
from typing import Any, Concatenate, ParamSpec, TypeVar

from sgr_core import events as ev
from sgr_core import hooks
from sgr_core._text import well_formed
from sgr_core.builder.agent import Runnable
from sgr_core.config.snapshot import snapshot_of
from sgr_core.errors import Conflict, NotFound, Stop, UsageError
from sgr_core.runtime.cancel import cancel_run
from sgr_core.runtime.engine import Engine
from sgr_core.runtime.run_request import (
    NOTHING_IN_MEMORY,
    InMemory,
    RunRequest,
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
    run_id: str
    after: int = 0


@dataclass(frozen=True)
class Decisions:
    approvals: Mapping[str, bool] = field(default_factory=dict)
    answers: Mapping[str, str] = field(default_factory=dict)
    by: str | None = None

    def __post_init__(self) -> None:
        for given, kind, form in ((self.approvals, bool, "True or False"), (self.answers, str, "text")):
            if not isinstance(given, Mapping) or not all(isinstance(value, kind) for value in given.values()):
                raise UsageError(
                    f"{'approvals' if kind is bool else 'answers'} should map pending ids to {form}"
                )

    @property
    def ids(self) -> list[str]:
        return list({**self.approvals, **self.answers})

    def open_in(self, state: State) -> list[ev.Decided]:
        """Return the decisions on items that nobody has decided yet: the first decision wins."""
        events = []
        for key in self.ids:
            if key not in state.asked:
                waits = ", ".join(item.id for item in state.pending) or "nothing"
                raise Conflict(
                    f"{key!r} is not pending in run {state.started.run_id}, which waits for {waits}"
                )
            kind, text = state.asked[key].kind, well_formed(self.answers.get(key))
            if kind == "clarification" and not (text and text.strip()):
                raise UsageError(f"{key} is a question, so it needs an answer")
            if kind == "approval" and key not in self.approvals:
                raise UsageError(f"{key} is an approval, so it needs a yes or a no")
            if key not in state.decisions:
                events.append(
                    ev.Decided(
                        pending_id=key,
                        approved=self.approvals.get(key, True),
                        text=text,
                        by=self.by or _local_user(),
                    )
                )
        return events

    def warn_if_late(self, state: State) -> None:
        for key, yes in self.approvals.items():
            if (first := state.decisions.get(key)) and first.approved != yes:
                was = "approved" if first.approved else "denied"
                logger.warning("%s was %s already, and that decision stands", key, was)


def _local_user() -> str:
    try:
        return f"{getpass.getuser()} (local)"
    except (KeyError, OSError):  # a container's user may have no name
        return "a local user"


def shielded(
    command: Callable[Concatenate[Engine, P], Coroutine[Any, Any, T]],
) -> Callable[Concatenate[Engine, P], Awaitable[T]]:
    """Shield a command from cancellation, so that a run never holds a lease with no task executing it."""

    @functools.wraps(command)
    def call(engine: Engine, /, *args: P.args, **kwargs: P.kwargs) -> Awaitable[T]:
        return asyncio.shield(engine.spawn(command(engine, *args, **kwargs)))

    return call


@shielded
async def start(engine: Engine, request: RunRequest, decisions: Decisions | None = None) -> Position:
    """Start a run, or continue the one that has its id."""
    draft = request.draft()
    stored = await _first_event(engine, draft.run_id) if request.run_id else None
    if not stored:
        if decisions and decisions.ids:
            raise Conflict(f"{decisions.ids[0]!r} is not pending: run {draft.run_id} has not started")
        spec = engine.builder.spec(request.kind, request.name, request.in_memory.definition, request.options)
        draft.options, draft.overrides = (
            snapshot_of(request.options),
            snapshot_of(engine.builder.config.overrides),
        )
        if await launch(
            engine, *await create_run(engine.builder, draft, spec, {}, engine.memory_for), request.in_memory
        ):
            return Position(draft.run_id)
        stored = await _first_event(engine, draft.run_id)  # another caller was quicker
        assert stored
    check_same(stored, request.draft())
    await resume(
        engine, stored.run_id, decisions, in_memory=request.in_memory, entry_point=request.entry_point
    )
    return Position(stored.run_id)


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
    for event in events[: 1 if run.state.started.forked_from else None]:  # copied steps are not news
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
    while True:
        state = State.of(events := await engine.journal.read(run_id))
        check_owner(state.started, resource_id)
        decided, has_stopped = decisions.open_in(state), state.status != "running"
        decisions.warn_if_late(state)
        if state.over or (state.status == "waiting" and not decided):
            return Position(run_id, len(events) - 1)
        workers = (
            None if has_stopped else engine.dispatcher
        )  # a running run is theirs, even between two of them
        if not take_over and (workers or await engine.journal.is_owned(run_id)):
            if not (decided or has_stopped):
                if workers and not await engine.journal.is_owned(run_id):
                    workers.dispatch(events)
                return Position(run_id, len(events))
            await asyncio.sleep(
                POLL_SECONDS
            )  # only the owner writes, so a decision waits until the run stops
            continue
        agent = await engine.builder.restore(state.started, in_memory.definition)
        decided = [await _processed(engine, agent, state, event) for event in decided]
        if lease := await engine.journal.claim(run_id, force=take_over, door=entry_point):
            try:
                if not await engine.journal.read(run_id, after=len(events), limit=1):
                    run, position = (
                        engine.live_run(agent, events, lease, shared=in_memory.shared),
                        len(events),
                    )
                    run.record(ev.RunResumed())
                    for event in decided:
                        run.record(event)
                    await run.commit()
                    await engine.dispatch(run, here=in_memory is not NOTHING_IN_MEMORY)
                    return Position(run_id, position)
            except BaseException:
                await engine.journal.release(lease)
                raise
            await engine.journal.release(lease)  # it moved on since it was read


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
    state = State.of(events := await engine.journal.read(run_id))
    check_owner(state.started, resource_id)
    if ev.CHILD_MARK in run_id:
        raise UsageError(f"{run_id} is a part of run {ev.root_id(run_id)}; use that id")
    return state, events
