"""`_prepare_context` and `_prepare_tools`, as one strategy's way of making its request."""

import copy
from typing import Any

from sgr_core.agents import SGRAgent, Strategy
from sgr_core.agents.base import Request, RunView
from sgr_core.compat.helpers import NextStepTools
from sgr_core.errors import SgrError
from sgr_core.text import Json
from sgr_core.tools import AgentContext, ReasoningTool
from sgr_core.tools.base import name_of
from sgr_core.tools.toolbox import BoundTool, Toolbox

_PHASES = ("_reasoning_phase", "_select_action_phase", "_action_phase", "_execution_step", "_execute")


class Hooks(Strategy, register=False):
    _run: RunView
    _context: AgentContext

    @classmethod
    def objection(cls) -> str | None:
        if phase := next((phase for phase in _PHASES if hasattr(cls, phase)), None):
            instead = "use _prepare_context, _prepare_tools, a guard or a processor"
            return f"defines {phase}, but the phase hooks are not offered; {instead}"
        return "should subclass one of the agents, such as SGRAgent" if cls.__abstractmethods__ else None

    async def request(self, run: RunView, last: bool) -> Request:
        self._run, self._context.iteration = run, run.state.step
        return await super().request(run, last)

    async def sees(self, run: RunView) -> tuple[list[Json], Toolbox]:
        messages, tools = await super().sees(run)
        if type(self)._prepare_context is not Hooks._prepare_context:
            messages = list(await self._prepare_context())
        if type(self)._prepare_tools is not Hooks._prepare_tools:
            given = await self._prepare_tools()
            chosen = [
                self._bound(item) for item in (given.tools if isinstance(given, NextStepTools) else given)
            ]
            thinks = "reasoning_tool" in self.required_tools
            tools = Toolbox(
                t for t in run.tools if t in chosen or (thinks and issubclass(t.cls, ReasoningTool))
            )
        return messages, tools

    async def _prepare_context(self) -> list[Json]:
        """The messages for the next request. Override it to change them."""
        return copy.deepcopy(self._run.transcript.messages(self._run, self))

    async def _prepare_tools(self) -> Any:
        """The tools for the next request. Override it to offer fewer."""
        if isinstance(self, SGRAgent):
            return NextStepTools([tool.cls for tool in self._run.tools])
        names = [name_of(tool.cls) for tool in self._run.tools]
        functions = [
            {
                "name": name if names.count(name) == 1 else tool.name,
                "description": tool.description,
                "parameters": tool.schema,
            }
            for name, tool in zip(names, self._run.tools, strict=True)
        ]
        return [{"type": "function", "function": function} for function in functions]

    def _bound(self, item: Any) -> BoundTool:
        name = name_of(item) if isinstance(item, type) else item["function"]["name"]
        found = next(
            (tool for tool in self._run.tools if tool.cls is item or name_of(tool.cls) == name), None
        )
        if found := (self._run.tools.find(name) if isinstance(item, dict) else None) or found:
            return found
        raise SgrError(
            f"{type(self).__name__} offers {name!r}, which is not among the agent's `tools`; add it there"
        )
