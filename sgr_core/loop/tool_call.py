"""Bringing a tool call to its result: the checks before it, the call itself, and any doubt about it."""

import asyncio
from typing import TypeVar

from sgr_core import events as ev
from sgr_core import hooks
from sgr_core.errors import OutcomeUnknown, Stop, ToolError, describe
from sgr_core.loop.approval import hold_to_approval, refusal
from sgr_core.loop.decisions import NeedsDecision, decision
from sgr_core.loop.delegation import delegate
from sgr_core.loop.in_doubt import settle, unknown
from sgr_core.loop.run import Run
from sgr_core.loop.tool_result import record_answer, record_result, record_stop
from sgr_core.loop.valid_call import TimedOut, ValidCall
from sgr_core.tools import AgentContext
from sgr_core.tools.base import name_of
from sgr_core.tools.outcomes import Failure, Outcome
from sgr_core.tools.toolbox import BuiltTool, remote_source

E = TypeVar("E", bound=BaseException)


async def call_tools(run: Run, calls: list[ev.Call]) -> list[ev.Pending]:
    """Make the calls at once, and return what those that have no result yet are waiting for."""
    running = [call_tool(run, call, run.tools.find(call.tool)) for call in calls]
    if len(running) <= 1:
        return await running[0] if running else []
    # One call's failure does not interrupt the others, which would leave them in doubt.
    outcomes = await asyncio.gather(*running, return_exceptions=True)
    if errors := [outcome for outcome in outcomes if isinstance(outcome, BaseException)]:
        raise most_serious(errors)
    return [item for outcome in outcomes if isinstance(outcome, list) for item in outcome]


def most_serious(errors: list[E]) -> E:
    """Choose the error of parallel calls to fail the run with. A `Stop` goes first."""
    return next((error for error in errors if isinstance(error, Stop)), errors[0])


async def call_tool(run: Run, call: ev.Call, tool: BuiltTool | None) -> list[ev.Pending]:
    """Record the call's result, or return what it waits for."""
    try:
        while call.id not in run.state.results:  # again after each question that the tool asks
            await hooks.contained(_advance(run, call, tool))
    except NeedsDecision as needed:
        return needed.pending
    except Stop as stop:
        if not run.stop_reason:
            record_stop(run, call, describe(stop))
        await run.commit()  # now, since the calls beside this one may take long
        raise
    if not (tool and tool.is_control):
        await run.commit()
    return []


async def _advance(run: Run, call: ev.Call, tool: BuiltTool | None) -> None:
    context = run.context()
    context.idempotency_key = run.key(call.id)
    if call.id in run.state.questions:
        attempt, question = run.state.last_questions[call.id]
        shown = {"tool": question.client_tool, "arguments": call.arguments} if question.client_tool else {}
        answer = decision(run, call, "clarification", attempt, question=question.content, **shown).text or ""
        if question.state is None:
            record_answer(run, call, answer)
            return
        context.answer, context.question_state = answer, question.state
    await record_result(run, call, tool, await _outcome(run, call, tool, context), context)


async def _outcome(run: Run, call: ev.Call, tool: BuiltTool | None, context: AgentContext) -> Outcome:
    try:
        if call.problem or not tool or _is_another_tool(run, call, tool):
            raise ToolError(call.problem or f"the tool {call.tool} is gone")
        return await _execute(ValidCall(run, call, tool, context))
    except ToolError as error:
        if call.id in run.state.in_flight and not (tool and tool.idempotent):
            return unknown(f"the process stopped during the call, and now: {error}")
        return Failure(str(error))


def _is_another_tool(run: Run, call: ev.Call, tool: BuiltTool) -> bool:
    """While a run waits, a server's list can change so that the name in a call falls to another tool."""
    shown = next((each for each in run.state.offered or () if each["name"] == call.tool), {})
    return remote_source(shown) not in (None, [tool.toolset, name_of(tool.cls)])


async def _execute(valid: ValidCall) -> Outcome:
    state, call_id = valid.run.state, valid.call.id
    was_started = call_id in state.in_flight
    if not (was_started or call_id in state.questions) and (refused := await refusal(valid)):
        return refused
    hold_to_approval(valid)
    if valid.tool.agent:
        return await delegate(valid, valid.tool.agent)
    outcome = await settle(valid, "the process stopped during the call") if was_started else None
    while not outcome:
        await valid.start()
        try:
            outcome = await valid.attempt()
        except OutcomeUnknown as error:
            outcome = await settle(valid, str(error), isinstance(error, TimedOut))
    return outcome
