"""Which values are secrets, and how they are shown instead."""

import re
from collections.abc import Iterator
from typing import Any
from urllib.parse import unquote

from sgr_core.config.tree import KeyPath, Node

MASK = "***"
_NAME = re.compile(
    r"(^|[_.-]|api|access|auth)(keys?|token|secret|password|passwd|pwd|credentials?|auth|authorization|dsn)$"
    r"|^(secret|password)|cookie|bearer",
    re.IGNORECASE,
)
_ANY_KEY = re.compile(r"((?!api|secret|access|private).)*keys?", re.IGNORECASE)  # such as sort_key
_BLOCKS = {"headers", "extra_headers", "env"}
# Where `${VAR}` is taken for an ordinary setting. Anywhere else, nothing is known of it but that it was hidden.
_OPEN_SECTIONS = {"llm", "search", "execution", "prompts", "memory", "storage", "description", "base_class"}
_IN_TEXT = re.compile(
    r"(?<=://)[^/?#\s]+(?=@)|(?:(?<=key=)|(?<=token=)|(?<=secret=)|(?<=password=)|(?<=sig=))[^&#\s]+",
    re.IGNORECASE,
)


def is_secret(path: KeyPath, node: Node) -> bool:
    return bool(shown(path, node) != node.value)


def shown(path: KeyPath, node: Node) -> Any:
    """A leaf as it may be printed or stored."""
    if (
        isinstance(node.value, bool | dict | list)
        or not isinstance(node.value, str | int)
        or node.value == ""
    ):
        return node.value
    if node.unset or path[:1] == ("output",):
        return node.value
    if _named_secret(path) or _BLOCKS.intersection(path):
        return MASK
    if not isinstance(node.value, str) or "prompts" in path:
        return node.value
    if node.text and "${" in node.text and (path[0] not in _OPEN_SECTIONS or "extra_body" in path):
        return _IN_TEXT.sub(MASK, node.text)
    return _IN_TEXT.sub(MASK, node.value)


def masked(node: Node, path: KeyPath = ()) -> Any:
    """A tree as plain data that may be printed."""
    if isinstance(node.value, dict):
        return {key: masked(child, (*path, key)) for key, child in node.value.items()}
    if isinstance(node.value, list):
        return [masked(child, at) for at, child in listed(node, path)]
    return shown(path, node)


def listed(node: Node, path: KeyPath) -> Iterator[tuple[KeyPath, Node]]:
    """A list's items with their paths. The value after a flag such as `--token` is named by that flag."""
    flag: Any = None
    for position, child in enumerate(node.items):
        named = isinstance(flag, str) and flag.startswith("--") and "=" not in flag
        yield (*path, position, *[flag] * named), child
        flag = child.value


def _named_secret(path: KeyPath) -> bool:
    return bool(_NAME.search(next((key for key in reversed(path) if isinstance(key, str)), "")))


class Scrubber:
    """Removes a tree's secrets from text that came back from a server or a tool."""

    def __init__(self, tree: Node) -> None:
        certain: set[str] = set()
        possible: set[str] = set()
        for path, leaf in tree.leaves():
            if isinstance(value := leaf.value, str) and is_secret(path, leaf):
                credentials = [
                    part for found in _IN_TEXT.findall(value) for part in (found, found.split(":")[-1])
                ]
                certain.update(credentials, map(unquote, credentials))
                if not credentials:
                    is_certain = _named_secret(path) and not _ANY_KEY.fullmatch(str(path[-1]))
                    (certain if is_certain else possible).update([value, value.removeprefix("Bearer ")])
        # A very short key is a stand-in, such as "none" or "ollama", and an ordinary word elsewhere.
        self._certain = sorted((s for s in certain if len(s) > 6), key=len, reverse=True)
        self._all = sorted((s for s in certain | possible if len(s) > 6), key=len, reverse=True)

    def result(self, text: str) -> str:
        """Without keys, tokens and passwords. Other hidden values may be ordinary words, so they stay."""
        return _without(self._certain, text)

    def error(self, text: str) -> str:
        return _without(self._all, text)


def _without(secrets: list[str], text: str) -> str:
    for secret in secrets:
        text = text.replace(secret, MASK)
    return text
