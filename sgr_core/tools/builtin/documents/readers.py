"""Reads Markdown, text, HTML, PDF and DOCX files into passages that know their page or heading."""

import io
import itertools
import math
import re
import zipfile
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from sgr_core._pdf import page_texts
from sgr_core._text import one_line, well_formed

MAX_FILE_BYTES = 100_000_000
PASSAGE_CHARS = 1500
# Where a long text is cut, best first: between paragraphs, sentences, lines and words.
_BREAKS = (r"\n\n", r"[.!?؟।]\s|[。！？]", r"\n", r"\s")
_FRONT_MATTER = re.compile(r"\A---\n.*?\n---\n", re.DOTALL)


class Passage(NamedTuple):
    text: str
    heading: str = ""  # with the headings above it, as in "Returns > Refunds"
    page: int | None = None


class Block(NamedTuple):
    """A heading of some level from 1, or else body text."""

    text: str
    level: int = 0


def read(path: Path) -> list[Passage]:
    """Read a file of one of the types in `READERS`. A bad file may raise any exception."""
    with path.open("rb") as file:
        data = file.read(MAX_FILE_BYTES + 1)
    _check_size(len(data))
    return [
        Passage(piece, well_formed(section.heading), section.page)
        for section in READERS[path.suffix.lower()](data)
        for piece in _split(well_formed(section.text))
    ]


def _check_size(size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise ValueError(f"it is over the limit of {MAX_FILE_BYTES:,} bytes")


def _split(text: str) -> Iterator[str]:
    """Cut a text into pieces of about equal size, none longer than `PASSAGE_CHARS`."""
    text, start = re.sub(r"\n\s*\n", "\n\n", text).strip(), 0
    while (left := len(text) - start) > PASSAGE_CHARS:
        ideal = left // math.ceil(left / PASSAGE_CHARS)
        end = start + _best_break(text[start : start + PASSAGE_CHARS], ideal)
        yield text[start:end].strip()
        start = end
    if text:
        yield text[start:].strip()


def _best_break(text: str, ideal: int) -> int:
    for pattern in _BREAKS:
        if ends := [match.end() for match in re.finditer(pattern, text) if match.end() > ideal // 3]:
            return min(ends, key=lambda end: abs(end - ideal))
    return ideal


def _sections(blocks: Iterable[Block]) -> Iterator[Passage]:
    """Gather the text under each heading. A heading with nothing under it is its own text."""
    headings: list[Block] = []
    body: list[str] = []
    for block in [*blocks, Block("", level=1)]:
        if not block.level:
            body.append(block.text)
            continue
        text = "\n\n".join(body).strip()
        if not text and headings and block.level <= headings[-1].level:
            text = headings[-1].text
        yield Passage(text, " > ".join(one_line(heading.text) for heading in headings))
        headings, body = [*(heading for heading in headings if heading.level < block.level), block], []


def _decode(data: bytes) -> str:
    try:
        text = io.TextIOWrapper(io.BytesIO(data), encoding="utf-8-sig").read()
    except UnicodeDecodeError:
        raise ValueError("it is not UTF-8; save it with that encoding") from None
    if "\0" in text:
        raise ValueError("it has NUL characters, so it is binary or UTF-16; save it as UTF-8")
    return text


def _text(data: bytes) -> Iterable[Passage]:
    return [Passage(_decode(data))]


def _markdown(data: bytes) -> Iterable[Passage]:
    from markdown_it import MarkdownIt

    text = _decode(data)
    blocks = [Block(found[0].strip("-\n"))] if (found := _FRONT_MATTER.match(text)) else []
    text = text[found.end() :] if found else text
    lines, position, tokens = text.split("\n"), 0, MarkdownIt().disable("inline").parse(text)
    for token, following in itertools.pairwise(tokens):
        if token.type == "heading_open" and token.map:
            blocks.append(Block("\n".join(lines[position : token.map[0]])))
            blocks.append(Block(following.content, level=int(token.tag[1])))
            position = token.map[1]
    return _sections([*blocks, Block("\n".join(lines[position:]))])


def _html(data: bytes) -> Iterable[Passage]:
    from bs4 import BeautifulSoup
    from markdownify import MarkdownConverter

    page = BeautifulSoup(data, "html.parser")
    for tag in page(["nav", "title"]):
        tag.extract()
    converter = MarkdownConverter(
        strip=["a", "img"], heading_style="atx", escape_asterisks=False, escape_underscores=False
    )
    return _markdown(converter.convert_soup(page).encode(errors="replace"))


def _pdf(data: bytes) -> Iterable[Passage]:
    passages = [Passage(text, page=number) for number, text in enumerate(page_texts(data), 1)]
    if not any(passage.text for passage in passages):
        raise ValueError("it has no text; if it is a scan, run OCR on it first")
    return passages


def _docx(data: bytes) -> Iterable[Passage]:
    import docx
    from docx.table import Table

    _check_size(sum(member.file_size for member in zipfile.ZipFile(io.BytesIO(data)).infolist()))
    blocks = []
    for item in docx.Document(io.BytesIO(data)).iter_inner_content():
        if isinstance(item, Table):
            blocks.append(Block("\n".join(" | ".join(cell.text for cell in row.cells) for row in item.rows)))
        elif item.text.strip():
            heading = re.fullmatch(r"Heading (\d)", (item.style and item.style.name) or "")
            blocks.append(Block(item.text, int(heading[1]) if heading else 0))
    return _sections(blocks)


READERS: dict[str, Callable[[bytes], Iterable[Passage]]] = {
    **dict.fromkeys((".md", ".markdown", ".mdx"), _markdown),
    **dict.fromkeys((".txt", ".text", ".rst", ".adoc"), _text),
    **dict.fromkeys((".html", ".htm"), _html),
    ".pdf": _pdf,
    ".docx": _docx,
}
