"""Builds spans from a run's events, following OpenTelemetry's GenAI conventions.

A span is made when its last event is committed, and its id is derived from a position in the run.
So nothing is held in memory, and a run that another process resumes stays in one trace.
"""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlsplit

from sgr_core import events as ev
from sgr_core._text import Json, text_of
from sgr_core.config.providers import PROVIDERS, prefix_of
from sgr_core.config.sections.llm import LOCAL, OPENAI_URL
from sgr_core.figures import call_start, usage_of
from sgr_core.state import State

Key = tuple[str, int | str]  # a run's id, and the position of an event or the id of a call
_PROVIDERS = {
    "openai.azure.com": "azure.ai.openai",
    "anthropic.com": "anthropic",
    "deepseek.com": "deepseek",
    "generativelanguage.googleapis.com": "gcp.gemini",
    "groq.com": "groq",
    "mistral.ai": "mistral_ai",
    "x.ai": "x_ai",
}


@dataclass
class Span:
    name: str
    key: Key
    parent: Key | None
    start: float
    end: float
    attributes: Json
    content: Json = field(default_factory=dict)  # attributes that hold what people, models or tools wrote
    error: tuple[str, str] | None = None  # its type, and its text, which is content too
    is_client: bool = False


def spans_ending_at(events: Sequence[ev.Event], seq: int) -> Iterator[Span]:
    """Yield the spans that the event at position `seq` of `events` completes."""
    event, run = events[seq - 1], _RunSoFar(events, seq)
    match event:
        case ev.ModelReplied() | ev.ModelRetried() | ev.ModelSwitched():
            yield _chat_span(run, event)
        case ev.Compacted() if event.usage:
            yield _summary_span(run, event)
        case ev.ToolFinished():
            yield _tool_span(run, event.call_id, event)
        case ev.RunResumed() if not isinstance(events[seq - 2], ev.RunStopped):
            yield _segment_span(_RunSoFar(events, seq - 1))  # the process died before it could end this span
        case ev.RunStopped():
            if isinstance(event, ev.RunFailed) and event.last_call:
                yield _chat_span(run, event)
            was_aborted = not isinstance(event, ev.RunCompleted | ev.RunWaiting)
            if was_aborted and (state := State.of(events[:seq])).over:
                yield from (_tool_span(run, call_id, event) for call_id in sorted(state.in_flight))
            yield _segment_span(run)


class _RunSoFar:
    """A run's events up to and including the one at position `seq`."""

    def __init__(self, events: Sequence[ev.Event], seq: int) -> None:
        self.events, self.last, self.started = events, events[seq - 1], State.of(events[:1]).started

    def latest(self, *types: str, before: int | None = None) -> Iterator[Any]:
        positions = range((before or self.last.seq) - 2, -1, -1)
        return (self.events[at] for at in positions if self.events[at].type in types)

    def segment_key(self, seq: int) -> Key:
        """Return the key of the span for the run segment that contains the event at `seq`."""
        return self.started.run_id, next(self.latest("run_started", "run_resumed", before=seq)).seq

    @property
    def current(self) -> ev.RunStarted:
        """The first event, with the name and definition of the agent that has the run by now."""
        handoff = next(self.latest("handed_off"), None) if self.started.team else None
        return ev.as_agent(self.started, handoff.agent if handoff else None)

    def attributes(self, operation: str) -> Json:
        started = self.started if operation.startswith("invoke_") else self.current
        return {
            "gen_ai.operation.name": operation,
            f"gen_ai.{started.kind}.name": started.name,
            "gen_ai.conversation.id": started.thread_id,
            "session.id": started.thread_id,
            "user.id": started.resource_id,
            "sgr.run.id": started.run_id,
        }

    def model_attributes(self) -> Json:
        """Return the name, provider and server of the model in use, which may be a fallback."""
        models = list(_models(self.current.definition.get("llm", {}) | self.started.options.get("llm", {})))
        switch = next(self.latest("model_switched", "handed_off"), None)
        if not isinstance(switch, ev.ModelSwitched):
            return _model_attributes(*models[0])
        model, base_url = models[switch.index] if switch.index < len(models) else (switch.model, None)
        return _model_attributes(model, base_url) | {"gen_ai.request.model": switch.model}


def _models(llm: Json) -> Iterator[tuple[Any, Any]]:
    """Yield the name and `base_url` of each model of a stored `llm` section, in the order of falling back."""
    fallbacks: list[Json | str] = llm.get("fallbacks", [])
    for fallback in (llm, *fallbacks):
        block = llm | (fallback if isinstance(fallback, dict) else {"model": fallback})
        names = block.get("model")
        for name in names if isinstance(names, list) else [names]:
            yield name, block.get("base_url")


def _model_attributes(model: Any, url: Any) -> Json:
    provider, prefix = "openai", prefix_of(model)
    if str(model).startswith(LOCAL):
        provider, url = "llama.cpp", None
    elif prefix and url in (None, OPENAI_URL):
        model, url = model.partition(":")[2], PROVIDERS[prefix].url
        if prefix == "ollama":  # its address comes from a variable, which is not stored
            provider, url = "ollama", None
    address = urlsplit(url if isinstance(url, str) else "")
    for host, name in _PROVIDERS.items():
        if f".{address.hostname}".endswith(f".{host}"):
            provider = name
    return {
        "gen_ai.provider.name": provider,
        "gen_ai.request.model": model,
        "server.address": address.hostname,
        "server.port": address.port or {"http": 80, "https": 443}.get(address.scheme),
    }


def _segment_span(run: _RunSoFar) -> Span:
    """Build the span from a start or resume to the next stop. Later segments are children of the run's first."""
    started, last = run.started, run.last
    was_waiting = isinstance(last, ev.RunCancelled) and isinstance(run.events[last.seq - 2], ev.RunStopped)
    is_single_event = was_waiting or isinstance(last, ev.RunStarted | ev.RunResumed)
    first = last.seq if is_single_event else int(run.segment_key(last.seq)[1])
    parent_id, _, call_id = started.run_id.rpartition(ev.CHILD_MARK)
    parent: Key | None = None
    if parent_id:
        parent = parent_id, call_id
    elif first > 1:
        parent = started.run_id, 1
    status = ev.status_after(last) if isinstance(last, ev.RunStopped) else "interrupted"
    attributes = run.attributes(f"invoke_{started.kind}") | {"sgr.run.status": status}
    if started.kind == "agent":
        attributes["gen_ai.provider.name"] = run.model_attributes()["gen_ai.provider.name"]
    span = Span(
        f"invoke_{started.kind} {started.name}",
        (started.run_id, first),
        parent,
        run.events[first - 1].at,
        last.at,
        attributes,
        {"gen_ai.input.messages": _input_messages(started)},
    )
    if isinstance(last, ev.RunCompleted):
        attributes |= {f"sgr.score.{name}": score for name, score in last.scores.items()}
        span.content["gen_ai.output.messages"] = [
            _message("assistant", last.answer) | {"finish_reason": "stop"}
        ]
    elif isinstance(last, ev.RunFailed):
        limit = re.search(r"execution\.(max_[a-z_]+)", last.error[:60])
        span.error = limit[1] if limit else "failed", last.error
    elif status == "interrupted":
        span.error = status, ""
    return span


def _chat_span(
    run: _RunSoFar, event: ev.ModelReplied | ev.ModelRetried | ev.ModelSwitched | ev.RunFailed
) -> Span:
    attributes, before = run.attributes("chat") | run.model_attributes(), run.events[event.seq - 2]
    attributes |= _usage_attributes(usage_of(event))
    start = call_start(before, event)
    key, name = (event.run_id, event.seq), f"chat {attributes['gen_ai.request.model']}"
    span = Span(name, key, run.segment_key(event.seq), start, event.at, attributes, is_client=True)
    if not isinstance(event, ev.ModelReplied):
        span.error = "model_error", event.error if isinstance(event, ev.RunFailed) else event.reason
        return span
    finish = "tool_call" if event.calls else "stop"
    attributes |= {
        "gen_ai.response.model": event.model,
        "gen_ai.response.id": event.response.get("id"),
        "gen_ai.response.finish_reasons": [event.response.get("finish_reason", finish)],
        **{f"gen_ai.request.{key}": value for key, value in event.response.get("settings", {}).items()},
        "sgr.step": event.step,
    }
    texts = {"reasoning": event.thought, "text": event.text}
    parts = [{"type": kind, "content": text} for kind, text in texts.items() if text]
    calls = [{"type": "tool_call", "id": c.id, "name": c.tool, "arguments": c.arguments} for c in event.calls]
    span.content = {
        "gen_ai.input.messages": _new_messages(run),
        "gen_ai.output.messages": [{"role": "assistant", "parts": [*parts, *calls], "finish_reason": finish}],
    }
    if isinstance(prompt := run.current.definition.get("prompts", {}).get("system_prompt_str"), str):
        span.content["gen_ai.system_instructions"] = _message("system", prompt)["parts"]
    span.error = ("unusable_reply", event.problem) if event.problem else None
    return span


def _summary_span(run: _RunSoFar, event: ev.Compacted) -> Span:
    """Build the span of the model call that a compaction made or followed."""
    attributes = run.attributes("chat") | run.model_attributes() | _usage_attributes(event.usage)
    name, start = f"chat {attributes['gen_ai.request.model']}", call_start(run.events[event.seq - 2], event)
    key = event.run_id, event.seq
    return Span(name, key, run.segment_key(event.seq), start, event.at, attributes, is_client=True)


def _usage_attributes(usage: ev.Usage | None) -> Json:
    if not usage:
        return {}
    return {
        "gen_ai.usage.input_tokens": usage.prompt_tokens,
        "gen_ai.usage.output_tokens": usage.completion_tokens,
        "gen_ai.usage.cache_read.input_tokens": usage.cached_tokens or None,
        "gen_ai.usage.cache_creation.input_tokens": usage.cache_write_tokens or None,
        "sgr.usage.cost": usage.known_cost or None,
        "sgr.usage.estimated": usage.estimated or None,
    }


def _new_messages(run: _RunSoFar) -> list[Json]:
    """Return the messages since the model's last reply. Whole prompts would make a trace grow quadratically."""
    results: list[Json] = []
    for event in run.latest("tool_finished", "model_replied"):
        if isinstance(event, ev.ModelReplied):
            return results[::-1] or [_message("user", event.problem or "")]
        part = {"type": "tool_call_response", "id": event.call_id, "response": event.content}
        results.append({"role": "tool", "parts": [part]})
    history = [_message(message["role"], text_of(message.get("content"))) for message in run.started.history]
    return history + _input_messages(run.started)


def _tool_span(run: _RunSoFar, call_id: str, end: ev.Event) -> Span:
    """Build the span of a call's last attempt. `end` is its result, or the event that ended the run first."""
    run_id, arguments, start = end.run_id, None, end
    for event in run.latest("tool_started", "model_replied"):
        if isinstance(event, ev.ModelReplied):
            arguments = next((call.arguments for call in event.calls if call.id == call_id), None)
            break
        if event.call_id == call_id and start is end:
            start, arguments = event, event.arguments
            if run.started.kind == "workflow":
                break
    name = getattr(start, "tool", "")
    attributes = run.attributes("execute_tool") | {
        "gen_ai.tool.name": name,
        "gen_ai.tool.call.id": call_id,
        "gen_ai.tool.type": "function",
    }
    # A child's spans name the call as their parent. A workflow's step that is tried again needs another id.
    is_parent = getattr(start, "child_id", None) and all(
        e.call_id != call_id for e in run.latest("tool_finished")
    )
    key = run_id, call_id if is_parent else f"{call_id}/{end.seq}"
    span = Span(f"execute_tool {name}", key, run.segment_key(start.seq), start.at, end.at, attributes)
    span.content["gen_ai.tool.call.arguments"] = arguments
    if not isinstance(end, ev.ToolFinished):
        span.error = "interrupted", ""
    elif end.outcome != "ok":
        span.error = f"tool_{end.outcome}", end.content
    else:
        span.content["gen_ai.tool.call.result"] = end.content
    return span


def _input_messages(started: ev.RunStarted) -> list[Json]:
    if started.kind == "workflow":
        return [_message("user", as_text(started.input))]
    return [_message(message["role"], text_of(message.get("content"))) for message in started.messages]


def _message(role: str, text: str) -> Json:
    return {"role": role, "parts": [{"type": "text", "content": text}]}


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
