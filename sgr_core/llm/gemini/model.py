"""The `Model` for Gemini. The `google-genai` package makes each request's URL and authentication."""

from typing import TYPE_CHECKING
from urllib.parse import quote

from pydantic_core import to_json

from sgr_core._concurrency import in_thread
from sgr_core.llm.base import ModelRequest
from sgr_core.llm.endpoint import Endpoint
from sgr_core.llm.errors import ModelError
from sgr_core.llm.gemini.request import gemini_body
from sgr_core.llm.gemini.stream import GeminiReader
from sgr_core.llm.http import certificates
from sgr_core.llm.native.model import NativeModel, import_sdk
from sgr_core.llm.transport import ConnectionPools

if TYPE_CHECKING:
    import httpx2
    from google import genai


class GeminiModel(NativeModel):
    reader = GeminiReader
    request_body = staticmethod(gemini_body)

    def __init__(self) -> None:
        self._pools = ConnectionPools()
        self._clients: dict[tuple[str, str | None], genai.Client] = {}

    async def prepare(self, endpoint: Endpoint) -> None:
        await self._client(endpoint)

    async def send(self, request: ModelRequest) -> "httpx2.Response":
        import httpx2

        endpoint = request.endpoint
        client = await self._client(endpoint)
        # The package's public methods keep a reply's bytes to themselves, so it only prepares the request.
        prepared = client._api_client._build_request("post", _path(endpoint), {})
        headers = httpx2.Headers(prepared.headers)
        if not endpoint.api_key:
            del headers["x-goog-api-key"]
        headers.update(endpoint.llm.extra_headers)
        pool, content = self._pools.get(endpoint), to_json(gemini_body(request))
        timeout = httpx2.Timeout(None, connect=15)
        sent = pool.build_request("POST", prepared.url, headers=headers, content=content, timeout=timeout)
        response = await pool.send(sent, stream=True, follow_redirects=False)  # a redirect would get the key
        return response.raise_for_status()

    async def _client(self, endpoint: Endpoint) -> "genai.Client":
        if endpoint.llm.client or endpoint.is_local:
            raise ModelError("llm.api: gemini takes neither llm.client nor a local: model", "fatal")
        if (identity := (endpoint.base_url, endpoint.api_key)) not in self._clients:
            await import_sdk("gemini")
            self._clients[identity] = await in_thread(_make_client, *identity)
        return self._clients[identity]

    async def close(self) -> None:
        for client in self._clients.values():
            client.close()
            await client.aio.aclose()
        await self._pools.close()


def _make_client(base_url: str, key: str | None) -> "genai.Client":
    from google import genai

    # Given no certificates, the package loads them again for each of the connection pools that it makes.
    shared = {"verify": certificates(), "ssl": certificates()}
    options = genai.types.HttpOptions(base_url=base_url, client_args=shared, async_client_args=shared)
    # Without these two arguments the package would take a key, or choose Vertex AI, from the environment.
    return genai.Client(api_key=key or "none", vertexai=False, http_options=options)


def _path(endpoint: Endpoint) -> str:
    name = endpoint.model
    if not name.startswith(("models/", "tunedModels/")):
        name = f"models/{name}"
    collection, _, model = name.partition("/")
    method = "streamGenerateContent?alt=sse" if endpoint.quirks.stream else "generateContent"
    return f"{collection}/{quote(model, safe='')}:{method}"
