"""Helpers that tests of several areas share."""

import asyncio
import subprocess
import sys
import time
from pathlib import Path

import pytest

from sgr_core.runtime import Supervisor

ROOT = Path(__file__).resolve().parents[1]
SGR = [sys.executable, "-m", "sgr_core"]
STRATEGIES = [
    "SGRAgent",
    "ToolCallingAgent",
    "SGRToolCallingAgent",
    "IronAgent",
    "DialogAgent",
    "ResearchSGRAgent",
]
APIS = ["chat", "responses", "anthropic", "gemini"]
EVERY_API = pytest.mark.parametrize("api", APIS)
PATIENCE = 120  # seconds; it only bounds a test that hangs


def sgr(*args, stdin="", **options):
    """Run the real command in the working directory."""
    return subprocess.run(
        [*SGR, *args], input=stdin, capture_output=True, encoding="utf-8", timeout=PATIENCE, **options
    )


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.01)
    return value


async def eventually(condition):
    async with asyncio.timeout(PATIENCE):
        while not (value := condition()):
            await asyncio.sleep(0.01)
    return value


def engine_of(runtime):
    return Supervisor(runtime).engine


def last_message(model):
    """What the model was told last."""
    return model.requests[-1]["messages"][-1]["content"]


def stored_bytes(folder="."):
    """Everything that was written under a folder, for checking that a secret is nowhere."""
    places = (Path(folder, ".sgr"), Path(folder, "logs"))
    return b"".join(path.read_bytes() for place in places for path in place.rglob("*") if path.is_file())
