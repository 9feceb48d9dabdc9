"""Renders events as short lines of text, for logs, terminals and reasoning panes."""

import json
from collections.abc import Iterator

from sgr_core import events as ev
from sgr_core._text import Json, counted, is_final_answer, one_line


def call_text(tool: str | None, arguments: Json | None) -> str:
    given = ", ".join(
        f"{key}={json.dumps(value, ensure_ascii=False)}" for key, value in (arguments or {}).items()
    )
    return f"{tool}({given})"


def pending_text(item: ev.Pending) -> str:
    """Return the question to show for a pending item. It is never shortened, since a person decides on all of it."""
    if item.question is not None:
        return item.question
    call = _escaped(call_text(item.tool, item.arguments))
    if item.kind == "approval":
        return f"Approve {call}?"
    return f"{call} was interrupted, and may have taken effect."


def with_preview(item: ev.Pending) -> str:
    """Return the question after what the tool says that the call would do, such as a diff."""
    preview = item.preview.removesuffix("\n").split("\n") if item.preview else []
    return "\n".join([*(f"  {_escaped(line.expandtabs())}" for line in preview), pending_text(item)])


def _escaped(text: str) -> str:
    """Make invisible characters visible, so that they can hide nothing from the person who decides."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def lines(event: ev.Event) -> Iterator[tuple[str, str]]:
    """Yield a label and a one-line description for each part of `event` that is worth showing to a person."""
    for kind, text in _describe(event):
        yield kind, one_line(text, 300)


def _describe(event: ev.Event) -> Iterator[tuple[str, str]]:
    match event:
        case ev.RunStarted():
            yield "start", f"{event.name}, run {event.run_id}"
        case ev.RunResumed():
            yield "resume", f"run {event.run_id}"
        case ev.HandedOff():
            yield "handoff", f"to {event.agent}"
        case ev.FactsRecalled() if event.facts:
            yield "recall", "; ".join(event.facts)
        case ev.ModelReplied():
            if event.thought:
                yield "think", event.thought
            if event.problem:
                yield "reject", event.problem
            for call in event.calls:
                if not is_final_answer(call.tool):
                    yield "call", call_text(call.tool, call.arguments)
        case ev.ToolStarted() if event.arguments is not None:
            yield "step", f"{event.call_id}: {call_text(event.tool, event.arguments)}"
        case ev.ToolFinished() if not (event.ends_run and is_final_answer(event.tool)):
            yield "result" if event.outcome == "ok" else event.outcome, f"{event.tool}: {event.content}"
        case ev.ModelRetried():
            yield "retry", f"in {event.delay:.1f} s: {event.reason}"
        case ev.ModelSwitched():
            yield "switch", f"to {event.model}: {event.reason}"
        case ev.Compacted():
            yield "compact", f"{event.shortened} old turns shortened, {event.dropped} of them left out"
        case ev.Decided():
            yield "decide", f"{event.pending_id}: {event.text or ('yes' if event.approved else 'no')}"
        case ev.RunWaiting():
            for item in event.pending:
                yield "wait", f"{item.kind} {item.id}: {pending_text(item)}"
        case ev.RunCompleted():
            cost = f", cost {event.usage.cost_text}" if event.usage.cost else ""
            calls = counted(event.usage.model_calls, "model call")
            yield "done", f"{calls}, {event.usage.total_tokens} tokens{cost}"
        case ev.RunFailed():
            yield "fail", event.error
        case ev.RunCancelled():
            yield "cancel", f"run {event.run_id}"
