"""Small operations on text that several layers need."""

import difflib
import functools
import re
from collections.abc import Callable, Iterable
from typing import Any

Json = dict[str, Any]
MAX_DEPTH = 64  # of stored data; far deeper JSON can be written, but not read again


def well_formed(value: Any) -> Any:
    """The same JSON value with split surrogate pairs joined and lone ones replaced, so that UTF-8 holds it."""
    if isinstance(value, str):
        return (
            value if value.isascii() else value.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
        )
    if isinstance(value, dict):
        return {well_formed(key): well_formed(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [well_formed(item) for item in value]
    return value


def map_texts(value: Any, change: Callable[[str], str]) -> Any:
    """The same JSON value with each of its texts changed."""
    if isinstance(value, dict):
        return {key: map_texts(item, change) for key, item in value.items()}
    if isinstance(value, list):
        return [map_texts(item, change) for item in value]
    return change(value) if isinstance(value, str) else value


def nested_too_deep(value: Any, levels: int = MAX_DEPTH) -> bool:
    if not isinstance(value, dict | list | tuple):
        return False
    items = value.values() if isinstance(value, dict) else value
    return levels == 0 or any(nested_too_deep(item, levels - 1) for item in items)


def shorten(text: str, limit: int) -> str:
    """At most `limit` characters of the text, and a note of how many were left out."""
    return text if len(text) <= limit else f"{text[:limit]}\n[{len(text) - limit} more characters were cut]"


def one_line(text: str, limit: int = 200) -> str:
    """The start of a text, safe to print on one line of a log or terminal."""
    line = " ".join("".join(c if c.isprintable() else " " for c in text[: limit * 4]).split())
    return line if len(line) <= limit else line[: limit - 1] + "…"


def file_name(text: str) -> str:
    """A part of a file name made from any text. It cannot name a folder."""
    return re.sub(r"[^\w-]+", "_", text).encode()[:120].decode(errors="ignore").strip("_") or "untitled"


def text_of(content: Any) -> str:
    """The text in a chat message's content, which is a string or a list of parts."""
    if isinstance(content, list):
        return "\n".join(str(part["text"]) for part in content if isinstance(part, dict) and "text" in part)
    return content if isinstance(content, str) else ""


@functools.lru_cache(4096)
def plain_name(name: str) -> str:
    """One spelling for `web_search`, `web_search_tool`, `WebSearchTool` and `websearchtool`."""
    plain = re.sub(r"[\W_]", "", name.lower())
    return plain.removesuffix("tool") or plain


def is_final_answer(tool: str) -> bool:
    return plain_name(tool) == "finalanswer"


def misspelling_of(word: str, known: Iterable[str]) -> str | None:
    """The known word within two edits of this one, if there is one."""
    near = [(_edits(word.lower(), k.lower()), k) for k in known if abs(len(k) - len(word)) <= 2]
    edits, best = min(near, default=(3, ""))
    return best if edits <= 2 and edits < len(best) else None


def suggest(word: str, known: Iterable[str]) -> str:
    """The end of a message about an unknown name: the nearest known one, else a list of them."""
    names = sorted(set(known))
    if close := difflib.get_close_matches(word, names, 1, 0.7):
        return f"did you mean {close[0]!r}?"
    return f"choose from: {', '.join(names[:20])}{', …' * (len(names) > 20)}" if names else "none is defined"


def _edits(a: str, b: str) -> int:
    row = list(range(len(b) + 1))
    for i, x in enumerate(a, 1):
        above, row = row, [i]
        for j, y in enumerate(b, 1):
            row.append(min(above[j] + 1, row[-1] + 1, above[j - 1] + (x != y)))
    return row[-1]
