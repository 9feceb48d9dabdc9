"""Loads the earlier messages of a thread for a new run, and saves a completed run's, in the journal or elsewhere."""

from collections.abc import Sequence
from typing import Any, Protocol

from sgr_core import events as ev
from sgr_core._concurrency import invoke
from sgr_core._text import Json
from sgr_core.config.sections.agent import MemoryConfig
from sgr_core.errors import Conflict, NotFound, SgrError, describe
from sgr_core.hooks import contained
from sgr_core.journal import Journal
from sgr_core.journal.exchanges import MIN_RESULT_CHARS, exchange, recent_results


class Memory(Protocol):
    """A store of threads. Its methods may also be sync. A thread is identified by both ids together.

    It may also have `delete(thread_id, resource_id, run_id)`, which `Runtime.delete` calls,
    and `forget(resource_id)`, which `Runtime.forget` calls.
    """

    async def load(self, thread_id: str, resource_id: str | None, limit: int) -> list[Json]:
        """Return the thread's latest `limit` chat messages, oldest first. A resume does not ask again."""

    async def save(self, thread_id: str, resource_id: str | None, run_id: str, messages: list[Json]) -> None:
        """Add a completed run's messages. After a crash, this can be called again with the same `run_id`."""


async def load_history(store: Memory | Journal, started: ev.RunStarted, settings: MemoryConfig) -> None:
    """Fill in the `history` of a new run's first event."""
    if not (started.thread_id and settings.window):
        return
    if isinstance(store, Journal):
        history = await _from_journal(store, started.thread_id, started.resource_id, settings)
    else:
        loaded = await call_memory(store, "load", started.thread_id, started.resource_id, settings.window)
        history = [("", message) for message in loaded]
        if not all(isinstance(message, dict) for _, message in history):
            raise SgrError(f"{type(store).__name__}.load should return chat messages, each a dict")
    _set_history(started, history, settings.window)


def inherit_history(workflow: ev.RunStarted, step: ev.RunStarted, settings: MemoryConfig) -> None:
    """Give an agent that a workflow runs the messages that the workflow loaded from its thread."""
    if settings.window:
        run_ids = workflow.history_runs or [""] * len(workflow.history)
        _set_history(step, list(zip(run_ids, workflow.history, strict=True)), settings.window)


def continue_from(previous: Sequence[ev.Event], started: ev.RunStarted, settings: MemoryConfig) -> None:
    """Give a new run's first event the conversation of the run with the events `previous`, as its `history`."""
    first, *steps = previous
    assert isinstance(first, ev.RunStarted)
    if first.resource_id != started.resource_id:
        raise NotFound(f"no run {first.run_id!r}")
    if first.kind != "agent" or not isinstance(ended := previous[-1], ev.RunCompleted):
        raise Conflict(f"run {first.run_id} is not a completed run of an agent, so it cannot be continued")
    sources = first.history_runs or [""] * len(first.history)
    latest = exchange(first, steps, ended.answer, recent_results(steps, settings.tool_result_chars))
    history = [*zip(sources, first.history, strict=False), *((first.run_id, message) for message in latest)]
    started.handoff = ended.agent if first.name == started.name else None
    if settings.window:
        _set_history(started, history, settings.window)


def _set_history(started: ev.RunStarted, history: list[tuple[str, Json]], window: int) -> None:
    history = history[-window:]
    while history and history[0][1].get("role") in ("assistant", "tool"):  # the window cut an exchange in two
        history.pop(0)
    started.history = [message for _, message in history]
    started.history_runs = [run_id for run_id, _ in history if run_id]


async def _from_journal(
    journal: Journal, thread_id: str, resource_id: str | None, settings: MemoryConfig
) -> list[tuple[str, Json]]:
    """Return the messages of the thread's latest completed runs, each with its run's id."""
    runs = await journal.exchanges(thread_id, resource_id, (settings.window + 1) // 2)
    may_have_asked = await journal.which_stopped_before([started.run_id for started, _ in runs])
    history: list[tuple[str, Json]] = []
    budget = settings.tool_result_chars
    for started, ended in reversed(runs):
        assert isinstance(started, ev.RunStarted) and isinstance(ended, ev.RunCompleted)
        if len(history) >= settings.window:
            break
        steps: list[ev.Event] = []
        wants_results = budget >= MIN_RESULT_CHARS and ended.usage.model_calls != 1
        if wants_results or started.run_id in may_have_asked:
            try:
                steps = await journal.read(started.run_id, after=1)
            except NotFound:  # it has just been deleted
                continue
        results = recent_results(steps, budget) if started.kind == "agent" else {}
        budget -= sum(map(len, results.values()))
        history[:0] = [
            (started.run_id, message) for message in exchange(started, steps, ended.answer, results)
        ]
    return history


async def handed_to(journal: Journal, started: ev.RunStarted) -> str | None:
    """Return the agent that the thread's latest run was handed to, if that run started as the new one does."""
    if started.thread_id:
        for first, last in await journal.exchanges(started.thread_id, started.resource_id, 1):
            if isinstance(first, ev.RunStarted) and isinstance(last, ev.RunCompleted):
                return last.agent if first.name == started.name else None
    return None


async def save_history(store: Memory | Journal, events: Sequence[ev.Event], answer: str) -> None:
    """Give a custom store the messages of a run that is about to complete. The journal has them already."""
    started, *steps = events
    assert isinstance(started, ev.RunStarted)
    if not isinstance(store, Journal):
        messages = exchange(started, steps, answer)
        await call_memory(store, "save", started.thread_id, started.resource_id, started.run_id, messages)


async def call_memory(memory: Memory, method: str, *args: Any) -> Any:
    """Call a custom store's method, and turn whatever it raises into an `SgrError`."""
    try:
        return await contained(invoke(getattr(memory, method), *args))
    except SgrError:
        raise
    except Exception as error:
        raise SgrError(f"{type(memory).__name__}.{method} failed: {describe(error)}") from error
