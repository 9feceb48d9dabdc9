"""Asking the model for one step, and turning its response into an event."""

import time
from collections.abc import Iterator
from typing import Any

from sgr_core import events as ev
from sgr_core import hooks
from sgr_core._text import Json, one_line, shorten
from sgr_core.agents.base import Strategy
from sgr_core.agents.chat_templates import visible
from sgr_core.agents.compaction import (
    SUMMARY_CHARS,
    compact,
    compaction_due,
    drop_older_half,
    nears_window,
    shorter_reply,
    summary_request,
    without_history,
    without_media,
)
from sgr_core.agents.step import ParsedStep, StepRequest
from sgr_core.agents.text_calls import CUT_OFF, unwrapped
from sgr_core.llm.base import ModelDelta, ModelRequest, ModelResponse, PartialResponse
from sgr_core.llm.endpoint import Endpoint
from sgr_core.llm.errors import ModelError
from sgr_core.llm.learned_quirks import COUNTS_REPLY
from sgr_core.llm.models import Models
from sgr_core.llm.retry import with_retries
from sgr_core.llm.schema.strict import restore_arguments
from sgr_core.loop.run import Run
from sgr_core.messages import ToolCall
from sgr_core.tools.builtin.control import ReasoningTool

MAX_CALLS = 128  # in one reply
KEPT_OF_UNUSABLE = 2000  # characters
_TRACED = ("temperature", "top_p", "max_tokens", "seed")


async def call_model(run: Run, strategy: Strategy, models: Models) -> ev.ModelReplied:
    """Get the next step from the model. Raises `ModelError` once every fallback has failed."""

    async def record(event: ev.Event) -> None:
        run.record(event)
        await run.commit()

    async def attempt(endpoint: Endpoint) -> ev.ModelReplied:
        while True:
            request = await strategy.next_request(run, run.is_last_step)
            if cut := await _compact_if_due(run, models, request):
                await record(cut)
                continue
            try:
                return await _ask(run, strategy, models, request)
            except ModelError as error:
                if error.kind != "overflow" or not (cut := await _make_room(run, models, request, error)):
                    raise
                if error.usage:
                    cut.usage = error.usage + (cut.usage or ev.Usage())
                await record(cut)

    agent = run.agent
    try:
        replied = await with_retries(
            attempt, agent.endpoints, run.scrubber.error, run.state.model_index, record
        )
    except ModelError as error:
        run.unrecorded = error.usage
        raise
    return await processed(run, replied) if agent.processors else replied


async def _ask(run: Run, strategy: Strategy, models: Models, request: StepRequest) -> ev.ModelReplied:
    began, deltas = time.monotonic(), _Deltas(run, strategy, request)
    run.is_asking = True
    response = await models.complete(request.model_request, None if run.built.processors else deltas.add)
    run.unrecorded = response.usage  # a strategy or a processor may yet end the run
    deltas.publish()
    replied = _replied(run, request, response, strategy.parse_response(request, response))
    replied.seconds = round(time.monotonic() - began, 3)
    return replied


async def _compact_if_due(run: Run, models: Models, request: StepRequest) -> ev.Compacted | None:
    """Return the compaction that has to come before this request, if there is one."""
    if due := compaction_due(run):
        return await _compact(run, models) if run.config.execution.summarize else due
    return await _compact(run, models) if nears_window(request.model_request) else None


async def _make_room(
    run: Run, models: Models, request: StepRequest, error: ModelError
) -> ev.Compacted | None:
    """Return the next remedy for an overflow: fewer turns, no tools' files, no thread history, a shorter reply."""
    shorter = shorter_reply(run.state, request.model_request.token_limit())
    if shorter and COUNTS_REPLY.search(error.refusal):
        return shorter
    return await _compact(run, models) or without_media(run.state) or without_history(run.state) or shorter


async def _compact(run: Run, models: Models) -> ev.Compacted | None:
    """Shrink the turns, with a summary if the agent asks for one and the model can write it."""
    if not (run.config.execution.summarize and (cut := drop_older_half(run.state))):
        return compact(run.state)
    try:
        response = await models.complete(summary_request(run, cut))
    except ModelError as error:
        if error.kind != "overflow":
            raise
        response = ModelResponse(usage=error.usage)
    run.unrecorded = response.usage
    if summary := visible(response.text).strip():
        summary = shorten(summary, SUMMARY_CHARS)
        cut.summary = await hooks.process(run.built.processors, summary, "reasoning", run.context())
    else:
        cut = compact(run.state) or cut
    cut.usage = response.usage
    return cut


def _replied(run: Run, request: StepRequest, response: ModelResponse, step: ParsedStep) -> ev.ModelReplied:
    turn = len(run.state.turns) + 1
    calls = [
        _call(run, request, raw, f"{turn}.{index}", response)
        for index, raw in enumerate(unwrapped(step.calls, run.tools)[:MAX_CALLS], 1)
    ]
    problem = None if calls else run.scrubber.error(response.problem or step.problem or "make a call")
    found = [run.tools.find(call.tool) for call in calls]
    return ev.ModelReplied(
        step=run.state.step,
        prelude=request.reasoning_only
        and all(tool and issubclass(tool.cls, ReasoningTool) for tool in found),
        model=run.endpoint.model,
        thought=step.thought,
        calls=calls,
        text="" if calls else shorten(response.text, KEPT_OF_UNUSABLE),
        problem=problem,
        echo=response.provider_data,
        usage=response.usage or ev.Usage(),
        response=_for_traces(request.model_request, response),
    )


def _for_traces(request: ModelRequest, response: ModelResponse) -> Json:
    sent = {"max_tokens": request.token_limit()} | request.parameters() | request.endpoint.llm.extra_body
    settings = {name: sent[name] for name in _TRACED if isinstance(sent.get(name), int | float)}
    details = {"id": response.id, "finish_reason": response.finish_reason, "settings": settings}
    return {name: value for name, value in details.items() if value}


def _call(run: Run, request: StepRequest, raw: ToolCall, call_id: str, response: ModelResponse) -> ev.Call:
    tool, problem = run.tools.find(raw.name), None
    if tool is None:
        problem = f"there is no tool {one_line(raw.name, 80)!r}; the tools are {', '.join(t.name for t in run.tools)}"
    elif raw.problem and response.cut_off:
        problem = CUT_OFF
    elif raw.problem:
        problem = f"the arguments are not valid JSON ({raw.problem}); call it again"
    elif run.is_last_step and tool is not run.tools.final:
        problem = f"{tool.name} was not run, since the last step is for the final answer"
    elif not request.tools.find(tool.name):
        problem = f"{tool.name} is not available at this step"
    name = tool.name if tool else one_line(raw.name, 80)
    arguments = restore_arguments(raw.arguments, tool.schema) if tool else raw.arguments
    return ev.Call(
        id=call_id,
        tool=name,
        arguments=arguments,
        problem=problem,
        provider_id=raw.id,
        echo=raw.provider_data,
    )


async def processed(run: Run, replied: ev.ModelReplied) -> ev.ModelReplied:
    """Put all that the model wrote for people to read through the processors, before it is recorded."""
    processors, context = run.built.processors, run.context()
    for call in replied.calls:
        tool = run.tools.find(call.tool)
        if tool and (key := getattr(tool.cls, "user_facing_field", None)) in call.arguments:
            said = await hooks.process(processors, call.arguments[key], "output", context)
            if said != call.arguments[key]:  # what led up to it is likely to hold the same words
                kept = {
                    name: value for name, value in call.arguments.items() if name in tool.schema["properties"]
                }
                call.arguments, replied.thought, replied.echo = kept | {key: said}, "", {}
        if tool and tool.is_control:
            rest = {name: value for name, value in call.arguments.items() if name not in (key, "status")}
            call.arguments |= await hooks.process(processors, rest, "reasoning", context)
    replied.thought, replied.text = await hooks.process(
        processors, [replied.thought, replied.text], "reasoning", context
    )
    hidden = {key: text for key, text in replied.echo.items() if isinstance(text, str)}
    if (changed := await hooks.process(processors, hidden, "reasoning", context)) != hidden:
        replied.echo = changed
    signed = [text for value in replied.echo.values() for text in _texts_in_blocks(value)]
    if await hooks.process(processors, signed, "reasoning", context) != signed:
        replied.echo = changed  # a block that was edited would no longer match its signature
    return replied


def _texts_in_blocks(value: Any) -> Iterator[str]:
    """Yield the readable text in blocks of thinking, and none of their signatures or ids."""
    if isinstance(value, list):
        for item in value:
            yield from _texts_in_blocks(item)
    elif isinstance(value, dict):
        for key, item in value.items():
            if isinstance(item, str) and key in ("text", "thinking", "summary"):
                yield item
            else:
                yield from _texts_in_blocks(item)


class _Deltas:
    """Publishes the thought and the answer to live readers while the model writes them."""

    def __init__(self, run: Run, strategy: Strategy, request: StepRequest) -> None:
        self._run, self._strategy = run, strategy
        self._partial = PartialResponse(may_call=bool(request.model_request.tools))
        self._sent = {"reasoning": "", "answer": ""}
        self._count = self._parsed = 0  # the deltas so far, and at the last parse

    def add(self, delta: ModelDelta) -> None:
        self._partial.add(delta)
        self._count += 1
        if self._count > self._parsed * 1.0025:  # each parse reads the whole response, so they thin out
            self.publish()

    def publish(self) -> None:
        run = self._run
        if self._parsed == self._count or not run.wants_deltas:
            return
        self._parsed = self._count
        thought, answer = self._strategy.parse_partial(self._partial)
        if run.agent.output:  # a typed answer may yet be refused
            answer = ""
        for kind, text in (("reasoning", self._partial.thinking + thought), ("answer", answer)):
            sent = self._sent[kind]
            if len(text) > len(sent) and text.startswith(sent):
                self._sent[kind] = text
                new = text[len(sent) :].encode(errors="replace").decode()
                run.publish(ev.Delta(run_id=run.id, at=time.time(), kind=kind, text=new, offset=len(sent)))
