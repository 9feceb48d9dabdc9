"""Which values are secrets, and how they are shown instead."""

import functools
import re
from collections.abc import Iterator
from typing import Any
from urllib.parse import unquote

from sgr_core.config.tree import VARIABLE, KeyPath, Node, code_name

MASK = "***"
_NAME = re.compile(
    r"(^|_|api|access|auth|secret|private)(keys?|token|pwd|pass|pat|auth|dsn)(_?\d+|_value)?$"
    r"|secret|passw(or)?d|passphrase|credential|authorization|cookie|bearer|connection_string"
)
_ANY_KEY = re.compile(r"((?!api|secret|access|private).)*keys?", re.IGNORECASE)  # such as sort_key
BLOCKS = {"headers", "extra_headers", "env"}
_FLAGS = {"--header", "-H"}
# Where `${VAR}` is taken for an ordinary setting. Anywhere else, nothing is known of it but that it was hidden.
_OPEN_SECTIONS = {"llm", "search", "execution", "prompts", "memory", "storage", "description", "base_class"}
_IN_TEXT = re.compile(
    r"(?<=://)(?:[^/?#\s:@]{0,200}:(?!\d+[/?#])\S{0,500}|[^/?#\s]+)(?=@)"  # scheme://THIS@host
    r"|^[\w.-]+:(?!//)[^\s@]+(?=@[\w.-]+:\d)"  # the same without a scheme
    r"|(?:(?<=key=)|(?<=token=)|(?<=secret=)|(?<=password=)|(?<=pwd=)|(?<=sig=))(?!\{\{|\$\{)[^&#\s]+"
    r"|(?<=bearer )(?!(?-i:[A-Za-z][a-z]+)\.?(?![\w.~+/=-]))[\w.~+/=-]{8,}"  # not a plain word of a sentence,
    r"|(?<=: bearer )[\w.~+/=-]{8,}|(?<=^bearer )[\w.~+/=-]{8,}$"  # unless it is in a header
    r"|\b(?:sk-|tvly-|xox[a-z]-|gh[a-z]_|github_pat_|hf_|gsk_)[\w-]{20,}",  # as some providers' keys start
    re.IGNORECASE,
)
_TEMPLATE = re.compile(r"(Bearer )?\{\{[^{}]*\}\}")


def is_secret(path: KeyPath, node: Node) -> bool:
    return isinstance(node.value, str | int | float) and bool(shown(path, node) != node.value)


def shown(path: KeyPath, node: Node) -> Any:
    """A leaf as it may be printed or stored."""
    value = node.value
    if isinstance(value, bool | dict | list | None) or value == "":
        return value
    if not isinstance(value, str | int | float):
        return code_name(value)
    typed = node.text if node.text and "${" in node.text else ""
    if path[:1] == ("output",) or (path[:1] == ("workflow",) and _TEMPLATE.fullmatch(str(value))):
        return value
    if is_secret_place(path):
        return _without_defaults(typed) if node.unset and VARIABLE.fullmatch(typed) else MASK
    if not isinstance(value, str):
        return value
    is_open = bool(path) and path[0] in _OPEN_SECTIONS and "extra_body" not in path
    if typed and (node.unset or not is_open or any(_is_secret_name(m[2]) for m in VARIABLE.finditer(typed))):
        return _IN_TEXT.sub(MASK, _without_defaults(typed))
    return value if "prompts" in path else _IN_TEXT.sub(MASK, value)


def is_secret_place(path: KeyPath) -> bool:
    """Whether all that is at or under a path is secret. The names that users give to things say nothing."""
    names = [key for key, above in zip(path, ("", *path), strict=False) if above not in _BY_NAME]
    return any(key in BLOCKS or key in _FLAGS or _is_secret_name(str(key)) for key in names)


_BY_NAME = ("agents", "tools", "workflows", "mcpServers", "prices")


@functools.lru_cache(4096)
def _is_secret_name(name: str) -> bool:
    return bool(_NAME.search(re.sub(r"(?<=[a-z])(?=[A-Z])|\W", "_", name).lower()))


def _without_defaults(typed: str) -> str:
    return VARIABLE.sub(lambda m: f"${m[1]}{{{m[2]}:-{MASK}}}" if m[3] else m[0], typed)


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
        named = isinstance(flag, str) and (flag.startswith("--") or flag in _FLAGS) and "=" not in flag
        yield (*path, position, *[flag] * named), child
        flag = child.value


def names_a_secret(path: KeyPath) -> bool:
    name = next((key for key in reversed(path) if isinstance(key, str)), "")
    return _is_secret_name(name) and not _ANY_KEY.fullmatch(name)


def _is_field_name(found: re.Match[str]) -> bool:
    """As in `sort_key=created_at`."""
    before = re.split(r"[^\w=-]", found.string[: found.start()])[-1].removesuffix("=")
    is_any_key = before.lower() != "key" and _ANY_KEY.fullmatch(before)
    return bool(is_any_key and re.fullmatch(r"[a-z_]+([A-Z][a-z]+)*", found[0]))


class Scrubber:
    """Removes a tree's secrets from text that came back from a server or a tool."""

    def __init__(self, tree: Node) -> None:
        self._certain: list[str] = []
        self._all: list[str] = []
        self.learn(tree)

    def learn(self, tree: Node, at: KeyPath = ()) -> None:
        certain, possible = set(self._certain), set(self._all)
        for path, leaf in _leaves(tree, at):
            if isinstance(value := leaf.value, str) and not leaf.unset and is_secret(path, leaf):
                credentials = list(_IN_TEXT.finditer(value))
                for found in credentials:
                    parts = [found[0], found[0].split(":")[-1]]
                    (possible if _is_field_name(found) else certain).update(parts, map(unquote, parts))
                for name, part in leaf.filled:
                    (certain if _is_secret_name(name) else possible).add(part)
                if not credentials:
                    (certain if names_a_secret(path) else possible).update(
                        [value, value.removeprefix("Bearer ")]
                    )
        # A very short key is a stand-in, such as "none" or "ollama", and an ordinary word elsewhere.
        self._certain = sorted((s for s in certain if len(s) > 6), key=len, reverse=True)
        self._all = sorted((s for s in certain | possible if len(s) > 6), key=len, reverse=True)

    def result(self, text: str) -> str:
        """Without keys, tokens and passwords. Other hidden values may be ordinary words, so they stay."""
        return _without(self._certain, text)

    def error(self, text: str) -> str:
        return _without(self._all, text)


def _leaves(node: Node, path: KeyPath) -> Iterator[tuple[KeyPath, Node]]:
    children = [*(((*path, key), child) for key, child in node.fields.items()), *listed(node, path)]
    if not children:
        yield path, node
    for at, child in children:
        yield from _leaves(child, at)


def _without(secrets: list[str], text: str) -> str:
    for secret in secrets:
        text = text.replace(secret, MASK)
    return text
