"""A tool call whose arguments are valid, and running its tool's code."""

import asyncio
import contextlib
import functools
import hashlib
import json
import logging
import time
import traceback
from collections.abc import Callable
from typing import Any

from sgr_core import events as ev
from sgr_core import hooks
from sgr_core._concurrency import invoke
from sgr_core._text import Json, one_line
from sgr_core.config.tree import code_name
from sgr_core.errors import OutcomeUnknown, SgrError, Stop, ToolError, describe
from sgr_core.loop.decisions import recorded_arguments, with_defaults
from sgr_core.loop.run import Run
from sgr_core.tools import AgentContext, FinalAnswerTool
from sgr_core.tools.outcomes import Failure, Outcome, outcome_of
from sgr_core.tools.results import NoDataForm, call_for_data
from sgr_core.tools.toolbox import BuiltTool

logger = logging.getLogger("sgr_core.run")
unfinished: set[str] = set()  # the idempotency keys of the calls whose code may be running in this process


class TimedOut(OutcomeUnknown):
    """The call took longer than its `policy.timeout`."""


class ValidCall:
    """Making one raises `ToolError` if the arguments are not valid."""

    def __init__(self, run: Run, call: ev.Call, tool: BuiltTool, context: AgentContext) -> None:
        self.run, self.call, self.tool, self.context = run, call, tool, context
        self.instance = tool.instance(call.arguments)
        self.tries = 0  # since the run was last started or resumed
        context.tool_id, context.add_secret = tool.id or tool.name, run.scrubber.add
        context.report_progress = functools.partial(
            _report_progress, asyncio.get_running_loop(), run, call.id, tool.name
        )

    @property
    def arguments(self) -> Json:
        """As validated, with defaults filled in."""
        fields = self.tool.schema["properties"]
        defaults = {name: field["default"] for name, field in fields.items() if "default" in field}
        dump = functools.partial(self.instance.model_dump, mode="json", by_alias=True, warnings=False)
        try:
            return defaults | dump()
        except ValueError:  # a value that JSON cannot hold, such as a sentinel, stays as the model wrote it
            arguments = defaults | self.call.arguments
            for name in type(self.instance).model_fields:
                with contextlib.suppress(ValueError):
                    arguments |= dump(include={name})
            return arguments

    @property
    def shown_arguments(self) -> Json:
        """As a person is shown them: as the model wrote them, with the defaults that it could have set."""
        visible = {
            key: value for key, value in self.arguments.items() if key in self.tool.schema["properties"]
        }
        return recorded_arguments(self.run, with_defaults(self.call.arguments, visible))

    @functools.cached_property
    def fingerprint(self) -> str:
        """The same for the same effect, under whatever name and in whichever run. Empty if it is harmless."""
        tool = self.tool
        if tool.idempotent or tool.agent or not tool.id:
            return ""
        source = tool.id if tool.is_in_set else code_name(tool.code)
        arguments = recorded_arguments(self.run, self.arguments)
        return hashlib.sha256(json.dumps([source, arguments], sort_keys=True).encode()).hexdigest()[:16]

    async def start(self, child_id: str | None = None) -> None:
        """Record that an attempt begins."""
        run, tool = self.run, self.tool
        run.check_may_act()
        self.tries += 1
        event = ev.ToolStarted(
            call_id=self.call.id, tool=tool.name, child_id=child_id, fingerprint=self.fingerprint
        )
        event.tool_id = tool.id if tool.id != tool.name else ""
        if run.built.is_workflow:
            event.arguments = recorded_arguments(run, self.call.arguments)
        if tool.cls.recover:
            event.owner = run.services.owner_id
        run.record(event)
        if not (tool.is_control and tool.idempotent):
            await self.run.commit()  # before the effect, so that a crash cannot hide it

    async def attempt(self) -> Outcome:
        """Call the tool. Raises `OutcomeUnknown` if that leaves the call in doubt."""
        key, may_go_on = self.context.idempotency_key, False
        was_unfinished = key in unfinished
        unfinished.add(key)
        try:
            return await self.invoke(type(self.instance).__call__)
        except (TimedOut, asyncio.CancelledError):
            may_go_on = self.tool.is_sync  # a thread cannot be stopped
            raise
        finally:
            if not (self.tool.cls.recover and (may_go_on or was_unfinished)):
                unfinished.discard(key)

    async def invoke(self, method: Callable[..., Any]) -> Outcome:
        """Call one of the tool's methods that give the call's outcome."""
        return await self.run.services.call_tool(self.run, self.call, lambda: self.run_code(method))

    async def run_code(self, method: Callable[..., Any]) -> Outcome:
        limit = asyncio.timeout(self.tool.policy.timeout)
        try:
            async with limit:
                value = await hooks.contained(self._value_of(method))
            return outcome_of(value, self.context, may_finish=not self.run.built.is_workflow)
        except (OutcomeUnknown, Stop):
            raise
        except Exception as error:
            if (task := asyncio.current_task()) and task.cancelling():
                raise
            if limit.expired():
                raise TimedOut(f"it timed out after {self.tool.policy.timeout:g} s") from None
            if isinstance(error.__cause__, KeyboardInterrupt):
                raise OutcomeUnknown("it was interrupted") from None
            if not isinstance(error, SgrError):  # without its message, which no processor has seen
                frame = traceback.extract_tb(error.__traceback__)[-1]
                place = f"{frame.filename}:{frame.lineno}"
                logger.warning("the tool %s raised %s at %s", self.tool.name, type(error).__name__, place)
            return Failure(describe(error))

    async def _value_of(self, method: Callable[..., Any]) -> Any:
        """A generator or a lazy query does its work only as it is read, so that is a part of the call."""
        bound = functools.partial(method, self.instance, self.context, self.run.config, **self.tool.kwargs)
        if issubclass(self.tool.cls, FinalAnswerTool):  # a typed answer stays an instance
            return await invoke(bound)
        try:
            return await call_for_data(bound)
        except NoDataForm as error:
            what = f"{error}, which has no form as data"
            logger.warning("the tool %s returned %s; return text, a dict or a model", self.tool.name, what)
            raise ToolError(f"the tool ran, but it returned {what}; calling it again will not help") from None


def _report_progress(loop: asyncio.AbstractEventLoop, run: Run, call_id: str, tool: str, text: str) -> None:
    """Publish a tool's progress. As a method, it would make a reference cycle that keeps each ended run in memory."""
    if not run.built.processors:  # they see all text before any reader does
        text = one_line(run.scrubber.error(str(text)))
        event = ev.ToolProgress(run_id=run.id, at=time.time(), call_id=call_id, tool=tool, text=text)
        with contextlib.suppress(RuntimeError):  # a thread may outlive the event loop
            loop.call_soon_threadsafe(run.publish, event)
