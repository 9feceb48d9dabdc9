"""Parsing JSON as models write it: among prose, in fences, with raw newlines, or as a Python literal."""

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


def _reject_constant(constant: str) -> NoReturn:
    raise ValueError(f"{constant} is not a JSON number")


def _finite_float(number: str | float) -> float:
    return float(number) if math.isfinite(float(number)) else _reject_constant(str(number))


_DECODER = json.JSONDecoder(strict=False, parse_constant=_reject_constant, parse_float=_finite_float)


def parse(text: str) -> Any:
    """Parse one value. Raises `ValueError` if it is invalid; a value that was cut off is never completed."""
    text = _FENCE.sub("", text.strip()) if "```" in text else text
    try:
        try:
            value = _DECODER.decode(text)
        except ValueError as error:
            value = _parse_python_literal(text, error)
        return _check_depth(well_formed(value) if "\\u" in text else value)
    except (RecursionError, MemoryError):
        raise ValueError(f"it is nested deeper than {MAX_DEPTH} levels") from None


def objects_in(text: str) -> Iterator[Json]:
    """Yield each outermost JSON object in a text. Raises `ValueError` at the first that cannot be parsed."""
    position = 0
    while opening := _OPENING.search(text, position):
        if whole := _valid_object_at(text, opening.start()):
            value, position = whole
            yield value
            continue
        position = end_of_object(text, opening.start())
        yield parse(text[opening.start() : position])


def end_of_object(text: str, start: int) -> int:
    """Return the position after the brace that closes the one at `start`, or the text's end if none does."""
    depth = 0
    for token in _TOKEN.finditer(text, start):
        depth += {"{": 1, "}": -1}.get(token[0], 0)
        if depth == 0:
            return token.end()
    return len(text)


def _valid_object_at(text: str, start: int) -> tuple[Json, int] | None:
    """Return the valid JSON object at `start` and the position of its end, or None if there is none."""
    try:
        value, end = _DECODER.raw_decode(text, start)
        return _check_depth(well_formed(value) if "\\u" in text[start:end] else value), end
    except (ValueError, RecursionError):
        return None


def _parse_python_literal(text: str, error: ValueError) -> Any:
    """Parse a value with single quotes, bare keys, trailing commas, True or None. Raises `error` otherwise."""

    def value(node: ast.expr | None) -> Any:
        match node:
            case ast.Dict():
                keys = [key.id if isinstance(key, ast.Name) else str(value(key)) for key in node.keys]
                return dict(zip(keys, map(value, node.values), strict=True))
            case ast.List():
                return [value(item) for item in node.elts]
            case ast.Constant(value=float() as number):
                return _finite_float(number)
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


def _check_depth(value: Any, depth: int = 0) -> Any:
    if isinstance(value, dict | list):
        if depth >= MAX_DEPTH:
            raise RecursionError
        for item in value.values() if isinstance(value, dict) else value:
            _check_depth(item, depth + 1)
    return value
