"""Sending a request through the `openai` package, and reading the answer's bytes ourselves."""

import asyncio
import contextlib
import importlib
import sys
from typing import TYPE_CHECKING, Any

from pydantic_core import to_json

from sgr_core._concurrency import in_thread, invoke
from sgr_core._text import Json
from sgr_core.errors import SgrError, describe
from sgr_core.llm.base import Model, ModelRequest, ModelResponse, OnDelta
from sgr_core.llm.endpoint import Endpoint, is_openai
from sgr_core.llm.errors import ModelError, from_error
from sgr_core.llm.http import certificates
from sgr_core.llm.local import server as local
from sgr_core.llm.openai_chat.request import chat_body
from sgr_core.llm.openai_chat.stream import Assembler, from_message

if TYPE_CHECKING:
    import httpx2
    import openai

_LINGER = 0.25  # seconds to wait for the end of the body after [DONE], so that the connection can be reused
# Headers that the package adds. No server needs them, and each is copied several times for a request.
_ABOUT_THIS_MACHINE = [
    f"X-Stainless-{name}"
    for name in ("Lang", "Package-Version", "OS", "Arch", "Runtime", "Runtime-Version", "Async")
]
_USAGE_WAIT = 5  # seconds to wait for the usage after the finish reason


class OpenAIChatModel(Model):
    request_body = staticmethod(chat_body)

    def __init__(self) -> None:
        self._pools: dict[tuple[str | None, bool], httpx2.AsyncClient] = {}
        self._clients: dict[tuple[str, str | None, str | None], openai.AsyncOpenAI] = {}

    async def prepare(self, endpoint: Endpoint) -> None:
        if not self._clients and not callable(endpoint.llm.client) and "openai" not in sys.modules:
            await in_thread(_import_openai)
        if endpoint.is_local:
            await in_thread(local.serve, endpoint.model)

    async def complete(self, request: ModelRequest, on_delta: OnDelta | None) -> ModelResponse:
        endpoint, body = request.endpoint, chat_body(request)
        if callable(endpoint.llm.client):  # a function in place of a server
            return from_message(await invoke(endpoint.llm.client, body))
        await self._read(endpoint, body, assembler := Assembler(), on_delta)
        return assembler.finish()

    async def _read(
        self,
        endpoint: Endpoint,
        body: Json,
        assembler: Assembler,
        on_delta: OnDelta | None,
    ) -> None:
        import httpx2
        import openai

        client, timeout = await self._client(endpoint), endpoint.llm.timeout
        # A user's own client may read the body: Azure's takes the path from it.
        content: Json = {"body": body} if endpoint.llm.client else {"content": to_json(body)}
        path = "/chat/completions"
        if not (endpoint.llm.client or endpoint.is_local or "?" in endpoint.llm.base_url):
            path = endpoint.llm.base_url.rstrip("/") + path  # else the package joins the two for each request
        try:
            async with asyncio.timeout(timeout) as deadline:
                response = await client.post(
                    path,
                    **content,
                    cast_to=httpx2.Response,
                    stream=True,
                    options={"headers": _headers(endpoint), "max_retries": 0},
                )
                async with contextlib.aclosing(response):
                    async for block in response.aiter_bytes():
                        before = assembler.chunks
                        assembler.feed(block)
                        if assembler.chunks > before or assembler.done:
                            _extend(deadline, assembler, timeout)
                            if on_delta:
                                for delta in assembler.deltas():
                                    on_delta(delta)
        except openai.APIStatusError as error:
            raise from_error(error.body, error.status_code, error.response.headers) from None
        except SgrError:
            raise
        except Exception as error:  # each transport has its own exceptions
            if assembler.done or assembler.finish_reason:
                return  # only the usage can have been lost
            if isinstance(error, TimeoutError):
                raise ModelError(f"the server was silent for {timeout:g} s (llm.timeout)") from None
            cause = describe((isinstance(error, openai.APIError) and error.__cause__) or error)
            if assembler.chunks:
                raise ModelError(f"the connection broke ({cause})") from None
            keys = "llm.proxy and llm.base_url" if endpoint.llm.proxy else "llm.base_url"
            raise ModelError(f"cannot reach the server; check {keys} ({cause})") from None

    async def _client(self, endpoint: Endpoint) -> "openai.AsyncOpenAI":
        import httpx2
        import openai

        if endpoint.llm.client:
            return endpoint.llm.client  # type: ignore[no-any-return]
        url, key, proxy = endpoint.llm.base_url, endpoint.api_key, endpoint.llm.proxy or None
        if endpoint.is_local:
            url, key = await in_thread(local.serve, endpoint.model)
        if (url, key, proxy) not in self._clients:
            if (proxy, endpoint.is_local) not in self._pools:
                # aiohttp costs far less CPU, but does not speak SOCKS.
                socks = str(proxy).startswith("socks")
                pool = openai.DefaultAsyncHttpxClient if socks else openai.DefaultAioHttpClient
                limits = httpx2.Limits(max_connections=10_000, max_keepalive_connections=1000)
                self._pools[proxy, endpoint.is_local] = pool(
                    proxy=proxy,
                    limits=limits,
                    trust_env=not endpoint.is_local,
                    verify=certificates(),
                )
            self._clients[url, key, proxy] = openai.AsyncOpenAI(
                base_url=url,
                api_key=key or "none",
                http_client=self._pools[proxy, endpoint.is_local],
                timeout=httpx2.Timeout(None, connect=15),
                default_headers=dict.fromkeys(_ABOUT_THIS_MACHINE, openai.omit),  # type: ignore[arg-type]
            )
        return self._clients[url, key, proxy]

    async def close(self) -> None:
        for pool in self._pools.values():
            await pool.aclose()


def _import_openai() -> None:
    importlib.import_module("openai")
    importlib.import_module("aiohttp")
    certificates()


def _extend(deadline: asyncio.Timeout, assembler: Assembler, timeout: float) -> None:
    """Move the deadline after a sign of life. Setting a timer costs more than a chunk, so small moves wait."""
    wait = _LINGER if assembler.done else min(timeout, _USAGE_WAIT) if assembler.finish_reason else timeout
    due, set_for = asyncio.get_running_loop().time() + wait, deadline.when() or 0
    if due < set_for or (due > set_for + wait / 100 and not assembler.done):
        deadline.reschedule(due)


def _headers(endpoint: Endpoint) -> dict[str, Any]:
    from openai import omit

    headers: dict[str, Any] = {"Content-Type": "application/json"}
    if not (endpoint.api_key or endpoint.is_local or endpoint.llm.client):
        headers["Authorization"] = omit
    if not (endpoint.llm.client or is_openai(endpoint.llm.base_url)):  # the package takes them from variables
        headers |= {"OpenAI-Organization": omit, "OpenAI-Project": omit}
    return headers | {name.title(): value for name, value in endpoint.llm.extra_headers.items()}
