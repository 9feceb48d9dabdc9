"""Sending one request: its redirects, its limits, and what a lost connection means for it."""

import asyncio
import contextvars
import logging
from collections.abc import Mapping
from dataclasses import dataclass
from urllib.parse import parse_qsl, quote, urlencode

import httpx2

from sgr_core._concurrency import in_thread
from sgr_core._text import one_line
from sgr_core.errors import OutcomeUnknown, ToolError, describe
from sgr_core.llm.http import certificates

MAX_BYTES = 10_000_000
MAX_REDIRECTS = 5
_NOT_SENT = (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.ProxyError, httpx2.UnsupportedProtocol)

# httpx logs each URL, and ours may have a key in the query.
_is_ours = contextvars.ContextVar("is_ours", default=False)
logging.getLogger("httpx2").addFilter(lambda record: not _is_ours.get())


@dataclass(frozen=True)
class Reply:
    response: httpx2.Response
    body: bytes
    is_cut: bool  # there was more than the limit

    @property
    def status(self) -> str:
        return f"HTTP {self.response.status_code} {self.response.reason_phrase}".strip()

    @property
    def text(self) -> str:
        return self.body.decode(self.response.encoding or "utf-8", "replace").removeprefix("\ufeff")


@dataclass(frozen=True)
class Credentials:
    """What is added to a request and to its redirects for as long as they stay with the first host."""

    headers: Mapping[str, str]
    query: Mapping[str, str]

    def add_to(self, request: httpx2.Request) -> None:
        request.headers.update(self.headers)
        query = request.url.query.decode()
        present = dict(parse_qsl(query, keep_blank_values=True))
        if missing := {name: value for name, value in self.query.items() if name not in present}:
            query = "&".join(filter(None, [query, urlencode(missing, quote_via=quote)]))
            request.url = request.url.copy_with(query=query.encode())


async def send(
    request: httpx2.Request,
    credentials: Credentials,
    timeout: float,
    read_only: bool,
    limit: int = MAX_BYTES,
    redirects: int = MAX_REDIRECTS,
) -> Reply:
    """Send a request, and return the last reply, whatever its status.

    Each call has a connection and a cookie jar of its own. So no run gets another's session, and no write is
    left in doubt by a pooled connection that the server had closed.

    Raises `OutcomeUnknown` if a write may have arrived or a read is worth repeating, and else `ToolError`.
    """
    token, deadline = _is_ours.set(True), asyncio.timeout(timeout)
    # Connecting gives up first, so that an unreachable host does not leave a write in doubt.
    waits = httpx2.Timeout(None, connect=min(10, timeout / 2))
    redirected: Reply | None = None  # the reply to a write that has been carried out
    try:
        async with httpx2.AsyncClient(verify=await in_thread(certificates)) as client, deadline:
            for _ in range(redirects + 1):
                credentials.add_to(request)
                for name in ("Accept", "User-Agent"):
                    request.headers.setdefault(name, client.headers[name])
                request.extensions["timeout"] = waits.as_dict()
                reply = await _exchange(client, request, limit)
                if not (following := reply.response.next_request):
                    return redirected if redirected and reply.response.is_error else reply
                if not (read_only or redirected) and following.method != request.method:
                    if reply.response.status_code == 301:  # the write was not carried out
                        return reply
                    redirected = reply
                if not same_host(request.url, following.url):
                    if following.method not in ("GET", "HEAD"):
                        return reply
                    credentials = Credentials({}, {})
                    following = httpx2.Request(following.method, following.url)
                request = following
            return redirected or reply
    except (httpx2.RequestError, TimeoutError) as error:
        if redirected:
            return redirected
        if isinstance(error, _NOT_SENT):
            why = f"could not connect to {request.url.host}: {one_line(describe(error))}"
            # For a call that only reads, `OutcomeUnknown` means that it is tried again.
            raise (OutcomeUnknown if read_only else ToolError)(why) from None
        if deadline.expired():
            why = f"no full reply came in {timeout:g} s"
            raise (ToolError if read_only else OutcomeUnknown)(why) from None
        raise OutcomeUnknown(f"the connection was lost: {one_line(describe(error))}") from None
    finally:
        _is_ours.reset(token)


async def _exchange(client: httpx2.AsyncClient, request: httpx2.Request, limit: int) -> Reply:
    response, body = await client.send(request, stream=True), bytearray()
    try:
        async for chunk in response.aiter_bytes():
            body += chunk
            if len(body) > limit:
                break
    finally:
        await response.aclose()
    return Reply(response, bytes(body[:limit]), len(body) > limit)


def same_host(old: httpx2.URL, new: httpx2.URL) -> bool:
    """Whether two URLs have the same scheme, host and port, or the second only moves the first to HTTPS."""
    is_upgrade = (old.scheme, new.scheme, old.port) == ("http", "https", None)
    return (old.host, old.port) == (new.host, new.port) and (old.scheme == new.scheme or is_upgrade)
