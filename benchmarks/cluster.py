"""A cluster on one machine, with real Postgres, Temporal and worker processes. Linux only.

    source .ci/services
    python benchmarks/cluster.py [PART...]      prints each part's figures as JSON; exits with 1 on a fault

The parts are cost, scale, failover, restarts and kills. The last three use default settings, and check a
ledger outside the journal. This program plays the person who decides on calls in doubt, by reading that ledger.
"""

import asyncio
import contextlib
import json
import os
import random
import signal
import statistics
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

import stage

from sgr_core import Config, Runtime
from tests.cluster.rig import Rig
from tests.cluster.services import Postgres, Temporal
from tests.journal.records import fill
from tests.support import eventually

LOOKUP = '''
async def lookup(n: int, query: str) -> str:
    """Look something up."""
    return f"<<{n}>> " + "x" * 2000
'''


@contextlib.asynccontextmanager
async def cluster(postgres, temporal):
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        with Rig(folder, postgres.new_database(), temporal.address) as rig:
            async with Runtime(rig.config()) as front:
                yield rig, front
        sys.modules.pop("ledger_tools", None)


def cpu_ms(pid, with_children=False):
    """Postgres works in child processes, of which some have ended."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    total = sum(map(int, fields[11 : 15 if with_children else 13])) * 1000 / os.sysconf("SC_CLK_TCK")
    for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split() if with_children else ():
        with contextlib.suppress(OSError):
            total += cpu_ms(child)
    return total


async def measure(runtime, processes):
    """Runs of 1 and 11 model calls: their difference is ten steps, and the rest is the cost of a run."""

    async def one(calls, places):
        async with places:
            began = time.perf_counter()
            result = await runtime.run("bench", "go", model=f"bench-{calls - 1}")
            assert result.status == "completed", result.error
            return (time.perf_counter() - began) * 1000

    def split(short, long):
        return {"per_run": round(short - (long - short) / 10, 1), "per_step": round((long - short) / 10, 2)}

    await asyncio.gather(*(one(11, asyncio.Semaphore()) for _ in range(10)))
    waited, spent = [], []
    for calls in (1, 11):
        waited.append(statistics.median([await one(calls, asyncio.Semaphore()) for _ in range(11)]))
        before, places = {name: read() for name, read in processes.items()}, asyncio.Semaphore(10)
        await asyncio.gather(*(one(calls, places) for _ in range(50)))
        await asyncio.sleep(1)  # Temporal closes a workflow after its run has ended
        spent.append({name: (read() - before[name]) / 50 for name, read in processes.items()})
    cpu = {name: split(spent[0][name], spent[1][name]) for name in processes}
    return {"latency_ms_alone": split(*waited), "cpu_ms_at_10": cpu}


async def cost(postgres, temporal):
    processes, figures = {"caller": lambda: cpu_ms(os.getpid())}, {}
    with stage.running() as model:
        async with cluster(postgres, temporal) as (rig, _):
            Path("bench_tools.py").write_text(LOOKUP)
            rig.settings["llm"]["base_url"] = f"{model}/v1"
            rig.settings["tools"]["lookup"] = {"base_class": "bench_tools.lookup"}
            rig.settings["agents"]["bench"] = {"base_class": "ToolCallingAgent", "tools": ["lookup"]}
            rig.save()
            alone = {key: value for key, value in rig.settings.items() if key != "cluster"}
            async with Runtime(Config(**alone | {"storage": {}})) as runtime:
                figures["sqlite"] = await measure(runtime, processes)
            processes["postgres"] = lambda: cpu_ms(postgres.process.pid, with_children=True)
            async with Runtime(Config(**alone)) as runtime:
                figures["postgres"] = await measure(runtime, processes)
            worker = await rig.worker()
            processes |= {
                "worker": lambda: cpu_ms(worker.pid),
                "temporal": lambda: cpu_ms(temporal.process.pid),
            }
            async with Runtime(rig.config()) as runtime:
                figures["cluster"] = await measure(runtime, processes)
    return figures


async def timed(operation, times=31):
    took = []
    for _ in range(times):
        began = time.perf_counter()
        await operation()
        took.append((time.perf_counter() - began) * 1000)
    return round(statistics.median(took), 2)


async def lookups(runtime):
    waiting = [await runtime.run("careful", "w 1 0.0") for _ in range(31)]
    journal = runtime._journal

    async def resume():
        result = waiting.pop()
        assert (await runtime.resume(result.run_id, approvals={result.pending[0].id: True})).answer

    operations = {
        "resume": resume,
        "list": runtime.list_runs,
        "list_waiting": lambda: runtime.list_runs(status="waiting"),
        "list_owner": lambda: runtime.list_runs(resource_id="o7", status="completed", limit=5),
        "list_agent": lambda: runtime.list_runs(name="careful", limit=30),
        "list_thread": lambda: runtime.list_runs(thread_id="t500", status="completed", name="payer"),
        "threads": lambda: journal.threads(None),
        "search_without_match": lambda: journal.runs(text="absent"),
    }
    return {name: await timed(operation) for name, operation in operations.items()}


async def scale(postgres, temporal):
    """Median milliseconds."""
    figures = {}
    async with cluster(postgres, temporal) as (rig, _):
        for name, url in {
            "sqlite": "sqlite:///journal.db",
            "postgres": rig.settings["storage"]["url"],
        }.items():
            async with Runtime(Config(**rig.settings | {"cluster": {}, "storage": {"url": url}})) as runtime:
                await runtime.run("payer", "first 0 0.0")
                for count in (1000, 100_000):
                    fill(url, count)
                    os.sync()
                    figures[f"{name}_{count}"] = await lookups(runtime)
    return figures


async def failover(postgres, temporal):
    """Seconds from a worker's kill or freeze, in the middle of ten runs' calls, until another has ended them."""
    figures = {"faults": {}}
    for number in (signal.SIGKILL, signal.SIGSTOP):
        seconds = figures[number.name] = []
        for _ in range(3):
            async with cluster(postgres, temporal) as (rig, front):
                names, victim = [f"r{index}" for index in range(10)], await rig.worker()
                holds = [rig.hold(f"{name}.1") for name in names]
                runs = asyncio.gather(*(rig.to_the_end(front, name, 3) for name in names))
                await eventually(lambda: len(rig.effects()) == 20)
                await rig.worker()
                victim.send_signal(number)
                began = time.perf_counter()
                for hold in holds:
                    hold.unlink()
                await runs
                seconds.append(round(time.perf_counter() - began, 1))
                if number == signal.SIGSTOP:
                    victim.send_signal(signal.SIGCONT)
                    await eventually(lambda: victim.log.read_text().count(": released") == 10)  # noqa: B023
                figures["faults"] |= await rig.audit(front, names, 3)
    return figures


async def under_load(postgres, temporal, count, trouble):
    """Runs of three calls with effects, on three workers, while `trouble` goes on."""
    async with cluster(postgres, temporal) as (rig, front):
        workers = list(await asyncio.gather(*(rig.worker() for _ in range(3))))
        names, places, began = [f"r{index}" for index in range(count)], asyncio.Semaphore(100), time.time()

        async def one(name):
            async with places:
                await rig.to_the_end(front, name, 3, 0.3)

        happened = Counter()
        troubling = asyncio.create_task(trouble(rig, workers, happened))
        await asyncio.wait_for(asyncio.gather(*map(one, names)), 1800)
        seconds, faults = round(time.time() - began), await rig.audit(front, names, 3)
        if not troubling.cancel():
            troubling.result()
        histories = [Counter(event.type for event in await front.events(name)) for name in names]
        return {
            "runs": count,
            "seconds": seconds,
            **happened,
            "effects": len(rig.effects()),
            "calls_in_doubt": sum(types["decided"] for types in histories),
            "decisions_to_repeat": rig.repeats.total(),
            "unrecorded_model_calls": len(rig.asked) - sum(types["model_replied"] for types in histories),
            "faults": faults,
        }


async def restarts(postgres, temporal):
    async def trouble(rig, workers, happened):
        for mark, server in zip((100, 300, 500, 700), (postgres, temporal) * 2, strict=True):
            await eventually(lambda: len(rig.effects()) > mark)  # noqa: B023
            await asyncio.to_thread(server.stop)
            await asyncio.sleep(10)
            await asyncio.to_thread(server.start)
            happened[f"{type(server).__name__.lower()}_crashes"] += 1

    return await under_load(postgres, temporal, 400, trouble)


async def kills(postgres, temporal):
    async def trouble(rig, workers, happened):
        """Paced by progress, not by the clock: on a slow machine, no worker would live to start."""
        chance = random.Random(1000)
        while True:
            mark = len(rig.effects()) + chance.randrange(100, 400)
            while len(rig.effects()) < mark:
                await asyncio.sleep(chance.uniform(0.1, 0.5))
            index = chance.choice([index for index, worker in enumerate(workers) if rig.effects(by=worker)])
            workers[index].kill()
            await asyncio.to_thread(workers[index].wait)
            workers[index] = rig.spawn()
            happened["kills"] += 1

    return await under_load(postgres, temporal, 1000, trouble)


def main():
    parts, is_faulty = {part.__name__: part for part in (cost, scale, failover, restarts, kills)}, False
    if set(sys.argv[1:]) - set(parts):
        sys.exit(__doc__)
    with Postgres(fsync=True) as postgres, Temporal() as temporal:
        for name in sys.argv[1:] or parts:
            figures = asyncio.run(parts[name](postgres, temporal))
            print(json.dumps({name: figures, "load_average": round(os.getloadavg()[0], 1)}), flush=True)
            is_faulty |= bool(figures.get("faults"))
    sys.exit(is_faulty)


if __name__ == "__main__":
    main()
