"""The tool with which a model finds and loads tools, when there are too many to show it all of them."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

from pydantic import Field

from sgr_core._text import Json, one_line
from sgr_core.tools.builtin.control import ControlTool
from sgr_core.tools.context import AgentContext
from sgr_core.tools.toolbox import BuiltTool, Toolbox

SEARCH = "search_tools"
MAX_FOUND = 5
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|[0-9]+|[\u3040-\u9fff]|[^\W\d_a-zA-Z\u3040-\u9fff]+")


class SearchToolsTool(ControlTool, register=False):
    """Find further tools by keywords. Those that it finds can be called from the next step on."""

    tool_name = SEARCH

    query: str = Field(description="what the tool should do, or its name")

    async def __call__(self, context: AgentContext, config: Any, **kwargs: Any) -> list[Json] | str:
        found = search(kwargs["catalog"], self.query)
        listed = [{"tool": tool.name, "description": one_line(tool.description)} for tool in found]
        return listed or "No tool matches; try other words."


def search(catalog: Toolbox, query: str) -> Sequence[BuiltTool]:
    """Return the best matches. A word counts for more the rarer it is, and most if it is in the tool's name."""
    index, wanted = catalog.once(_index), _words(query)
    frequency = Counter(word for _, _, words in index for word in wanted & words)

    def score(tool: BuiltTool, name: set[str], words: set[str]) -> float:
        if query.strip() in (tool.name, tool.id):
            return math.inf
        weights = (
            math.log1p(len(index) / frequency[word]) * (2 if word in name else 1) for word in wanted & words
        )
        return sum(weights) / (1 + len(name - wanted) / 10)

    ranked = sorted(((score(*entry), entry[0]) for entry in index), key=lambda pair: -pair[0])
    return [tool for points, tool in ranked[:MAX_FOUND] if points]


def _index(catalog: Toolbox) -> list[tuple[BuiltTool, set[str], set[str]]]:
    return [(tool, _words(tool.name), _words(f"{tool.name} {tool.description}")) for tool in catalog]


def _words(text: str) -> set[str]:
    """Split a text, camelCase too, into the starts of its words, so that `orders` meets `getOrder`."""
    return {word if word.isdigit() else word.lower().removesuffix("s")[:6] for word in _WORD.findall(text)}
