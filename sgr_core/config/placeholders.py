"""Finds other tools' variable syntax, such as `${input:token}`, so that it is never sent as typed."""

import re
from dataclasses import replace

from sgr_core.config.secrets import is_secret_path, listed
from sgr_core.config.tree import VARIABLE, KeyPath, Node, dotted, last_key

_SENT_SECTIONS = {"llm", "search", "mcp", "server", "storage", "cluster", "langfuse"}
_ADDRESS_KEY = re.compile(r"(url|uri|endpoint|host|proxy|temporal)$", re.IGNORECASE)
_IN_BRACES = re.compile(r"(?<!\$)\$\{|\{\{\s*(env|secrets)[.:]|\{env:")
_FROM_AN_EDITOR = re.compile(r"(?<!\$)\$\{(input:|config:|command:|user_config\.|\{)")
_NAME = r"[A-Z][A-Z0-9]*(_[A-Z0-9]+)+"  # with an underscore, so that a password such as $ECRET1 is no match
_WHOLE_VALUE = re.compile(
    rf"(Bearer )?(\$\{{.*\}}|\${_NAME}|\$\({_NAME}\)|%{_NAME}%|\{{\{{ ?{_NAME} ?\}}\}}|(\$env:|os\.environ/)\w+)"
)


def mark_placeholders(node: Node, path: KeyPath = ()) -> Node:
    """Mark each key, URL and header that holds a placeholder as unset. A run that needs it is refused."""
    if isinstance(node.value, dict):
        return replace(node, value={key: mark_placeholders(n, (*path, key)) for key, n in node.value.items()})
    if isinstance(node.value, list):
        return replace(node, value=[mark_placeholders(item, at) for at, item in listed(node, path)])
    if not (isinstance(node.value, str) and _is_placeholder(node, path)):
        return node
    if node.origin.folder:
        advice = "write ${NAME} or ${NAME:-default}, and set NAME in the environment or in .env"
    else:
        advice = "give the value itself, since ${NAME} expands only in YAML files and .env"
    return replace(node, unset=f"{dotted(path)} holds a variable in a form that does not expand; {advice}")


def _is_placeholder(leaf: Node, path: KeyPath) -> bool:
    section = path[2:3] if path[:1] == ("agents",) else path[:1]
    if section in (("prompts",), ("output",)):
        return False
    # A user's own tool may expand other forms itself, so only our own sections refuse all of them.
    is_ours = not _SENT_SECTIONS.isdisjoint(section)
    is_sent = is_secret_path(path) or bool(_ADDRESS_KEY.search(last_key(path)))
    if not leaf.origin.folder:
        return is_ours and is_sent and bool(_WHOLE_VALUE.fullmatch(leaf.value))
    rest = VARIABLE.sub("", leaf.value)
    if is_sent:
        return bool(_IN_BRACES.search(rest) or (is_ours and _WHOLE_VALUE.fullmatch(rest)))
    return section == ("mcp",) and bool(_FROM_AN_EDITOR.search(rest))  # `args` may hold a shell script
