from pydantic_ai import Agent
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider

from rivals import BASE_URL, QUESTION, TOOLS, report


async def drain(_context, events):
    async for _ in events:
        pass


model = OpenAIChatModel("local", provider=OpenAIProvider(base_url=BASE_URL, api_key="none"))
agent = Agent(
    model,
    instructions="Use the tools to find out what you do not know; never guess.",
    tools=TOOLS,
    model_settings={"temperature": 0},
)
report(agent.run_sync(QUESTION, event_stream_handler=drain).output)
