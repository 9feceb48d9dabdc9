import asyncio

from pydantic_ai import Agent
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider
from pydantic_ai.usage import UsageLimits
from workload import BASE_URL, MODEL, SYSTEM, TASK, TOOLS, measure

agent = Agent(
    OpenAIChatModel(MODEL, provider=OpenAIProvider(base_url=BASE_URL, api_key="x")),
    instructions=SYSTEM,
    tools=TOOLS,
)


async def drain(_context, events):
    async for _ in events:
        pass


async def run():
    return (
        await agent.run(TASK, event_stream_handler=drain, usage_limits=UsageLimits(request_limit=10_000))
    ).output


asyncio.run(measure(run))
