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
        matches = list(_PIECE.finditer(line))
        if len(matches) != 1 or _text(matches[0][1]) != pieces[-1]:
            return None
        start, end = matches[0].span(1)
        return cls(line[:start], line[end:], pieces)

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
