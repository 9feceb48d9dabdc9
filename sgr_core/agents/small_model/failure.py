"""A slip that is sent back to a small model, and finding the tools that can mend it."""

from typing import NamedTuple

from sgr_core.agents.small_model.evidence import tools_called
from sgr_core.agents.small_model.tool_kinds import readers, user_tools
from sgr_core.agents.small_model.words import stems
from sgr_core.agents.step import RunView
from sgr_core.tools.toolbox import BuiltTool


class ValidationFailure(NamedTuple):
    told: str
    tools: list[str]  # those that can mend it; empty for any
    recurs: bool = False  # it is objected to each time


def use_one_of(fault: str, tools: list[BuiltTool]) -> ValidationFailure:
    names = [tool.name for tool in tools]
    return ValidationFailure(f"{fault} Use {' or '.join(names) if 0 < len(names) <= 5 else 'a tool'}.", names)


def tools_without(run: RunView, parameter: str) -> list[BuiltTool]:
    """Return the user's tools that can be called without a parameter's value."""
    return [tool for tool in user_tools(run) if parameter not in tool.schema["properties"]]


def suppliers_of(run: RunView, parameter: str) -> list[BuiltTool]:
    """Return the tools that do not take a parameter, and whose descriptions name it."""
    wanted = stems(parameter).keys()
    return [tool for tool in tools_without(run, parameter) if wanted & stems(tool.description).keys()]


def unused_lookups_for(run: RunView, parameter: str) -> list[BuiltTool]:
    """Return the lookups that have not been called, and whose names or descriptions name a parameter."""
    called, wanted = tools_called(run), stems(parameter).keys()
    return [
        tool
        for tool in tools_without(run, parameter)
        if tool in readers(run)
        and tool.name not in called
        and wanted & stems(f"{tool.name} {tool.description}").keys()
    ]
