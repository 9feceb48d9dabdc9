"""Making a `BaseTool` class from a typed function."""

import functools
import inspect
import typing
from collections.abc import Callable
from typing import Annotated, Any

from pydantic import ConfigDict, Field, create_model

from sgr_core._concurrency import invoke
from sgr_core._text import Json
from sgr_core.tools.base import BaseTool
from sgr_core.tools.context import AgentContext


class FunctionTool(BaseTool, register=False):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)

    function: typing.ClassVar[Callable[..., Any]]


@functools.lru_cache(1024)
def from_function(function: Callable[..., Any], fixed: frozenset[str] = frozenset()) -> type[BaseTool]:
    """The function's parameters are the arguments, except the context and those that kwargs fix."""
    inner = function.func if isinstance(function, functools.partial) else function
    fields: dict[str, Any] = {}
    settings: dict[str, Any] = {}
    takes_any = False
    for position, (name, parameter) in enumerate(_parameters(function).items()):
        takes_any |= parameter.kind is parameter.VAR_KEYWORD
        if parameter.kind in (parameter.VAR_KEYWORD, parameter.VAR_POSITIONAL) or _is_context(parameter):
            continue
        if name not in getattr(function, "keywords", ()):
            kind = Any if parameter.annotation is parameter.empty else parameter.annotation
            # Under an alias, since a parameter may be called `json`, `schema` or `_id`.
            field = (
                Annotated[kind, Field(alias=name)],
                ... if parameter.default is parameter.empty else parameter.default,
            )
            (settings if name in fixed else fields)[f"p{position}"] = field

    def calling(target: Callable[..., Any]) -> Callable[..., Any]:
        parameters = _parameters(target)
        takes_all = any(p.kind is p.VAR_KEYWORD for p in parameters.values())

        async def call(self: BaseTool, context: AgentContext, config: Any, /, **kwargs: Any) -> Any:
            given = _by_alias(self) | (_by_alias(settings_model.model_validate(kwargs)) if kwargs else {})
            given |= {name: context for name, parameter in parameters.items() if _is_context(parameter)}
            first = [given.pop(name) for name, p in parameters.items() if p.kind is p.POSITIONAL_ONLY]
            return await invoke(
                target, *first, **{k: v for k, v in given.items() if takes_all or k in parameters}
            )

        return call

    rules = ConfigDict(extra="allow" if takes_any else "forbid", arbitrary_types_allowed=True)
    settings_model = create_model("Settings", __config__=rules | {"coerce_numbers_to_str": True}, **settings)
    tool = create_model(
        getattr(inner, "__name__", type(inner).__name__),
        __base__=FunctionTool,
        __doc__=inspect.getdoc(inner) or "",
        __cls_kwargs__={"register": False},
        **fields,
    )
    tool.tool_name, tool.config_model, tool.function = tool.__name__, settings_model, function
    tool.idempotent, tool.__call__ = bool(getattr(inner, "idempotent", False)), calling(function)
    tool.recover = calling(recover) if (recover := getattr(inner, "recover", None)) else None
    for flag in ("read_only", "needs_approval"):
        setattr(tool, flag, bool(getattr(inner, flag, False)))
    if preview := getattr(inner, "approval_preview", None):
        tool.approval_preview = calling(preview)  # type: ignore[attr-defined]
    return tool


def _parameters(function: Callable[..., Any]) -> dict[str, inspect.Parameter]:
    return dict(inspect.signature(function, eval_str=True).parameters)


def _is_context(parameter: inspect.Parameter) -> bool:
    untyped = parameter.annotation in (parameter.empty, Any)
    kinds = (parameter.annotation, *typing.get_args(parameter.annotation))
    return AgentContext in kinds or (parameter.name == "context" and untyped)


def _by_alias(model: Any) -> Json:
    fields = type(model).model_fields
    return {fields[name].alias if name in fields else name: value for name, value in model}
