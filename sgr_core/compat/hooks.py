"""A strategy that builds its requests through the legacy hooks `_prepare_context` and `_prepare_tools`."""

import copy
from dataclasses import replace
from typing import Any

from sgr_core._concurrency import invoke
from sgr_core._text import Json, text_of, well_formed
from sgr_core.agents import SGRAgent, Strategy
from sgr_core.agents.step import RunView, StepRequest
from sgr_core.compat.next_step import NextStepToolsBuilder, ToolChoice
from sgr_core.errors import SgrError
from sgr_core.llm.openai_chat.messages import from_chat, to_chat
from sgr_core.loop.read_only_run import ReadOnlyRun
from sgr_core.messages import Message
from sgr_core.tools import AgentContext, ReasoningTool
from sgr_core.tools.base import name_of
from sgr_core.tools.paging import ReadCutResultTool
from sgr_core.tools.toolbox import BuiltTool, Toolbox

_PHASES = (
    "_reasoning_phase",
    "_select_action_phase",
    "_action_phase",
    "_execution_step",
    "_execute",
    "_generate_tool",
)


class Hooks(Strategy, register=False):
    toolkit: list[Any]
    _run: ReadOnlyRun
    _context: AgentContext

    @classmethod
    def configuration_problem(cls) -> str | None:
        if phase := next((phase for phase in _PHASES if hasattr(cls, phase)), None):
            instead = "use _prepare_context, _prepare_tools, a guard or a processor"
            return f"defines {phase}, but the phase hooks are not offered; {instead}"
        return "should subclass one of the agents, such as SGRAgent" if cls.__abstractmethods__ else None

    def _attach(self, run: ReadOnlyRun) -> None:
        """Fill `toolkit` with all of the run's tools, so that a hook which filters it starts from the full list."""
        if not hasattr(self, "_run"):
            self.toolkit = list(dict.fromkeys(tool.cls for tool in run.tools))
            self._all_tools = list(self.toolkit)
        self._run = run
        if hasattr(self._context, "__dict__"):  # only a subclass has one
            run.shared.use_template(self._context)

    async def next_request(self, run: RunView, is_last: bool) -> StepRequest:
        self._context.iteration = run.state.step
        self._context.clarifications_used = len(run.state.questions)
        return await super().next_request(run, is_last)

    async def prepare(self, run: RunView) -> tuple[list[Message], Toolbox]:
        messages, tools = await super().prepare(run)
        if self._overrides("_prepare_context"):
            messages = list(map(from_chat, self._with_instructions(await invoke(self._prepare_context))))
        if self._overrides("_prepare_tools") or self.toolkit != self._all_tools:
            given = await invoke(self._prepare_tools)
            if isinstance(given, type) and issubclass(given, ToolChoice):
                given = given.offered_tools
            chosen = {tool.name: tool for item in given for tool in self._find_tools(item)}
            kept = (ReadCutResultTool, *([ReasoningTool] if "reasoning_tool" in self.required_tools else []))
            tools = Toolbox(  # in the run's order, as a set's order would defeat providers' caches
                chosen.get(tool.name, tool)
                for tool in run.tools
                if tool.name in chosen or issubclass(tool.cls, kept)
            )
        return messages, tools

    def _overrides(self, hook: str) -> bool:
        return getattr(getattr(self, hook), "__func__", None) is not getattr(Hooks, hook)

    def _with_instructions(self, given: Any) -> list[Json]:
        """Add the strategy's reply format to the hook's messages, unless they already contain it."""
        is_list = isinstance(given, list) and len(given) > 0
        if not (is_list and all(isinstance(message, dict) and "role" in message for message in given)):
            raise SgrError(f"{type(self).__name__}._prepare_context should return a list of messages")
        first, *rest = messages = list(well_formed(given))
        needed = self.instructions(self._run, True)
        if any(needed in text_of(m.get("content")) for m in messages):
            return messages
        needed = self.instructions(self._run, False)
        if first["role"] != "system":
            return [{"role": "system", "content": needed}, *messages]
        return [first | {"content": f"{text_of(first.get('content'))}\n\n{needed}"}, *rest]

    async def _prepare_context(self) -> list[Json]:
        """Return the messages for the next request. Override it to change them."""
        return copy.deepcopy([to_chat(message) for message in self.history(self._run)])

    async def _prepare_tools(self) -> Any:
        """Return the tools for the next request. Override it to offer fewer."""
        if isinstance(self, SGRAgent):
            return NextStepToolsBuilder.build_NextStepTools(self.toolkit)
        functions = [
            {"name": tool.name, "description": tool.description, "parameters": copy.deepcopy(tool.schema)}
            for cls in self.toolkit
            for tool in self._find_tools(cls)
        ]
        return [{"type": "function", "function": function} for function in functions]

    def _find_tools(self, item: Any) -> list[BuiltTool]:
        """Find the run's tools that match a tool class, or a function tool in OpenAI's format."""
        given = item["function"] if isinstance(item, dict) else {"name": name_of(item)}
        exact = [t for t in self._run.tools if t.cls is item or t.name == given["name"]]
        found = exact or [tool for tool in self._run.tools if name_of(tool.cls) == given["name"]]
        if not found and (similar := self._run.tools.find(given["name"])):
            found = [similar]
        if not found:
            raise SgrError(
                f"{type(self).__name__} offers {given['name']!r}, which the run does not have; "
                "add it to the agent's `tools`, or to `toolkit` in __init__"
            )
        about = given.get("description")
        return [replace(tool, about=about) if about and not tool.agent else tool for tool in found]
