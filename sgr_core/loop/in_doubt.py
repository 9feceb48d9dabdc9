"""Settling a call that may or may not have taken effect."""

import logging

from sgr_core.errors import OutcomeUnknown
from sgr_core.loop.decisions import asked, decision
from sgr_core.loop.known_result import result_schema, typed_result
from sgr_core.loop.valid_call import ValidCall, unfinished
from sgr_core.tools import NOT_DONE
from sgr_core.tools.outcomes import Failure, Outcome, Result

MAX_TRIES = 3  # of one call in one process, without a person
MAX_ATTEMPTS = 10  # across crashes, in case it is the call that kills the process
logger = logging.getLogger("sgr_core.run")


def unknown(why: str) -> Failure:
    return Failure(f"the outcome is unknown, and the call may have taken effect: {why}", "unknown")


async def settle(valid: ValidCall, why: str, timed_out: bool = False) -> Outcome | None:
    """Return the outcome of a call in doubt, or None to make it again. Raises `NeedsDecision` to ask a person."""
    run, call, tool = valid.run, valid.call, valid.tool
    if asked(run, call, "in_doubt"):
        return _as_a_person_decided(valid)
    may_repeat = valid.tries < MAX_TRIES and run.state.attempts[call.id] < MAX_ATTEMPTS
    is_over = _attempt_is_over(valid)  # first, since it could take effect and end while `recover` looks
    found = await _recover(valid)
    if isinstance(found, Result) and found.value is NOT_DONE:
        if is_over and may_repeat:
            return None
        if not is_over:
            logger.warning(
                "run %s: %s is not done, but its last attempt may still be under way", run.id, tool.name
            )
    elif found:
        return found
    policy = tool.policy.on_interrupt
    if policy == "fail":
        return unknown(why)
    if may_repeat and (policy == "retry" or (policy is None and tool.idempotent and not timed_out)):
        return None
    if tool.idempotent and policy != "ask":
        return Failure(why)
    return _as_a_person_decided(valid)


def _attempt_is_over(valid: ValidCall) -> bool:
    """Losing a run does not stop a process: it may be frozen, or cut off from the journal, inside the tool."""
    services, owner = valid.run.services, valid.run.state.starts[valid.call.id].owner
    if owner == services.owner_id:
        return valid.context.idempotency_key not in unfinished
    return bool(owner) and services.owner_is_gone(owner)


async def _recover(valid: ValidCall) -> Outcome | None:
    """Ask the tool's `recover` about the call. None means that it cannot tell."""
    if not (recover := type(valid.instance).recover):
        return None
    try:
        outcome = await valid.invoke(recover)
    except OutcomeUnknown:
        return None
    cannot_tell = isinstance(outcome, Failure) or (isinstance(outcome, Result) and outcome.value is None)
    return None if cannot_tell else outcome


def _as_a_person_decided(valid: ValidCall) -> Outcome | None:
    run, call = valid.run, valid.call
    schema = result_schema(valid.tool.code) if run.built.is_workflow else None
    decided = decision(
        run, call, "in_doubt", tool=call.tool, arguments=valid.shown_arguments, result_schema=schema
    )
    if not decided.approved:
        return unknown(decided.text or "it was interrupted, and a person chose not to repeat it")
    if decided.text is None:
        return None
    try:
        return Result(decided.text if schema is None else typed_result(decided.text, schema))
    except ValueError as error:  # the tool's type has changed since the person was asked
        return unknown(str(error))
