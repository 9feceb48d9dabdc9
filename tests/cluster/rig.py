"""A project whose runs leave evidence outside the journal, and real worker processes to drive it.

A run's prompt is `NAME STEPS SECONDS`. Its model asks for the tool `pay` STEPS times, each call taking SECONDS,
and then answers. The tool writes each effect into a ledger file, and the model notes each request.
"""

import asyncio
import base64
import functools
import json
import os
import re
import signal
import subprocess
import time
import uuid
from collections import Counter
from pathlib import Path

from sgr_core import Config
from sgr_core.testing import ScriptedModel, call, say
from tests.support import PATIENCE, SGR, eventually

TOOLS = '''
import os
import time
from pathlib import Path


def pay(key: str, seconds: float) -> str:
    """Pay."""
    with open("ledger", "a") as ledger:
        ledger.write(f"{key} {os.getpid()} {time.time()}\\n")
    time.sleep(seconds)
    while Path(f"hold-{key}").exists():
        time.sleep(0.02)
    return f"paid<{key}>"


async def block(key: str, seconds: float) -> str:
    """Pay, and block the event loop meanwhile."""
    return pay(key, seconds)
'''
AGENTS = {
    "payer": {"tools": ["pay"]},
    "careful": {"tools": [{"pay": {"policy": {"approval": "required"}}}]},
    "blocker": {"tools": ["block"]},
    "boss": {"agents": ["careful"]},
}


class Rig:
    def __init__(self, folder, url, temporal, **cluster):
        self.folder, self.workers = Path(folder), []
        self.asked = []  # (name, step, time) of each request to the model
        self.repeats = Counter()  # by key: decisions to repeat a call in doubt
        self.model = ScriptedModel(self._reply)
        self.settings = {
            "llm": self.model.llm,
            "execution": {"logs_dir": None, "max_iterations": 100},
            "storage": {"url": url},
            "cluster": {"temporal": temporal, "namespace": "agents", "queue": uuid.uuid4().hex} | cluster,
            "tools": {name: {"base_class": f"ledger_tools.{name}"} for name in ("pay", "block")},
            "agents": {name: {"base_class": "ToolCallingAgent"} | agent for name, agent in AGENTS.items()},
        }
        (self.folder / "ledger_tools.py").write_text(TOOLS)
        (self.folder / "ledger").touch()
        self.save()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for worker in self.workers:
            worker.kill()
            worker.wait()
        self.model.close()

    def save(self):
        (self.folder / "config.yaml").write_text(json.dumps(self.settings))

    def config(self):
        return Config.from_yaml(self.folder / "config.yaml")

    def _reply(self, request):
        text, tools = json.dumps(request["messages"]), [tool["function"]["name"] for tool in request["tools"]]
        name, steps, seconds = re.search(r"([\w-]+) (\d+) (\d+\.\d+)", text).groups()
        step = sum(message["role"] == "tool" for message in request["messages"])
        if "agent_careful" in tools:
            return say("delegated") if step else call("agent_careful", task=f"{name} {steps} {seconds}")
        self.asked.append((name, step, time.time()))
        if step == int(steps):
            return say(f"{name} is done")
        return call("block" if "block" in tools else "pay", key=f"{name}.{step}", seconds=float(seconds))

    def spawn(self, *options, **variables):
        log = self.folder / f"worker-{len(self.workers)}.log"
        with log.open("w") as output:
            worker = subprocess.Popen(
                [*SGR, "worker", *options],
                cwd=self.folder,
                stdout=output,
                stderr=output,
                env=os.environ | variables,
            )
        worker.log = log
        self.workers.append(worker)
        return worker

    async def worker(self, *options, **variables):
        worker = self.spawn(*options, **variables)
        await eventually(lambda: "ready" in worker.log.read_text() or worker.poll() is not None)
        assert worker.poll() is None, worker.log.read_text()
        return worker

    async def stop(self, worker):
        worker.send_signal(signal.SIGTERM)
        assert await asyncio.to_thread(worker.wait, PATIENCE) == 0, worker.log.read_text()

    def hold(self, key):
        """That call has its effect, and does not return until the file that this gives is removed."""
        (path := self.folder / f"hold-{key}").touch()
        return path

    def effects(self, by=None):
        lines = [line.split() for line in (self.folder / "ledger").read_text().splitlines()]
        return [key for key, pid, _ in lines if by is None or int(pid) == by.pid]

    def history(self, temporal, run_id, halts):
        """What Temporal holds of one stretch of a run, once that has ended, with the payloads decoded."""
        name = [
            "--namespace",
            "agents",
            "--workflow-id",
            f"{self.settings['cluster']['queue']}/{run_id}/{halts}",
        ]
        assert temporal.cli("workflow", "result", *name).returncode == 0
        shown = temporal.cli("workflow", "show", *name, "--output", "json").stdout
        return re.sub(r'(?<="data": )"(.*)"', lambda found: base64.b64decode(found[1]).decode(), shown)

    async def to_the_end(self, runtime, name, steps, seconds=0.0):
        """Run, and decide on calls in doubt as a person who reads the ledger would."""
        result = await runtime.run("payer", f"{name} {steps} {seconds:f}", run_id=name)
        while result.status == "waiting":
            [item] = result.pending
            if (key := item.arguments["key"]) in self.effects():
                result = await runtime.resume(name, answers={item.id: f"paid<{key}>"})
            else:
                self.repeats[key] += 1
                result = await runtime.resume(name, approvals={item.id: True})
        return result

    async def audit(self, runtime, names, steps):
        """What went wrong, by kind. A step was redone if its model was asked after its reply had been acted on."""
        effects, first_paid = Counter(self.effects()), {}
        for key, _, at in map(str.split, (self.folder / "ledger").read_text().splitlines()):
            first_paid.setdefault(key, float(at))
        results = [await runtime.result(name) for name in names]
        faults = {
            "lost": [result.run_id for result in results if result.answer != f"{result.run_id} is done"],
            "missing": [
                key for name in names for step in range(steps) if not effects[key := f"{name}.{step}"]
            ],
            "repeated": [key for key, count in effects.items() if count > 1 + self.repeats[key]],
            "redone": [
                (name, step) for name, step, at in self.asked if at > first_paid.get(f"{name}.{step}", at)
            ],
        }
        return {kind: found for kind, found in faults.items() if found}


def bounded(test):
    """A run that is lost would hang its test."""

    @functools.wraps(test)
    async def limited(**fixtures):
        async with asyncio.timeout(PATIENCE):
            await test(**fixtures)

    return limited
