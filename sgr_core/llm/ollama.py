"""Ollama drops the oldest messages of a request that is too long, and says nothing. So none is sent to it."""

import asyncio
from typing import Any

from sgr_core.llm.base import ModelRequest
from sgr_core.llm.endpoint import Endpoint
from sgr_core.llm.errors import ModelError
from sgr_core.llm.sse import loads
from sgr_core.llm.tokens import estimate_tokens
from sgr_core.llm.transport import ConnectionPools

SMALLEST_WINDOW = 4096  # its default on most machines, assumed where it does not tell
_USABLE = 0.85  # of the window; the rest is for the reply and the chat template


class Ollama:
    def __init__(self) -> None:
        self._pools = ConnectionPools()

    async def check_fits(self, request: ModelRequest) -> None:
        """Raise an overflow if the request may not fit the window that the server really gives the model."""
        window, tokens = await self.window(request.endpoint), estimate_tokens(request)
        if window and tokens > window * _USABLE:
            raise ModelError(
                f"the request has about {tokens:,} tokens, and Ollama gives this model a window of {window:,}, "
                "past which it drops the task; start Ollama with a larger OLLAMA_CONTEXT_LENGTH",
                "overflow",
            )

    async def window(self, endpoint: Endpoint) -> int | None:
        """Ask for the window each time, since a restart changes it. Returns None if there is no such limit."""
        import httpx2

        if endpoint.model.endswith((":cloud", "-cloud")):  # such a model runs elsewhere, with its full window
            return endpoint.llm.context_window
        try:
            async with asyncio.timeout(endpoint.llm.timeout):
                if not (window := await self._loaded_window(endpoint)):
                    # A request without a prompt loads the model, and only then is its window decided.
                    await self._ask(endpoint, "POST", "generate", {"model": endpoint.model, "stream": False})
                    window = await self._loaded_window(endpoint)
        except (httpx2.HTTPError, TimeoutError, OSError):
            raise ModelError("cannot reach Ollama; start it, or check OLLAMA_HOST or llm.base_url") from None
        known = [size for size in (window, endpoint.llm.context_window) if size]
        return min(known, default=SMALLEST_WINDOW)

    async def _loaded_window(self, endpoint: Endpoint) -> int | None:
        names = (endpoint.model.lower(), f"{endpoint.model.lower()}:latest")
        match await self._ask(endpoint, "GET", "ps"):
            case {"models": [*models]}:
                for model in models:
                    match model:
                        case {"name": str(name), "context_length": int(window)} if name.lower() in names:
                            return window
        return None

    async def _ask(self, endpoint: Endpoint, method: str, path: str, body: Any = None) -> Any:
        url = f"{endpoint.base_url.rstrip('/').removesuffix('/v1')}/api/{path}"
        key = {"Authorization": f"Bearer {endpoint.api_key}"} if endpoint.api_key else {}
        headers = key | endpoint.llm.extra_headers
        response = await self._pools.get(endpoint).request(
            method, url, json=body, headers=headers, timeout=None
        )
        return loads(response.content)

    async def close(self) -> None:
        await self._pools.close()
