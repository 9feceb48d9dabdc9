"""Whether a call may start: its limits, the permissions, the guard, and a person's approval."""

from sgr_core import hooks
from sgr_core._text import Json, shorten
from sgr_core.errors import OutcomeUnknown, ToolError
from sgr_core.loop.decisions import approval_deadline, asked, decision, pending_id, with_defaults
from sgr_core.loop.limits import too_deep
from sgr_core.loop.valid_call import ValidCall
from sgr_core.tools.outcomes import Failure, Result

MAX_PREVIEW_CHARS = 50_000


async def refusal(valid: ValidCall) -> Failure | None:
    """Return why the call may not start, if it may not. Raises `NeedsDecision` while it waits for a person."""
    # While the guard is asked, a parallel call may use up the limit.
    why = _over_limit(valid) or await _denial(valid) or _over_limit(valid)
    return Failure(why, "refused") if why else None


def _over_limit(valid: ValidCall) -> str | None:
    run = valid.run
    if valid.tool.agent:
        return too_deep(run)
    if not valid.tool.quota:
        return None
    name, limit = valid.tool.quota
    sharing = {tool.name for tool in run.tools.all if tool.quota and tool.quota[0] == name}
    made = [
        start for key, start in run.state.starts.items() if key != valid.call.id and start.tool in sharing
    ]
    if len(made) >= limit and not run.built.is_workflow:
        return f"{name} ({limit}) is used up; go on with what you have"
    return None


async def _denial(valid: ValidCall) -> str | None:
    run, call, tool = valid.run, valid.call, valid.tool
    details: Json = {}
    if not asked(run, call, "approval"):
        verdict, reason = await _verdict(valid)
        if verdict == "deny":
            return f"the call was denied: {reason or 'it is not allowed'}"
        is_repeat = _repeats_a_doubt(valid)
        if verdict == "allow" and not is_repeat:
            return None
        details = {
            "tool": call.tool,
            "arguments": valid.shown_arguments,
            "preview": await _preview(valid),
            "approver": "admin" if is_repeat else tool.policy.approver,
            "expires_at": approval_deadline(run, tool.policy.approval_timeout),
        }
    decided = decision(run, call, "approval", **details)
    return None if decided.approved else f"the call was denied: {decided.text or 'a person said no'}"


async def _verdict(valid: ValidCall) -> tuple[hooks.Verdict, str]:
    """Combine the permissions, the guard and the tool's policy. The strictest of them decides."""
    run, tool = valid.run, valid.tool
    asks = tool.policy.approval == "required"
    if not tool.is_control:
        rule = run.built.permissions.decide(tool, lambda: valid.arguments, valid.context, run.called)
        if rule == "deny":
            return "deny", "the agent's permissions do not allow it"
        asks = asks or rule == "ask" or (tool.needs_approval and rule != "allow")
        if guard := run.built.guard:
            await run.commit()  # a guard may take long
            verdict, reason = await hooks.judge(guard, tool.name, valid.arguments, valid.context)
            if verdict != "allow":
                return verdict, reason
    return "ask" if asks else "allow", ""


def _repeats_a_doubt(valid: ValidCall) -> bool:
    """A model that is told of an unknown outcome may try again, or have a sub-agent try. That needs a person."""
    state = valid.run.state
    if valid.fingerprint and valid.fingerprint in valid.run.root.doubts():
        return True
    if valid.tool.idempotent or not state.unknown:
        return False
    # The call may have had other code, or no fingerprint, when it was started.
    doubted = (call for turn in state.turns for call in turn.calls if call.id in state.unknown)
    return any(call.tool == valid.call.tool and _same_arguments(valid, call.arguments) for call in doubted)


def _same_arguments(valid: ValidCall, arguments: Json) -> bool:
    """Compare as written or as validated, so that 5 and "5" are the same."""
    try:
        return arguments == valid.call.arguments or valid.tool.instance(arguments) == valid.instance
    except ToolError:
        return False


async def _preview(valid: ValidCall) -> str | None:
    """Ask the tool what the call would do. If it finds that the call cannot work, nobody is asked."""
    run, method = valid.run, valid.tool.approval_preview
    if not method or not run.services.runs_code:
        return None
    try:
        outcome = await valid.run_code(method)
    except OutcomeUnknown as error:
        outcome = Failure(str(error))
    if isinstance(outcome, Failure):
        raise ToolError(outcome.message)
    if not (isinstance(outcome, Result) and outcome.value):
        return None
    text = run.scrubber.error(str(outcome.value))
    text = await hooks.process(run.built.processors, text, "tool_result", valid.context, valid.tool.name)
    return shorten(text, MAX_PREVIEW_CHARS)


def hold_to_approval(valid: ValidCall) -> None:
    """Give an approved call the defaults that the person saw, in case the tool would now choose others."""
    run, call = valid.run, valid.call
    if not run.state.asked:
        return
    for attempt in range(run.state.attempts[call.id], -1, -1):
        if shown := run.state.asked.get(pending_id(run, call, "approval", attempt)):
            now = valid.shown_arguments
            if changed := {key: value for key, value in shown.arguments.items() if value != now.get(key)}:
                valid.instance = valid.tool.instance(with_defaults(call.arguments, changed))
            return
