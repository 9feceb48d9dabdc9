"""The servers are shared by the tests of one process. Each test has a database and a queue of its own."""

import asyncio
import sys

import pytest

from sgr_core import Runtime
from tests.cluster.rig import Rig
from tests.cluster.services import Postgres, Temporal


@pytest.fixture(scope="session")
def postgres():
    with Postgres() as server:
        yield server


@pytest.fixture(scope="session")
def temporal():
    with Temporal() as server:
        yield server


@pytest.fixture
def rig(folder, postgres, temporal):
    with Rig(folder, postgres.new_database(), temporal.address) as made:
        yield made
    sys.modules.pop("ledger_tools", None)
    for worker in made.workers:
        print(log := worker.log.read_text())
        assert "Traceback" not in log


@pytest.fixture
async def front(rig):
    async with Runtime(rig.config()) as runtime:
        yield runtime


@pytest.fixture
async def worker(rig):
    """A worker in this process, which starts quicker than a real one."""
    from sgr_core.cluster.worker import Worker

    stop = asyncio.Event()
    serving = asyncio.create_task(Worker(rig.config()).serve(stop))
    yield
    stop.set()
    await serving
