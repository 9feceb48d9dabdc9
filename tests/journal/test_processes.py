"""`owner_is_gone` is true only for a process that is known to be dead."""

import contextlib
import os
import signal
import subprocess
import sys

import pytest

from tests.journal.records import store
from tests.support import ROOT, eventually

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")
OWNER = """
import asyncio, os, pathlib, sys
from sgr_core.journal import open_journal, processes
from tests.journal.records import started

async def main():
    if "elsewhere" in sys.argv:  # the id that it would have in another container, or on another machine
        processes.current_id = lambda: "0123456789ab-1-1"
    journal = open_journal(sys.argv[1], pathlib.Path(sys.argv[2]))
    await journal.create([started("r")])
    if "forks" in sys.argv and os.fork() == 0:
        os.read(0, 1)
        os._exit(0)
    if "closes" in sys.argv:
        journal.close()
    print(journal.owner_id, flush=True)
    sys.stdin.read()

asyncio.run(main())
"""


@contextlib.contextmanager
def owner(url, folder, *options):
    command = [sys.executable, "-c", OWNER, url, folder, *options]
    with subprocess.Popen(command, cwd=ROOT, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        try:
            yield process, process.stdout.readline().decode().strip()
        finally:
            process.kill()


async def test_a_process_is_gone_only_once_it_has_died(journal, url, folder):
    with owner(url, folder, "closes") as (process, owner_id):
        assert owner_id != journal.owner_id and not journal.owner_is_gone(owner_id)
        process.send_signal(signal.SIGSTOP)
        assert not journal.owner_is_gone(owner_id)
        process.kill()
        await eventually(lambda: journal.owner_is_gone(owner_id))  # even before it is waited for
    assert journal.owner_is_gone(owner_id)


async def test_this_process_is_never_gone_but_an_earlier_one_with_its_pid_is(journal, opened, url):
    await store(journal, "r")
    journal.close()
    assert not any(opened(url).owner_is_gone(each) for each in (journal.owner_id, "", None))
    scope, _, start = journal.owner_id.split("-")
    assert journal.owner_is_gone(f"{scope}-{os.getpid()}-{int(start) - 1}")


async def test_only_sqlite_can_tell_of_a_process_that_is_out_of_sight(journal, url, folder):
    with owner(url, folder, "elsewhere", "closes") as (_, owner_id):
        assert not journal.owner_is_gone(owner_id)
    assert journal.owner_is_gone(owner_id) == url.startswith("sqlite")


@pytest.mark.parametrize("url", ["sqlite"], indirect=True)
async def test_a_forked_child_does_not_keep_its_dead_parent_alive(journal, url, folder):
    with owner(url, folder, "elsewhere", "forks") as (process, owner_id):
        assert await journal.is_owned("r")
        process.kill()
        process.wait()
        await eventually(lambda: journal.owner_is_gone(owner_id))
        assert not await journal.is_owned("r")
