"""Getting one reply out of a model: with retries, fallbacks, and a smaller context if need be."""

import asyncio
import random
import time
from typing import Any

from pydantic_core import to_json

from sgr_core import events as ev
from sgr_core import hooks
from sgr_core._text import Json, one_line, shorten
from sgr_core.agents.base import Move, Request, Strategy
from sgr_core.agents.text_calls import CUT_OFF, unwrapped
from sgr_core.agents.transcript import cut_due, make_room
from sgr_core.builder.agent import NO_KEY
from sgr_core.llm.endpoint import Endpoint
from sgr_core.llm.errors import ModelError
from sgr_core.llm.openai_chat.stream import Assembler, RawCall, Reply
from sgr_core.llm.schema.strict import restore_arguments
from sgr_core.loop.run import Run
from sgr_core.tools.builtin.control import ReasoningTool

MAX_WAIT = 120  # seconds; a server that asks for more is given up on
MAX_CALLS = 128  # in one reply
KEPT_OF_UNUSABLE = 2000  # characters


async def call_model(run: Run, strategy: Strategy, is_last: bool) -> ev.ModelReplied:
    """Raises `Fault` once every model has failed."""
    retries, failures = 0, list[str]()
    while True:
        request, endpoint = await strategy.request(run, is_last), run.endpoint
        if cut := cut_due(run):
            run.record(cut)
            continue
        body = endpoint.body(request.messages, request.fields, run.state.compacted.reply_limit)
        began = time.monotonic()
        try:
            if endpoint.lacks_key:
                raise ModelError(NO_KEY, "fatal")
            reply = await run.engine.models.complete(endpoint, body, _Deltas(run, strategy).send)
        except ModelError as fault:
            reason = run.agent.scrubber.error(str(fault))
            delay = retry_delay(fault, endpoint, retries)
            if fault.kind == "overflow" and (cut := make_room(run.state, endpoint.llm.max_tokens)):
                run.record(cut)
            elif delay is not None:
                retries += 1
                run.record(ev.ModelRetried(reason=reason, delay=delay))
            else:
                times = f" {retries + 1} times" * bool(retries)
                failures.append(f"{endpoint} failed{times}: {reason}{_why_no_retry(fault)}")
                retries = 0
                run.record(_next_model(run, failures))
            await run.commit()
            await asyncio.sleep(delay or 0)
        else:
            replied = _replied(run, request, reply, strategy.read(request, reply), is_last)
            replied.usage = usage_of(endpoint, body, reply)
            replied.seconds = round(time.monotonic() - began, 3)
            return await processed(run, replied) if run.agent.processors else replied


def retry_delay(fault: ModelError, endpoint: Endpoint, retries: int) -> float | None:
    """Seconds until the next try. None if there is to be none."""
    if (
        fault.kind != "retryable"
        or retries >= endpoint.llm.max_retries
        or (fault.retry_after or 0) > MAX_WAIT
    ):
        return None
    backoff = min(endpoint.llm.retry_delay * 2.0 ** min(retries, 20), 30) * random.uniform(0.75, 1)
    return round(backoff if fault.retry_after is None else fault.retry_after, 3)


def _why_no_retry(fault: ModelError) -> str:
    if fault.kind == "overflow":
        return " (nothing is left to compact: shorten the task, the prompt or the list of tools)"
    return (
        f" (it asks for a wait of {fault.retry_after:.0f} s)" if (fault.retry_after or 0) > MAX_WAIT else ""
    )


def _next_model(run: Run, failures: list[str]) -> ev.ModelSwitched:
    endpoints = run.agent.endpoints
    if len(failures) >= len(endpoints):
        raise ModelError("; ".join(failures), "fatal")
    index = (run.state.model_index + 1) % len(endpoints)
    return ev.ModelSwitched(index=index, model=endpoints[index].model, reason=failures[-1])


def _replied(run: Run, request: Request, reply: Reply, move: Move, is_last: bool) -> ev.ModelReplied:
    turn = len(run.state.turns) + 1
    calls = [
        _call(run, request, raw, f"{turn}.{index}", reply, is_last)
        for index, raw in enumerate(unwrapped(move.calls, run.tools)[:MAX_CALLS], 1)
    ]
    problem = None if calls else run.agent.scrubber.error(reply.problem or move.problem or "make a call")
    found = [run.tools.find(call.tool) for call in calls]
    return ev.ModelReplied(
        step=run.state.step,
        prelude=request.prelude and all(tool and issubclass(tool.cls, ReasoningTool) for tool in found),
        model=run.endpoint.model,
        thought=move.thought,
        calls=calls,
        text="" if calls else shorten(reply.text, KEPT_OF_UNUSABLE),
        problem=problem,
        echo=reply.echo,
    )


def _call(run: Run, request: Request, raw: RawCall, call_id: str, reply: Reply, is_last: bool) -> ev.Call:
    tool, problem = run.tools.find(raw.name), None
    if tool is None:
        problem = f"there is no tool {one_line(raw.name, 80)!r}; the tools are {', '.join(t.name for t in run.tools)}"
    elif raw.problem:
        problem = (
            CUT_OFF if reply.cut_off else f"the arguments are not valid JSON ({raw.problem}); call it again"
        )
    elif is_last and tool is not run.tools.final:
        problem = f"{tool.name} was not run, since the last step is for the final answer"
    elif not request.tools.find(tool.name):
        problem = f"{tool.name} is not available at this step"
    name = tool.name if tool else one_line(raw.name, 80)
    arguments = restore_arguments(raw.arguments, tool.schema) if tool else raw.arguments
    return ev.Call(
        id=call_id, tool=name, arguments=arguments, problem=problem, provider_id=raw.id, echo=raw.echo
    )


def usage_of(endpoint: Endpoint, body: Json, reply: Reply) -> ev.Usage:
    def count(source: Any, *names: str) -> int:
        values = [source.get(name) for name in names] if isinstance(source, dict) else []
        return next((value for value in values if isinstance(value, int) and 0 < value < 10**9), 0)

    told = reply.usage
    prompt, completion = (
        count(told, "prompt_tokens", "input_tokens"),
        count(told, "completion_tokens", "output_tokens"),
    )
    if estimated := not (prompt or completion):  # a budget must hold on a server that counts nothing
        prompt = len(to_json(body)) // 4
        completion = (len(reply.text) + sum(len(str(call.arguments)) for call in reply.calls)) // 4 + 1
    cached = count(told.get("prompt_tokens_details"), "cached_tokens") or count(
        told, "prompt_cache_hit_tokens"
    )
    usage = ev.Usage(
        prompt_tokens=prompt,
        completion_tokens=completion,
        total_tokens=max(count(told, "total_tokens"), prompt + completion),
        cached_tokens=cached,
        model_calls=1,
        estimated=estimated,
    )
    if endpoint.llm.prices:
        usage.cost = endpoint.cost(usage)
    return usage


async def processed(run: Run, replied: ev.ModelReplied) -> ev.ModelReplied:
    """Processors see all that the model wrote for people to read, before any of it is recorded."""
    processors, context = run.agent.processors, run.context()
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
    return replied


class _Deltas:
    """Publishes what is new in an unfinished reply, unless it may yet be rewritten or refused."""

    def __init__(self, run: Run, strategy: Strategy) -> None:
        self._run, self._strategy = run, strategy
        self._sent = {"reasoning": "", "answer": ""}
        self._due = 0  # the number of chunks at which to look again

    def send(self, partial: Assembler) -> None:
        run = self._run
        if run.agent.processors or not run.wants_deltas:
            return
        if partial.chunks < self._due and not partial.finish_reason:
            return
        self._due = partial.chunks + partial.chunks // 400  # a look reads all of the reply, so they thin out
        thought, answer = self._strategy.preview(partial)
        hidden = "".join(next(iter(partial.thinking.values()), ()))
        for kind, text in (("reasoning", hidden + thought), ("answer", "" if run.agent.output else answer)):
            sent = self._sent[kind]
            if len(text) > len(sent) and text.startswith(sent):
                self._sent[kind], new = text, text[len(sent) :].encode(errors="replace").decode()
                run.publish(ev.Delta(run_id=run.id, at=time.time(), kind=kind, text=new, offset=len(sent)))
