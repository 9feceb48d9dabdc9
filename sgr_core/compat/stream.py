"""`agent.streaming_generator`: the run's events, rendered on demand."""

import asyncio
from collections.abc import AsyncIterator

from sgr_core import events as ev
from sgr_core.streaming import BaseStreamingGenerator, OpenAIStreamingGenerator


class Stream:
    def __init__(self) -> None:
        self.format: type[BaseStreamingGenerator] = OpenAIStreamingGenerator
        self.is_read = False
        self.events: asyncio.Queue[ev.Event | None] = asyncio.Queue()  # None where the run halted

    async def stream(self) -> AsyncIterator[str]:
        """Text until the run ends or waits. Call it again after a clarification."""
        self.is_read, generator = True, None
        while event := await self.events.get():
            generator = generator or self.format()
            for text in generator.render(event):
                yield text
