"""The definition on which an agent goes on with a run that was handed to it."""

from dataclasses import replace

from sgr_core._text import Json
from sgr_core.builder.request_schemas import REQUEST_KEYS
from sgr_core.config.tree import Node, merge

# These belong to the run, so they stay those of the agent that it started with.
_RUN_WIDE_SETTINGS = (
    ("execution", "max_iterations"),
    ("execution", "max_total_tokens"),
    ("execution", "max_cost"),
    ("execution", "max_seconds"),
    ("execution", "logs_dir"),
    ("memory", "base_class"),
)


def handed_spec(own: Node, first: Node, options: Json) -> Node:
    """Combine an agent's `own` spec with that of the run's `first` agent, and with the run's options."""
    spec = merge(own, Node.of({"llm": options.get("llm", {})}))
    for path in _RUN_WIDE_SETTINGS:
        spec = spec.with_value(path, first.get(*path))
    spec = spec.with_fields(**{key: first.get(key) for key in REQUEST_KEYS if key in first.fields})
    if own.get("output").value is None:
        spec = spec.with_fields(output=first.get("output"))
    inherited = first.get("processors")
    added = [node for node in own.get("processors").items if node.plain() not in inherited.plain()]
    return spec.with_fields(processors=replace(own.get("processors"), value=[*inherited.items, *added]))
