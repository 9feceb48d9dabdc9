"""Keeps some runs in flight, subjects their workers to one fault after another, and checks the runs after each."""

import asyncio
import gc
import hashlib
import json
import logging
import math
import random
import signal
import sys
import time
from collections import Counter
from typing import Any

from benchmarks.crash import ledger
from benchmarks.crash.checks import Tree, Trial, decide, read_tree
from benchmarks.crash.worker import Worker, warm_up
from sgr_core import Config, Runtime
from sgr_core import events as ev
from sgr_core.runtime.fork import step_count
from sgr_core.state import State
from tests.cluster.services import Postgres

RUNS_IN_FLIGHT = 2
MAX_EVENTS = 10  # a fault comes after a random number of new events, up to this, and a random pause
MAX_PAUSE = 0.004
FORK_CHANCE = 0.3


class Benchmark:
    """A fault is one signal to a worker, or one crash of Postgres. It counts if the worker had a run in progress."""

    def __init__(self, config: Config, chance: random.Random, postgres: Postgres | None = None) -> None:
        self._runtime, self._chance, self._postgres = Runtime(config), chance, postgres
        self._trials: list[Trial] = []
        self._ended: dict[str, str] = {}  # a digest of each run that is over
        self._exited_in_peace: set[int] = set()
        self.faults, self.figures, self.violations = Counter[str](), Counter[str](), Counter[str]()

    def run(self, wanted: int, fail_fast: bool = False, minutes: float = math.inf) -> None:
        deadline = time.monotonic() + 60 * minutes
        logging.getLogger("sgr_core").setLevel(logging.ERROR)  # it warns of each takeover inside a tool
        asyncio.run(warm_up(self._runtime))
        gc.freeze()  # so that a worker does not copy the whole heap by collecting it
        weights = {self._kill: 50, self._terminate: 30, self._freeze: 20}
        if self._postgres:
            weights[self._crash_postgres] = 15
        reported = 0
        while self._trials or self.faults.total() < wanted:
            if time.monotonic() > deadline:
                wanted = self.faults.total()
            if self.faults.total() < wanted:
                while len(self._trials) < RUNS_IN_FLIGHT:
                    self._add(self._chance.choices(["boss", "flow", "stopper"], [3, 2, 3])[0])
                self._chance.choices(list(weights), list(weights.values()))[0]()
            else:
                self._join(Worker(self._runtime, self._trials))
            asyncio.run(self._inspect())
            if self.violations and (fail_fast or self.violations["a worker failed"] > 10):
                return
            if self.faults.total() >= reported + 100:
                reported = self.faults.total()
                print(json.dumps(self.report()), file=sys.stderr, flush=True)
        asyncio.run(self._read_all_again())

    def report(self) -> dict[str, Any]:
        figures = dict(sorted(self.figures.items()))
        return {
            "faults": self.faults.total(),
            "by kind": self.faults,
            **figures,
            "violations": self.violations,
        }

    def _add(self, name: str, fork_of: tuple[str, int] | None = None) -> None:
        self.figures["runs"] += 1
        self._trials.append(Trial(f"{name}-{self.figures['runs']}", name, fork_of))

    def _busy_worker(self, **options: Any) -> Worker:
        """Start a worker, and return at a random moment of its work."""
        worker = Worker(self._runtime, self._trials, **options)
        self._let_work(worker)
        return worker

    def _let_work(self, worker: Worker, **options: Any) -> None:
        events = self._chance.randint(0, MAX_EVENTS)
        worker.wait_for_events(events, **options)
        time.sleep(self._chance.uniform(0, MAX_PAUSE if events else 10 * MAX_PAUSE))  # 0: while it starts

    def _count(self, kind: str, worker: Worker) -> None:
        if interrupted := worker.runs_in_progress:
            self.faults[kind] += 1
            self.figures["runs in progress at a fault"] += interrupted
        else:
            self.figures["faults that hit no run, and are not counted"] += 1

    def _join(self, worker: Worker) -> None:
        if problem := worker.join():
            self.violations[problem] += 1

    def _kill(self) -> None:
        worker = self._busy_worker()
        worker.send(signal.SIGKILL)
        self._join(worker)
        self._count("SIGKILL", worker)

    def _terminate(self) -> None:
        worker = self._busy_worker(drain_seconds=self._chance.choice([0, 0.01, 0.05]))
        worker.send(signal.SIGTERM)
        self._count("SIGTERM", worker)
        self._join(worker)
        self._exited_in_peace = {worker.pid}

    def _freeze(self) -> None:
        """A second worker takes the runs of a frozen one, which then wakes up and goes on where it was."""
        frozen = self._busy_worker()
        frozen.send(signal.SIGSTOP)
        self._count("freeze", frozen)
        successor = Worker(self._runtime, self._trials, take_over=True)
        self._let_work(successor, timeout=0.5)  # the frozen one may hold the journal's write lock
        self.figures["freezes with a takeover before the thaw"] += bool(
            frozen.runs_in_progress and successor.runs_in_progress
        )
        frozen.send(signal.SIGCONT)
        self._end_both(frozen, successor)

    def _crash_postgres(self) -> None:
        """After the restart, a second worker finds the runs ownerless, while the first may still be inside a tool."""
        first = self._busy_worker()
        first.send(signal.SIGUSR1)
        self._postgres.stop()
        self._count("Postgres crash", first)
        self._postgres.start()
        second = Worker(self._runtime, self._trials)
        self._let_work(second, timeout=0.5)
        first.send(signal.SIGUSR2)
        self._end_both(first, second)

    def _end_both(self, old: Worker, new: Worker) -> None:
        """Let both work side by side for a while, and kill them. Those kills are not counted."""
        old.wait_for_events(2, timeout=0.03)
        self._let_work(new, timeout=0.1)
        for worker in (old, new):
            worker.send(signal.SIGKILL)
            self._join(worker)

    async def _inspect(self) -> None:
        async with self._runtime as runtime:
            for trial in list(self._trials):
                await trial.inspect(runtime, self._exited_in_peace)
                if trial.violations or trial.is_over:
                    self._retire(trial)
                for item in decide(trial, lambda: self._chance.random() < 0.7):
                    self.figures["calls in doubt" if item.kind == "in_doubt" else "approvals"] += 1
        self._exited_in_peace = set()

    def _retire(self, trial: Trial) -> None:
        self._trials.remove(trial)
        self._ended[trial.run_id] = _digest(trial.tree)
        self.violations.update(trial.violations)
        if trial.violations:
            _explain(trial)
            return
        events = [event for events in trial.tree.values() for event in events]
        self.figures["events"] += len(events)
        self.figures["forks"] += bool(trial.fork_of)
        self.figures["runs ended by a Stop"] += ledger.has(trial.run_id, "stopped")
        self.figures["answers of recover"] += sum(e.kind == "recover" for e in ledger.read(trial.run_id))
        self.figures["pauses at the limit of restarts"] += sum(
            isinstance(event, ev.RunFailed) and not event.final for event in events
        )
        if trial.name != "stopper" and not trial.fork_of and self._chance.random() < FORK_CHANCE:
            steps = step_count(State.of(trial.tree[trial.run_id]))
            self._add(trial.name, (trial.run_id, self._chance.randint(0, steps - 1)))

    async def _read_all_again(self) -> None:
        async with self._runtime as runtime:
            for run_id, digest in self._ended.items():
                if _digest(await read_tree(runtime, run_id)) != digest:
                    self.violations["a run changed after its end"] += 1


def _digest(tree: Tree) -> str:
    return hashlib.sha256(
        "".join(ev.encode(e) for events in tree.values() for e in events).encode()
    ).hexdigest()


def _explain(trial: Trial) -> None:
    lines = [f"{trial.run_id}: {'; '.join(trial.violations)}"]
    for run_id, events in trial.tree.items():
        lines += [f"  {run_id} {event.seq} {ev.encode(event)[:300]}" for event in events]
    lines += [f"  {entry.pid} {entry.kind} {entry.label}" for entry in ledger.read(trial.run_id)]
    print("\n".join(lines), file=sys.stderr, flush=True)
