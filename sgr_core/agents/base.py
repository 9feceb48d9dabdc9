"""The base class of strategies."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from functools import partial
from typing import Any, ClassVar

from sgr_core.agents.examples import with_turns
from sgr_core.agents.legacy import LegacyMethods
from sgr_core.agents.prompts import opening_messages
from sgr_core.agents.step import ParsedStep, RunView, StepRequest
from sgr_core.events import ModelReplied
from sgr_core.llm.base import ModelResponse, PartialResponse
from sgr_core.messages import Message, ToolResult, with_note
from sgr_core.registry import AgentRegistry
from sgr_core.tools.toolbox import Toolbox

LAST_STEP = "This is your last step. Give the final answer now, from what you know so far."


class Strategy(LegacyMethods, ABC):
    """How to ask a model for the next step, and how to read its response. It does no I/O and lifts no limit."""

    name: ClassVar[str]
    required_tools: ClassVar[tuple[str, ...]] = ("final_answer_tool",)  # added where an agent lacks them

    def __init_subclass__(cls, register: bool = True, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        if register:
            AgentRegistry.register(cls, vars(cls).get("name"))

    @classmethod
    def for_run(cls, run: RunView) -> "Strategy":
        """Make the instance for a run. This happens anew on each resume."""
        return cls()

    async def next_request(self, run: RunView, is_last: bool) -> StepRequest:
        """Make the next request, which offers only the final answer if this step `is_last`.

        It extends the request before it, so that providers' prefix caches hit.
        """
        messages, tools = await self.prepare(run)
        if is_last:
            messages, tools = with_note(messages, LAST_STEP), run.tools.once(_only_final)
        step = self.build_request(run, messages, tools)
        step.model_request.max_tokens_cap = run.state.compacted.reply_limit
        return step

    async def prepare(self, run: RunView) -> tuple[list[Message], Toolbox]:
        """Return the messages and tools that the model is shown next. Override it to change either."""
        return self.history(run), run.tools

    def history(self, run: RunView) -> list[Message]:
        """Return the whole run as messages: the prompts, the task and the steps so far."""
        return run.transcript.messages(
            run.state, run.tools, partial(self._opening, run), partial(self.to_messages, run)
        )

    def _opening(self, run: RunView) -> list[Message]:
        lists_tools = "{available_tools}" in str(run.config.prompts.system_prompt_str)
        instructions, examples = self.instructions(run, lists_tools), list(self._all_examples(run))
        return opening_messages(run.state, run.config.prompts, run.tools, instructions, examples)

    def _all_examples(self, run: RunView) -> Iterator[Message]:
        """Yield the strategy's own examples, and then those of the config."""
        yield from self.examples(run)
        for example, turns in with_turns(run.config.prompts.examples):
            yield Message.of("user", example.input)
            for turn, results in turns:
                yield from self.to_messages(run, turn, results)
            yield Message.of("assistant", self.answer_text(run, example.answer))

    def answer_text(self, run: RunView, answer: str) -> str:
        """Return the reply that gives a final answer, for a worked example."""
        return answer

    @abstractmethod
    def instructions(self, run: RunView, lists_tools: bool) -> str:
        """Return text to add to the system prompt. `lists_tools` says that the prompt names the tools already."""

    def examples(self, run: RunView) -> list[Message]:
        """Return example turns to put before the task."""
        return []

    @abstractmethod
    def build_request(self, run: RunView, messages: list[Message], tools: Toolbox) -> StepRequest:
        """Make the request that shows the model these messages and tools."""

    @abstractmethod
    def parse_response(self, request: StepRequest, response: ModelResponse) -> ParsedStep:
        """Find the calls in the response to a request, or the problem to tell the model about."""

    @abstractmethod
    def parse_partial(self, partial: PartialResponse) -> tuple[str, str]:
        """Return the thought and the final answer as far as the unfinished response `partial` has them."""

    @abstractmethod
    def to_messages(self, run: RunView, turn: ModelReplied, results: list[ToolResult]) -> list[Message]:
        """Render a past turn that made calls. `results` has one item for each call."""


def _only_final(tools: Toolbox) -> Toolbox:
    return Toolbox([tools.final] if tools.final else [])
