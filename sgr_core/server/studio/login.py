"""The routes that sign in with one of the server's keys, and sign out."""

from fastapi import Request, Response
from fastapi.responses import RedirectResponse

from sgr_core.server.auth import Refused
from sgr_core.server.middleware import ServiceDep
from sgr_core.server.studio.page import Form, link, own_address, pages, rendered
from sgr_core.server.studio.session import COOKIE, LIFETIME, token_for

router = pages()


@router.get("/sign-in")
async def show_sign_in(request: Request) -> Response:
    """A refused key leaves this address in the browser's bar."""
    return RedirectResponse(link(request), 303)


@router.post("/sign-in")
async def sign_in(request: Request, service: ServiceDep, form: Form) -> Response:
    key, back = form["key"].strip(), own_address(request, form["back"])
    try:
        service.access.caller(key)
    except Refused:
        return rendered(request, "sign_in", 401, back=back, refused=True)
    response = RedirectResponse(back, 303)
    is_secure = request.url.scheme == "https" or request.headers.get("origin", "").startswith("https:")
    response.set_cookie(COOKIE, token_for(key), LIFETIME, path=link(request), secure=is_secure, httponly=True)
    return response


@router.post("/sign-out")
async def sign_out(request: Request) -> Response:
    response = RedirectResponse(link(request), 303)
    response.delete_cookie(COOKIE, link(request), httponly=True)
    return response
