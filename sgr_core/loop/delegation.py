"""Making a call of a sub-agent as a child run."""

from sgr_core import events as ev
from sgr_core.errors import JournalError
from sgr_core.loop.decisions import NeedsDecision
from sgr_core.loop.valid_call import ValidCall
from sgr_core.tools.attachments import attachments_of, with_attachments
from sgr_core.tools.outcomes import Failure, Outcome, Result


async def delegate(valid: ValidCall, agent: str) -> Outcome:
    """Start or continue the child run. Raises `NeedsDecision` while it waits for a person."""
    run, call, arguments = valid.run, valid.call, valid.arguments
    if call.id not in run.state.in_flight:
        await valid.start(ev.child_id(run.id, call.id))
    available = attachments_of(run.state) if arguments.get("files") else {}
    parts = [part for name in arguments.get("files", ()) for part in available[name]]
    task = with_attachments({"role": "user", "content": arguments["task"].strip() or "(no task)"}, parts)
    child = await run.services.run_child(run, call.id, agent, task)
    match last := child.last:
        case ev.RunWaiting():
            raise NeedsDecision(last.pending)
        case ev.RunCompleted() if last.output is not None:
            return Result(last.output, last.usage)
        case ev.RunCompleted() if child.sources and not run.built.is_workflow:
            cited = "\n".join(map(str, child.sources.values()))
            return Result(f"{last.answer}\n\nIts sources:\n{cited}", last.usage)
        case ev.RunCompleted():
            return Result(last.answer, last.usage)
        case ev.RunFailed():
            return Failure(f"{agent} failed: {last.error}", usage=last.usage)
        case ev.RunCancelled():
            return Failure(f"{agent} failed: cancelled", usage=last.usage)
    raise JournalError(f"run {last.run_id} stopped without an end")
