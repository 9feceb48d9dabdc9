import asyncio
import inspect
import json

from pydantic import create_model

from rivals import BASE_URL, QUESTION, TOOLS, report
from sgr_agent_core import AgentDefinition, AgentFactory, BaseTool, GlobalConfig


def as_tool(function):
    class Base(BaseTool):
        async def __call__(self, context, config, **_):
            try:
                result = await function(**{name: getattr(self, name) for name in fields})
            except LookupError as error:
                return f"Error: {error}"
            return result if isinstance(result, str) else json.dumps(result)

    fields = {p.name: (p.annotation, ...) for p in inspect.signature(function).parameters.values()}
    return create_model(function.__name__, __base__=Base, __doc__=function.__doc__, **fields)


async def main():
    llm = {"api_key": "none", "base_url": BASE_URL, "model": "local", "temperature": 0}
    GlobalConfig(llm=llm, execution={"logs_dir": ""})
    tools = [*map(as_tool, TOOLS), "final_answer_tool"]
    definition = AgentDefinition(name="agent", base_class="SGRAgent", tools=tools)
    agent = await AgentFactory.create(definition, [{"role": "user", "content": QUESTION}])
    report(await agent.execute())


asyncio.run(main())
