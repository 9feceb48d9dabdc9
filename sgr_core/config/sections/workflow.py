"""A workflow's settings and steps."""

from typing import Any, ClassVar, Literal, Self

from pydantic import Field, model_validator
from pydantic.json_schema import SkipJsonSchema

from sgr_core.config.sections.agent import ExecutionConfig
from sgr_core.config.sections.fields import Closed, Code, Name


class Step(Closed):
    """A workflow step. It has exactly one of `agent`, `tool`, `approval`, `parallel` and `steps`."""

    id: str = Field(pattern=r"^[^\W\d][\w-]*$")
    """Later steps read its output as `steps.ID`."""
    agent: Name | None = None
    """An agent to run."""
    prompt: str = "{{ input }}"
    """The agent's task, as a template."""
    tool: Name | None = None
    """A tool to call."""
    args: dict[str, Any] = {}
    """The tool's arguments. Strings are templates."""
    approval: str | None = None
    """A question, as a template. The workflow waits for approval."""
    parallel: "list[Step] | None" = None
    """Steps to run at once."""
    steps: "list[Step] | None" = None
    """Steps to run in order."""
    if_: str | None = Field(None, alias="if")
    """An expression. The step runs only if it is true."""
    else_: "list[Step] | None" = Field(None, alias="else")
    """Steps to run if it is false."""
    foreach: str | list[Any] | None = None
    """A list, or an expression that gives one. The step runs for each `item`."""
    concurrency: int = Field(1, ge=1, le=1000)
    """How many items of `foreach` run at once."""
    on_error: Literal["fail", "continue"] = "fail"
    """With `continue`, `foreach` goes on past a failed item, whose output is `{error: TEXT}`."""

    aliases: ClassVar[dict[str, str]] = {"then": "steps", "arguments": "args"}

    @model_validator(mode="after")
    def _has_one_action(self) -> Self:
        if sum(a is not None for a in (self.agent, self.tool, self.approval, self.parallel, self.steps)) != 1:
            raise ValueError("needs exactly one of `agent`, `tool`, `approval`, `parallel` and `steps`")
        if self.else_ is not None and self.if_ is None:
            raise ValueError("has `else` without `if`")
        if self.foreach is None and (self.concurrency != 1 or self.on_error != "fail"):
            raise ValueError("has `concurrency` or `on_error` without `foreach`")
        return self


class WorkflowConfig(Closed):
    """A workflow: `steps`, or a Python `function`."""

    body: ClassVar[tuple[str, ...]] = ("steps", "function")

    name: SkipJsonSchema[str] = ""
    description: str = ""
    """What the workflow does."""
    steps: list[Step] = []
    """The steps, in order."""
    output: Any = None
    """The result, as a template. By default the last step's output."""
    function: Code | None = None
    """The dotted path of an async function that takes a `Flow` and the input."""
    execution: ExecutionConfig = Field(default_factory=ExecutionConfig)

    @model_validator(mode="after")
    def _has_steps_or_function(self) -> Self:
        if bool(self.steps) == bool(self.function):
            raise ValueError("needs either `steps` or `function`")
        return self
