"""What the stream formats for chat clients share. A turn is the part of a run that one request is shown."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property

from sgr_core import events as ev
from sgr_core._text import Json, is_final_answer
from sgr_core.streaming.base import BaseStreamingGenerator
from sgr_core.streaming.pending import client_calls, public_id

ANSWER_TOOL = "x-answer-tool"  # in a request's output schema: the client's tool whose arguments the answer is


@dataclass
class Turn:
    """What a stream needs to know about its request, and about the run's earlier turns."""

    model: str = ""  # by default the agent's name
    usage_apart: bool = False  # send usage in a last chunk of its own, for `stream_options.include_usage`
    may_approve: bool = True
    spent: ev.Usage = field(default_factory=ev.Usage)  # the usage that earlier turns reported
    sources: dict[str, ev.Source] = field(default_factory=dict)
    # The arguments of unfinished calls, by run id and call id.
    arguments: dict[tuple[str, str], Json] = field(default_factory=dict)
    started_calls: set[tuple[str, str]] = field(default_factory=set)  # those of them that have been started
    parallel_calls: bool = True  # whether the client takes several tool calls in one reply
    answer_tool: str | None = None

    def learn(self, started: ev.RunStarted) -> None:
        """Take what the run's first event says about the request."""
        self.model = self.model or started.name
        self.answer_tool = json.loads(started.options.get("request_output", "{}")).get(ANSWER_TOOL)

    def tool_calls(self, stopped: ev.Event) -> list[Json]:
        """Return the `id`, `name` and `arguments` of each call that the client is to make after `stopped`."""
        if isinstance(stopped, ev.RunCompleted) and self.answer_tool:
            call_id = public_id("answer", stopped.run_id)
            return [{"id": call_id, "name": self.answer_tool, "arguments": stopped.answer}]
        calls = [
            {
                "id": public_id(item.id, stopped.run_id),
                "name": item.tool,
                "arguments": json.dumps(item.arguments, ensure_ascii=False),
            }
            for item in (client_calls(stopped) if isinstance(stopped, ev.RunWaiting) else ())
        ]
        return calls if self.parallel_calls else calls[:1]

    def tokens(self, total: ev.Usage) -> dict[str, int]:
        """Return the token counts of this turn, given the run's `total`."""
        names = ("prompt_tokens", "completion_tokens", "total_tokens", "cached_tokens", "cache_write_tokens")
        return {name: max(0, getattr(total, name) - getattr(self.spent, name)) for name in names}

    def usage(self, total: ev.Usage) -> Json:
        counts = self.tokens(total)
        del counts["cache_write_tokens"]
        details = {"cached_tokens": counts.pop("cached_tokens")}
        return counts | {"prompt_tokens_details": details}

    def citations(self, answer: str) -> Json:
        """Return the run's sources as annotations, each with the place where `answer` first cites it."""
        found = []
        for source in sorted(self.sources.values(), key=lambda source: source.number):
            start = answer.find(mark := f"[{source.number}]")
            span = {"start_index": max(start, 0), "end_index": start + len(mark) if start >= 0 else 0}
            cited = {"url": source.url, "title": source.title or source.url, **span}
            found.append({"type": "url_citation", "url_citation": cited})
        return {"annotations": found} if found else {}


def error_json(event: ev.Event, why: str | None = None) -> Json:
    """Return the error object for a run or stream that ended without an answer. `why` overrides the reason."""
    why = why or getattr(event, "error", "it was cancelled")
    code = "run_cancelled" if isinstance(event, ev.RunCancelled) else "run_failed"
    return {"message": f"run {event.run_id}: {why}", "type": code, "code": code, "run_id": event.run_id}


class TurnGenerator(BaseStreamingGenerator, register=False):
    """Sends the answer exactly once, whichever deltas are missed. A subclass gives each piece its format."""

    is_over = False  # the last piece was sent, which can happen before the run stops

    _run_id = ""
    _created = 0
    _sent = ""  # the part of the answer that was streamed so far
    _replied = False  # the model reply that `_sent` came from is complete
    _thinking = False  # the current reply's reasoning was streamed as deltas

    @cached_property
    def turn(self) -> Turn:
        return Turn()

    @cached_property
    def _client_calls(self) -> set[tuple[str, str]]:
        return set()

    def opening(self) -> Iterable[str]:
        return ()

    def answer(self, text: str) -> Iterable[str]:
        """Render the next piece of the answer."""
        return ()

    def reasoning(self, text: str) -> Iterable[str]:
        """Render the next piece of the model's reasoning."""
        return ()

    def steps(self, event: ev.Event) -> Iterable[str]:
        """Render an event of the run or of a child, from before the answer."""
        return ()

    def closing(self, event: ev.RunCompleted | ev.RunWaiting, rest: str) -> Iterable[str]:
        """Render the end of the turn. `rest` is the part of the answer that has not been sent."""
        return ()

    def failure(self, event: ev.Event, error: Json) -> Iterable[str]:
        """Render the end of a stream that has no answer."""
        return ()

    def is_shown(self, event: ev.ToolStarted | ev.ToolFinished) -> bool:
        """Tell whether a call is a step to show. The answer is none, and a client knows its own calls."""
        return not is_final_answer(event.tool) and (event.run_id, event.call_id) not in self._client_calls

    def render(self, event: ev.Event) -> Iterable[str]:
        if not self._run_id:
            self._run_id, self._created = event.run_id, int(event.at)
            if isinstance(event, ev.RunStarted):
                self.turn.learn(event)
            yield from self.opening()
        is_own = event.run_id == self._run_id
        if self.is_over:
            return
        self._note(event, is_own)
        if isinstance(event, ev.Delta):
            yield from self._delta(event) if is_own else ()
        elif is_own and isinstance(event, ev.RunStopped):
            yield from self._end(event)
        elif not self._sent:
            yield from self._thought(event, is_own)
            yield from self.steps(event)
        elif is_own and _invalidates_deltas(event):
            yield from self._fail(
                event, "the model broke off in the middle of its answer; the run itself goes on"
            )
        elif is_own and isinstance(event, ev.ModelReplied):
            self._replied = True

    def _note(self, event: ev.Event, is_own: bool) -> None:
        if isinstance(event, ev.ModelReplied):
            self.turn.arguments.update(((event.run_id, call.id), call.arguments) for call in event.calls)
        elif isinstance(event, ev.ToolStarted):
            if event.arguments is not None:
                self.turn.arguments[event.run_id, event.call_id] = event.arguments
            if event.is_client_call:
                self._client_calls.add((event.run_id, event.call_id))
        elif is_own and isinstance(event, ev.ToolReturned):
            self.turn.sources.update((source.url, source) for source in event.sources)

    def _thought(self, event: ev.Event, is_own: bool) -> Iterator[str]:
        if not isinstance(event, ev.ModelReplied | ev.ModelRetried | ev.ModelSwitched):
            return
        if is_own and self._thinking:
            self._thinking = False
            yield from self.reasoning("\n")
        elif isinstance(event, ev.ModelReplied) and event.thought:
            yield from self.reasoning(f"{event.thought}\n")

    def _delta(self, delta: ev.Delta) -> Iterator[str]:
        if delta.kind == "reasoning" and not self._sent:
            self._thinking = True
            yield from self.reasoning(delta.text)
        elif delta.kind == "answer" and delta.offset == len(self._sent) and not self._replied:
            self._sent += delta.text  # after a gap, the rest comes at the end
            yield from self.answer(delta.text)

    def _end(self, event: ev.RunOutcome) -> Iterator[str]:
        self.is_over = True
        if isinstance(event, ev.RunWaiting):
            yield from self.closing(event, "")
        elif not isinstance(event, ev.RunCompleted):
            yield from self._fail(event)
        elif event.answer.startswith(self._sent):
            yield from self.closing(event, event.answer[len(self._sent) :])
        elif event.answer.strip() == self._sent.strip():
            yield from self.closing(event, "")
        else:
            yield from self._fail(event, "the answer changed after it began; the run has the final one")

    def _fail(self, event: ev.Event, why: str | None = None) -> Iterator[str]:
        self.is_over = True
        yield from self.failure(event, error_json(event, why))


def _invalidates_deltas(event: ev.Event) -> bool:
    if isinstance(event, ev.ToolFinished):
        return event.outcome != "ok" and is_final_answer(event.tool)
    return isinstance(event, ev.ModelRetried | ev.ModelSwitched) or bool(getattr(event, "problem", None))
