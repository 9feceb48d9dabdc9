"""sgr-core on its defaults, so with the journal and the run logs on.

AGENT, API and GC_THRESHOLD in the environment are optional.
"""

import asyncio
import gc
import os

from workload import BASE_URL, MODEL, SYSTEM, TASK, TOOLS, measure

from sgr_core import Config, Runtime

if threshold := os.environ.get("GC_THRESHOLD"):
    gc.set_threshold(int(threshold))
AGENT = os.environ.get("AGENT", "ToolCallingAgent")
llm = {"api_key": "x", "base_url": BASE_URL, "model": MODEL}
if api := os.environ.get("API"):
    llm |= {"api": api, "base_url": BASE_URL if api == "responses" else BASE_URL.removesuffix("/v1")}
config = Config(llm=llm, execution={"max_iterations": 10_000})
config.agents["bench"] = {"base_class": AGENT, "prompts": {"system": SYSTEM}, "tools": TOOLS}


async def main():
    async with Runtime(config) as runtime:

        async def run():
            async for event in runtime.stream("bench", TASK):
                last = event
            return last.answer

        await measure(run)


asyncio.run(main())
