"""Merges layers of settings into effective values, and reads the prompt files that they name."""

import functools
import os
from collections.abc import Callable, Mapping
from pathlib import Path

from sgr_core.config.providers import with_own_server
from sgr_core.config.sections.agent import PROMPTS, AgentConfig, Inherited
from sgr_core.config.tree import DEFAULT, Node, expand, merge, variables_in
from sgr_core.config.yaml_file import read_text
from sgr_core.errors import ConfigError


@functools.cache
def agent_defaults() -> Node:
    return Node.of(AgentConfig().model_dump(), DEFAULT)


def effective(layers: tuple[Node, ...], lookup: Callable[[str], str | None]) -> Node:
    """Merge the layers, lowest first, and expand variables. The same input returns the same object."""
    merged, names = _merged(with_own_server(layers, lookup))
    return _expanded(merged, tuple((name, lookup(name)) for name in names))


@functools.lru_cache(2048)
def _merged(layers: tuple[Node, ...]) -> tuple[Node, list[str]]:
    merged = merge(*map(link_keys, layers))
    return merged, sorted(variables_in(merged))


@functools.lru_cache(2048)
def _expanded(tree: Node, variables: tuple[tuple[str, str | None], ...]) -> Node:
    return expand(tree, dict(variables).get) if variables else tree


def link_keys(layer: Node) -> Node:
    """Where two keys are one setting, set both, so that a higher layer wins whichever key it uses."""
    searches = [layer.get(section, "max_searches") for section in ("execution", "search")]
    if winner := next((node for node in searches if node.value is not None), None):
        for section in ("execution", "search"):
            layer = layer.with_value((section, "max_searches"), winner)
    for name in PROMPTS:
        text, file = layer.get("prompts", f"{name}_str"), layer.get("prompts", f"{name}_file")
        if text.value is not None:
            layer = layer.with_value(("prompts", f"{name}_file"), Node(None, text.origin))
        elif file.value is not None:
            layer = layer.with_value(("prompts", f"{name}_str"), Node(None, file.origin))
    return layer


@functools.lru_cache(256)
def inherited(layer: Node) -> Node:
    """Return the sections of a global layer that agents inherit."""
    return layer.without(*(layer.fields.keys() - Inherited.model_fields.keys()))


def places_for(node: Node) -> list[Path]:
    """List where the path in a value may be: next to its YAML file, or else in the working directory."""
    name: str = os.path.expanduser(node.value)  # noqa: PTH111 (unlike Path's methods, these never raise)
    return [folder / name for folder in (node.origin.folder, Path.cwd()) if folder]


def find_file(node: Node) -> Path:
    """Return the file that a value names. Raises `ConfigError` if there is none."""
    places = places_for(node)
    if found := next((place for place in places if os.path.isfile(place)), None):  # noqa: PTH113
        return found
    looked = " and ".join(dict.fromkeys(str(place.parent) for place in places))
    raise ConfigError([node.problem(f"no file {node.value!r}; looked in {looked}")])


def prompt_texts(tree: Node) -> Mapping[str, str]:
    """Return the text of each prompt that is set, reading its file if it has one."""
    texts = {}
    for name in PROMPTS:
        text, file = tree.get("prompts", f"{name}_str"), tree.get("prompts", f"{name}_file")
        if isinstance(text.value, str):
            texts[name] = text.value
        elif file.value and not file.unset:
            texts[name] = read_text(find_file(file))
    return texts
