"""Tools that whoever started the run carries out. A call makes the run wait until they give its result."""

import json
from collections.abc import Sequence

from sgr_core._text import Json
from sgr_core.events import CLIENT_TOOL
from sgr_core.tools.context import AgentContext
from sgr_core.tools.json_schema import from_schema
from sgr_core.tools.outcomes import Question
from sgr_core.tools.toolset import Tool, Toolset


class ClientTools(Toolset, register=False):
    """The tools of one request. Each of its `definitions` has a `name`, a `description` and `parameters`."""

    definitions: list[Json]

    def tools(self) -> Sequence[Tool]:
        return [_tool(**definition) for definition in self.definitions]


def _tool(name: str, description: str, parameters: Json) -> Tool:
    async def ask(arguments: Json, context: AgentContext) -> Question | str | None:
        if context.question_state is not None:
            return context.answer
        call = f"{name}({json.dumps(arguments, ensure_ascii=False)})"
        return Question(f"What is the result of {call}?", state={CLIENT_TOOL: name})

    tool = from_schema(name, description, parameters, ask, takes_context=True)
    tool.idempotent = True  # asking has no effect
    return tool
