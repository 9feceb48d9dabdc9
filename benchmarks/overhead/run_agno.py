import asyncio

from agno.agent import Agent
from agno.models.openai import OpenAIChat
from workload import BASE_URL, MODEL, SYSTEM, TASK, TOOLS, measure

agent = Agent(
    model=OpenAIChat(id=MODEL, base_url=BASE_URL, api_key="x"),
    instructions=SYSTEM,
    tools=TOOLS,
    telemetry=False,
)


async def run():
    return "".join([event.content or "" async for event in agent.arun(TASK, stream=True)])


asyncio.run(measure(run))
