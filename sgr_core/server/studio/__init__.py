"""Studio: web pages to inspect and control runs. The server renders them, and a script keeps them current."""

from pathlib import Path

from fastapi import APIRouter, Request, Response
from fastapi.responses import RedirectResponse
from starlette.staticfiles import StaticFiles

from sgr_core.errors import NotFound
from sgr_core.server.studio import actions, agents, facts, files, login, overview, playground, runs
from sgr_core.server.studio.page import VisitDep, link, pages

_files = StaticFiles(directory=Path(__file__).with_name("static"), check_dir=False)
_other_pages = pages()


@_other_pages.get("/static/{name}")
async def static_file(name: str, request: Request) -> Response:
    response = await _files.get_response(name, request.scope)
    response.headers["Cache-Control"] = "no-cache"  # a browser keeps it, and asks whether it has changed
    return response


@_other_pages.get("/frame")
async def frame(visit: VisitDep) -> Response:
    """Show a page without content. One whose content is final takes the notices and the Inbox's count from it."""
    return await visit.page("base")


@_other_pages.get("/{path:path}")
async def unknown_page(path: str, visit: VisitDep) -> Response:
    if not path:
        return visit.redirect(visit.url())
    raise NotFound("Studio has no such page")


router = APIRouter(include_in_schema=False)
for _part in (runs, overview, actions, playground, files, facts, agents, login):
    router.include_router(_part.router)
router.include_router(_other_pages)


@router.get("/")
async def home(request: Request) -> Response:
    return RedirectResponse(link(request))
