"""The clients of one MCP server: one for each set of credentials, up to a limit."""

import asyncio
import contextlib
from collections import Counter
from collections.abc import AsyncIterator

from sgr_core.config.sections.tools import MCPServer
from sgr_core.tools.builtin.mcp.client import McpClient
from sgr_core.tools.builtin.mcp.oauth import oauth_for

_Key = tuple[tuple[str, str], ...]


class ClientPool:
    """At the limit, the client that has been unused longest is closed. If all are in use, a caller waits."""

    def __init__(self, name: str, server: MCPServer) -> None:
        self._name, self._server = name, server
        self._auth = oauth_for(server) if server.auth == "oauth" else None
        self._clients: dict[_Key, McpClient] = {}  # the one that was used last comes last
        self._users: Counter[_Key] = Counter()
        self._closing: set[asyncio.Task[None]] = set()
        self._freed = asyncio.Event()

    @contextlib.asynccontextmanager
    async def client(self, headers: dict[str, str]) -> AsyncIterator[McpClient]:
        """Yield the client that sends exactly these headers."""
        key = tuple(sorted(headers.items()))
        while (
            key not in self._clients
            and len(self._clients) + len(self._closing) >= self._server.max_connections
        ):
            self._close_one()
            self._freed.clear()
            await self._freed.wait()
        client = self._clients.pop(key, None) or McpClient(self._name, self._server, headers, self._auth)
        self._clients[key] = client
        self._users[key] += 1
        try:
            yield client
        finally:
            self._users -= Counter([key])
            self._freed.set()

    def _close_one(self) -> None:
        unused = [key for key in self._clients if key not in self._users]
        if unused and not self._closing:
            closing = asyncio.create_task(self._clients.pop(unused[0]).aclose())
            self._closing.add(closing)
            closing.add_done_callback(self._closed)

    def _closed(self, closing: asyncio.Task[None]) -> None:
        self._closing.discard(closing)
        self._freed.set()

    async def aclose(self) -> None:
        await asyncio.gather(*self._closing, *(client.aclose() for client in self._clients.values()))
