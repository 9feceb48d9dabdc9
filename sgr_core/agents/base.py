"""What a strategy is given, and what it gives back."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar, Protocol

from sgr_core._text import Json
from sgr_core.config.sections.agent import AgentConfig
from sgr_core.events import ModelReplied
from sgr_core.llm.endpoint import Endpoint
from sgr_core.llm.openai_chat.stream import Assembler, RawCall, Reply
from sgr_core.registry import AgentRegistry
from sgr_core.state import State
from sgr_core.tools.context import AgentContext
from sgr_core.tools.toolbox import Toolbox

if TYPE_CHECKING:
    from sgr_core.agents.transcript import Transcript

LAST_STEP = "This is your last step. Give the final answer now, from what you know so far."


class RunView(Protocol):
    """A run, as far as a strategy may see it."""

    state: State
    tools: Toolbox
    transcript: "Transcript"

    @property
    def config(self) -> AgentConfig: ...
    @property
    def endpoint(self) -> Endpoint: ...
    def context(self) -> AgentContext: ...


@dataclass
class Request:
    messages: list[Json]
    fields: Json  # of the body: `tools`, `response_format` and the like
    tools: Toolbox  # those that the reply may call
    prelude: bool = False  # it asks only for the reasoning of a two-call step


@dataclass
class Move:
    """What a reply means: calls to make, or a problem to tell the model about."""

    thought: str = ""
    calls: list[RawCall] = field(default_factory=list)
    problem: str | None = None


class Strategy(ABC):
    """The loop owns every limit, so a strategy cannot drop one."""

    name: ClassVar[str]
    required_tools: ClassVar[tuple[str, ...]] = ("final_answer_tool",)  # added where an agent lacks them

    def __init_subclass__(cls, register: bool = True, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        if register:
            AgentRegistry.register(cls, vars(cls).get("name"))

    @classmethod
    def configuration_problem(cls) -> str | None:
        """Why the class cannot do what its author meant. It is reported as a mistake in the config."""
        hooks = (
            "_prepare_context",
            "_prepare_tools",
            "_reasoning_phase",
            "_select_action_phase",
            "_action_phase",
        )
        hook = next((hook for hook in hooks if hasattr(cls, hook)), None)
        return (
            hook and f"defines {hook}, which only the classes in sgr_agent_core know; subclass one of those"
        )

    @classmethod
    def for_run(cls, run: RunView) -> "Strategy":
        return cls()

    async def request(self, run: RunView, last: bool) -> Request:
        """The next request. It extends the one before, so that providers' prefix caches hit."""
        messages, tools = await self.sees(run)
        if last:
            return self.ask(run, with_note(messages, LAST_STEP), run.tools.once(_only_final))
        return self.ask(run, messages, tools)

    async def sees(self, run: RunView) -> tuple[list[Json], Toolbox]:
        """The messages and tools that the model is shown. Override it to change either."""
        return run.transcript.messages(run, self), run.tools

    @abstractmethod
    def instructions(self, run: RunView, lists_tools: bool) -> str:
        """What the system prompt needs beyond the user's own. `lists_tools` says that it names the tools."""

    def example(self, run: RunView) -> list[Json]:
        """Turns to put before the task."""
        return []

    @abstractmethod
    def ask(self, run: RunView, messages: list[Json], tools: Toolbox) -> Request: ...

    @abstractmethod
    def read(self, request: Request, reply: Reply) -> Move: ...

    @abstractmethod
    def preview(self, partial: Assembler) -> tuple[str, str]:
        """The thought and the final answer, as far as an unfinished reply has them."""

    @abstractmethod
    def recall(self, run: RunView, turn: ModelReplied, results: list[str]) -> list[Json]:
        """A past turn that made calls, as messages. `results` has one text for each call."""


def with_note(messages: list[Json], note: str) -> list[Json]:
    """The note joins the last message: some servers refuse a user message after a user's or a tool's."""
    *earlier, last = messages
    if last["role"] not in ("user", "tool"):
        return [*messages, {"role": "user", "content": note}]
    if isinstance(content := last.get("content") or "", list):
        return [*earlier, last | {"content": [*content, {"type": "text", "text": note}]}]
    return [*earlier, last | {"content": f"{content}\n\n{note}"}]


def _only_final(tools: Toolbox) -> Toolbox:
    return Toolbox([tools.final] if tools.final else [])
