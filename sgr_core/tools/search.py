"""Tool search: when an agent has too many tools to show them all, its model finds and loads those that it needs."""

import functools
import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from pydantic import Field

from sgr_core._text import Json
from sgr_core.events import HiddenTools
from sgr_core.state import State
from sgr_core.tools.base import name_of
from sgr_core.tools.builtin.control import ControlTool
from sgr_core.tools.context import AgentContext
from sgr_core.tools.serialize import value_of
from sgr_core.tools.toolbox import BuiltTool, Toolbox

MAX_FOUND = 5
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|[0-9]+|[\u3040-\u9fff]|[^\W\d_a-zA-Z\u3040-\u9fff]+")


class SearchToolsTool(ControlTool, register=False):
    """Find further tools by keywords. Those that it finds can be called from the next step on."""

    tool_name = "search_tools"

    query: str = Field(description="what the tool should do, or its name")

    async def __call__(self, context: AgentContext, config: Any, **kwargs: Any) -> Json | str:
        found = [tool.name for tool in kwargs["catalog"].search(self.query)]
        return {"loaded": found} if found else "No tool matches; try other words."


class Catalog:
    """The tools that are hidden behind the search tool, so that at most `limit` are shown."""

    def __init__(self, tools: Toolbox, hidden: Sequence[BuiltTool], limit: int) -> None:
        self._instructions, self._hidden = tools.instructions, {tool.name: tool for tool in hidden}
        name, taken = SearchToolsTool.tool_name, {tool.name for tool in tools}
        while name in taken:
            name += "_2"
        counts = Counter(_group(tool) or "others" for tool in hidden)
        covered = ", ".join(f"{group} ({count} tools)" for group, count in counts.items())
        about = f"{SearchToolsTool.description} It covers: {covered}."
        self._search_tool = BuiltTool(name, SearchToolsTool, {"catalog": self}, about=about, id=name)
        self._always_shown = [*(tool for tool in tools if tool.name not in self._hidden), self._search_tool]
        self._room = max(limit - len(self._always_shown), MAX_FOUND)

    def search(self, query: str) -> list[BuiltTool]:
        """Return the best matches. A word counts for more the rarer it is, and most if it is in the tool's name."""
        wanted, exact = words_of(query), set(re.split(r"[\s,]+", query))
        frequency = Counter(word for _, _, words in self._index for word in wanted & words)

        def score(tool: BuiltTool, name: set[str], words: set[str]) -> float:
            if tool.name in exact or tool.id in exact:
                return math.inf
            weights = (
                math.log1p(len(self._index) / frequency[word]) * (2 if word in name else 1)
                for word in wanted & words
            )
            return math.fsum(weights) / (1 + len(name - wanted) / 10)

        ranked = sorted(((score(*entry), entry[0]) for entry in self._index), key=lambda pair: -pair[0])
        return [tool for points, tool in ranked[:MAX_FOUND] if points]

    @functools.cached_property
    def _index(self) -> list[tuple[BuiltTool, set[str], set[str]]]:
        tools = self._hidden.values()
        return [(tool, words_of(tool.name), words_of(f"{tool.name} {tool.description}")) for tool in tools]

    def loaded(self, state: State) -> tuple[str, ...]:
        """Return the hidden tools that a run found or called last, as many as there is room for.

        They keep the order in which they first came up, so that a provider's prompt cache holds.
        """
        last_use = {name: order for order, name in enumerate(self._uses(state)) if name in self._hidden}
        latest = set(sorted(last_use, key=last_use.__getitem__)[-self._room :])
        return tuple(name for name in last_use if name in latest)

    def _uses(self, state: State) -> Iterator[str]:
        for call in (call for turn in state.turns for call in turn.calls):
            result = state.results.get(call.id)
            if call.tool == self._search_tool.name and result and result.is_json:
                found = value_of(result)  # a fork may have copied it from another tool of this name
                yield from found.get("loaded", ()) if isinstance(found, dict) else ()
            elif result:
                yield call.tool

    def toolbox(self, loaded: Sequence[str]) -> Toolbox:
        """Return the tools to show, with the hidden ones that are named in `loaded`."""
        shown = [*self._always_shown, *(self._hidden[name] for name in loaded)]
        return Toolbox(shown, self._instructions, self._hidden.values())

    @functools.cached_property
    def remote(self) -> HiddenTools:
        """The hidden tools that only their toolsets know, as a `tools_offered` event records them."""
        toolsets: HiddenTools = {}
        for tool in self._hidden.values():
            if tool.is_remote:
                toolsets.setdefault(tool.toolset, {})[name_of(tool.cls)] = tool.hints
        return toolsets


def catalog_of(tools: Toolbox, limit: int) -> Catalog | None:
    """Choose the tools to hide, if there are over `limit`: whole toolsets, the largest first, then single tools."""
    candidates = [tool for tool in tools if not tool.is_control and tool is not tools.final]
    shown = len(list(tools))
    if shown <= limit or not candidates:
        return None
    counts, hidden = Counter(map(_group, candidates)), set()
    for group in sorted(counts, key=lambda group: (not group, -counts[group])):
        if shown + 1 + MAX_FOUND > limit:  # the search tool, and what it finds, need room too
            shown -= counts[group]
            hidden.add(group)
    return Catalog(tools, [tool for tool in candidates if _group(tool) in hidden], limit)


def _group(tool: BuiltTool) -> str:
    return tool.toolset if tool.is_in_set else ""


def words_of(text: str) -> set[str]:
    """Split a text, camelCase too, into the starts of its words, so that `orders` meets `getOrder`."""
    return {word if word.isdigit() else word.lower().removesuffix("s")[:5] for word in _WORD.findall(text)}
