"""A run that is being executed, and the services through which it reaches the world."""

import hashlib
import time
from collections.abc import Awaitable, Callable, Iterator
from typing import Protocol

from sgr_core import events as ev
from sgr_core._text import Json
from sgr_core.agents import Strategy
from sgr_core.builder.agent import Runnable
from sgr_core.builder.builder import AgentBuilder
from sgr_core.builder.toolsets import BuiltToolset, Listing
from sgr_core.errors import Stop, Unwind
from sgr_core.loop.read_only_run import ReadOnlyRun
from sgr_core.state import State
from sgr_core.tools.context import AgentContext, FactStore, Shared
from sgr_core.tools.outcomes import Outcome


class GracefulShutdown(Unwind):
    """Unwinds a run between two calls, so that another process can go on with it."""


class Services(Protocol):
    """The runtime's engine does these for real, and a replay answers them from a recording."""

    builder: AgentBuilder
    closed: bool
    runs_code: bool  # whether users' tools are really called

    @property
    def facts(self) -> FactStore | None: ...

    @property
    def owner_id(self) -> str:
        """Identifies this process."""

    def owner_is_gone(self, owner_id: str) -> bool:
        """Tell whether another process is known to have died."""

    async def list_tools(self, run: "Run", toolset: BuiltToolset) -> Listing: ...

    async def hand_off(self, run: "Run", agent: str) -> None:
        """Record a handoff, and make the run ready to go on as that agent."""

    async def call_model(self, run: "Run", strategy: Strategy) -> ev.ModelReplied: ...

    async def call_tool(
        self, run: "Run", call: ev.Call, code: Callable[[], Awaitable[Outcome]]
    ) -> Outcome: ...

    async def run_child(self, parent: "Run", call_id: str, agent: str, task: Json) -> State:
        """Start or continue the child run of a call, until it ends or waits."""

    async def save_history(self, run: "Run", answer: str) -> None:
        """Add a completed run to its thread."""


class Run(ReadOnlyRun):
    """Records events in memory. A subclass stores them, and hands them to readers."""

    wants_deltas = False
    validated_output: object = None  # the typed answer as an instance; events hold only its data

    def __init__(
        self,
        services: Services,
        built: Runnable,
        events: list[ev.Event],
        parent: "Run | None" = None,
        shared: Shared | None = None,
    ) -> None:
        super().__init__(built, events, shared)
        self.services, self.parent = services, parent
        self.children: dict[str, Run] = {}  # by call id, until the call has its result
        self.has_left = False  # whether `leaving` has kept a call from starting
        self.unrecorded: ev.Usage | None = None  # of a model call that has been paid for and has no event yet
        self.is_asking = False  # whether a request was sent to the model since the last event
        self.leaving = False  # set on a root for a graceful shutdown: calls under way finish, and none starts

    @property
    def root(self) -> "Run":
        return self.parent.root if self.parent else self

    def lineage(self) -> Iterator["Run"]:
        """Yield the run, then its parent, and so on up to the root."""
        run: Run | None = self
        while run:
            yield run
            run = run.parent

    def usage(self) -> ev.Usage:
        """Return the usage so far, with that of the children that have not finished."""
        return sum((child.usage() for child in self.children.values()), self.state.usage)

    def doubts(self) -> set[str]:
        """Return the fingerprints of the calls with an unknown outcome, in this run and all below it."""
        ended = self.state.status in ("failed", "cancelled") or (
            self.parent and self.parent.state.status != "running"
        )
        own = self.state.doubts_at_end if ended else self.state.doubts
        return own.union(*(child.doubts() for child in self.children.values()))

    def called(self) -> set[str]:
        """Return the ids of the tools that this run and all below it have called."""
        return self.state.called.union(*(child.called() for child in self.children.values()))

    def key(self, *position: object) -> str:
        """Return an id that depends only on the run and a position in it."""
        return hashlib.sha256(repr((self.id, *position)).encode()).hexdigest()[:32]

    def context(self) -> AgentContext:
        context = super().context()
        context.thread_id = self.root.state.started.thread_id
        context.fact_store = self.services.facts
        return context

    @property
    def stop_reason(self) -> str | None:
        """The reason of a `Stop` in this run or one above it."""
        return next((run.state.stop for run in self.lineage() if run.state.stop), None)

    def check_may_act(self) -> None:
        """Raise unless the run may start a model call or a tool call."""
        if reason := self.stop_reason:
            raise Stop(reason)
        if self.root.leaving:
            self.root.has_left = True
            raise GracefulShutdown

    def record(self, event: ev.Event) -> None:
        """Add an event to the state. It is stored, and readers see it, at the next commit."""
        event.run_id, event.seq, event.at = self.id, len(self.events) + 1, time.time()
        self.events.append(event)
        self.state.apply(event)
        self.unrecorded, self.is_asking = None, False

    async def commit(self) -> None:
        """Return once all that was recorded is on disk."""

    def publish(self, event: ev.Event) -> None:
        """Hand an event to live readers."""
