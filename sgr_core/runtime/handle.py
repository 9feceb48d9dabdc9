"""`RunHandle`: a run that has been started."""

from collections.abc import AsyncGenerator

from sgr_core import events as ev
from sgr_core.runtime import commands
from sgr_core.runtime.commands import Position
from sgr_core.runtime.engine import Engine
from sgr_core.runtime.subscribe import subscribe
from sgr_core.runtime.typed_output import result_with_output_type
from sgr_core.state import RunResult, State


class RunHandle:
    """A started run, from `Runtime.start`. The run goes on whether or not anyone reads it.

    Use the handle on the event loop that made it.
    """

    def __init__(self, engine: Engine, position: Position, revives: bool = True) -> None:
        self.run_id = position.run_id
        self.after = position.after  # the `seq` of the last event from before this start or resume
        self._engine, self._revives = engine, revives
        self._run = engine.active[self.run_id][0] if self.run_id in engine.active else None

    def events(self, after: int | None = None, *, deltas: bool = True) -> AsyncGenerator[ev.Event]:
        """Yield the run's events and its children's, until it ends or waits.

        Args:
            after: Begin after the run's event with this `seq`. By default, where this start or resume began.
            deltas: Whether to include the pieces of a reply while the model writes it.
        """
        position = Position(self.run_id, self.after if after is None else after)
        return subscribe(self._engine, position, deltas, self._revives)

    async def result(self) -> RunResult:
        """Wait until the run ends or waits for a person, and return where it stands."""
        events = [event async for event in self.events(0, deltas=False) if event.run_id == self.run_id]
        validated = self._run.validated_output if self._run else None
        return await result_with_output_type(self._engine.builder, State.of(events), validated)

    async def cancel(self) -> RunResult:
        """End the run and its children for good. A run that has ended stays as it is."""
        await commands.cancel(self._engine, self.run_id)
        return await result_with_output_type(
            self._engine.builder, State.of(await self._engine.journal.read(self.run_id))
        )
