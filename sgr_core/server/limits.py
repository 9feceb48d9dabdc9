"""Limits on how many runs execute at once and how often a key may call. Each server process counts for itself."""

import contextlib
import time
from collections import Counter, defaultdict, deque
from collections.abc import Awaitable, Callable, Iterator
from dataclasses import replace

from sgr_core.config.sections.server import ServerConfig
from sgr_core.runtime import RunHandle, Supervisor
from sgr_core.server.auth import Caller, Refused

WINDOW_SECONDS = 60
SHARE = 0.8  # of the slots that other keys leave free, the part that one key may take


class RequestRate:
    """Counts the requests that each key made in the last minute."""

    def __init__(self) -> None:
        self._times: dict[str, deque[float]] = defaultdict(deque)

    def count(self, caller: Caller) -> Caller:
        """Count one request. If it is over the key's limit, return the caller with its `retry_after` set."""
        if not caller.max_requests_per_minute:
            return caller
        times, now = self._times[caller.key_id], time.monotonic()
        while times and times[0] <= now - WINDOW_SECONDS:
            times.popleft()
        if len(times) >= caller.max_requests_per_minute:
            return replace(caller, retry_after=times[0] + WINDOW_SECONDS - now)
        times.append(now)
        return caller


class RunSlots:
    """Admits runs up to `server.max_concurrent_runs`, and up to each key's limit and share."""

    def __init__(self, supervisor: Supervisor) -> None:
        self._supervisor = supervisor
        self._runs: dict[str, set[str]] = defaultdict(set)  # by key; some may have stopped since
        self._starting: Counter[str] = Counter()  # by key: admitted requests that have no run yet

    @property
    def is_busy(self) -> bool:
        return self._starting.total() > 0

    async def start(
        self,
        caller: Caller,
        begin: Callable[[], Awaitable[RunHandle]],
        run_id: str | None = None,
        is_decision: bool = False,
    ) -> RunHandle:
        """Call `begin` and count its run as the caller's, or raise `Refused`. A decision is over no limit."""
        if is_decision:
            self._check_not_draining()
        else:
            await self.check(caller, run_id)
        with self.reserved(caller):
            run = await begin()
            if self._is_limited(caller):
                self._runs[caller.key_id].add(run.run_id)
        return run

    async def check(self, caller: Caller, run_id: str | None = None) -> None:
        """Raise `Refused` unless the caller may have one more slot. A `run_id` that is running needs none."""
        caller.require_rate()
        own = self._runs[caller.key_id]
        if self._key_refusal(caller):
            known = set(own)
            own -= known - await self._supervisor.still_running(known)
            if run_id in own:
                return
        running, limit = self._supervisor.running(), self._settings.max_concurrent_runs
        if run_id in running:
            return
        self._check_not_draining()
        reason = self._key_refusal(caller)
        if len(running) + self._starting.total() >= limit:
            reason = f"{limit} runs are going (server.max_concurrent_runs)"
        if reason:
            raise Refused(429, f"{reason}; try again shortly", retry_after=1)

    @contextlib.contextmanager
    def reserved(self, caller: Caller) -> Iterator[None]:
        """Hold a slot for work that is not a run, or not yet. Await nothing between `check` and this."""
        self._starting[caller.key_id] += 1
        try:
            yield
        finally:
            self._starting[caller.key_id] -= 1

    @property
    def _settings(self) -> ServerConfig:
        return self._supervisor.runtime.config.server

    def _check_not_draining(self) -> None:
        if self._supervisor.is_draining:
            raise Refused(503, "the server is stopping; try again shortly", retry_after=1)

    def _is_limited(self, caller: Caller) -> bool:
        return bool(caller.max_concurrent_runs) or self._is_shared()

    def _is_shared(self) -> bool:
        return sum(entry.role != "viewer" for entry in self._settings.api_keys) > 1

    def _key_refusal(self, caller: Caller) -> str | None:
        own, starting = self._runs[caller.key_id], self._starting[caller.key_id]
        held = len(own) + starting
        if caller.max_concurrent_runs and held >= caller.max_concurrent_runs:
            return f"this key has {held} runs going (its max_concurrent_runs)"
        if held and self._is_shared():
            others = sum(run_id not in own for run_id in self._supervisor.running())
            others += self._starting.total() - starting
            if held + 1 > SHARE * (self._settings.max_concurrent_runs - others):
                return f"this key has {held} runs going, which is its share of server.max_concurrent_runs"
        return None
