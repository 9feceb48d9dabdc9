"""Checking one layer against the settings models, and saying where each mistake is."""

import functools
from collections.abc import Callable
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from sgr_core._text import one_line
from sgr_core.config.normalize import Normalizer
from sgr_core.config.secrets import is_secret
from sgr_core.config.sections.agent import AgentConfig
from sgr_core.config.sections.tools import ToolConfig
from sgr_core.config.tree import KeyPath, Node, dotted, expand
from sgr_core.errors import ConfigError, Problem

M = TypeVar("M", bound=BaseModel)
_BLOCK, _LIST = "should be a block of `key: value` lines", "should be a list, such as [a, b]"
_MAIN_KEY = {  # what a bare value in place of a section most likely stands for
    "llm": "model",
    "prompts": "system_prompt_str",
    "storage": "url",
    "policy": "approval",
    "cluster": "temporal",
}


def checked(
    layer: Node,
    model: type[BaseModel],
    lookup: Callable[[str], str | None],
    problems: list[Problem],
    path: KeyPath = (),
) -> Node:
    """The layer read as its author meant it. What is wrong is added to `problems`, and left out."""
    normalizer = Normalizer(problems, lambda entry, at: checked(entry, ToolConfig, lookup, problems, at))
    layer = normalizer.section(layer, model, path)
    while layer.value != {}:
        try:
            build(expand(layer, lookup), model, path)
        except _Invalid as error:
            problems += error.problems
            problems = []  # what dropping these leaves incomplete is dropped too, without a second message
            layer = (
                Node({}, layer.origin) if () in error.paths else functools.reduce(_drop, error.paths, layer)
            )
        else:
            break
    return layer


def build(tree: Node, model: type[M], path: KeyPath = ()) -> M:
    """The model for an expanded tree. A value that lacks its variable and cannot stay as text is left out."""
    try:
        return model.model_validate(tree.plain())
    except ValidationError as error:
        faults = _faults(tree, error)
    if lacking := [at for at, why in faults.items() if tree.get(*at).unset and why not in (_BLOCK, _LIST)]:
        return build(functools.reduce(_drop, lacking, tree), model, path)
    problems = [
        tree.get(*at).problem(_message((*path, *at), tree.get(*at), why)) for at, why in faults.items()
    ]
    raise _Invalid(problems, list(faults))


class _Invalid(ConfigError):
    def __init__(self, problems: list[Problem], paths: list[KeyPath]) -> None:
        super().__init__(problems)
        self.paths = paths


def _drop(tree: Node, path: KeyPath) -> Node:
    """The tree without a value. A list goes whole, since its items have no names."""
    key = str(path[0])
    if key in tree.fields and len(path) > 1 and isinstance(path[1], str):
        return tree.with_fields(**{key: _drop(tree.fields[key], path[1:])})
    return tree.without(key)


def _faults(tree: Node, error: ValidationError) -> dict[KeyPath, str]:
    """One reason for each wrong value. Pydantic gives one for each member of a union."""
    faults: dict[KeyPath, str] = {}
    for item in sorted(error.errors(), key=lambda item: item["type"].endswith("_type")):
        at: KeyPath = ()
        for key in item["loc"]:
            if key in tree.get(*at).fields or (isinstance(key, int) and tree.get(*at).items):
                at = (*at, key)
        if "Dynamic" in item["loc"] and not any(
            "function" in tree.get(*at[:n]).fields for n in range(len(at) + 1)
        ):
            continue  # text in braces is read as a mapping, but no function was meant
        why = item["msg"].removeprefix("Value error, ").removeprefix("Input ").removeprefix("String ")
        if item["type"] == "missing":
            why = f"needs `{item['loc'][-1]}`"
        elif item["type"] in ("model_type", "dict_type"):
            why = _BLOCK
        elif item["type"] == "list_type":
            why = _LIST
        elif item["type"] in ("float_parsing", "float_type"):
            why = "should be a number, such as 0.5"
        elif item["type"] == "string_type":
            why = "should be text" + "; put quotes around it" * isinstance(item["input"], dict | list)
        faults.setdefault(at, why.partition(", unable to")[0])
    holders = {at[:length] for at in faults for length in range(len(at))}
    return {at: why for at, why in faults.items() if at not in holders}


def _message(path: KeyPath, node: Node, why: str) -> str:
    advice = _block_advice(path, node) if why == _BLOCK else ""
    if not (isinstance(node.value, dict | list) or _hidden(path, node)) and why.startswith("should"):
        why += f", but is {'empty' if node.value is None else one_line(repr(node.value), 60)}"
    return f"{dotted(path)} {why}{advice}".strip()


def _block_advice(path: KeyPath, node: Node) -> str:
    match path:
        case ("agents", key) if key in AgentConfig.model_fields:
            return "; if it is a setting of the agent above, indent it further"
        case ("agents" | "tools" | "workflows",) | (*_, "mcpServers") if isinstance(node.value, list):
            return "; make each name a key, in place of `- name: ...`"
        case ("tools", name):
            return f"; write `{name}: {{base_class: ...}}`"
        case (*_, str(key)) if key in _MAIN_KEY:
            return f"; write `{key}: {{{_MAIN_KEY[key]}: ...}}`"
    return ""


def _hidden(path: KeyPath, node: Node) -> bool:
    within = path[2:] if path[:1] == ("agents",) else path
    return is_secret(within, node) or not isinstance(node.value, str | int | float | None)
