"""Making a `BaseTool` class from a JSON schema."""

from collections.abc import Callable
from typing import Any

from pydantic import model_validator

from sgr_core._concurrency import invoke
from sgr_core._text import Json, one_line
from sgr_core.errors import SgrError
from sgr_core.llm.schema.simplify import parameters
from sgr_core.tools.base import BaseTool


def schema_check(schema: Json) -> Callable[[Any], Any]:
    """A validator for a JSON schema. It never fetches a remote reference."""
    import jsonschema
    import referencing

    kind = jsonschema.validators.validator_for(schema, jsonschema.Draft202012Validator)
    validator = kind(schema, registry=referencing.Registry())

    def check(value: Any) -> Any:
        if errors := [
            f"{e.json_path.lstrip('$.')}: {one_line(e.message)}" for e in validator.iter_errors(value)
        ]:
            raise ValueError("; ".join(error.removeprefix(": ") for error in errors[:5]))
        return value

    return check


def recorded_tool(name: str, description: str, schema: Json) -> type[BaseTool]:
    """Make a stand-in for a tool of which only the record is at hand. It can be shown, but not called."""

    def refuse(arguments: Json) -> None:
        raise SgrError(f"{name} is only the record of a tool")

    return from_schema(name, description, schema, refuse)


def from_schema(name: str, description: str, schema: Json, run: Callable[[Json], Any]) -> type[BaseTool]:
    """A tool whose arguments are checked against a JSON schema, and given to `run` as a dict."""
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
            return await invoke(run, self.arguments)

    SchemaTool.tool_name, SchemaTool.description = name, description
    return SchemaTool
