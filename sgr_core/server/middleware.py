"""Checks every request's origin, API key and size before it reaches a route."""

import ipaddress
from typing import Annotated

from fastapi import Depends, HTTPException, Request
from fastapi.security import HTTPBearer
from starlette.datastructures import Headers
from starlette.middleware.cors import CORSMiddleware
from starlette.types import ASGIApp, Receive, Scope, Send

from sgr_core.errors import SgrError
from sgr_core.server.auth import Access, Caller, Refused, bearer
from sgr_core.server.body_limits import limited, too_large
from sgr_core.server.responses import error_reply
from sgr_core.server.service import Service

_PUBLIC_PATHS = {"", "health", "openapi.json", "docs", "studio"}  # first segments; Studio checks keys itself
_IN_OPENAPI = HTTPBearer(auto_error=False, description="One of server.api_keys, if there are any.")
_READ_METHODS = {"GET", "HEAD", "OPTIONS"}
_SIGN_IN_BYTES = 20_000  # that is the only body which is read without a key


async def service_of(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


async def caller_of(request: Request, _: Annotated[object, Depends(_IN_OPENAPI)]) -> Caller:
    caller: Caller = request.scope["sgr.caller"]
    return caller


ServiceDep = Annotated[Service, Depends(service_of)]
CallerDep = Annotated[Caller, Depends(caller_of)]
NEEDS_KEY = [Depends(caller_of)]  # for a router, so that OpenAPI shows that its routes take a key


class AccessMiddleware:
    """Requires a key on all but the public paths. No body is read before the key has been checked."""

    def __init__(self, app: ASGIApp, service: Service) -> None:
        self.app, self.service = app, service

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        app = self.app
        if scope["type"] == "http":
            self.service.start_background()  # a mounted app gets no startup event
            app = self._check_and_call
            if origins := self.service.config.server.cors_origins:
                allowed = [origin.rstrip("/") for origin in origins]
                app = CORSMiddleware(app, allowed, ["*"], ["*"], expose_headers=["*"])
        await app(scope, receive, send)

    async def _check_and_call(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers = Headers(scope=scope)
        try:
            access = self.service.access
            if not access.has_keys:
                self._check_local(scope, headers, access)
            if scope["method"] not in _READ_METHODS and not (access.has_keys and bearer(headers)):
                _check_origin(headers, access)
            path = scope["path"].removeprefix(scope.get("root_path", ""))
            if path.removeprefix("/").partition("/")[0] not in _PUBLIC_PATHS:
                scope["sgr.caller"] = caller = self.service.rate.count(access.caller(bearer(headers)))
                if scope["method"] != "POST":  # a POST may decide or cancel, so `RunSlots` judges it
                    caller.require_rate()
            limit = _SIGN_IN_BYTES if path == "/studio/sign-in" else access.settings.max_body_bytes
            if int(headers.get("content-length", 0)) > limit:
                raise too_large(limit)
        except (SgrError, HTTPException) as error:
            await error_reply(error)(scope, receive, send)
        else:
            is_upload = path == "/studio/playground"  # a form, whose files would be taken for JSON values
            max_values = limit if is_upload else access.settings.max_body_values
            await self.app(scope, limited(receive, limit, max_values), send)

    def _check_local(self, scope: Scope, headers: Headers, access: Access) -> None:
        """Require that the request comes from this machine, which is all that protects a server without keys."""
        peer = _address((scope.get("client") or [""])[0])
        if peer and not peer.is_loopback and not self.service.allow_open_access:
            message = "this server has no keys, so it answers its own machine only; set server.api_keys"
            raise Refused(403, message)
        host = _host_name(headers.get("host", ""))
        known = ["localhost", (scope.get("server") or [""])[0], *access.settings.allowed_hosts]
        address = _address(host)
        is_allowed_address = address and (address.is_loopback or self.service.allow_open_access)
        if not is_allowed_address and host not in map(_host_name, known):  # prevents DNS rebinding
            raise Refused(403, f"the Host {host!r} is not this server's; add it to server.allowed_hosts")


def _check_origin(headers: Headers, access: Access) -> None:
    """Refuse cross-site requests. Only browsers send these headers, so other programs always pass."""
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
