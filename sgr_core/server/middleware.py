"""What every request passes first: where it comes from, its key and its size."""

import ipaddress
from typing import Annotated

from fastapi import Depends, HTTPException, Request
from fastapi.security import HTTPBearer
from starlette.datastructures import Headers
from starlette.middleware.cors import CORSMiddleware
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from sgr_core.errors import SgrError
from sgr_core.server.auth import Access, Caller, Refused, bearer
from sgr_core.server.responses import error_reply
from sgr_core.server.service import Service

_KEYLESS = {"", "health", "openapi.json", "docs", "studio"}  # by first segment; Studio has its own sign-in
_IN_OPENAPI = HTTPBearer(auto_error=False, description="One of server.api_keys, if there are any.")
_READS = {"GET", "HEAD", "OPTIONS"}


async def service_of(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


async def caller_of(request: Request, _: Annotated[object, Depends(_IN_OPENAPI)]) -> Caller:
    caller: Caller = request.scope["sgr.caller"]
    return caller


Serving = Annotated[Service, Depends(service_of)]
Calling = Annotated[Caller, Depends(caller_of)]
KEYED = [Depends(caller_of)]  # for a router, so that OpenAPI shows that its routes take a key


class AccessMiddleware:
    """A path needs a key unless it is listed here, and no body is read before the key is known."""

    def __init__(self, app: ASGIApp, service: Service) -> None:
        self.app, self.service = app, service

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        app = self.app
        if scope["type"] == "http":
            self.service.start_background()  # a mounted app is not told when its host starts
            app = self._guarded
            if origins := self.service.config.server.cors_origins:
                allowed = [origin.rstrip("/") for origin in origins]
                app = CORSMiddleware(app, allowed, ["*"], ["*"], expose_headers=["*"])
        await app(scope, receive, send)

    async def _guarded(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers = Headers(scope=scope)
        try:
            access = self.service.access
            if not access.has_keys:
                self._check_place(scope, headers, access)
            if scope["method"] not in _READS and not (access.has_keys and bearer(headers)):
                _check_site(headers, access)
            path = scope["path"].removeprefix(scope.get("root_path", ""))
            if path.removeprefix("/").partition("/")[0] not in _KEYLESS:
                scope["sgr.caller"] = access.caller(bearer(headers))
            limit = access.settings.max_body_bytes
            if int(headers.get("content-length", 0)) > limit:
                raise _too_large(limit)
        except (SgrError, HTTPException) as error:
            await error_reply(error)(scope, receive, send)
        else:
            await self.app(scope, _limited(receive, limit), send)

    def _check_place(self, scope: Scope, headers: Headers, access: Access) -> None:
        """Without keys, being on this machine is the only credential."""
        peer = _address((scope.get("client") or [""])[0])
        if peer and not peer.is_loopback and not self.service.allow_open_access:
            raise Refused(
                403, "this server has no keys, so it answers its own machine only; set server.api_keys"
            )
        host = _host_name(headers.get("host", ""))
        known = ["localhost", (scope.get("server") or [""])[0], *access.settings.allowed_hosts]
        address = _address(host)
        if not (address and (address.is_loopback or self.service.allow_open_access)) and host not in map(
            _host_name, known
        ):  # a web page can point its own name at this machine
            raise Refused(403, f"the Host {host!r} is not this server's; add it to server.allowed_hosts")


def _check_site(headers: Headers, access: Access) -> None:
    """A browser says where a request was made. Other programs say nothing, and pass."""
    origin, site = headers.get("origin"), headers.get("sec-fetch-site")
    if site:
        is_own = site in ("same-origin", "none")
    else:
        is_own = origin is None or origin.partition("://")[2] == headers.get("host")
    if not is_own and origin not in [allowed.rstrip("/") for allowed in access.settings.cors_origins]:
        raise Refused(403, "a page of another site may not write here; add its origin to server.cors_origins")


def _host_name(host: str) -> str:
    return (host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]).lower()


def _address(text: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        address = ipaddress.ip_address(text)
    except ValueError:
        return None
    return getattr(address, "ipv4_mapped", None) or address


def _too_large(limit: int) -> HTTPException:
    return HTTPException(413, f"the body is over the limit of {limit:,} bytes (server.max_body_bytes)")


def _limited(receive: Receive, limit: int) -> Receive:
    """For a body that is sent in chunks, and so has no length to check beforehand."""
    size = 0

    async def limited() -> Message:
        nonlocal size
        message = await receive()
        size += len(message.get("body", b""))
        if size > limit:
            raise _too_large(limit)
        return message

    return limited
