"""A short run of the crash proof, and the proof that it can fail."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import ROOT

pytestmark = pytest.mark.skipif(not hasattr(os, "fork"), reason="the crash proof needs fork")


def prove(kills, **env):
    command = [sys.executable, ROOT / "benchmarks/crash.py", str(kills)]
    done = subprocess.run(command, env=os.environ | env, capture_output=True, text=True, timeout=600)
    assert done.stdout, done.stderr
    return done.returncode, json.loads(done.stdout)


def test_killed_runs_lose_nothing_and_repeat_nothing():
    status, figures = prove(60)
    assert (status, set(figures["violations"].values())) == (0, {0}), figures
    assert figures["kills"] == 60 and figures["calls in doubt"] > 0


def test_the_proof_fails_without_the_commit_before_a_call():
    shutil.copytree(ROOT / "sgr_core", "sgr_core")
    calls, commit = Path("sgr_core/loop/valid_call.py"), "await self.run.commit()  # before the effect"
    assert calls.read_text().count(commit) == 1
    calls.write_text(calls.read_text().replace(commit, "pass  #"))
    status, figures = prove(60, PYTHONPATH=str(Path.cwd()))
    assert status == 1 and figures["violations"]["effects repeated without a decision"] > 0
