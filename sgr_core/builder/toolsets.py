"""A toolset with the settings that an agent gives it, and the open instances that runs share."""

import asyncio
import functools
import logging
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

from sgr_core._text import Json, plain_name, suggest
from sgr_core.builder.importer import mistake
from sgr_core.config.sections.tools import Policy
from sgr_core.config.tree import Node
from sgr_core.errors import ToolError
from sgr_core.tools import AgentContext, BaseTool, Toolset
from sgr_core.tools.base import description_of, name_of
from sgr_core.tools.builtin.control import ControlTool
from sgr_core.tools.builtin.mcp.toolset import McpToolset
from sgr_core.tools.builtin.sub_agent import DelegateTool
from sgr_core.tools.function import from_function
from sgr_core.tools.toolbox import BuiltTool, Toolbox, wire_name
from sgr_core.tools.toolset import SingleTool, Tool, ToolList

logger = logging.getLogger("sgr_core.run")


class Listing(NamedTuple):
    """What a toolset offers."""

    tools: tuple[type[BaseTool], ...]
    instructions: str = ""
    is_partial: bool = False  # a replay knows only the tools that the run was shown
    # The tools that were left out because they differ from `sgr.lock`: each one's name, and what to say of it.
    refused: tuple[tuple[str, str], ...] = ()

    @classmethod
    def of(cls, toolset: Toolset, tools: Iterable[Tool]) -> "Listing":
        classes = tuple(tool if isinstance(tool, type) else from_function(tool) for tool in tools)
        return cls(classes, tools.instructions if isinstance(tools, ToolList) else toolset.instructions())


@dataclass(eq=False)
class BuiltToolset:
    """A toolset together with the names, policies and selection of tools that one agent gives it."""

    toolset: Toolset  # this instance is never opened
    entry: Node  # where the config sets it up
    names: Callable[[str], list[str]]  # from a tool's own name to those that the model may see, best first
    settings: Json = field(default_factory=dict)  # to make the instance that is opened
    policy: Json = field(default_factory=dict)
    selections: dict[str, Node] = field(default_factory=dict)  # `SET.TOOL` entries by TOOL; none means all
    policies: list[Node] = field(default_factory=list)  # the entries under `tools:` that only set a policy
    tool_options: Json = field(default_factory=dict)  # further fields of each `BuiltTool`

    @property
    def name(self) -> str:
        return self.toolset.name

    @property
    def is_remote(self) -> bool:
        """Whether its tools are known only during a run."""
        return self.toolset.is_remote

    @property
    def is_locked(self) -> bool:
        return self.is_remote if self.toolset.locked is None else self.toolset.locked

    @functools.cached_property
    def needs_opening(self) -> bool:
        return self.is_locked or any(map(self._overrides, ("open", "list_tools", "close")))

    @property
    def connects(self) -> bool:
        """Whether it has a connection for `sgr check --live` to try."""
        return self.needs_opening or self._overrides("check_live")

    def _overrides(self, method: str) -> bool:
        return getattr(type(self.toolset), method) is not getattr(Toolset, method)

    @functools.cached_property
    def static_listing(self) -> Listing:
        return Listing(()) if self.is_remote else Listing.of(self.toolset, self.toolset.tools())

    def takes(self, tool: str) -> bool:
        """Whether the agent's list includes the tool with this own name."""
        return not self.selections or any(_matches(tool, pattern) for pattern in self.selections)

    def select(self, listing: Listing) -> Iterator[tuple[type[BaseTool], Json]]:
        """Yield each tool that the agent takes, with the keys that are set in its policy."""
        offered = {name_of(tool): tool for tool in listing.tools}
        prefix = f"{self.name}."
        policies = {entry.get("name").value: entry for entry in self.policies}
        named = {
            name.removeprefix(prefix): entry for name, entry in policies.items() if name.startswith(prefix)
        }
        for pattern, entry in (named | self.selections).items():
            if (
                pattern != "*"
                and not listing.is_partial
                and not any(_matches(name, pattern) for name in offered)
            ):
                if refusals := [why for name, why in listing.refused if _matches(name, pattern)]:
                    if pattern in self.selections:
                        raise ToolError(refusals[0])
                    continue  # it is only a policy for that tool
                kind = "MCP server" if isinstance(self.toolset, McpToolset) else "toolset"
                why = f"the {kind} {self.name!r} has no tool {pattern!r}; {suggest(pattern, offered)}"
                raise ToolError(why) if self.is_remote else mistake(entry, why)
        patterns = ["*"] if "*" in self.selections or not self.selections else self.selections
        taken = [name for pattern in patterns for name in offered if _matches(name, pattern)]
        for name in dict.fromkeys(taken):
            yield offered[name], self._policy(offered[name])

    def _policy(self, tool: type[BaseTool]) -> Json:
        """Merge the policies that match a tool. Its own id wins over a pattern, and the agent over the top level."""
        tool_id, policy = self.tool_id(tool), dict(self.policy)
        entries = list(self.selections.values())
        if not issubclass(tool, ControlTool):
            entries = self.policies + entries
        matching = [entry for entry in entries if _matches(tool_id, entry.get("name").value)]
        for entry in sorted(matching, key=lambda entry: _specificity(entry.get("name").value, tool_id)):
            policy |= entry.get("policy").plain() or {}
        if tool_id == self.name or isinstance(self.toolset, SingleTool):
            policy |= self.policy  # the toolset's entry is the tool's own
        return policy

    def may_offer(self, pattern: str) -> bool:
        """Tell whether an id or glob pattern could match one of its tools, before they are known."""
        head = pattern.partition(".")[0]
        return fnmatchcase(self.name, head) or pattern.startswith((f"{self.name}.", "*"))

    def tool_id(self, tool: type[BaseTool]) -> str:
        """Return the id by which policies and permissions know a tool: `SET.TOOL`, or a single tool's name."""
        if isinstance(self.toolset, SingleTool):
            shown = self.names("")[0]
            is_alias = self.name.isidentifier() and plain_name(shown) != plain_name(self.name)
            return self.name if is_alias else shown
        if name_of(tool) == self.name and not self.is_remote:
            return self.name
        return f"{self.name}.{name_of(tool)}"


def _matches(name: str, pattern: str) -> bool:
    return name == pattern or fnmatchcase(name, pattern)


def _specificity(pattern: str, tool_id: str) -> tuple[bool, int]:
    return pattern == tool_id, len(pattern.replace("*", ""))


def toolbox_of(listings: Iterable[tuple[BuiltToolset, Listing]]) -> Toolbox:
    """Put the tools of several toolsets together, each under the first of its names that is free."""
    tools: dict[str, BuiltTool] = {}
    instructions = []
    for built, listing in listings:
        instructions.append(listing.instructions.strip())
        for cls, policy in built.select(listing):
            names = [wire_name(name) for name in built.names(name_of(cls))]
            if not (name := next((name for name in names if name not in tools), None)):
                raise mistake(built.entry, f"two tools would be called {names[0]!r}; rename one")
            tools[name] = BuiltTool(
                name,
                cls,
                about=_with_own_name(cls, built.names(name_of(cls))[0]),
                policy=Policy.model_validate(policy),
                id=built.tool_id(cls),
                toolset=built.name,
                is_remote=built.is_remote,
                **built.tool_options,
            )
    return Toolbox(tools.values(), "\n\n".join(filter(None, instructions)))


def _with_own_name(tool: type[BaseTool], name: str) -> str | None:
    """Put a name that providers cannot take into the description, so that a prompt can still refer to it."""
    description = description_of(tool)
    if issubclass(tool, DelegateTool):
        name = tool.agent
    return None if name.isascii() or description.startswith(f"{name}:") else f"{name}: {description}".strip()


class OpenToolsets:
    """The open toolsets of one event loop. Agents that set one up alike share an instance."""

    def __init__(self) -> None:
        self._open: dict[Any, Toolset] = {}
        self._locks: dict[Any, asyncio.Lock] = defaultdict(asyncio.Lock)

    async def listing(self, built: BuiltToolset, context: AgentContext) -> Listing:
        """Open the toolset if it is not open yet, and ask what it offers the run with this context."""
        if not built.needs_opening:
            return built.static_listing
        key = type(built.toolset), repr(built.settings)
        async with self._locks[key]:
            if key not in self._open:
                toolset = type(built.toolset).model_validate(built.settings)
                await toolset.open()
                self._open[key] = toolset
        return Listing.of(self._open[key], await self._open[key].list_tools(context))

    async def aclose(self) -> None:
        closing = (toolset.close() for toolset in self._open.values())
        for error in await asyncio.gather(*closing, return_exceptions=True):
            if error:
                logger.warning("a toolset did not close: %s", type(error).__name__)
