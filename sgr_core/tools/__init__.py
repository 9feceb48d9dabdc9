"""Tools. Importing this package registers the built-in ones."""

from sgr_core.tools.base import NOT_DONE, BaseTool
from sgr_core.tools.builtin.calculator import CalculatorTool
from sgr_core.tools.builtin.clock import ClockTool
from sgr_core.tools.builtin.control import (
    AdaptPlanTool,
    AnswerTool,
    ClarificationTool,
    FinalAnswerTool,
    GeneratePlanTool,
    ReasoningTool,
)
from sgr_core.tools.builtin.documents.toolset import DocumentSearchTool
from sgr_core.tools.builtin.files.toolset import FileTools
from sgr_core.tools.builtin.http.http_tool import HttpTool
from sgr_core.tools.builtin.http.openapi.toolset import OpenApiTools
from sgr_core.tools.builtin.report import CreateReportTool
from sgr_core.tools.builtin.shell.legacy import RunCommandTool
from sgr_core.tools.builtin.shell.toolset import ShellTool
from sgr_core.tools.builtin.sql.toolset import SqlTools
from sgr_core.tools.builtin.web import ExtractPageContentTool, WebSearchTool
from sgr_core.tools.context import AgentContext, AgentStatesEnum
from sgr_core.tools.outcomes import Finish, Handoff, Question
from sgr_core.tools.toolset import Toolset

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
    "DocumentSearchTool",
    "ExtractPageContentTool",
    "FileTools",
    "FinalAnswerTool",
    "Finish",
    "GeneratePlanTool",
    "Handoff",
    "HttpTool",
    "OpenApiTools",
    "Question",
    "ReasoningTool",
    "RunCommandTool",
    "ShellTool",
    "SqlTools",
    "Toolset",
    "WebSearchTool",
]
