"""Text and JSON helpers that several layers share."""

import difflib
import functools
import re
from collections.abc import Callable, Iterable
from typing import Any

Json = dict[str, Any]
MAX_DEPTH = 64  # how deeply stored JSON may nest; much deeper JSON can be written but not read back
GAVE_UP = "the agent gave up"  # how the error of a run begins whose final answer has the status `failed`


def well_formed(value: Any) -> Any:
    """Make a JSON value encodable as UTF-8: join split surrogate pairs and replace lone surrogates."""
    if isinstance(value, str):
        if value.isascii():
            return value
        return value.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    if isinstance(value, dict):
        return {well_formed(key): well_formed(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [well_formed(item) for item in value]
    return value


def map_texts(value: Any, change: Callable[[str], str]) -> Any:
    """Apply `change` to every string in a JSON value, except the keys of objects."""
    if isinstance(value, dict):
        return {key: map_texts(item, change) for key, item in value.items()}
    if isinstance(value, list):
        return [map_texts(item, change) for item in value]
    return change(value) if isinstance(value, str) else value


def nested_too_deep(value: Any, levels: int = MAX_DEPTH) -> bool:
    """Tell whether lists and dicts are nested in `value` more than `levels` deep."""
    if not isinstance(value, dict | list | tuple):
        return False
    items = value.values() if isinstance(value, dict) else value
    return levels == 0 or any(nested_too_deep(item, levels - 1) for item in items)


def shorten(text: str, limit: int) -> str:
    """Truncate the text to `limit` characters, and append a note that says how many were cut."""
    return text if len(text) <= limit else f"{text[:limit]}\n[{len(text) - limit} more characters were cut]"


def one_line(text: str, limit: int = 200) -> str:
    """Return the start of the text as one line that is safe to print in a log or terminal."""
    if not (start := text[: limit * 4]).isprintable():
        start = "".join(c if c.isprintable() else " " for c in start)
    line = " ".join(start.split())
    return line if len(line) <= limit else line[: limit - 1] + "…"


def counted(number: int, noun: str) -> str:
    """Return a number with its noun, such as "1 run" or "2 runs"."""
    return f"1 {noun}" if number == 1 else f"{number} {noun}s"


def file_name(text: str) -> str:
    """Turn any text into a safe part of a file name, without path separators."""
    return re.sub(r"[^\w-]+", "_", text).encode()[:120].decode(errors="ignore").strip("_") or "untitled"


def text_of(content: Any) -> str:
    """Return the text of a chat message's content, which is a string or a list of parts."""
    if isinstance(content, list):
        return "\n".join(str(part["text"]) for part in content if isinstance(part, dict) and "text" in part)
    return content if isinstance(content, str) else ""


@functools.lru_cache(4096)
def plain_name(name: str) -> str:
    """Normalize a name, so that `web_search`, `web_search_tool` and `WebSearchTool` compare equal."""
    plain = re.sub(r"[\W_]", "", name.lower())
    return plain.removesuffix("tool") or plain


def is_final_answer(tool: str) -> bool:
    return plain_name(tool) == "finalanswer"


def misspelling_of(word: str, known: Iterable[str]) -> str | None:
    """Return the known word that differs from `word` by at most two characters, if there is one."""
    candidates = [name for name in known if abs(len(name) - len(word)) <= 2]
    changes, closest = min(((_count_changes(word, name), name) for name in candidates), default=(3, ""))
    return closest if changes <= 2 and changes < len(closest) else None


def _count_changes(a: str, b: str) -> int:
    opcodes = difflib.SequenceMatcher(None, a.lower(), b.lower()).get_opcodes()
    return sum(max(i2 - i1, j2 - j1) for tag, i1, i2, j1, j2 in opcodes if tag != "equal")


def suggest(word: str, known: Iterable[str]) -> str:
    """Return a hint for an error about an unknown name: the closest known name, or else a list of them."""
    names = sorted(set(known))
    if close := difflib.get_close_matches(word[:200], names, 1, 0.7):
        return f"did you mean {close[0]!r}?"
    if len(names) > 20:
        names = [*names[:20], "…"]
    return f"choose from: {', '.join(names)}" if names else "none is defined"
