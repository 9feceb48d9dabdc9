"""The interface through which a run gets its tools."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, ClassVar

from pydantic import BaseModel, ConfigDict

from sgr_core.registry import ToolRegistry
from sgr_core.tools.base import BaseTool
from sgr_core.tools.context import AgentContext

Tool = type[BaseTool] | Callable[..., Any]


class ToolList(list[Tool]):
    """What `list_tools` returns when the toolset's instructions, like its tools, depend on the run."""

    def __init__(self, tools: Iterable[Tool], instructions: str) -> None:
        super().__init__(tools)
        self.instructions = instructions


class Toolset(BaseModel):
    """Tools that share settings or a connection. Subclass it, and name the class in a `tools:` entry.

    Its fields are the entry's settings. Making an instance checks them, and must use no network.
    """

    model_config = ConfigDict(extra="forbid", defer_build=True)

    # Whether `sgr.lock` covers its tools. By default it does if the class overrides `list_tools`.
    locked: ClassVar[bool | None] = None
    # Whether the model sees a tool as `NAME_TOOL` even where `TOOL` is free.
    prefixes_names: ClassVar[bool] = True

    name: str = ""  # of the entry; a tool's id is `name.tool`, or `name` alone if the tool has that name too
    base_dir: Path = Path()  # the folder of the YAML file that names the class, for relative paths

    def __init_subclass__(cls, register: bool = True, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        if register:
            ToolRegistry.register(cls)

    @property
    def is_remote(self) -> bool:
        """Whether its tools are known only during a run. By default they are if the class overrides `list_tools`."""
        return type(self).list_tools is not Toolset.list_tools

    def tools(self) -> Sequence[Tool]:
        """Return the tools that are known without connecting: typed functions, methods or `BaseTool` classes."""
        return []

    def check(self) -> Sequence[str]:
        """Return what keeps it from working on this machine, such as a missing program, for `sgr check`."""
        return []

    async def check_live(self) -> None:
        """Try a connection that `open` does not make, and raise if it fails, for `sgr check --live`."""

    async def open(self) -> None:
        """Connect, before the first run that needs the tools. The runs of one event loop share the instance."""

    async def list_tools(self, context: AgentContext) -> Sequence[Tool]:
        """Return the tools for the next step of the run with this `context`.

        Override it if only a connection can tell them. It is called before every step, so cache the list.
        """
        return self.tools()

    def instructions(self) -> str:
        """Return text to add to the system prompt."""
        return ""

    async def close(self) -> None:
        """Disconnect, when the runtime closes."""


class SingleTool(Toolset, register=False):
    """The toolset of an entry that names one tool: a function, a class or a built-in."""

    tool: type[BaseTool]

    def tools(self) -> Sequence[Tool]:
        return [self.tool]
