"""A run as an OpenAI chat completion stream: the answer in `content`, the steps in `reasoning_content`."""

from collections.abc import Iterable, Iterator

from pydantic_core import to_json

from sgr_core import events as ev
from sgr_core.streaming.base import BaseStreamingGenerator
from sgr_core.streaming.lines import lines, pending_text
from sgr_core.text import Json

DONE = "data: [DONE]\n\n"
_SHOWN = {"call", "step", "result", "error", "refused", "unknown", "reject", "retry", "switch"}


def waiting_text(pending: list[ev.Pending]) -> str:
    """What a chat shows when the run waits."""
    hint = "\n\nReply yes or no." if any(item.kind != "clarification" for item in pending) else ""
    return "\n\n".join(map(pending_text, pending)) + hint


def usage_json(usage: ev.Usage) -> Json:
    counts = usage.model_dump(include={"prompt_tokens", "completion_tokens", "total_tokens"})
    return counts | {"prompt_tokens_details": {"cached_tokens": usage.cached_tokens}}


def error_json(message: str, run_id: str) -> Json:
    return {
        "error": {
            "message": f"run {run_id}: {message}",
            "type": "run_failed",
            "code": "run_failed",
            "run_id": run_id,
        }
    }


class OpenAIStreamingGenerator(BaseStreamingGenerator):
    """The agent's own calls never appear as `tool_calls`: a client would run them."""

    name = "openai"
    model = ""  # by default the agent's name
    usage_apart = False  # in a last chunk with no choices, as `stream_options.include_usage` asks

    _run_id = ""
    _created = 0
    _sent = ""  # of the answer
    _thinking = False  # this reply's reasoning has come as deltas
    _over = False

    def render(self, event: ev.Event) -> Iterable[str]:
        if not self._run_id:
            self._run_id, self._created = event.run_id, int(event.at)
            self.model = self.model or getattr(event, "name", "")
            yield self.chunk({"role": "assistant", "content": ""})
        is_own = event.run_id == self._run_id
        if self._over:
            return
        if isinstance(event, ev.Delta):
            yield from self._delta(event) if is_own else ()
        elif is_own and isinstance(event, ev.Halt):
            yield from self._end(event)
        elif self._sent and is_own and _voids_deltas(event):
            yield from self._fail("the model broke off in the middle of its answer; the run itself goes on")
        elif not self._sent:
            yield from self._reasoning(event, is_own)
            yield from self.steps(event)

    def steps(self, event: ev.Event) -> Iterator[str]:
        if told := "".join(f"{kind}: {text}\n" for kind, text in lines(event) if kind in _SHOWN):
            yield self.chunk({"reasoning_content": told})

    def _reasoning(self, event: ev.Event, is_own: bool) -> Iterator[str]:
        if isinstance(event, ev.ModelReplied):
            streamed, self._thinking = self._thinking and is_own, self._thinking and not is_own
            if streamed or event.thought:
                yield self.chunk({"reasoning_content": "\n" if streamed else f"{event.thought}\n"})

    def _delta(self, delta: ev.Delta) -> Iterator[str]:
        if delta.kind == "reasoning" and not self._sent:
            self._thinking = True
            yield self.chunk({"reasoning_content": delta.text})
        elif delta.kind == "answer" and delta.offset == len(
            self._sent
        ):  # after a gap, the rest comes at the end
            self._sent += delta.text
            yield self.chunk({"content": delta.text})

    def _end(self, event: ev.Event) -> Iterator[str]:
        if isinstance(event, ev.RunCompleted) and event.answer.startswith(self._sent):
            rest = event.answer[len(self._sent) :]
        elif isinstance(event, ev.RunWaiting):
            rest = "\n\n" * bool(self._sent) + waiting_text(event.pending)
        else:
            why = (
                "the answer changed after it began"
                if isinstance(event, ev.RunCompleted)
                else "it was cancelled"
            )
            yield from self._fail(getattr(event, "error", why))
            return
        self._over, usage = True, usage_json(event.usage)
        if rest:
            yield self.chunk({"content": rest})
        yield self.chunk({}, "stop") if self.usage_apart else self.chunk({}, "stop", usage=usage)
        if self.usage_apart:
            yield self.chunk({}, choices=[], usage=usage)
        yield DONE

    def _fail(self, message: str) -> Iterator[str]:
        self._over = True
        yield f"data: {to_json(error_json(message, self._run_id)).decode()}\n\n"
        yield DONE

    def chunk(self, delta: Json, finish_reason: str | None = None, **more: object) -> str:
        choices = [{"index": 0, "delta": delta, "finish_reason": finish_reason}]
        head = {
            "id": self._run_id,
            "object": "chat.completion.chunk",
            "created": self._created,
            "model": self.model,
        }
        return f"data: {to_json(head | {'choices': choices} | more).decode()}\n\n"


def _voids_deltas(event: ev.Event) -> bool:
    if isinstance(event, ev.ToolFinished):
        return event.outcome != "ok"
    return isinstance(event, ev.ModelRetried | ev.ModelSwitched) or bool(getattr(event, "problem", None))
