"""A proxy in front of llama.cpp. It counts what a task costs by the server's own figures, whoever the client is."""

import asyncio
import contextlib
import json

import aiohttp
from aiohttp import web


class Meter:
    def __init__(self, url, key, token_limit):
        self._url, self._key, self._token_limit = url, key, token_limit
        self._calls = []  # the latest timings of each
        self.replies = []
        self.writing = asyncio.Event()  # the model has read the first prompt
        self.spent = asyncio.Event()  # the limit of generated tokens is reached

    @property
    def cost(self):
        read, cached, generated = (
            sum(call.get(name, 0) for call in self._calls) for name in ("prompt_n", "cache_n", "predicted_n")
        )
        return {"calls": len(self._calls), "prompt": read + cached, "generated": generated}

    @contextlib.asynccontextmanager
    async def listening(self):
        """Gives the base URL for the client."""
        app = web.Application()
        app.router.add_post("/v1/chat/completions", self._forward)
        runner = web.AppRunner(app, handler_cancellation=True, shutdown_timeout=1)
        await runner.setup()
        await web.TCPSite(runner, "127.0.0.1", 0).start()
        try:
            yield f"http://127.0.0.1:{runner.addresses[0][1]}/v1"
        finally:
            await runner.cleanup()

    async def _forward(self, request):
        body = await request.json() | {"timings_per_token": True}
        headers, patient = {"authorization": f"Bearer {self._key}"}, aiohttp.ClientTimeout()
        self._calls.append({})
        self.replies.append("")
        async with (
            aiohttp.ClientSession(headers=headers, timeout=patient) as session,
            session.post(f"{self._url}/chat/completions", json=body) as reply,
        ):
            response = web.StreamResponse(status=reply.status, headers={"content-type": reply.content_type})
            await response.prepare(request)
            with contextlib.suppress(ConnectionError):
                async for line in reply.content:
                    if line.startswith(b"data: {"):
                        self._count(json.loads(line.removeprefix(b"data: ")))
                    await response.write(line)
        return response

    def _count(self, chunk):
        self._calls[-1] = chunk.get("timings", self._calls[-1])
        self.replies[-1] += "".join(c["delta"].get("content") or "" for c in chunk.get("choices", []))
        self.writing.set()
        if self.cost["generated"] >= self._token_limit:
            self.spent.set()
