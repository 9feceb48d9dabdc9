"""From an agent's `llm` section to its endpoints."""

import inspect

from sgr_core.builder.importer import is_subclass, load
from sgr_core.config import Config
from sgr_core.config.sections.llm import LLMConfig
from sgr_core.config.tree import DEFAULT, Node
from sgr_core.errors import ConfigError
from sgr_core.llm.base import Model
from sgr_core.llm.endpoint import Endpoint, endpoints


def endpoints_of(spec: Node, llm: LLMConfig, config: Config) -> list[Endpoint]:
    """List the model and its fallbacks, with each `base_class` loaded. Raises `ConfigError` for a wrong one."""
    classes = {}
    for block in (spec.get("llm"), *spec.get("llm", "fallbacks").items):
        if (node := block.get("base_class")).value is not None:
            cls = classes[node.value] = load(node, config.config_dir)
            if not is_subclass(cls, Model) or inspect.isabstract(cls):
                why = "should be a subclass of Model with a method complete(request, on_delta)"
                raise ConfigError([node.problem(f"{getattr(cls, '__name__', node.value)} {why}")])
    llm = llm.model_copy()  # it was built from merged layers, in which every default counts as set
    llm.model_fields_set.difference_update(
        key for key, node in spec.get("llm").fields.items() if node.origin == DEFAULT
    )
    return endpoints(llm, config.variable, classes)
