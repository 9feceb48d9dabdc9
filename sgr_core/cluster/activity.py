"""Executes one segment of a run on a worker: claims the run, restores it, and publishes its events."""

import asyncio
import contextlib
import logging
import threading
import time

from sgr_core import events as ev
from sgr_core.cluster.notify import Notice, Notifier
from sgr_core.errors import JournalError, SgrError, describe
from sgr_core.journal import Lease
from sgr_core.runtime.engine import Engine
from sgr_core.runtime.live_run import LiveRun
from sgr_core.state import State

_POLL_SECONDS = 0.2
logger = logging.getLogger("sgr_core.cluster")


class SegmentRunner:
    """Executes the segment of `run_id` that follows its first `stops` stops."""

    def __init__(self, engine: Engine, notifier: Notifier, run_id: str, stops: int, is_retry: bool) -> None:
        self._engine, self._notifier, self._journal = engine, notifier, engine.journal
        self.run_id, self._stops, self._is_retry = run_id, stops, is_retry
        self._run: LiveRun | None = None
        self._leaving = threading.Event()

    def leave(self) -> None:
        """Let the calls in progress finish, and start no other. Any thread may call this."""
        self._leaving.set()
        if self._run:
            self._run.leaving = True

    async def report_alive(self) -> None:
        """Tell the run's next worker that this one is not frozen, and will release the run soon."""
        if self._run:
            update = "UPDATE runs SET offered = ? WHERE num = ? AND epoch = ? RETURNING 1"
            lease = self._run.lease
            with contextlib.suppress(JournalError):
                await self._journal.select(update, time.time(), lease.num, lease.epoch, writing=True)

    async def execute(self) -> bool:
        """Execute the segment, and return whether it is over. If it is not, Temporal assigns it again."""
        if not (lease := await self._claim()):
            return not self._leaving.is_set()
        try:
            self._run = run = await self._restore(lease)
        except BaseException:
            await self._journal.release(lease)
            raise
        if run:
            run.leaving = self._leaving.is_set()
            return await self._execute_and_publish(run)
        self._notifier.send(Notice(self.run_id), urgent=True)
        return True

    async def _claim(self) -> Lease | None:
        """Claim the run, and return None if the segment is over or this worker is stopping.

        A dead worker loses the run at once. One that is still connected loses it once it stops reporting that
        it is alive.
        """
        # Counted in tries, not by the clock: this worker may itself be frozen meanwhile.
        grace_seconds = self._engine.builder.config.cluster.heartbeat_timeout * 2 / 3
        tries = max_tries = int(grace_seconds / _POLL_SECONDS)
        select, last_reported_at = "SELECT offered FROM runs WHERE id = ? AND halts = ?", None
        while not self._leaving.is_set():
            if lease := await self._journal.claim(self.run_id, force=tries <= 0, halts=self._stops):
                return lease
            if not (reported_at := await self._journal.select(select, self.run_id, self._stops)):
                break
            tries = tries - 1 if reported_at == last_reported_at else max_tries
            last_reported_at = reported_at
            await asyncio.sleep(_POLL_SECONDS)
        return None

    async def _restore(self, lease: Lease) -> LiveRun | None:
        """Rebuild the run. If this worker lacks a key or some code, fail the run and return None."""
        state = State.of(events := await self._journal.read(self.run_id))
        try:
            built = await self._engine.builder.restore(state.started, agent=state.agent)
            run = self._engine.live_run(built, events, lease)
        except Exception as error:
            reason = f"a worker cannot execute it: {describe(error)}"
            logger.warning("run %s failed, because %s", self.run_id, reason)
            failed = ev.RunFailed(seq=len(events) + 1, at=time.time(), error=reason, usage=state.usage)
            await self._journal.append(lease, [failed])
            return None
        return run

    async def _execute_and_publish(self, run: LiveRun) -> bool:
        """Notify other machines of the run's events while it executes, and return whether it stopped."""
        stored = {run.id: len(run.events)}
        if self._is_retry or time.time() - run.state.last.at > 1:  # time in the queue is not the run's
            await run.record_resume()
        await self._engine.dispatch(run, here=True)
        with contextlib.suppress(SgrError):  # the engine has logged it
            async for event in run.read(stored[run.id], deltas=True):
                if isinstance(event, ev.Delta):
                    self._notifier.send(Notice(event.run_id, stored.get(event.run_id, 0), event))
                if not event.seq:
                    continue
                stored[event.run_id] = event.seq
                is_over = event.run_id == run.id and isinstance(event, ev.RunStopped)
                self._notifier.send(Notice(event.run_id, event.seq), urgent=is_over)
                if is_over:
                    logger.info("run %s: %s", run.id, ev.status_after(event))
                    return True
        logger.info("run %s: released", run.id)
        return False
