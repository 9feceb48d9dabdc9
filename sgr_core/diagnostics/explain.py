"""An agent's effective settings, each with its origin and what it overrode. Secrets are masked."""

from collections.abc import Iterator
from dataclasses import replace

from sgr_core._text import Json
from sgr_core.builder import specs
from sgr_core.config import Config
from sgr_core.config.provider_keys import with_provider_keys
from sgr_core.config.secrets import masked
from sgr_core.config.sections.agent import PROMPTS
from sgr_core.config.tree import KeyPath, Node, dotted


def explained(config: Config, agent: str) -> dict[str, Json]:
    """Return `{"llm.model": {"value": …, "origin": …, "overrode": [{"value": …, "origin": …}]}, …}`"""
    spec = with_provider_keys(specs.agent_spec(config, specs.find_agent(config, agent)), config.variable)
    if (storage := config.tree().get("storage")).fields:
        spec = spec.with_fields(storage=storage)
    for name in PROMPTS:
        if (file := spec.get("prompts", f"{name}_file")).value is None and not (file.overrode or file).value:
            spec = spec.with_fields(prompts=spec.get("prompts").without(f"{name}_file"))
    entries = {entry.get("name").value: entry for entry in spec.get("tools").items}
    settings = dict(_settings(spec.without("name", "tools") if entries else spec.without("name"), ()))
    if entries:
        settings["tools"] = {"value": list(entries), "origin": str(spec.get("tools").origin), "overrode": []}
    for name, entry in entries.items():
        settings.update(_settings(entry.without("name"), ("tools", name)))
    return settings


def explained_workflow(config: Config, name: str) -> dict[str, Json]:
    """Do the same for a workflow, without its steps. Of the shared sections, only `execution` applies to it."""
    spec = specs.workflow_spec(config, specs.find_workflow(config, name))
    own = {key: spec.get(key) for key in ("description", "execution", "processors")}
    return dict(_settings(Node(own | spec.get("workflow").without("steps").fields, spec.origin), ()))


def _settings(block: Node, path: KeyPath) -> Iterator[tuple[str, Json]]:
    for key, node in block.fields.items():
        at = (*path, key)
        if node.fields and node.overrode and node.overrode.fields and key != "output":  # replaced whole
            layers = [{"value": list(n.fields), "origin": str(n.origin)} for n in (node, node.overrode)]
            yield dotted(at), layers[0] | {"overrode": layers[1:]}
        elif "function" in node.fields and node.overrode:
            function = _described((*at, "function"), node.fields["function"])
            yield (
                dotted((*at, "function")),
                function | {"overrode": function["overrode"] + _described(at, node)["overrode"]},
            )
            continue
        if node.fields and at != ("output",):
            yield from _settings(node, at)
        elif at != ("llm", "client"):
            yield dotted(at), _described(at, node)


def _described(path: KeyPath, node: Node) -> Json:
    layers = [node]
    while below := layers[-1].overrode:
        layers.append(_as_typed(below))
    first, *rest = [{"value": masked(layer, path), "origin": str(layer.origin)} for layer in layers]
    overrode = [old for old in rest if old["origin"] != "default" or old["value"] not in (None, "", [], {})]
    return first | {"overrode": overrode} | ({"unset": node.unset} if node.unset else {})


def _as_typed(node: Node) -> Node:
    """Keep the source text of an overridden value, whose variables may not have been expanded."""
    return node.map_leaves(lambda leaf: replace(leaf, text=leaf.text or str(leaf.value)))
