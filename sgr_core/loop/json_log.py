"""Writes the JSON file that a run leaves in `execution.logs_dir`."""

import asyncio
import contextlib
import logging
import threading
from datetime import datetime
from pathlib import Path

from pydantic_core import to_json

from sgr_core import events as ev
from sgr_core._text import Json
from sgr_core.errors import Superseded
from sgr_core.journal import Journal, Lease, run_logs
from sgr_core.journal.encoding import storable_json
from sgr_core.loop.run import Run

logger = logging.getLogger("sgr_core.run")


def steps_of(events: list[ev.Event]) -> list[Json]:
    entries: list[Json] = []
    arguments: dict[str, Json] = {}
    step = 0
    for event in events:
        entry: Json = {}
        if isinstance(event, ev.ModelReplied):
            step = event.step
            arguments |= {call.id: call.arguments for call in event.calls}
            entry = {"step_type": "reasoning", "agent_reasoning": event.thought} if event.thought else {}
        elif isinstance(event, ev.ToolStarted) and event.arguments is not None:
            step, arguments[event.call_id] = step + 1, event.arguments
        elif isinstance(event, ev.ToolFinished):
            entry = {
                "step_type": "tool_execution",
                "tool_name": event.tool,
                "agent_tool_context": arguments.get(event.call_id, {}),
                "agent_tool_execution_result": event.content,
            }
        if entry:
            entries.append(
                {"step_number": step, "timestamp": datetime.fromtimestamp(event.at).isoformat()} | entry
            )
    return entries


async def write_log(run: Run, ending: ev.RunOutcome, journal: Journal, lease: Lease) -> None:
    """Write the log of a run that ends. The journal has all of it, so a failure is only a warning."""
    if not (folder := run.config.execution.logs_dir) or isinstance(ending, ev.RunWaiting):
        return
    started = run.state.started
    log = {
        "id": run.id,
        "model_config": run.config.llm.model_dump(include={"max_tokens", "temperature"})
        | {"model": None if run.built.is_workflow else run.endpoint.model},
        "task_messages": started.messages,
        "toolkit": [tool.name for tool in run.tools],
        "log": steps_of(run.events),
        "status": ev.status_after(ending),
    } | {key: value for key, value in vars(ending).items() if key in ("answer", "error", "usage")}
    path = run_logs.log_path(Path(folder).absolute(), run.id)

    await journal.record_log_folder(path.parent)
    abandoned = threading.Event()

    def write() -> None:
        run_logs.write_private(path, to_json(storable_json(log), indent=2))
        if abandoned.is_set():
            path.unlink(missing_ok=True)

    try:
        await asyncio.to_thread(write)
        await journal.confirm(lease)
    except OSError as error:
        logger.warning("cannot write the log of run %s; check execution.logs_dir: %s", run.id, error)
    except (Superseded, asyncio.CancelledError):
        # The run may have been deleted, and then nothing else would remove its log.
        abandoned.set()
        with contextlib.suppress(OSError):
            path.unlink()
        raise
