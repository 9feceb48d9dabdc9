"""Tools from MCP servers, over connections that all the runs of an event loop share."""

import asyncio
import contextlib
import functools
import sys
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import Any, TypeVar

import httpx2
import mcp
from mcp import types
from mcp.client.sse import sse_client
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client

from sgr_core._text import Json, one_line
from sgr_core.config.sections.tools import MCPServer
from sgr_core.errors import OutcomeUnknown, ToolError, describe
from sgr_core.llm.http import certificates
from sgr_core.tools.base import BaseTool
from sgr_core.tools.json_schema import from_schema

T = TypeVar("T")
MAX_TOOLS = 2000
MAX_EVENT_BYTES = 32_000_000
# A server that was restarted calls any request of an older session invalid.
_BROKEN = (types.CONNECTION_CLOSED, types.REQUEST_TIMEOUT, types.PARSE_ERROR, types.INVALID_REQUEST)
_NO_ANSWER = "Server returned an error response"  # the `mcp` package's words for an HTTP error


class _Lost(Exception):
    """The connection broke or went silent."""


class _Link:
    """One connection. A task of its own holds it, since the `mcp` package must be left where it was entered."""

    def __init__(self, server: MCPServer) -> None:
        self.ready: asyncio.Future[mcp.Client] = asyncio.get_running_loop().create_future()
        self.retired = False
        self.users = 0
        self._unused = asyncio.Event()
        self._status = 0  # of the last HTTP answer, which the `mcp` package keeps to itself
        self.task = asyncio.create_task(self._hold(server))

    async def _hold(self, server: MCPServer) -> str:
        try:
            async with (
                _transport(server, self._note) as transport,
                mcp.Client(transport, cache=None, validate_tool_results=False) as client,
            ):
                self.ready.set_result(client)
                await self._unused.wait()
        except Exception as error:
            is_missing = server.command and isinstance(error, FileNotFoundError)
            return self._why(error) + "; `command` is a program alone, and the rest goes in `args`" * bool(
                is_missing
            )
        return "the connection was closed"

    async def _note(self, response: httpx2.Response) -> None:
        self._status = response.status_code

    def _why(self, error: BaseException) -> str:
        advice = "; check its `headers` or `auth`" if self._status in (401, 403) else ""
        return one_line(describe(error), 300) + f" (HTTP {self._status}{advice})" * (self._status >= 400)

    async def wait(self, work: Awaitable[T], seconds: float) -> T:
        """The work's result. If it is abandoned instead, no later call uses this connection."""
        task, answered = asyncio.ensure_future(work), False
        self.users += 1
        try:
            await asyncio.wait([task, self.task], timeout=seconds, return_when=asyncio.FIRST_COMPLETED)
            if not task.done():
                raise _Lost(self.task.result() if self.task.done() else f"no answer in {seconds:g} s")
            error = task.exception()
            answered = not error or _is_answer(error)
            if error and not answered:
                raise _Lost(self._why(error))
            return task.result()
        finally:
            task.cancel()
            self.users -= 1
            if self.retired or not answered:
                self.retire()

    def retire(self) -> None:
        self.retired = True
        if not self.users:
            self._unused.set()
            if not self.ready.done():
                self.task.cancel()


def _is_answer(error: BaseException) -> bool:
    """Whether the server itself said no, so that the call's outcome is known."""
    return (
        isinstance(error, mcp.MCPError)
        and error.code not in _BROKEN
        and not str(error).startswith(_NO_ANSWER)
    )


@contextlib.asynccontextmanager
async def _transport(server: MCPServer, on_response: Callable[..., Any]) -> AsyncIterator[Any]:
    headers = ({"Authorization": f"Bearer {server.auth}"} if server.auth else {}) | server.headers
    url = server.url or ""
    if server.command:
        start = mcp.StdioServerParameters(
            command=server.command, args=server.args, env=server.env, cwd=server.cwd
        )
        yield stdio_client(start, sys.__stderr__ or sys.stderr)
    elif server.transport == "sse" or (
        not server.transport and url.partition("?")[0].rstrip("/").endswith("/sse")
    ):
        yield sse_client(url, headers, sse_read_timeout=86_400, max_sse_event_size=MAX_EVENT_BYTES)
    else:
        async with httpx2.AsyncClient(
            headers=headers, timeout=None, verify=certificates(), event_hooks={"response": [on_response]}
        ) as http:
            yield streamable_http_client(url, http_client=http, max_sse_event_size=MAX_EVENT_BYTES)


class McpClient:
    def __init__(self, name: str, server: MCPServer) -> None:
        self.name, self._server = name, server
        self._links: list[_Link] = []
        self._tools: dict[str, type[BaseTool]] | None = None
        self._lock = asyncio.Lock()

    async def tools(self) -> dict[str, type[BaseTool]]:
        async with self._lock:
            if self._tools is None:
                self._tools = {tool.name: self._as_class(tool) for tool in await self._list()}
            return self._tools

    async def _list(self) -> list[types.Tool]:
        link, listed, cursor = await self._link(), [], None
        for _ in range(MAX_TOOLS):
            try:
                page = await link.wait(link.ready.result().list_tools(cursor=cursor), self._server.timeout)
            except (_Lost, mcp.MCPError) as error:
                raise ToolError(f"the MCP server {self.name!r} did not list its tools: {error}") from None
            listed += page.tools
            if not (cursor := page.next_cursor):
                return listed
        raise ToolError(f"the MCP server {self.name!r} lists its tools without end")

    def _as_class(self, tool: types.Tool) -> type[BaseTool]:
        cls = from_schema(
            tool.name, tool.description or "", tool.input_schema, functools.partial(self._call, tool.name)
        )
        hints = tool.annotations
        cls.idempotent = bool(hints and (hints.idempotent_hint or hints.read_only_hint))
        return cls

    async def _link(self) -> _Link:
        """A connection that works. One that died while idle is found out here, where it costs no call."""
        self._links = [link for link in self._links if not link.task.done()]
        for link in self._links:
            if not link.retired and not link.users:
                with contextlib.suppress(_Lost, mcp.MCPError):
                    await link.wait(link.ready.result().session.send_ping(), min(self._server.timeout, 10))
            if not link.retired:
                return link
        self._links.append(link := _Link(self._server))
        try:
            await link.wait(asyncio.shield(link.ready), max(self._server.timeout, 10))
        except _Lost as error:
            raise ToolError(f"cannot connect to the MCP server {self.name!r}: {error}") from None
        return link

    async def _call(self, name: str, arguments: Json) -> str:
        async with self._lock:
            link = await self._link()
        try:
            result = await link.wait(link.ready.result().call_tool(name, arguments), self._server.timeout)
        except _Lost as error:
            raise OutcomeUnknown(f"the MCP server {self.name!r} was lost: {error}") from None
        except mcp.MCPError as error:
            raise ToolError(str(error)) from None
        text = "\n".join(map(_as_text, result.content))
        if result.is_error:
            raise ToolError(text or "the tool failed")
        return text or result.structured_content or ""

    async def aclose(self) -> None:
        for link in self._links:
            link.retire()
        await asyncio.gather(*(link.task for link in self._links), return_exceptions=True)


def _as_text(part: Any) -> str:
    text = getattr(part, "text", None) or getattr(getattr(part, "resource", None), "text", None)
    return str(
        text or getattr(part, "uri", None) or ("" if part.type == "text" else f"[{part.type} content]")
    )
