"""A process that executes some runs until they stop, and the handle by which the benchmark follows and signals it."""

import asyncio
import contextlib
import mmap
import os
import select
import signal
from collections.abc import Sequence

from benchmarks.crash import ledger, workload
from benchmarks.crash.checks import Trial, decide, seen_label
from sgr_core import Conflict, NotFound, RunHandle, Runtime
from sgr_core import events as ev
from sgr_core.runtime import Supervisor

PATIENCE = 120  # seconds without any progress, after which a worker counts as hung
_SIGNALS = [signal.SIGTERM, signal.SIGUSR1, signal.SIGUSR2]


class Worker:
    """SIGTERM drains it as it does `sgr serve`. SIGUSR1 makes its `ship` hang, and SIGUSR2 ends that."""

    def __init__(
        self, runtime: Runtime, trials: Sequence[Trial], drain_seconds: float = 0, take_over: bool = False
    ) -> None:
        self._runtime, self._drain_seconds, self._take_over = runtime, drain_seconds, take_over
        self._in_progress = mmap.mmap(-1, 1)  # shared with the process
        self._progress, self._report = os.pipe()
        signal.pthread_sigmask(signal.SIG_BLOCK, _SIGNALS)  # until the process has its handlers
        self.pid = workload.forked(lambda: asyncio.run(self._work(trials)))
        signal.pthread_sigmask(signal.SIG_UNBLOCK, _SIGNALS)
        os.close(self._report)

    @property
    def runs_in_progress(self) -> int:
        """How many runs it has started or resumed, and not yet seen to end or wait."""
        return self._in_progress[0]

    def wait_for_events(self, count: int, timeout: float = PATIENCE) -> bool:
        """Wait until it has seen so many more new events, or has exited. Return False after `timeout` without one."""
        while count > 0:
            if not select.select([self._progress], [], [], timeout)[0]:
                return False
            count -= len(os.read(self._progress, count)) or count
        return True

    def send(self, number: int) -> None:
        os.kill(self.pid, number)

    def join(self) -> str | None:
        """Wait for it to exit, and return what went wrong, if anything did."""
        if is_hung := not self.wait_for_events(1 << 16):
            self.send(signal.SIGKILL)
        code = os.waitstatus_to_exitcode(os.waitpid(self.pid, 0)[1])
        os.close(self._progress)
        if is_hung:
            return "a worker hung"
        return None if code in (0, -signal.SIGKILL) else "a worker failed"

    async def _work(self, trials: Sequence[Trial]) -> None:
        loop, terminated = asyncio.get_running_loop(), asyncio.Event()
        loop.add_signal_handler(signal.SIGTERM, terminated.set)
        loop.add_signal_handler(signal.SIGUSR1, workload.service_is_up.clear)
        loop.add_signal_handler(signal.SIGUSR2, workload.service_is_up.set)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, _SIGNALS)
        async with self._runtime as runtime:
            following = asyncio.gather(*(self._follow(runtime, trial) for trial in trials))
            waiting = asyncio.create_task(terminated.wait())
            await asyncio.wait([following, waiting], return_when=asyncio.FIRST_COMPLETED)
            if following.done():
                following.result()
            else:
                await Supervisor(runtime).drain(self._drain_seconds, lambda: False, lambda: False)
        os._exit(0)

    async def _follow(self, runtime: Runtime, trial: Trial) -> None:
        try:
            handle = await begin(runtime, trial, self._take_over)
        except Conflict:  # the other worker was quicker
            return
        self._in_progress[0] += 1
        async for event in handle.events(deltas=False):
            if event.run_id == trial.run_id and isinstance(event, ev.RunStopped):
                self._in_progress[0] -= 1
            ledger.note(trial.run_id, "seen", seen_label(event))
            if event.seq > len(trial.tree.get(event.run_id, ())):
                os.write(self._report, b".")


async def begin(runtime: Runtime, trial: Trial, take_over: bool = False) -> RunHandle:
    """Start the trial's run, or go on with it: by a resume, or by the same request again."""
    run_id, context = trial.run_id, {"run": trial.run_id}
    if take_over or trial.fork_of:
        with contextlib.suppress(NotFound):
            return await runtime.start_resume(run_id, take_over=take_over, **trial.decisions)
    if trial.fork_of:
        return await runtime.start_fork(*trial.fork_of, new_run_id=run_id, context=context)
    options = {"run_id": run_id, "context": context, **trial.decisions}
    if trial.name == "flow":
        return await runtime.start_workflow(trial.name, trial.prompt, **options)
    return await runtime.start(trial.name, trial.prompt, thread_id="talk", **options)


async def finish(runtime: Runtime, trial: Trial) -> None:
    """Bring a run to its end in this process, with a person who agrees to everything."""
    while not trial.is_over:
        decide(trial, lambda: True)
        await (await begin(runtime, trial)).result()
        await trial.inspect(runtime)


async def warm_up(runtime: Runtime) -> None:
    """Import and build everything once, so that each worker starts with it."""
    async with runtime:
        for name in workload.EFFECTS:
            await finish(runtime, Trial(f"warm-{name}", name))
            await runtime.delete(f"warm-{name}")
