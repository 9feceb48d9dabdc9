"""Starting, resuming, cancelling, forking and reading runs. Other folders use the names below."""

from sgr_core.config.sections.fields import MAX_ID
from sgr_core.loop.thread_history import Memory
from sgr_core.runtime.dispatcher import find_dispatcher
from sgr_core.runtime.fork import default_step, step_count
from sgr_core.runtime.handle import RunHandle
from sgr_core.runtime.options import ForkOptions, ResumeOptions, RunOptions, WorkflowOptions
from sgr_core.runtime.run_request import check_id, check_owner, new_id
from sgr_core.runtime.runtime import Runtime, journal_of
from sgr_core.runtime.supervisor import Supervisor
from sgr_core.runtime.typed_input import parse_json, workflow_input
from sgr_core.workflows.flow import Flow

__all__ = [
    "MAX_ID",
    "Flow",
    "ForkOptions",
    "Memory",
    "ResumeOptions",
    "RunHandle",
    "RunOptions",
    "Runtime",
    "Supervisor",
    "WorkflowOptions",
    "check_id",
    "check_owner",
    "default_step",
    "find_dispatcher",
    "journal_of",
    "new_id",
    "parse_json",
    "step_count",
    "workflow_input",
]
