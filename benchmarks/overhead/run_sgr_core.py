"""sgr-core on its defaults, so with the journal and the run logs on. AGENT in the environment names the strategy."""

import asyncio
import os

from workload import BASE_URL, MODEL, SYSTEM, TASK, TOOLS, measure

from sgr_core import Config, Runtime

config = Config(
    llm={"api_key": "x", "base_url": BASE_URL, "model": MODEL}, execution={"max_iterations": 10_000}
)
config.agents["bench"] = {"base_class": os.environ["AGENT"], "prompts": {"system": SYSTEM}, "tools": TOOLS}


async def main():
    async with Runtime(config) as runtime:

        async def run():
            async for event in runtime.stream("bench", TASK):
                last = event
            return last.answer

        await measure(run)


asyncio.run(main())
