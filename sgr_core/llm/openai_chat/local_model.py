"""The `Model` for a `local:` model: chat completions, with the start of the prompt kept on disk."""

import contextlib
import sys

from sgr_core._concurrency import in_thread
from sgr_core.llm.base import ModelRequest, ModelResponse, OnDelta
from sgr_core.llm.local import server
from sgr_core.llm.local.prompt_cache import PromptReader
from sgr_core.llm.openai_chat.messages import to_chat
from sgr_core.llm.openai_chat.model import OpenAIChatModel
from sgr_core.llm.openai_chat.request import chat_body
from sgr_core.llm.transport import ConnectionPools


class LocalModel(OpenAIChatModel):
    def __init__(self) -> None:
        super().__init__()
        self._pools = ConnectionPools()
        self._loaded: set[str] = set()  # from here on, the server has these in its own cache

    async def complete(self, request: ModelRequest, on_delta: OnDelta | None) -> ModelResponse:
        import httpx2

        # Reading ahead only saves time. If the server has died, the request itself fails, and is retried.
        with contextlib.suppress(OSError, httpx2.HTTPError):
            await self._read_ahead(request)
        return await super().complete(request, on_delta)

    async def _read_ahead(self, request: ModelRequest) -> None:
        running = await in_thread(server.start, request.endpoint.model)
        reader = PromptReader(running, self._pools.get(request.endpoint))
        fixed = [to_chat(message) for message in request.fixed_prefix]
        if fixed and (identity := repr([running.process.pid, fixed])) not in self._loaded:
            self._loaded.add(identity)
            await reader.load_or_save(fixed)
        if sys.stderr.isatty() and "tools" not in (body := chat_body(request)):
            await reader.read(body["messages"])

    async def close(self) -> None:
        await super().close()
        await self._pools.close()
