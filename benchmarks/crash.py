"""Kills real processes at random moments of their runs, resumes them, and checks a ledger outside the journal.

    python benchmarks/crash.py [KILLS] [SEED]       prints the figures as JSON; exits with 1 on a violation

Each round has an agent (parallel calls, a sub-agent, an approval) and a workflow (a sub-agent, parallel and
foreach steps, an approval). This program plays the person who decides. It needs `fork`, so no Windows.
"""

import asyncio
import json
import os
import random
import signal
import sys
import tempfile
import time
import traceback
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

from sgr_core import NOT_DONE, Config, NotFound, Runtime
from sgr_core.events import Event, Pending
from sgr_core.testing import Reply, ScriptedModel, call, say, together

LEDGER = Path("ledger")
WORKFLOW = [
    {"id": "a", "tool": "pay", "args": {"label": "{{ input }}/a"}},
    {
        "id": "both",
        "parallel": [
            {"id": "b", "agent": "clerk", "prompt": "{{ input }}/b"},
            {"id": "c", "tool": "ship", "args": {"label": "{{ input }}/c"}},
        ],
    },
    {"id": "ok", "approval": "Go on?"},
    {"id": "d", "foreach": [0, 1], "tool": "pay", "args": {"label": "{{ input }}/d{{ item }}"}},
    {"id": "end", "agent": "clerk", "prompt": "{{ input }}/end"},
]
EFFECTS = {
    "boss": ["1", "2", "3", "4", "sub/x", "sub/y", "5"],
    "flow": ["a", "b/x", "b/y", "c", "d0", "d1", "end/x", "end/y"],
}


def note(kind: str, label: str) -> None:
    with LEDGER.open("a") as file:
        file.write(f"{kind} {label}\n")


def ledger() -> Counter[str]:
    return Counter(LEDGER.read_text().splitlines())


async def pay(label: str) -> str:
    """Has an effect, and cannot tell afterwards whether it had."""
    await asyncio.sleep(0.002)
    note("effect", label)
    await asyncio.sleep(0.02)
    return "paid"


def ship(label: str) -> str:
    """Has an effect on a thread, and can look it up."""
    time.sleep(0.002)
    note("effect", label)
    time.sleep(0.02)
    return "shipped"


ship.recover = lambda label: "shipped" if ledger()[f"effect {label}"] else NOT_DONE  # type: ignore[attr-defined]


def reply(request: dict[str, Any]) -> Reply:
    """The model. What it says depends only on the task and on how many turns it has had."""
    task, turn = request["messages"][1]["content"], sum(m["role"] == "assistant" for m in request["messages"])
    note("reply", f"{task}#{turn}")
    if request["model"] == "clerk":
        return [call("pay", label=f"{task}/x"), call("ship", label=f"{task}/y"), say("done")][turn]
    return [
        call("pay", label=f"{task}/1"),
        together(
            call("pay", label=f"{task}/2"), call("ship", label=f"{task}/3"), call("pay", label=f"{task}/4")
        ),
        together(call("agent_clerk", task=f"{task}/sub"), call("refund", label=f"{task}/5")),
        say("done"),
    ][turn]


def forked(work: Callable[[], None]) -> int:
    if pid := os.fork():
        return pid
    try:
        work()
    except BaseException:
        traceback.print_exc()
        os._exit(1)
    os._exit(0)


class Round:
    """Two runs, from their start to their end, through any number of processes."""

    def __init__(self, config: Config, number: int, chance: random.Random) -> None:
        self.config, self.chance = config, chance
        self.ids = {name: f"{name}{number}" for name in EFFECTS}
        self.stored: dict[str, list[Event]] = {}
        self.frozen: dict[str, int] = {}  # how often each recorded step had been done when it was first seen
        self.decisions: dict[str, dict[str, Any]] = {}
        self.allowed: Counter[str] = Counter()  # repeats that the person asked for
        self.violations: Counter[str] = Counter()
        self.doubts = 0
        self.pending: dict[str, list[Pending]] = {}
        self.finished: set[str] = set()
        LEDGER.write_text("")

    async def drive(self) -> None:
        """What each process does until it is killed."""

        async def one(name: str, run_id: str) -> None:
            options: dict[str, Any] = {"run_id": run_id, "approvals": {}, "answers": {}}
            for item in self.pending.get(run_id, []):
                for key, value in self.decisions[item.id].items():
                    options[key][item.id] = value
            if name == "flow":
                await runtime.run_workflow(name, run_id, **options)
            else:
                async for event in runtime.stream(name, run_id, **options):
                    note("seen", f"{event.run_id} {event.seq}")

        async with Runtime(self.config) as runtime:
            await asyncio.gather(*(one(name, run_id) for name, run_id in self.ids.items()))

    async def inspect(self) -> None:
        before, self.stored = self.stored, {}
        async with Runtime(self.config) as runtime:
            ids = list(self.ids.values())
            for run_id in ids:
                try:
                    self.stored[run_id] = events = await runtime.events(run_id)
                except NotFound:
                    continue
                ids += [event.child_id for event in events if event.type == "tool_started" and event.child_id]
        done = ledger()
        seen = [line.split()[1:] for line in done if line.startswith("seen")]
        self.violations["events lost"] += sum(len(self.stored.get(run, [])) < int(seq) for run, seq in seen)
        self.violations["events lost"] += sum(
            self.stored.get(run, [])[: len(old)] != old for run, old in before.items()
        )
        for run_id, events in self.stored.items():
            for step in recorded_steps(events):
                self.frozen.setdefault(step, done[step])
            if run_id in self.ids.values():
                self.pending[run_id] = getattr(events[-1], "pending", [])
                if events[-1].type not in ("run_completed", "run_failed", "run_cancelled"):
                    continue
                self.finished.add(run_id)
        for item in (
            item for items in self.pending.values() for item in items if item.id not in self.decisions
        ):
            self.decide(item, done)

    def decide(self, item: Pending, done: Counter[str]) -> None:
        effect = f"effect {item.arguments.get('label')}"
        self.doubts += item.kind == "in_doubt"
        if item.kind == "in_doubt" and done[effect] and self.chance.random() < 0.8:
            self.decisions[item.id] = {"answers": "paid"}
        else:
            self.decisions[item.id] = {"approvals": True}
            self.allowed[effect] = done[effect] if item.kind == "in_doubt" else 0

    def judge(self) -> None:
        done = ledger()
        self.violations["recorded steps redone"] += sum(
            done[step] > count for step, count in self.frozen.items()
        )
        for name, run_id in self.ids.items():
            counts = {
                effect: done[effect] for effect in (f"effect {run_id}/{label}" for label in EFFECTS[name])
            }
            answer = getattr(self.stored[run_id][-1], "answer", None)
            self.violations["runs lost"] += answer != "done" or not all(counts.values())
            if answer != "done":
                print(self.stored[run_id][-1], file=sys.stderr)
            repeats = sum(count > 1 + self.allowed[effect] for effect, count in counts.items())
            self.violations["effects repeated without a decision"] += repeats


def recorded_steps(events: list[Event]) -> list[str]:
    """The ledger's lines for the replies and results that a run has stored."""
    steps, labels, turns = [], {}, 0
    for event in events:
        if event.type == "model_replied":
            steps.append(f"reply {events[0].messages[0]['content']}#{turns}")  # type: ignore[union-attr]
            labels |= {each.id: each.arguments.get("label") for each in event.calls}
            turns += 1
        elif event.type == "tool_started" and event.arguments:
            labels[event.call_id] = event.arguments.get("label")
        elif event.type == "tool_finished" and labels.get(event.call_id):
            steps.append(f"effect {labels[event.call_id]}")
    return steps


def configured(url: str) -> Config:
    config = Config(llm={"base_url": url, "model": "boss", "api_key": "none"}, execution={"logs_dir": None})
    config.tools.update(pay=pay, ship=ship, refund={"base_class": pay, "policy": {"approval": "required"}})
    config.agents.update(
        boss={"base_class": "ToolCallingAgent", "tools": ["pay", "ship", "refund"], "agents": ["clerk"]},
        clerk={"llm": {"model": "clerk"}, "tools": ["pay", "ship"]},
    )
    config.workflows.update(flow={"steps": WORKFLOW})
    return config


def prove(config: Config, wanted: int, chance: random.Random) -> dict[str, Any]:
    warm = Round(config, 0, chance)  # so that each process starts with everything imported and built
    asyncio.run(warm.drive())
    figures, violations, span = Counter[str](), Counter[str](), 0.2
    while figures["kills"] < wanted:
        figures["runs"] += len(EFFECTS)
        round_ = Round(config, figures["runs"], chance)
        while len(round_.finished) < len(EFFECTS):
            pid = forked(lambda: asyncio.run(round_.drive()))  # noqa: B023
            if figures["kills"] < wanted:
                time.sleep(chance.uniform(0, span))
                os.kill(pid, signal.SIGKILL)
            status = os.waitpid(pid, 0)[1]
            figures["kills"] += os.WIFSIGNALED(status)
            violations["processes that failed"] += os.WIFEXITED(status) and status != 0
            if violations["processes that failed"]:
                return {**figures, "violations": violations}
            before = round_.stored
            asyncio.run(round_.inspect())
            # On any machine, most kills should land after the process has stored something, and before it ends.
            span *= 1.1 if round_.stored == before else 0.96 if os.WIFSIGNALED(status) else 0.8
            figures["kills after new events"] += os.WIFSIGNALED(status) and round_.stored != before
        round_.judge()
        violations.update(round_.violations)
        figures.update(
            {"calls in doubt": round_.doubts, "repeats decided": sum(map(bool, round_.allowed.values()))}
        )
    return {**figures, "violations": violations}


def main(kills: int = 1000, seed: int = 1) -> int:
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        receiving, sending = os.pipe()

        def serve() -> None:
            os.write(sending, ScriptedModel(reply).url.encode())
            signal.pause()

        model = forked(serve)
        try:
            figures = prove(configured(os.read(receiving, 100).decode()), kills, random.Random(seed))
        finally:
            os.kill(model, signal.SIGKILL)
    print(json.dumps(figures, indent=2))
    return int(any(figures["violations"].values()))


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
