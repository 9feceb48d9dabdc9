"""The runtime as a caller may use it. Every route, page and MCP tool reads and changes runs through this."""

import asyncio
import contextlib
import logging
import time
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Collection, Iterator
from typing import Any

from sgr_core import events as ev
from sgr_core.config import Config, GlobalConfig
from sgr_core.errors import ConfigError, Conflict, NotFound, SgrError
from sgr_core.runtime import Runtime, commands, fork
from sgr_core.runtime.commands import Decisions, Position
from sgr_core.runtime.engine import Engine
from sgr_core.runtime.run_request import RunRequest, check_id, check_owner
from sgr_core.runtime.runtime import engine_of
from sgr_core.runtime.subscribe import subscribe
from sgr_core.server.auth import Access, Caller, Refused
from sgr_core.server.recovery import keep_resuming
from sgr_core.server.reload import Reloader, objections
from sgr_core.state import State

_LAST_PART = 0.4  # of a drain: no call starts in it, so that few are cut off and left in doubt
logger = logging.getLogger("sgr_core.server")


class Service:
    """With a `door`, it marks the runs that it starts, and resumes those that lose their process."""

    def __init__(
        self,
        runtime: Runtime,
        reloader: Reloader | None = None,
        allow_open_access: bool = False,
        entry_point: str | None = "server",
    ) -> None:
        self.runtime, self.reloader, self.allow_open_access, self.entry_point = (
            runtime,
            reloader,
            allow_open_access,
            entry_point,
        )
        self.listens_widely = False
        self.draining = False
        self.since = int(time.time())
        self._access = Access(runtime.config)
        self._engine: Engine | None = None
        self._chores: list[asyncio.Task[None]] = []
        self._admitted = 0  # requests that hold a place, and have no run in the engine to show for it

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

    @property
    def engine(self) -> Engine:
        return self.wake()

    def wake(self) -> Engine:
        """Start the work that goes on between requests, unless it is going."""
        if self._engine and self.draining:
            return self._engine
        if (engine := engine_of(self.runtime)) is not self._engine:
            self._engine = engine
            work = [keep_resuming(engine, self.entry_point)] if self.entry_point else []
            work += [self.reloader.watch(self._adopt)] if self.reloader else []
            self._chores = [asyncio.create_task(each) for each in work]
        return engine

    def _adopt(self, config: Config) -> None:
        if problems := objections(self.config, config, self.listens_widely and not self.allow_open_access):
            raise ConfigError(problems)
        if isinstance(self.config, GlobalConfig):
            GlobalConfig.adopt(config)
        self.engine.builder.config = config

    async def drain(self, hurry: Callable[[], bool] = lambda: False) -> None:
        """Take no new run, give the others time to halt, and leave the rest ready to be resumed."""
        engine, patience, self.draining = self.engine, self.config.server.drain_seconds, True
        for chore in self._chores:
            chore.cancel()
        if engine.active and not hurry():
            logger.info("stopping; %d runs get up to %g s", len(engine.active), patience)
        await self._settle(patience * (1 - _LAST_PART), hurry)
        for run, _ in engine.active.values():
            run.leaving = True
        if engine.active:
            logger.info("no further call starts; %d unfinished runs are saved", len(engine.active))
        await self._settle(patience * _LAST_PART, hurry)
        await engine.aclose()

    async def _settle(self, seconds: float, hurry: Callable[[], bool]) -> None:
        deadline = time.monotonic() + seconds
        while (self._going() or self._admitted) and time.monotonic() < deadline and not hurry():
            await asyncio.sleep(0.02)

    @contextlib.asynccontextmanager
    async def lifespan(self, _: Any = None) -> AsyncIterator[None]:
        self.draining = False
        self.wake()
        try:
            yield
        finally:
            await self.drain()

    def _going(self) -> Collection[str]:
        """The runs that this process drives, or follows while a cluster's workers do."""
        return self.engine.dispatcher.followed if self.engine.dispatcher else self.engine.active

    @contextlib.contextmanager
    def admitted(self, run_id: str | None = None) -> Iterator[None]:
        """A place among the concurrent runs. One that is already going needs no other."""
        active, limit = self._going(), self.config.server.max_concurrent_runs
        if run_id not in active:
            if self.draining:
                raise Refused(503, "the server is stopping; try again shortly", retry=True)
            if len(active) + self._admitted >= limit:
                raise Refused(
                    429, f"{limit} runs are going (server.max_concurrent_runs); try again shortly", True
                )
        self._admitted += 1
        try:
            yield
        finally:
            self._admitted -= 1

    async def started(self, caller: Caller, run_id: str) -> ev.RunStarted:
        """The first event of a run, by its id or by the caller's name for it. Another owner's is not found."""
        for candidate in dict.fromkeys([run_id, caller.run_id(run_id)]):
            with contextlib.suppress(NotFound):
                started = await self.engine.journal.started(candidate)
                check_owner(started, caller.resource_id)
                return started
        raise NotFound(f"no run {run_id!r}")

    async def state(self, caller: Caller, run_id: str) -> State:
        return State.of(await self.engine.journal.read((await self.started(caller, run_id)).run_id))

    def subscribe(self, at: Position, deltas: bool = True) -> AsyncGenerator[ev.Event]:
        """For whoever started or resumed the run: if another process has it and dies, this one takes over."""
        return subscribe(
            self.engine, at, deltas, revive=not (self.draining or at.run_id in self.engine.active)
        )

    async def halted(self, run_id: str) -> list[ev.Event]:
        """Wait for a run that the caller was let into. Gives its own events, up to its next halt."""
        events = self.subscribe(Position(run_id), deltas=False)
        try:
            return [event async for event in events if event.run_id == run_id]
        except SgrError as error:
            raise Refused(503, f"run {run_id}: {self.why_lost(error)}") from error

    def why_lost(self, error: SgrError) -> str:
        """What to tell a reader whose run has not halted, and cannot be followed any more."""
        stopping = "the server is stopping; the run is saved, and goes on after a restart"
        return stopping if self.engine.closed else str(error)

    async def start(
        self, caller: Caller, request: RunRequest, decisions: Decisions | None = None
    ) -> Position:
        caller.require(caller.may_write, "start a run")
        if request.options.get("llm", "model").value is not None or request.options.get("prompts").fields:
            _require_overrides(caller)
        if request.kind == "agent" and isinstance(request.input, list) and not caller.may_override:
            request.input = [_as_user(message) for message in request.input]
        request.resource_id, request.context = (
            caller.owner(request.resource_id),
            caller.trusted(request.context),
        )
        request.run_id, request.entry_point = await self._named(caller, request.run_id), self.entry_point
        await self._check_decisions(caller, request.run_id or "", decisions)
        with self.admitted(request.run_id):
            return await commands.start(self.engine, request, decisions)

    async def resume(
        self, caller: Caller, run_id: str, decisions: Decisions | None = None, take_over: bool = False
    ) -> Position:
        caller.require(caller.may_write, "resume a run")
        run_id = (await self.started(caller, run_id)).run_id.partition(ev.CHILD_MARK)[0]
        caller.require(caller.may_approve or not take_over, "take a run over")
        await self._check_decisions(caller, run_id, decisions)
        with self.admitted(run_id):
            return await commands.proceed(
                self.engine, run_id, decisions, caller.resource_id, take_over, entry_point=self.entry_point
            )

    async def cancel(self, caller: Caller, run_id: str) -> State:
        caller.require(caller.may_write, "cancel a run")
        run_id = (await self.started(caller, run_id)).run_id
        await commands.cancel(self.engine, run_id, caller.resource_id)
        return await self.state(caller, run_id)

    async def fork(
        self,
        caller: Caller,
        run_id: str,
        step: int | None = None,
        *,
        new_run_id: str | None = None,
        model: str | None = None,
        current_config: bool = False,
    ) -> Position:
        caller.require(caller.may_write, "fork a run")
        run_id = (await self.started(caller, run_id)).run_id
        if model is not None:
            _require_overrides(caller)
        new_run_id = await self._named(caller, new_run_id)
        with self.admitted():
            return await fork.fork(
                self.engine,
                run_id,
                step,
                new_run_id=new_run_id,
                model=model,
                current_config=current_config,
                resource_id=caller.resource_id,
                entry_point=self.entry_point,
            )

    async def _named(self, caller: Caller, name: str | None) -> str | None:
        check_id("run_id", name)
        if name is None or not caller.resource_id:
            return name
        try:
            return (await self.started(caller, name)).run_id
        except NotFound:
            return caller.run_id(name)

    async def _check_decisions(self, caller: Caller, run_id: str, decisions: Decisions | None) -> None:
        """Whoever may not approve may only answer questions. The result of a call in doubt is no such answer."""
        if decisions and decisions.ids and not caller.may_approve:
            caller.require(not decisions.approvals, "approve or deny a call")
            asked = (await self.state(caller, run_id)).asked
            for key in decisions.answers:
                if key not in asked:
                    raise Conflict(f"{key!r} is not pending in run {run_id}")
                caller.require(asked[key].kind == "clarification", "decide about a call")


def _require_overrides(caller: Caller) -> None:
    caller.require(
        caller.may_override, "choose the model or the system prompt, without `allow_overrides: true`"
    )


def _as_user(message: Any) -> Any:
    """Chat programs send a system message of their own accord. It is kept, with a user's authority."""
    is_system = isinstance(message, dict) and message.get("role") in ("system", "developer")
    return message | {"role": "user"} if is_system else message
