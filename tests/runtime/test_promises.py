"""The promises of docs/durability.md hold over any order of starts, crashes, decisions, cancels, forks and deletes.

It uses the crash benchmark's agents and checks: `Trial.inspect` compares a run with a ledger of what really happened.
"""

import asyncio
import itertools
import shutil
import signal
import sys
from collections import Counter

import pytest
from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule, run_state_machine_as_test

from benchmarks.crash import ledger
from benchmarks.crash.checks import Trial, decide
from benchmarks.crash.worker import Worker, begin, finish, warm_up
from benchmarks.crash.workload import configured, model_server
from sgr_core import Conflict, NotFound, Runtime, UsageError
from sgr_core import events as ev
from sgr_core.runtime.fork import step_count
from sgr_core.state import State
from tests.support import stored_bytes

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the crash benchmark needs Linux")
NAMES = st.sampled_from(["boss", "flow", "stopper"])
# Where a kill lands differs from one test run to the next, so a run is picked by a number that is always valid.
PICKS = st.integers(0, 5)
numbers = itertools.count()


def actions(trial):
    return [entry for entry in ledger.read(trial.run_id) if entry.kind in ("effect", "reply")]


class Runs(RuleBasedStateMachine):
    def __init__(self, runtime, reached):
        super().__init__()
        self.runtime, self.reached = runtime, reached
        self.trials, self.deleted = [], []
        self.ends = {}  # by run id: the events and actions of a run that is over

    def do(self, work):
        async def in_runtime():
            async with self.runtime:
                return await work

        return asyncio.run(in_runtime())

    def pick(self, number, condition=lambda trial: True):
        fitting = [trial for trial in self.trials if condition(trial)]
        return fitting[number % len(fitting)] if fitting else None

    def kill_after(self, trials, events):
        worker = Worker(self.runtime, trials)
        assert worker.wait_for_events(events)
        worker.send(signal.SIGKILL)
        assert worker.join() is None
        self.reached["a crash"] += bool(worker.runs_in_progress)

    async def go_on(self, trial, callers=1):
        handles = await asyncio.gather(*(begin(self.runtime, trial) for _ in range(callers)))
        return await asyncio.gather(*(handle.result() for handle in handles))

    @initialize(name=NAMES, events=st.integers(3, 12), is_willing=st.booleans())
    def first(self, name, events, is_willing):
        """Begin with a crash and a decision, which few random orders would reach."""
        self.trials.append(Trial(f"run-{next(numbers)}", "boss"))
        self.do(finish(self.runtime, self.trials[0]))  # so that the thread has a history
        self.start(name, events)
        self.the_promises_hold()
        for _ in range(2):
            self.decide(is_willing, 40)
            self.the_promises_hold()

    @rule(name=NAMES, events=st.integers(1, 40))
    def start(self, name, events):
        self.trials.append(Trial(f"run-{next(numbers)}", name))
        self.kill_after(self.trials[-1:], events)

    @rule(events=st.integers(1, 12))
    def crash(self, events):
        self.kill_after([trial for trial in self.trials if not trial.is_over], events)

    @rule(pick=PICKS)
    def two_callers_resume(self, pick):
        if trial := self.pick(pick):
            first, second = self.do(self.go_on(trial, callers=2))
            assert first == second

    @rule(is_willing=st.booleans(), events=st.integers(1, 40))
    def decide(self, is_willing, events):
        for trial in self.trials:
            self.reached.update(item.kind for item in decide(trial, lambda: is_willing))
        self.crash(events)

    @rule(pick=PICKS)
    def contradict_a_decision(self, pick):
        if trial := self.pick(pick, lambda trial: State.of(trial.tree[trial.run_id]).decisions):
            *_, first = State.of(trial.tree[trial.run_id]).decisions.values()
            with pytest.raises(Conflict):
                late = {first.pending_id: not first.approved}
                self.do(self.runtime.resume(trial.run_id, approvals=late, strict=True))
            self.reached["a late decision"] += 1

    @rule(pick=PICKS)
    def use_an_id_for_other_input(self, pick):
        if trial := self.pick(pick):
            with pytest.raises(Conflict):
                self.do(self.runtime.run("boss", "something else", run_id=trial.run_id))

    @rule(pick=PICKS)
    def cancel(self, pick):
        if trial := self.pick(pick):
            before = ev.status_after(trial.last)
            is_open = before in ("running", "waiting")
            assert self.do(self.runtime.cancel(trial.run_id)).status == ("cancelled" if is_open else before)
            self.reached["a cancel"] += is_open

    @rule(pick=PICKS, step=PICKS, events=st.integers(1, 40))
    def fork(self, pick, step, events):
        if not (source := self.pick(pick, lambda trial: trial.name != "stopper")):
            return
        state = State.of(source.tree[source.run_id])
        fork = Trial(f"run-{next(numbers)}", source.name, (source.run_id, step % (step_count(state) + 1)))
        if source.name == "boss" and state.in_flight and fork.fork_of[1] == step_count(state):
            with pytest.raises(UsageError, match="started and has no result"):
                self.do(begin(self.runtime, fork))
            return
        self.trials.append(fork)
        self.kill_after([fork], events)
        self.reached["a fork"] += 1

    @rule(pick=PICKS)
    def delete(self, pick):
        if not (trial := self.pick(pick)):
            return
        self.do(self.runtime.delete(trial.run_id))
        self.trials.remove(trial)
        self.deleted.append(trial)
        for other in self.trials:  # the one change that stored events may have: it leaves their history
            started = other.tree[other.run_id][0]
            kept = [
                pair
                for pair in zip(started.history_runs, started.history, strict=True)
                if pair[0] != trial.run_id
            ]
            self.reached["a delete from a history"] += len(kept) < len(started.history)
            started.history_runs, started.history = [run for run, _ in kept], [message for _, message in kept]
            self.ends.pop(other.run_id, None)

    @invariant()
    def the_promises_hold(self):
        self.do(self.check())

    async def check(self):
        for trial in self.trials:
            await trial.inspect(self.runtime)
            assert not trial.violations
            if trial.is_over:  # nothing happens any more, and no child is left open
                end = trial.tree, actions(trial)
                assert self.ends.setdefault(trial.run_id, end) == end
                assert {State.of(events).status for events in trial.tree.values()}.isdisjoint(
                    ["running", "waiting"]
                )
        listed = {run.run_id: run.status for run in await self.runtime.list_runs()}
        assert listed == {trial.run_id: ev.status_after(trial.last) for trial in self.trials}
        stored = stored_bytes()
        for trial in self.deleted:
            for run_id in trial.tree:
                with pytest.raises(NotFound):
                    await self.runtime.events(run_id)
            # A fork has its source's prompt as its own, and only that may remain.
            starts = [other.tree[other.run_id][0] for other in self.trials]
            is_forked = any(trial.prompt in str((started.messages, started.input)) for started in starts)
            assert (f"<text of {trial.run_id}>".encode() in stored) == is_forked

    def teardown(self):
        """Whatever has happened, every run can still be brought to its end."""
        try:
            for trial in [] if sys.exception() else self.trials:
                self.do(finish(self.runtime, trial))
                assert not trial.violations
        finally:
            shutil.rmtree(".sgr", ignore_errors=True)


def test_the_promises_hold_in_any_order_of_commands():
    reached = Counter()
    limits = settings(
        max_examples=10,
        stateful_step_count=15,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    with model_server() as url:
        asyncio.run(warm_up(runtime := Runtime(configured(url))))
        run_state_machine_as_test(lambda: Runs(runtime, reached), settings=limits)
    print(reached)
    assert {"a crash", "approval", "in_doubt", "a fork"} <= set(+reached)
