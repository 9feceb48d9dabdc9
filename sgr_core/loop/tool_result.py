"""From what a tool gave back to the event that records it."""

import contextlib
import json
import re
from collections.abc import Awaitable, Callable
from typing import Literal

from pydantic_core import to_json

from sgr_core import events as ev
from sgr_core import hooks
from sgr_core._text import Json, map_texts, shorten
from sgr_core.agents.prompts import fill
from sgr_core.errors import SgrError, Stop, ToolError, describe
from sgr_core.loop.context_state import SOURCE_TEXTS
from sgr_core.loop.run import Run
from sgr_core.tools import AgentContext, paging
from sgr_core.tools.attachments import split_attachments
from sgr_core.tools.outcomes import Failure, Finish, Handoff, Outcome, Question, Result, Validated
from sgr_core.tools.serialize import as_content, as_data
from sgr_core.tools.toolbox import BuiltTool

_JSON_STRING = re.compile(r'("(?:[^"\\]++|\\.)*+")')


async def record_result(
    run: Run, call: ev.Call, tool: BuiltTool | None, outcome: Outcome, context: AgentContext
) -> None:
    """Record a call's result, or the question that its tool puts to the user."""
    if isinstance(outcome, Finish):
        outcome = _checked_answer(run, tool, outcome)
    elif isinstance(outcome, Handoff) and outcome.agent not in run.config.handoffs:
        outcome = Failure(f"{outcome.agent} is not one of this agent's `handoffs`")
    if isinstance(outcome, Finish) and run.agent.output:
        run.validated_output = outcome.answer
    result, is_output = _draft(run, call, outcome), isinstance(outcome, Finish | Question)
    try:
        if run.built.processors:
            await _process_findings(run, result, context)
            if not (tool and tool.is_control):  # its text went through them with the model's reply
                await _process_content(run, result, "output" if is_output else "tool_result", context)
    except SgrError as error:  # the call has happened, so it gets a result all the same
        result = ev.ToolFinished(call_id=call.id, tool=call.tool, outcome="refused", usage=result.usage)
        result.content = run.scrubber.error(f"withheld: {error}")
        result.stop = run.scrubber.error(describe(error)) if isinstance(error, Stop) else None
        _record(run, result)
        raise
    limit = result_limit(run, tool)
    if len(result.content) > limit and not (result.ends_run or run.built.is_workflow):
        if isinstance(outcome, Question):
            result.content = shorten(result.content, limit)
        elif not (tool and tool.cls is paging.ReadCutResultTool):
            paging.cut(result, limit)
    if isinstance(outcome, Question):
        fields = result.model_dump(include={*ev.ToolReturned.model_fields})
        _record(run, ev.ToolAsked(**fields, state=as_data(outcome.state)))
    else:
        _record(run, result)


def result_limit(run: Run, tool: BuiltTool | None) -> int:
    """Return how many characters of a tool's result the model is shown at once."""
    return (tool and tool.result_limit) or run.config.execution.max_result_chars


def record_answer(run: Run, call: ev.Call, answer: str) -> None:
    """Record the user's answer to a tool's question as the call's result. Processors saw it as input."""
    if note := run.config.prompts.clarification_response_str:
        answer = f"{answer}\n\n{fill(note, run.state.started, run.tools)}"
    _record(run, ev.ToolFinished(call_id=call.id, tool=call.tool, content=run.scrubber.result(answer)))


def record_stop(run: Run, call: ev.Call, reason: str) -> None:
    """Record a `Stop` from a guard or a tool as the call's result, so that no crash can lose it."""
    reason = run.scrubber.error(reason)
    outcome: Literal["unknown", "refused"] = "unknown" if call.id in run.state.in_flight else "refused"
    result = ev.ToolFinished(call_id=call.id, tool=call.tool, outcome=outcome, stop=reason)
    result.content = f"stopped: {reason}"
    _record(run, result)


def _checked_answer(run: Run, tool: BuiltTool | None, finish: Finish) -> Outcome:
    """Hold any tool that ends the run to the agent's `output` type."""
    final = run.tools.final
    if finish.failed or not run.agent.output or not final or tool is final or isinstance(finish, Validated):
        return finish
    with contextlib.suppress(Exception):  # this takes an instance of the type as it is
        return Finish(vars(final.cls.model_validate({"answer": finish.answer}))["answer"])
    try:
        return Finish(vars(final.instance({"answer": as_data(finish.answer)}))["answer"])
    except ToolError as error:
        return Failure(str(error))


def _draft(run: Run, call: ev.Call, outcome: Outcome) -> ev.ToolFinished:
    """Turn an outcome into an event, with the sources and searches that are new, and without secrets."""
    result, scrubber = ev.ToolFinished(call_id=call.id, tool=call.tool), run.scrubber
    match outcome:
        case Result(value):
            value, result.attachments = split_attachments(value)
            result.usage = outcome.usage
        case Failure(value):
            result.outcome, result.usage = outcome.kind, outcome.usage
        case Finish(value):
            result.ends_run = "failed" if outcome.failed else "completed"
        case Handoff(agent):
            result.handoff = agent
            value = f"The conversation is now with {agent}, and that is you. Go on with the user's request."
        case Question(value):
            pass
    content, result.is_json = as_content(value)
    result.content = scrubber.result(content) if result.outcome == "ok" else scrubber.error(content)
    result.sources = [
        ev.Source(**map_texts(vars(source), scrubber.result)) for source in run.shared.sources()
    ]
    if searches := run.shared.searches():
        result.changes = {"searches": map_texts(searches, scrubber.result)}
    return result


async def _process_findings(run: Run, result: ev.ToolFinished, context: AgentContext) -> None:
    async def process(fields: Json, *names: str) -> None:
        texts = {name: fields[name] for name in names}
        fields |= await hooks.process(run.built.processors, texts, "tool_result", context, result.tool)

    for source in result.sources:
        await process(vars(source), *SOURCE_TEXTS)
    for search in result.changes.get("searches", []):
        await process(search, "query", "answer", "citations")


async def _process_content(
    run: Run, result: ev.ToolFinished, stage: hooks.Stage, context: AgentContext
) -> None:
    def process(text: str) -> Awaitable[str]:
        return hooks.process(run.built.processors, text, stage, context, result.tool)

    if result.is_json:
        result.content = await _with_escaped_strings(result.content, process)
    result.content = await process(result.content)
    result.is_json = result.is_json and _is_json(result.content)


async def _with_escaped_strings(text: str, change: Callable[[str], Awaitable[str]]) -> str:
    """Process each JSON string that holds an escape by itself, since an escape could hide a match."""
    parts = _JSON_STRING.split(text)
    for index in range(1, len(parts), 2):
        if "\\" in parts[index]:
            parts[index] = to_json(await change(json.loads(parts[index]))).decode()
    return "".join(parts)


def _record(run: Run, event: ev.ToolAsked | ev.ToolFinished) -> None:
    if isinstance(event, ev.ToolFinished) and event.handoff and (first := run.state.handoff_due):
        event.handoff, event.outcome, event.content = None, "refused", f"it was handed to {first} already"
    # Each change builds on the last, so nothing may be awaited between taking and recording it.
    if changes := run.shared.changes():
        event.changes = event.changes | map_texts(changes, run.scrubber.result)
    if (child := run.children.pop(event.call_id, None)) and isinstance(event, ev.ToolFinished):
        event.called, event.doubts = sorted(child.called()), sorted(child.doubts())
    run.record(event)


def _is_json(text: str) -> bool:
    try:
        json.loads(text)
    except ValueError:
        return False
    return True
