"""A worker: it drives the runs that Temporal gives it, and offers Temporal those that nobody did."""

import asyncio
import contextlib
import importlib
import logging
import time
from collections.abc import Callable
from datetime import timedelta

from temporalio import activity
from temporalio import worker as temporal_worker
from temporalio.client import Client
from temporalio.exceptions import ApplicationError, ApplicationErrorCategory

from sgr_core._concurrency import in_thread
from sgr_core.background.deadlines import keep_deadlines
from sgr_core.background.schedules import Scheduler
from sgr_core.builder.builder import AgentBuilder
from sgr_core.cluster import temporal
from sgr_core.cluster.activity import SegmentRunner
from sgr_core.cluster.notify import Notifier
from sgr_core.cluster.schedules import keep_schedules
from sgr_core.config import Config
from sgr_core.errors import NotFound, SgrError, describe
from sgr_core.loop.thread_history import Memory
from sgr_core.runtime import Runtime, Supervisor, journal_of
from sgr_core.runtime.engine import Engine
from sgr_core.tracing.metrics import Metrics

SWEEP_SECONDS = 2
_BEAT_SECONDS = 0.5
_UNKNOWN_SCHEDULE_ATTEMPTS = 20  # while workers are being replaced, only the new ones know a new schedule
# Runs that have been without a living owner for 5 s. Each goes to one worker, and again after a minute.
_STRAYS = """UPDATE runs SET offered = ? WHERE num IN (
                 SELECT num FROM runs WHERE root_id IS NULL AND status = 'running'
                 AND updated < ? AND offered < greatest(updated, ?)
                 AND NOT coalesce(owner = ? OR is_alive(owner), false) LIMIT 100 FOR UPDATE SKIP LOCKED
             ) RETURNING id, halts"""
logger = logging.getLogger("sgr_core.cluster")


class Worker:
    """Temporal has an event loop of its own here, so heartbeats go on while a tool blocks that of the runs."""

    def __init__(self, config: Config, *, memory: Memory | None = None) -> None:
        self._config, self._memory = config, memory
        self._journal, self._settings = journal_of(config), config.cluster
        self._drivers: set[SegmentRunner] = set()
        self._stopping = False
        # Runs that a schedule starts or a deadline resumes go through Temporal, like anyone else's.
        self._front = Runtime(config, memory=memory)
        self.metrics = Metrics()

    async def serve(self, stop: asyncio.Event, on_ready: Callable[[], object] = lambda: None) -> None:
        """Drive runs until `stop` is set, then hand them over."""
        self._loop, self._engine = (
            asyncio.get_running_loop(),
            Engine(AgentBuilder(self._config), self._journal, self._memory),
        )
        self._engine.metrics = self.metrics
        self._notifier = Notifier(self._journal)
        self._engine.spawn(self._notifier.serve(), is_work=False)
        deadlines = self._engine.spawn(keep_deadlines(self._journal, self._front), is_work=False)
        polling = asyncio.ensure_future(in_thread(asyncio.run, self._poll(on_ready)))
        stopped = asyncio.ensure_future(stop.wait())
        try:
            await asyncio.wait([polling, stopped], return_when=asyncio.FIRST_COMPLETED)
        finally:
            self._stopping = True
            stopped.cancel()
            deadlines.cancel()
            for driver in list(self._drivers):
                driver.leave()
            if self._drivers:
                logger.info("stopping; %d runs first finish the calls under way", len(self._drivers))
            await self._engine.aclose(self._settings.drain_seconds)
            await asyncio.wait([polling], timeout=5)  # Temporal may be down
            await self._front.aclose()
            self._journal.close()
        if polling.done():
            polling.result()

    async def _poll(self, on_ready: Callable[[], object]) -> None:
        settings = self._settings
        await self._journal.leases()  # a journal that cannot be used is an error now
        client = await temporal.connect(self._config)
        importlib.import_module("openai")  # it is slow, and a run that lost its worker has waited enough
        worker = temporal_worker.Worker(
            client,
            task_queue=settings.queue,
            workflows=[temporal.RunSegment, temporal.ScheduleTick],
            activities=[self._drive, self._tick],
            max_concurrent_activities=settings.concurrency,
            # Each open poll of a frozen worker swallows one task, until that times out.
            workflow_task_poller_behavior=temporal_worker.PollerBehaviorSimpleMaximum(1),
            activity_task_poller_behavior=temporal_worker.PollerBehaviorSimpleMaximum(1),
            max_cached_workflows=0,  # so that no workflow sticks to a worker that may die
            max_heartbeat_throttle_interval=timedelta(seconds=settings.heartbeat_timeout / 4),
            graceful_shutdown_timeout=timedelta(days=1),  # `serve` keeps the time
        )
        running, sweeping = asyncio.create_task(worker.run()), asyncio.create_task(self._sweep(client))
        scheduling = asyncio.create_task(keep_schedules(client, self._journal, self._config))
        await asyncio.wait([running], timeout=_BEAT_SECONDS)
        if not running.done():
            on_ready()
        while not (running.done() or self._stopping):
            await asyncio.wait([running], timeout=0.1)
        sweeping.cancel()
        scheduling.cancel()
        await worker.shutdown()
        try:
            await running
        except RuntimeError as error:
            raise temporal.unusable(settings, error) from None

    @activity.defn(name=temporal.ACTIVITY)
    async def _drive(self, run_id: str, halts: int) -> None:
        driver = SegmentRunner(
            self._engine, self._notifier, run_id, halts, is_retry=activity.info().attempt > 1
        )
        self._drivers.add(driver)
        if self._stopping:
            driver.leave()
        driving = asyncio.wrap_future(asyncio.run_coroutine_threadsafe(self._guarded(driver), self._loop))
        while not driving.done():
            try:
                await asyncio.wait([driving], timeout=_BEAT_SECONDS)
                if activity.is_cancelled():
                    await driver.show_life()
                elif not driving.done():
                    activity.heartbeat()
            except asyncio.CancelledError:  # Temporal has given it to another, perhaps after its own outage
                if not activity.is_cancelled():
                    raise
                driver.leave()
        self._drivers.discard(driver)
        if driving.cancelled() or not driving.result():
            raise ApplicationError("the worker let the run go", category=ApplicationErrorCategory.BENIGN)

    async def _guarded(self, driver: SegmentRunner) -> bool:
        """Errors stay in this process's log, since only ids may enter Temporal."""
        try:
            return await self._engine.spawn(driver.drive())
        except NotFound:
            return True  # it was pruned
        except Exception as error:
            if not self._stopping:
                logger.warning("run %s will be tried again: %s", driver.run_id, describe(error))
            return False

    @activity.defn(name=temporal.TICK_ACTIVITY)
    async def _tick(self, name: str, temporal_time: float) -> None:
        if name in self._config.schedules:
            ticking = asyncio.run_coroutine_threadsafe(self._start_scheduled(name, temporal_time), self._loop)
            if await asyncio.wrap_future(ticking):
                return
        elif activity.info().attempt > _UNKNOWN_SCHEDULE_ATTEMPTS:
            logger.warning("Temporal has the schedule %s, which this worker's config lacks", name)
            return
        raise ApplicationError("the worker let the tick go", category=ApplicationErrorCategory.BENIGN)

    async def _start_scheduled(self, name: str, temporal_time: float) -> bool:
        """Handle a schedule's tick, and return False if Temporal should try it again."""
        try:
            if (schedule := self._config.schedules[name].resolved()).enabled and not self._stopping:
                await Scheduler(Supervisor(self._front), schedule).tick(max(temporal_time, time.time()))
        except Exception as error:
            logger.warning("schedule %s will be tried again: %s", name, describe(error))
            return False
        return not self._stopping

    async def _sweep(self, client: Client) -> None:
        """Whoever stored a start or a decision may have died, or missed Temporal, before offering the run."""
        journal, strays = self._journal, list[tuple[str, int]]()
        while True:
            with contextlib.suppress(SgrError):  # an outage, which the runs and Temporal's client report
                now, me = time.time(), journal.database.owner
                strays = strays or await journal.select(_STRAYS, now, now - 5, now - 60, me, writing=True)
                if strays:
                    await asyncio.gather(
                        *(temporal.offer(client, self._settings, *stray) for stray in strays)
                    )
                    strays = []
                    continue
            await asyncio.sleep(SWEEP_SECONDS)
