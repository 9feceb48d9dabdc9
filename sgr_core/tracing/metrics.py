"""Prometheus metrics of the model calls and tool calls that one process makes."""

from collections.abc import Sequence

from prometheus_client import CollectorRegistry, Counter, Histogram

from sgr_core import events as ev
from sgr_core._text import is_final_answer
from sgr_core.figures import usage_of

_COUNTED = (ev.ModelReplied, ev.ModelRetried, ev.ModelSwitched, ev.Compacted, ev.ToolFinished, ev.RunFailed)
_SECONDS = (0.01, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 20, 30, 60, 120, 300)


class Metrics:
    """Counts stored events. `registry` has the result."""

    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        self._tokens = Counter(
            "sgr_tokens", "Tokens of model calls.", ["agent", "model", "type"], registry=registry
        )
        self._cost = Counter(
            "sgr_cost", "The cost of model calls, where it is known.", ["agent", "model"], registry=registry
        )
        self._model_seconds = Histogram(
            "sgr_model_call_seconds",
            "How long a model took to reply.",
            ["agent", "model"],
            registry=registry,
            buckets=_SECONDS,
        )
        self._tool_seconds = Histogram(
            "sgr_tool_call_seconds",
            "How long a tool call took.",
            ["agent", "tool", "outcome"],
            registry=registry,
            buckets=_SECONDS,
        )

    def observe(self, event: ev.Event, events: Sequence[ev.Event]) -> None:
        """Count an event. `events` are all those of its run."""
        if not isinstance(event, _COUNTED):
            return
        earlier = events[: event.seq - 1]
        agent = _agent_after(earlier)
        if isinstance(event, ev.ModelReplied):
            self._model_seconds.labels(agent, event.model).observe(event.seconds)
            self._count(event.usage, agent, event.model)
        elif isinstance(event, ev.ToolFinished):
            if not is_final_answer(event.tool) and (start := _start_of(event, earlier)):
                self._tool_seconds.labels(agent, event.tool, event.outcome).observe(event.at - start.at)
        elif usage := usage_of(event):
            self._count(usage, agent, "")

    def _count(self, usage: ev.Usage, agent: str, model: str) -> None:
        counts = {
            "input": usage.prompt_tokens,
            "output": usage.completion_tokens,
            "cached": usage.cached_tokens,
        }
        for kind, count in counts.items():
            self._tokens.labels(agent, model, kind).inc(max(count, 0))
        self._cost.labels(agent, model).inc(max(usage.cost, 0))


def _agent_after(events: Sequence[ev.Event]) -> str:
    handoffs = (event.agent for event in reversed(events) if isinstance(event, ev.HandedOff))
    assert isinstance(events[0], ev.RunStarted)
    return next(handoffs, events[0].name)


def _start_of(result: ev.ToolFinished, earlier: Sequence[ev.Event]) -> ev.ToolStarted | None:
    """Find the start of a call that the run executed at one go. A client's tools and a person's time do not count."""
    for event in reversed(earlier):
        if isinstance(event, ev.RunResumed):
            break
        if isinstance(event, ev.ToolStarted) and event.call_id == result.call_id:
            return None if event.is_client_call else event
    return None
