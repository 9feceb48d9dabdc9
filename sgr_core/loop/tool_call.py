"""Bringing a tool call to its result: limits, the guard, approval, the call itself, and doubt about it."""

import asyncio
import inspect
import logging
import traceback
from collections.abc import Callable
from typing import Any, Literal, TypeVar

from sgr_core import events as ev
from sgr_core import hooks
from sgr_core._concurrency import in_thread, invoke
from sgr_core._text import Json, map_texts
from sgr_core.errors import JournalError, OutcomeUnknown, SgrError, Stop, ToolError, describe
from sgr_core.loop.limits import too_deep
from sgr_core.loop.run import Run
from sgr_core.loop.tool_result import record_answer, record_result
from sgr_core.tools import NOT_DONE, AgentContext
from sgr_core.tools.outcomes import Failure, Outcome, Result, outcome_of
from sgr_core.tools.toolbox import BuiltTool

MAX_TRIES = 3  # of one call in one process, without a person
MAX_ATTEMPTS = 10  # across crashes, in case it is the call that kills the process
Kind = Literal["approval", "clarification", "in_doubt"]
_NOT_DONE = Result(NOT_DONE)
E = TypeVar("E", bound=BaseException)
logger = logging.getLogger("sgr_core.run")


class NeedsDecision(Exception):
    """A call cannot go on until a person has decided."""

    def __init__(self, pending: list[ev.Pending]) -> None:
        self.pending = pending


class _TimedOut(OutcomeUnknown):
    """The call took longer than its `policy.timeout`."""


async def call_tools(run: Run, calls: list[ev.Call]) -> list[ev.Pending]:
    """Run the calls at once. Gives what those that have no result yet are waiting for."""
    performing = [call_tool(run, call, run.tools.find(call.tool)) for call in calls]
    if len(performing) <= 1:
        return await performing[0] if performing else []
    # One call's failure does not interrupt the others, which would leave them in doubt.
    outcomes = await asyncio.gather(*performing, return_exceptions=True)
    if errors := [outcome for outcome in outcomes if isinstance(outcome, BaseException)]:
        raise most_serious(errors)
    return [item for outcome in outcomes if isinstance(outcome, list) for item in outcome]


def most_serious(errors: list[E]) -> E:
    """Of the errors of parallel calls, the one to fail the run with. A `Stop` must not be lost."""
    return next((error for error in errors if isinstance(error, Stop)), errors[0])


async def call_tool(run: Run, call: ev.Call, tool: BuiltTool | None) -> list[ev.Pending]:
    """Record the call's result, or give what it waits for."""
    context = run.context()
    context.idempotency_key = run.key(call.id)
    try:
        while call.id not in run.state.results:  # a second time only for a tool that asked the user
            if call.id in run.state.questions:
                record_answer(
                    run, call, decision(run, call, "clarification", run.state.questions[call.id]).text or ""
                )
            else:
                await record_result(run, call, tool, await _outcome(run, call, tool, context), context)
    except NeedsDecision as needed:
        return needed.pending
    if not (tool and tool.is_control):
        await run.commit()
    return []


async def _outcome(run: Run, call: ev.Call, tool: BuiltTool | None, context: AgentContext) -> Outcome:
    try:
        if call.problem or not tool:
            raise ToolError(call.problem or f"the tool {call.tool} is gone")
        return await _Call(run, call, tool, context).outcome()
    except ToolError as error:
        if call.id in run.state.in_flight and not (tool and tool.idempotent):
            return _unknown(f"the process stopped during the call, and now: {error}")
        return Failure(str(error))


def _unknown(why: str) -> Outcome:
    return Failure(f"the outcome is unknown, and the call may have taken effect: {why}", "unknown")


def decision(run: Run, call: ev.Call, kind: Kind, question: str | None = None) -> ev.Decided:
    """What a person decided about a call. Raises `Waits` if nobody has yet."""
    if decided := run.state.decisions.get(pending_id(run, call, kind)):
        return decided
    raise NeedsDecision([pending_for(run, call, kind, question)])


def pending_for(run: Run, call: ev.Call, kind: Kind, question: str | None = None) -> ev.Pending:
    """What a person is shown: the question, or else the call."""
    key = pending_id(run, call, kind)
    if question is not None:
        return ev.Pending(id=key, kind=kind, run_id=run.id, question=question)
    return ev.Pending(id=key, kind=kind, run_id=run.id, tool=call.tool, arguments=shown(run, call))


def shown(run: Run, call: ev.Call) -> Json:
    """The arguments as they are recorded. A workflow's come from the config, so they may hold its secrets."""
    if run.built.is_workflow:
        return dict(map_texts(call.arguments, run.built.scrubber.error))
    return call.arguments


def pending_id(run: Run, call: ev.Call, kind: Kind) -> str:
    return run.key(call.id, kind, run.state.attempts[call.id])[:12]


class _Call:
    """A call whose arguments are valid. Making one raises `ToolError` if they are not."""

    def __init__(self, run: Run, call: ev.Call, tool: BuiltTool, context: AgentContext) -> None:
        self.run, self.call, self.tool, self.context = run, call, tool, context
        self.instance = tool.instance(call.arguments)
        self.tries = 0  # in this process

    async def outcome(self) -> Outcome:
        was_started = self.call.id in self.run.state.in_flight
        if not was_started and (refusal := await self._refusal()):
            return Failure(refusal, "refused")
        if self.tool.agent:
            return await self._delegate(self.tool.agent)
        settled = await self._doubt("the process stopped during the call") if was_started else None
        while not settled:
            await self._start()
            try:
                settled = await self._invoke(type(self.instance).__call__)
            except OutcomeUnknown as error:
                settled = await self._doubt(str(error), isinstance(error, _TimedOut))
        return settled

    async def _refusal(self) -> str | None:
        """Why the call may not start. While its guard is asked, a parallel call may use up the limit."""
        return self._over_limit() or await self._not_allowed() or self._over_limit()

    def _was_asked(self, kind: Kind) -> bool:
        return pending_id(self.run, self.call, kind) in self.run.state.asked

    def _other_calls(self) -> list[ev.Call]:
        return [call for turn in self.run.state.turns for call in turn.calls if call.id != self.call.id]

    def _over_limit(self) -> str | None:
        if self.tool.agent:
            return too_deep(self.run)
        if not self.tool.quota:
            return None
        name, limit = self.tool.quota
        sharing = {tool.name for tool in self.run.tools if tool.quota and tool.quota[0] == name}
        made = [call for call in self._other_calls() if call.id in self.run.state.starts]
        if sum(call.tool in sharing for call in made) >= limit:
            return f"{name} ({limit}) is used up; go on with what you have"
        return None

    async def _not_allowed(self) -> str | None:
        guard, verdict, reason = self.run.built.guard, "allow", ""
        if self._was_asked("approval"):
            verdict = "ask"
        elif guard and not self.tool.is_control:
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
        doubted = (call for call in self._other_calls() if call.id in self.run.state.unknown)
        return any(call.tool == self.call.tool and self._same_arguments(call) for call in doubted)

    def _same_arguments(self, other: ev.Call) -> bool:
        """As written or as validated, so that 5 and "5" are the same."""
        try:
            return (
                other.arguments == self.call.arguments or self.tool.instance(other.arguments) == self.instance
            )
        except ToolError:
            return False

    async def _start(self, child_id: str | None = None) -> None:
        self.run.stop_if_leaving()
        self.tries += 1
        arguments = shown(self.run, self.call) if self.run.built.is_workflow else None
        self.run.record(
            ev.ToolStarted(call_id=self.call.id, tool=self.tool.name, arguments=arguments, child_id=child_id)
        )
        if not (self.tool.is_control and self.tool.idempotent):
            await self.run.commit()  # before the effect, so that a crash cannot hide it

    async def _invoke(self, method: Callable[..., Any]) -> Outcome:
        return await self.run.services.call_tool(self.run, self.call, lambda: self._run_code(method))

    async def _run_code(self, method: Callable[..., Any]) -> Outcome:
        limit = asyncio.timeout(self.tool.policy.timeout)
        try:
            async with limit:
                value = await hooks.contained(self._value_of(method))
            return outcome_of(value, self.context, may_finish=not self.run.built.is_workflow)
        except (OutcomeUnknown, Stop):
            raise
        except Exception as error:
            if (task := asyncio.current_task()) and task.cancelling():
                raise
            if limit.expired():
                raise _TimedOut(f"it timed out after {self.tool.policy.timeout:g} s") from None
            if not isinstance(error, SgrError):  # without its message, which no processor has seen
                frame = traceback.extract_tb(error.__traceback__)[-1]
                place = f"{frame.filename}:{frame.lineno}"
                logger.warning("the tool %s raised %s at %s", self.tool.name, type(error).__name__, place)
            return Failure(describe(error))

    async def _value_of(self, method: Callable[..., Any]) -> Any:
        """A generator does its work only as it is read, so that is a part of the call."""
        value = await invoke(method, self.instance, self.context, self.run.config, **self.tool.kwargs)
        if inspect.isasyncgen(value):
            return [item async for item in value]
        return await in_thread(list, value) if inspect.isgenerator(value) else value

    async def _doubt(self, why: str, timed_out: bool = False) -> Outcome | None:
        """What to make of a call that may or may not have taken effect. None means: call it again."""
        if self._was_asked("in_doubt"):
            return self._as_a_person_decided()
        tool, policy = self.tool, self.tool.policy.on_interrupt
        may_repeat = self.tries < MAX_TRIES and self.run.state.attempts[self.call.id] < MAX_ATTEMPTS
        may_yet_finish = timed_out and tool.is_sync  # a thread cannot be stopped
        found = await self._recovered()
        if found and found is not _NOT_DONE:
            return found
        if found and may_repeat and not may_yet_finish:
            return None
        if policy == "fail":
            return _unknown(why)
        retries = policy == "retry" or (policy is None and tool.idempotent and not timed_out)
        if retries and may_repeat:
            return None
        if tool.idempotent and policy != "ask":
            return Failure(why)
        return self._as_a_person_decided()

    def _as_a_person_decided(self) -> Outcome | None:
        decided = decision(self.run, self.call, "in_doubt")
        if not decided.approved:
            return _unknown(decided.text or "it was interrupted, and a person chose not to repeat it")
        return None if decided.text is None else Result(decided.text)

    async def _recovered(self) -> Outcome | None:
        """Ask the tool's `recover` about the call. None means that it cannot tell."""
        if not (recover := type(self.instance).recover):
            return None
        try:
            outcome = await self._invoke(recover)
        except OutcomeUnknown:
            return None
        if isinstance(outcome, Failure) or (isinstance(outcome, Result) and outcome.value is None):
            return None
        return _NOT_DONE if isinstance(outcome, Result) and outcome.value is NOT_DONE else outcome

    async def _delegate(self, agent: str) -> Outcome:
        run, call = self.run, self.call
        if call.id not in run.state.in_flight:
            await self._start(ev.child_id(run.id, call.id))
        child = await run.services.run_child(run, call.id, agent, call.arguments["task"])
        match last := child.last:
            case ev.RunWaiting():
                raise NeedsDecision(last.pending)
            case ev.RunCompleted() if last.output is not None:
                return Result(last.output, usage=last.usage)
            case ev.RunCompleted() if child.sources and not run.built.is_workflow:
                cited = "\n".join(map(str, child.sources.values()))
                return Result(f"{last.answer}\n\nIts sources:\n{cited}", usage=last.usage)
            case ev.RunCompleted():
                return Result(last.answer, usage=last.usage)
            case ev.RunFailed():
                return Failure(f"{agent} failed: {last.error}", usage=last.usage)
            case ev.RunCancelled():
                return Failure(f"{agent} failed: cancelled", usage=last.usage)
        raise JournalError(f"run {last.run_id} stopped without an end")
