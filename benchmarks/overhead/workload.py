"""The work that every contender does: one agent, 8 tools, N streamed look-ups of 2 KB each, then an answer.

Usage: python CONTENDER.py BASE_URL MODEL RUNS CONCURRENCY     (MODEL is `bench`, `bench-100`, `bench-10-20`)
Prints one JSON line. CPU time covers all threads of the contender's process and leaves out the model server.
"""

import asyncio
import json
import resource
import sys
import time

BASE_URL, MODEL, RUNS, CONCURRENCY = sys.argv[1] + "/v1", sys.argv[2], int(sys.argv[3]), int(sys.argv[4])
STEPS = int(MODEL.split("-")[1]) if "-" in MODEL else 10
SYSTEM, TASK = "You research with tools.", "Research the printing press."
lookups = 0


async def lookup(n: int, query: str) -> str:
    """Look a query up in the archive."""
    global lookups
    lookups += 1
    return f"<<{n}>> " + "An archive line. " * 120


def _spare(index):
    async def spare(path: str, limit: int, exact: bool) -> str:
        """A tool that the model is offered and never picks."""
        raise AssertionError("not scripted")

    spare.__name__ = spare.__qualname__ = f"spare_{index}"
    return spare


TOOLS = [lookup, *map(_spare, range(7))]


async def measure(run_once):
    """Time RUNS checked runs after one warm-up; `run_once` returns the final answer."""
    gate = asyncio.Semaphore(CONCURRENCY)

    async def checked():
        async with gate:
            answer = await run_once()
        assert str(answer).startswith("END "), answer

    await checked()
    cpu, wall = time.process_time(), time.perf_counter()
    await asyncio.gather(*(checked() for _ in range(RUNS)))
    cpu, wall = time.process_time() - cpu, time.perf_counter() - wall
    assert lookups == (RUNS + 1) * STEPS, lookups
    steps = max(1, RUNS * (STEPS + 1))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024
    print(
        json.dumps(
            {"cpu_ms_per_step": round(1000 * cpu / steps, 3), "wall_s": round(wall, 2), "peak_mb": peak}
        )
    )
