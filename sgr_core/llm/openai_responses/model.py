"""The `Model` for the Responses API."""

from typing import TYPE_CHECKING

from sgr_core.llm.base import ModelRequest
from sgr_core.llm.endpoint import Endpoint
from sgr_core.llm.native.model import NativeModel
from sgr_core.llm.openai_client import OpenAIClients
from sgr_core.llm.openai_responses.request import responses_body
from sgr_core.llm.openai_responses.stream import ResponsesReader

if TYPE_CHECKING:
    import httpx2


class OpenAIResponsesModel(NativeModel):
    reader = ResponsesReader
    request_body = staticmethod(responses_body)

    def __init__(self) -> None:
        self._clients = OpenAIClients()

    async def prepare(self, endpoint: Endpoint) -> None:
        await self._clients.prepare(endpoint)

    async def send(self, request: ModelRequest) -> "httpx2.Response":
        return await self._clients.post(request.endpoint, "/responses", responses_body(request))

    async def close(self) -> None:
        await self._clients.close()
