"""Making a `BaseTool` class from a typed function, a method, a partial or a callable object."""

import dataclasses
import functools
import inspect
import typing
from collections.abc import Callable, Iterator
from inspect import Parameter
from typing import Annotated, Any, ClassVar

import typing_extensions
from pydantic import BaseModel, ConfigDict, Field, create_model
from pydantic.fields import FieldInfo

from sgr_core._text import Json
from sgr_core.tools.base import BaseTool
from sgr_core.tools.context import AgentContext
from sgr_core.tools.docstrings import split_docstring
from sgr_core.tools.results import call_for_data
from sgr_core.tools.type_hints import for_pydantic, keys_of, resolve, text_in

Function = Callable[..., Any]
_LEFT_OUT = object()  # the default of a key that an unpacked `TypedDict` does not require


class FunctionTool(BaseTool, register=False):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)

    function: ClassVar[Function]


def from_function(function: Function, fixed: frozenset[str] = frozenset()) -> type[BaseTool]:
    """Make the tool class for a function. The same function gives the same class.

    Args:
        function: Its parameters become the tool's arguments, except the one that takes the run's context.
        fixed: The parameters that the tool's entry sets. The model does not see them.
    """
    return _make_tool(_CacheKey(function), fixed)


class _CacheKey:
    """Compares by identity, since a callable object may be unhashable. A method equals itself when bound again."""

    def __init__(self, function: Function) -> None:
        self.function = function
        parts = (function.__self__, function.__func__) if inspect.ismethod(function) else (function,)
        self.ids = tuple(map(id, parts))

    def __hash__(self) -> int:
        return hash(self.ids)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _CacheKey) and self.ids == other.ids


@functools.lru_cache(1024)
def _make_tool(key: _CacheKey, fixed: frozenset[str]) -> type[BaseTool]:
    function = key.function
    description, notes = split_docstring(_docstring(function))
    parameters = list(_parameters(function, fixed))
    arguments: dict[str, Any] = {}
    settings: dict[str, Any] = {}
    for position, parameter in enumerate(parameters):
        if parameter.kind is not Parameter.VAR_KEYWORD and not _is_context(parameter):
            # The field has an alias, since a parameter may be called `json`, `schema` or `_id`.
            fields = settings if parameter.name in fixed else arguments
            fields[f"p{position}"] = _field(parameter, notes.get(parameter.name))
    rules = ConfigDict(
        extra="allow" if _takes_any_keyword(parameters) else "forbid",
        arbitrary_types_allowed=True,
        coerce_numbers_to_str=True,
    )
    settings_model = create_model("Settings", __config__=rules, **settings)

    def as_method(target: Function) -> Function:
        taken = parameters if target is function else list(_parameters(target, None))

        async def call(self: BaseTool, context: AgentContext, config: Any, /, **kwargs: Any) -> Any:
            values = _values_of(self, parameters)
            if kwargs:
                values |= _values_of(settings_model.model_validate(kwargs), parameters)
            return await call_for_data(_bind(target, taken, values, context))

        return call

    tool: Any = create_model(
        _attribute(function, "__name__") or type(_innermost(function)).__name__,
        __base__=FunctionTool,
        __doc__=description,
        __cls_kwargs__={"register": False},
        **arguments,
    )
    tool.tool_name, tool.config_model, tool.function = tool.__name__, settings_model, function
    tool.__call__ = as_method(function)
    for flag in ("idempotent", "read_only", "needs_approval"):
        setattr(tool, flag, bool(_attribute(function, flag)))
    for hook in ("recover", "approval_preview"):
        if target := _attribute(function, hook):
            setattr(tool, hook, as_method(target))
    return typing.cast(type[BaseTool], tool)


def _innermost(function: Function) -> Function:
    return _innermost(function.func) if isinstance(function, functools.partial) else function


def _attribute(function: Function, name: str) -> Any:
    """Read an attribute of a function. What is set on a partial wins over the function inside it."""
    if isinstance(function, functools.partial) and name not in vars(function):
        return _attribute(function.func, name)
    return getattr(function, name, None)


def _docstring(function: Function) -> str:
    """Return a function's docstring, or for a callable object those of its class and its `__call__`."""
    if isinstance(function, functools.partial) and "__doc__" not in vars(function):
        return _docstring(function.func)
    if inspect.isroutine(function) or "__doc__" in getattr(function, "__dict__", ()):
        return inspect.getdoc(function) or ""
    cls = type(function)
    own = inspect.cleandoc(cls.__doc__ or "")
    if dataclasses.is_dataclass(cls) and own.startswith(f"{cls.__name__}("):  # the generated one
        own = ""
    return "\n\n".join(filter(None, [own, inspect.cleandoc(cls.__call__.__doc__ or "")]))


def _parameters(function: Function, fixed: frozenset[str] | None) -> Iterator[Parameter]:
    """Yield the parameters that a call can set, with their types resolved and `Unpack` spread into its keys.

    The type of a `fixed` parameter need not exist at run time. None stands for all parameters.
    """
    inner = _innermost(function)
    has_annotations = inspect.isroutine(inspect.unwrap(inner))
    bound: Json = {}
    if isinstance(function, functools.partial):  # made anew, since `update_wrapper` hides what it has bound
        function, bound = functools.partial(function.func, *function.args), function.keywords
    for parameter in inspect.signature(function).parameters.values():
        if parameter.kind is Parameter.VAR_POSITIONAL or parameter.name in bound:
            continue
        try:
            hint = resolve(parameter.annotation, inner if has_annotations else type(inner).__call__)
        except NameError:
            if fixed is not None and parameter.name not in fixed:
                raise
            hint = object
        if typing.get_origin(hint) in (typing.Unpack, typing_extensions.Unpack):
            for name, (kind, is_required) in keys_of(typing.get_args(hint)[0]).items():
                default = Parameter.empty if is_required else _LEFT_OUT
                if name not in bound:
                    yield Parameter(name, Parameter.KEYWORD_ONLY, default=default, annotation=kind)
        else:
            yield parameter.replace(annotation=Any if hint is Parameter.empty else hint)


def _is_context(parameter: Parameter) -> bool:
    """Tell whether a parameter takes the run's context: by its type, or else by its name and no real default."""
    if parameter.annotation is Any:
        return parameter.name == "context" and parameter.default in (Parameter.empty, None)
    return _names_context(parameter.annotation)


def _names_context(hint: Any) -> bool:
    if arguments := typing.get_args(hint):
        return any(map(_names_context, arguments))
    return inspect.isclass(hint) and issubclass(hint, AgentContext)


def _field(parameter: Parameter, note: str | None) -> tuple[Any, Any]:
    """Make a pydantic field. `note`, from the docstring, describes it unless the signature does."""
    hint, default = for_pydantic(parameter.annotation), parameter.default
    if default is Parameter.empty:
        default = ...
    elif default is _LEFT_OUT:
        default = None
    own = FieldInfo.from_annotated_attribute(hint, default).description
    described = Field(alias=parameter.name, description=own or text_in(hint) or note)
    return Annotated[hint, described], default


def _takes_any_keyword(parameters: list[Parameter]) -> bool:
    return any(parameter.kind is Parameter.VAR_KEYWORD for parameter in parameters)


def _values_of(model: BaseModel, parameters: list[Parameter]) -> Json:
    """Return a model's values by parameter name, without the optional keys that were not given."""
    values = dict(model.model_extra or {})
    for name in type(model).model_fields:
        parameter = parameters[int(name.removeprefix("p"))]
        if name in model.model_fields_set or parameter.default is not _LEFT_OUT:
            values[parameter.name] = getattr(model, name)
    return values


def _bind(target: Function, parameters: list[Parameter], values: Json, context: AgentContext) -> Function:
    """Bind to `target` those of the values that it takes, and the context if it asks for that."""
    if not _takes_any_keyword(parameters):
        values = {each.name: values[each.name] for each in parameters if each.name in values}
    values |= {each.name: context for each in parameters if _is_context(each)}
    positional = [values.pop(each.name) for each in parameters if each.kind is Parameter.POSITIONAL_ONLY]
    return functools.partial(target, *positional, **values)
