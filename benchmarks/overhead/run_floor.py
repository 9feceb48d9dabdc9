"""The floor: a bare loop with no validation, events or journal. CLIENT in the environment picks the wire:

aiohttp      aiohttp and a JSON parser, nothing else
sdk          the openai package as its README shows it
sdk-raw      the openai package sends prepared bodies; the stream is parsed here
sdk-aiohttp  the same, on the openai package's aiohttp transport
"""

import asyncio
import json
import os

from pydantic_core import from_json, to_json
from workload import BASE_URL, MODEL, SYSTEM, TASK, TOOLS, lookup, measure

CLIENT = os.environ.get("CLIENT", "aiohttp")
SPARE = {"path": {"type": "string"}, "limit": {"type": "integer"}, "exact": {"type": "boolean"}}
LOOKUP = {"n": {"type": "integer"}, "query": {"type": "string"}}
SPECS = [
    {
        "type": "function",
        "function": {
            "name": t.__name__,
            "description": t.__doc__,
            "parameters": {"type": "object", "properties": LOOKUP if t is lookup else SPARE},
        },
    }
    for t in TOOLS
]


async def split(blocks):
    rest = b""
    async for block in blocks:
        *events, rest = (rest + block).split(b"\n\n")
        for event in events:
            if event != b"data: [DONE]":
                yield from_json(event[6:])["choices"][0]["delta"]


async def via_aiohttp(session, body):
    async with session.post(BASE_URL + "/chat/completions", data=to_json(body)) as response:
        async for delta in split(response.content.iter_any()):
            yield delta


async def via_sdk(client, body):
    async for chunk in await client.chat.completions.create(**body):
        delta = chunk.choices[0].delta
        calls = [
            {"id": c.id, "function": {"arguments": c.function.arguments}} for c in delta.tool_calls or []
        ]
        yield {"content": delta.content, "tool_calls": calls}


async def via_sdk_raw(client, body):
    import httpx2

    response = await client.post(
        "/chat/completions",
        content=to_json(body),
        cast_to=httpx2.Response,
        stream=True,
        options={"headers": {"content-type": "application/json"}},
    )
    async for delta in split(response.aiter_raw()):
        yield delta


async def main():
    if CLIENT == "aiohttp":
        import aiohttp

        client, deltas = aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)), via_aiohttp
    else:
        import openai

        transport = openai.DefaultAioHttpClient() if CLIENT == "sdk-aiohttp" else None
        client = openai.AsyncOpenAI(base_url=BASE_URL, api_key="x", http_client=transport)
        deltas = via_sdk if CLIENT == "sdk" else via_sdk_raw

    async def run():
        messages = [{"role": "system", "content": SYSTEM}, {"role": "user", "content": TASK}]
        while True:
            text, arguments, call_id = [], [], None
            async for delta in deltas(
                client, {"model": MODEL, "messages": messages, "tools": SPECS, "stream": True}
            ):
                text.append(delta.get("content") or "")
                for call in delta.get("tool_calls", ()):
                    call_id = call.get("id") or call_id
                    arguments.append(call["function"]["arguments"])
            if call_id is None:
                return "".join(text)
            call = {
                "id": call_id,
                "type": "function",
                "function": {"name": "lookup", "arguments": "".join(arguments)},
            }
            result = await lookup(**json.loads(call["function"]["arguments"]))
            messages += [
                {"role": "assistant", "tool_calls": [call]},
                {"role": "tool", "tool_call_id": call_id, "content": result},
            ]

    async with client:
        await measure(run)


asyncio.run(main())
