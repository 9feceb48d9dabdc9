"""The tools of one agent, ready to be shown to a model and called."""

import functools
import hashlib
import inspect
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import Any, TypeVar

from pydantic import ValidationError
from pydantic_core import to_json

from sgr_core._text import Json, is_final_answer, one_line, plain_name
from sgr_core.config.sections.tools import Policy
from sgr_core.errors import ToolError, describe
from sgr_core.llm.base import ToolSpec
from sgr_core.llm.schema.simplify import parameters
from sgr_core.llm.schema.strict import signature
from sgr_core.tools.base import HINTS, BaseTool, description_of, name_of
from sgr_core.tools.builtin.control import ControlTool, FinalAnswerTool
from sgr_core.tools.builtin.sub_agent import DelegateTool

T = TypeVar("T")
_AROUND_NAME = re.compile(r"^(functions?|tools?|default_api)[.:/]|^<tool_call>|<.*|:\d+$", re.DOTALL)


@functools.lru_cache(4096)
def wire_name(name: str) -> str:
    """Return a name that providers accept: ASCII letters, digits, _ and -, at most 64 of them."""
    if re.fullmatch(r"[\w-]{1,64}", name, re.ASCII):
        return name
    safe = re.sub(r"[^\w-]", "_", name, flags=re.ASCII)
    is_lossy = len(safe) > 64 or not name.isascii()
    return f"{safe[:55]}_{hashlib.sha256(name.encode()).hexdigest()[:8]}" if is_lossy else safe


@functools.lru_cache(4096)
def schema_of(tool: type[BaseTool]) -> Json:
    return parameters(tool.model_json_schema())


@dataclass(frozen=True, eq=False, repr=False)
class BuiltTool:
    """A tool with the name that the model sees, and its settings and policy."""

    name: str
    cls: type[BaseTool]
    kwargs: Json = field(default_factory=dict)
    policy: Policy = field(default_factory=Policy)
    quota: tuple[str, int] | None = None  # the name of a limit on its calls, and that limit
    result_limit: int | None = None
    about: str | None = None  # in place of the class's description
    id: str = ""  # `SET.TOOL`, or the name of a single tool; it never depends on what other tools there are
    toolset: str = ""  # the name of the entry or MCP server that it comes from
    is_remote: bool = False  # it is known only by asking its toolset during a run
    function: Callable[..., Any] | None = None  # what it runs, if its class does not say

    @property
    def code(self) -> Any:
        """The user's function or class."""
        return self.function or getattr(self.cls, "function", self.cls)

    def matches(self, pattern: str) -> bool:
        """Tell whether an id or glob pattern in the config means this tool."""
        return matches_id(pattern, self.id) or pattern == self.toolset

    @property
    def is_in_set(self) -> bool:
        """Whether it is one of a toolset's tools, and not an entry's only tool."""
        return self.id.startswith(f"{self.toolset}.")

    @property
    def agent(self) -> str | None:
        """The sub-agent that a call runs."""
        return self.cls.agent if issubclass(self.cls, DelegateTool) else None

    @property
    def description(self) -> str:
        return self.about or description_of(self.cls)

    @property
    def schema(self) -> Json:
        return schema_of(self.cls)

    @property
    def idempotent(self) -> bool:
        if self.policy.idempotent is not None:
            return self.policy.idempotent
        return self.cls.idempotent or self.read_only

    @property
    def read_only(self) -> bool:
        return self._declared("read_only") is True

    @property
    def needs_approval(self) -> bool:
        """Whether the tool asks by default. A written `policy.approval` replaces that."""
        return self._declared("needs_approval") is True and "approval" not in self.policy.model_fields_set

    @property
    def hints(self) -> list[str]:
        """What the tool declares about itself that permissions and approvals depend on."""
        return [name for name in HINTS if self._declared(name) is True]

    @property
    def approval_preview(self) -> Callable[..., Any] | None:
        return preview if callable(preview := self._declared("approval_preview")) else None

    def _declared(self, name: str) -> Any:
        """Read a class attribute that `BaseTool` leaves undeclared, so that a tool may have an argument so named."""
        return None if name in self.cls.model_fields else getattr(self.cls, name, None)

    @property
    def is_control(self) -> bool:
        return issubclass(self.cls, ControlTool)

    @property
    def is_sync(self) -> bool:
        """A sync tool cannot be stopped: after a timeout it may still be at work."""
        return not inspect.iscoroutinefunction(
            self.code.__call__ if isinstance(self.code, type) else self.code
        )

    @property
    def signature(self) -> str:
        return f"{self.name}({signature(self.schema, with_defaults=not self.is_control)})"

    def instance(self, arguments: Json) -> BaseTool:
        """Validate a call's arguments. Raises `ToolError` with what the model needs to correct them."""
        try:
            return self.cls.model_validate_json(to_json(arguments))
        except ValidationError as error:
            errors = error.errors()
            if clipped := {
                str(e["loc"][0]): e["input"][: e["ctx"]["max_length"]] for e in errors if self._may_clip(e)
            }:
                return self.instance(arguments | clipped)
            problems = [
                f"{'.'.join(map(str, e['loc']))}: {e['msg'].removeprefix('Value error, ')}" for e in errors
            ]
        except Exception as error:  # a validator of the user's own
            problems = [describe(error)]
        said = one_line("; ".join(problem.removeprefix(": ") for problem in problems[:8]), 1000)
        raise ToolError(f"wrong arguments: {said}. Call it as {self.signature}")

    def _may_clip(self, error: Any) -> bool:
        """Tell whether an over-long argument may be cut. Only reasoning may, never what a tool or user needs."""
        if error["type"] not in ("string_too_long", "too_long") or len(error["loc"]) != 1:
            return False
        name = error["loc"][0]
        return name == "reasoning" or (
            issubclass(self.cls, ControlTool) and name != self.cls.user_facing_field
        )


def matches_id(pattern: str, tool_id: str) -> bool:
    """Match an id by a glob pattern, by its toolset's name, or as `web_search_tool` stands for `web_search`."""
    if pattern == tool_id or fnmatchcase(tool_id, pattern) or tool_id.startswith(f"{pattern}."):
        return True
    return (pattern + tool_id).isidentifier() and plain_name(pattern) == plain_name(tool_id)


def remote_source(described: Json) -> list[str] | None:
    """Return the toolset and the own name of a recorded tool, if it was listed during the run."""
    return described.get("toolset") or described.get("mcp")  # older runs have the second


class Toolbox:
    """The tools of a run by name, and the instructions that their toolsets add to the system prompt."""

    def __init__(
        self, tools: Iterable[BuiltTool], instructions: str = "", hidden: Iterable[BuiltTool] = ()
    ) -> None:
        """`hidden` tools are not shown to the model, but it may call one whose name it knows."""
        self._hidden = {tool.name: tool for tool in hidden}
        self.instructions = instructions
        self._tools = {tool.name: tool for tool in tools}
        self._made: dict[Any, Any] = {}
        finals = (
            tool for tool in self if issubclass(tool.cls, FinalAnswerTool) or is_final_answer(tool.name)
        )
        self.final = next(finals, None)

    def __iter__(self) -> Iterator[BuiltTool]:
        return iter(self._tools.values())

    @property
    def all(self) -> list[BuiltTool]:
        return [*self, *self._hidden.values()]

    @functools.cached_property
    def specs(self) -> list[ToolSpec]:
        """The tools as a model is shown them."""
        return [ToolSpec(tool.name, tool.description, tool.schema) for tool in self]

    @functools.cached_property
    def described(self) -> list[Json]:
        """The tools as a `tools_offered` event records them."""
        return [
            {"name": tool.name, "description": tool.description, "schema": tool.schema}
            | ({"toolset": [tool.toolset, name_of(tool.cls)]} if tool.is_remote else {})
            | ({"hints": tool.hints} if tool.is_remote and tool.hints else {})
            for tool in self
        ]

    def find(self, name: str) -> BuiltTool | None:
        """Find a tool by its name, or as models misspell that: in another case, or with a prefix or suffix."""
        if tool := self._tools.get(name) or self._hidden.get(name):
            return tool
        plain = plain_name(_AROUND_NAME.sub("", name))
        alike = [tool for tool in self if plain in (plain_name(tool.name), plain_name(tool.cls.__name__))]
        return alike[0] if len(alike) == 1 else None

    def once(self, make: Callable[..., T], *args: Any) -> T:
        """Return `make(self, *args)`, computed once for all the runs that use these tools."""
        if (make, args) not in self._made:
            self._made[make, args] = make(self, *args)
        return self._made[make, args]  # type: ignore[no-any-return]
