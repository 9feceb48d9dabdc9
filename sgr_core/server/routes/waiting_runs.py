"""Finds the waiting run that the last messages of a chat answer, and resumes it with them."""

import contextlib
import itertools
import re
from dataclasses import dataclass

from sgr_core import events as ev
from sgr_core._text import Json, text_of
from sgr_core.errors import Conflict, NotFound, UsageError
from sgr_core.runtime import ResumeOptions, RunHandle, RunOptions
from sgr_core.server.auth import Caller
from sgr_core.server.service import Service
from sgr_core.state import State
from sgr_core.streaming.pending import asked_in, client_calls, marked_stop, parse_public_id
from sgr_core.streaming.plain_text import pending_text
from sgr_core.streaming.turn import Turn

_YES = re.compile(r"(y|yes|yes,? please|ok|okay|approved?|да|evet)[.!]*", re.IGNORECASE)
_NO = re.compile(r"(?:n|no|deny|denied|нет|hayır)(?:[\s.,:;!]+(.*))?", re.IGNORECASE | re.DOTALL)
_RUN_ID = re.compile(r"\b[0-9a-f]{20}\b")


@dataclass
class WaitingRun:
    """A point at which a run waited for a person or a client. The run may have continued since."""

    state: State
    stopped: ev.RunWaiting

    @classmethod
    def open_in(cls, state: State) -> "WaitingRun":
        if not isinstance(state.last, ev.RunWaiting):
            raise Conflict(f"run {state.started.run_id} is {state.status}, and waits for no answer")
        return cls(state, state.last)

    @classmethod
    async def that_asked(
        cls, service: Service, caller: Caller, agent: str, public_id: object
    ) -> "WaitingRun | None":
        """Find the run of `agent` that sent a client the tool call or the interrupt with this id."""
        if not (parsed := parse_public_id(public_id)):
            return None
        try:
            events = await service.events(caller, parsed[1])
        except NotFound:
            return None
        state = State.of(events)
        for event in reversed(events) if state.started.name == agent else ():
            if isinstance(event, ev.RunWaiting) and any(item.id == parsed[0] for item in event.pending):
                return cls(state, event)
        return None

    @property
    def is_about_calls(self) -> bool:
        return asked_in(self.stopped)[0].kind != "clarification"

    def decisions(self, reply: str, caller: Caller) -> ResumeOptions:
        """Read the user's `reply` as decisions. Only a plain yes approves, only a no denies."""
        items = asked_in(self.stopped)
        ids = [item.id for item in [item for item in items if caller.may_decide(item)] or items]
        if not self.is_about_calls:
            return ResumeOptions(answers=dict.fromkeys(ids, reply))
        if no := _NO.fullmatch(reply):
            return ResumeOptions(
                approvals=dict.fromkeys(ids, False), answers=dict.fromkeys(ids, no[1]) if no[1] else {}
            )
        return ResumeOptions(approvals=dict.fromkeys(ids, True) if _YES.fullmatch(reply) else {})

    def was_answered_otherwise(self, reply: str) -> bool:
        made = self.state.decisions
        return any(item.id in made and made[item.id].text != reply for item in asked_in(self.stopped))

    def read(self, messages: list[Json], caller: Caller) -> ResumeOptions:
        """Read the end of a chat as decisions: its tool results if the run waits for those, else the user's reply."""
        run_id = self.stopped.run_id
        if client_calls(self.stopped):
            return ResumeOptions(answers=self._results(_last_results(messages)))
        if messages[-1].get("role") != "user":
            raise UsageError(f"run {run_id} waits for an answer, so the last message should be the user's")
        if _has_files(messages[-1]):
            raise UsageError(f"run {run_id} waits for an answer, which can hold only text")
        return self.decisions(_last_text(messages), caller)

    def _results(self, messages: list[Json]) -> dict[str, str]:
        answers = {}
        for message in messages:
            pending_id, _ = parse_public_id(message.get("tool_call_id")) or ("", "")
            if not ((item := self.state.asked.get(pending_id)) and item.is_client_call):
                raise UsageError(f"run {self.stopped.run_id} made no call {message.get('tool_call_id')}")
            if _has_files(message) or not isinstance(message.get("content"), str | list | None):
                raise UsageError(f"the result of {item.tool} can hold only text")
            text = text_of(message.get("content"))
            answers[item.id] = text if text.strip() else "(no output)"
        if not answers:
            names = ", ".join(str(item.tool) for item in client_calls(self.stopped))
            raise UsageError(f"run {self.stopped.run_id} waits for the result of {names}; send that last")
        return answers

    async def resume(
        self, service: Service, caller: Caller, decisions: ResumeOptions, turn: Turn
    ) -> RunHandle:
        """Resume the run, and tell `turn` what came before. A repeated request cannot decide a later wait."""
        turn.model = self.state.started.name
        turn.spent, turn.sources = self.stopped.usage, self.state.sources
        for state in await self._askers(service):
            run_id = state.started.run_id
            calls = (call for replied in state.turns for call in replied.calls)
            turn.arguments.update(((run_id, call.id), call.arguments) for call in calls)
            for key, start in state.starts.items():
                if start.at <= self.stopped.at:
                    turn.started_calls.add((run_id, key))
        run = await service.resume(caller, self.stopped.run_id, decisions)
        run.after = min(run.after, self.stopped.seq)  # a repeated request is shown the same events
        return run

    async def _askers(self, service: Service) -> list[State]:
        """Return the state of the run, and of each child on the way to one that asks."""
        children = set()
        for item in self.stopped.pending:
            run_id = item.run_id
            while ev.CHILD_MARK in run_id:
                children.add(run_id)
                run_id = run_id.rpartition(ev.CHILD_MARK)[0]
        return [self.state, *[State.of(await service.journal.read(run_id)) for run_id in children]]


async def find_waiting_run(
    service: Service, caller: Caller, agent: str, messages: list[Json], options: RunOptions
) -> WaitingRun | None:
    """Find the run of `agent` that the `messages` answer. `options` are those of the new run that is due otherwise."""
    if found := await awaiting_results(service, caller, agent, messages):
        return found
    if found := await _asked_in_chat(service, caller, agent, messages):
        return found
    if not (thread_id := options.get("thread_id")):
        return None
    owner, key = caller.owner(options.get("resource_id")), options.get("run_id")
    for latest in await service.journal.runs(1, thread_id=thread_id, resource_id=owner):
        is_retry = key and latest.run_id == caller.run_id(key)
        if (latest.status, latest.name, latest.resource_id) == ("waiting", agent, owner) and not is_retry:
            with contextlib.suppress(Conflict):
                found = WaitingRun.open_in(await service.state(caller, latest.run_id))
                return None if client_calls(found.stopped) else found
    return None


async def awaiting_results(
    service: Service, caller: Caller, agent: str, messages: list[Json]
) -> WaitingRun | None:
    """Find the run of `agent` that made the calls whose results end the `messages`."""
    for result in _last_results(messages)[:1]:
        return await WaitingRun.that_asked(service, caller, agent, result.get("tool_call_id"))
    return None


async def _asked_in_chat(
    service: Service, caller: Caller, agent: str, messages: list[Json]
) -> WaitingRun | None:
    """Find the run whose question the user's last message answers, by a marker or a quoted run id."""
    if messages[-1].get("role") != "user":
        return None
    shown = ""
    if len(messages) > 1 and messages[-2].get("role") == "assistant":
        shown = text_of(messages[-2].get("content"))
    if mark := marked_stop(shown):
        with contextlib.suppress(NotFound):
            return await _marked(service, caller, agent, mark, shown, messages)
    quoted = _RUN_ID.findall(f"{shown}\n{_last_text(messages)}") if not mark else []
    for run_id in list(dict.fromkeys(quoted))[:5]:
        with contextlib.suppress(NotFound, Conflict):
            question = WaitingRun.open_in(await service.state(caller, run_id))
            is_question = not (question.is_about_calls or client_calls(question.stopped))
            if question.state.started.name == agent and is_question:
                return question
    return None


async def _marked(
    service: Service, caller: Caller, agent: str, mark: tuple[str, int], shown: str, messages: list[Json]
) -> WaitingRun | None:
    state, seq = State.of(events := await service.events(caller, mark[0])), mark[1]
    stopped = events[seq - 1] if 0 < seq <= len(events) else None
    if not isinstance(stopped, ev.RunWaiting) or state.started.name != agent or state.status == "cancelled":
        return None
    question = WaitingRun(state, stopped)
    if not question.is_about_calls:
        # An edited answer is another branch of the chat, and only a new run can be given a file.
        is_new_run = question.was_answered_otherwise(_last_text(messages)) or _has_files(messages[-1])
        return None if is_new_run else question
    # A model can write a marker too. A yes counts only for calls that the person was shown.
    return question if all(pending_text(item) in shown for item in asked_in(stopped)) else None


def _last_results(messages: list[Json]) -> list[Json]:
    """Return the tool messages at the end of a chat that answer calls of ours, the last first."""
    results = itertools.takewhile(lambda message: message.get("role") == "tool", reversed(messages))
    return [message for message in results if parse_public_id(message.get("tool_call_id"))]


def _has_files(message: Json) -> bool:
    parts = content if isinstance(content := message.get("content"), list) else []
    return any(isinstance(part, dict) and "text" not in part for part in parts)


def _last_text(messages: list[Json]) -> str:
    return text_of(messages[-1].get("content")).strip()
