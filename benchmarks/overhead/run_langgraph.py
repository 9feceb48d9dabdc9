"""LangGraph; with CHECKPOINTS=FILE in the environment, durable on its SQLite checkpointer."""

import asyncio
import contextlib
import os
import uuid

from langchain.agents import create_agent
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
from workload import BASE_URL, MODEL, SYSTEM, TASK, TOOLS, measure


async def main():
    file = os.environ.get("CHECKPOINTS")
    async with AsyncSqliteSaver.from_conn_string(file) if file else contextlib.nullcontext() as saver:
        agent = create_agent(
            ChatOpenAI(model=MODEL, base_url=BASE_URL, api_key="x"),
            TOOLS,
            system_prompt=SYSTEM,
            checkpointer=saver,
        )

        async def run():
            config = {"configurable": {"thread_id": uuid.uuid4().hex}, "recursion_limit": 10_000}
            stream = agent.astream({"messages": [("user", TASK)]}, config, stream_mode="messages")
            return "".join([m.content async for m, about in stream if about["langgraph_node"] == "model"])

        await measure(run)


asyncio.run(main())
