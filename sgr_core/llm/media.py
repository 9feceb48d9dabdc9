"""Images and files for a model that cannot take them: a PDF becomes its text, and anything else a note."""

import base64
import functools
import logging
from collections.abc import Callable, Iterable
from dataclasses import replace
from operator import attrgetter
from typing import Any

from sgr_core._pdf import page_texts
from sgr_core._text import one_line, well_formed
from sgr_core.llm.base import ModelRequest
from sgr_core.llm.native.request import BARE_PDF, inline_data
from sgr_core.messages import File, Image, Message, Part, Text, ToolResult

logger = logging.getLogger("sgr_core")

MAX_PDF_CHARS = 1_000_000


def has_media(request: ModelRequest) -> bool:
    return any(map(attrgetter("has_media"), request.messages))


def for_model(request: ModelRequest) -> ModelRequest:
    """Return the request with text in place of each part that its model cannot take."""
    quirks = request.endpoint.quirks
    convert = _converter(request.endpoint.model, bool(quirks.images), bool(quirks.pdf))
    messages = [each.encoded(convert) if each.has_media else each for each in request.messages]
    return replace(request, messages=messages)


@functools.lru_cache(256)  # a message keeps its converted form by the function that made it
def _converter(model: str, takes_images: bool, takes_pdf: bool) -> Callable[[Message], Message]:
    def not_sent(what: str, why: str) -> Text:
        logger.warning("%s was not sent to %s: %s", what, model, why)
        return Text(f"[{what} is attached, but you cannot see it: {why}. Say so if you need it.]")

    def convert_part(part: Part) -> Part:
        if isinstance(part, ToolResult):
            return replace(part, content=convert_parts(part.content))
        if isinstance(part, Image) and not takes_images:
            return not_sent("An image", "this model takes no images")
        if not isinstance(part, File):
            return part
        name, is_pdf = one_line(part.name or "file", 120), _is_pdf(part)
        if takes_pdf and is_pdf:
            return part
        try:
            heading = f"[Attached file: {name}]"
            if is_pdf:
                heading = f"[The text of {name}, without its images and layout]"
            return Text(f"{heading}\n{_text_of(part)}")
        except ValueError as error:
            return not_sent(name, str(error))

    def convert_parts(parts: Iterable[Part]) -> tuple[Any, ...]:
        converted = tuple(map(convert_part, parts))
        texts = [part.text for part in converted if isinstance(part, Text) and not part.provider_data]
        # A server for text alone may refuse a list of parts.
        return (Text("\n\n".join(texts)),) if len(texts) == len(converted) else converted

    return lambda message: replace(message, parts=convert_parts(message.parts))


def _is_pdf(file: File) -> bool:
    has_pdf_name = (file.name or "").lower().endswith(".pdf")
    return has_pdf_name or file.url.startswith(("data:application/pdf", BARE_PDF))


def _text_of(file: File) -> str:
    """Raises `ValueError` with the reason if the file has no text to give."""
    try:
        inline = inline_data(file.url)
        data = base64.b64decode(inline.base64 if inline else file.url)
        if not _is_pdf(file):
            return data.decode("utf-8-sig")
    except ValueError:
        raise ValueError("it is neither a PDF nor UTF-8 text") from None
    if not (text := _pdf_text(data)):
        raise ValueError("this model takes no PDFs, and this one has no text, as in a scan")
    return text


def _pdf_text(data: bytes) -> str:
    pages, size = [], 0
    try:
        for number, text in enumerate(page_texts(data), 1):
            if size > MAX_PDF_CHARS:
                pages.append((number, "[This page and the rest are left out, since the file is too long.]"))
                break
            pages.append((number, text))
            size += len(text)
    except Exception as error:  # a damaged file raises many kinds
        raise ValueError(
            f"this model takes no PDFs, and its text cannot be read ({one_line(str(error))})"
        ) from None
    joined = "\n\n".join(f"[Page {number}]\n{text or '(no text)'}" for number, text in pages)
    return str(well_formed(joined)) if size else ""
