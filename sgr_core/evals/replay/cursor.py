"""One run's events, in the order in which the loop will want them again."""

import re
from collections import Counter, defaultdict, deque
from collections.abc import Iterable
from typing import Any

from sgr_core import events as ev
from sgr_core.builder.specs import step_values
from sgr_core.config.tree import Node
from sgr_core.evals.replay.explain import limit_in
from sgr_core.state import State
from sgr_core.tools import paging

_CUT = re.compile(r"\n\[(\d{1,8}) more characters were cut\]\Z")
ForCall = ev.ToolStarted | ev.ToolAsked | ev.ToolFinished
ForModel = (
    ev.FactsRecalled | ev.ToolsOffered | ev.ModelSwitched | ev.Compacted | ev.ModelReplied | ev.RunFailed
)


class Cursor:
    """Queues of the events that are yet to be replayed. Parallel calls finish in any order, so each has its own."""

    def __init__(self, events: list[ev.Event]) -> None:
        self.events, self.end = events, State.of(events[:1])
        self.started = started = self.end.started
        self.seconds: dict[int, float] = {}  # by position: the working time until then
        self.began: dict[str, float] = {}  # by call id: the same at its last start
        for event in events[1:]:
            self.end.apply(event)
            self.seconds[event.seq] = self.end.seconds
            if isinstance(event, ev.ToolStarted):
                self.began[event.call_id] = self.end.seconds
        # A fork's copied steps were made by another run, on another definition.
        self.given = [e for e in events if e is started or ev.is_copied(started, e)]
        rest = events[len(self.given) :]
        self.model: deque[ForModel] = deque(event for event in rest if isinstance(event, ForModel))
        self.calls: dict[str, deque[ForCall]] = defaultdict(deque)
        self.earlier_tries = Counter[str]()
        for event in rest:
            if isinstance(event, ForCall):
                self.calls[event.call_id].append(event)
            if isinstance(event, ev.ToolFinished) and event is not self.end.results.get(event.call_id):
                # A workflow's step failed, and a resume tried it again. Only the last try is played.
                tried = self.calls.pop(event.call_id)
                self.earlier_tries[event.call_id] += sum(isinstance(e, ev.ToolStarted) for e in tried)

    @property
    def failure(self) -> ev.RunFailed | None:
        return self.end.last if isinstance(self.end.last, ev.RunFailed) else None

    @property
    def was_interrupted(self) -> bool:
        """Whether something other than its definition stopped the run, so that it may end anywhere."""
        if not (failure := self.failure):
            return self.end.status in ("running", "cancelled")
        if self.failed_beside_other_items:
            return True
        is_outage = self.started.kind == "agent" and not (
            failure.final or failure.error.startswith("the guard")
        )
        return limit_in(failure.error) == "max_seconds" or (is_outage and not limit_in(failure.error))

    @property
    def failed_beside_other_items(self) -> bool:
        """Whether a `foreach` with a `concurrency` failed. Which items had started by then depends on timing."""
        if not self.failure:
            return False
        limits = step_values(Node.of(self.started.definition).get("workflow"), "concurrency")
        in_a_loop = all("." in step for step in self.failure.steps)
        return in_a_loop and any(limit.value != 1 for limit in limits)

    def next_for(self, call_id: str) -> ForCall | None:
        return next(iter(self.calls.get(call_id, ())), None)

    def first_calls(self) -> dict[str, int]:
        """Return the step that first called each tool."""
        return {call.tool: turn.step for turn in reversed(self.end.turns) for call in turn.calls}


def uncut(result: ev.ToolReturned, limits: Iterable[Any]) -> str:
    """Pad a truncated result to its original length, so that the current limit can be applied to it."""
    if isinstance(result, ev.ToolFinished) and result.omitted:
        return paging.uncut(result)
    content = result.content  # a question, or a result of an older run, has lost its end
    cut = _CUT.search(content[-60:])
    kept = len(content) - len(cut[0]) if cut else None
    return content[:kept] + " " * int(cut[1]) if cut and kept in limits else content
