"""How long Studio's pages take with 100,000 runs in the journal, one of which has 1,000 steps.

    python benchmarks/studio.py

It fills a SQLite journal in a temporary folder, starts `sgr serve` on it, and loads each page in Chromium.
"""

import asyncio
import json
import os
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time

from playwright.sync_api import sync_playwright

from sgr_core import AgentDefinition, Config, Runtime
from sgr_core import events as ev
from sgr_core.journal import Journal
from sgr_core.runtime import Supervisor
from sgr_core.state import State

RUNS, STEPS, LOADS = 100_000, 1000, 9
PAGES = {
    "the list": "",
    "its last page": "?before=51",
    "by agent and status": "?agent=agent-3&status=failed",
    "a search that finds nothing": "?q=nowhere",
    "the overview": "/overview",
    "the long run": "/runs/long",
    "the request of its last step": f"/runs/long/requests/{3 * STEPS}",
}
TIMING = "() => (({responseEnd, loadEventEnd}) => [responseEnd, loadEventEnd])(performance.getEntries()[0])"


def model(body: dict) -> dict:
    done = sum(message["role"] == "assistant" for message in body["messages"])
    action = {"tool": "calculator", "args": {"expression": f"{done} + 1"}}
    if done == STEPS - 1:
        action = {"tool": "final_answer", "args": {"answer": "Done."}}
    return {"content": json.dumps({"reasoning": f"The count is {done}, so I add one.", "action": action})}


async def store_short_run(journal: Journal, number: int) -> None:
    """Spread the runs over the last 29 days, so that the overview has to count every one."""
    run_id, at = f"run-{number}", time.time() - 29 * 86400 * (1 - number / RUNS)
    messages = [{"role": "user", "content": f"Where is order {number}, and when will it arrive?"}]
    started = ev.RunStarted(run_id=run_id, seq=1, at=at, name=f"agent-{number % 10}", messages=messages)
    usage = ev.Usage(total_tokens=900, cost=0.002)
    end = {"run_id": run_id, "seq": 2, "at": at + 1 + number * 7919 % 1000 / 100, "usage": usage}
    ending = ev.RunCompleted(answer="Soon.", **end) if number % 97 else ev.RunFailed(error="No.", **end)
    await journal.append(await journal.create([started]), [ending], State.of([started, ending]))


async def fill() -> None:
    config = Config(llm={"client": model}, execution={"max_iterations": STEPS, "max_context_chars": 10**7})
    config.agents["counter"] = AgentDefinition("counter", tools=["calculator"])
    async with Runtime(config) as runtime:
        journal = Supervisor(runtime).journal
        for start in range(1, RUNS, 1000):
            numbers = range(start, min(start + 1000, RUNS))
            await asyncio.gather(*(store_short_run(journal, number) for number in numbers))
        assert (await runtime.run("counter", "Count.", run_id="long")).usage.model_calls == STEPS


def measure(url: str) -> None:
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        print(f"{'median of ' + str(LOADS):32}{'received':>10}{'loaded':>10}")
        for name, path in PAGES.items():
            times = []
            for _ in range(LOADS):
                page.goto("about:blank")
                assert page.goto(f"{url}/studio{path}").ok
                times.append(page.evaluate(TIMING))
            received, loaded = map(statistics.median, zip(*times, strict=True))
            print(f"{name:32}{received:7.0f} ms{loaded:7.0f} ms")


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        asyncio.run(fill())
        command = [sys.executable, "-m", "sgr_core", "serve", "--port", "0"]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
            try:
                measure(
                    next(found[1] for line in server.stderr if (found := re.match(r"Serving on (\S+)", line)))
                )
            finally:
                server.terminate()


if __name__ == "__main__":
    main()
