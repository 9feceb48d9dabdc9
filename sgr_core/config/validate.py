"""Validates loaded and assigned settings against their models, and says where each mistake is."""

import functools
import logging
import os
import re
from collections.abc import Callable
from dataclasses import replace
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from sgr_core._text import one_line
from sgr_core.config.layers import link_keys
from sgr_core.config.normalize import Normalizer
from sgr_core.config.placeholders import mark_placeholders
from sgr_core.config.secrets import is_secret
from sgr_core.config.sections.agent import AgentConfig, Inherited
from sgr_core.config.sections.tools import ToolConfig
from sgr_core.config.tree import DEFINITION_SECTIONS, EMPTY, KeyPath, Node, dotted, expand, last_key, merge
from sgr_core.errors import ConfigError, Problem, in_order

logger = logging.getLogger("sgr_core.config")
M = TypeVar("M", bound=BaseModel)
_BLOCK, _LIST = "should be a block of `key: value` lines", "should be a list, such as [a, b]"
_MAIN_KEY = {  # what a bare value in place of a section most likely stands for
    "llm": "model",
    "prompts": "system_prompt_str",
    "storage": "url",
    "policy": "approval",
    "cluster": "temporal",
}


def raise_or_warn(problems: list[Problem]) -> list[Problem]:
    """Raise all the errors together. If there are none, log the warnings and return them."""
    if errors := [problem for problem in problems if not problem.warning]:
        raise ConfigError(errors)
    for warning in (warnings := in_order(problems)):
        logger.warning("%s: %s", warning.where, warning.message)
    return warnings


def checked(
    layer: Node,
    model: type[BaseModel],
    lookup: Callable[[str], str | None],
    problems: list[Problem],
    path: KeyPath = (),
) -> Node:
    """Normalize and validate a layer. Invalid values are added to `problems` and left out of the result."""
    normalizer = Normalizer(problems, lambda entry, at: checked(entry, ToolConfig, lookup, problems, at))
    layer = mark_placeholders(normalizer.section(layer, model, path), path)
    while layer.value != {}:
        try:
            build(expand(layer, lookup), model, path)
        except _Invalid as error:
            problems += error.problems
            problems = []  # errors that only follow from dropping these values are not reported
            if () in error.paths:
                return Node({}, layer.origin)
            layer = functools.reduce(_drop, error.paths, layer)
        else:
            break
    return layer


def build(tree: Node, model: type[M], path: KeyPath = ()) -> M:
    """Build the model from an expanded tree. A value that is invalid for an unset variable is left out."""
    try:
        return model.model_validate(tree.plain())
    except ValidationError as error:
        reasons = _reasons_by_path(tree, error)
    if unset := [at for at, why in reasons.items() if tree.get(*at).unset and why not in (_BLOCK, _LIST)]:
        return build(functools.reduce(_drop, unset, tree), model, path)
    problems = [
        tree.get(*at).problem(_message((*path, *at), tree.get(*at), why)) for at, why in reasons.items()
    ]
    raise _Invalid(problems, list(reasons))


def assign(layer: Node, path: tuple[str, ...], value: Any, model: type[BaseModel], current: Node) -> Node:
    """Return `layer` with `value` at `path`, validated against `model`. `current` has the effective values."""
    if path == ("mcpServers",) and issubclass(model, Inherited):
        path = ("mcp", *path)
    problems: list[Problem] = []
    node = _keep_yaml_origins(Node.of(value), current.get(*path))
    needed = getattr(model, "body", ())  # keys without which the model cannot be validated
    siblings = {key: current.fields[key] for key in needed if key in current.fields and path[0] not in needed}
    change = checked(EMPTY.with_value(path, node).with_fields(**siblings), model, os.environ.get, problems)
    change = change.without(*siblings)
    raise_or_warn(problems)
    if value is None and path[-1] not in change.get(*path[:-1]).fields:  # as in YAML, None means "not set"
        if path[-1].endswith("api_key"):
            return layer.with_value(path, node)
        return layer.with_value(path[:-1], layer.get(*path[:-1]).without(path[-1]))
    is_section = len(path) == 1 and path[0] in model.model_fields
    if isinstance(value, dict) and not is_section:
        return layer.with_value(path, replace(change.get(*path), whole=True))
    return merge(layer, link_keys(change))


def _keep_yaml_origins(new: Node, old: Node) -> Node:
    """Editing a list or dict assigns all of it. Give the unchanged strings their YAML origin and text back."""
    from_yaml = {
        (last_key(path), leaf.value): leaf
        for path, leaf in old.leaves()
        if path and isinstance(leaf.value, str) and leaf.origin.folder
    }

    def restore(node: Node, path: KeyPath) -> Node:
        if isinstance(node.value, dict):
            return replace(node, value={key: restore(n, (*path, key)) for key, n in node.value.items()})
        if isinstance(node.value, list):
            return replace(node, value=[restore(item, (*path, 0)) for item in node.value])
        if isinstance(node.value, str) and (leaf := from_yaml.get((last_key(path), node.value))):
            return Node(leaf.text or leaf.value, leaf.origin)
        return node

    return restore(new, ())


class _Invalid(ConfigError):
    def __init__(self, problems: list[Problem], paths: list[KeyPath]) -> None:
        super().__init__(problems)
        self.paths = paths


def _drop(tree: Node, path: KeyPath) -> Node:
    """Remove the value at a path. If it is inside a list, remove the whole list."""
    key = str(path[0])
    if key in tree.fields and len(path) > 1 and isinstance(path[1], str):
        return tree.with_fields(**{key: _drop(tree.fields[key], path[1:])})
    return tree.without(key)


def _reasons_by_path(tree: Node, error: ValidationError) -> dict[KeyPath, str]:
    """Return one reason for each invalid value, where pydantic gives one for each member of a union."""
    reasons: dict[KeyPath, str] = {}
    for item in sorted(error.errors(), key=lambda item: item["type"].endswith("_type")):
        at: KeyPath = ()
        for key in item["loc"]:
            if key in tree.get(*at).fields or (isinstance(key, int) and tree.get(*at).items):
                at = (*at, key)
        has_function = any("function" in tree.get(*at[:n]).fields for n in range(len(at) + 1))
        if "Dynamic" in item["loc"] and not has_function:
            continue  # text in braces is read as a mapping, but no function was meant
        why = item["msg"].removeprefix("Value error, ").removeprefix("Input ").removeprefix("String ")
        if item["type"] == "missing":
            why = f"needs `{item['loc'][-1]}`"
        elif item["type"] in ("model_type", "dict_type"):
            why = _BLOCK
        elif item.get("ctx", {}).get("class") == "UnionType":
            why = "should be a type, such as `A`, `A | B` or `list[A]`, its dotted path, or a JSON schema"
        elif item["type"] == "list_type":
            why = _LIST
        elif item["type"] in ("float_parsing", "float_type"):
            why = "should be a number, such as 0.5"
        elif item["type"] == "string_type":
            why = "should be text"
            if isinstance(item["input"], dict | list):
                why += "; put quotes around it"
        reasons.setdefault(at, why.partition(", unable to")[0])
    parents = {at[:length] for at in reasons for length in range(len(at))}
    return {at: why for at, why in reasons.items() if at not in parents}


def _message(path: KeyPath, node: Node, why: str) -> str:
    advice = _block_advice(path, node) if why == _BLOCK else ""
    if why == _BLOCK and isinstance(node.value, str) and re.match(r"[\w.-]+[:=](?!//)\S", node.value):
        return f"{dotted(path)} {why}, with a space after each colon{advice}"  # may hold a secret
    if not (isinstance(node.value, dict | list) or _must_not_quote(path, node)) and why.startswith("should"):
        why += f", but is {'empty' if node.value is None else one_line(repr(node.value), 60)}"
    return f"{dotted(path)} {why}{advice}".strip()


def _block_advice(path: KeyPath, node: Node) -> str:
    holds_named_blocks = (len(path) == 1 and path[0] in DEFINITION_SECTIONS) or path[-1:] == ("mcpServers",)
    match path:
        case ("agents", key) if key in AgentConfig.model_fields:
            return "; if it is a setting of the agent above, indent it further"
        case _ if holds_named_blocks and isinstance(node.value, list):
            return "; make each name a key, in place of `- name: ...`"
        case ("tools", name):
            return f"; write `{name}: {{base_class: ...}}`"
        case (*_, str(key)) if key in _MAIN_KEY:
            return f"; write `{key}: {{{_MAIN_KEY[key]}: ...}}`"
    return ""


def _must_not_quote(path: KeyPath, node: Node) -> bool:
    within = path[2:] if path[:1] == ("agents",) else path
    return is_secret(within, node) or not isinstance(node.value, str | int | float | None)
