"""A short cut for the usual stream, in which each line is the one before it with another piece of text."""

import re
from dataclasses import dataclass

from pydantic_core import from_json

_PIECE = re.compile(rb'"(?:content|arguments)": ?("(?:[^"\\]|\\.)+")')


@dataclass(slots=True)
class Repeat:
    """A line that did nothing but add one piece to a list. A line like it needs only its piece parsed."""

    head: bytes
    tail: bytes
    pieces: list[str]

    @classmethod
    def of(cls, line: bytes, pieces: list[str]) -> "Repeat | None":
        found, *others = [*_PIECE.finditer(line)] or [None]
        if not found or others:
            return None
        return (
            cls(line[: found.start(1)], line[found.end(1) :], pieces)
            if _text(found[1]) == pieces[-1]
            else None
        )

    def takes(self, line: bytes) -> bool:
        if not (line.startswith(self.head) and line.endswith(self.tail)):
            return False
        if piece := _text(line[len(self.head) : -len(self.tail)]):
            self.pieces.append(piece)
        return bool(piece)


def _text(encoded: bytes) -> str:
    try:
        value = from_json(encoded)
    except ValueError:
        return ""
    return value if isinstance(value, str) else ""
