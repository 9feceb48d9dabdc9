"""From what a tool gave back to the event that records it."""

import json
from dataclasses import dataclass
from typing import Any, Literal

from pydantic_core import to_json

from sgr_core import events as ev
from sgr_core.agents.prompts import fill
from sgr_core.errors import SgrError, ToolError
from sgr_core.runtime import hooks
from sgr_core.runtime.run import Run
from sgr_core.text import MAX_DEPTH, nested_too_deep, shorten, well_formed
from sgr_core.tools import AgentContext, AgentStatesEnum
from sgr_core.tools.toolbox import BoundTool

_ENDS: dict[str, Literal["completed", "failed"]] = {
    "completed": "completed",
    "failed": "failed",
    "error": "failed",
}


@dataclass
class Outcome:
    value: Any
    kind: Literal["ok", "error", "refused", "unknown"] = "ok"
    is_answer: bool = False  # the user's, to the tool's question
    usage: ev.Usage | None = None


def as_content(value: Any) -> tuple[str, bool]:
    """A value as text, and whether that text is JSON. What JSON cannot hold is written as by `str`."""
    if isinstance(value, str):
        return well_formed(value), False
    try:
        text = to_json(well_formed(value), inf_nan_mode="strings", fallback=str).decode()
        return text, text.count("[") + text.count("{") <= MAX_DEPTH or not nested_too_deep(json.loads(text))
    except (ValueError, RecursionError):
        return well_formed(repr(value)), False


async def record_result(
    run: Run, call: ev.Call, tool: BoundTool | None, outcome: Outcome, context: AgentContext
) -> None:
    went_well = outcome.kind == "ok" and not outcome.is_answer
    ends = _ENDS.get(context.state) if went_well and not run.agent.is_workflow else None
    value = context.execution_result if ends and context.execution_result is not None else outcome.value
    if outcome.is_answer and (note := run.config.prompts.clarification_response_str):
        value = f"{value}\n\n{fill(note, run.state.started, run.tools)}"
    if ends == "completed" and run.agent.output and run.tools.final and tool is not run.tools.final:
        try:
            value = run.tools.final.instance({"answer": as_data(value)}).model_dump(by_alias=True)["answer"]
        except ToolError as error:
            value, ends, outcome.kind = str(error), None, "error"
    content, is_json = as_content(value)
    content = (
        run.agent.scrubber.result(content) if outcome.kind == "ok" else run.agent.scrubber.error(content)
    )
    sources, stop = run.shared.sources(), None
    if run.agent.processors and not (outcome.is_answer or (tool and tool.is_bookkeeping)):
        try:
            content = await hooks.process(
                run.agent.processors, content, "output" if ends else "tool_result", context, call.tool
            )
            sources = [await _processed(run, source, context, call.tool) for source in sources]
            is_json = is_json and _is_json(content)
        except SgrError as error:  # the call has happened, so it gets a result all the same
            content, sources, is_json, ends, outcome.kind, stop = (
                f"withheld: {error}",
                [],
                False,
                None,
                "refused",
                error,
            )
    if not (ends or run.agent.is_workflow or outcome.is_answer):
        cut = shorten(content, (tool and tool.result_limit) or run.config.execution.max_result_chars)
        content, is_json = cut, is_json and cut == content
    told: dict[str, Any] = {"call_id": call.id, "tool": call.tool, "content": content, "sources": sources}
    told["changes"] = run.shared.changes()
    if outcome.kind == "ok" and went_well and context.state == AgentStatesEnum.WAITING_FOR_CLARIFICATION:
        run.record(ev.ToolAsked(**told))
        return
    run.children.pop(call.id, None)
    run.record(
        ev.ToolFinished(**told, outcome=outcome.kind, is_json=is_json, ends_run=ends, usage=outcome.usage)
    )
    if stop:
        raise stop


async def _processed(run: Run, source: ev.Source, context: AgentContext, tool: str) -> ev.Source:
    texts = source.model_dump(include={"url", "title", "snippet", "full_content"})
    return source.model_copy(
        update=await hooks.process(run.agent.processors, texts, "tool_result", context, tool)
    )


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
