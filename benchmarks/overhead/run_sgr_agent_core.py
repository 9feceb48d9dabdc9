"""sgr-agent-core 0.7.1; AGENT in the environment names its class (default ToolCallingAgent)."""

import asyncio
import inspect
import os

from pydantic import create_model
from workload import BASE_URL, MODEL, SYSTEM, TASK, TOOLS, measure

from sgr_agent_core import AgentDefinition, AgentFactory, BaseTool, GlobalConfig


def as_tool(function):
    class Base(BaseTool):
        async def __call__(self, context, config, **_):
            return await function(**{name: getattr(self, name) for name in fields})

    fields = {p.name: (p.annotation, ...) for p in inspect.signature(function).parameters.values()}
    return create_model(function.__name__, __base__=Base, __doc__=function.__doc__, **fields)


GlobalConfig(
    llm={"api_key": "x", "base_url": BASE_URL, "model": MODEL},
    execution={"logs_dir": "", "max_iterations": 10_000},
)
definition = AgentDefinition(
    name="bench",
    base_class=os.environ.get("AGENT", "ToolCallingAgent"),
    prompts={"system_prompt_str": SYSTEM},
    tools=[*map(as_tool, TOOLS), "final_answer_tool"],
)


async def run():
    agent = await AgentFactory.create(definition, [{"role": "user", "content": TASK}])
    return await agent.execute()


asyncio.run(measure(run))
