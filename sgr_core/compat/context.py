"""The legacy `AgentContext`, which programs subclass with fields of their own, as they would a pydantic model."""

import contextlib
import dataclasses
import inspect
from typing import Any, ClassVar

from pydantic import BaseModel, ConfigDict, PydanticUserError, TypeAdapter

from sgr_core import tools
from sgr_core._text import Json

_SHARED = ("sources", "searches", "searches_used", "custom_context")
_CORE = tuple(field.name for field in dataclasses.fields(tools.AgentContext))


class _OwnFields(BaseModel):
    model_config = ConfigDict(arbitrary_types_allowed=True, extra="forbid", defer_build=True)


class _AnyContext(type):
    """Makes every run's context an instance of the legacy class too."""

    def __instancecheck__(cls, instance: object) -> bool:
        return (
            isinstance(instance, tools.AgentContext)
            if cls is AgentContext
            else super().__instancecheck__(instance)
        )


class AgentContext(tools.AgentContext, metaclass=_AnyContext):
    """Assign an instance of a subclass to `agent._context`, and the run's tools get its fields and methods."""

    __slots__ = ()
    _own_fields: ClassVar[type[BaseModel]] = _OwnFields

    def __init_subclass__(cls) -> None:
        """Make a pydantic model of the subclass's fields and validators."""
        annotations = {name: hint for name, hint in inspect.get_annotations(cls).items() if name[0] != "_"}
        body = {
            name: item
            for name, item in vars(cls).items()
            if name in annotations or _is_for_pydantic(name, item)
        }
        for name in body.keys() & {*_SHARED, *_CORE}:
            delattr(cls, name)  # a new default must not hide the place where the value is kept
        body |= {"__annotations__": annotations, "__module__": cls.__module__}
        cls._own_fields = type(cls.__name__, (cls._own_fields,), body)

    def __init__(self, *args: Any, **values: Any) -> None:
        declared = self._own_fields.model_fields
        inherited = {
            name: values.pop(name) for name in (*_CORE, *_SHARED) if name in values and name not in declared
        }
        super().__init__(*args)
        for name, value in (inherited | dict(self._own_fields(**values))).items():
            setattr(self, name, value)

    def model_dump(self, *, exclude: Any = ()) -> Json:
        """Return the state and the subclass's fields, without the names in `exclude`."""
        names = (*self.agent_state(), *_SHARED, *self._own_fields.model_fields)
        return {name: getattr(self, name) for name in names if name not in exclude}


def _is_for_pydantic(name: str, item: object) -> bool:
    return name == "model_config" or hasattr(item, "decorator_info")


def restore_fields(context: tools.AgentContext, stored: Json) -> None:
    """Set the fields that tools changed before the run was resumed. One that JSON could not hold stays as it is."""
    declared = context._own_fields.model_fields if hasattr(context, "_own_fields") else {}
    for name, value in stored.items():
        hint = declared[name].annotation if name in declared else Any
        with contextlib.suppress(ValueError, PydanticUserError):
            setattr(context, name, TypeAdapter(hint).validate_python(value))
