"""Calling users' guards, processors and scorers."""

import functools
import inspect
import logging
import math
from collections.abc import Callable, Sequence
from typing import Any, Literal

from sgr_core.config.pin import code_name
from sgr_core.errors import SgrError, Stop, describe
from sgr_core.text import Json, well_formed
from sgr_core.threads import invoke
from sgr_core.tools.context import AgentContext

Hook = Callable[..., Any]
Stage = Literal["input", "tool_result", "reasoning", "output"]
Verdict = Literal["allow", "deny", "ask"]
logger = logging.getLogger("sgr_core.run")


async def call_hook(hook: Hook, /, **offered: Any) -> Any:
    """A parameter gets the value of its name; one with another name gets the first value that is left."""
    parameters = inspect.signature(hook).parameters.values()
    offered = {
        "ctx" if name == "context" and any(p.name == "ctx" for p in parameters) else name: value
        for name, value in offered.items()
    }
    left = [value for name, value in offered.items() if all(name != p.name for p in parameters)]
    args: list[Any] = []
    kwargs: Json = {}
    for parameter in parameters:
        if parameter.kind is parameter.VAR_KEYWORD:
            kwargs |= {name: value for name, value in offered.items() if any(value is v for v in left)}
        elif parameter.kind is parameter.VAR_POSITIONAL:
            args, left = args + left, []
        elif parameter.kind is parameter.KEYWORD_ONLY:
            kwargs |= {parameter.name: offered[parameter.name]} if parameter.name in offered else {}
        elif parameter.name in offered:
            args.append(offered[parameter.name])
        elif parameter.default is not parameter.empty:
            args.append(parameter.default)
        elif left:
            args.append(left.pop(0))
    return await invoke(hook, *args, **kwargs)


def hook_name(hook: Hook) -> str:
    return code_name(hook.func if isinstance(hook, functools.partial) else hook).rpartition(".")[2]


async def judge(guard: Hook, tool: str, arguments: Json, context: AgentContext) -> tuple[Verdict, str]:
    """A guard that breaks, or answers unclearly, fails the run: it never lets a call through."""
    try:
        said = await call_hook(guard, tool=tool, arguments=arguments, context=context)
    except Stop:
        raise
    except Exception as error:
        raise SgrError(f"the guard {hook_name(guard)} failed: {describe(error)}") from error
    match said:
        case None | True | "allow":
            return "allow", ""
        case False:
            return "deny", ""
        case "deny" | "ask":
            return said, ""
        case ("allow" | "deny" | "ask" as verdict, str(reason)):
            return verdict, reason
    raise SgrError(
        f'the guard {hook_name(guard)} returned {said!r}, not "allow", "deny", "ask" or ("deny", why)'
    )


async def process(
    processors: Sequence[Hook], value: Any, stage: Stage, context: AgentContext, tool: str | None = None
) -> Any:
    """A JSON value with each of its texts put through the processors, in order."""
    if not processors:
        return value
    if isinstance(value, dict):
        return {key: await process(processors, item, stage, context, tool) for key, item in value.items()}
    if isinstance(value, list):
        return [await process(processors, item, stage, context, tool) for item in value]
    for processor in processors if isinstance(value, str) and value else ():
        try:
            changed = await call_hook(processor, text=value, stage=stage, context=context, tool=tool)
        except Stop:
            raise
        except Exception as error:  # its own words may quote what it was to remove
            logger.debug("the processor %s failed", hook_name(processor), exc_info=True)
            raise SgrError(f"the processor {hook_name(processor)} raised {type(error).__name__}") from error
        if not isinstance(changed, str | None):
            raise SgrError(f"the processor {hook_name(processor)} should return text or None")
        value = value if changed is None else well_formed(changed)
    return value


async def score(
    scorers: Sequence[Hook], answer: str, question: str, context: AgentContext
) -> dict[str, float | None]:
    """A scorer that breaks costs its score, not the answer."""
    scores: dict[str, float | None] = {}
    for scorer in scorers:
        try:
            value = float(await call_hook(scorer, answer=answer, question=question, context=context))
        except Exception as error:
            logger.warning("the scorer %s failed: %s", hook_name(scorer), describe(error))
            value = math.nan
        scores[hook_name(scorer)] = value if math.isfinite(value) else None
    return scores
