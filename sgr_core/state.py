"""The state of a run: a fold over its events."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

from pydantic import Field

from sgr_core import events as ev
from sgr_core._text import Json
from sgr_core.events import Call, Event, Pending, Source, Status, Usage
from sgr_core.figures import usage_of, work_between


class RunResult(ev.Data):
    """Where a run stands. `answer` is set only when it completed, and `error` when it failed."""

    run_id: str
    status: Status
    answer: str | None = None
    output: Any = None
    error: str | None = None
    usage: Usage = Field(default_factory=Usage)
    sources: list[Source] = []
    scores: dict[str, float | None] = {}
    pending: list[Pending] = []
    agent: str | None = None  # the one that has the conversation, if the run was handed to it


@dataclass
class State:
    started: ev.RunStarted
    last: Event
    turns: list[ev.ModelReplied] = field(default_factory=list)
    attempts: Counter[str] = field(default_factory=Counter)  # by call id: how often it was started
    starts: dict[str, ev.ToolStarted] = field(default_factory=dict)  # by call id: the latest
    in_flight: set[str] = field(default_factory=set)  # calls that were started and have no result
    results: dict[str, ev.ToolFinished] = field(default_factory=dict)
    unknown: set[str] = field(default_factory=set)  # calls that were given up on while in doubt
    questions: dict[str, str] = field(default_factory=dict)  # by call id: what its tool asked the user
    last_questions: dict[str, tuple[int, ev.ToolAsked]] = field(default_factory=dict)  # with the attempt
    called: set[str] = field(default_factory=set)  # the ids of the tools that it and its children called
    doubts: set[str] = field(default_factory=set)  # the fingerprints of their calls with an unknown outcome
    stop: str | None = None  # the reason of a `Stop`, after which nothing more starts
    restarts: int = 0  # how often it was resumed after an interruption, since it last made progress
    progress_at: float = 0.0  # when that was
    asked: dict[str, Pending] = field(default_factory=dict)
    last_asked: list[Pending] = field(default_factory=list)  # when it last waited
    decisions: dict[str, ev.Decided] = field(default_factory=dict)
    sources: dict[str, Source] = field(default_factory=dict)
    compacted: ev.Compacted = field(default_factory=ev.Compacted)
    usage: Usage = field(default_factory=Usage)  # its own, and that of the children that have finished
    offered: list[Json] | None = None
    instructions: str = ""  # of the toolsets that were offered
    hidden: ev.HiddenTools = field(default_factory=dict)
    agent: str | None = None  # the one that the run was handed to
    handoff_due: str | None = None  # the one that a call of the latest step has named
    facts: list[str] | None = None  # those about the owner that the model is shown
    has_cut_results: bool = False
    model_index: int = 0
    seconds: float = 0.0  # spent working; waiting for a person or a restart does not count
    fresh_from: int = 0  # the turns before this one led to a failure, and the run was resumed

    @classmethod
    def of(cls, events: Iterable[Event]) -> "State":
        first, *rest = events
        assert isinstance(first, ev.RunStarted)
        state = cls(first, first, handoff_due=first.handoff)
        for event in rest:
            state.apply(event)
        return state

    def apply(self, event: Event) -> None:
        self.seconds += work_between(self.last, event)
        if usage := usage_of(event):
            self.usage += usage
        if isinstance(event, ev.RunResumed) and not isinstance(self.last, ev.RunStopped):
            self.restarts += 1
        elif isinstance(event, ev.ModelReplied | ev.ToolStarted | ev.ToolReturned | ev.RunStopped):
            self.restarts, self.progress_at = 0, event.at
        match event:
            case ev.ModelReplied():
                self.turns.append(event)
            case ev.ToolStarted():
                self.attempts[event.call_id] += 1
                self.starts[event.call_id] = event
                self.in_flight.add(event.call_id)
                self.called.add(event.tool_id or event.tool)
            case ev.ToolFinished():
                self.results[event.call_id] = event
                self.has_cut_results |= bool(event.omitted)
                self.in_flight.discard(event.call_id)
                self.sources.update((source.url, source) for source in event.sources)
                if event.outcome == "unknown":
                    self.unknown.add(event.call_id)
                    self.doubts |= self._fingerprints([event.call_id])
                self.called.update(event.called)
                self.doubts.update(event.doubts)
                self.stop = self.stop or event.stop
                self.handoff_due = self.handoff_due or event.handoff
            case ev.HandedOff():
                self.agent = None if event.agent == self.started.name else event.agent
                self.handoff_due, self.model_index = None, 0
            case ev.FactsRecalled():
                self.facts = event.facts
            case ev.ToolAsked():
                self.questions[event.call_id] = event.content
                self.last_questions[event.call_id] = self.attempts[event.call_id], event
                self.in_flight.discard(event.call_id)
                self.sources.update((source.url, source) for source in event.sources)
            case ev.ToolsOffered():
                self.offered, self.instructions = event.tools, event.instructions
                self.hidden = self.hidden if event.hidden is None else event.hidden
            case ev.RunWaiting():
                self.asked.update((item.id, item) for item in event.pending)
                self.last_asked = event.pending
            case ev.Decided():
                self.decisions.setdefault(event.pending_id, event)
            case ev.ModelSwitched():
                self.model_index = event.index
            case ev.Compacted():
                self.compacted = event
            case ev.RunResumed() if isinstance(self.last, ev.RunFailed):
                self._retry(self.last)
        self.last = event

    def _retry(self, failure: ev.RunFailed) -> None:
        """Let a failed run go on: an agent is asked again, a workflow repeats the failed step."""
        if self.ending is None or self.ending.ends_run == "failed":
            self.fresh_from = len(self.turns) - 1 if self.open_calls else len(self.turns)
        if failure.steps:
            self.results = {key: result for key, result in self.results.items() if key not in failure.steps}
            self.questions = {key: text for key, text in self.questions.items() if key not in failure.steps}
            self.usage = sum((result.usage for result in self.results.values() if result.usage), Usage())

    def _fingerprints(self, call_ids: Iterable[str]) -> set[str]:
        return {self.starts[key].fingerprint for key in call_ids if key in self.starts} - {""}

    @property
    def doubts_at_end(self) -> set[str]:
        """`doubts`, with the calls that the run's end has cut off."""
        return self.doubts | self._fingerprints(self.in_flight)

    @property
    def status(self) -> Status:
        return ev.status_after(self.last)

    @property
    def over(self) -> bool:
        """Whether nothing can make the run go on."""
        if isinstance(self.last, ev.RunFailed):
            return self.last.final
        return self.status in ("completed", "cancelled")

    @property
    def pending(self) -> list[Pending]:
        """What a person can decide now."""
        return self.last.pending if isinstance(self.last, ev.RunWaiting) else []

    @property
    def undecided(self) -> list[Pending]:
        """What it has asked and still needs, even while a call beside it is running."""
        items = self.last_asked if self.status in ("running", "waiting") else []
        return [item for item in items if item.id not in self.decisions]

    @property
    def step(self) -> int:
        """The number of the step that the next model call belongs to."""
        if not self.turns:
            return 1
        turn = self.turns[-1]
        return turn.step if turn.prelude else turn.step + 1

    @property
    def open_calls(self) -> list[Call]:
        return [call for turn in self.turns[-1:] for call in turn.calls if call.id not in self.results]

    @property
    def ending(self) -> ev.ToolFinished | None:
        """The result that ends the run. An answer beside a question, or a call that went wrong, does not."""
        if len(self.turns) <= self.fresh_from or self.open_calls:
            return None
        results = [self.results[call.id] for call in self.turns[-1].calls]
        if all(result.outcome == "ok" and result.call_id not in self.questions for result in results):
            return next((result for result in results if result.ends_run), None)
        return None

    def recent_errors(self) -> list[str]:
        """Return what went wrong in each of the turns since the last one that did something, latest first."""
        errors = []
        for turn in islice(reversed(self.turns), len(self.turns) - self.fresh_from):
            results = [self.results[call.id] for call in turn.calls]
            if all(result.outcome == "error" for result in results):
                errors.append(turn.problem or results[0].content)
            elif not turn.prelude:
                break
        return errors

    def result(self) -> RunResult:
        ending = self.last.__dict__ if isinstance(self.last, ev.RunStopped) else {"usage": self.usage}
        fields = {name: value for name, value in ending.items() if name in RunResult.model_fields}
        fields |= {"run_id": self.last.run_id, "status": self.status, "sources": list(self.sources.values())}
        return RunResult.model_validate(fields | {"agent": self.agent})
