"""Wraps the runtime in permission checks. Every route, page and MCP tool reads and changes runs through it."""

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator, Callable, Coroutine, Iterator
from typing import Any

from sgr_core import events as ev
from sgr_core._text import Json
from sgr_core.background.deadlines import keep_deadlines
from sgr_core.background.schedules import ScheduleInfo, Scheduler, describe_schedule, schedules_of
from sgr_core.background.tasks import run_for_each
from sgr_core.background.webhooks import WebhookSender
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
from sgr_core.server.attachments import with_checked_files
from sgr_core.server.auth import Access, Caller, Refused
from sgr_core.server.limits import RequestRate, RunSlots
from sgr_core.server.reload import Reloader, forbidden_changes
from sgr_core.state import State
from sgr_core.tracing.metrics import Metrics


class Service:
    """Acts on `runtime` for a `caller`. It tags new runs with `entry_point`, and resumes those runs after a crash."""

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
        self.rate, self.slots = RequestRate(), RunSlots(self.supervisor)
        self.metrics = Metrics()
        self.started_at = int(time.time())
        self.url = ""  # the address that it listens on, if known
        self._access = Access(runtime.config)
        self._started_on: object = None  # the engine whose event loop has the background tasks
        self._background: list[asyncio.Task[None]] = []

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
        """Start the tasks that need no request, unless they are running."""
        if self._started_on is not self.supervisor.engine and not self.supervisor.is_draining:
            self._started_on = self.supervisor.engine
            self.supervisor.engine.metrics = self.metrics
            self._background = [asyncio.create_task(work) for work in self._background_work()]

    def _background_work(self) -> Iterator[Coroutine[Any, Any, None]]:
        if self.entry_point:
            yield self.supervisor.keep_resuming(self.entry_point)
            yield keep_deadlines(self.journal, self.runtime, self.entry_point)
        if self.entry_point == "server":
            yield run_for_each(
                lambda: self.config.server.webhooks,
                lambda webhook: WebhookSender(self.journal, webhook, self._public_url).keep_sending(),
            )
            if not self.supervisor.engine.dispatcher:  # in a cluster, Temporal keeps the time
                yield run_for_each(
                    lambda: schedules_of(self.config),
                    lambda schedule: Scheduler(self.supervisor, schedule, self.entry_point).keep_ticking(),
                )
        if self.reloader:
            yield self.reloader.watch(self._adopt)

    def _public_url(self) -> str:
        return (self.config.server.public_url or self.url).rstrip("/")

    async def schedules(self, caller: Caller) -> list[ScheduleInfo]:
        """List the schedules. A key for one owner sees only those whose runs are that owner's."""
        caller.require(caller.sees_definitions, "list schedules")
        visible = [
            each for each in schedules_of(self.config) if caller.resource_id in (None, each.resource_id)
        ]
        return [await describe_schedule(self.journal, schedule) for schedule in visible]

    def _adopt(self, config: Config) -> None:
        if problems := forbidden_changes(self.config, config):
            raise ConfigError(problems)
        if isinstance(self.config, GlobalConfig):
            GlobalConfig.adopt(config)
        self.supervisor.reconfigure(config)

    async def drain(self, hurry: Callable[[], bool] = lambda: False) -> None:
        """Refuse new runs, and give the others time to stop. `hurry` returns True to stop waiting for them."""
        for task in self._background:
            task.cancel()
        await self.supervisor.drain(self.config.server.drain_seconds, hurry, lambda: self.slots.is_busy)

    @contextlib.asynccontextmanager
    async def lifespan(self, _: Any = None) -> AsyncIterator[None]:
        self.supervisor.reopen()
        self.start_background()
        try:
            yield
        finally:
            await self.drain()

    async def started(self, caller: Caller, run_id: str) -> ev.RunStarted:
        """Return the first event of the run with this id or caller's name. Another owner's run is `NotFound`."""
        for candidate in dict.fromkeys([run_id, caller.run_id(run_id)]):
            with contextlib.suppress(NotFound):
                started = await self.journal.started(candidate)
                check_owner(started, caller.resource_id)
                return started
        raise NotFound(f"no run {run_id!r}")

    async def events(self, caller: Caller, run_id: str) -> list[ev.Event]:
        return await self.journal.read((await self.started(caller, run_id)).run_id)

    async def state(self, caller: Caller, run_id: str) -> State:
        return State.of(await self.events(caller, run_id))

    async def wait(self, run: RunHandle) -> list[ev.Event]:
        """Wait until a run ends or waits for a person, and return all its own events."""
        try:
            return [event async for event in run.events(0, deltas=False) if event.run_id == run.run_id]
        except SgrError as error:
            raise Refused(503, f"run {run.run_id}: {self.disconnect_reason(error)}") from error

    def disconnect_reason(self, error: SgrError) -> str:
        """Return the message for a reader whose subscription to an unfinished run ended with `error`."""
        stopping = "the server is stopping; the run is saved, and goes on after a restart"
        return stopping if self.supervisor.is_closed else str(error)

    async def start(self, caller: Caller, agent: str, prompt: str | None, options: RunOptions) -> RunHandle:
        caller.require(caller.may_write, "start a run")
        if options.get("model") is not None or options.get("system") is not None:
            _require_overrides(caller)
        if messages := options.get("messages"):
            checked = [with_checked_files(dict(message)) for message in messages]
            options["messages"] = checked if caller.may_override else list(map(_as_user, checked))
        is_decision = await self._authorize(caller, options)
        return await self.slots.start(
            caller, lambda: self.runtime.start(agent, prompt, **options), options["run_id"], is_decision
        )

    async def start_workflow(
        self, caller: Caller, name: str, given: Any, options: WorkflowOptions
    ) -> RunHandle:
        caller.require(caller.may_write, "start a run")
        is_decision = await self._authorize(caller, options)
        return await self.slots.start(
            caller,
            lambda: self.runtime.start_workflow(name, given, **options),
            options["run_id"],
            is_decision,
        )

    async def _authorize(self, caller: Caller, options: WorkflowOptions) -> bool:
        """Overwrite the owner, context and id in a new run's `options` with what the caller's key dictates.

        Return whether they decide something in a run that exists.
        """
        options["resource_id"] = caller.owner(options.get("resource_id"))
        options["context"] = caller.run_context(options.get("context"))
        options["run_id"] = await self._full_id(caller, options.get("run_id"))
        options["entry_point"] = self.entry_point
        options["decided_by"], options["strict"] = caller.name, True
        return await self._check_decisions(caller, options["run_id"] or "", options)

    async def resume(self, caller: Caller, run_id: str, options: ResumeOptions | None = None) -> RunHandle:
        caller.require(caller.may_write, "resume a run")
        run_id = ev.root_id((await self.started(caller, run_id)).run_id)
        options = (options or ResumeOptions()) | ResumeOptions(decided_by=caller.name, strict=True)
        options |= ResumeOptions(resource_id=caller.resource_id, entry_point=self.entry_point)
        caller.require(caller.may_approve or not options.get("take_over"), "take a run over")
        is_decision = await self._check_decisions(caller, run_id, options)
        return await self.slots.start(
            caller, lambda: self.runtime.start_resume(run_id, **options), run_id, is_decision
        )

    async def cancel(self, caller: Caller, run_id: str) -> State:
        caller.require(caller.may_write, "cancel a run")
        await self.runtime.cancel((await self.started(caller, run_id)).run_id)
        return await self.state(caller, run_id)

    async def require_deletable(self, caller: Caller, run_id: str) -> str:
        """Return the run's full id. Deleting erases who approved what, so it is for admins."""
        run_id = (await self.started(caller, run_id)).run_id
        caller.require(caller.role == "admin", "delete a run")
        return run_id

    async def delete(self, caller: Caller, run_id: str) -> None:
        await self.runtime.delete(
            await self.require_deletable(caller, run_id), resource_id=caller.resource_id
        )

    async def forget(self, caller: Caller, resource_id: str) -> int:
        caller.require(caller.role == "admin", "delete an owner's runs")
        return await self.runtime.forget(caller.owner(resource_id) or resource_id)

    async def fork(self, caller: Caller, run_id: str, step: int | None, options: ForkOptions) -> RunHandle:
        caller.require(caller.may_write, "fork a run")
        run_id = (await self.started(caller, run_id)).run_id
        if options.get("model") is not None:
            _require_overrides(caller)
        options["new_run_id"] = await self._full_id(caller, options.get("new_run_id"))
        options |= ForkOptions(resource_id=caller.resource_id, entry_point=self.entry_point)
        options["context"] = caller.run_context(options.get("context"))
        return await self.slots.start(caller, lambda: self.runtime.start_fork(run_id, step, **options))

    async def _full_id(self, caller: Caller, name: str | None) -> str | None:
        check_id("run_id", name)
        if name is None or not caller.resource_id:
            return name
        try:
            return (await self.started(caller, name)).run_id
        except NotFound:
            return caller.run_id(name)

    async def _check_decisions(
        self, caller: Caller, run_id: str, options: WorkflowOptions | ResumeOptions
    ) -> bool:
        """Check that the caller may make each decision in `options`, and return whether there are any."""
        if not (keys := [*(options.get("approvals") or ()), *(options.get("answers") or ())]):
            return False
        state = await self.state(caller, run_id) if await self._exists(caller, run_id) else None
        for key in keys:
            item = state.asked.get(key) if state else None
            if not item and not caller.may_approve:
                caller.require(not options.get("approvals"), "approve or deny this call")
                raise Conflict(f"{key!r} is not pending in run {run_id}")
            caller.require(not item or caller.may_decide(item), "approve or deny this call")
        # Resuming a failed run tries it again, so the limits apply even if an old decision comes with it.
        return state is not None and state.status != "failed"

    async def _exists(self, caller: Caller, run_id: str) -> bool:
        return bool(await self.journal.runs(1, id=run_id, resource_id=caller.resource_id))


def _require_overrides(caller: Caller) -> None:
    action = "choose the model or the system prompt, without `allow_overrides: true`"
    caller.require(caller.may_override, action)


def _as_user(message: Json) -> Json:
    """Turn a system message into a user message. Chat programs add system messages without being asked."""
    is_system = message.get("role") in ("system", "developer")
    return message | {"role": "user"} if is_system else message
