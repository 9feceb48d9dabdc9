"""Making a `BaseTool` class from a JSON schema."""

import contextlib
import functools
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from pydantic import model_validator

from sgr_core._concurrency import invoke
from sgr_core._text import Json, one_line
from sgr_core.errors import SgrError
from sgr_core.llm.schema.simplify import parameters
from sgr_core.tools.base import HINTS, BaseTool


def schema_check(schema: Json) -> Callable[[Any], Any]:
    """Return a validator for a JSON schema. It never fetches a remote reference."""
    import jsonschema
    import referencing

    kind = jsonschema.validators.validator_for(schema, jsonschema.Draft202012Validator)
    rest = {key: value for key, value in schema.items() if key != "$schema"}  # it would undo the extension
    validator = _with_patterns(kind)(rest, registry=referencing.Registry())

    def check(value: Any) -> Any:
        if errors := [
            f"{e.json_path.lstrip('$.')}: {one_line(e.message)}" for e in validator.iter_errors(value)
        ]:
            raise ValueError("; ".join(error.removeprefix(": ") for error in errors[:5]))
        return value

    return check


@functools.cache
def _with_patterns(kind: Any) -> Any:
    """Extend a validator class to read a `pattern` as JavaScript does, which is the standard, or as Python does."""
    import jsonschema
    import regress

    def check(validator: Any, pattern: Any, value: Any, schema: Json) -> Iterator[Exception]:
        if not (isinstance(pattern, str) and isinstance(value, str)):
            return
        matches: list[object] = []
        for flags in ("u", ""):
            with contextlib.suppress(regress.RegressError, UnicodeError):
                matches.append(regress.Regex(pattern, flags).find(value))
                break
        with contextlib.suppress(re.error, OverflowError):
            matches.append(re.search(pattern, value))
        if matches and all(match is None for match in matches):
            yield jsonschema.ValidationError(f"{value!r} does not match {pattern!r}")

    return jsonschema.validators.extend(kind, {"pattern": check})  # type: ignore[no-untyped-call]


def recorded_tool(name: str, description: str, schema: Json, hints: Sequence[str] = ()) -> type[BaseTool]:
    """Make a stand-in for a tool of which only the record is at hand. It can be shown, but not called."""

    def refuse(arguments: Json) -> None:
        raise SgrError(f"{name} is only the record of a tool")

    tool = from_schema(name, description, schema, refuse)
    for hint in HINTS:
        setattr(tool, hint, hint in hints)
    return tool


def from_schema(
    name: str, description: str, schema: Json, run: Callable[..., Any], takes_context: bool = False
) -> type[BaseTool]:
    """Make a tool whose arguments are checked against a JSON schema.

    `run` is given the arguments as a dict and, with `takes_context`, the call's context after them.
    """
    validate = schema_check(schema)

    def check(arguments: Any) -> Any:
        try:
            return validate(arguments)
        except ValueError:
            raise
        except Exception:  # the schema itself is faulty, which no other arguments would mend
            return schema_check(parameters(schema))(arguments)

    class SchemaTool(BaseTool, register=False):
        arguments: Json

        @model_validator(mode="before")
        @classmethod
        def _wrap(cls, arguments: Any) -> Json:
            return {"arguments": check(arguments)}

        @classmethod
        def model_json_schema(cls, *args: Any, **kwargs: Any) -> Json:
            return schema

        def model_dump(self, **_: Any) -> Json:
            return self.arguments

        async def __call__(self, context: Any, config: Any, **_: Any) -> Any:
            if takes_context:
                return await invoke(run, self.arguments, context)
            return await invoke(run, self.arguments)

    SchemaTool.tool_name, SchemaTool.description = name, description
    return SchemaTool
