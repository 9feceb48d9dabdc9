"""Bringing a tool call to its result: limits, the guard, approval, the call itself, and doubt about it."""

import asyncio
from collections.abc import Callable
from typing import Any, Literal

from sgr_core import events as ev
from sgr_core.errors import JournalError, OutcomeUnknown, Stop, ToolError, describe
from sgr_core.runtime import hooks
from sgr_core.runtime.limits import too_deep
from sgr_core.runtime.results import Outcome, record_result
from sgr_core.runtime.run import Run
from sgr_core.text import Json, map_texts
from sgr_core.threads import invoke
from sgr_core.tools import NOT_DONE, AgentContext, BaseTool
from sgr_core.tools.toolbox import BoundTool

MAX_TRIES = 3  # of one call in one process, without a person
MAX_ATTEMPTS = 10  # across crashes, in case it is the call that kills the process
Kind = Literal["approval", "clarification", "in_doubt"]


class Waits(Exception):
    def __init__(self, pending: list[ev.Pending]) -> None:
        self.pending = pending


async def perform_all(run: Run, calls: list[ev.Call]) -> list[ev.Pending]:
    """Run the calls at once. Gives what those that have no result yet are waiting for."""
    if len(calls) <= 1:
        return await perform(run, calls[0], run.tools.find(calls[0].tool)) if calls else []
    performing = (perform(run, call, run.tools.find(call.tool)) for call in calls)
    pending = []
    # One call's failure does not interrupt the others, which would leave them in doubt.
    for outcome in await asyncio.gather(*performing, return_exceptions=True):
        if isinstance(outcome, BaseException):
            raise outcome
        pending += outcome
    return pending


async def perform(run: Run, call: ev.Call, tool: BoundTool | None) -> list[ev.Pending]:
    context = run.context()
    context.idempotency_key = run.key(call.id)
    try:
        while call.id not in run.state.results:  # a second time only for a tool that asked the user
            try:
                if call.problem or not tool:
                    raise ToolError(call.problem or f"the tool {call.tool} is gone")
                outcome = await _Call(run, call, tool, tool.instance(call.arguments), context).outcome()
            except ToolError as error:
                outcome = Outcome(str(error), "error")
            await record_result(run, call, tool, outcome, context)
    except Waits as waits:
        return waits.pending
    if not (tool and tool.is_bookkeeping):
        await run.commit()
    return []


def decision(run: Run, call: ev.Call, kind: Kind, question: str | None = None) -> ev.Decided:
    """What a person decided about a call. Raises `Waits` if nobody has yet."""
    key = pending_id(run, call, kind)
    if key not in run.state.decisions:
        about = (
            {"question": question}
            if question is not None
            else {"tool": call.tool, "arguments": _shown(run, call)}
        )
        raise Waits([ev.Pending.model_validate({"id": key, "kind": kind, "run_id": run.id, **about})])
    return run.state.decisions[key]


def _shown(run: Run, call: ev.Call) -> Json:
    """The arguments as they are recorded. A workflow's come from the config, so they may hold its secrets."""
    return (
        dict(map_texts(call.arguments, run.agent.scrubber.error)) if run.agent.is_workflow else call.arguments
    )


def pending_id(run: Run, call: ev.Call, kind: Kind) -> str:
    return run.key(call.id, kind, run.state.attempts[call.id])[:12]


class _Call:
    def __init__(
        self, run: Run, call: ev.Call, tool: BoundTool, instance: BaseTool, context: AgentContext
    ) -> None:
        self.run, self.call, self.tool, self.instance, self.context = run, call, tool, instance, context

    async def outcome(self) -> Outcome:
        state, call = self.run.state, self.call
        if call.id in state.questions:
            return Outcome(
                decision(self.run, call, "clarification", state.questions[call.id]).text, is_answer=True
            )
        if call.id not in state.in_flight:
            if refusal := self._over_limit() or await self._not_allowed() or self._over_limit():
                return Outcome(refusal, "refused")
        elif not self.tool.agent and (settled := await self._doubt("the process stopped during the call", 0)):
            return settled
        if self.tool.agent:
            return await self._delegate(self.tool.agent)
        tries = 0
        while True:
            tries += 1
            await self._start()
            try:
                return await self._invoke(type(self.instance).__call__)
            except OutcomeUnknown as error:
                if settled := await self._doubt(str(error), tries, isinstance(error, _TimedOut)):
                    return settled

    def _was_asked(self, kind: Kind) -> bool:
        return pending_id(self.run, self.call, kind) in self.run.state.asked

    def _earlier(self) -> list[ev.Call]:
        return [call for turn in self.run.state.turns for call in turn.calls if call.id != self.call.id]

    def _over_limit(self) -> str | None:
        if self.tool.agent:
            return too_deep(self.run)
        if not self.tool.quota:
            return None
        name, limit = self.tool.quota
        sharing = {tool.name for tool in self.run.tools if tool.quota and tool.quota[0] == name}
        used = sum(call.tool in sharing and self.run.state.attempts[call.id] > 0 for call in self._earlier())
        return f"{name} ({limit}) is used up; go on with what you have" if used >= limit else None

    async def _not_allowed(self) -> str | None:
        guard, verdict, reason = self.run.agent.guard, "allow", ""
        if self._was_asked("approval"):
            verdict = "ask"
        elif guard and not self.tool.is_bookkeeping:
            await self.run.commit()  # a guard may take long
            arguments = self.instance.model_dump(mode="json", by_alias=True)
            verdict, reason = await hooks.judge(guard, self.tool.name, arguments, self.context)
        if verdict == "deny":
            return f"the call was denied: {reason or 'it is not allowed'}"
        if verdict == "ask" or self.tool.policy.approval == "required" or self._repeats_a_doubt():
            decided = decision(self.run, self.call, "approval")
            return None if decided.approved else f"the call was denied: {decided.text or 'a person said no'}"
        return None

    def _repeats_a_doubt(self) -> bool:
        """A model that is told of an unknown outcome may simply try again. That needs a person too."""
        if self.tool.idempotent or not self.run.state.unknown:
            return False
        doubted = (call for call in self._earlier() if call.id in self.run.state.unknown)
        return any((call.tool, call.arguments) == (self.call.tool, self.call.arguments) for call in doubted)

    async def _start(self, child_id: str | None = None) -> None:
        arguments = _shown(self.run, self.call) if self.run.agent.is_workflow else None
        self.run.record(
            ev.ToolStarted(call_id=self.call.id, tool=self.tool.name, arguments=arguments, child_id=child_id)
        )
        if not (self.tool.is_bookkeeping and self.tool.idempotent):
            await self.run.commit()  # before the effect, so that a crash cannot hide it

    async def _invoke(self, method: Callable[..., Any]) -> Outcome:
        return await self.run.engine.invoke(self.run, self.call, self.context, lambda: self._run_code(method))

    async def _run_code(self, method: Callable[..., Any]) -> Outcome:
        limit = asyncio.timeout(self.tool.policy.timeout)
        try:
            async with limit:
                return Outcome(
                    await invoke(method, self.instance, self.context, self.run.config, **self.tool.kwargs)
                )
        except (OutcomeUnknown, Stop):
            raise
        except (Exception, SystemExit, asyncio.CancelledError) as error:
            if (task := asyncio.current_task()) and task.cancelling():
                raise
            if limit.expired():
                raise _TimedOut(f"it timed out after {self.tool.policy.timeout:g} s") from None
            return Outcome(describe(error), "error")

    async def _doubt(self, why: str, tries: int, timed_out: bool = False) -> Outcome | None:
        """What to make of a call that may or may not have taken effect. None means: call it again."""
        tool = self.tool
        unknown = Outcome(f"the outcome is unknown, and the call may have taken effect: {why}", "unknown")
        if not self._was_asked("in_doubt"):
            may_repeat = tries < MAX_TRIES and self.run.state.attempts[self.call.id] < MAX_ATTEMPTS
            found = await self._recovered()
            if found is NOT_DONE:
                if may_repeat and not (
                    timed_out and tool.is_sync
                ):  # a thread cannot be stopped: it may yet finish
                    return None
            elif found is not None:
                return Outcome(found)
            policy = tool.policy.on_interrupt
            if policy is None and tool.idempotent:
                return None if may_repeat and not timed_out else Outcome(why, "error")
            if policy == "fail":
                return unknown
            if policy == "retry" and (may_repeat or tool.idempotent):
                return None if may_repeat else Outcome(why, "error")
        decided = decision(self.run, self.call, "in_doubt")
        if not decided.approved:
            return unknown
        return None if decided.text is None else Outcome(decided.text)

    async def _recovered(self) -> Any:
        if not (recover := type(self.instance).recover):
            return None
        try:
            outcome = await self._invoke(recover)
        except OutcomeUnknown:
            return None
        return outcome.value if outcome.kind == "ok" else None

    async def _delegate(self, agent: str) -> Outcome:
        run, call = self.run, self.call
        if call.id not in run.state.in_flight:
            await self._start(f"{run.id}{ev.CHILD_MARK}{call.id}")
        child = await run.engine.run_child(run, call.id, agent, call.arguments["task"])
        match last := child.last:
            case ev.RunWaiting():
                raise Waits(last.pending)
            case ev.RunCompleted():
                cited = "".join(
                    f"\n{source}" for source in child.sources.values() if not run.agent.is_workflow
                )
                text = f"{last.answer}\n\nIts sources:{cited}" if cited else last.answer
                return Outcome(text if last.output is None else last.output, usage=last.usage)
            case ev.RunFailed() | ev.RunCancelled():
                return Outcome(
                    f"{agent} failed: {getattr(last, 'error', 'cancelled')}", "error", usage=last.usage
                )
        raise JournalError(f"run {last.run_id} stopped without an end")


class _TimedOut(OutcomeUnknown):
    pass
