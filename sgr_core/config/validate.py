"""Checking one layer against the settings models, and saying where each mistake is."""

import functools
import types
import typing
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Annotated, Any, Literal, TypeVar

from pydantic import BaseModel, ValidationError

from sgr_core.config.fields import Dynamic
from sgr_core.config.llm import LLMConfig
from sgr_core.config.models import AgentConfig, Document, Policy, ToolConfig
from sgr_core.config.secrets import is_secret
from sgr_core.config.tree import KeyPath, Node, dotted, expand, merge
from sgr_core.errors import ConfigError, Problem
from sgr_core.text import misspelling_of, one_line, suggest

M = TypeVar("M", bound=BaseModel)
NOT_OFFERED = {
    "skills": "skills are not offered; put a skill's text into the system prompt, or return it from a tool",
    "max_skill_desc_chars": "skills are not offered",
    "acp": "the Agent Client Protocol is not offered",
    "langfuse": "Langfuse tracing is not offered",
}


def checked(
    layer: Node,
    model: type[BaseModel],
    lookup: Callable[[str], str | None],
    problems: list[Problem],
    path: KeyPath = (),
) -> Node:
    """The layer read as its author meant it. What is wrong is added to `problems`, and left out."""
    layer = _Tidy(problems).section(layer, model, path)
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
    if lacking := [at for at in faults if tree.get(*at).unset]:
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
        why = item["msg"].removeprefix("Value error, ").removeprefix("Input ").removeprefix("String ")
        if item["type"] == "missing":
            why = f"needs `{item['loc'][-1]}`"
        elif item["type"] in ("model_type", "dict_type"):
            why = "should be a block of `key: value` lines"
        elif item["type"] == "list_type":
            why = "should be a list, such as [a, b]"
        elif item["type"] == "float_parsing":
            why = "should be a number, such as 0.5"
        faults.setdefault(at, why.partition(", unable to")[0])
    return {at: why for at, why in faults.items() if not any(o[: len(at)] == at and o != at for o in faults)}


def _message(path: KeyPath, node: Node, why: str) -> str:
    if isinstance(node.value, dict | list) or is_secret(path, node) or not why.startswith("should"):
        return f"{dotted(path)} {why}".strip()
    return f"{dotted(path)} {why}, but is {'empty' if node.value is None else one_line(repr(node.value), 60)}"


@functools.cache
def _kinds(annotation: Any) -> tuple[Any, ...]:
    """The members of a union type, without their annotations."""
    origin = typing.get_origin(annotation)
    if origin is Annotated:
        return _kinds(typing.get_args(annotation)[0])
    if origin in (typing.Union, types.UnionType):
        return tuple(kind for member in typing.get_args(annotation) for kind in _kinds(member))
    return (str,) if origin is Literal else (annotation,)


@functools.cache
def _keys(model: type[BaseModel]) -> dict[str, Any]:
    model.model_rebuild()
    fields = {field.alias or name: field.annotation for name, field in model.model_fields.items()}
    return dict.fromkeys(getattr(model, "passed_on", ()), Any) | fields


class _Tidy:
    """Uses the models' types to read YAML as meant: `model: 4.10` is text, and an empty section is absent."""

    def __init__(self, problems: list[Problem]) -> None:
        self.problems = problems

    def section(self, node: Node, model: type[BaseModel], path: KeyPath) -> Node:
        if node.value is not None and not isinstance(node.value, dict):
            return node
        known, aliases = _keys(model), getattr(model, "aliases", {})
        fields = {}
        for typed, child in node.fields.items():
            key = aliases.get(typed, typed)
            if key != typed and key in node.fields:
                continue
            if key not in known:
                if self.keeps_unknown(key, child, model, (*path, key)):
                    fields[key] = child
            elif model is AgentConfig and key == "tools" and child.items:
                fields[key] = self.tool_list(child, (*path, key))
            elif not _is_blank(key, child, known[key]):
                fields[key] = self.value(child, known[key], (*path, key))
        return replace(node, value=fields, text=None)

    def value(self, node: Node, annotation: Any, path: KeyPath) -> Node:
        kinds = _kinds(annotation)
        for kind in kinds:
            origin, inner = typing.get_origin(kind), typing.get_args(kind)
            if origin is list and isinstance(node.value, list):
                return replace(
                    node, value=[self.value(n, inner[0], (*path, i)) for i, n in enumerate(node.value)]
                )
            if origin is dict and isinstance(node.value, dict):
                named = {
                    k: n for k, n in node.value.items() if not (k.startswith("x-") and _is_model(inner[1]))
                }
                return replace(node, value={k: self.value(n, inner[1], (*path, k)) for k, n in named.items()})
            if _is_model(kind) and (isinstance(node.value, dict) or len(kinds) == 1):
                return self.section(node, kind, path)
        if str in kinds and node.text is not None and (node.value is not None or type(None) not in kinds):
            return Node(node.text, node.origin)
        if isinstance(node.value, bool) and bool not in kinds and (int in kinds or float in kinds):
            return Node(node.text or str(node.value), node.origin)
        return node

    def keeps_unknown(self, key: str, node: Node, model: type[BaseModel], path: KeyPath) -> bool:
        closed = model.model_config.get("extra") == "forbid"
        known = [*_keys(model), *getattr(model, "aliases", ())]
        if key.startswith("x-"):
            return not closed and model not in (LLMConfig, ToolConfig)
        if key in NOT_OFFERED and model is not ToolConfig:
            self.problems.append(
                node.problem(f"{dotted(path)} has no effect: {NOT_OFFERED[key]}", warning=True)
            )
            return not closed
        if model is ToolConfig and key in Policy.model_fields.keys() - {"timeout"}:
            advice = f"write it as `policy: {{{key}: ...}}`"
        elif meant := misspelling_of(key, known):
            advice = f"did you mean {meant!r}?"
        elif closed:
            advice = suggest(key, known)
        else:
            if model is not ToolConfig:
                self.problems.append(node.problem(f"{dotted(path)} {_fate(key, model)}", warning=True))
            return True
        self.problems.append(node.problem(f"unknown key {dotted(path)}; {advice}"))
        return False

    def tool_list(self, node: Node, path: KeyPath) -> Node:
        entries = []
        for position, item in enumerate(node.items):
            name, settings = tool_entry(item)
            if not name:
                forms = "a name, {name: x, kwarg: 1} or {x: {kwarg: 1}}"
                self.problems.append(item.problem(f"{dotted((*path, position))} should be {forms}"))
            elif isinstance(item.value, dict):
                settings = checked(settings, ToolConfig, lambda _: None, self.problems, (*path, name))
                entries.append(Node({"name": Node(name, item.origin), **settings.fields}, item.origin))
            else:
                entries.append(item if callable(item.value) else Node(name, item.origin))
        return replace(node, value=entries)


def tool_entry(item: Node) -> tuple[str, Node]:
    """The name and settings of one item in a `tools` list. The name is empty if the item is malformed."""
    if callable(code := item.value):
        name = getattr(code, "tool_name", None) or getattr(code, "__name__", type(code).__name__)
        return name, Node({"base_class": item}, item.origin)
    if "name" in item.fields and not item.get("name").fields:
        name, code_given = tool_entry(item.fields["name"])
        return name, merge(code_given, item.without("name"))
    if len(item.fields) == 1:
        ((name, settings),) = item.fields.items()
        return name if settings.value is None or isinstance(settings.value, dict) else "", settings
    name = item.value if item.text is None else item.text
    return name if isinstance(name, str) else "", Node({}, item.origin)


def _is_model(kind: Any) -> bool:
    return isinstance(kind, type) and issubclass(kind, BaseModel)


def _is_blank(key: str, node: Node, annotation: Any) -> bool:
    """An empty section or list says nothing, and an empty key must not hide one from the environment."""
    if key.endswith("api_key"):
        return node.value in (None, "")
    kinds = [kind for kind in _kinds(annotation) if kind is not Dynamic]
    holds_more = any(_is_model(kind) or typing.get_origin(kind) in (list, dict) for kind in kinds)
    return node.value is None and (key == "description" or (holds_more and str not in kinds))


def _fate(key: str, model: type[BaseModel]) -> str:
    if model is LLMConfig:
        return "is not a known key; it goes into the request body as it is"
    home = next(_homes(key, model), None)
    return "is not a known key here; " + (
        f"it belongs under `{home}:`" if home else "only your own code reads it"
    )


def _homes(key: str, model: type[BaseModel]) -> Iterator[str]:
    for name, kind in _keys(Document).items():
        if _is_model(kind) and kind is not model and key in [*_keys(kind), *getattr(kind, "aliases", ())]:
            yield name
