"""From what a tool gave back to the event that records it."""

import json
import re
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any, Literal

from pydantic_core import to_json

from sgr_core import events as ev
from sgr_core import hooks
from sgr_core._text import MAX_DEPTH, Json, map_texts, nested_too_deep, shorten, well_formed
from sgr_core.agents.prompts import fill
from sgr_core.errors import SgrError, ToolError
from sgr_core.loop.context_state import SOURCE_TEXTS
from sgr_core.loop.run import Run
from sgr_core.tools import AgentContext, AgentStatesEnum
from sgr_core.tools.toolbox import BuiltTool

_ENDS: dict[str, Literal["completed", "failed"]] = {
    "completed": "completed",
    "failed": "failed",
    "error": "failed",
}
_JSON_STRING = re.compile(r'("(?:[^"\\]++|\\.)*+")')


@dataclass
class Outcome:
    value: Any
    kind: Literal["ok", "error", "refused", "unknown"] = "ok"
    is_answer: bool = False  # the user's, to the tool's question
    usage: ev.Usage | None = None


async def record_result(
    run: Run, call: ev.Call, tool: BuiltTool | None, outcome: Outcome, context: AgentContext
) -> None:
    """Record a call's result, or the question that its tool puts to the user."""
    returned = outcome.kind == "ok" and not outcome.is_answer
    asks = returned and context.state == AgentStatesEnum.WAITING_FOR_CLARIFICATION
    ends = _ENDS.get(context.state) if returned and not run.agent.is_workflow else None
    if ends:
        outcome = _as_answer(run, tool, outcome, context)
        ends = ends if outcome.kind == "ok" else None
    result = _draft(run, call, outcome)
    result.ends_run = ends
    try:
        if run.agent.processors:
            await _process_findings(run, result, context)
            # An answer, and what a bookkeeping tool says, went through them as they came in.
            if not (outcome.is_answer or (tool and tool.is_control)):
                await _process_content(run, result, "output" if ends or asks else "tool_result", context)
    except SgrError as error:  # the call has happened, so it gets a result all the same
        result = ev.ToolFinished(call_id=call.id, tool=call.tool, outcome="refused", usage=outcome.usage)
        result.content = f"withheld: {error}"
        _record(run, result)
        raise
    if not (ends or outcome.is_answer or run.agent.is_workflow):
        _cut(result, (tool and tool.result_limit) or run.config.execution.max_result_chars)
    if asks:
        _record(run, ev.ToolAsked(**result.model_dump(include={*ev.ToolReturned.model_fields})))
    else:
        _record(run, result)


def _as_answer(run: Run, tool: BuiltTool | None, outcome: Outcome, context: AgentContext) -> Outcome:
    """What a tool that ends the run has given. With `output` set, it must fit that type."""
    answer = outcome.value if context.execution_result is None else context.execution_result
    final = run.tools.final
    if context.state == AgentStatesEnum.COMPLETED and run.agent.output and final and tool is not final:
        try:
            answer = final.instance({"answer": as_data(answer)}).model_dump(by_alias=True)["answer"]
        except ToolError as error:
            return Outcome(str(error), "error")
    return Outcome(answer)


def _draft(run: Run, call: ev.Call, outcome: Outcome) -> ev.ToolFinished:
    """The result as text, with the sources and searches that are new, and without secrets."""
    value, scrubber = outcome.value, run.agent.scrubber
    if outcome.is_answer and (note := run.config.prompts.clarification_response_str):
        value = f"{value}\n\n{fill(note, run.state.started, run.tools)}"
    content, is_json = as_content(value)
    sources = [ev.Source(**map_texts(vars(source), scrubber.result)) for source in run.shared.sources()]
    searches = map_texts(run.shared.searches(), scrubber.result)
    return ev.ToolFinished(
        call_id=call.id,
        tool=call.tool,
        content=scrubber.result(content) if outcome.kind == "ok" else scrubber.error(content),
        is_json=is_json,
        outcome=outcome.kind,
        usage=outcome.usage,
        sources=sources,
        changes={"searches": searches} if searches else {},
    )


async def _process_findings(run: Run, result: ev.ToolFinished, context: AgentContext) -> None:
    async def process(fields: Json, *names: str) -> None:
        texts = {name: fields[name] for name in names}
        fields |= await hooks.process(run.agent.processors, texts, "tool_result", context, result.tool)

    for source in result.sources:
        await process(vars(source), *SOURCE_TEXTS)
    for search in result.changes.get("searches", []):
        await process(search, "query", "answer", "citations")


async def _process_content(
    run: Run, result: ev.ToolFinished, stage: hooks.Stage, context: AgentContext
) -> None:
    def process(text: str) -> Awaitable[str]:
        return hooks.process(run.agent.processors, text, stage, context, result.tool)

    if result.is_json:
        result.content = await _with_escaped_strings(result.content, process)
    result.content = await process(result.content)
    result.is_json = result.is_json and _is_json(result.content)


async def _with_escaped_strings(text: str, change: Callable[[str], Awaitable[str]]) -> str:
    """JSON with each string changed that holds an escape, since one could hide a match from a processor."""
    parts = _JSON_STRING.split(text)
    for index in range(1, len(parts), 2):
        if "\\" in parts[index]:
            parts[index] = to_json(await change(json.loads(parts[index]))).decode()
    return "".join(parts)


def _cut(result: ev.ToolFinished, limit: int) -> None:
    if len(result.content) > limit:
        result.content, result.is_json = shorten(result.content, limit), False


def _record(run: Run, event: ev.ToolAsked | ev.ToolFinished) -> None:
    # Each change builds on the last, so nothing may be awaited between taking and recording it.
    if changes := run.shared.changes():
        event.changes = event.changes | map_texts(changes, run.agent.scrubber.result)
    run.children.pop(event.call_id, None)
    run.record(event)


def as_content(value: Any) -> tuple[str, bool]:
    """A value as text, and whether that text is JSON. What JSON cannot hold is written as by `str`."""
    if isinstance(value, str):
        return well_formed(value), False
    try:
        text = to_json(well_formed(value), inf_nan_mode="strings", fallback=str).decode()
        is_shallow = text.count("[") + text.count("{") <= MAX_DEPTH  # which spares parsing it
        return text, is_shallow or not nested_too_deep(json.loads(text))
    except (ValueError, TypeError, RecursionError):
        return well_formed(repr(value)), False


def as_data(value: Any) -> Any:
    """A value as it will be when it is read back from the journal."""
    return _parsed(*as_content(value))


def value_of(result: ev.ToolFinished) -> Any:
    return _parsed(result.content, result.is_json)


def _parsed(content: str, is_json: bool) -> Any:
    return json.loads(content) if is_json else content


def _is_json(text: str) -> bool:
    try:
        json.loads(text)
    except ValueError:
        return False
    return True
