"""Calling users' guards, processors and scorers."""

import asyncio
import functools
import inspect
import logging
import math
from collections.abc import Awaitable, Callable, Collection, Sequence
from typing import Any, Literal, TypeVar

from sgr_core._concurrency import invoke
from sgr_core._text import Json, well_formed
from sgr_core.config.tree import code_name
from sgr_core.errors import OutcomeUnknown, SgrError, Stop, Unwind, describe, first_error
from sgr_core.tools.context import AgentContext

T = TypeVar("T")
Hook = Callable[..., Any]
Stage = Literal["input", "tool_result", "reasoning", "output"]
Verdict = Literal["allow", "deny", "ask"]
logger = logging.getLogger("sgr_core.run")
_PARAMETER_ALIASES = {
    "ctx": "context",
    "args": "arguments",
    "tool_name": "tool",
    **dict.fromkeys(("input", "prompt", "query"), "question"),
    **dict.fromkeys(("output", "response"), "answer"),
    **dict.fromkeys(("reference", "target"), "expected"),
}


class Exited(SgrError):
    """A user's code raised something that is not an `Exception`, such as `SystemExit`."""


async def contained(work: Awaitable[T]) -> T:
    """Await a user's code, and turn whatever it raises into an ordinary exception."""
    try:
        return await work
    except BaseExceptionGroup as group:  # a task group must not hide an exception that steers the run
        for kind in (Stop, Unwind, OutcomeUnknown):
            if steering := group.subgroup(kind):
                raise first_error(steering) from None
        if isinstance(group, Exception) or _is_cancelling():
            raise
        raise Exited(describe(group)) from group
    except (Exception, Unwind):
        raise
    except BaseException as error:
        if isinstance(error, GeneratorExit) and not (error.__traceback__ and error.__traceback__.tb_next):
            raise  # no code below raised it: Python is closing this coroutine
        if _is_cancelling():
            raise
        raise Exited(describe(error)) from error


def _is_cancelling() -> bool:
    task = asyncio.current_task()
    return bool(task and task.cancelling())


async def call_hook(hook: Hook, /, **offered: Any) -> Any:
    """Call a hook. Each parameter gets the value that it names, or else the first value that is left."""
    parameters = inspect.signature(hook).parameters.values()
    named = {p.name: name for p in parameters if (name := _value_named(p, offered))}
    left = {name: value for name, value in offered.items() if name not in named.values()}
    args: list[Any] = []
    kwargs: Json = {}
    for parameter in parameters:
        name = named.get(parameter.name)
        if parameter.kind is parameter.VAR_KEYWORD:
            kwargs |= left
        elif parameter.kind is parameter.VAR_POSITIONAL:
            args += left.values()
            left = {}
        elif parameter.kind is parameter.KEYWORD_ONLY:
            if name:
                kwargs[parameter.name] = offered[name]
        elif name:
            args.append(offered[name])
        elif parameter.default is not parameter.empty:
            args.append(parameter.default)
        elif left:
            args.append(left.pop(next(iter(left))))
    return await contained(invoke(hook, *args, **kwargs))


def _value_named(parameter: inspect.Parameter, offered: Collection[str]) -> str | None:
    """Return which value a parameter asks for: by its name, its annotation, or a usual other name."""
    if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
        return None
    by_type = "context" if parameter.annotation in (AgentContext, "AgentContext") else None
    names = (parameter.name, by_type, _PARAMETER_ALIASES.get(parameter.name))
    return next((name for name in names if name in offered), None)


def hook_name(hook: Hook) -> str:
    return code_name(hook.func if isinstance(hook, functools.partial) else hook).rpartition(".")[2]


def takes_tool_id(guard: Hook) -> bool:
    return "tool_id" in inspect.signature(guard).parameters


async def judge(guard: Hook, tool: str, arguments: Json, context: AgentContext) -> tuple[Verdict, str]:
    """Ask a guard about a call. If it raises or answers unclearly, the run fails and the call is not made."""
    offered = {"tool": tool, "arguments": arguments, "context": context}
    if takes_tool_id(guard):  # only by name, so that `*args` and `**kwargs` get what they always did
        offered["tool_id"] = context.tool_id
    try:
        returned = await call_hook(guard, **offered)
    except Stop:
        raise
    except Exception as error:
        raise SgrError(f"the guard {hook_name(guard)} failed: {describe(error)}") from error
    match returned:
        case None | True | "allow":
            return "allow", ""
        case False:
            return "deny", ""
        case "deny" | "ask":
            return returned, ""
        case ("allow" | "deny" | "ask" as verdict, str(reason)):
            return verdict, reason
    raise SgrError(
        f'the guard {hook_name(guard)} returned {returned!r}, not "allow", "deny", "ask" or ("deny", why)'
    )


async def process(
    processors: Sequence[Hook], value: Any, stage: Stage, context: AgentContext, tool: str | None = None
) -> Any:
    """Return a JSON value with each of its texts put through the processors, in order."""
    if not processors:
        return value
    if isinstance(value, dict):
        return {key: await process(processors, item, stage, context, tool) for key, item in value.items()}
    if isinstance(value, list):
        return [await process(processors, item, stage, context, tool) for item in value]
    if isinstance(value, str) and value:
        for processor in processors:
            value = await _rewritten(processor, value, stage=stage, context=context, tool=tool)
    return value


async def _rewritten(processor: Hook, text: str, **offered: Any) -> str:
    try:
        changed = await call_hook(processor, text=text, **offered)
    except Stop:
        raise
    except Exception as error:  # its message may quote the text that it was meant to remove
        logger.debug("the processor %s failed", hook_name(processor), exc_info=True)
        raise SgrError(f"the processor {hook_name(processor)} raised {type(error).__name__}") from error
    if not isinstance(changed, str | None):
        raise SgrError(f"the processor {hook_name(processor)} should return text or None")
    return text if changed is None else str(well_formed(changed))


async def score(
    scorers: Sequence[Hook], answer: str, question: str, context: AgentContext
) -> dict[str, float | None]:
    """Score an answer. A scorer that raises gives None, and the run still completes."""
    scores: dict[str, float | None] = {}
    for scorer in scorers:
        try:
            value = float(await call_hook(scorer, answer=answer, question=question, context=context))
        except Exception as error:  # without its message, which may hold a secret
            logger.warning("the scorer %s failed with %s", hook_name(scorer), type(error).__name__)
            value = math.nan
        scores[hook_name(scorer)] = value if math.isfinite(value) else None
    return scores
