"""A worker's side of one stretch of a run: taking it, driving it, and letting it go."""

import asyncio
import contextlib
import logging
import threading
import time

from sgr_core import events as ev
from sgr_core.cluster.notify import News, Notifier
from sgr_core.errors import JournalError, SgrError, describe
from sgr_core.journal import Lease
from sgr_core.runtime.engine import Engine
from sgr_core.runtime.live_run import LiveRun
from sgr_core.state import State

_POLL_SECONDS = 0.2
logger = logging.getLogger("sgr_core.cluster")


class SegmentRunner:
    def __init__(self, engine: Engine, notifier: Notifier, run_id: str, halts: int, is_retry: bool) -> None:
        self._engine, self._notifier, self._journal = engine, notifier, engine.journal
        self.run_id, self._halts, self._is_retry = run_id, halts, is_retry
        self._run: LiveRun | None = None
        self._leaving = threading.Event()

    def leave(self) -> None:
        """From any thread: let the calls under way finish, and start no other."""
        self._leaving.set()
        if self._run:
            self._run.leaving = True

    async def show_life(self) -> None:
        """Tells a successor that this worker is not frozen, and is about to let go."""
        if self._run:
            update = "UPDATE runs SET offered = ? WHERE num = ? AND epoch = ? RETURNING 1"
            lease = self._run.lease
            with contextlib.suppress(JournalError):
                await self._journal.select(update, time.time(), lease.num, lease.epoch, writing=True)

    async def drive(self) -> bool:
        """Whether the stretch is over. If not, Temporal is to give it to a worker again."""
        if not (lease := await self._take()):
            return not self._leaving.is_set()
        try:
            self._run = run = await self._restore(lease)
        except BaseException:
            await self._journal.release(lease)
            raise
        if run:
            run.leaving = self._leaving.is_set()
            return await self._relayed(run)
        self._notifier.send(News(self.run_id), urgent=True)
        return True

    async def _take(self) -> Lease | None:
        """A dead owner loses the run at once. One that is still connected gets a moment to let go."""
        # Counted in tries, not by the clock: this worker may itself be frozen meanwhile.
        patience = tries = int(self._engine.builder.config.cluster.heartbeat_timeout * 2 / 3 / _POLL_SECONDS)
        select, before = "SELECT offered FROM runs WHERE id = ? AND halts = ?", None
        while not self._leaving.is_set():
            if lease := await self._journal.claim(self.run_id, force=tries <= 0, halts=self._halts):
                return lease
            if not (sign := await self._journal.select(select, self.run_id, self._halts)):
                break
            tries, before = tries - 1 if sign == before else patience, sign
            await asyncio.sleep(_POLL_SECONDS)
        return None

    async def _restore(self, lease: Lease) -> LiveRun | None:
        """If this worker lacks a key or some code, the run fails with that reason, and can be resumed."""
        state = State.of(events := await self._journal.read(self.run_id))
        try:
            built = await self._engine.builder.restore(state.started, agent=state.agent)
            run = self._engine.live_run(built, events, lease)
        except Exception as error:
            reason = f"a worker cannot drive it: {describe(error)}"
            logger.warning("run %s failed, because %s", self.run_id, reason)
            failed = ev.RunFailed(seq=len(events) + 1, at=time.time(), error=reason, usage=state.usage)
            await self._journal.append(lease, [failed])
            return None
        return run

    async def _relayed(self, run: LiveRun) -> bool:
        stored = {run.id: len(run.events)}
        if self._is_retry or time.time() - run.state.last.at > 1:  # time in the queue is not the run's
            run.record(ev.RunResumed())
        await self._engine.dispatch(run, here=True)
        with contextlib.suppress(SgrError):  # the engine has logged it
            async for event in run.read(stored[run.id], deltas=True):
                if isinstance(event, ev.Delta):
                    self._notifier.send(News(event.run_id, stored.get(event.run_id, 0), event))
                if not event.seq:
                    continue
                stored[event.run_id], is_over = (
                    event.seq,
                    event.run_id == run.id and isinstance(event, ev.RunStopped),
                )
                self._notifier.send(News(event.run_id, event.seq), urgent=is_over)
                if is_over:
                    logger.info("run %s: %s", run.id, ev.status_after(event))
                    return True
        logger.info("run %s: let go", run.id)
        return False
