"""Subscribes to a run for the pages that show it, and keeps the unfinished reply so that a reload loses nothing."""

import asyncio
import contextlib
from collections.abc import Iterator
from dataclasses import dataclass, field

from sgr_core import events as ev
from sgr_core.errors import SgrError
from sgr_core.server.service import Service

LINGER_SECONDS = 30  # how long a watch outlives its last reader
_watches: dict[tuple[Service, str], "Watch"] = {}


@dataclass
class Draft:
    """The reply that a run's model is writing."""

    texts: dict[str, str] = field(default_factory=dict)  # by the kind of delta
    sizes: dict[str, int] = field(default_factory=dict)  # with what was written before the watch began
    stamp: float = 0  # the time of its last change, so that a page can tell the later of two drafts

    def add(self, delta: ev.Delta) -> None:
        gap = "…" if delta.offset > self.sizes.get(delta.kind, 0) else ""
        self.texts[delta.kind] = self.texts.get(delta.kind, "") + gap + delta.text
        self.sizes[delta.kind], self.stamp = delta.offset + len(delta.text), delta.at


class Watch:
    """One subscription to a run and its children, until it ends or waits. All pages that show them share it."""

    def __init__(self, service: Service, run_id: str, after: int) -> None:
        self.drafts: dict[str, Draft] = {}  # by run id
        self.events = 0  # how many stored ones it has seen
        self.changed = asyncio.Event()  # each change sets it, and puts a new one in its place
        self._readers = 0
        self._task = service.supervisor.engine.spawn(self._subscribe(service, run_id, after), is_work=False)
        self._task.add_done_callback(lambda _: _watches.pop((service, run_id)))
        self._task.add_done_callback(lambda _: self.changed.set())
        self._expiry: asyncio.TimerHandle | None = None

    @property
    def ended(self) -> bool:
        return self._task.done()

    async def _subscribe(self, service: Service, run_id: str, after: int) -> None:
        with contextlib.suppress(SgrError):  # the page is loaded again, and says what is wrong
            async with contextlib.aclosing((await service.runtime.attach(run_id)).events(after)) as events:
                async for event in events:
                    if isinstance(event, ev.Delta):
                        self.drafts.setdefault(event.run_id, Draft()).add(event)
                    else:
                        self.events += 1
                        self.drafts.pop(event.run_id, None)
                    self.changed.set()
                    self.changed = asyncio.Event()

    @contextlib.contextmanager
    def reading(self) -> Iterator["Watch"]:
        self._readers += 1
        if self._expiry:
            self._expiry.cancel()
        try:
            yield self
        finally:
            self._readers -= 1
            if not (self._readers or self.ended):
                self._expiry = asyncio.get_running_loop().call_later(LINGER_SECONDS, self._task.cancel)


def watch_of(service: Service, run_id: str, after: int) -> Watch:
    """Return the watch of the top-level run `run_id`. If there is none, start one after the event `after`."""
    if (service, run_id) not in _watches:
        _watches[service, run_id] = Watch(service, run_id, after)
    return _watches[service, run_id]


def draft_of(service: Service, run_id: str) -> Draft:
    watch = _watches.get((service, ev.root_id(run_id)))
    return (watch and watch.drafts.get(run_id)) or Draft()
