"""The routes that list and download the files that a run was given or that its tools returned."""

from typing import Annotated
from urllib.parse import quote

from fastapi import APIRouter, Path, Response
from pydantic import BaseModel

from sgr_core.errors import NotFound
from sgr_core.server.attachments import content_of
from sgr_core.server.middleware import NEEDS_KEY, CallerDep, ServiceDep
from sgr_core.server.schemas import Page
from sgr_core.state import State
from sgr_core.tools.attachments import attachments_of

router = APIRouter(tags=["runs"], dependencies=NEEDS_KEY)
# A client or a tool chose the bytes and their type, so a browser must not run them as one of our pages.
_NOT_A_PAGE = {
    "Content-Security-Policy": "sandbox; default-src 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


class AttachmentInfo(BaseModel):
    index: int
    name: str
    media_type: str
    size: int


@router.get("/runs/{run_id}/attachments")
async def list_attachments(run_id: str, service: ServiceDep, caller: CallerDep) -> Page[AttachmentInfo]:
    """List the files that the run was given, and those that its tools returned."""
    found = []
    for index, (name, parts) in enumerate(attachments_of(await service.state(caller, run_id)).items()):
        if content := content_of(parts):
            found.append(AttachmentInfo(index=index, name=name, media_type=content[0], size=len(content[1])))
    return Page(data=found)


@router.get(
    "/runs/{run_id}/attachments/{index}", response_class=Response, responses={200: {"content": {"*/*": {}}}}
)
async def download_attachment(
    run_id: str, index: Annotated[int, Path(ge=0)], service: ServiceDep, caller: CallerDep
) -> Response:
    return attachment_response(await service.state(caller, run_id), index)


def attachment_response(state: State, index: int) -> Response:
    files = list(attachments_of(state).items())
    if index >= len(files) or not (content := content_of(files[index][1])):
        raise NotFound(f"run {state.started.run_id} has no attachment {index}")
    disposition = {"Content-Disposition": f"attachment; filename*=UTF-8''{quote(files[index][0], safe='')}"}
    return Response(content[1], media_type=content[0], headers=_NOT_A_PAGE | disposition)
