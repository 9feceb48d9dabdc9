"""What the built-in adapters share: connection pools, and reading a response's bytes within a deadline."""

import asyncio
import contextlib
from collections.abc import Awaitable, Iterable
from typing import TYPE_CHECKING, Any, Protocol

from sgr_core._concurrency import in_thread
from sgr_core.errors import SgrError, describe
from sgr_core.events import Usage
from sgr_core.llm.base import ModelDelta, OnDelta
from sgr_core.llm.endpoint import Endpoint
from sgr_core.llm.errors import ModelError, from_error
from sgr_core.llm.http import certificates
from sgr_core.llm.local import server as local
from sgr_core.llm.sse import loads

if TYPE_CHECKING:
    import httpx2

MAX_ERROR_BYTES = 100_000
_LINGER = 0.25  # seconds to wait for the body to end after its last event, so that the connection is reused
_USAGE_WAIT = 5  # seconds to wait for the usage after the finish reason


class ResponseReader(Protocol):
    """An adapter's parser for the bytes of one response."""

    @property
    def chunks(self) -> int:
        """A count that grows with each sign of life that is more than a keep-alive."""

    @property
    def finish_reason(self) -> str:
        """Not empty once the reply is whole, though its usage may still follow."""

    @property
    def done(self) -> bool:
        """Whether the last event has come."""

    @property
    def usage(self) -> Usage | None:
        """What the server has reported so far."""

    def feed(self, block: bytes) -> None: ...

    def deltas(self) -> Iterable[ModelDelta]:
        """Return what has arrived since the last call."""


class ConnectionPools:
    """One HTTP client for each proxy, to hand to an SDK."""

    def __init__(self) -> None:
        self._pools: dict[tuple[str | None, bool], httpx2.AsyncClient] = {}

    def get(self, endpoint: Endpoint) -> "httpx2.AsyncClient":
        import httpx2
        import openai

        proxy = endpoint.llm.proxy or None
        if (proxy, endpoint.is_local) not in self._pools:
            # aiohttp costs far less CPU, but does not speak SOCKS.
            socks = str(proxy).startswith("socks")
            pool = openai.DefaultAsyncHttpxClient if socks else openai.DefaultAioHttpClient
            self._pools[proxy, endpoint.is_local] = pool(
                proxy=proxy,
                limits=httpx2.Limits(max_connections=10_000, max_keepalive_connections=1000),
                trust_env=not endpoint.is_local,
                verify=certificates(),
                event_hooks={"response": [limit_error_body]},
            )
        return self._pools[proxy, endpoint.is_local]

    async def close(self) -> None:
        for pool in self._pools.values():
            await pool.aclose()


async def limit_error_body(response: Any) -> None:
    """An httpx response hook that keeps only the start of an error's body, which an SDK would read whole."""
    if response.is_success:
        return
    start = bytearray()
    async with contextlib.aclosing(response), contextlib.aclosing(response.aiter_bytes()) as blocks:
        async for block in blocks:
            start += block
            if len(start) >= MAX_ERROR_BYTES:
                break
    response._content = bytes(start[:MAX_ERROR_BYTES])  # httpx has no public way to mark a body as read


async def address(endpoint: Endpoint) -> tuple[str, str | None]:
    """Return the base URL and the key to use. A `local:` model's server is started if need be."""
    if not endpoint.is_local:
        return endpoint.base_url, endpoint.api_key
    url, key = await in_thread(local.serve, endpoint.model)
    return url if endpoint.api in ("chat", "responses") else url.removesuffix("/v1"), key


async def read_response(
    sending: Awaitable[Any], reader: ResponseReader, endpoint: Endpoint, on_delta: OnDelta | None
) -> None:
    """Feed a response's body to `reader`. Raises `ModelError` for an error status, silence or a broken connection.

    Args:
        sending: Sends the request, and gives an httpx response whose body has not been read.
        reader: The adapter's parser.
        endpoint: Its `llm.timeout` is how long the server may stay silent.
        on_delta: Gets the reader's deltas as they arrive.
    """
    timeout = endpoint.llm.timeout
    try:
        async with asyncio.timeout(timeout) as deadline, contextlib.aclosing(await sending) as response:
            async for block in response.aiter_bytes():
                before = reader.chunks
                reader.feed(block)
                if reader.chunks > before or reader.done:
                    _extend(deadline, reader, timeout)
                    if on_delta:
                        for delta in reader.deltas():
                            on_delta(delta)
    except ModelError as error:
        error.usage = error.usage or reader.usage
        raise
    except SgrError:
        raise
    except Exception as error:  # each SDK and each transport has its own exceptions
        if not (reader.done or reader.finish_reason):  # else only the usage can have been lost
            failure = _failure(error, endpoint, has_begun=reader.chunks > 0)
            failure.usage = reader.usage
            raise failure from None


def _failure(error: Exception, endpoint: Endpoint, has_begun: bool) -> ModelError:
    response: Any = getattr(error, "response", None)
    if getattr(response, "status_code", 200) >= 300:
        return from_error(loads(response.content) or response.text, response.status_code, response.headers)
    if isinstance(error, TimeoutError):
        return ModelError(f"the server was silent for {endpoint.llm.timeout:g} s (llm.timeout)")
    is_sdk_wrapper = type(error).__name__.startswith("API")
    cause = describe(error.__cause__ if is_sdk_wrapper and error.__cause__ else error)
    if has_begun:
        return ModelError(f"the connection broke ({cause})")
    keys = "llm.proxy and llm.base_url" if endpoint.llm.proxy else "llm.base_url"
    return ModelError(f"cannot reach the server; check {keys} ({cause})")


def _extend(deadline: asyncio.Timeout, reader: ResponseReader, timeout: float) -> None:
    """Move the deadline after a sign of life. Setting a timer costs more than a chunk, so small moves wait."""
    wait = timeout
    if reader.done:
        wait = _LINGER
    elif reader.finish_reason:
        wait = min(timeout, _USAGE_WAIT)
    due, set_for = asyncio.get_running_loop().time() + wait, deadline.when() or 0
    if due < set_for or (due > set_for + wait / 100 and not reader.done):
        deadline.reschedule(due)
