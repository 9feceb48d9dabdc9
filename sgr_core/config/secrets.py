"""Decides which settings are secrets, and masks them."""

import copy
import functools
import re
from collections.abc import Iterator
from typing import Any
from urllib.parse import unquote

from sgr_core.config.redact import MASK as MASK
from sgr_core.config.redact import Redactor, looks_random
from sgr_core.config.tree import DEFINITION_SECTIONS, VARIABLE, KeyPath, Node, code_name, last_key

_SECRET_NAME = re.compile(
    r"(^|_|api|access|auth|secret|private)(keys?|token|pwd|pass|pat|auth|dsn)(_?\d+|_value)?$"
    r"|secret|passw(or)?d|passphrase|credential|authorization|cookie|bearer|connection_string"
)
_ORDINARY_KEY = re.compile(r"((?!api|secret|access|private).)*keys?", re.IGNORECASE)  # such as sort_key
_CREDENTIAL_KEY = re.compile(  # such as app_key
    r"(app|application|client|consumer|licen[cs]e|subscription|signing|encryption|master|service|auth|admin)"
    r"[_-]?keys?$",
    re.IGNORECASE,
)
_FIELD_KEY = re.compile(  # its value names a column or an attribute
    r"(sort|order|group|partition|primary|foreign|unique|range|hash|index|join|lookup|filter|search|row|id)"
    r"[_-]?keys?$",
    re.IGNORECASE,
)
BLOCKS = {"headers", "extra_headers", "env"}
_HEADER_FLAGS = {"--header", "-H"}
# In these sections `${VAR}` is an ordinary setting. Anywhere else its value may be a secret.
_PUBLIC_SECTIONS = {"llm", "search", "execution", "prompts", "memory", "storage", "description", "base_class"}
_CREDENTIAL = re.compile(
    r"(?<=://)(?:[^/?#\s:@]{0,200}:(?!\d+[/?#])\S{0,500}|[^/?#\s]+)(?=@)"  # scheme://THIS@host
    r"|^[\w.-]+:(?!//)[^\s@]+(?=@[\w.-]+:\d)"  # the same without a scheme
    r"|(?:(?<=key=)|(?<=token=)|(?<=secret=)|(?<=password=)|(?<=pwd=)|(?<=sig=))(?!\{\{|\$\{)[^&#\s]+"
    r"|(?<=bearer )(?!(?-i:[A-Za-z][a-z]+)\.?(?![\w.~+/=-]))[\w.~+/=-]{8,}"  # not a plain word of a sentence,
    r"|(?<=: bearer )[\w.~+/=-]{8,}|(?<=^bearer )[\w.~+/=-]{8,}$"  # unless it is in a header
    r"|\b(?:sk-|tvly-|xox[a-z]-|gh[a-z]_|github_pat_|hf_|gsk_)[\w-]{20,}",  # as some providers' keys start
    re.IGNORECASE,
)
# Users choose the keys under these.
_USER_NAMED = (*DEFINITION_SECTIONS, "mcpServers", "prices")
_SCHEMAS = (("output",), ("request_output",), ("request_tools",))
_TEMPLATE = re.compile(r"(Bearer )?\{\{[^{}]*\}\}")


def is_secret(path: KeyPath, node: Node) -> bool:
    """Tell whether all or part of the value at `path` has to be masked."""
    return isinstance(node.value, str | int | float) and bool(shown(path, node) != node.value)


def shown(path: KeyPath, node: Node) -> Any:
    """Return a leaf's value with any secret masked, so that it can be printed or stored."""
    value = node.value
    if isinstance(value, bool | dict | list | None) or value == "":
        return value
    if not isinstance(value, str | int | float):
        return code_name(value)
    typed = node.text if node.text and "${" in node.text else ""
    if path[:1] in _SCHEMAS or (path[:1] == ("workflow",) and _TEMPLATE.fullmatch(str(value))):
        return value
    if is_secret_path(path):
        return _mask_defaults(typed) if node.unset and VARIABLE.fullmatch(typed) else MASK
    if not isinstance(value, str):
        return value
    is_public = bool(path) and path[0] in _PUBLIC_SECTIONS and "extra_body" not in path
    has_secret_variable = any(_is_secret_name(match[2]) for match in VARIABLE.finditer(typed))
    if typed and (node.unset or not is_public or has_secret_variable):
        return _CREDENTIAL.sub(MASK, _mask_defaults(typed))
    return value if "prompts" in path else _CREDENTIAL.sub(MASK, value)


def is_secret_path(path: KeyPath) -> bool:
    """Whether everything at or under a path is secret. Names of agents, tools and the like are ignored."""
    names = [key for key, parent in zip(path, ("", *path), strict=False) if parent not in _USER_NAMED]
    return any(key in BLOCKS or key in _HEADER_FLAGS or _is_secret_name(str(key)) for key in names)


@functools.lru_cache(4096)
def _is_secret_name(name: str) -> bool:
    return bool(_SECRET_NAME.search(re.sub(r"(?<=[a-z])(?=[A-Z])|\W", "_", name).lower()))


def _mask_defaults(typed: str) -> str:
    return VARIABLE.sub(lambda m: f"${m[1]}{{{m[2]}:-{MASK}}}" if m[3] else m[0], typed)


def masked(node: Node, path: KeyPath = ()) -> Any:
    """Return a tree as plain data with its secrets masked."""
    if isinstance(node.value, dict):
        return {key: masked(child, (*path, key)) for key, child in node.value.items()}
    if isinstance(node.value, list):
        return [masked(child, at) for at, child in listed(node, path)]
    return shown(path, node)


def listed(node: Node, path: KeyPath) -> Iterator[tuple[KeyPath, Node]]:
    """Yield a list's items with their paths. The path of the value after a flag ends with that flag."""
    flag: Any = None
    for position, child in enumerate(node.items):
        if isinstance(flag, str) and (flag.startswith("--") or flag in _HEADER_FLAGS) and "=" not in flag:
            yield (*path, position, flag), child
        else:
            yield (*path, position), child
        flag = child.value


def names_a_secret(path: KeyPath) -> bool:
    """Tell whether a path's last key is surely that of a secret: `api_key` is, and `sort_key` is not."""
    name = last_key(path)
    return _is_secret_name(name) and not _ORDINARY_KEY.fullmatch(name)


def has_credential(text: str) -> bool:
    return bool(_CREDENTIAL.search(text))


def _is_field_name(found: re.Match[str]) -> bool:
    """Whether a match is a field's name rather than a credential, as in `sort_key=created_at`."""
    name = re.split(r"[^\w=-]", found.string[: found.start()])[-1].removesuffix("=")
    if name.lower() == "key" or not _ORDINARY_KEY.fullmatch(name) or _CREDENTIAL_KEY.search(name):
        return False
    if _FIELD_KEY.search(name):
        return bool(re.fullmatch(r"[a-z_]+([A-Z][a-z]+)*", found[0]))
    return bool(re.fullmatch(r"[a-z]+(_[a-z]+|[A-Z][a-z]{2,})+", found[0]))


def _is_credential(path: KeyPath, value: str) -> bool:
    """Whether a hidden setting is surely a credential. One such as `cache_key: customers` need not be."""
    name = last_key(path)
    if names_a_secret(path) or _CREDENTIAL_KEY.search(name):
        return True
    return _is_secret_name(name) and not _FIELD_KEY.search(name) and "/" not in value and looks_random(value)


class Scrubber:
    """Removes a tree's secrets from text that came back from a server or a tool."""

    def __init__(self, tree: Node) -> None:
        self._certain: set[str] = set()  # keys, tokens and passwords
        self._possible: set[str] = set()  # other hidden values, which may be ordinary words
        self.learn(tree)

    def learn(self, tree: Node, at: KeyPath = ()) -> None:
        """Add the secrets in `tree`, whose path in the settings is `at`."""
        certain, possible = self._certain, self._possible
        for path, leaf in _leaves(tree, at):
            if isinstance(value := leaf.value, str) and not leaf.unset and is_secret(path, leaf):
                credentials = list(_CREDENTIAL.finditer(value))
                for found in credentials:
                    parts = [found[0], found[0].split(":")[-1]]
                    (possible if _is_field_name(found) else certain).update(parts, map(unquote, parts))
                for name, part in leaf.filled:
                    (certain if _is_secret_name(name) else possible).add(part)
                if not credentials:
                    group = certain if _is_credential(path, value) else possible
                    group.update([value, value.strip().removeprefix("Bearer ")])
        self._make_redactors()

    def _make_redactors(self) -> None:
        # A very short key is a placeholder, such as "none" or "ollama", and an ordinary word elsewhere.
        self._mask_certain = Redactor(secret for secret in self._certain if len(secret) > 6)
        self._mask_all = Redactor(secret for secret in self._certain | self._possible if len(secret) > 6)

    def copy(self) -> "Scrubber":
        """Return a scrubber that can learn more secrets without this one learning them."""
        other = copy.copy(self)
        other._certain, other._possible = set(self._certain), set(self._possible)
        return other

    def add(self, secret: str) -> None:
        """Add a secret that came from elsewhere than the settings."""
        if secret not in self._certain:
            self._certain.update([secret, secret.strip().removeprefix("Bearer ")])
            self._make_redactors()

    def result(self, text: str) -> str:
        """Mask keys, tokens and passwords. Other hidden values may be ordinary words, so they stay."""
        return self._mask_certain(text)

    def error(self, text: str) -> str:
        """Mask every hidden value."""
        return self._mask_all(text)


def _leaves(node: Node, path: KeyPath) -> Iterator[tuple[KeyPath, Node]]:
    children = [*(((*path, key), child) for key, child in node.fields.items()), *listed(node, path)]
    if not children:
        yield path, node
    for at, child in children:
        yield from _leaves(child, at)
