"""Converts `mcpServers` blocks that were written for other MCP clients."""

import re
from dataclasses import replace

from sgr_core.config.tree import KeyPath, Node, dotted
from sgr_core.errors import Problem

HARMLESS_KEYS = {"name", "title", "description", "icon", "version", "source", "gallery", "dev", "$comment"}
_AUTO_APPROVAL_KEYS = ("autoApprove", "alwaysAllow", "autoApproved", "trust")
_TOOL_FILTER = re.compile(r"((dis|en)abled|(in|ex)clude|allowed|blocked)_?tools|tools", re.IGNORECASE)
_TRANSPORTS = {"streamableHttp": "streamable-http", "streamable_http": "streamable-http", "local": "stdio"}


def nest_under_mcp(block: Node, path: KeyPath, problems: list[Problem]) -> Node:
    """Move `mcpServers` from the top level, or from directly under an agent, to `mcp.mcpServers`."""
    if "mcpServers" not in block.fields:
        return block
    pasted, mcp, block = block.get("mcpServers"), block.get("mcp"), block.without("mcpServers")
    nested = mcp.get("mcpServers")
    if pasted.value is None or not isinstance(mcp.value, dict | None):
        return block
    if not isinstance(nested.value, dict | None):
        return block  # validation reports it
    for name in pasted.fields.keys() & nested.fields.keys():
        where = dotted((*path, "mcpServers", name))
        problems.append(pasted.get(name).problem(f"{where} is also defined under `mcp:`; keep one of them"))
    if isinstance(pasted.value, dict):
        pasted = replace(pasted, value=nested.fields | pasted.fields)
    return block.with_fields(mcp=Node(mcp.fields | {"mcpServers": pasted}, pasted.origin))


def is_disabled(server: Node, path: KeyPath, problems: list[Problem]) -> bool:
    """Whether a server has `disabled: true` or `enabled: false`."""
    for key, off, on in (("disabled", "true", "false"), ("enabled", "false", "true")):
        flag = server.get(key)
        if str(flag.value).lower() == off:
            return True
        if flag.value is not None and str(flag.value).lower() != on:
            problems.append(flag.problem(f"{dotted((*path, key))} should be true or false, with no variable"))
            return True
    return False


def without_foreign_keys(server: Node, path: KeyPath, problems: list[Problem]) -> Node:
    """Translate or remove the keys of other clients. One that restricts the server's tools is an error."""
    for key, node in server.fields.items():
        where = dotted((*path, key))
        if key in _AUTO_APPROVAL_KEYS:
            if node.value:
                problems.append(node.problem(f"{where} has no effect; only `policy` sets approvals", True))
            server = server.without(key)
        elif _TOOL_FILTER.fullmatch(key):
            if not _allows_every_tool(key, node):
                advice = f"remove it, and list the tools to use in the agent's `tools` as {path[-1]}.NAME"
                problems.append(node.problem(f"{where} is not supported; {advice}"))
            server = server.without(key)
        elif key in ("disabled", "enabled"):
            server = server.without(key)
        elif isinstance(node.value, str) and key in ("type", "transport", "transportType"):
            server = server.with_fields(**{key: replace(node, value=_TRANSPORTS.get(node.value, node.value))})
    return server


def _allows_every_tool(key: str, node: Node) -> bool:
    if key.lower().startswith(("disabled", "exclude", "blocked")):
        return not node.value
    return node.value is None or node.plain() in ("*", ["*"])
