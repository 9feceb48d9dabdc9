"""OpenTelemetry spans, made from a run's committed events."""

from collections.abc import Sequence
from typing import Protocol

from sgr_core.config import Config
from sgr_core.events import Event


class Tracer(Protocol):
    def observe(self, event: Event, events: Sequence[Event], root: Event) -> None: ...
    async def flush(self) -> None: ...


def tracer_for(config: Config) -> Tracer | None:
    return None
