"""Turns a run's events into timeline rows: one for each model call, tool call, wait, retry or failure."""

import time
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

from sgr_core import events as ev
from sgr_core._text import Json, is_final_answer, one_line, plain_name
from sgr_core.diagnostics.requests import awaits_model, follows_request
from sgr_core.figures import call_start, usage_of, work_between
from sgr_core.runtime import step_count
from sgr_core.server.studio.run_files import RunFile, files_of
from sgr_core.state import State
from sgr_core.streaming.plain_text import call_text, lines

Kind = Literal["model", "tool", "agent", "person", "note"]
Tone = Literal["ok", "running", "waiting", "warning", "failed"]
_NOTES: dict[str, tuple[str, Tone]] = {
    "model_retried": ("Retry", "warning"),
    "model_switched": ("Fallback", "warning"),
    "compacted": ("Compacted", "ok"),
    "run_failed": ("Failed", "failed"),
    "run_cancelled": ("Cancelled", "warning"),
}
_OUTCOMES: dict[str, Tone] = {"ok": "ok", "error": "failed", "refused": "warning", "unknown": "warning"}
# A row's title for each kind of pending item: while it waits, after a yes, after a no, and if the run ended first.
_PENDING_TITLES = {
    "approval": ("Needs approval", "Approved", "Denied", "Not decided"),
    "clarification": ("Needs an answer", "Answered", "Answered", "Not answered"),
    "in_doubt": ("In doubt", "Settled", "Given up", "Not settled"),
}


@dataclass
class Row:
    key: str
    kind: Kind
    title: str
    text: str  # the reasoning, or what happened
    at: float  # when it began, in seconds since 1970
    start: float  # how long the run had worked by then
    seconds: float | None = None  # how long it took, if it is something that takes time
    is_time_unknown: bool = False  # its process stopped, so `seconds` is only the recorded part
    last_seq: int | None = None  # the position of the event that ended it; None while it goes on
    tone: Tone = "ok"
    flag: str = ""  # a word on how it went
    model: str = ""
    usage: ev.Usage | None = None
    call: ev.Call | None = None
    chosen: list[ev.Call] = field(default_factory=list)  # the calls in a model's reply
    answer: object = None  # if one of them is the final answer
    pending: ev.Pending | None = None
    decided_by: str = ""
    decided_at: float | None = None
    result: str | None = None
    request: int | None = None  # the position of the event that a request led to
    keep: int | None = None  # how many steps a fork from here keeps
    child_id: str | None = None
    child: "Timeline | None" = None
    copied: bool = False  # from the run that this one is a fork of

    @property
    def summary(self) -> str:
        """The call and its result, in one line."""
        asked = call_text("", self.call.arguments)[1:-1] if self.call else self.text
        if isinstance(self.answer, str) and self.answer:
            return f"{one_line(asked, 80)} → {one_line(self.answer, 80)}"
        if self.result and self.kind != "model":
            return f"{one_line(asked, 38)} → {one_line(self.result, 120)}"
        return one_line(asked, 160)


@dataclass
class Timeline:
    """The rows of one run. If `rows` is cut down to a window, `skipped` says how many come before it."""

    state: State
    is_stalled: bool = False  # it is stored as running, but no process executes it
    rows: list[Row] = field(default_factory=list)
    worked_at: list[float] = field(default_factory=lambda: [0.0])  # the seconds of work up to each event
    worked: float = 0.0  # up to now
    copied_seconds: float = 0.0  # how long a fork's copied steps took in the original run
    has_origin: bool = False  # whether that run is still there
    skipped: int = 0
    total: int = 0

    def __post_init__(self) -> None:
        self._calls: dict[str, ev.Call] = {}
        self._open: dict[str, Row] = {}  # by the id of a call or of a pending item
        self.interrupted: list[Row] = []  # the calls that the run's end has cut off

    @classmethod
    def of(cls, events: list[ev.Event], is_stalled: bool = False) -> "Timeline":
        line = cls(State.of(events[:1]), is_stalled)
        for event in events[1:]:
            line.worked += work_between(line.state.last, event)
            line.worked_at.append(line.worked)
            line._read(event)
            line.state.apply(event)
        line._finish()
        return line

    @property
    def run_id(self) -> str:
        return self.state.started.run_id

    @property
    def steps(self) -> int:
        return step_count(self.state)

    @property
    def total_work(self) -> float:
        """The seconds of work, with those of a fork's copied steps."""
        return self.copied_seconds + self.worked

    @cached_property
    def files(self) -> list[RunFile]:
        return files_of(self.state)

    @property
    def is_running(self) -> bool:
        return self.state.status == "running" and not self.is_stalled

    def _add(self, event: ev.Event, kind: Kind, title: str, text: str = "") -> Row:
        row = Row(str(len(self.rows)), kind, title, text, event.at, self.worked, last_seq=event.seq)
        row.usage, row.copied = usage_of(event), ev.is_copied(self.state.started, event)
        row.request = event.seq if follows_request(event, self.state) else None
        if row.request or (row.usage and isinstance(event, ev.Compacted)):  # it stands for a model call
            row.at = call_start(self.state.last, event)
            row.seconds = event.at - row.at
            row.start -= row.seconds
        self.rows.append(row)
        return row

    def _read(self, event: ev.Event) -> None:
        last = self.state.last
        match event:
            case ev.ModelReplied():
                self._replied(event)
            case ev.ToolStarted() | ev.ToolAsked() | ev.ToolFinished():
                self._called(event)
            case ev.RunWaiting():
                self._asked(event)
            case ev.Decided() if event.pending_id in self._open:
                self._decided(event)
            case ev.HandedOff():
                giver = self.state.agent or self.state.started.name
                self._add(event, "agent", "Handoff", f"from {giver} to {event.agent}")
            case ev.FactsRecalled() if event.facts:
                self._add(event, "note", "Recalled", "\n".join(event.facts))
            case ev.RunResumed() if not isinstance(last, ev.RunWaiting):
                why = "after the failure" if isinstance(last, ev.RunFailed) else "after its process stopped"
                self._add(event, "note", "Resumed", why)
                if not isinstance(last, ev.RunFailed):
                    self._mark_times_unknown()
            case _ if event.type in _NOTES:
                title, tone = _NOTES[event.type]
                text = (
                    ""
                    if isinstance(event, ev.RunCancelled)
                    else getattr(event, "error", next(lines(event))[1])
                )
                row = self._add(event, "note", title, text)
                row.tone, row.result = tone, getattr(event, "summary", None)

    def _replied(self, reply: ev.ModelReplied) -> None:
        self._calls |= {call.id: call for call in reply.calls}
        thoughts = [_thought(call.arguments) for call in reply.calls if _is_reasoning(call.tool)]
        chosen = ", ".join(call.tool for call in reply.calls)
        text = "\n".join(filter(None, [reply.thought, *thoughts])) or reply.problem or f"Chose {chosen}"
        row = self._add(reply, "model", f"Step {reply.step}", text)
        row.model, row.keep, row.chosen = reply.model, reply.step - 1, reply.calls
        if answers := [call.arguments.get("answer") for call in reply.calls if is_final_answer(call.tool)]:
            row.answer = answers[0]
        if row.copied:
            row.seconds = reply.seconds
            self.copied_seconds += reply.seconds
        if reply.problem:
            row.tone, row.flag, row.result = "warning", "unusable", reply.text

    def _called(self, event: ev.ToolStarted | ev.ToolAsked | ev.ToolFinished) -> None:
        row = self._open.get(event.call_id)
        if not row:
            row = self._open[event.call_id] = self._add(event, "tool", event.tool)
            arguments = getattr(event, "arguments", None) or {}
            row.call = self._calls.get(event.call_id)
            row.call = row.call or ev.Call(id=event.call_id, tool=event.tool, arguments=arguments)
        if isinstance(event, ev.ToolStarted):
            tries = self.state.attempts[event.call_id]
            row.last_seq, row.child_id = None, event.child_id
            row.flag = f"try {tries + 1}" if tries else ""
            row.kind = "agent" if event.child_id else "tool"
            return
        if row.last_seq is None and not row.copied:
            row.seconds = self.worked - row.start
        row.last_seq = event.seq
        if isinstance(event, ev.ToolFinished):
            del self._open[event.call_id]
            row.result, row.usage, row.tone = event.content, event.usage, _OUTCOMES[event.outcome]
            if event.outcome != "ok":
                row.flag = event.outcome

    def _asked(self, event: ev.RunWaiting) -> None:
        for item in event.pending:
            if item.run_id == self.run_id and item.id not in self.state.asked:  # else a child has its row
                text = item.question or call_text(item.tool, item.arguments)
                row = self._open[item.id] = self._add(event, "person", _PENDING_TITLES[item.kind][0], text)
                row.pending, row.tone, row.last_seq = item, "waiting", None

    def _decided(self, event: ev.Decided) -> None:
        row = self._open.pop(event.pending_id)
        _, yes, no, _ = _PENDING_TITLES[self.state.asked[event.pending_id].kind]
        row.title, row.tone = (yes, "ok") if event.approved else (no, "warning")
        row.seconds, row.last_seq, row.result = event.at - row.at, event.seq, event.text
        row.decided_by, row.decided_at = event.by, event.at

    def _mark_times_unknown(self) -> None:
        """Mark the tools that were running when the process stopped. Nothing recorded when that was."""
        for row in self._open.values():
            if row.kind == "tool" and row.last_seq is None:
                row.is_time_unknown = True

    def _finish(self) -> None:
        if self.is_stalled:
            self._mark_times_unknown()
        if self.is_running:
            self.worked += max(time.time() - self.state.last.at, 0)
        for row in self._open.values():
            if row.last_seq is None:
                self._leave_open(row)
        if self.is_running and awaits_model(self.state):
            self._add_model_call_under_way()
        if self.state.started.kind == "workflow":
            finished = [key for key, result in self.state.results.items() if result.outcome == "ok"]
            places = {key: place for place, key in enumerate(finished)}
            for row in self.rows:
                row.keep = places.get(row.call.id, len(places)) if row.call else None
        self.rows = [row for row in self.rows if not self._is_shown_elsewhere(row)]
        self.total = len(self.rows)

    def _leave_open(self, row: Row) -> None:
        """Give a call without a result, or an item without a decision, its time so far and its look."""
        has_ended = self.state.status not in ("running", "waiting")
        if row.pending:
            row.seconds = (self.state.last.at if has_ended else time.time()) - row.at
            if has_ended:
                row.title, row.tone = _PENDING_TITLES[row.pending.kind][3], "warning"
            return
        row.seconds = self.worked - row.start
        if has_ended or self.is_stalled:
            row.tone, row.flag = "warning", "cut off"
            self.interrupted.append(row)
        else:
            row.tone = "running" if self.is_running else "waiting"

    def _add_model_call_under_way(self) -> None:
        """No event stands for it yet, so its row is that of a call that ends now."""
        now = ev.ModelRetried(seq=self.state.last.seq + 1, at=time.time(), reason="")
        row = self._add(now, "model", f"Step {self.state.step}", "Waiting for the model")
        row.tone, row.last_seq = "running", None

    def _is_shown_elsewhere(self, row: Row) -> bool:
        """Tell whether `row` is a call that the page shows in another place: as a step, a question or the answer."""
        if not row.call or row.tone != "ok":
            return False
        if self.state.started.kind == "workflow":
            return row.title == "approval" and row.call.id not in self.state.attempts
        can_ask = plain_name(row.title) in ("clarification", "answer")
        has_asked = can_ask and row.call.id in self.state.questions
        return has_asked or is_final_answer(row.title) or _is_reasoning(row.title)

    def cut(self, size: int, upto: int | None = None) -> None:
        """Keep only `size` rows: the last ones, or those that end at row `upto`."""
        upto = min(upto or self.total, self.total)
        self.skipped = max(upto - size, 0)
        self.rows = self.rows[self.skipped : upto]


def _is_reasoning(tool: str) -> bool:
    return plain_name(tool) == "reasoning"


def _thought(arguments: Json) -> str:
    parts = (part for value in arguments.values() for part in (value if isinstance(value, list) else [value]))
    return "\n".join(str(part) for part in parts if part and not isinstance(part, bool))
