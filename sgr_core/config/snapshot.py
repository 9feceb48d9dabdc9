"""The snapshot of its definition that a run stores: plain JSON, with code by name and without secrets."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pydantic_core import to_jsonable_python

from sgr_core._text import well_formed
from sgr_core.config.layers import agent_defaults
from sgr_core.config.providers import prefix_of
from sgr_core.config.secrets import BLOCKS, MASK, is_secret, listed, masked, shown
from sgr_core.config.sections.agent import Inherited
from sgr_core.config.tree import DEFAULT, VARIABLE, KeyPath, Node, Origin, code_name, dotted, expand, last_key

# The keys whose values are dotted paths, which are looked up beside the YAML file.
_NAME_CODE = {"base_class", "guard", "processors", "scorers", "output", "function", "streaming_generator"}
_ENDPOINT = re.compile(r"(url|uri|endpoint|host|hostname|server|domain|address|(^|_)port|^command)$", re.I)
_MOVED = {
    "sgr_core.agents.native": "agents.tool_calling",
    "sgr_core.compat.faces": "compat.agents",
    "sgr_core.tools.bookkeeping": "tools.builtin.control",
    "sgr_core.tools.everyday": "tools.builtin.calculator",
    "sgr_core.tools.everyday.ClockTool": "tools.builtin.clock",
    "sgr_core.tools.research": "tools.builtin.web",
    "sgr_core.tools.research.CreateReportTool": "tools.builtin.report",
}
_CREDENTIAL_KEYS = ("api_key", "tavily_api_key", "auth")


def current_name(path: str) -> str:
    """Translate the dotted path of a built-in class that has moved since a run or a config named it."""
    module, _, name = path.replace(":", ".").rpartition(".")
    moved = _MOVED.get(f"{module}.{name}") or _MOVED.get(module)
    return f"sgr_core.{moved}.{name}" if moved else path


def snapshot_of(node: Node, path: KeyPath = ()) -> Any:
    """Return a tree as JSON. A secret becomes `{"$secret": ...}`, and a Python object `{"$code": ...}`."""
    value = node.value
    if isinstance(value, dict):
        return {key: snapshot_of(child, (*path, key)) for key, child in value.items()}
    if isinstance(value, list):
        return [snapshot_of(child, at) for at, child in listed(node, path)]
    if node.unset or is_secret(path, node):
        return {"$secret": shown(path, node)}
    if not isinstance(value, str | int | float | None):
        return {"$code": code_name(value)}
    key = last_key(path)
    if isinstance(value, str) and node.origin.folder and (key in _NAME_CODE or key.endswith("_file")):
        return {"$name": value, "$in": str(node.origin.folder)}
    return to_jsonable_python(well_formed(value))


class Restorer:
    """Turns a snapshot back into a tree. Secrets and code are not stored, so it takes them from the current config."""

    def __init__(self, run_id: str, folder: Path | None) -> None:
        self.origin = Origin(f"run {run_id}", None, folder)

    def __call__(self, stored: Any, current: list[Node], path: KeyPath = ()) -> Node:
        if isinstance(stored, list):
            items = [item for node in current for item in node.items]
            return Node([self.item(s, i, current, items, path) for i, s in enumerate(stored)], self.origin)
        if not isinstance(stored, dict):
            return Node(stored, DEFAULT if _was_default(stored, current, path) else self.origin)
        if "$name" in stored:
            return Node(stored["$name"], Origin(self.origin.label, None, Path(stored["$in"])))
        if "$code" in stored:
            return self.code(current_name(stored["$code"]), current, path)
        if "$secret" in stored:
            return self.secret(stored["$secret"], current, path)
        if "base_url" in stored:  # a model that is a fallback today may have been the first choice then
            current = [block for node in current for block in _with_fallbacks(node)]
        trusted = [node for node in current if _same_endpoint(stored, node, path)]
        fields = {}
        for key, child in stored.items():
            sources = current if _is_own_block((*path, key), child) else trusted
            fields[key] = self(child, [node.get(key) for node in sources], (*path, key))
        # A run that was refused for want of a key or a header must be able to go on once it is there.
        current_fields = trusted[0].fields if trusted else {}
        for key, node in current_fields.items():
            if stored.get(key) is None and (
                key in _CREDENTIAL_KEYS or BLOCKS.intersection((key, *path[-1:]))
            ):
                fields[key] = node
        return Node(fields, self.origin)

    def code(self, name: str, current: list[Node], path: KeyPath) -> Node:
        if same := next((node for node in current if code_name(node.value) == name), None):
            return same
        key = last_key(path)
        if key in (*_NAME_CODE, "model", "system_prompt_str", "tools"):
            return Node(name, self.origin)
        why = f"{dotted(path)} was a Python object ({name}), and today's config has none; put it back"
        return Node(None, self.origin, unset=why)

    def item(self, stored: Any, position: int, current: list[Node], items: list[Node], path: KeyPath) -> Node:
        candidates = [node.get(position) for node in current]
        if isinstance(stored, dict) and "$secret" not in stored:  # a block may have moved within its list
            candidates += items
        return self(stored, candidates, (*path, position))

    def secret(self, hint: Any, current: list[Node], path: KeyPath) -> Node:
        for node in current:
            now = masked(node, path)
            if node.value is None or _hosts(now) != _hosts(hint):
                continue
            if hint in (now, MASK) or VARIABLE.fullmatch(str(hint)):
                return node
            # The text around the secret was edited. The run keeps its own, with today's variables in it.
            kept = expand(Node(hint, node.origin), dict(node.filled).get)
            if not kept.unset and MASK not in str(kept.value):
                return kept
            if _hosts(hint):
                return node
        message = (
            f"{dotted(path)} is a secret, so the run did not store it, and today's config has none "
            "for the same endpoint; put it back, or fork the run onto today's config"
        )
        return Node(hint, self.origin, unset=message)


def _was_default(stored: Any, current: list[Node], path: KeyPath) -> bool:
    """Tell whether the user left an `llm` setting alone. A snapshot has no origins, so today's config decides."""
    if len(path) != 2 or path[0] != "llm" or path[1] not in ("base_url", "temperature", "max_tokens"):
        return False
    is_set_today = any(node.value == stored and node.origin != DEFAULT for node in current[:1])
    return stored == agent_defaults().get(*path).value and not is_set_today


def _with_fallbacks(llm: Node) -> Iterator[Node]:
    yield llm
    yield from llm.get("fallbacks").items


def _is_own_block(path: KeyPath, stored: Any) -> bool:
    """Sections, tools and fallbacks name their own endpoints, so each is matched apart from what holds it."""
    if path[-1] == "fallbacks":
        return all(isinstance(item, dict) and "base_url" in item for item in stored)
    return len(path) == 1 and path[0] in (*Inherited.model_fields, "tools")


def _same_endpoint(stored: dict[str, Any], current: Node, path: KeyPath) -> bool:
    """Tell whether a current block talks to the same server as a stored one, so that its secrets may be used."""
    if BLOCKS.intersection(path[-1:]) or path[-1:] == ("mcpServers",):
        return True
    provider_differs = prefix_of(_unmarked(stored.get("model"))) != prefix_of(current.get("model").plain())
    if path[:1] == ("llm",) and provider_differs:
        names_server = stored.get("base_url") not in (None, agent_defaults().get("llm", "base_url").value)
        if not names_server:
            return False
    keys = [key for key in (*stored, *current.fields) if _ENDPOINT.search(key)]
    if "command" in stored:
        keys.append("args")
    if path and isinstance(path[-1], int):
        keys += ["name", "id", "base_class", "tool"]
    return all(
        _unmarked(stored.get(key)) == _unmarked(masked(current.get(key), (*path, key))) for key in keys
    )


def _unmarked(stored: Any) -> Any:
    """Return a stored value in the form that `masked` gives."""
    if isinstance(stored, list):
        return [_unmarked(item) for item in stored]
    if isinstance(stored, dict):
        if "$code" in stored:
            return current_name(stored["$code"])
        marked = [stored[mark] for mark in ("$secret", "$name") if mark in stored]
        return _unmarked(marked[0]) if marked else {key: _unmarked(item) for key, item in stored.items()}
    return stored.rstrip("/") if isinstance(stored, str) else stored


def _hosts(hint: Any) -> list[str]:
    """Return the hosts of the URLs in a value that has credentials in it."""
    return re.findall(r"://(?:[^/@\s]*@)?([^/?#\s]*)", str(hint))
