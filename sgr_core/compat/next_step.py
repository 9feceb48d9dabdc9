"""The models that a legacy agent's `_prepare_tools` returns, to say which tools the next step may use."""

import functools
import operator
from collections.abc import Iterable
from typing import Any, ClassVar, Literal

from pydantic import Field, create_model

from sgr_core.tools import BaseTool, ReasoningTool
from sgr_core.tools.base import description_of, name_of

Tools = tuple[type[BaseTool], ...]


class ToolChoice(BaseTool, register=False):
    """A run reads only `offered_tools`, as its strategy writes the schema. The fields serve other requests."""

    offered_tools: ClassVar[Tools] = ()


class NextStepToolStub(ToolChoice, register=False):
    """The base of what `build_NextStepTools` returns."""

    function: Any


class ToolNameSelectorStub(ToolChoice, register=False):
    """The base of what `build_NextStepToolSelector` returns."""

    function_name_choice: str


class NextStepToolsBuilder:
    @staticmethod
    def build_NextStepTools(
        tools_list: Iterable[type[BaseTool]], base_reasoning_cls: type[BaseTool] = ReasoningTool
    ) -> type[NextStepToolStub]:
        """Return a model with the fields of `base_reasoning_cls`, and a call of one of `tools_list` in `function`."""
        return _choice_model(NextStepToolStub, tuple(tools_list), base_reasoning_cls)

    @staticmethod
    def build_NextStepToolSelector(
        tools_list: Iterable[type[BaseTool]], base_reasoning_cls: type[BaseTool] = ReasoningTool
    ) -> type[ToolNameSelectorStub]:
        """Return a model with the fields of `base_reasoning_cls`, and the name of one of `tools_list`."""
        return _choice_model(ToolNameSelectorStub, tuple(tools_list), base_reasoning_cls)


@functools.lru_cache(256)
def _choice_model(stub: type[ToolChoice], tools: Tools, reasoning: type[BaseTool]) -> type[Any]:
    fields: dict[str, Any] = {}
    if tools and stub is NextStepToolStub:
        fields["function"] = functools.reduce(operator.or_, map(_tagged, tools))
    elif tools:
        fields["function_name_choice"] = Literal[tuple(map(name_of, tools))]
    model: type[Any] = create_model(
        "NextStepTools", __base__=(stub, reasoning), __cls_kwargs__={"register": False}, **fields
    )
    model.offered_tools = tools if reasoning is ReasoningTool else (reasoning, *tools)  # type: ignore[attr-defined]
    return model


def _tagged(tool: type[BaseTool]) -> type[BaseTool]:
    name = name_of(tool)
    tag: Any = Literal[name]
    tagged = create_model(
        tool.__name__,
        __base__=tool,
        __doc__=description_of(tool),
        __cls_kwargs__={"register": False},
        tool_name_discriminator=(tag, Field(exclude=True)),
    )
    tagged.tool_name = name
    return tagged
