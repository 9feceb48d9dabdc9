"""Control tools: they plan, ask the user or end the run, and have no effect outside it."""

import json
from typing import Annotated, Any, ClassVar, Literal, TypeVar

from pydantic import (
    AfterValidator,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidatorFunctionWrapHandler,
    WrapValidator,
)
from pydantic.json_schema import SkipJsonSchema

from sgr_core._text import Json
from sgr_core.config.sections.agent import AgentConfig
from sgr_core.tools.base import BaseTool
from sgr_core.tools.context import AgentContext, AgentStatesEnum

T = TypeVar("T")
NOTED = "Noted."


def _keep_if_invalid(value: Any, handler: ValidatorFunctionWrapHandler) -> Any:
    try:
        return handler(value)
    except ValueError:
        return value


def _not_blank(text: str) -> str:
    if not text.strip():
        raise ValueError("it must not be empty")
    return text


def _as_text(value: Any) -> Any:
    return json.dumps(value, ensure_ascii=False) if isinstance(value, dict | list | bool) else value


Lines = Annotated[list[str], BeforeValidator(lambda value: [value] if isinstance(value, str) else value)]
# A field that is accepted, for subclasses and prompts that use it, but left out of the schema to save tokens.
Hidden = Annotated[T, WrapValidator(_keep_if_invalid), SkipJsonSchema()]


class ControlTool(BaseTool, register=False):
    """Guards and tool-result processors do not see these calls."""

    model_config = ConfigDict(coerce_numbers_to_str=True)
    idempotent = True
    user_facing_field: ClassVar[str | None] = None  # the argument that the user reads, for output processors

    async def __call__(self, context: AgentContext, config: Any, **_: Any) -> Any:
        return NOTED


class ReasoningTool(ControlTool):
    """Think briefly before acting: what is known, and what is left to do."""

    tool_name = "reasoning"

    current_situation: str = Field("", description="what is known so far")
    remaining_steps: Lines = Field([], description="what is left to do")
    reasoning_steps: Hidden[Lines] = []
    plan_status: Hidden[str] = ""
    enough_data: Hidden[bool] = False
    task_completed: Hidden[bool] = False


class GeneratePlanTool(ControlTool):
    """Make a plan for a task of several steps."""

    tool_name = "generate_plan"

    research_goal: str
    planned_steps: Lines
    search_strategies: Lines = []
    reasoning: Hidden[str] = ""


class AdaptPlanTool(ControlTool):
    """Change the plan after learning something new."""

    tool_name = "adapt_plan"

    new_goal: str
    next_steps: Lines
    plan_changes: Lines = []
    original_goal: Hidden[str] = ""
    reasoning: Hidden[str] = ""


class ClarificationTool(ControlTool):
    """Ask the user, when the task cannot be done without their answer."""

    tool_name = "clarification"
    user_facing_field = "questions"

    questions: Lines = Field(min_length=1)
    unclear_terms: Hidden[Lines] = []
    assumptions: Hidden[Lines] = []
    reasoning: Hidden[str] = ""

    @classmethod
    def call_limit(cls, kwargs: Json, config: AgentConfig) -> tuple[str, int]:
        return "max_clarifications", config.execution.max_clarifications

    async def __call__(self, context: AgentContext, config: Any, **_: Any) -> Any:
        context.state = AgentStatesEnum.WAITING_FOR_CLARIFICATION
        return "\n".join(self.questions)


class AnswerTool(ControlTool):
    """Say something to the user and wait for their reply. The conversation goes on."""

    tool_name = "answer"
    user_facing_field = "intermediate_result"

    intermediate_result: str = Field(description="what to say")
    continue_research: Hidden[bool] = True
    reasoning: Hidden[str] = ""

    async def __call__(self, context: AgentContext, config: Any, **_: Any) -> Any:
        context.state = AgentStatesEnum.WAITING_FOR_CLARIFICATION
        return self.intermediate_result


class FinalAnswerTool(ControlTool):
    """Give the user the answer, and end."""

    tool_name = "final_answer"
    user_facing_field = "answer"

    answer: Annotated[str, BeforeValidator(_as_text), AfterValidator(_not_blank)]
    status: Literal["completed", "failed"] = "completed"
    completed_steps: Hidden[Lines] = []
    reasoning: Hidden[str] = ""

    async def __call__(self, context: AgentContext, config: Any, **_: Any) -> Any:
        context.state, context.execution_result = AgentStatesEnum(self.status), self.answer
        return self.answer
