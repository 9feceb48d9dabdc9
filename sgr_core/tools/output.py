"""The final answer tool for an agent with a typed `output`."""

import inspect
from typing import Annotated, Any

from pydantic import AfterValidator, WithJsonSchema, create_model

from sgr_core.llm.schema.simplify import simplify
from sgr_core.tools.builtin.control import FinalAnswerTool
from sgr_core.tools.json_schema import schema_check
from sgr_core.tools.type_hints import for_pydantic


def typed_answer(base: type[FinalAnswerTool], output: Any) -> type[FinalAnswerTool]:
    """Return a subclass of `base` whose answer must match `output`, which is a type or a JSON schema."""
    if isinstance(output, dict):
        import jsonschema

        validator = jsonschema.validators.validator_for(output, jsonschema.Draft202012Validator)
        if output and not output.keys() & validator.VALIDATORS.keys():
            raise ValueError("this allows anything; write {type: object, properties: {NAME: {type: string}}}")
        validator.check_schema(output)
        output = Annotated[Any, AfterValidator(schema_check(output)), WithJsonSchema(simplify(output))]
    elif inspect.isroutine(output):
        raise TypeError(f"{output.__name__} is a function")
    tool = create_model(
        base.__name__,
        __base__=base,
        __doc__=base.__doc__,
        __cls_kwargs__={"register": False},
        answer=(for_pydantic(output), ...),
    )
    tool.tool_name = base.tool_name
    return tool
