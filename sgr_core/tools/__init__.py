"""Tools. Importing this package registers the built-in ones."""

from sgr_core.tools.base import NOT_DONE, BaseTool
from sgr_core.tools.bookkeeping import (
    AdaptPlanTool,
    AnswerTool,
    ClarificationTool,
    FinalAnswerTool,
    GeneratePlanTool,
    ReasoningTool,
)
from sgr_core.tools.context import AgentContext, AgentStatesEnum
from sgr_core.tools.everyday import CalculatorTool, ClockTool
from sgr_core.tools.research import CreateReportTool, ExtractPageContentTool, WebSearchTool

__all__ = [
    "NOT_DONE",
    "AdaptPlanTool",
    "AgentContext",
    "AgentStatesEnum",
    "AnswerTool",
    "BaseTool",
    "CalculatorTool",
    "ClarificationTool",
    "ClockTool",
    "CreateReportTool",
    "ExtractPageContentTool",
    "FinalAnswerTool",
    "GeneratePlanTool",
    "ReasoningTool",
    "WebSearchTool",
]
