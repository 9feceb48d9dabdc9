"""What the package's own programs need of a runtime beyond its public methods."""

import asyncio
import contextlib
import logging
import time
from collections.abc import Callable, Collection, Iterable

from sgr_core import events as ev
from sgr_core.builder.agent import Runnable
from sgr_core.config import Config
from sgr_core.errors import JournalError, NotFound, describe
from sgr_core.journal import RunInfo
from sgr_core.llm.models import Models
from sgr_core.runtime.engine import Engine
from sgr_core.runtime.runtime import Runtime
from sgr_core.state import RunResult, State

SWEEP_SECONDS = 5
_PAGE = 500
_CLOSING_SHARE = 0.4  # the last part of a drain, in which no call starts, so that few are left in doubt
logger = logging.getLogger("sgr_core.server")


class Supervisor:
    """Queries a runtime's journal and definitions, reloads and drains it, and resumes its abandoned runs."""

    def __init__(self, runtime: Runtime) -> None:
        self.runtime, self.journal, self.builder = runtime, runtime._journal, runtime._builder
        self._drained: Engine | None = None

    @property
    def engine(self) -> Engine:
        """The engine of the running event loop. Once it is drained it stays closed, until `reopen`."""
        return self._drained or self.runtime._engine()

    @property
    def models(self) -> Models:
        return self.engine.models

    @property
    def is_draining(self) -> bool:
        return self._drained is not None

    @property
    def is_closed(self) -> bool:
        return self.engine.closed

    def reopen(self) -> None:
        self._drained = None

    def reconfigure(self, config: Config) -> None:
        """Use another config for the runs that start from now on."""
        self.builder.config = config

    def running(self) -> Collection[str]:
        """Return the ids of the runs that this process executes, or reads while a cluster's workers do."""
        return self.engine.dispatcher.subscribed if self.engine.dispatcher else self.engine.active

    async def still_running(self, run_ids: set[str]) -> set[str]:
        """Return those of the `run_ids` that this process or a cluster is executing."""
        if self.engine.dispatcher:
            select = "SELECT id FROM runs WHERE id = ANY(?) AND status = 'running'"
            return {run_id for (run_id,) in await self.journal.select(select, list(run_ids))}
        active = self.engine.active
        return {run_id for run_id in run_ids & active.keys() if active[run_id][0].state.status == "running"}

    async def usage(self, state: State) -> ev.Usage:
        """Return a run's usage so far, with that of its unfinished children, whichever process executes them."""
        if isinstance(state.last, ev.RunStopped):
            return state.last.usage
        usage = state.usage
        for call_id in state.in_flight:
            if child_id := state.starts[call_id].child_id:
                with contextlib.suppress(NotFound):  # it is about to start
                    usage += await self.usage(State.of(await self.journal.read(child_id)))
        return usage

    async def result(self, state: State) -> RunResult:
        return state.result().model_copy(update={"usage": await self.usage(state)})

    async def update_running(self, runs: Iterable[RunInfo]) -> None:
        """Bring the figures of running runs up to date. The journal's lists have those of a run's last stop."""
        for info in (info for info in runs if info.status == "running"):
            if active := self.engine.active.get(info.run_id):
                state, usage = active[0].state, active[0].usage()
            else:
                try:
                    state = State.of(await self.journal.read(info.run_id))
                except NotFound:
                    continue
                usage = await self.usage(state)
            info.tokens, info.cost, info.seconds = usage.total_tokens, usage.cost, state.seconds
            info.estimated, info.unpriced = usage.estimated, usage.unpriced

    async def is_abandoned(self, run_id: str) -> bool:
        """Tell whether a run that is stored as running has no process, and no cluster to find it one."""
        if self.engine.dispatcher or run_id in self.engine.active or await self.journal.is_owned(run_id):
            return False
        return bool(await self.journal.runs(1, id=run_id, status="running"))  # it may have just stopped

    async def definition_of(self, run_id: str) -> tuple[ev.RunStarted, Runnable]:
        """Return a run's first event and what it runs, for a reader. It needs no key."""
        if run_id in self.engine.active:
            return (run := self.engine.active[run_id][0]).state.started, run.built
        started = await self.journal.started(run_id)
        return started, self.builder.build(await self.builder.stored_spec(started))

    async def keep_resuming(self, entry_point: str) -> None:
        """Resume an entry point's abandoned runs, now and from then on: an earlier server may still be draining."""
        engine = self.engine
        reported: dict[str, str] = {}  # the last error of each run, so that it is logged once
        while not engine.closed and engine.dispatcher is None:
            with contextlib.suppress(JournalError):  # requests report that; the next sweep tries again
                before = None
                while page := await self.journal.runs(_PAGE, before, status="running", door=entry_point):
                    before = page[-1].num
                    for info in page:
                        await self._resume_if_abandoned(info.run_id, reported)
            await asyncio.sleep(SWEEP_SECONDS)

    async def _resume_if_abandoned(self, run_id: str, reported: dict[str, str]) -> None:
        if await self.is_abandoned(run_id):
            try:
                await self.runtime.start_resume(run_id)
                logger.info("resumed run %s", run_id)
            except Exception as error:
                if reported.get(run_id) != (why := describe(error)):
                    logger.error("cannot resume run %s: %s", run_id, why)
                reported[run_id] = why

    async def drain(self, timeout: float, hurry: Callable[[], bool], is_busy: Callable[[], bool]) -> None:
        """Give the runs `timeout` seconds to stop, and leave the rest ready to be resumed.

        `hurry` cuts the wait short, and `is_busy` tells of further work to wait for.
        """

        async def settle(seconds: float) -> None:
            deadline = time.monotonic() + seconds
            while (self.running() or is_busy()) and time.monotonic() < deadline and not hurry():
                await asyncio.sleep(0.02)

        engine = self._drained = self.engine
        engine.draining = True
        if engine.active and not hurry():
            logger.info("stopping; %d runs get up to %g s", len(engine.active), timeout)
        await settle(timeout * (1 - _CLOSING_SHARE))
        for run, _ in engine.active.values():
            run.leaving = True
        if engine.active:
            logger.info("no further call starts; %d unfinished runs are saved", len(engine.active))
        await settle(timeout * _CLOSING_SHARE)
        await engine.aclose()
