"""Read-only views of a run's events, in place of the legacy agents' writable stream and lists."""

import asyncio
from collections.abc import AsyncIterator
from typing import Any, NoReturn

from sgr_core import events as ev
from sgr_core._text import Json
from sgr_core.errors import UsageError
from sgr_core.streaming import BaseStreamingGenerator, OpenAIStreamingGenerator


class Stream:
    """The object behind `agent.streaming_generator`."""

    def __init__(self) -> None:
        self.format: type[BaseStreamingGenerator] = OpenAIStreamingGenerator
        self.is_read = False
        self.is_finished = False
        self.events: asyncio.Queue[ev.Event | None] = asyncio.Queue()  # None when the run ends or waits

    async def stream(self) -> AsyncIterator[str]:
        """Yield text until the run ends or waits. Call it again after a clarification."""
        self.is_read, generator = True, None
        while not (self.is_finished and self.events.empty()) and (event := await self.events.get()):
            generator = generator or self.format()
            for text in generator.render(event):
                yield text

    def end(self) -> None:
        self.is_finished = True
        self.events.put_nowait(None)

    def __getattr__(self, name: str) -> NoReturn:
        raise AttributeError(
            f"streaming_generator.{name} is not offered; read stream(), and for a format of your own, "
            "subclass BaseStreamingGenerator and define render(event)"
        )


class ReadOnlyList(list[Json]):
    """The type of `agent.conversation` and `agent.log`. They are copies, so a change raises an error."""

    def refuse(self, *_: Any, **__: Any) -> NoReturn:
        raise UsageError(
            "an agent's conversation and log come from the journal and cannot be changed; to change what the "
            "model sees, set task_messages before execute(), or override _prepare_context"
        )

    append = extend = insert = remove = pop = clear = sort = reverse = refuse
    __setitem__ = __delitem__ = __iadd__ = refuse

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (list(self),)  # a copy is a plain list
