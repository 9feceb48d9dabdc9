"""Writing values into the parts of a request, so that each stays a value."""

import json
import re
from collections.abc import Iterator
from typing import Any
from urllib.parse import quote, unquote

from sgr_core.errors import ToolError
from sgr_core.tools.builtin.http.operation import Parameter

Pairs = list[tuple[str, str]]
_SEPARATORS = {"spaceDelimited": " ", "pipeDelimited": "|"}


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def _items(parameter: Parameter, value: Any) -> list[str]:
    """Return the texts that the styles which join a list or an object put between their separators."""
    if parameter.style == "json" or not isinstance(value, list | dict):
        return [json.dumps(value) if parameter.style == "json" else as_text(value)]
    if isinstance(value, list):
        return [as_text(item) for item in value]
    if parameter.explode:
        return [f"{key}={as_text(item)}" for key, item in value.items()]
    return [as_text(part) for pair in value.items() for part in pair]


def path_text(parameter: Parameter, value: Any) -> str:
    """Percent-encode a value. Proxies resolve `..` after decoding, so a value with such a part is refused."""
    text = ",".join(quote(item, safe="") for item in _items(parameter, value))
    parts = re.split(r"[/\\]", unquote(text))
    if value is None or not text or "." in parts or ".." in parts:
        raise ToolError(f"{parameter.name} goes into a path, so it cannot be empty or have . or .. as a part")
    return {"label": ".", "matrix": f";{parameter.name}="}.get(parameter.style, "") + text


def header_text(parameter: Parameter, value: Any) -> str:
    text = ",".join(_items(parameter, value)).strip(" ")
    if not (text.isascii() and text.isprintable()):
        raise ToolError(f"{parameter.name} goes into a header, so it must be one line of ASCII text")
    return text


def cookie_text(parameter: Parameter, value: Any) -> str:
    return f"{parameter.name}={quote(','.join(_items(parameter, value)), safe='')}"


def form_pairs(parameter: Parameter, value: Any) -> Pairs:
    """Return the names and values that stand for one parameter in a query string or a form."""
    if value is None:
        return []
    if parameter.style == "deepObject":
        return list(_bracketed(parameter.name, value))
    if parameter.style != "json" and parameter.explode:
        if isinstance(value, list):
            return [(parameter.name, as_text(item)) for item in value]
        if isinstance(value, dict) and parameter.location == "query":
            return [(key, as_text(item)) for key, item in value.items() if item is not None]
        return [(parameter.name, as_text(value))]
    return [(parameter.name, _SEPARATORS.get(parameter.style, ",").join(_items(parameter, value)))]


def _bracketed(name: str, value: Any) -> Iterator[tuple[str, str]]:
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _bracketed(f"{name}[{key}]", item)
    elif value is not None:
        yield name, as_text(value)
