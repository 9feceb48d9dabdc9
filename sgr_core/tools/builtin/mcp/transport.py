"""Opening the message streams to an MCP server: stdio, streamable HTTP or SSE."""

import contextlib
import sys
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import Any

import httpx2
import mcp
from mcp.client.sse import sse_client
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client

from sgr_core.config.sections.tools import MCPServer
from sgr_core.llm.http import certificates

MAX_EVENT_BYTES = 32_000_000
CONNECT_SECONDS = 10


@contextlib.asynccontextmanager
async def open_streams(
    server: MCPServer,
    headers: dict[str, str],
    auth: httpx2.Auth | None,
    on_response: Callable[[httpx2.Response], Awaitable[None]],
    on_end: Callable[[], None],
) -> AsyncIterator[Any]:
    """Yield the streams that `mcp.Client` reads and writes.

    Args:
        server: The server's settings.
        headers: The headers of each HTTP request.
        auth: Adds an OAuth token to each HTTP request.
        on_response: Called with each HTTP response, in the context of the request's sender.
        on_end: Called when the server closes the connection, or its process ends.
    """

    def http_client(**_: Any) -> httpx2.AsyncClient:
        return httpx2.AsyncClient(
            headers=headers,
            auth=auth,
            timeout=httpx2.Timeout(None, connect=CONNECT_SECONDS),
            verify=certificates(),
            event_hooks={"response": [on_response]},
        )

    url = server.url or ""
    async with contextlib.AsyncExitStack() as stack:
        if server.command:
            start = mcp.StdioServerParameters(
                command=server.command, args=server.args, env=server.env, cwd=server.cwd
            )
            transport: Any = stdio_client(start, sys.__stderr__ or sys.stderr)
        elif _uses_sse(server):
            factory: Any = http_client
            transport = sse_client(url, httpx_client_factory=factory, max_sse_event_size=MAX_EVENT_BYTES)
        else:
            transport = streamable_http_client(
                url,
                http_client=await stack.enter_async_context(http_client()),
                max_sse_event_size=MAX_EVENT_BYTES,
                keep_open_on_network_error=True,
            )
        incoming, outgoing = await stack.enter_async_context(transport)
        yield _WatchedStream(incoming, on_end), outgoing


def _uses_sse(server: MCPServer) -> bool:
    if server.transport:
        return server.transport == "sse"
    return (server.url or "").partition("?")[0].rstrip("/").endswith("/sse")


class _WatchedStream:
    """A read stream that reports its end, which `mcp.Client` tells only the next request."""

    def __init__(self, stream: Any, on_end: Callable[[], None]) -> None:
        self._stream, self._on_end = stream, on_end

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def __aiter__(self) -> "_WatchedStream":
        return self

    async def __anext__(self) -> Any:
        try:
            return await anext(self._stream)
        except StopAsyncIteration:
            self._on_end()
            raise

    async def __aenter__(self) -> "_WatchedStream":
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._stream.aclose()
