"""What a thread remembers."""

from typing import Any, Protocol

from sgr_core import events as ev
from sgr_core._concurrency import invoke
from sgr_core._text import Json
from sgr_core.errors import SgrError, describe
from sgr_core.hooks import contained
from sgr_core.journal import Journal


class Memory(Protocol):
    """A store of threads. Its methods may also be sync. A thread is named by both ids together."""

    async def load(self, thread_id: str, resource_id: str | None, limit: int) -> list[Json]:
        """The thread's latest chat messages, oldest first. The run stores them, so a resume asks no more."""

    async def save(self, thread_id: str, resource_id: str | None, run_id: str, messages: list[Json]) -> None:
        """Add a run's question and answer. After a crash, it can be called again with the same `run_id`."""


class JournalMemory:
    """The journal has every completed run already, so nothing more is saved."""

    def __init__(self, journal: Journal) -> None:
        self._journal = journal

    async def load(self, thread_id: str, resource_id: str | None, limit: int) -> list[Json]:
        messages = []
        for started, ended in await self._journal.exchanges(thread_id, resource_id, (limit + 1) // 2):
            assert isinstance(started, ev.RunStarted) and isinstance(ended, ev.RunCompleted)
            messages += _exchange(started, ended.answer)
        return messages

    async def save(self, thread_id: str, resource_id: str | None, run_id: str, messages: list[Json]) -> None:
        pass


async def load_history(memory: Memory, started: ev.RunStarted, window: int) -> list[Json]:
    if not (started.thread_id and window):
        return []
    messages = list(await _use(memory, "load", started.thread_id, started.resource_id, window))[-window:]
    while messages and messages[0].get("role") in ("assistant", "tool"):  # the window cut an exchange in two
        messages.pop(0)
    return messages


async def save_history(memory: Memory, started: ev.RunStarted, answer: str) -> None:
    await _use(
        memory, "save", started.thread_id, started.resource_id, started.run_id, _exchange(started, answer)
    )


async def _use(memory: Memory, method: str, *args: Any) -> Any:
    try:
        return await contained(invoke(getattr(memory, method), *args))
    except SgrError:
        raise
    except Exception as error:
        raise SgrError(f"{type(memory).__name__}.{method} failed: {describe(error)}") from error


def _exchange(started: ev.RunStarted, answer: str) -> list[Json]:
    asked = [message for message in started.messages if message["role"] not in ("system", "developer")]
    return [*asked, {"role": "assistant", "content": answer}]
