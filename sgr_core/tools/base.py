"""A tool is a pydantic model: its fields are the arguments, and calling an instance runs it."""

import enum
import inspect
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, ClassVar

from pydantic import BaseModel, ConfigDict
from pydantic.json_schema import GenerateJsonSchema
from pydantic_core import core_schema

from sgr_core._text import Json
from sgr_core.config.providers import Lookup
from sgr_core.config.sections.agent import AgentConfig
from sgr_core.registry import ToolRegistry
from sgr_core.tools.type_hints import text_in


class _Recovery(enum.Enum):
    NOT_DONE = "NOT_DONE"


NOT_DONE = _Recovery.NOT_DONE
HINTS = ("read_only", "needs_approval")  # the flags that a tool class may declare


class _ToolSchema(GenerateJsonSchema):
    """Describes a model's field by the text in its `Annotated`, unless it has a description."""

    ignored_warning_kinds = {"skipped-choice", "non-serializable-default"}

    def model_schema(self, schema: core_schema.ModelSchema) -> Json:
        result = super().model_schema(schema)
        for name, field in schema["cls"].model_fields.items():
            shown = result.get("properties", {}).get(field.alias or name)
            if shown is not None and (text := text_in(field.rebuild_annotation())):
                shown.setdefault("description", text)
        return result


class BaseTool(BaseModel):
    """Subclass it, give it a docstring and fields, and define `__call__(self, context, config, **kwargs)`.

    `__call__` may be sync or async, and may return text or anything that JSON can hold. `kwargs` are
    the tool's settings from YAML, checked on load against `config_model` if there is one.

    A tool with side effects may define `recover`, with the same parameters. It is asked about a call in
    doubt, and returns the call's result, `NOT_DONE`, or None if it cannot tell.

    It may also declare, as `ClassVar`s, that it is `read_only` or that it `needs_approval` by default, and
    define `approval_preview`, again with the same parameters, to return text that is shown with an approval.
    """

    model_config = ConfigDict(defer_build=True)

    tool_name: ClassVar[str]  # by default the class name in lower case
    description: ClassVar[str]  # by default the docstring
    config_model: ClassVar[type[BaseModel] | None] = None
    idempotent: ClassVar[bool] = False
    # The keys of the `search` section that are its kwargs too.
    search_settings: ClassVar[tuple[str, ...]] = ()
    isSystemTool: ClassVar[bool] = False  # has no effect; tools written for sgr-agent-core set it
    recover: ClassVar[Callable[..., Any] | None] = None

    if TYPE_CHECKING:
        __call__: ClassVar[Callable[..., Any]]

    @classmethod
    def model_json_schema(cls, *args: Any, **kwargs: Any) -> Json:
        """Return the JSON schema of the tool's arguments. It takes the same options as pydantic's method."""
        kwargs.setdefault("schema_generator", _ToolSchema)
        return super().model_json_schema(*args, **kwargs)

    @classmethod
    def with_defaults(cls, kwargs: Json, config: AgentConfig, variable: Lookup) -> Json:
        """Return the tool's kwargs, with any that it takes from the agent's settings or from a variable."""
        return kwargs

    @classmethod
    def call_limit(cls, kwargs: Json, config: AgentConfig) -> tuple[str, int] | None:
        """Return the name and value of a limit on the tool's calls in one run, if it has one."""
        return None

    def __init_subclass__(cls, register: bool = True, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)

    @classmethod
    def __pydantic_init_subclass__(cls, register: bool = True, **kwargs: Any) -> None:
        defaults = {"tool_name": cls.__name__.lower(), "description": inspect.cleandoc(cls.__doc__ or "")}
        for name, value in defaults.items():
            inherits = not value and hasattr(cls, name)
            if vars(cls).get(name) is None and name not in cls.model_fields and not inherits:
                setattr(cls, name, value)
        if register:
            ToolRegistry.register(cls, name_of(cls))


def name_of(tool: type[BaseTool]) -> str:
    """Return a tool's name. A tool with an argument called `tool_name` lacks that class attribute."""
    return str(vars(tool).get("tool_name") or tool.__name__.lower())


def description_of(tool: type[BaseTool]) -> str:
    return inspect.cleandoc(tool.__doc__ or "") if "description" in tool.model_fields else tool.description
