"""Workflows in Python. The function runs again from its start on each resume; finished steps give their record."""

import asyncio
import functools
import inspect
import sys
from collections.abc import Awaitable, Callable
from typing import Any

from sgr_core import events as ev
from sgr_core import hooks
from sgr_core._concurrency import invoke
from sgr_core._text import Json, map_texts, one_line
from sgr_core.builder.specs import tool_entries
from sgr_core.builder.tools import Delegate, McpPick, build_tool
from sgr_core.config.sections.tools import Policy
from sgr_core.config.tree import Node, unset_values
from sgr_core.errors import ConfigError, SgrError, StepFailed, UsageError, describe
from sgr_core.loop.limits import over_budget
from sgr_core.loop.run import Run
from sgr_core.loop.tool_call import NeedsDecision, call_tool, decision, most_serious, pending_for
from sgr_core.loop.tool_result import as_content, as_data, value_of
from sgr_core.tools import AgentContext, BaseTool
from sgr_core.tools.toolbox import BuiltTool

MAX_STEP_ID = 200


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
        self._fault: Exception | None = None  # it fails the run, even if the function catches it

    async def agent(self, id: str, name: str, prompt: Any, /) -> Any:
        """Run an agent as a child. Gives its answer, or its `output` as JSON data."""
        tool = BuiltTool(f"agent_{name}", Delegate, agent=name)
        return await self._call(id, tool, {"task": self._run.agent.scrubber.result(as_content(prompt)[0])})

    async def tool(self, id: str, tool: str | Callable[..., Any], /, **arguments: Any) -> Any:
        """Call a tool, under its policy."""
        return await self._call(id, await self._bound(tool), arguments)

    async def step(self, id: str, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        """Call any function once, and record what it gives as JSON data."""
        policy = Policy(idempotent=bool(getattr(function, "idempotent", False)))
        call = functools.partial(function, *args, **kwargs)
        return await self._call(
            id, BuiltTool(hooks.hook_name(function), _Function, {"call": call}, policy), {}
        )

    async def approval(self, id: str, question: str, /) -> bool:
        """Wait for a person's yes or no."""
        call = ev.Call(id=_checked(id), tool="approval")
        text = self._run.agent.scrubber.error(as_content(question)[0])

        async def ask() -> list[ev.Pending]:
            try:
                decided = decision(self._run, call, "approval", text)
            except NeedsDecision as waits:
                return waits.pending
            content, _ = as_content(decided.approved)
            self._run.record(ev.ToolFinished(call_id=id, tool="approval", content=content, is_json=True))
            return []

        return bool(await self._once(call, ask, text))

    async def parallel(self, *branches: Awaitable[Any]) -> list[Any]:
        """Run branches at once. Each goes as far as it can, even if another waits or fails."""
        self._check_going()
        values = await asyncio.gather(*branches, return_exceptions=True)
        errors = [value for value in values if isinstance(value, BaseException)]
        if other := next((error for error in errors if not isinstance(error, StepFailed | _Paused)), None):
            raise other
        if failed := [error for error in errors if isinstance(error, StepFailed)]:
            raise StepFailed("; ".join(map(str, failed)), [step for error in failed for step in error.steps])
        if errors:
            raise errors[0]
        return values

    async def _bound(self, tool: str | Callable[..., Any]) -> BuiltTool:
        agent, config = self._run.agent, self._run.engine.builder.config
        picks = (pick for pick in agent.picks if pick.entry.get("name").value == tool)
        found = agent.by_entry.get(str(tool)) or next(picks, None)
        if not found:  # a function's tools are not known when the run starts, so they are not pinned
            entry = tool_entries(config, [Node.of(tool)])[0]
            if unset := unset_values(entry):
                raise ConfigError(unset)
            agent.scrubber.learn(entry, ("tools", 0))
            found = build_tool(entry, agent.config, config)
        if isinstance(found, McpPick):
            return (await self._run.engine.servers.tools(agent.config, [found], [found.server]))[0]
        return found

    async def _call(self, id: str, tool: BuiltTool, arguments: Json) -> Any:
        call = ev.Call(id=_checked(id), tool=tool.name, arguments=as_data(arguments))
        return await self._once(call, lambda: call_tool(self._run, call, tool))

    async def _once(
        self, call: ev.Call, work: Callable[[], Awaitable[list[ev.Pending]]], question: str | None = None
    ) -> Any:
        """The step's value: from the journal, or else by doing the work."""
        self._check_going()
        state, id = self._run.state, call.id
        try:
            if id in self._steps:
                raise UsageError(f"two steps have the id {id!r}; in a loop, put the index into the id")
            if self._run.agent.function:
                _check_unchanged(self._run, call, question)
            self._steps[id] = asyncio.ensure_future(asyncio.sleep(0, []) if id in state.results else work())
            pending = await asyncio.shield(self._steps[id])
        except Exception as error:
            self._fault = self._fault or error
            raise
        if pending:
            raise _Paused
        if (result := state.results[id]).outcome != "ok":
            raise StepFailed(f"step {id} failed: {result.content}", [id])
        return value_of(result)

    def _check_going(self) -> None:
        """No step starts while the function is unwound to go on later, as one in a `finally` would."""
        if self._run.engine.closed:
            raise asyncio.CancelledError
        if self._ended or isinstance(_first(sys.exception()), _Paused):
            raise _Paused
        if self._fault:
            raise self._fault

    async def _settled(self) -> list[ev.Pending]:
        """Let the steps that are under way finish, so that none is left in doubt. Gives what they wait for."""
        self._ended = True
        outcomes = await asyncio.gather(*self._steps.values(), return_exceptions=True)
        errors = [error for error in (self._fault, *outcomes) if isinstance(error, Exception)]
        self._fault = most_serious(errors) if errors else None
        return [item for outcome in outcomes if isinstance(outcome, list) for item in outcome]


def _checked(id: Any) -> str:
    is_short_text = isinstance(id, str) and id.isprintable() and 0 < len(id) <= MAX_STEP_ID
    if not is_short_text or "/" in id or ev.CHILD_MARK in id:
        raise UsageError(f"a step's id should be a short text without / or ~, not {id!r}")
    return str(id)


def _check_unchanged(run: Run, call: ev.Call, question: str | None) -> None:
    """A result or an approval holds only for the call that it was given for. A fork takes its steps as they are."""
    state, now = run.state, pending_for(run, call, "approval", question)
    then = state.asked.get(now.id)
    is_recorded = call.id in state.in_flight or (call.id in state.results and not state.started.forked_from)
    if not then and is_recorded and (start := state.starts.get(call.id)):
        then = now.model_copy(update={"tool": start.tool, "arguments": start.arguments, "question": None})
    if then and then != now:
        was, is_now = (one_line(item.question or f"{item.tool}({item.arguments})") for item in (then, now))
        raise SgrError(
            f"step {call.id} was {was}, and is now {is_now}; a step must be the same on each resume, "
            "so restore the function and resume, or fork the run"
        )


def _first(error: BaseException | None) -> BaseException | None:
    """A task group wraps what its tasks raise."""
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return error


async def run_flow(run: Run, function: Callable[[Flow, Any], Awaitable[Any]]) -> ev.RunOutcome:
    """Run the function from its start, until it returns, fails or has to wait."""
    flow, output, error = Flow(run), None, None
    try:
        output = await hooks.contained(_output_of(function, flow, run.state.started.input))
    except (Exception, _Paused, BaseExceptionGroup) as raised:
        error = _first(raised)
    except asyncio.CancelledError:
        for step in flow._steps.values():
            step.cancel()
        raise
    finally:
        pending = await flow._settled()
    error = flow._fault or error
    if isinstance(error, StepFailed):
        return _failure(run, error)
    if error and not isinstance(error, _Paused):
        raise error
    if pending:
        return ev.RunWaiting(pending=pending)
    if error:
        raise SgrError("the workflow paused with nothing to wait for")
    output = map_texts(as_data(output), run.agent.scrubber.result)
    output = await hooks.process(run.agent.processors, output, "output", flow.context)
    return ev.RunCompleted(answer=as_content(output)[0], output=output)


async def _output_of(function: Callable[[Flow, Any], Any], flow: Flow, given: Any) -> Any:
    if not inspect.isawaitable(running := function(flow, given)):
        raise SgrError(f"the workflow function {hooks.hook_name(function)} should be `async def`")
    if inspect.iscoroutine(output := await running):
        output.close()
        raise SgrError(f"the workflow function {hooks.hook_name(function)} returned a step without `await`")
    return output


def _failure(run: Run, error: StepFailed) -> ev.RunFailed:
    """A step that was denied, or whose outcome is unknown, must not be tried again by a mere resume."""
    results = [run.state.results[step] for step in error.steps if step in run.state.results]
    is_retriable = {result.outcome for result in results} == {"error"}
    if any(result.usage for result in results) and over_budget(run):  # an agent could not go on
        is_retriable = False
    why = run.agent.scrubber.error(describe(error))
    return ev.RunFailed(error=why, steps=error.steps, final=not is_retriable)
