"""What waits for a person, and recording what they decide.

Only the process that executes a run may write to it. So a decision that comes while another of the run's calls is
running is held here until that call ends. If the server stops first, nothing was decided, and the item waits again.
"""

import asyncio
import logging
from dataclasses import dataclass

from sgr_core import events as ev
from sgr_core.errors import Conflict, describe
from sgr_core.runtime import RunHandle
from sgr_core.server.service import Service
from sgr_core.server.studio.page import Visit
from sgr_core.state import State

POLL_SECONDS = 0.3
logger = logging.getLogger("sgr_core.server")
_held: dict[tuple[Service, str], ev.Decided] = {}  # by the item's id, which is unique across runs


@dataclass
class OpenItem:
    item: ev.Pending
    asker: str | None  # the name of the sub-agent that asks
    held: str | None  # the decision that will be recorded, in words


async def open_items(visit: Visit, state: State) -> list[OpenItem]:
    """List what a run and its children need decided."""
    run_id, items = state.started.run_id, []
    root = state if run_id == ev.root_id(run_id) else State.of(await visit.events(ev.root_id(run_id)))
    for item in root.undecided:
        if item.run_id == run_id or item.run_id.startswith(ev.child_id(run_id, "")):
            asker = None if item.run_id == run_id else (await visit.service.journal.started(item.run_id)).name
            held = _held.get((visit.service, item.id))
            items.append(OpenItem(item, asker, _in_words(held, item) if held else None))
    return items


async def decide(visit: Visit, run_id: str, decision: ev.Decided, is_answer: bool) -> None:
    """Record or hold a decision. Raises `Conflict` if another came first, or if the run has ended."""
    service, key = visit.service, decision.pending_id
    state = await service.state(visit.caller, run_id)
    if key in state.asked and (first := state.decisions.get(key) or _held.get((service, key))):
        raise Conflict(
            f"this was already {_in_words(first, state.asked[key])}, and the first decision stands"
        )
    _require_open(state)
    approvals = {} if is_answer else {key: decision.approved}
    answers = {key: decision.text} if decision.text else {}
    resuming = service.resume(visit.caller, run_id, {"approvals": approvals, "answers": answers})
    task = service.supervisor.engine.spawn(resuming, is_work=False)
    if key in state.asked and visit.caller.may_decide(state.asked[key]):
        _held[service, key] = decision
        task.add_done_callback(lambda _: _held.pop((service, key)))
    while not task.done():
        await asyncio.wait([task], timeout=POLL_SECONDS)
        state = await service.state(visit.caller, run_id)
        if state.status == "running" and key not in state.decisions and not task.done():
            task.add_done_callback(_log_failure)
            return
    task.result()
    if key not in (state := await service.state(visit.caller, run_id)).decisions:
        _require_open(state)


def _require_open(state: State) -> None:
    if state.over:
        raise Conflict(f"the run is {state.status}, so it waits for nothing")


def _in_words(decision: ev.Decided, item: ev.Pending) -> str:
    if item.kind == "approval":
        verb = "approved" if decision.approved else "denied"
    else:
        verb = "answered" if item.kind == "clarification" else "settled"
    return f"{verb} by {decision.by}" if decision.by else verb


def _log_failure(task: "asyncio.Task[RunHandle]") -> None:
    if not task.cancelled() and (error := task.exception()):
        logger.warning("a decision that waited for a running call was not recorded: %s", describe(error))
