"""A clock."""

import zoneinfo
from datetime import UTC, datetime
from typing import Any, ClassVar

from pydantic import Field

from sgr_core.errors import ToolError
from sgr_core.tools.base import BaseTool


class ClockTool(BaseTool):
    """Tell the current date and time."""

    tool_name = "clock"
    idempotent = True
    read_only: ClassVar[bool] = True

    timezone: str | None = Field(None, description="such as Europe/Paris")

    async def __call__(self, context: Any, config: Any, **_: Any) -> str:
        try:
            zone = zoneinfo.ZoneInfo(self.timezone) if self.timezone else None
        except (KeyError, ValueError, OSError):
            raise ToolError(
                f"no time zone {self.timezone!r}; give a name such as Europe/Paris, or none"
            ) from None
        return datetime.now(UTC).astimezone(zone).strftime("%A %Y-%m-%d %H:%M:%S %Z")
