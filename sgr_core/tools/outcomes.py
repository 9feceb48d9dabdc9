"""How a tool call can end. A tool may return any of these; any other value counts as a `Result`."""

from dataclasses import dataclass
from typing import Any, Literal

from sgr_core.events import Usage
from sgr_core.tools.context import AgentContext, AgentStatesEnum


@dataclass(frozen=True)
class Result:
    """The call succeeded, and the model is given this value."""

    value: Any
    usage: Usage | None = None  # of the child run that made it


@dataclass(frozen=True)
class Failure:
    """The call failed, was refused, or has an unknown outcome. The model is told the message."""

    message: str
    kind: Literal["error", "refused", "unknown"] = "error"
    usage: Usage | None = None  # of the child run that failed


@dataclass(frozen=True)
class Question:
    """Return it from a tool to ask the user `text`. The run waits, and their answer is the call's result.

    With a `state` (any JSON value but None), the tool is called again instead, with the same arguments, and
    finds the answer in `context.answer` and the state in `context.question_state`.
    """

    text: str
    state: Any = None


@dataclass(frozen=True)
class Finish:
    """Return it from a tool to end the run with `answer`. With `failed`, the answer says why the run fails."""

    answer: Any
    failed: bool = False


class Validated(Finish):
    """A `Finish` whose answer has been through the agent's `output` type already, as a recorded one has."""


@dataclass(frozen=True)
class Handoff:
    """Return it from a tool to hand the conversation to `agent`, which must be in the agent's `handoffs`."""

    agent: str


Outcome = Result | Failure | Question | Finish | Handoff


def outcome_of(value: Any, context: AgentContext, may_finish: bool) -> Outcome:
    """Read what a tool returned, together with the `context.state` through which it can ask or finish too."""
    if isinstance(value, Finish) and not may_finish:
        return Failure(str(value.answer)) if value.failed else Result(value.answer)
    if isinstance(value, Outcome):
        return value
    if context.state == AgentStatesEnum.WAITING_FOR_CLARIFICATION:
        return Question(value)
    if may_finish and context.state in (
        AgentStatesEnum.COMPLETED,
        AgentStatesEnum.FAILED,
        AgentStatesEnum.ERROR,
    ):
        answer = value if context.execution_result is None else context.execution_result
        return Finish(answer, failed=context.state != AgentStatesEnum.COMPLETED)
    return Result(value)
