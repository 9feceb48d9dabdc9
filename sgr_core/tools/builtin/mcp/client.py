"""An MCP server as one set of credentials sees it: a working connection, and the tools that it offers."""

import asyncio
import contextlib
import logging
import math
import time
from collections.abc import Awaitable, Callable
from typing import TypeVar

import httpx2
import mcp
from mcp import types

from sgr_core.config.sections.tools import MCPServer
from sgr_core.errors import OutcomeUnknown, ToolError
from sgr_core.tools.builtin.mcp.connection import Connection, Lost, NotDelivered, Refused, Request
from sgr_core.tools.builtin.mcp.definitions import Definition, warn_of_tool

T = TypeVar("T")
MAX_PAGES = 2000
PING_SECONDS = 10
RETRY_SECONDS = 30  # after a failed listing, the earlier one is used for this long
logger = logging.getLogger("sgr_core.run")


class McpClient:
    """The runs that have the same credentials share one."""

    def __init__(
        self, name: str, server: MCPServer, headers: dict[str, str], auth: httpx2.Auth | None
    ) -> None:
        self.name, self._server, self._headers, self._auth = name, server, headers, auth
        self.tools: dict[str, Definition] = {}
        self.instructions = ""
        self.has_resources = False
        self.exclusive_tools: set[str] = set()  # those that are called while no other call is running
        self._connections: list[Connection] = []  # all but the last are retired
        self._lock = asyncio.Lock()
        self._listed: tuple[Connection, int] | None = None  # where, and after how many changes
        self._listed_at = self._expires_at = self._retry_at = -math.inf

    @property
    def tokens(self) -> list[str]:
        """The latest values of the Authorization header, which OAuth renews."""
        return [token for connection in self._connections for token in connection.tokens]

    async def refresh(self) -> None:
        """Bring `tools` and `instructions` up to date. Raises `ToolError` if the server has never listed them."""
        now = time.monotonic()
        if now < self._retry_at:
            return
        # A busy server may be unable to answer until its call ends, so it is asked only if it reported a change.
        if self._is_listed() and (now < self._expires_at or self._connections[-1].requests):
            return
        async with self._lock:
            if self._listed_at > now or now < self._retry_at:  # another run has asked in the meantime
                return
            try:
                await self._list_again()
            except ToolError:
                if not self._listed:
                    raise
                logger.warning(
                    "the MCP server %r does not list its tools; the earlier list is used", self.name
                )
                self._retry_at = time.monotonic() + RETRY_SECONDS

    def _is_listed(self) -> bool:
        """Whether `tools` comes from the open connection, and the server has reported no change since."""
        connection = self._open_connection()
        return connection is not None and self._listed == (connection, connection.changes)

    def _open_connection(self) -> Connection | None:
        return next((each for each in self._connections if not each.retired), None)

    async def _list_again(self) -> Connection:
        """List the tools on the open connection, or on a new one if that fails. Returns the one that worked."""
        if connection := self._open_connection():
            try:
                return await self._list(connection)
            except (Lost, Refused):
                connection.retire()
        try:
            return await self._list(await self._connect())
        except (Lost, Refused) as error:
            raise ToolError(f"the MCP server {self.name!r} did not list its tools: {error}") from None

    async def _connect(self) -> Connection:
        connection = Connection(self.name, self._server, self._headers, self._auth)
        self._connections = [*(each for each in self._connections if not each.task.done()), connection]
        try:
            await connection.opened(max(self._server.timeout, PING_SECONDS))
        except Lost as error:
            raise ToolError(f"cannot connect to the MCP server {self.name!r}: {error}") from None
        return connection

    async def _list(self, connection: Connection) -> Connection:
        started, version, client = time.monotonic(), (connection, connection.changes), connection.client
        pages = await self._pages(connection)
        tools: dict[str, Definition] = {}
        for tool in (tool for page in pages for tool in page.tools):
            definition = Definition.of(tool)
            if tools.setdefault(tool.name, definition) != definition:
                warn_of_tool(self.name, f"{tool.name} (the second)", "another tool has the same name")
        if version != self._listed and not self.has_resources:
            self.has_resources = await self._may_have_resources(connection)
        self.tools, self.instructions = tools, client.instructions or ""
        self._listed, self._listed_at, self._retry_at = version, started, -math.inf

        reports_changes = bool(
            client.server_capabilities.tools and client.server_capabilities.tools.list_changed
        )
        if not connection.is_legacy:
            lifetime = min((page.ttl_ms for page in pages), default=0) / 1000
            if lifetime and reports_changes:
                connection.subscribe()
        elif self._server.url:
            lifetime = 0  # over HTTP, the report of a change can arrive late or not at all
        else:
            lifetime = math.inf
        self._expires_at = started + lifetime
        return connection

    async def _pages(self, connection: Connection) -> list[types.ListToolsResult]:
        pages: list[types.ListToolsResult] = []

        def next_page() -> Awaitable[types.ListToolsResult]:
            return connection.client.list_tools(cursor=pages[-1].next_cursor if pages else None)

        while not pages or pages[-1].next_cursor:
            if len(pages) == MAX_PAGES:
                raise Refused("the list has no end")
            try:
                pages.append(await connection.send(next_page, self._server.timeout))
            except Refused:
                offers = connection.client.server_capabilities
                if offers.resources and not offers.tools:
                    return []
                raise
        return pages

    async def _may_have_resources(self, connection: Connection) -> bool:
        """Many servers declare the capability and have none. Their agents need no tools for resources."""
        client, seconds = connection.client, self._server.timeout
        if self._server.resources is not None or not client.server_capabilities.resources:
            return False
        try:
            if (await connection.send(client.list_resources, seconds)).resources:
                return True
        except Refused:
            return True  # it cannot list them, but a result may link to one
        with contextlib.suppress(Refused):
            return bool((await connection.send(client.list_resource_templates, seconds)).resource_templates)
        return False

    def note_resource_link(self) -> None:
        """A result has linked to a resource, so the server has some even if it lists none."""
        if self._listed and self._listed[0].client.server_capabilities.resources:
            self.has_resources = True

    async def _working_connection(self) -> Connection:
        """Return a connection whose tools are known. One that died while idle is replaced here."""
        connection = self._open_connection()
        if connection and connection.is_legacy and not connection.requests:
            ping = Request()
            with contextlib.suppress(Lost, Refused):
                seconds = min(self._server.timeout, PING_SECONDS)
                await connection.send(connection.client.session.send_ping, seconds, ping)
            if ping.status >= 400:  # how some servers reject a session from before their restart
                connection.retire()
        if connection and self._is_listed():
            return connection
        return await self._list_again()

    async def send(
        self,
        work: Callable[[mcp.Client], Awaitable[T]],
        request: Request | None = None,
        tool: Definition | None = None,
    ) -> T:
        """Make one request. Raises `Refused` for the server's error, `OutcomeUnknown` and `ToolError`.

        Args:
            work: Makes the request with the client that it is given.
            request: Handles the questions that the server asks meanwhile.
            tool: The tool to call, as it was offered. The call is refused if the server has changed it since.
        """
        try:
            try:
                return await self._send(work, request or Request(), tool)
            except NotDelivered:
                return await self._send(work, request or Request(), tool)
        except NotDelivered as error:
            raise ToolError(f"cannot connect to the MCP server {self.name!r}: {error}") from None
        except Lost as error:
            raise OutcomeUnknown(f"the MCP server {self.name!r} was lost: {error}") from None

    async def _send(
        self, work: Callable[[mcp.Client], Awaitable[T]], request: Request, tool: Definition | None
    ) -> T:
        request.status = 0
        async with self._lock:
            is_exclusive = tool is not None and tool.name in self.exclusive_tools
            if is_exclusive and (busy := self._open_connection()):
                await busy.idle.wait()
            connection = await self._working_connection()
            if tool and self.tools.get(tool.name) != tool:
                raise ToolError(
                    f"not called: the server has changed or removed {tool.name} since it was offered"
                )
            sending = connection.send(lambda: work(connection.client), self._server.timeout, request)
            if is_exclusive:
                return await sending
        return await sending

    async def aclose(self) -> None:
        await asyncio.gather(*(connection.aclose() for connection in self._connections))
