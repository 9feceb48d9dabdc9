"""A run's definition as it is stored: plain JSON, with names in place of code and gaps in place of secrets."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pydantic_core import to_jsonable_python

from sgr_core.config.secrets import is_secret, listed, masked, shown
from sgr_core.config.tree import KeyPath, Node, Origin, dotted
from sgr_core.text import well_formed

_FOUND_BESIDE = {"base_class", "guard", "processors", "scorers", "output", "function", "streaming_generator"}
_ENDPOINT = ("base_url", "url", "command", "tavily_api_base_url", "api_base_url")


def code_name(code: Any) -> str:
    named = code if hasattr(code, "__qualname__") else type(code)
    return f"{named.__module__}.{named.__qualname__}"


def pin(node: Node, path: KeyPath = ()) -> Any:
    value = node.value
    if isinstance(value, dict):
        return {key: pin(child, (*path, key)) for key, child in value.items()}
    if isinstance(value, list):
        return [pin(child, at) for at, child in listed(node, path)]
    if node.unset or is_secret(path, node):
        return {"$secret": shown(path, node)}
    if not isinstance(value, str | int | float | None):
        return {"$code": code_name(value)}
    key = next(key for key in reversed(path) if isinstance(key, str))
    if isinstance(value, str) and node.origin.folder and (key in _FOUND_BESIDE or key.endswith("_file")):
        return {"$name": value, "$in": str(node.origin.folder)}
    return to_jsonable_python(well_formed(value))


class Unpin:
    """Turns a stored definition back into a tree. Today's trees, the likeliest first, fill its gaps."""

    def __init__(self, run_id: str, folder: Path | None) -> None:
        self.origin = Origin(f"run {run_id}", None, folder)

    def __call__(self, stored: Any, today: list[Node], path: KeyPath = ()) -> Node:
        if isinstance(stored, list):
            items = [item for node in today for item in node.items]
            return Node([self.item(s, i, today, items, path) for i, s in enumerate(stored)], self.origin)
        if not isinstance(stored, dict):
            return Node(stored, self.origin)
        if "$name" in stored:
            return Node(stored["$name"], Origin(self.origin.label, None, Path(stored["$in"])))
        if "$code" in stored:
            same = (node for node in today if code_name(node.value) == stored["$code"])
            return next(same, Node(stored["$code"], self.origin))
        if "$secret" in stored:
            return self.secret(stored["$secret"], today, path)
        if "base_url" in stored:  # a model that is a fallback today may have been the first choice then
            today = [block for node in today for block in _with_fallbacks(node)]
        trusted = [node for node in today if _same_endpoint(stored, node, path)]
        fields = {
            key: self(
                child, [n.get(key) for n in (today if _is_own_block(key, child) else trusted)], (*path, key)
            )
            for key, child in stored.items()
        }
        return Node(fields, self.origin)

    def item(self, stored: Any, position: int, today: list[Node], items: list[Node], path: KeyPath) -> Node:
        in_place = [node.get(position) for node in today]
        movable = isinstance(stored, dict) and "$secret" not in stored
        return self(stored, in_place + items * movable, (*path, position))

    def secret(self, hint: Any, today: list[Node], path: KeyPath) -> Node:
        if found := next((node for node in today if node.value is not None), None):
            return found
        message = (
            f"{dotted(path)} is a secret, so the run did not store it, and today's config has none "
            "for the same endpoint; put it back, or fork the run onto today's config"
        )
        return Node(hint, self.origin, unset=message)


def _with_fallbacks(llm: Node) -> Iterator[Node]:
    yield llm
    yield from llm.get("fallbacks").items


def _is_own_block(key: str, stored: Any) -> bool:
    """Fallbacks name their own endpoints, so they are matched apart from the block that lists them."""
    return key == "fallbacks" and all(isinstance(item, dict) and "base_url" in item for item in stored)


def _same_endpoint(stored: dict[str, Any], today: Node, path: KeyPath) -> bool:
    keys: tuple[str, ...] = (*_ENDPOINT, "name", "id") if path and isinstance(path[-1], int) else _ENDPOINT
    keys += ("args",) * ("command" in stored)
    return all(_bare(stored.get(key)) == masked(today.get(key), (*path, key)) for key in keys)


def _bare(stored: Any) -> Any:
    if isinstance(stored, list):
        return [_bare(item) for item in stored]
    return stored.get("$secret", stored) if isinstance(stored, dict) else stored
