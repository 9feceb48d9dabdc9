"""A batch whose rows a cluster's workers execute."""

import asyncio
import json
import subprocess
from pathlib import Path

from tests.cluster.rig import bounded
from tests.support import SGR, eventually, sgr

COMMAND = ["batch", "payer", "in.csv", "--prompt", "{{ row.name }} 1 0.0", "--out", "out.jsonl"]


@bounded
async def test_a_killed_batch_pays_each_row_once(rig, worker):
    Path("in.csv").write_text("name\na\nb\nc\n")
    hold = rig.hold("b.0")
    with subprocess.Popen([*SGR, *COMMAND, "--concurrency", "1"]) as process:
        try:
            await eventually(lambda: "b.0" in rig.effects())
        finally:
            process.kill()
    hold.unlink()
    done = await asyncio.to_thread(sgr, *COMMAND)
    assert done.returncode == 0, done.stderr
    answers = [json.loads(line)["answer"] for line in Path("out.jsonl").read_text().splitlines()]
    assert answers == ["a is done", "b is done", "c is done"] and rig.effects() == ["a.0", "b.0", "c.0"]
