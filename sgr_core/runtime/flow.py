"""Workflows in Python. The function runs again from its start on each resume; finished steps give their record."""

import asyncio
import functools
from collections.abc import Awaitable, Callable
from typing import Any

from sgr_core import events as ev
from sgr_core.config.models import Policy
from sgr_core.config.tree import Node, unset_values
from sgr_core.errors import ConfigError, SgrError, StepFailed, UsageError
from sgr_core.runtime import hooks
from sgr_core.runtime.calls import Waits, decision, perform
from sgr_core.runtime.plans import tool_entries
from sgr_core.runtime.results import as_content, as_data, value_of
from sgr_core.runtime.run import Run
from sgr_core.runtime.tooling import Delegate, McpPick, bind_tool
from sgr_core.text import Json
from sgr_core.threads import invoke
from sgr_core.tools import AgentContext, BaseTool
from sgr_core.tools.toolbox import BoundTool


class _Paused(BaseException):
    """Unwinds the function when a step waits. `except Exception` does not catch it."""


class _Function(BaseTool, register=False):
    async def __call__(self, context: AgentContext, config: Any, call: "functools.partial[Any]") -> Any:
        return await invoke(call)

    async def recover(self, context: AgentContext, config: Any, call: "functools.partial[Any]") -> Any:
        recover = getattr(call.func, "recover", None)
        return recover and await invoke(recover, *call.args, **call.keywords)


class Flow:
    """Each step takes an id first, which must be unique in the run. A failed step raises `StepFailed`."""

    def __init__(self, run: Run) -> None:
        self.context = run.context()
        self._run = run
        self._steps: dict[str, asyncio.Future[list[ev.Pending]]] = {}
        self._ended = False

    async def agent(self, id: str, name: str, prompt: Any, /) -> Any:
        """Run an agent as a child. Gives its answer, or its `output` as JSON data."""
        tool = BoundTool(f"agent_{name}", Delegate, agent=name)
        return await self._call(id, tool, {"task": as_content(prompt)[0]})

    async def tool(self, id: str, tool: str | Callable[..., Any], /, **arguments: Any) -> Any:
        """Call a tool, under its policy."""
        return await self._call(id, await self._bound(tool), arguments)

    async def step(self, id: str, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        """Call any function once, and record what it gives as JSON data."""
        policy = Policy(idempotent=bool(getattr(function, "idempotent", False)))
        call = functools.partial(function, *args, **kwargs)
        return await self._call(
            id, BoundTool(hooks.hook_name(function), _Function, {"call": call}, policy), {}
        )

    async def approval(self, id: str, question: str, /) -> bool:
        """Wait for a person's yes or no."""

        async def ask() -> list[ev.Pending]:
            try:
                decided = decision(self._run, ev.Call(id=id, tool="approval"), "approval", str(question))
            except Waits as waits:
                return waits.pending
            content, _ = as_content(decided.approved)
            self._run.record(ev.ToolFinished(call_id=id, tool="approval", content=content, is_json=True))
            return []

        return bool(await self._once(id, ask))

    async def parallel(self, *branches: Awaitable[Any]) -> list[Any]:
        """Run branches at once. Each goes as far as it can, even if another waits or fails."""
        values = await asyncio.gather(*branches, return_exceptions=True)
        errors = [value for value in values if isinstance(value, BaseException)]
        if other := next((error for error in errors if not isinstance(error, StepFailed | _Paused)), None):
            raise other
        if failed := [error for error in errors if isinstance(error, StepFailed)]:
            raise StepFailed("; ".join(map(str, failed)), [step for error in failed for step in error.steps])
        if errors:
            raise errors[0]
        return values

    async def _bound(self, tool: str | Callable[..., Any]) -> BoundTool:
        agent, config = self._run.agent, self._run.engine.binder.config
        pinned = agent.by_entry.get(str(tool)) or next(
            (p for p in agent.picks if p.entry.get("name").value == tool), None
        )
        if not pinned and (unset := unset_values(entry := tool_entries(config, [Node.of(tool)])[0])):
            raise ConfigError(unset)
        found = pinned or bind_tool(entry, agent.config, config)
        if isinstance(found, McpPick):
            return (await self._run.engine.servers.tools(agent.config, [found], [found.server]))[0]
        return found

    async def _call(self, id: str, tool: BoundTool, arguments: Json) -> Any:
        call = ev.Call(id=id, tool=tool.name, arguments=as_data(arguments))
        return await self._once(id, lambda: perform(self._run, call, tool))

    async def _once(self, id: str, work: Callable[[], Awaitable[list[ev.Pending]]]) -> Any:
        if not (isinstance(id, str) and id.isprintable() and 0 < len(id) <= 200) or {
            "/",
            ev.CHILD_MARK,
        } & set(id):
            raise UsageError(f"a step's id should be a short text without / or ~, not {id!r}")
        if id in self._steps:
            raise UsageError(f"two steps have the id {id!r}; in a loop, put the index into the id")
        if self._ended:
            raise _Paused
        results = self._run.state.results
        self._steps[id] = asyncio.ensure_future(asyncio.sleep(0, []) if id in results else work())
        if await asyncio.shield(self._steps[id]):
            raise _Paused
        if (result := self._run.state.results[id]).outcome != "ok":
            raise StepFailed(f"step {id} failed: {result.content}", [id])
        return value_of(result)

    async def _settled(self) -> list[ev.Pending]:
        """Let the steps that are under way finish, so that none is left in doubt."""
        self._ended = True
        outcomes = await asyncio.gather(*self._steps.values(), return_exceptions=True)
        return [item for outcome in outcomes if isinstance(outcome, list) for item in outcome]


async def drive_flow(run: Run, function: Callable[[Flow, Any], Awaitable[Any]]) -> ev.Ending:
    flow, output = Flow(run), None
    error: BaseException | None = None
    try:
        output = await function(flow, run.state.started.input)
    except (Exception, _Paused, BaseExceptionGroup) as raised:
        error = raised
    except asyncio.CancelledError:
        for step in flow._steps.values():
            step.cancel()
        raise
    finally:
        pending = await flow._settled()
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    if isinstance(error, StepFailed):
        # A step that was denied, or whose outcome is unknown, must not be tried again by a mere resume.
        retriable = all(run.state.results[step].outcome == "error" for step in error.steps)
        return ev.RunFailed(error=str(error), steps=error.steps, final=not (retriable and error.steps))
    if error and not isinstance(error, _Paused):
        raise error
    if pending:
        return ev.RunWaiting(pending=pending)
    if error:
        raise SgrError("the workflow paused with nothing to wait for")
    output = await hooks.process(run.agent.processors, as_data(output), "output", flow.context)
    return ev.RunCompleted(answer=as_content(output)[0], output=output)
