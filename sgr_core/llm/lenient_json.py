"""JSON as models write it: among prose, in fences, with raw newlines, or as a Python literal."""

import ast
import json
import math
import re
import warnings
from collections.abc import Iterator
from typing import Any, NoReturn

from sgr_core._text import Json, well_formed

MAX_DEPTH = 50
_TOKEN = re.compile(r'"(?:[^"\\]|\\.)*"?|[{}]', re.DOTALL)
_OPENING = re.compile(r"""\{\s*["'}]""")
_FENCE = re.compile(r"\A```\w*\s*|\s*```\Z")


def _refuse(constant: str) -> NoReturn:
    raise ValueError(f"{constant} is not a JSON number")


def _finite(number: str | float) -> float:
    return float(number) if math.isfinite(float(number)) else _refuse(str(number))


_DECODER = json.JSONDecoder(strict=False, parse_constant=_refuse, parse_float=_finite)


def parse(text: str) -> Any:
    """One value. Raises ValueError with the reason; never completes a value that was cut off."""
    text = _FENCE.sub("", text.strip()) if "```" in text else text
    try:
        try:
            value = _DECODER.decode(text)
        except ValueError as error:
            value = _python_literal(text, error)
        return _within_depth(well_formed(value) if "\\u" in text else value)
    except (RecursionError, MemoryError):
        raise ValueError(f"it is nested deeper than {MAX_DEPTH} levels") from None


def objects_in(text: str) -> Iterator[Json]:
    """Each outermost JSON object in a text. Raises ValueError at one that opens and cannot be read."""
    position = 0
    while opening := _OPENING.search(text, position):
        if whole := _plain_object(text, opening.start()):
            value, position = whole
            yield value
            continue
        depth, position = 0, len(text)
        for token in _TOKEN.finditer(text, opening.start()):
            depth += {"{": 1, "}": -1}.get(token[0], 0)
            if depth == 0:
                position = token.end()
                break
        yield parse(text[opening.start() : position])


def _plain_object(text: str, start: int) -> tuple[Json, int] | None:
    """The usual case, in one pass: valid JSON, and where it ends."""
    try:
        value, end = _DECODER.raw_decode(text, start)
        return _within_depth(well_formed(value) if "\\u" in text[start:end] else value), end
    except (ValueError, RecursionError):
        return None


def _python_literal(text: str, error: ValueError) -> Any:
    """Single quotes, bare keys, trailing commas, True and None."""

    def value(node: ast.expr | None) -> Any:
        match node:
            case ast.Dict():
                keys = [key.id if isinstance(key, ast.Name) else str(value(key)) for key in node.keys]
                return dict(zip(keys, map(value, node.values), strict=True))
            case ast.List():
                return [value(item) for item in node.elts]
            case ast.Constant(value=float() as number):
                return _finite(number)
            case ast.Constant(value=str() | int() | None):
                return well_formed(node.value)
            case ast.UnaryOp(op=ast.USub(), operand=ast.Constant(value=int() | float())):
                return -value(node.operand)
            case ast.Name(id="true" | "false" | "null"):
                return json.loads(node.id)
        raise error

    try:
        with warnings.catch_warnings(action="ignore"):
            return value(ast.parse(text.strip(), mode="eval").body)
    except (SyntaxError, ValueError):
        raise error from None


def _within_depth(value: Any, depth: int = 0) -> Any:
    if isinstance(value, dict | list):
        if depth >= MAX_DEPTH:
            raise RecursionError
        for item in value.values() if isinstance(value, dict) else value:
            _within_depth(item, depth + 1)
    return value
