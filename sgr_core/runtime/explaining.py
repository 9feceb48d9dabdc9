"""An agent's effective settings, each with its origin and what it overrode. Secrets are masked."""

from collections.abc import Iterator
from typing import Any

from sgr_core.config import Config
from sgr_core.config.pin import code_name
from sgr_core.config.secrets import listed, masked
from sgr_core.config.tree import KeyPath, Node, dotted
from sgr_core.runtime import plans
from sgr_core.text import Json


def explained(config: Config, agent: str) -> dict[str, Json]:
    """`{"llm.model": {"value": …, "origin": …, "overrode": [{"value": …, "origin": …}]}, …}`"""
    plan = plans.agent_plan(config, plans.find_agent(config, agent))
    entries = {entry.get("name").value: entry for entry in plan.get("tools").items}
    plan = (
        plan.with_fields(storage=config.tree().get("storage"))
        if config.tree().get("storage").fields
        else plan
    )
    settings = {
        dotted(path): _told(path, node) for path, node in _settings(plan.without("name", "added_tools"), ())
    }
    if entries:
        settings["tools"] = {"value": list(entries), "origin": str(plan.get("tools").origin), "overrode": []}
    for name, entry in (plan.get("added_tools").fields | entries).items():
        for path, node in _settings(entry.without("name"), ("tools", name)):
            settings[dotted(path)] = _told(path, node)
    return settings


def _settings(block: Node, path: KeyPath) -> Iterator[tuple[KeyPath, Node]]:
    for key, node in block.fields.items():
        if node.fields and key != "output":
            yield from _settings(node, (*path, key))
        elif key != "client":
            yield (*path, key), node


def _told(path: KeyPath, node: Node) -> Json:
    layers = [node]
    while below := layers[-1].overrode:
        layers.append(below)
    first, *rest = [{"value": _shown(layer, path), "origin": str(layer.origin)} for layer in layers]
    return first | {
        "overrode": [
            old for old in rest if old["origin"] != "default" or old["value"] not in (None, "", [], {})
        ]
    }


def _shown(node: Node, path: KeyPath) -> Any:
    if callable(node.value):
        return code_name(node.value)
    return [_shown(item, at) for at, item in listed(node, path)] if node.items else masked(node, path)
