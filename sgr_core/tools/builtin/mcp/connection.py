"""One connection to an MCP server, and what can be known about a request that failed on it."""

import asyncio
import contextlib
import contextvars
from collections import deque
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any, TypeVar

import httpx2
import mcp
from mcp import types
from mcp.client.oauth import OAuthError
from mcp.shared.exceptions import ConnectionClosedError, RequestTimeoutError, SessionNotFoundError
from pydantic import ValidationError

from sgr_core._text import one_line
from sgr_core.config.sections.tools import MCPServer
from sgr_core.errors import describe
from sgr_core.tools.builtin.mcp.definitions import repair_tool_list
from sgr_core.tools.builtin.mcp.oauth import explain_oauth_error
from sgr_core.tools.builtin.mcp.transport import open_streams

T = TypeVar("T")
CLOSE_SECONDS = 10
# The `mcp` package reports these HTTP failures as if the server had sent them. Only their text differs.
_NO_ANSWER = (
    "Server returned an error response",
    "Failed to parse JSON response",
    "Failed to parse SSE message",
    "SSE stream failed",
    "Unexpected content type",
    "server answered a request with 202",
)


class Lost(Exception):
    """The connection broke or went silent, so the server may or may not have acted on the request."""


class NotDelivered(Lost):
    """The server could not be reached or had ended the session, so it did not act on the request."""


class Refused(Exception):
    """The server answered with an error."""

    def __init__(self, message: str, error: types.ErrorData | None = None) -> None:
        super().__init__(message)
        self.error = error


@dataclass(eq=False)
class Request:
    """A request in flight."""

    # For a tool call: returns the user's answer to a question of the server, or None if there is none yet.
    on_question: Callable[[types.ElicitRequestParams], types.ElicitResult | None] | None = None
    may_have_asked: bool = False  # a question arrived that could belong to this call or to another
    status: int = 0  # of its last HTTP response


_current_request = contextvars.ContextVar[Request | None]("mcp_request", default=None)


class Connection:
    """A task of its own holds it open, because `mcp.Client` must be closed by the task that opened it."""

    def __init__(
        self, name: str, server: MCPServer, headers: dict[str, str], auth: httpx2.Auth | None
    ) -> None:
        self._name, self._server = name, server
        self.retired = False  # no new request may use it, and it closes after the last one
        self.requests: set[Request] = set()
        self.idle = asyncio.Event()
        self.changes = 0  # how often the server has said that what it offers has changed
        self.tokens: deque[str] = deque(maxlen=4)  # the latest values of the Authorization header
        self._ready: asyncio.Future[mcp.Client] = asyncio.get_running_loop().create_future()
        self._unused = asyncio.Event()
        self._handshake = Request()
        self._subscription: asyncio.Task[None] | None = None
        streams = open_streams(server, headers, auth, self._on_response, self._on_end)
        # It outlives the run that opens it, so it must not inherit that run's context variables.
        self.task = asyncio.create_task(self._hold(streams), context=contextvars.Context())

    @property
    def client(self) -> mcp.Client:
        return self._ready.result()

    @property
    def is_legacy(self) -> bool:
        """Whether the server speaks a revision before 2026-07-28, one with sessions and `ping`."""
        return self.client.session.initialize_result is not None

    async def opened(self, seconds: float) -> None:
        """Wait for the handshake. Raises `Lost` if it fails."""
        await self.send(lambda: asyncio.shield(self._ready), seconds)

    async def _hold(self, streams: Any) -> str:
        """Keep the connection open until it is unused, and return why it ended."""
        try:
            async with mcp.Client(
                streams,
                cache=None,
                validate_tool_results=False,
                message_handler=self._on_message,
                elicitation_callback=self._on_question,
                middleware=[repair_tool_list(self._name)],
            ) as client:
                self._ready.set_result(client)
                await self._unused.wait()
        except Exception as error:
            why = self._explain(error, self._handshake.status)
            if self._server.command and isinstance(error, FileNotFoundError):
                return f"{why}; `command` is a program alone, and the rest goes in `args`"
            return why
        finally:
            self.retired = True
            if self._subscription:
                self._subscription.cancel()
        return "the connection was closed"

    async def send(
        self, work: Callable[[], Awaitable[T]], seconds: float, request: Request | None = None
    ) -> T:
        """Return the result of `work`, which makes one request. Raises `Refused`, `NotDelivered` or `Lost`."""
        request, is_usable = request or Request(), False

        async def perform() -> T:
            _current_request.set(request)
            return await work()

        task = asyncio.create_task(perform())
        self.requests.add(request)
        self.idle.clear()
        try:
            await asyncio.wait([task, self.task], timeout=seconds, return_when=asyncio.FIRST_COMPLETED)
            if not task.done():
                has_ended = self.task.done() and not self.task.cancelled()
                raise Lost(self.task.result() if has_ended else f"no answer in {seconds:g} s")
            if error := task.exception():
                failure = self._failure(error, request.status)
                is_usable = isinstance(failure, Refused)
                raise failure from None
            is_usable = True
            return task.result()
        finally:
            task.cancel()
            self.requests.discard(request)
            if not self.requests:
                self.idle.set()
            if self.retired or not is_usable:
                self.retire()

    def _failure(self, error: BaseException, status: int) -> Lost | Refused:
        """Tell a server's own error from a failure that leaves the request's outcome unknown."""
        why = self._explain(error, status)
        if isinstance(error, ValidationError):
            problem = error.errors()[0]
            where = ".".join(map(str, problem["loc"]))
            return Refused(one_line(f"the server handled the request, but its answer is invalid at {where}"))
        if isinstance(error, OAuthError) and status in (0, 401, 403):
            return Refused(why)
        if isinstance(error, SessionNotFoundError):
            return NotDelivered(why)
        if isinstance(error, ConnectionClosedError):
            is_unsent = not status and isinstance(
                error.__cause__, httpx2.ConnectError | httpx2.ConnectTimeout
            )
            return NotDelivered(why) if is_unsent else Lost(why)
        if not isinstance(error, mcp.MCPError) or isinstance(error, RequestTimeoutError):
            return Lost(why)
        if error.message.startswith(_NO_ANSWER) or 300 <= status < 400:
            return Refused(why) if 400 <= status < 500 and status != 408 else Lost(why)
        return Refused(error.message or f"error {error.code}", error.error)

    def _explain(self, error: BaseException, status: int) -> str:
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        if isinstance(error, OAuthError):
            return explain_oauth_error(self._name, error)
        if isinstance(error.__cause__, httpx2.ConnectError):
            error = error.__cause__
        why = one_line(error.message if isinstance(error, mcp.MCPError) else describe(error), 300)
        if status in (401, 403):
            return f"{why} (HTTP {status}; check its `headers` or `auth`)"
        return f"{why} (HTTP {status})" if status >= 400 else why

    def subscribe(self) -> None:
        """Ask a server of revision 2026-07-28 to report changes to its tools. Older ones do so unasked."""

        async def listen() -> None:
            with contextlib.suppress(Exception):  # without it, the list still expires
                async with self.client.listen(tools_list_changed=True) as events:
                    self.changes += 1  # one may have come before the subscription began
                    async for _ in events:
                        self.changes += 1

        if not self._subscription or self._subscription.done():
            self._subscription = asyncio.create_task(listen(), context=contextvars.Context())

    async def _on_response(self, response: httpx2.Response) -> None:
        (_current_request.get() or self._handshake).status = response.status_code
        if (token := response.request.headers.get("Authorization")) and token not in self.tokens:
            self.tokens.append(token)

    async def _on_message(self, message: object) -> None:
        if isinstance(message, types.ToolListChangedNotification | types.ResourceListChangedNotification):
            self.changes += 1

    async def _on_question(
        self, context: Any, params: types.ElicitRequestParams
    ) -> types.ElicitResult | types.ErrorData:
        """Handle an older server's elicitation, which does not say which call it belongs to."""
        calls = [request for request in self.requests if request.on_question]
        if carrier := _current_request.get():  # it came in the HTTP response to this request
            caller = carrier if carrier in calls else None
        elif len(calls) == 1 and not self.retired:  # on a retired one, an abandoned call may be asking
            caller = calls[0]
        else:
            caller = None
            for call in calls:
                call.may_have_asked = True
        if caller and caller.on_question and (answer := caller.on_question(params)):
            return answer
        # An error stops the server's tool. After `cancel` or `decline`, it might go on without the answer.
        return types.ErrorData(code=types.INTERNAL_ERROR, message="The user has not answered yet")

    def _on_end(self) -> None:
        if self._ready.done():
            self.retire()

    def retire(self) -> None:
        self.retired = True
        if not self.requests:
            self._unused.set()
            if not self._ready.done():
                self.task.cancel()

    async def aclose(self) -> None:
        self.retire()
        await asyncio.wait([self.task], timeout=CLOSE_SECONDS)
        self.task.cancel()
        await asyncio.wait([self.task])
