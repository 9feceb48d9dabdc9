"""How listing, resuming and loading grow: 1,000 against 100,000 stored runs, and 100 against 1,000 agents.

uv run python benchmarks/scale.py
"""

import asyncio
import os
import statistics
import tempfile
import time
from pathlib import Path

from sgr_core import Config, Runtime
from sgr_core.diagnostics.check import check_files
from sgr_core.runtime import Supervisor
from sgr_core.testing import ScriptedModel, call, say

SAMPLES = 60


def reply(request):
    return call("clarification", questions=["Which?"]) if len(request["messages"]) == 2 else say("done")


async def filled(model, count):
    """A runtime whose journal holds copies of one real run, spread over owners and threads."""
    config = Config(llm=model.llm, storage={"url": f"sqlite:///{count}.db"}, execution={"logs_dir": None})
    config.agents["a"] = {"tools": ["clarification"]}
    runtime = Runtime(config)
    waiting = await runtime.run("a", "go", run_id="sample")
    await runtime.resume("sample", answers={waiting.pending[0].id: "that"})
    journal, (first, *rest) = Supervisor(runtime).journal, await runtime.events("sample")

    async def copy(n):
        names = {"run_id": f"copy{n}", "resource_id": f"owner{n % 10}", "thread_id": f"thread{n // 50}"}
        await journal.append(await journal.create([first.model_copy(update=names)]), rest)

    for start in range(0, count, 1000):
        await asyncio.gather(*map(copy, range(start, start + 1000)))
    return runtime


async def sample(runtime):
    waiting = await runtime.run("a", "go")
    work = {
        "list the latest 50": runtime.list_runs(),
        "list the waiting ones": runtime.list_runs(status="waiting"),
        "list one owner's": runtime.list_runs(resource_id="owner3"),
        "list one thread's": runtime.list_runs(thread_id="thread3"),
        "resume a waiting run to its end": runtime.resume(
            waiting.run_id, answers={waiting.pending[0].id: "that"}
        ),
    }
    seconds = {}
    for name, action in work.items():
        began = time.perf_counter()
        assert await action
        seconds[name] = time.perf_counter() - began
    return seconds


async def journals():
    with ScriptedModel(reply) as model:
        async with await filled(model, 1000) as small, await filled(model, 100_000) as large:
            pairs = [(await sample(small), await sample(large)) for _ in range(SAMPLES)]
    return {
        name: [statistics.median(pair[side][name] for pair in pairs) for side in (0, 1)]
        for name in pairs[0][0]
    }


def load_and_check(count):
    agent = "  agent{0}:\n    llm: {{model: model{0}}}\n    tools: [calculator, {{web_search: {{max_results: 3}}}}]\n"
    Path("agents.yaml").write_text("agents:\n" + "".join(map(agent.format, range(count))))
    began = time.process_time()
    config, problems = check_files(None, [Path("agents.yaml")])
    assert len(config.agents) == count and not problems
    return time.process_time() - began


def main():
    rows = {f"{name}: 1,000 and 100,000 runs": times for name, times in asyncio.run(journals()).items()}
    rows["load and check: 100 and 1,000 agents"] = [
        min(load_and_check(n) for _ in range(3)) for n in (100, 1000)
    ]
    print("| | Small, ms | Large, ms | Ratio |\n| --- | ---: | ---: | ---: |")
    for name, (small, large) in rows.items():
        print(f"| {name} | {small * 1000:.2f} | {large * 1000:.2f} | {large / small:.1f} |")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        main()
