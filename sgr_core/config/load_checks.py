"""Checks that run when a file is loaded, in addition to validating its values."""

from collections.abc import Iterator

from sgr_core.config.environment import Environment
from sgr_core.config.layers import link_keys, prompt_texts
from sgr_core.config.sections.document import Document, Settings
from sgr_core.config.tree import EMPTY, Node, dotted, expand, merge
from sgr_core.errors import ConfigError, Problem

_UNSAFE_TO_IGNORE = ("server", "storage", "cluster", "processors")


def check_prompt_files(block: Node, environment: Environment, problems: list[Problem]) -> Node:
    """Report the prompt files that cannot be read, and return the block without them."""
    for key, node in block.get("prompts").fields.items():
        try:
            prompt_texts(expand(EMPTY.with_value(("prompts", key), node), environment.get))
        except ConfigError as error:
            problems += error.problems
            block = block.with_fields(prompts=block.get("prompts").without(key))
    return block


def check_definitions_file(document: Node, config_file: Node, problems: list[Problem]) -> list[Problem]:
    """Return `problems` extended with the top-level keys that do not belong in a definitions file."""
    for key, node in document.fields.items():
        looks_like_agent = {"base_class", "tools", "llm", "prompts"} & node.fields.keys()
        if key in _UNSAFE_TO_IGNORE:
            is_harmless = not node.value or node.plain() == config_file.get(key).plain()
            message = f"`{key}:` has no effect in a definitions file; move it to the config file"
            problems.append(node.problem(message, warning=is_harmless))
        elif key in Settings.model_fields:
            was_nested = key == "mcp" and node.origin == node.get("mcpServers").origin  # by `nest_under_mcp`
            written = "mcpServers" if was_nested else key
            advice = "move it to the config file, or under an agent"
            problems.append(node.problem(f"`{written}:` has no effect in a definitions file; {advice}", True))
        elif looks_like_agent and key not in Document.model_fields and not key.startswith("x-"):
            problems = [p for p in problems if not (p.warning and p.where == str(node.origin))]
            problems.append(node.problem(f"{key!r} looks like an agent; indent it under `agents:`"))
    return problems


def shadowed_variables(environment: Environment, document: Node) -> Iterator[Problem]:
    """Warn about each `SGR__` variable that the YAML overrides with a different value."""
    document = link_keys(document)
    for path, variable in merge(*environment.layers).leaves():
        winner = document.get(*path)
        if path and path[0] in Settings.model_fields and winner.value is not None:
            typed = str(expand(winner, environment.get).value)
            if winner.value != variable.value and typed not in (str(variable.value), variable.text):
                message = f"{dotted(path)} overrides {variable.origin}; remove it here to use the variable"
                yield winner.problem(message, warning=True)
