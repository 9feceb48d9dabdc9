"""Turns a run's events into timeline rows: one for each model call, tool call, wait, retry or failure."""

from dataclasses import dataclass, field
from typing import Literal

from sgr_core import events as ev
from sgr_core._text import Json, is_final_answer, one_line, plain_name
from sgr_core.diagnostics.requests import follows_request
from sgr_core.runtime import step_count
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
# A row's title for each kind of pending item: while it waits, after a yes, and after a no.
_PENDING_TITLES = {
    "approval": ("Needs approval", "Approved", "Denied"),
    "clarification": ("Needs an answer", "Answered", "Answered"),
    "in_doubt": ("In doubt", "Settled", "Given up"),
}


@dataclass
class Row:
    key: str
    kind: Kind
    title: str
    text: str  # the reasoning, or what happened
    start: float
    end: float | None  # None while it goes on
    tone: Tone = "ok"
    flag: str = ""  # a word on how it went
    model: str = ""
    usage: ev.Usage | None = None
    call: ev.Call | None = None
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
        if self.result and self.kind != "model":
            return f"{one_line(asked, 38)} → {one_line(self.result, 120)}"
        return one_line(asked, 160)


@dataclass
class Timeline:
    """The rows of one run. If `rows` is cut down to a window, `skipped` says how many come before it."""

    state: State
    rows: list[Row] = field(default_factory=list)
    pauses: list[tuple[float, float]] = field(default_factory=list)  # when no process executed the run
    skipped: int = 0
    total: int = 0

    def __post_init__(self) -> None:
        self._calls: dict[str, ev.Call] = {}
        self._open: dict[str, Row] = {}  # by the id of a call or of a pending item

    @classmethod
    def of(cls, events: list[ev.Event]) -> "Timeline":
        line = cls(State.of(events[:1]))
        for event in events[1:]:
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

    def _add(self, event: ev.Event, kind: Kind, title: str, text: str = "") -> Row:
        row = Row(str(len(self.rows)), kind, title, text, event.at, event.at)
        row.request = event.seq if follows_request(event, self.state) else None
        row.copied = ev.is_copied(self.state.started, event)
        self.rows.append(row)
        return row

    def _read(self, event: ev.Event) -> None:
        last = self.state.last
        if isinstance(event, ev.RunResumed) or isinstance(last, ev.RunStopped):
            self.pauses.append((last.at, event.at))
        match event:
            case ev.ModelReplied():
                self._replied(event)
            case ev.ToolStarted() | ev.ToolAsked() | ev.ToolFinished():
                self._called(event)
            case ev.RunWaiting():
                for item in event.pending:
                    if item.run_id == self.run_id and item.id not in self.state.asked:  # else a child's row
                        text = item.question or call_text(item.tool, item.arguments)
                        row = self._add(event, "person", _PENDING_TITLES[item.kind][0], text)
                        row.tone, row.end, self._open[item.id] = "waiting", None, row
            case ev.Decided() if event.pending_id in self._open:
                row = self._open.pop(event.pending_id)
                row.title = _PENDING_TITLES[self.state.asked[event.pending_id].kind][
                    1 if event.approved else 2
                ]
                row.tone, row.end, row.result = "ok" if event.approved else "warning", event.at, event.text
            case ev.RunResumed() if not isinstance(last, ev.RunWaiting):
                why = "after the failure" if isinstance(last, ev.RunFailed) else "after its process stopped"
                self._add(event, "note", "Resumed", why)
            case _ if event.type in _NOTES:
                self._noted(event)

    def _noted(self, event: ev.Event) -> None:
        title, tone = _NOTES[event.type]
        text = "" if isinstance(event, ev.RunCancelled) else getattr(event, "error", next(lines(event))[1])
        row = self._add(event, "note", title, text)
        row.tone = tone
        if isinstance(event, ev.ModelRetried | ev.ModelSwitched):  # it stands for the call that failed
            row.start = self.state.last.at

    def _replied(self, reply: ev.ModelReplied) -> None:
        self._calls |= {call.id: call for call in reply.calls}
        thoughts = [_thought(call.arguments) for call in reply.calls if _is_reasoning(call.tool)]
        chosen = ", ".join(call.tool for call in reply.calls)
        text = "\n".join(filter(None, [reply.thought, *thoughts])) or reply.problem or f"Chose {chosen}"
        row = self._add(reply, "model", f"Step {reply.step}", text)
        row.model, row.usage, row.keep = reply.model, reply.usage, reply.step - 1
        row.start -= 0 if row.copied else reply.seconds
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
            row.end, row.child_id = None, event.child_id
            row.flag = f"try {tries + 1}" if tries else ""
            row.kind = "agent" if event.child_id else "tool"
        elif isinstance(event, ev.ToolAsked):
            row.end = event.at
        else:
            del self._open[event.call_id]
            row.end, row.result, row.usage = row.end or event.at, event.content, event.usage
            row.tone = _OUTCOMES[event.outcome]
            if event.outcome != "ok":
                row.flag = event.outcome

    def _finish(self) -> None:
        status = self.state.status
        for row in self._open.values():
            if row.end is None and status in ("running", "waiting"):
                row.tone = "running" if status == "running" and row.call else "waiting"
            elif row.end is None:
                row.tone, row.flag, row.end = "warning", "cut off" if row.call else "", self.state.last.at
        if self.state.started.kind == "workflow":
            finished = [key for key, result in self.state.results.items() if result.outcome == "ok"]
            places = {key: place for place, key in enumerate(finished)}
            for row in self.rows:
                row.keep = places.get(row.call.id, len(places)) if row.call else None
        self.rows = [row for row in self.rows if not self._is_shown_elsewhere(row)]
        self.total = len(self.rows)

    def _is_shown_elsewhere(self, row: Row) -> bool:
        """Tell whether `row` is a reasoning, question or final answer call, which the page shows in other places."""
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
