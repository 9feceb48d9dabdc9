"""The files of a run: taking them from a form, and serving them."""

import base64
from typing import Annotated

from fastapi import Path, Request, Response
from starlette.datastructures import UploadFile

from sgr_core.messages import File
from sgr_core.server.attachments import file_of
from sgr_core.server.routes.attachments import attachment_response
from sgr_core.server.studio.page import VisitDep, pages
from sgr_core.state import State
from sgr_core.tools.attachments import IMAGE_TYPES

router = pages()


async def uploads(request: Request) -> list[File]:
    """Return the files in a form that has been parsed. A field in which none was chosen has one without a name."""
    chosen = (
        (await request.form()).getlist("files")
        if "multipart" in request.headers.get("content-type", "")
        else []
    )
    return [
        file_of(upload.filename, base64.b64encode(await upload.read()).decode())
        for upload in chosen
        if isinstance(upload, UploadFile) and upload.filename
    ]


@router.get("/runs/{run_id}/files/{index}")
async def show_file(run_id: str, index: Annotated[int, Path(ge=0)], visit: VisitDep) -> Response:
    """Show an image or a text in the browser. Any other file is downloaded."""
    response = attachment_response(State.of(await visit.events(run_id)), index)
    if response.media_type in IMAGE_TYPES or str(response.media_type).startswith("text/plain"):
        disposition = response.headers["Content-Disposition"]
        response.headers["Content-Disposition"] = disposition.replace("attachment", "inline", 1)
    return response
