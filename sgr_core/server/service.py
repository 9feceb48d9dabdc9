"""The runtime with a caller's rights checked. Every route, page and MCP tool reads and changes runs through this."""

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator, Callable, Iterator
from typing import Any

from sgr_core import events as ev
from sgr_core.config import Config, GlobalConfig
from sgr_core.errors import ConfigError, Conflict, NotFound, SgrError
from sgr_core.runtime import (
    ForkOptions,
    ResumeOptions,
    RunHandle,
    RunOptions,
    Runtime,
    Supervisor,
    WorkflowOptions,
    check_id,
    check_owner,
)
from sgr_core.server.auth import Access, Caller, Refused
from sgr_core.server.reload import Reloader, objections
from sgr_core.state import State


class Service:
    """With an `entry_point`, it marks the runs that it starts, and resumes those that lose their process."""

    def __init__(
        self,
        runtime: Runtime,
        reloader: Reloader | None = None,
        allow_open_access: bool = False,
        entry_point: str | None = "server",
    ) -> None:
        self.runtime, self.supervisor = runtime, Supervisor(runtime)
        self.journal, self.reloader = self.supervisor.journal, reloader
        self.allow_open_access, self.entry_point = allow_open_access, entry_point
        self.listens_widely = False
        self.since = int(time.time())
        self._access = Access(runtime.config)
        self._started_on: object = None  # the engine whose event loop has the background tasks
        self._background: list[asyncio.Task[None]] = []
        self._admitted = 0  # requests that hold a place, and have no run to show for it yet

    @property
    def config(self) -> Config:
        return self.runtime.config

    @property
    def access(self) -> Access:
        if self._access.settings is not self.config.server:
            self._access = Access(self.config)
        return self._access

    @property
    def reload_error(self) -> str | None:
        return self.reloader.error if self.reloader else None

    def start_background(self) -> None:
        """Start the work that goes on between requests, unless it is going."""
        if self._started_on is not self.supervisor.engine and not self.supervisor.is_draining:
            self._started_on, self._background = self.supervisor.engine, []
            if self.entry_point:
                self._background.append(asyncio.create_task(self.supervisor.keep_resuming(self.entry_point)))
            if self.reloader:
                self._background.append(asyncio.create_task(self.reloader.watch(self._adopt)))

    def _adopt(self, config: Config) -> None:
        if problems := objections(self.config, config, self.listens_widely and not self.allow_open_access):
            raise ConfigError(problems)
        if isinstance(self.config, GlobalConfig):
            GlobalConfig.adopt(config)
        self.supervisor.reconfigure(config)

    async def drain(self, hurry: Callable[[], bool] = lambda: False) -> None:
        """Take no new run, give the others time to stop, and leave the rest ready to be resumed."""
        for task in self._background:
            task.cancel()
        await self.supervisor.drain(self.config.server.drain_seconds, hurry, lambda: self._admitted > 0)

    @contextlib.asynccontextmanager
    async def lifespan(self, _: Any = None) -> AsyncIterator[None]:
        self.supervisor.reopen()
        self.start_background()
        try:
            yield
        finally:
            await self.drain()

    @contextlib.contextmanager
    def admitted(self, run_id: str | None = None) -> Iterator[None]:
        """Hold a place among the concurrent runs. A run that is already going needs no other."""
        running, limit = self.supervisor.running(), self.config.server.max_concurrent_runs
        if run_id not in running:
            if self.supervisor.is_draining:
                raise Refused(503, "the server is stopping; try again shortly", retry=True)
            if len(running) + self._admitted >= limit:
                raise Refused(
                    429, f"{limit} runs are going (server.max_concurrent_runs); try again shortly", True
                )
        self._admitted += 1
        try:
            yield
        finally:
            self._admitted -= 1

    async def started(self, caller: Caller, run_id: str) -> ev.RunStarted:
        """Find a run's first event, by its id or by the caller's name for it. Another owner's is not found."""
        for candidate in dict.fromkeys([run_id, caller.run_id(run_id)]):
            with contextlib.suppress(NotFound):
                started = await self.journal.started(candidate)
                check_owner(started, caller.resource_id)
                return started
        raise NotFound(f"no run {run_id!r}")

    async def state(self, caller: Caller, run_id: str) -> State:
        return State.of(await self.journal.read((await self.started(caller, run_id)).run_id))

    async def wait(self, run: RunHandle) -> list[ev.Event]:
        """Wait until a run ends or waits for a person, and return all its own events."""
        try:
            return [event async for event in run.events(0, deltas=False) if event.run_id == run.run_id]
        except SgrError as error:
            raise Refused(503, f"run {run.run_id}: {self.why_lost(error)}") from error

    def why_lost(self, error: SgrError) -> str:
        """Return what to tell a reader whose run has not stopped, and cannot be read any further."""
        stopping = "the server is stopping; the run is saved, and goes on after a restart"
        return stopping if self.supervisor.is_closed else str(error)

    async def start(self, caller: Caller, agent: str, prompt: str | None, options: RunOptions) -> RunHandle:
        caller.require(caller.may_write, "start a run")
        if options.get("model") is not None or options.get("system") is not None:
            _require_overrides(caller)
        if (messages := options.get("messages")) and not caller.may_override:
            options["messages"] = [_as_user(message) for message in messages]
        await self._authorize(caller, options)
        with self.admitted(options["run_id"]):
            return await self.runtime.start(agent, prompt, **options)

    async def start_workflow(
        self, caller: Caller, name: str, given: Any, options: WorkflowOptions
    ) -> RunHandle:
        caller.require(caller.may_write, "start a run")
        await self._authorize(caller, options)
        with self.admitted(options["run_id"]):
            return await self.runtime.start_workflow(name, given, **options)

    async def _authorize(self, caller: Caller, options: WorkflowOptions) -> None:
        """Put what the caller's key fixes into a new run's options."""
        options["resource_id"] = caller.owner(options.get("resource_id"))
        options["context"] = caller.trusted(options.get("context"))
        options["run_id"], options["entry_point"] = (
            await self._named(caller, options.get("run_id")),
            self.entry_point,
        )
        await self._check_decisions(caller, options["run_id"] or "", options)

    async def resume(self, caller: Caller, run_id: str, options: ResumeOptions | None = None) -> RunHandle:
        caller.require(caller.may_write, "resume a run")
        run_id = ev.root_id((await self.started(caller, run_id)).run_id)
        options = (options or ResumeOptions()) | ResumeOptions(
            resource_id=caller.resource_id, entry_point=self.entry_point
        )
        caller.require(caller.may_approve or not options.get("take_over"), "take a run over")
        await self._check_decisions(caller, run_id, options)
        with self.admitted(run_id):
            return await self.runtime.start_resume(run_id, **options)

    async def cancel(self, caller: Caller, run_id: str) -> State:
        caller.require(caller.may_write, "cancel a run")
        await self.runtime.cancel((await self.started(caller, run_id)).run_id)
        return await self.state(caller, run_id)

    async def fork(self, caller: Caller, run_id: str, step: int | None, options: ForkOptions) -> RunHandle:
        caller.require(caller.may_write, "fork a run")
        run_id = (await self.started(caller, run_id)).run_id
        if options.get("model") is not None:
            _require_overrides(caller)
        options["new_run_id"] = await self._named(caller, options.get("new_run_id"))
        options |= ForkOptions(resource_id=caller.resource_id, entry_point=self.entry_point)
        with self.admitted():
            return await self.runtime.start_fork(run_id, step, **options)

    async def _named(self, caller: Caller, name: str | None) -> str | None:
        check_id("run_id", name)
        if name is None or not caller.resource_id:
            return name
        try:
            return (await self.started(caller, name)).run_id
        except NotFound:
            return caller.run_id(name)

    async def _check_decisions(
        self, caller: Caller, run_id: str, options: WorkflowOptions | ResumeOptions
    ) -> None:
        """Let a caller who may not approve only answer questions. The result of a call in doubt is no such answer."""
        caller.require(caller.may_approve or not options.get("approvals"), "approve or deny a call")
        if not caller.may_approve and (answers := options.get("answers")):
            asked = (await self.state(caller, run_id)).asked
            for key in answers:
                if key not in asked:
                    raise Conflict(f"{key!r} is not pending in run {run_id}")
                caller.require(asked[key].kind == "clarification", "decide about a call")


def _require_overrides(caller: Caller) -> None:
    caller.require(
        caller.may_override, "choose the model or the system prompt, without `allow_overrides: true`"
    )


def _as_user(message: Any) -> Any:
    """Give a system message, which chat programs send of their own accord, only a user's authority."""
    is_system = isinstance(message, dict) and message.get("role") in ("system", "developer")
    return message | {"role": "user"} if is_system else message
