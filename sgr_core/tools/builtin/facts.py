"""The tools with which a model remembers and forgets facts about a run's owner."""

import difflib
from typing import Any, ClassVar

from pydantic import Field

from sgr_core.errors import ToolError
from sgr_core.tools.base import BaseTool
from sgr_core.tools.context import AgentContext, FactStore

MAX_FACT_CHARS = 500


class RememberTool(BaseTool, register=False):
    """Save a lasting fact about the user, for later conversations."""

    tool_name = "remember"
    idempotent = True
    user_facing_field: ClassVar[str] = "fact"  # so processors see it before anything is stored

    fact: str = Field(pattern=r"\S", max_length=MAX_FACT_CHARS, description="one short sentence")

    async def __call__(self, context: AgentContext, config: Any, **_: Any) -> str:
        store, owner = _store_and_owner(context)
        await store.add(owner, self.fact)
        return "Remembered."


class ForgetTool(BaseTool, register=False):
    """Delete a saved fact that is wrong or outdated, or that the user asks you to forget."""

    tool_name = "forget"
    idempotent = True

    fact: str = Field(description="the fact, word for word")

    async def __call__(self, context: AgentContext, config: Any, **_: Any) -> str:
        store, owner = _store_and_owner(context)
        if await store.remove(owner, self.fact):
            return "Forgotten."
        saved = [fact.text for fact in await store.of(owner)]
        closest = difflib.get_close_matches(self.fact[:MAX_FACT_CHARS], saved, cutoff=0.3)
        raise ToolError("no saved fact reads like that" + (f"; the closest are {closest}" if closest else ""))


FACT_TOOLS: dict[str, type[BaseTool]] = {"remember": RememberTool, "forget": ForgetTool}


def _store_and_owner(context: AgentContext) -> tuple[FactStore, str]:
    if not (context.fact_store and context.resource_id):
        raise ToolError("facts are kept for a run's owner, and this run has no resource_id")
    return context.fact_store, context.resource_id
