"""What all pages share: the caller, URLs, forms, error pages and security headers."""

import functools
import json
import logging
from collections import defaultdict
from collections.abc import AsyncIterator, Callable, Coroutine
from dataclasses import dataclass
from typing import Annotated, Any
from urllib.parse import parse_qsl, quote, urlencode

from fastapi import APIRouter, Depends, Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse
from fastapi.routing import APIRoute

from sgr_core.errors import UsageError
from sgr_core.events import CHILD_MARK, Event
from sgr_core.journal import RunInfo
from sgr_core.runtime import new_id
from sgr_core.server.auth import Caller, Refused
from sgr_core.server.client_view import for_client
from sgr_core.server.middleware import ServiceDep
from sgr_core.server.responses import error_reply
from sgr_core.server.service import Service
from sgr_core.server.studio.render import templates
from sgr_core.server.studio.session import caller_in, session_of

MAX_FIELDS, MAX_FILES = 50, 20  # in a form
MAX_COUNT = 99  # the largest number of waiting items that the Inbox badge shows
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",  # with no-referrer, a form would not say its origin
    "Cache-Control": "no-store",
}
logger = logging.getLogger("sgr_core.server")


def link(request: Request, /, *parts: object, **query: object) -> str:
    """Build a Studio URL from path `parts` and the non-empty `query` values, wherever the app is mounted."""
    path = "".join(f"/{quote(str(part), safe=':=')}" for part in parts)
    given = urlencode({key: value for key, value in query.items() if value not in (None, "")}, doseq=True)
    url = f"{quote(request.scope.get('root_path', ''))}/studio{path}"
    return f"{url}?{given}" if given else url


def own_address(request: Request, address: str) -> str:
    """Return `address` if it is inside Studio, and otherwise the home page. This prevents open redirects."""
    home = link(request)
    is_own = address.startswith((f"{home}/", f"{home}?")) and address.isascii() and address.isprintable()
    return address if is_own else home


def rendered(request: Request, template: str, status: int = 200, /, **values: Any) -> Response:
    here = f"{quote(request.scope['path'], safe='/:=')}?{request.scope['query_string'].decode('latin-1')}"
    shared = {"url": functools.partial(link, request), "here": here.removesuffix("?"), "caller": None}
    shared["new_id"] = new_id
    page = templates().get_template(f"{template}.html").render(shared | values)
    return HTMLResponse(page.encode(errors="replace"), status)


@dataclass
class Visit:  # one request for a page
    request: Request
    service: Service
    caller: Caller

    def url(self, /, *parts: object, **query: object) -> str:
        return link(self.request, *parts, **query)

    def redirect(self, address: str) -> Response:
        return RedirectResponse(own_address(self.request, address), 303)

    async def runs(self, limit: int, before: int | None = None, **filters: str | None) -> list[RunInfo]:
        """List up to `limit` runs that match the `filters` and that the caller may see."""
        filters["resource_id"] = self.caller.owner(filters.get("resource_id"))
        return await self.service.journal.runs(limit, before, **filters)

    async def full_id(self, run_id: str) -> str:
        """Return the full id of the run `run_id`. Raises `NotFound` if it is another owner's."""
        return (await self.service.started(self.caller, run_id)).run_id

    async def events(self, run_id: str) -> list[Event]:
        """Return a run's events, as far as the caller may see them. Every page reads runs through this."""
        journal = self.service.journal
        events = await journal.read(run_id := await self.full_id(run_id))
        if self.caller.sees_definitions:
            return events
        parent_id = run_id.rpartition(CHILD_MARK)[0]
        return for_client(events, bool(parent_id) and (await journal.started(parent_id)).kind == "workflow")

    async def page(self, template: str, /, **values: Any) -> Response:
        waiting = await self.service.journal.count_undecided(self.caller.resource_id)
        values["waiting"] = f"{MAX_COUNT}+" if waiting > MAX_COUNT else waiting
        return rendered(self.request, template, **self.frame(), **values)

    def frame(self) -> dict[str, Any]:
        """Return the values that the layout around every page needs."""
        reload_error = self.service.reload_error if self.caller.sees_definitions else None
        return {
            "caller": self.caller,
            "session": session_of(self.request),
            "has_keys": self.service.access.has_keys,
            "has_schedules": self.caller.sees_definitions and bool(self.service.config.schedules),
            "reload_error": reload_error,
        }


async def _visit(request: Request, service: ServiceDep) -> Visit:
    caller = caller_in(request, service.access)
    if request.headers.get("x-studio-session", session_of(request)) != session_of(request):
        raise Refused(401, "this page is from another sign-in")
    if request.method == "POST":  # reading pages does not count towards a key's rate
        caller = service.rate.count(caller)
    request.state.visit = visit = Visit(request, service, caller)
    return visit


async def _form(request: Request, service: ServiceDep) -> AsyncIterator[defaultdict[str, str]]:
    """Parse the form's text fields. A missing one reads as empty, and the CRLF that browsers send becomes LF."""
    try:
        if request.headers.get("content-type", "").startswith("multipart/"):
            size = service.config.server.max_body_bytes
            form = await request.form(max_files=MAX_FILES, max_fields=MAX_FIELDS, max_part_size=size)
            fields = [(name, value) for name, value in form.items() if isinstance(value, str)]
        else:
            fields = parse_qsl((await request.body()).decode(errors="replace"), max_num_fields=MAX_FIELDS)
    except ValueError:
        raise UsageError("the form has too many fields") from None
    try:
        yield defaultdict(str, {name: value.replace("\r\n", "\n") for name, value in fields})
    finally:
        await request.close()  # and with it the uploaded files


VisitDep = Annotated[Visit, Depends(_visit)]
Form = Annotated[defaultdict[str, str], Depends(_form)]


class _Page(APIRoute):
    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def with_headers(request: Request) -> Response:
            try:
                response = await handle(request)
            except Exception as error:
                response = _error_page(request, error)
            for name, value in _HEADERS.items():
                response.headers.setdefault(name, value)
            return response

        return with_headers


def _error_page(request: Request, error: Exception) -> Response:
    """Render the status and message that the API would give for `error` as a page."""
    reply = error_reply(error)
    if (status := reply.status_code) == 401:
        return rendered(request, "sign_in", 401, back=None if request.method == "GET" else link(request))
    if status == 500:
        logger.error("Studio failed at %r", request.url.path, exc_info=error)
    visit: Visit | None = getattr(request.state, "visit", None)
    values = {"code": status, "message": json.loads(bytes(reply.body))["detail"]}
    return rendered(request, "error", status, **values, **visit.frame() if visit else {})


def pages() -> APIRouter:
    return APIRouter(prefix="/studio", route_class=_Page)
