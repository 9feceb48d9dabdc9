"""One owner executes a run, and the journal refuses everyone else."""

import asyncio
import subprocess
import sys

import pytest

from sgr_core import events as ev
from sgr_core.errors import Superseded
from tests.journal.records import completed, finished, started
from tests.support import PATIENCE, ROOT

WRITER = """
import asyncio, itertools, pathlib, sys
from sgr_core.journal import open_journal
from tests.journal.records import finished, started

async def main():
    journal = open_journal(sys.argv[1], pathlib.Path(sys.argv[2]))
    lease = await journal.create([started("r")])
    for seq in itertools.count(2, 2):
        await journal.append(lease, [finished("r", seq), finished("r", seq + 1)])
        print(seq + 1, flush=True)

asyncio.run(main())
"""


async def claimed(journal, run_id):
    async with asyncio.timeout(PATIENCE):
        while not (lease := await journal.claim(run_id)):
            await asyncio.sleep(0.01)
    return lease


async def test_of_many_who_create_or_claim_one_wins(opened, url):
    journals = [opened(url) for _ in range(5)]
    made = await asyncio.gather(*(journal.create([started("r")]) for journal in journals))
    for _ in range(5):
        [(owner, lease)] = [pair for pair in zip(journals, made, strict=True) if pair[1]]
        assert all([await journal.is_owned("r") for journal in journals])
        await owner.release(lease)
        made = await asyncio.gather(*(journal.claim("r") for journal in journals))


async def test_a_takeover_ends_the_old_lease_and_those_of_its_children(journal, opened, url):
    root = await journal.create([started("r")])
    child = await journal.create([started("r~1")], root)
    assert await journal.leases() == {root, child}
    other = opened(url)
    assert await other.claim("r") is None
    taken = await other.claim("r", force=True)
    for refused in (
        journal.append(root, [finished("r", 2)]),
        journal.append(child, [finished("r~1", 2)]),
        journal.create([started("r~2")], root),
        journal.claim("r~1", force=True, parent=root),
        journal.confirm(root),
    ):
        with pytest.raises(Superseded):
            await refused
    await journal.release(root)
    assert await journal.leases() == set() and await other.leases() == {taken}
    await other.confirm(taken)
    await other.append(taken, [finished("r", 2, "theirs")])
    assert (await journal.read("r"))[-1].content == "theirs"


async def test_a_stop_ends_the_lease_and_the_run_segment(journal):
    lease = await journal.create([started("r")])
    await journal.append(lease, [ev.RunWaiting(seq=2, pending=[])])
    with pytest.raises(Superseded):
        await journal.append(lease, [completed("r", 3)])
    assert await journal.claim("r", force=True, halts=0) is None
    await journal.append(await journal.claim("r", halts=1, door="server"), [ev.RunResumed(seq=3)])
    assert (await journal.runs(door="server"))[0].status == "running"


async def test_closing_gives_up_every_run_even_if_the_journal_is_used_again(journal, opened, url):
    await journal.create([started("r")])
    journal.close()
    await journal.create([started("s")])
    other = opened(url)
    assert await claimed(other, "r") and not await other.claim("s")


async def test_a_killed_owner_loses_the_run_and_nothing_that_was_acknowledged(journal, url, folder):
    with subprocess.Popen(
        [sys.executable, "-c", WRITER, url, folder], cwd=ROOT, stdout=subprocess.PIPE
    ) as writer:
        try:
            told = [int(writer.stdout.readline()) for _ in range(30)]
            assert await journal.is_owned("r")
        finally:
            writer.kill()
        told += map(int, writer.stdout)
    lease = await claimed(journal, "r")
    stored = len(await journal.read("r"))
    assert stored in (told[-1], told[-1] + 2)
    await journal.append(lease, [completed("r", stored + 1)])
