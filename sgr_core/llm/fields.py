"""Reading the fields of a server's JSON, any of which may be missing, null or of the wrong type."""

from typing import Any

from sgr_core._text import Json


def count(source: Any, *names: str) -> int:
    """Return the number of tokens under the first of `names` that has one, or else 0."""
    for name in names:
        value = mapping(source).get(name)
        if isinstance(value, int) and 0 < value < 10**9:
            return value
    return 0


def string(value: Any) -> str:
    return value if isinstance(value, str) else ""


def mapping(value: Any) -> Json:
    return value if isinstance(value, dict) else {}


def mappings(value: Any) -> list[Json]:
    """Return the objects in a list. A single object counts as a list of one."""
    return [item for item in (value if isinstance(value, list) else [value]) if isinstance(item, dict)]
