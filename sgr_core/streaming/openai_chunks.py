"""Renders a run as an OpenAI chat completion stream: the answer in `content`, the steps in `reasoning_content`."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property

from pydantic_core import to_json

from sgr_core import events as ev
from sgr_core._text import Json, is_final_answer
from sgr_core.streaming.base import BaseStreamingGenerator
from sgr_core.streaming.pending import waiting_text
from sgr_core.streaming.plain_text import lines

DONE = "data: [DONE]\n\n"
_SHOWN_KINDS = {"call", "step", "result", "error", "refused", "unknown", "reject", "retry", "switch"}


@dataclass
class Turn:
    """What a stream needs to know about its request, and about the run's earlier chat turns."""

    model: str = ""  # by default the agent's name
    usage_apart: bool = False  # send usage in a last chunk of its own, for `stream_options.include_usage`
    may_approve: bool = True
    spent: ev.Usage = field(default_factory=ev.Usage)  # the usage that earlier turns reported
    sources: dict[str, ev.Source] = field(default_factory=dict)

    def usage(self, total: ev.Usage) -> Json:
        names = ("prompt_tokens", "completion_tokens", "total_tokens", "cached_tokens")
        counts = {name: max(0, getattr(total, name) - getattr(self.spent, name)) for name in names}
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


def steps_text(event: ev.Event) -> str:
    return "".join(f"{kind}: {text}\n" for kind, text in lines(event) if kind in _SHOWN_KINDS)


def error_json(event: ev.Event, why: str | None = None) -> Json:
    """Return the error object for a run or stream that ended without an answer. `why` overrides the reason."""
    why = why or getattr(event, "error", "it was cancelled")
    code = "run_cancelled" if isinstance(event, ev.RunCancelled) else "run_failed"
    return {"message": f"run {event.run_id}: {why}", "type": code, "code": code, "run_id": event.run_id}


class OpenAIStreamingGenerator(BaseStreamingGenerator):
    """The default stream format. The agent's calls never appear as `tool_calls`, because a client would run them."""

    name = "openai"
    is_over = False  # [DONE] was sent, which can happen before the run stops

    _run_id = ""
    _created = 0
    _sent = ""  # the part of the answer that was streamed so far
    _replied = False  # the model reply that `_sent` came from is complete
    _thinking = False  # the current reply's reasoning was streamed as deltas

    @cached_property
    def turn(self) -> Turn:
        return Turn()

    def render(self, event: ev.Event) -> Iterable[str]:
        if not self._run_id:
            self._run_id, self._created = event.run_id, int(event.at)
            self.turn.model = self.turn.model or getattr(event, "name", "")
            yield self.chunk({"role": "assistant", "content": ""})
        is_own = event.run_id == self._run_id
        if self.is_over:
            return
        if is_own and isinstance(event, ev.ToolReturned):
            self.turn.sources.update((source.url, source) for source in event.sources)
        if isinstance(event, ev.Delta):
            yield from self._delta(event) if is_own else ()
        elif is_own and isinstance(event, ev.RunStopped):
            yield from self._end(event)
        elif not self._sent:
            yield from self._reasoning(event, is_own)
            yield from self.steps(event)
        elif is_own and _invalidates_deltas(event):
            yield from self._fail(
                event, "the model broke off in the middle of its answer; the run itself goes on"
            )
        elif is_own and isinstance(event, ev.ModelReplied):
            self._replied = True

    def steps(self, event: ev.Event) -> Iterator[str]:
        if text := steps_text(event):
            yield self.chunk({"reasoning_content": text})

    def _reasoning(self, event: ev.Event, is_own: bool) -> Iterator[str]:
        if not isinstance(event, ev.ModelReplied | ev.ModelRetried | ev.ModelSwitched):
            return
        if is_own and self._thinking:
            self._thinking = False
            yield self.chunk({"reasoning_content": "\n"})
        elif isinstance(event, ev.ModelReplied) and event.thought:
            yield self.chunk({"reasoning_content": f"{event.thought}\n"})

    def _delta(self, delta: ev.Delta) -> Iterator[str]:
        if delta.kind == "reasoning" and not self._sent:
            self._thinking = True
            yield self.chunk({"reasoning_content": delta.text})
        elif delta.kind == "answer" and delta.offset == len(self._sent) and not self._replied:
            self._sent += delta.text  # after a gap, the rest comes at the end
            yield self.chunk({"content": delta.text})

    def _end(self, event: ev.RunOutcome) -> Iterator[str]:
        if isinstance(event, ev.RunWaiting):
            separator = "\n\n" if self._sent else ""
            last_delta = {"content": separator + waiting_text(event, self.turn.may_approve)}
        elif not isinstance(event, ev.RunCompleted):
            yield from self._fail(event)
            return
        elif event.answer.startswith(self._sent) or event.answer.strip() == self._sent.strip():
            rest = event.answer[len(self._sent) :] if event.answer.startswith(self._sent) else ""
            last_delta = ({"content": rest} if rest else {}) | self.turn.citations(event.answer)
        else:
            yield from self._fail(event, "the answer changed after it began; the run has the final one")
            return
        self.is_over, usage = True, self.turn.usage(event.usage)
        if last_delta:
            yield self.chunk(last_delta)
        if self.turn.usage_apart:
            yield from (self.chunk({}, "stop"), self.chunk({}, choices=[], usage=usage))
        else:
            yield self.chunk({}, "stop", usage=usage)
        yield DONE

    def _fail(self, event: ev.Event, why: str | None = None) -> Iterator[str]:
        self.is_over = True
        yield f"data: {to_json({'error': error_json(event, why)}).decode()}\n\n"
        yield DONE

    def chunk(self, delta: Json, finish_reason: str | None = None, **more: object) -> str:
        choices = [{"index": 0, "delta": delta, "finish_reason": finish_reason}]
        head = {
            "id": self._run_id,
            "object": "chat.completion.chunk",
            "created": self._created,
            "model": self.turn.model,
        }
        return f"data: {to_json(head | {'choices': choices} | more).decode()}\n\n"


def _invalidates_deltas(event: ev.Event) -> bool:
    if isinstance(event, ev.ToolFinished):
        return event.outcome != "ok" and is_final_answer(event.tool)
    return isinstance(event, ev.ModelRetried | ev.ModelSwitched) or bool(getattr(event, "problem", None))
