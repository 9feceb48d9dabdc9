"""The `Model` for chat completions."""

from sgr_core._concurrency import invoke
from sgr_core.llm.base import Model, ModelRequest, ModelResponse, OnDelta
from sgr_core.llm.endpoint import Endpoint
from sgr_core.llm.errors import ModelError
from sgr_core.llm.openai_chat.request import chat_body, encoded_chat_body
from sgr_core.llm.openai_chat.stream import Assembler, from_message
from sgr_core.llm.openai_client import OpenAIClients
from sgr_core.llm.transport import read_response


class OpenAIChatModel(Model):
    request_body = staticmethod(chat_body)

    def __init__(self) -> None:
        self._clients = OpenAIClients()

    async def prepare(self, endpoint: Endpoint) -> None:
        if not callable(endpoint.llm.client):
            await self._clients.prepare(endpoint)

    async def complete(self, request: ModelRequest, on_delta: OnDelta | None) -> ModelResponse:
        endpoint, assembler = request.endpoint, Assembler()
        body = chat_body(request) if endpoint.llm.client else encoded_chat_body(request)
        if callable(endpoint.llm.client):  # a function in place of a server
            return from_message(await invoke(endpoint.llm.client, body))
        await read_response(
            self._clients.post(endpoint, "/chat/completions", body), assembler, endpoint, on_delta
        )
        try:
            return assembler.finish()
        except ModelError as error:
            error.usage = assembler.usage
            raise

    async def close(self) -> None:
        await self._clients.close()
