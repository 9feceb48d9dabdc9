"""Reads a chat's history: what the model should see of it, and which waiting run its last message answers."""

import contextlib
import re
from dataclasses import dataclass

from sgr_core import events as ev
from sgr_core._text import Json, text_of
from sgr_core.errors import Conflict, NotFound, UsageError
from sgr_core.runtime import ResumeOptions, RunHandle
from sgr_core.server.auth import Caller
from sgr_core.server.service import Service
from sgr_core.state import State
from sgr_core.streaming.open_webui import without_blocks
from sgr_core.streaming.pending import asked_in, marked_stop, without_marks
from sgr_core.streaming.plain_text import pending_text

_FIELDS = ("role", "content", "name", "tool_calls", "tool_call_id")
_YES = re.compile(r"(y|yes|yes,? please|ok|okay|approved?|да|evet)[.!]*", re.IGNORECASE)
_NO = re.compile(r"(?:n|no|deny|denied|нет|hayır)(?:[\s.,:;!]+(.*))?", re.IGNORECASE | re.DOTALL)
_RUN_ID = re.compile(r"\b[0-9a-f]{20}\b")


def cleaned(messages: list[Json]) -> list[Json]:
    """Return `messages` without our display-only text, and without the unknown fields that providers refuse."""
    kept = [
        {key: message[key] for key in _FIELDS if message.get(key) not in (None, [])} for message in messages
    ]
    for message in kept:
        if message.get("role") == "assistant" and (text := text_of(message.get("content"))):
            message["content"] = without_marks(without_blocks(text))
    return kept


@dataclass
class WaitingRun:
    """A point at which a run waited for a person. The run may have continued since."""

    state: State
    stopped: ev.RunWaiting

    @classmethod
    def open_in(cls, state: State) -> "WaitingRun":
        if not isinstance(state.last, ev.RunWaiting):
            raise Conflict(f"run {state.started.run_id} is {state.status}, and waits for no answer")
        return cls(state, state.last)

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

    async def answer(self, service: Service, caller: Caller, messages: list[Json]) -> RunHandle:
        """Resume the run with the last of the `messages`. A repeated message cannot decide a later wait."""
        reply, run_id = _last_text(messages), self.stopped.run_id
        if messages[-1].get("role") != "user":
            raise UsageError(f"run {run_id} waits for an answer, so the last message should be the user's")
        if _has_files(messages[-1]):
            raise UsageError(f"run {run_id} waits for an answer, which can hold only text")
        run = await service.resume(caller, run_id, self.decisions(reply, caller))
        run.after = min(run.after, self.stopped.seq)  # a repeated message is shown the same events
        return run


async def question_in(
    service: Service, caller: Caller, agent: str, messages: list[Json]
) -> WaitingRun | None:
    """Find the waiting run of `agent` that the last of the `messages` answers, by a marker or a quoted run id."""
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
            if question.state.started.name == agent and not question.is_about_calls:
                return question
    return None


async def _marked(
    service: Service, caller: Caller, agent: str, mark: tuple[str, int], shown: str, messages: list[Json]
) -> WaitingRun | None:
    run_id, seq = (await service.started(caller, mark[0])).run_id, mark[1]
    state = State.of(events := await service.journal.read(run_id))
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


def _has_files(message: Json) -> bool:
    parts = content if isinstance(content := message.get("content"), list) else []
    return any(isinstance(part, dict) and "text" not in part for part in parts)


def _last_text(messages: list[Json]) -> str:
    return text_of(messages[-1].get("content")).strip()
