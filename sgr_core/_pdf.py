"""Extracts the text of PDF files, for attachments and for document search."""

import io
import logging
from collections.abc import Iterator

# Otherwise Python prints its remarks on a damaged file, which do not say which file it is.
logging.getLogger("pypdf").addHandler(logging.NullHandler())


def page_texts(data: bytes) -> Iterator[str]:
    """Yield the text of each page, which is empty for a scan. A damaged file may raise any exception."""
    from pypdf import PdfReader

    for page in PdfReader(io.BytesIO(data)).pages:
        yield page.extract_text().strip()
