"""A proxy in front of llama.cpp. It counts what a task costs by the server's own figures, whoever the client is."""

import contextlib
import json

import aiohttp
from aiohttp import web


class Meter:
    """Serves one task at a time, and refuses to go on with it once it has generated `token_limit` tokens."""

    def __init__(self, url, key, token_limit):
        self._url, self._key, self._token_limit = url, key, token_limit
        self._timings, self._replies = [], []  # of each call

    def settle(self):
        """Gives what the task has cost, and starts on the next one."""
        bill = {
            "calls": len(self._replies),
            "prompt": self._sum("prompt_n") + self._sum("cache_n"),
            "generated": self._sum("predicted_n"),
            "stopped": self._is_spent(),
            "replies": self._replies,
        }
        self._timings, self._replies = [], []
        return bill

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
        if self._is_spent():
            return web.json_response({"error": {"message": "the benchmark stopped this task"}}, status=403)
        body = await request.json() | {"timings_per_token": True}
        headers, patient = {"authorization": f"Bearer {self._key}"}, aiohttp.ClientTimeout()
        self._timings.append({})
        self._replies.append("")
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
                    if self._is_spent():
                        break
        return response

    def _count(self, chunk):
        self._timings[-1] = chunk.get("timings", self._timings[-1])
        self._replies[-1] += "".join(c["delta"].get("content") or "" for c in chunk.get("choices", []))

    def _sum(self, name):
        return sum(call.get(name, 0) for call in self._timings)

    def _is_spent(self):
        return self._sum("predicted_n") >= self._token_limit
