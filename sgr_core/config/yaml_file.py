"""Reads a YAML file into a tree with line numbers."""

import io
import os
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import yaml

from sgr_core.config.missing_space import is_joined_key, is_joined_value
from sgr_core.config.tree import EMPTY, Node, Origin
from sgr_core.errors import ConfigError, ConfigFileNotFound, Problem

MAX_BYTES = 2_000_000
MAX_DEPTH = 40
MAX_VALUES = 200_000  # counted with every alias expanded
_TOO_DEEP = f"is nested deeper than the limit of {MAX_DEPTH} levels"
_JOINED = "a key and its value are joined; put a space after the colon, as in `key: value`"

_Loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_CONSTANTS: dict[str, Any] = {
    spelling: value
    for words, value in (("true yes on", True), ("false no off", False), ("null ~", None))
    for word in words.split()
    for spelling in (word, word.upper(), word.title())
} | {"": None}
# Narrower than YAML 1.1, where 012 is ten, 1:30 is ninety and a date is no longer text.
_INTEGER = re.compile(r"[-+]?(0|[1-9][0-9]{0,30}(_[0-9]{3})*)")
_FLOAT = re.compile(r"[-+]?((0|[1-9][0-9]*)(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]{1,2})?")
_TAGS = {"str", "int", "float", "bool", "null", "map", "seq"}
_JOINED_LINE = re.compile(r"\s*(- )?[\w-]+:(?!//)\S")
_JSON_COMMENT = re.compile(r"(^|\s)(//|/\*)")
_HINTS = {
    "```": "remove the ``` lines that were copied with the text",
    "\t": "indent with spaces, not tabs",
    "\u00a0": "there is a no-break space here or just above; replace it with a plain one",
    "{{": "put quotes around a value that starts with {{",
    "${": "inside [ ] or { }, put quotes around a ${VARIABLE}",
    "\\ud8": "type the character itself instead of its \\u escapes",
    "\\": "put a value with backslashes in single quotes",
}


def read_bytes(path: Path) -> bytes:
    """Read a settings file, or raise a `ConfigError` that names it."""
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except FileNotFoundError:
        raise ConfigFileNotFound([Problem(str(path), "no such file; `sgr init` writes a starter")]) from None
    except OSError as error:
        raise ConfigError([Problem(str(path), f"cannot be read: {error.strerror}")]) from None
    if len(data) > MAX_BYTES:
        raise ConfigError([Problem(str(path), f"is over the limit of {MAX_BYTES:,} bytes; split it")])
    return data


def read_text(path: Path) -> str:
    try:
        return io.TextIOWrapper(io.BytesIO(read_bytes(path)), "utf-8-sig").read()
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise ConfigError([Problem(f"{path}:{line}", "is not UTF-8 text; save the file as UTF-8")]) from None


def read_yaml(file: str | os.PathLike[str], problems: list[Problem], lists: bool = False) -> Node:
    """Read a mapping, or also a list if `lists` is true. Recoverable mistakes are added to `problems`."""
    path = Path(file).expanduser()
    data = read_bytes(path)
    try:
        return _Reader(data, Origin(str(path), 1, path.parent.resolve()), problems).document(lists)
    except yaml.reader.ReaderError as error:
        line = data.count(b"\n", 0, error.position) + 1
        message = f"is not plain UTF-8 text ({error.reason}); save the file as UTF-8"
    except yaml.MarkedYAMLError as error:
        lines = data.decode(errors="replace").splitlines()
        marks = [mark.line for mark in (error.problem_mark, error.context_mark) if mark]
        unclosed = "flow" in str(error.context) or "scanning" in str(error.context)
        line = min(marks[-1] if unclosed else marks[0], max(len(lines) - 1, 0)) + 1
        source = "".join(lines[line - 1 : line]) + "".join(lines[marks[0] : marks[0] + 1])
        if "\u00a0" in "".join(lines[line - 2 : line - 1]):  # the parser only fails on the line after it
            source += "\u00a0"
        hints = (hint for sign, hint in _HINTS.items() if sign in source)
        nearby = lines[:1] + lines[max(marks[0] - 1, 0) : marks[0] + 1] + lines[line - 1 : line]
        hint = next(hints, None) or _hint_from_lines(nearby)
        message = f"is not valid YAML ({' '.join(filter(None, [error.context, error.problem]))}); {hint}"
        if "nesting depth" in message:  # the parser looks ahead, and has a wider limit of its own
            message = _TOO_DEEP
    raise ConfigError([*problems, Problem(f"{path}:{line}", message)])


def _hint_from_lines(lines: list[str]) -> str:
    if any(_JOINED_LINE.match(line) for line in lines):
        return "put a space after the colon, as in `key: value`"
    if any(_JSON_COMMENT.search(line) for line in lines):
        return "start a comment with #, or remove it"
    return "check the indentation, brackets and quotes; a value with ': ' needs quotes"


class _Reader:
    """Builds the tree from parser events, so that the limits hold before anything large exists."""

    def __init__(self, data: bytes, origin: Origin, problems: list[Problem]) -> None:
        self.events = yaml.parse(data, _Loader)
        self.origin, self.problems = origin, problems
        self.anchors: dict[str, tuple[Node, int, int]] = {}  # the node, its size and its height
        self.values = self.deepest = 0

    def document(self, lists: bool) -> Node:
        documents = [
            self.node(next(self.events), 0) for e in self.events if type(e) is yaml.DocumentStartEvent
        ]
        first, *others = [d for d in documents if d.value is not None] or [Node({}, self.origin)]
        if others:
            raise self.error(others[0].origin, "a second YAML document starts here; remove the --- above it")
        if not isinstance(first.value, dict) and not (lists and isinstance(first.value, list)):
            raise self.error(first.origin, "expected sections such as `llm:` or `agents:` at the top level")
        return first

    def node(self, event: Any, depth: int) -> Node:
        origin = Origin(self.origin.label, event.start_mark.line + 1, self.origin.folder)
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self.anchors:
                raise self.error(origin, f"*{event.anchor} has no finished &{event.anchor} above it")
            node, size, height = self.anchors[event.anchor]
            self.count(origin, size, depth + height)
            return node
        if event.tag not in (None, "!") and event.tag.rpartition(":")[2] not in _TAGS:
            raise self.error(origin, f"the tag {event.tag} is not supported; remove it or quote the value")
        before, deepest, self.deepest = self.values, self.deepest, depth
        self.count(origin, 1, depth)
        if isinstance(event, yaml.ScalarEvent):
            node = _scalar(event, origin)
        else:
            children: list[Node] = []
            while not isinstance(child := next(self.events), yaml.CollectionEndEvent):
                children.append(self.node(child, depth + 1))
                self.check_spaces(event, child, children)
            node = Node(self.mapping(children) if type(event) is yaml.MappingStartEvent else children, origin)
        if event.anchor:
            self.anchors[event.anchor] = node, self.values - before, self.deepest - depth
        self.deepest = max(deepest, self.deepest)
        return node

    def check_spaces(self, parent: Any, event: Any, children: list[Node]) -> None:
        """Stop at `api_key:value`, before another message can quote it. `event` made the last child."""
        node, previous = children[-1], children[-2] if len(children) > 1 else EMPTY
        is_plain = isinstance(event, yaml.ScalarEvent) and not event.style
        in_mapping = isinstance(parent, yaml.MappingStartEvent)
        if in_mapping and len(children) % 2:
            return  # a key is checked together with its value
        if in_mapping and isinstance(previous.value, str):
            has_value = not (is_plain and event.value == "")
            if is_joined_key(previous.value, has_value, bool(parent.flow_style)):
                raise self.error(previous.origin, _JOINED)
        follows_a_flag = isinstance(previous.value, str) and previous.value.startswith("-")
        if is_plain and (in_mapping or not follows_a_flag):
            below_key = in_mapping and node.origin.line != previous.origin.line
            if is_joined_value(event.value, below_key, event.end_mark.line > event.start_mark.line):
                raise self.error(node.origin, f"{_JOINED}, or put quotes around the text")

    def mapping(self, children: list[Node]) -> dict[str, Node]:
        own: dict[str, Node] = {}
        inherited: dict[str, Node] = {}
        for key, value in zip(children[::2], children[1::2], strict=True):
            name = key.value if key.text is None else key.text
            if not isinstance(name, str):
                self.problems.append(key.problem(f"a key must be plain text; {_HINTS['{{']}"))
            elif name == "<<":
                for source in value.items or [value]:
                    if not isinstance(source.value, dict):
                        self.problems.append(key.problem("<< needs a mapping, or a list of them"))
                    inherited = source.fields | inherited
            elif "\u00a0" in name:
                self.problems.append(key.problem(_HINTS["\u00a0"]))
            elif name in own:
                message = f"{name!r} is already set on line {own[name].origin.line}; keep one of them"
                self.problems.append(key.problem(message))
            else:
                own[name] = replace(value, origin=key.origin)
        return inherited | own

    def count(self, origin: Origin, values: int, depth: int) -> None:
        self.values, self.deepest = self.values + values, max(self.deepest, depth)
        if depth > MAX_DEPTH:
            raise self.error(origin, _TOO_DEEP)
        if self.values > MAX_VALUES:
            raise self.error(origin, f"is over the limit of {MAX_VALUES:,} values, with aliases expanded")

    def error(self, origin: Origin, message: str) -> ConfigError:
        return ConfigError([*self.problems, Problem(str(origin), message)])


def _scalar(event: yaml.ScalarEvent, origin: Origin) -> Node:
    is_string = event.tag.endswith(("str", "!")) if event.tag else event.style
    if is_string:
        return Node(event.value, origin)
    return parse_scalar(event.value.rstrip("\u00a0 "), origin)


def parse_scalar(text: str, origin: Origin) -> Node:
    """Parse an unquoted scalar. The node keeps the source text, for settings that expect a string."""
    if text in _CONSTANTS:
        return Node(_CONSTANTS[text], origin, text)
    if _INTEGER.fullmatch(text):
        return Node(int(text), origin, text)
    return Node(float(text), origin, text) if _FLOAT.fullmatch(text) else Node(text, origin)
