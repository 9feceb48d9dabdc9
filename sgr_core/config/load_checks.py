"""The checks of a load that look beyond the file: at the prompt files that it names, and at the variables."""

from collections.abc import Iterator

from sgr_core.config.environment import Environment
from sgr_core.config.layers import linked, prompt_texts
from sgr_core.config.sections.document import Settings
from sgr_core.config.tree import EMPTY, Node, dotted, expand, merge
from sgr_core.errors import ConfigError, Problem


def with_found_prompts(block: Node, environment: Environment, problems: list[Problem]) -> Node:
    """The block without the prompt files that cannot be read."""
    for key, node in block.get("prompts").fields.items():
        try:
            prompt_texts(expand(EMPTY.with_value(("prompts", key), node), environment.get))
        except ConfigError as error:
            problems += error.problems
            block = block.with_fields(prompts=block.get("prompts").without(key))
    return block


def shadowed(environment: Environment, document: Node) -> Iterator[Problem]:
    document = linked(document)
    for path, variable in merge(*environment.layers).leaves():
        winner = document.get(*path)
        if path and path[0] in Settings.model_fields and winner.value is not None:
            typed = str(expand(winner, environment.get).value)
            if winner.value != variable.value and typed not in (str(variable.value), variable.text):
                message = f"{dotted(path)} overrides {variable.origin}; remove it here to use the variable"
                yield winner.problem(message, warning=True)
