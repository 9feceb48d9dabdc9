"""A schedule's settings."""

import zoneinfo
from datetime import UTC, datetime
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import AfterValidator, Field, model_validator
from pydantic.json_schema import SkipJsonSchema

from sgr_core.config.sections.fields import Closed, Label, Name

_MACROS = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
}


def _check_cron(cron: str) -> str:
    from cronsim import CronSim, CronSimError

    cron = _MACROS.get(cron.strip(), cron.strip())
    try:
        first = next(CronSim(cron, datetime.now(UTC)), None)
    except CronSimError as error:
        form = 'minute, hour, day, month and weekday, such as "0 8 * * 1-5"'
        raise ValueError(f"is not a cron expression ({str(error).lower()}); write {form}") from None
    if not first:
        raise ValueError("names a time that never comes")
    return cron


def _check_timezone(name: str) -> str:
    try:
        zoneinfo.ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise ValueError("should be the name of a time zone, such as Europe/Berlin") from None
    return name


class ScheduleConfig(Closed):
    """A run that starts at set times: an `agent` with a `prompt`, or a `workflow`."""

    body: ClassVar[tuple[str, ...]] = ("cron", "agent", "prompt", "workflow")

    name: SkipJsonSchema[str] = ""
    cron: Annotated[str, AfterValidator(_check_cron)]
    """Minute, hour, day, month and weekday, in quotes. With six fields, the first is the second."""
    timezone: Annotated[str, AfterValidator(_check_timezone)] = "UTC"
    """The time zone of `cron`, such as Europe/Berlin."""
    agent: Name | None = None
    """The agent to run."""
    prompt: str | None = None
    """The agent's task."""
    workflow: Name | None = None
    """The workflow to run."""
    input: Any = None
    """The workflow's input."""
    context: dict[str, Any] = {}
    """The `context` of each run."""
    resource_id: Label | None = None
    """The owner of each run."""
    thread_id: Label | None = None
    """A thread that each of the agent's runs continues."""
    overlap: Literal["skip", "allow"] = "skip"
    """What a tick does while the schedule's last run is still running."""
    catch_up_seconds: Annotated[int, Field(ge=10, le=31 * 86_400)] = 3600
    """How late a missed tick may still start. Of several missed ticks, only the latest does."""
    enabled: bool = True
    """False pauses the schedule."""

    @model_validator(mode="after")
    def _has_one_target(self) -> Self:
        if bool(self.agent) == bool(self.workflow):
            raise ValueError("needs either `agent` or `workflow`")
        if self.agent and (self.input is not None or not (self.prompt or "").strip()):
            raise ValueError("runs an agent, so it needs a `prompt` and takes no `input`")
        if self.workflow and (self.prompt is not None or self.thread_id):
            raise ValueError("runs a workflow, so it takes an `input`, and no `prompt` or `thread_id`")
        return self
