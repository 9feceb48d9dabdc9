"""`AgentContext`: the information about a run that tools and hooks receive."""

import enum
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Protocol

from pydantic import Field

from sgr_core._text import Json
from sgr_core.events import Data, Fact, RunStarted, Source


class _States(frozenset[str]):
    @property
    def value(self) -> "_States":
        """Programs written for sgr-agent-core read `FINISH_STATES.value`."""
        return self


class AgentStatesEnum(enum.StrEnum):
    INITED = "inited"
    RESEARCHING = "researching"
    WAITING_FOR_CLARIFICATION = "waiting_for_clarification"
    COMPLETED = "completed"
    ERROR = "error"
    FAILED = "failed"
    CANCELLED = "cancelled"
    FINISH_STATES = enum.nonmember(_States({COMPLETED, ERROR, FAILED, CANCELLED}))


class SearchResult(Data):
    query: str
    answer: str | None = None
    citations: list[Source] = []
    timestamp: datetime = Field(default_factory=datetime.now)


@dataclass
class Shared:
    """The part of the context that all calls of a run share. Changes to it are recorded with results."""

    sources: dict[str, Source] = field(default_factory=dict)
    searches: list[SearchResult] = field(default_factory=list)
    searches_used: int = 0
    custom_context: Any = None
    # An instance of a subclass, whose class and own fields each call's context gets.
    template: "AgentContext | None" = None


class FactStore(Protocol):
    """Where the facts about owners are kept."""

    async def of(self, resource_id: str) -> list[Fact]: ...

    async def add(self, resource_id: str, text: str) -> None: ...

    async def remove(self, resource_id: str, text: str) -> bool: ...


def _ignore(text: str) -> None:
    """Stand in for a callback that only a tool call has."""


def _shared_property(name: str) -> Any:
    return property(
        lambda self: getattr(self.shared, name), lambda self, value: setattr(self.shared, name, value)
    )


@dataclass(slots=True)  # setting an unknown attribute raises, because it would not be stored
class AgentContext:
    """Given to tools, guards, processors and scorers. `context["org"]` reads the run's `context` option.

    Setting `state` and `execution_result` is the legacy alternative to returning `Finish` or `Question`.
    """

    run_id: str = ""
    values: Json = field(default_factory=dict)
    thread_id: str | None = None
    resource_id: str | None = None
    iteration: int = 0
    idempotency_key: str = ""  # the same for every attempt at one call, and for no other call
    clarifications_used: int = 0
    current_step_reasoning: Any = None
    state: AgentStatesEnum = AgentStatesEnum.RESEARCHING
    execution_result: Any = None
    shared: Shared = field(default_factory=Shared, repr=False)
    tool_id: str = ""  # the stable id of the tool that is being called
    # When a tool is called again after it returned a `Question` with a state: the reply, and that state.
    answer: str | None = None
    question_state: Any = None
    # Shows a line of text to those who are watching the run.
    report_progress: Callable[[str], None] = field(default=_ignore, repr=False)
    # Masks a value in everything that the run stores from now on.
    add_secret: Callable[[str], None] = field(default=_ignore, repr=False)
    fact_store: FactStore | None = field(default=None, repr=False)  # for the built-in tools

    prompt: str = field(default="", repr=False)  # the text of the last user message that the run started with

    sources = _shared_property("sources")
    searches = _shared_property("searches")
    searches_used = _shared_property("searches_used")
    custom_context = _shared_property("custom_context")

    def __getitem__(self, key: str) -> Any:
        return self.values[key]

    def __contains__(self, key: str) -> bool:
        return key in self.values

    def get(self, key: str, default: Any = None) -> Any:
        """Return the value under `key` in the run's `context` option, or else `default`."""
        return self.values.get(key, default)

    def add_source(self, url: str, **details: Any) -> Source:
        """Record `url` as a source to cite, with `details` such as `title`. A known URL keeps its number."""
        known = self.sources.get(url) or Source(number=len(self.sources) + 1, url=url)
        self.sources[url] = source = known.model_copy(update=details)
        return source

    def agent_state(self) -> Json:
        """Return the counters and state as a dict, as sgr-agent-core's context does."""
        own = ("state", "iteration", "clarifications_used", "current_step_reasoning", "execution_result")
        return {name: getattr(self, name) for name in (*own, "searches_used", "custom_context")}


def context_of(started: RunStarted, template: AgentContext | None = None) -> AgentContext:
    """Make a context for a run. With a `template`, it is of that subclass and shares that object's own fields."""
    context = object.__new__(AgentContext if template is None else type(template))
    AgentContext.__init__(context, started.run_id, started.context, started.thread_id, started.resource_id)
    if template is not None:
        context.__dict__ = template.__dict__  # type: ignore[misc]
    return context
