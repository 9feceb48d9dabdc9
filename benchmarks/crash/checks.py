"""One run as the benchmark follows it, and whether its events and its ledger keep the promises."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field
from typing import Any

from benchmarks.crash import ledger
from benchmarks.crash.workload import EFFECTS, NEED_APPROVAL, first_word
from sgr_core import NotFound, Runtime
from sgr_core import events as ev

Tree = dict[str, list[ev.Event]]  # the events of a run and of its children, by run id


@dataclass
class Trial:
    run_id: str
    name: str
    fork_of: tuple[str, int] | None = None  # a run's id, and how many of its steps to keep
    tree: Tree = field(default_factory=dict)
    decisions: dict[str, Any] = field(
        default_factory=dict
    )  # all so far, as options; they are sent at each resume
    violations: set[str] = field(default_factory=set)

    @property
    def prompt(self) -> str:
        """Its own, and long enough for the journal to store it by its hash."""
        return f"{self.name} " + f"<text of {self.run_id}>" * 60

    @property
    def last(self) -> ev.Event | None:
        return self.tree[self.run_id][-1] if self.tree else None

    @property
    def is_over(self) -> bool:
        """Whether it has ended. One that was interrupted too often in a row has failed, but can be resumed."""
        if isinstance(self.last, ev.RunFailed):
            return "times in a row with no progress" not in self.last.error
        return isinstance(self.last, ev.RunCompleted | ev.RunCancelled)

    async def inspect(self, runtime: Runtime, exited_in_peace: Collection[int] = ()) -> None:
        """Read the run again and check it. No process may be executing it.

        `exited_in_peace` has the pids of workers that lost no run to another, and ended by themselves or on SIGTERM.
        """
        before, self.tree = self.tree, await read_tree(runtime, self.run_id)
        if any(self.tree.get(run_id, [])[: len(events)] != events for run_id, events in before.items()):
            self.violations.add("stored events were lost or changed")
        entries = ledger.read(self.run_id)
        self.violations.update(self._check_readers(entries), self._check_order(entries))
        self.violations.update(self._check_effects(entries))
        self._note_what_is_recorded(entries, exited_in_peace)
        if self.is_over:
            self.violations.update(self._check_end(ledger.read(self.run_id)))

    def _note_what_is_recorded(self, entries: list[ledger.Entry], exited_in_peace: Collection[int]) -> None:
        noted = {entry.label for entry in entries if entry.kind == "recorded"}
        recorded = {label for label, event in steps(self.tree) if _is_result(event)}
        for label in recorded - noted:
            ledger.note(self.run_id, "recorded", label)
        kinds = [entry.kind for entry in entries]
        if "stop" in kinds and "stopped" not in kinds:
            stop, *later = entries[kinds.index("stop") :]
            if stop.pid in exited_in_peace or self._could_store(stop, later):
                ledger.note(self.run_id, "stopped")

    def _could_store(self, stop: ledger.Entry, later: list[ledger.Entry]) -> bool:
        """A kill or a takeover can come between a `Stop` and its write, but cannot let only a later write through."""
        events = self.tree[self.run_id]
        effects = [entry for entry in later if entry.kind == "effect"]
        # Where another process made a second attempt, the stored result is that attempt's.
        repeated = {entry.label for entry in effects if entry.pid != stop.pid}
        later_effects = {entry.label for entry in effects} - repeated
        start_of = {event.call_id: event.seq for event in events if isinstance(event, ev.ToolStarted)}
        for label, event in steps(self.tree):
            if label in later_effects and isinstance(event, ev.ToolFinished):
                meanwhile = events[start_of[event.call_id] : event.seq]
                if not any(isinstance(each, ev.RunResumed) for each in meanwhile):
                    return True
        return any(isinstance(event, ev.ToolFinished) and event.stop for event in events)

    def _check_readers(self, entries: list[ledger.Entry]) -> Iterator[str]:
        stored = {seen_label(event) for events in self.tree.values() for event in events}
        if any(entry.kind == "seen" and entry.label not in stored for entry in entries):
            yield "an event that a reader had seen was lost"

    def _check_order(self, entries: list[ledger.Entry]) -> Iterator[str]:
        """Replay the ledger, and keep for each step the reason why it may not happen now."""
        forbidden = dict.fromkeys(NEED_APPROVAL[self.name], "an effect had no approval")
        copied, is_stopped = self._copied(), False
        recorded = {label for label, event in copied.items() if _is_result(event)}
        forbidden |= dict.fromkeys(copied.keys() - recorded, "an effect happened after a person refused it")
        for kind, label, _ in entries:
            if kind in ("effect", "reply"):
                if is_stopped:
                    yield "a run went on after a Stop"
                if label in recorded:
                    yield "a recorded step was done again"
                if label in forbidden:
                    yield forbidden[label]
            if kind == "effect":
                forbidden[label] = "an effect was repeated without a decision"
            elif kind == "denied":
                forbidden[label] = "an effect happened after a person refused it"
            elif kind == "allowed":
                forbidden.pop(label, None)
            elif kind == "recorded":
                recorded.add(label)
            elif kind == "stopped":
                is_stopped = True

    def _check_effects(self, entries: list[ledger.Entry]) -> Iterator[str]:
        effects = Counter(entry.label for entry in entries if entry.kind == "effect")
        own = [(label, event) for label, event in steps(self.tree) if not self._is_copied(event)]
        if effects - Counter(label for label, event in own if isinstance(event, ev.ToolStarted)):
            yield "an effect happened before its call was stored"
        results = {label for label, e in own if isinstance(e, ev.ToolFinished) and e.outcome == "ok"}
        if (results & set(EFFECTS[self.name])) - effects.keys():
            yield "a result was stored for an effect that never happened"

    def _check_end(self, entries: list[ledger.Entry]) -> Iterator[str]:
        if isinstance(self.last, ev.RunCancelled):
            return
        if any(entry.kind == "stopped" for entry in entries):
            if not (isinstance(self.last, ev.RunFailed) and self.last.final):
                yield "a run went on after a Stop"
            return
        settled = self._copied().keys() | {
            entry.label for entry in entries if entry.kind in ("effect", "denied")
        }
        missing = [label for label in EFFECTS[self.name] if not {label, label.split("/")[0]} & settled]
        if missing or getattr(self.last, "answer", None) != "done":
            yield "a run did not finish its work"

    def _is_copied(self, event: ev.Event) -> bool:
        return ev.is_copied(self.tree[event.run_id][0], event)

    def _copied(self) -> dict[str, ev.Event]:
        """Return the last event of each step that a fork was given."""
        return {label: event for label, event in steps(self.tree) if self._is_copied(event)}


async def read_tree(runtime: Runtime, root_id: str) -> Tree:
    tree, run_ids = {}, [root_id]
    for run_id in run_ids:
        try:
            tree[run_id] = events = await runtime.events(run_id)
        except NotFound:
            continue
        delegations = [event for event in events if isinstance(event, ev.ToolStarted) and event.child_id]
        run_ids += dict.fromkeys(ev.child_id(run_id, event.call_id) for event in delegations)
    return tree


def steps(tree: Tree) -> Iterator[tuple[str, ev.Event]]:
    """Yield each reply, and each start and result of a call, with its label. A sub-agent's label is its task."""
    for started, *events in tree.values():
        arguments, turns = {}, 0
        for event in events:
            if isinstance(event, ev.ModelReplied):
                yield f"{first_word(started.messages[0])}#{turns}", event
                arguments |= {call.id: call.arguments for call in event.calls}
                turns += 1
            elif isinstance(event, ev.ToolStarted | ev.ToolFinished):
                given = arguments.setdefault(event.call_id, getattr(event, "arguments", None) or {})
                if label := given.get("label") or given.get("task"):
                    yield label, event


def seen_label(event: ev.Event) -> str:
    return f"{event.run_id} {event.seq} {event.type} {event.at}"


def _is_result(event: ev.Event) -> bool:
    return isinstance(event, ev.ModelReplied) or (
        isinstance(event, ev.ToolFinished) and event.outcome == "ok"
    )


def decide(trial: Trial, is_willing: Callable[[], bool]) -> list[ev.Pending]:
    """Play the person, who can read the ledger, on what the run waits for. Return the items that were new."""
    decided = {key for by_id in trial.decisions.values() for key in by_id}
    items = [item for item in getattr(trial.last, "pending", ()) if item.id not in decided]
    for item in items:
        _decide(trial, item, is_willing())
    return items


def _decide(trial: Trial, item: ev.Pending, is_willing: bool) -> None:
    """A person who is not willing refuses where the run can go on without the call, and else has it repeated."""
    label = item.arguments.get("label")
    approvals = trial.decisions.setdefault("approvals", {})
    happened = item.kind == "in_doubt" and ledger.has(trial.run_id, "effect", label)
    if not is_willing and (label == "first" or (label, item.kind) == ("refund", "approval")):
        approvals[item.id] = False
        ledger.note(trial.run_id, "denied", label)
    elif happened and is_willing:
        trial.decisions.setdefault("answers", {})[item.id] = "done"
    else:
        approvals[item.id] = True
        is_workflow_approval = trial.name == "flow" and item.kind == "approval"
        for allowed in NEED_APPROVAL["flow"] if is_workflow_approval else [label]:
            if allowed and not (is_workflow_approval and ledger.has(trial.run_id, "effect", allowed)):
                ledger.note(trial.run_id, "allowed", allowed)
