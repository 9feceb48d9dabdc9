"""The `Model` for the Messages API. Requests go through the `anthropic` package."""

import os
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from pydantic_core import to_json

from sgr_core._text import Json
from sgr_core.llm.anthropic.request import messages_body
from sgr_core.llm.anthropic.stream import MessagesReader
from sgr_core.llm.base import ModelRequest
from sgr_core.llm.endpoint import Endpoint
from sgr_core.llm.errors import ModelError
from sgr_core.llm.native.model import NativeModel, import_sdk
from sgr_core.llm.transport import ConnectionPools, address

if TYPE_CHECKING:
    import anthropic
    import httpx2

_VERSION_WITH_SAMPLING = "2023-06-01"  # the package's own, later version has no temperature, top_p or top_k
_BLOCK_BINDING_BETA = "thinking-binding-controls-2026-08-01"


class AnthropicModel(NativeModel):
    reader = MessagesReader
    request_body = staticmethod(messages_body)

    def __init__(self) -> None:
        self._pools = ConnectionPools()
        self._clients: dict[tuple[str, str | None, str | None], anthropic.AsyncAnthropic] = {}

    async def prepare(self, endpoint: Endpoint) -> None:
        await import_sdk("anthropic")
        await address(endpoint)

    async def send(self, request: ModelRequest) -> "httpx2.Response":
        import httpx2

        endpoint, body = request.endpoint, messages_body(request)
        client = await self._client(endpoint)
        # A user's own client may read the body: those for Bedrock and Vertex take the path from it.
        content: Json = {"body": body} if endpoint.llm.client else {"content": to_json(body)}
        options: Any = {"headers": _headers(endpoint, body), "max_retries": 0, "follow_redirects": False}
        response: httpx2.Response = await client.post(
            "/v1/messages", **content, cast_to=httpx2.Response, stream=True, options=options
        )
        return response

    async def _client(self, endpoint: Endpoint) -> "anthropic.AsyncAnthropic":
        await import_sdk("anthropic")
        import anthropic
        import httpx2

        if own := endpoint.llm.client:
            if not hasattr(own, "messages"):
                raise ModelError("with llm.api: anthropic, llm.client should be an AsyncAnthropic", "fatal")
            return own  # type: ignore[no-any-return]
        base_url, key = await address(endpoint)
        if (identity := (base_url, key, endpoint.llm.proxy)) not in self._clients:
            self._clients[identity] = anthropic.AsyncAnthropic(
                base_url=base_url,
                api_key=key or "none",  # without one, the package would look for credentials by itself
                http_client=self._pools.get(endpoint),
                timeout=httpx2.Timeout(None, connect=15),
                open_telemetry=False,
            )
        return self._clients[identity]

    async def close(self) -> None:
        await self._pools.close()


def _headers(endpoint: Endpoint, body: Json) -> dict[str, Any]:
    from anthropic import omit

    headers: dict[str, Any] = {}
    if not endpoint.llm.client:
        if urlsplit(endpoint.base_url).hostname != "api.anthropic.com":  # the package sends these anywhere
            for line in os.environ.get("ANTHROPIC_CUSTOM_HEADERS", "").splitlines():
                headers[line.partition(":")[0].strip().lower()] = omit
        if endpoint.api_key and "authorization" in headers:
            headers["authorization"] = f"Bearer {endpoint.api_key}"
        elif not (endpoint.api_key or endpoint.is_local):
            headers["authorization"] = omit
    headers["content-type"] = "application/json"
    if body.keys() & {"temperature", "top_p", "top_k"}:
        headers["anthropic-version"] = _VERSION_WITH_SAMPLING
    headers |= {name.lower(): value for name, value in endpoint.llm.extra_headers.items()}
    if isinstance(body.get("thinking"), dict) and "block_binding" in body["thinking"]:
        headers["anthropic-beta"] = ",".join(
            filter(None, [headers.get("anthropic-beta"), _BLOCK_BINDING_BETA])
        )
    return headers
