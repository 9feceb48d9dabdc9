"""A worker executes the runs that Temporal assigns to it, and submits any that Temporal was never told of."""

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
_HEARTBEAT_SECONDS = 0.5
_UNKNOWN_SCHEDULE_ATTEMPTS = 20  # while workers are being replaced, only the new ones know a new schedule
# Runs that have been without a live worker for 5 s. Each goes to one worker, and again after a minute.
_ORPHANS = """UPDATE runs SET offered = ? WHERE num IN (
                 SELECT num FROM runs WHERE root_id IS NULL AND status = 'running'
                 AND updated < ? AND offered < greatest(updated, ?)
                 AND NOT coalesce(owner = ? OR is_alive(owner), false) LIMIT 100 FOR UPDATE SKIP LOCKED
             ) RETURNING id, halts"""
logger = logging.getLogger("sgr_core.cluster")


class Worker:
    """Executes a cluster's runs.

    Temporal's client has an event loop of its own, so heartbeats go on while a tool blocks that of the runs.

    Args:
        config: The project, with `storage.url` and `cluster.temporal`.
        memory: A store for threads, if it is not the journal.
    """

    def __init__(self, config: Config, *, memory: Memory | None = None) -> None:
        self._config, self._memory = config, memory
        self._journal, self._settings = journal_of(config), config.cluster
        self._runners: set[SegmentRunner] = set()
        self._stopping = False
        # Runs that a schedule starts or a deadline resumes go through Temporal, like anyone else's.
        self._submitter = Runtime(config, memory=memory)
        self.metrics = Metrics()

    async def serve(self, stop: asyncio.Event, on_ready: Callable[[], object] = lambda: None) -> None:
        """Execute runs, and at the end hand them over to other workers.

        Args:
            stop: Set it to stop the worker.
            on_ready: Called once the worker is connected and takes runs.
        """
        self._loop, self._engine = (
            asyncio.get_running_loop(),
            Engine(AgentBuilder(self._config), self._journal, self._memory),
        )
        self._engine.metrics = self.metrics
        self._notifier = Notifier(self._journal)
        self._engine.spawn(self._notifier.serve(), is_work=False)
        deadlines = self._engine.spawn(keep_deadlines(self._journal, self._submitter), is_work=False)
        polling = asyncio.ensure_future(in_thread(asyncio.run, self._poll(on_ready)))
        stopped = asyncio.ensure_future(stop.wait())
        try:
            await asyncio.wait([polling, stopped], return_when=asyncio.FIRST_COMPLETED)
        finally:
            self._stopping = True
            stopped.cancel()
            deadlines.cancel()
            for runner in list(self._runners):
                runner.leave()
            if self._runners:
                logger.info("stopping; %d runs first finish the calls in progress", len(self._runners))
            await self._engine.aclose(self._settings.drain_seconds)
            await asyncio.wait([polling], timeout=5)  # Temporal may be down
            await self._submitter.aclose()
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
            activities=[self._run_segment, self._tick],
            max_concurrent_activities=settings.concurrency,
            # Each open poll of a frozen worker swallows one task, until that times out.
            workflow_task_poller_behavior=temporal_worker.PollerBehaviorSimpleMaximum(1),
            activity_task_poller_behavior=temporal_worker.PollerBehaviorSimpleMaximum(1),
            max_cached_workflows=0,  # so that no workflow sticks to a worker that may die
            max_heartbeat_throttle_interval=timedelta(seconds=settings.heartbeat_timeout / 4),
            graceful_shutdown_timeout=timedelta(days=1),  # `serve` enforces `drain_seconds`
        )
        running, sweeping = (
            asyncio.create_task(worker.run()),
            asyncio.create_task(self._submit_orphans(client)),
        )
        scheduling = asyncio.create_task(keep_schedules(client, self._journal, self._config))
        await asyncio.wait([running], timeout=_HEARTBEAT_SECONDS)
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
            raise temporal.connection_error(settings, error) from None

    @activity.defn(name=temporal.RUN_ACTIVITY)
    async def _run_segment(self, run_id: str, stops: int) -> None:
        runner = SegmentRunner(
            self._engine, self._notifier, run_id, stops, is_retry=activity.info().attempt > 1
        )
        self._runners.add(runner)
        if self._stopping:
            runner.leave()
        executing = asyncio.wrap_future(
            asyncio.run_coroutine_threadsafe(self._execute_or_log(runner), self._loop)
        )
        while not executing.done():
            try:
                await asyncio.wait([executing], timeout=_HEARTBEAT_SECONDS)
                if activity.is_cancelled():
                    await runner.report_alive()
                elif not executing.done():
                    activity.heartbeat()
            except asyncio.CancelledError:  # Temporal has reassigned it, perhaps after an outage
                if not activity.is_cancelled():
                    raise
                runner.leave()
        self._runners.discard(runner)
        if executing.cancelled() or not executing.result():
            raise ApplicationError("the worker released the run", category=ApplicationErrorCategory.BENIGN)

    async def _execute_or_log(self, runner: SegmentRunner) -> bool:
        """Return whether the segment is over. Errors are only logged, since nothing but ids may enter Temporal."""
        try:
            return await self._engine.spawn(runner.execute())
        except NotFound:
            return True  # it was pruned
        except Exception as error:
            if not self._stopping:
                logger.warning("run %s will be tried again: %s", runner.run_id, describe(error))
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
        raise ApplicationError("the worker did not handle the tick", category=ApplicationErrorCategory.BENIGN)

    async def _start_scheduled(self, name: str, temporal_time: float) -> bool:
        """Handle a schedule's tick, and return False if Temporal should try it again."""
        try:
            if (schedule := self._config.schedules[name].resolved()).enabled and not self._stopping:
                await Scheduler(Supervisor(self._submitter), schedule).tick(max(temporal_time, time.time()))
        except Exception as error:
            logger.warning("schedule %s will be tried again: %s", name, describe(error))
            return False
        return not self._stopping

    async def _submit_orphans(self, client: Client) -> None:
        """Submit orphaned runs. The process that stored one may have died, or failed to reach Temporal."""
        journal, orphans = self._journal, list[tuple[str, int]]()
        while True:
            with contextlib.suppress(SgrError):  # an outage, which the runs and Temporal's client report
                now, this_worker = time.time(), journal.database.owner
                orphans = orphans or await journal.select(
                    _ORPHANS, now, now - 5, now - 60, this_worker, writing=True
                )
                if orphans:
                    await asyncio.gather(
                        *(temporal.submit(client, self._settings, *orphan) for orphan in orphans)
                    )
                    orphans = []
                    continue
            await asyncio.sleep(SWEEP_SECONDS)
