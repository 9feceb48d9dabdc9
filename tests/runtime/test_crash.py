"""Short runs of the crash benchmark, and the proof that its checks can fail."""

import json
import os
import subprocess
import sys

import pytest

from tests.cluster.services import Postgres
from tests.support import ROOT

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the crash benchmark needs Linux")
SCRIPT = """
import sys
from benchmarks.crash.__main__ import main
from sgr_core import state
from sgr_core.loop import approval, in_doubt, tool_call
from sgr_core.runtime import live_run
fork = sys.modules["sgr_core.runtime.fork"]

async def commit_only_results(run, commit=live_run.LiveRun.commit):
    if run.events[-1].type != "tool_started":
        await commit(run)

{sabotage}
sys.exit(main())
"""
# Each takes one safeguard out, and names a violation that the benchmark must then find.
SABOTAGE = {
    "no commit before a call": (
        "live_run.LiveRun.commit = commit_only_results",
        "an effect happened before its call was stored",
    ),
    "a Stop is not stored": ("tool_call.record_stop = lambda *_: None", "a run went on after a Stop"),
    "NOT_DONE is always believed": (
        "in_doubt._attempt_is_over = lambda _: True",
        "an effect was repeated without a decision",
    ),
    "a refused repeat is forgotten": (
        "approval._repeats_a_doubt = lambda _: False",
        "an effect happened after a person refused it",
    ),
    "a fork keeps its approvals": (
        "fork._is_granted_approval = lambda *_: False",
        "an effect had no approval",
    ),
}


def benchmark(*arguments, sabotage=""):
    command = [sys.executable, "-c", SCRIPT.format(sabotage=sabotage), *arguments, "--fail-fast"]
    env = os.environ | {"PYTHONPATH": str(ROOT)}
    done = subprocess.run(command, env=env, capture_output=True, text=True, timeout=900)
    assert done.stdout, done.stderr
    figures = json.loads(done.stdout)
    assert done.returncode == bool(figures["violations"])
    return figures, done.stderr


def test_runs_lose_nothing_and_repeat_nothing_on_sqlite():
    figures, details = benchmark("60")
    assert not figures["violations"], details
    assert figures["faults"] == 60 and len(figures["by kind"]) == 3 and figures["calls in doubt"]


def test_runs_lose_nothing_and_repeat_nothing_on_postgres():
    with Postgres():  # it skips the test if there is none
        pass
    figures, details = benchmark("30", "--postgres")
    assert not figures["violations"], details
    assert figures["by kind"]["Postgres crash"]


# All but the first can take hundreds of faults to show, so they run only with SGR_TEST_SABOTAGE=1.
@pytest.mark.parametrize("name", SABOTAGE if os.environ.get("SGR_TEST_SABOTAGE") else list(SABOTAGE)[:1])
def test_the_benchmark_finds_a_missing_safeguard(name):
    sabotage, violation = SABOTAGE[name]
    figures, _ = benchmark("2000", sabotage=sabotage)
    print(name, figures["faults"], figures["violations"])
    assert violation in figures["violations"]
