"""How the current definition differs from the one that a run stored, and where each change was made."""

import contextlib
import functools
import inspect
import itertools
import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal, NamedTuple

from sgr_core._text import one_line
from sgr_core.builder import specs
from sgr_core.builder.agent import Runnable
from sgr_core.config.snapshot import Restorer, current_name
from sgr_core.config.tree import DEFAULT, Node
from sgr_core.events import RunStarted

Keys = tuple[str, ...]
Kind = Literal[
    "prompt",
    "schema",
    "setting",
    "tool",
    "denied",
    "approval",
    "limit",
    "processor",
    "step",
    "result",
    "config",
]
_SECRET = "(a secret)"  # it was never stored, so it equals anything
_ADDRESSES = ("base_url", "tavily_api_base_url", "api_base_url")  # where a request goes, not what it says
_FUNCTION_FOR = {"llm": "model", "prompts": "system", "tools": "tools"}


class Finding(NamedTuple):
    kind: Kind
    message: str
    where: str


class ConfigDiff:
    """The changed values, each named by a path of keys. In a list of tools or steps, the key is the name or id."""

    def __init__(self, started: RunStarted, agent: Runnable, unresolved: Node) -> None:
        self._started, self._spec, self._functions = started, agent.spec, specs.functions_in(unresolved)
        self.then, self.now = _comparable(started.definition), _comparable(agent.snapshot)
        self.paths = list(_changed(self.then, self.now, ()))

    def under(self, *prefixes: Keys) -> list[Keys]:
        return [path for path in self.paths if any(path[: len(keys)] == keys for keys in prefixes)]

    def undone(self, paths: list[Keys]) -> Node:
        """Return the current spec, with the values at these paths changed back."""
        spec = self._spec
        for *above, key in paths:
            old, block = self._stored.get(*above), spec.get(*above)
            block = block.with_fields(**{key: old.get(key)}) if key in old.fields else block.without(key)
            spec = spec.with_value(above, block)
        return spec

    @functools.cached_property
    def _stored(self) -> Node:
        return Restorer(self._started.run_id, None)(self._started.definition, [self._spec])

    def where(self, *path: str) -> str:
        """Return the line that sets a value, or for a removed value the line of the enclosing block."""
        node, origin = self._spec, self._spec.get("name").origin
        for key in path:
            named = (item for item in node.items if key in (item.get("name").value, item.get("id").value))
            node = next(named, node.get(key))
            if node.origin is specs.RUN and (function := self._functions.get(_FUNCTION_FOR.get(path[0], ""))):
                return str(function.origin)
            origin = origin if node.origin is DEFAULT else node.origin
        return str(origin)

    def finding(self, kind: Kind, path: Keys, effect: str = "") -> Finding:
        old, new = (functools.reduce(_value_at, path, tree) for tree in (self.then, self.now))
        if path[0] == "prompts" and isinstance(old, str) and isinstance(new, str):
            file = self._spec.get("prompts", path[1].replace("_str", "_file")).value
            line, told = _first_edit(old, new)
            name = f"{file}:{line}" if file else f"line {line} of {'.'.join(path)}"
            told = f"{name} {told}" if file or "\n" in (old + new).strip() else f"{'.'.join(path)} {told}"
        else:
            told = f"{'.'.join(path)} {describe_change(old, new)}"
        return Finding(kind, f"{told}, so {effect}" if effect else told, self.where(*path))


def describe_change(old: Any, new: Any) -> str:
    """Describe a change, showing both values from just before their first difference."""
    texts = [v if isinstance(v, str) else json.dumps(v, ensure_ascii=False) for v in (old, new)]
    start = max(len(os.path.commonprefix(texts)) - 20, 0) if max(map(len, texts)) > 80 else 0  # noqa: RUF071

    def shown(value: Any, text: str) -> str:
        part = ("…" if start else "") + one_line(text[start:].replace("\n", "\\n"), 80)
        if value is None:
            return "not set"
        return f'"{part}"' if isinstance(value, str) else part

    return f"was {shown(old, texts[0])}, and is now {shown(new, texts[1])}"


def first_change(old: Any, new: Any) -> str:
    """Describe the first difference between two JSON values."""
    path = next(_changed(old, new, ()), ())
    return f"{'.'.join(path)} {describe_change(*(functools.reduce(_value_at, path, v) for v in (old, new)))}".strip()


def source_of(code: Any) -> str | None:
    """Return the file and line of a user's function or class."""
    with contextlib.suppress(TypeError, OSError):
        code = inspect.unwrap(getattr(code, "func", code))
        file, (_, line) = Path(inspect.getfile(code)), inspect.getsourcelines(code)
        return f"{file.relative_to(Path.cwd()) if file.is_relative_to(Path.cwd()) else file}:{line}"
    return None


def _value_at(tree: Any, key: str) -> Any:
    return tree.get(key) if isinstance(tree, dict) else None


def _first_edit(old: str, new: str) -> tuple[int, str]:
    pairs = itertools.zip_longest(old.split("\n"), new.split("\n"), fillvalue="")
    edits = ((line, describe_change(*pair)) for line, pair in enumerate(pairs, 1) if pair[0] != pair[1])
    return next(edits, (1, describe_change(old, new)))


def _comparable(snapshot: Any, path: Keys = ()) -> Any:
    """Remove what differs from one machine to the next: folders, addresses and secrets."""
    if isinstance(snapshot, list):
        key = ""
        if path == ("tools",):
            key = "name"
        elif path[-1] in ("steps", "parallel", "else"):
            key = "id"
        if key and all(isinstance(item, dict) and isinstance(item.get(key), str) for item in snapshot):
            return {item[key]: _comparable(item, (*path, item[key])) for item in snapshot}
        return [_comparable(item, path) for item in snapshot]
    if not isinstance(snapshot, dict):
        is_file = path == ("llm", "model") and str(snapshot).startswith("local:/")
        return f"local:{Path(snapshot).name}" if is_file else snapshot
    if "$secret" in snapshot:
        return snapshot["$secret"] if path == ("llm", "model") or path[0] == "prompts" else _SECRET
    if "$name" in snapshot or "$code" in snapshot:
        return snapshot.get("$name") or current_name(snapshot["$code"])
    return {key: _comparable(item, (*path, key)) for key, item in snapshot.items() if key not in _ADDRESSES}


def _changed(old: Any, new: Any, path: Keys) -> Iterator[Keys]:
    if path[-1:] == ("policy",):  # the whole block may have come or gone
        old, new = old or {}, new or {}
    if isinstance(old, dict) and isinstance(new, dict):
        for key in old | new:
            yield from _changed(old.get(key), new.get(key), (*path, key))
    elif old != new and _SECRET not in (old, new):
        yield path
