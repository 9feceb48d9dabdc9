"""Turning the annotations that users write into types that pydantic can validate."""

import ast
import contextlib
import functools
import inspect
import operator
import sys
import types
import typing
from collections.abc import Callable
from typing import Annotated, Any, NotRequired, Required

import typing_extensions

from sgr_core.tools.context import AgentContext


def resolve(annotation: Any, function: Callable[..., Any]) -> Any:
    """Evaluate one annotation of `function`. Raises `NameError` for a name that cannot be found.

    Names are looked up in the function's module, and then among that module's `TYPE_CHECKING` imports.
    """
    function = inspect.unwrap(function)
    holder = types.SimpleNamespace(__annotations__={"value": annotation})
    found: dict[str, Any] = {}
    while True:
        try:
            hints = typing.get_type_hints(holder, getattr(function, "__globals__", {}), found, True)
        except NameError as error:
            if not error.name or error.name in found:
                raise
            found[error.name] = _find(error.name, function)
        else:
            return hints["value"]


def _find(name: str, function: Callable[..., Any]) -> Any:
    """Find a name that a function's module lacks at run time, by running the import that would define it."""
    module = inspect.getmodule(function)
    statements: list[ast.AST] = []
    with contextlib.suppress(OSError, TypeError, SyntaxError):  # a notebook has no source file
        statements += ast.walk(ast.parse(inspect.getsource(module or function)))
    for block in statements:
        if isinstance(block, ast.If) and ast.unparse(block.test).endswith("TYPE_CHECKING"):
            for statement in block.body:
                if name in _imported_names(statement):
                    scope = dict(getattr(function, "__globals__", {}))
                    with contextlib.suppress(ImportError):
                        exec(ast.unparse(statement), scope)
                        return scope[name]
    if name == "AgentContext":
        return AgentContext
    raise NameError(f"the type {name} is not defined at run time; import it at the top of the module")


def _imported_names(statement: ast.stmt) -> list[str]:
    if not isinstance(statement, ast.Import | ast.ImportFrom):
        return []
    return [alias.asname or alias.name.partition(".")[0] for alias in statement.names]


def text_in(annotation: Any) -> str | None:
    """Return the text of `Annotated[T, "text"]`, also where that is one side of a union."""
    origin, arguments = typing.get_origin(annotation), typing.get_args(annotation)
    if origin is Annotated:
        notes = (getattr(note, "documentation", note) for note in reversed(arguments[1:]))
        return next((note for note in notes if isinstance(note, str)), None) or text_in(arguments[0])
    if origin in (typing.Union, types.UnionType):
        return next(filter(None, map(text_in, arguments)), None)
    return None


def keys_of(typed_dict: Any) -> dict[str, tuple[Any, bool]]:
    """Return the type of each key of a `TypedDict`, and whether the key is required."""
    keys = {}
    for name, hint in typing.get_type_hints(typed_dict, include_extras=True).items():
        origin = typing.get_origin(hint)
        if origin in (Required, NotRequired):
            keys[name] = typing.get_args(hint)[0], origin is Required
        else:
            keys[name] = hint, name in typed_dict.__required_keys__
    return keys


def for_pydantic(annotation: Any, copies: dict[Any, Any] | None = None) -> Any:
    """Replace each `typing.TypedDict` in a type with the kind that pydantic demands before Python 3.12."""
    if sys.version_info >= (3, 12):
        return annotation
    copies = {} if copies is None else copies
    if typing.is_typeddict(annotation):
        if annotation not in copies:
            keys = keys_of(annotation)
            marks = {name: Required[Any] if keys[name][1] else NotRequired[Any] for name in keys}
            make: Any = typing_extensions.TypedDict
            copy = copies[annotation] = make(annotation.__name__, marks)  # first, as it may refer to itself
            copy.__doc__ = annotation.__doc__
            copy.__annotations__ = {name: for_pydantic(hint, copies) for name, (hint, _) in keys.items()}
        return copies[annotation]
    origin, arguments = typing.get_origin(annotation), typing.get_args(annotation)
    replaced = tuple(for_pydantic(argument, copies) for argument in arguments)
    if all(map(operator.is_, arguments, replaced)):
        return annotation
    return functools.reduce(operator.or_, replaced) if origin is types.UnionType else origin[replaced]
