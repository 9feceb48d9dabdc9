"""Posting a request through the `openai` package, for chat completions and for the Responses API."""

import asyncio
import importlib
import re
import sys
from typing import TYPE_CHECKING, Any
from urllib.parse import parse_qsl, urlsplit

from pydantic_core import to_json

from sgr_core._concurrency import in_thread
from sgr_core._text import Json
from sgr_core.llm.endpoint import Endpoint, is_openai
from sgr_core.llm.http import certificates
from sgr_core.llm.profiles import AZURE_HOSTS, host_of
from sgr_core.llm.transport import ConnectionPools, address

if TYPE_CHECKING:
    import httpx2
    import openai

# Headers that the package adds. No server needs them, and each is copied several times for a request.
_ABOUT_THIS_MACHINE = [
    f"X-Stainless-{name}"
    for name in ("Lang", "Package-Version", "OS", "Arch", "Runtime", "Runtime-Version", "Async")
]


class OpenAIClients:
    """One client for each server and key. They share their connections."""

    def __init__(self) -> None:
        self._pools = ConnectionPools()
        self._clients: dict[tuple[str, str | None, str | None], openai.AsyncOpenAI] = {}

    async def prepare(self, endpoint: Endpoint) -> None:
        """Import the package, and start a `local:` model's server."""
        if not self._clients and "openai" not in sys.modules:
            await asyncio.gather(address(endpoint), in_thread(_import_openai))
        else:
            await address(endpoint)

    async def post(self, endpoint: Endpoint, path: str, body: Json | bytes) -> "httpx2.Response":
        """Send `body` to a path such as `/chat/completions`, and return the response with its body unread."""
        import httpx2

        options: Any = {"headers": _headers(endpoint), "max_retries": 0}
        if client := endpoint.llm.client:  # it may read the body: Azure's client takes the path from it
            content: Json = {"body": body}
        else:
            base_url, key = await address(endpoint)
            client, content = (
                self._client(endpoint, base_url, key),
                {"content": body if isinstance(body, bytes) else to_json(body)},
            )
            base_url, _, query = base_url.partition("?")
            path = base_url.rstrip("/").removesuffix(path) + path  # Azure's portal shows the whole URL
            options["params"] = dict(parse_qsl(query, keep_blank_values=True))
        response: httpx2.Response = await client.post(
            path, **content, cast_to=httpx2.Response, stream=True, options=options
        )
        return response

    def _client(self, endpoint: Endpoint, base_url: str, key: str | None) -> "openai.AsyncOpenAI":
        import httpx2
        import openai

        if (identity := (base_url, key, endpoint.llm.proxy)) not in self._clients:
            self._clients[identity] = openai.AsyncOpenAI(
                base_url=base_url.partition("?")[0],
                api_key=key or "none",
                http_client=self._pools.get(endpoint),
                timeout=httpx2.Timeout(None, connect=15),
                default_headers=dict.fromkeys(_ABOUT_THIS_MACHINE, openai.omit),  # type: ignore[arg-type]
            )
        return self._clients[identity]

    async def close(self) -> None:
        await self._pools.close()


def _import_openai() -> None:
    importlib.import_module("openai")
    importlib.import_module("aiohttp")
    certificates()


def _headers(endpoint: Endpoint) -> dict[str, Any]:
    from openai import omit

    headers: dict[str, Any] = {"Content-Type": "application/json"}
    if not (endpoint.llm.client or endpoint.is_local):
        if not endpoint.api_key:
            headers["Authorization"] = omit
        elif _is_azure(endpoint.base_url):  # its deployment URLs read a key only from this header
            headers["Api-Key"] = endpoint.api_key
    if not (endpoint.llm.client or is_openai(endpoint.base_url)):  # the package takes them from variables
        headers |= {"OpenAI-Organization": omit, "OpenAI-Project": omit}
    return headers | {name.title(): value for name, value in endpoint.llm.extra_headers.items()}


def _is_azure(url: str) -> bool:
    return bool(re.search(AZURE_HOSTS, host_of(url))) or "api-version=" in urlsplit(url).query
