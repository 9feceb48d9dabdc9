"""Workflows in Python. The function runs again from its start on each resume; finished steps are not repeated."""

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
from sgr_core.builder.tool_specs import POLICY_ONLY
from sgr_core.builder.tools import build_toolsets
from sgr_core.builder.toolsets import toolbox_of
from sgr_core.config.sections.tools import Policy
from sgr_core.config.tree import Node, unset_values
from sgr_core.errors import ConfigError, SgrError, StepFailed, Unwind, UsageError, describe, first_error
from sgr_core.loop.decisions import (
    NeedsDecision,
    approval_deadline,
    asked,
    decision,
    is_same_request,
    recorded_arguments,
)
from sgr_core.loop.limits import over_budget
from sgr_core.loop.run import Run
from sgr_core.loop.tool_call import call_tool, most_serious
from sgr_core.tools import AgentContext, BaseTool
from sgr_core.tools.builtin import sub_agent
from sgr_core.tools.serialize import as_content, as_data, value_of
from sgr_core.tools.toolbox import BuiltTool

MAX_STEP_ID = 200


class _Paused(Unwind):
    """Unwinds the function when a step waits. `except Exception` does not catch it."""


class _Function(BaseTool, register=False):
    async def __call__(self, context: AgentContext, config: Any, call: "functools.partial[Any]") -> Any:
        return await invoke(call)

    async def recover(self, context: AgentContext, config: Any, call: "functools.partial[Any]") -> Any:
        recover = getattr(call.func, "recover", None)
        return recover and await invoke(recover, *call.args, **call.keywords)


class Flow:
    """What a workflow function runs its steps with. A step that fails raises `StepFailed`.

    Each step takes an `id` first, which must be unique in the run and the same on each resume.
    """

    def __init__(self, run: Run) -> None:
        self.context = run.context()
        self._run = run
        self._steps: dict[str, asyncio.Future[list[ev.Pending]]] = {}
        self._ended = False
        self._error: Exception | None = None  # it fails the run, even if the function catches it

    async def agent(self, id: str, name: str, prompt: Any, /) -> Any:
        """Run the agent `name` on `prompt`, as a child run. Returns its answer, or its `output` as JSON data."""
        tool = BuiltTool(sub_agent.PREFIX + str(name), sub_agent.delegate_tool(name))
        return await self._call(id, tool, {"task": self._run.scrubber.result(as_content(prompt)[0])})

    async def tool(self, id: str, tool: str | Callable[..., Any], /, **arguments: Any) -> Any:
        """Call a tool, given by name or as a function, with these arguments and under its policy."""
        return await self._call(id, await self._find_tool(tool), arguments)

    async def step(self, id: str, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        """Call any function once with these arguments, and record what it returns as JSON data."""
        policy = Policy(idempotent=bool(getattr(function, "idempotent", False)))
        call = functools.partial(function, *args, **kwargs)
        return await self._call(
            id, BuiltTool(hooks.hook_name(function), _Function, {"call": call}, policy, function=function), {}
        )

    async def approval(self, id: str, question: str, /) -> bool:
        """Put a question to a person, and wait for their yes or no."""
        call = ev.Call(id=_checked_id(id), tool="approval")
        text = self._run.scrubber.error(as_content(question)[0])

        async def ask() -> list[ev.Pending]:
            try:
                deadline = approval_deadline(self._run)
                decided = decision(self._run, call, "approval", question=text, expires_at=deadline)
            except NeedsDecision as needed:
                return needed.pending
            content, _ = as_content(decided.approved)
            self._run.record(ev.ToolFinished(call_id=id, tool="approval", content=content, is_json=True))
            return []

        return bool(await self._once(call, ask, text))

    async def parallel(self, *branches: Awaitable[Any]) -> list[Any]:
        """Run branches at once. Each goes as far as it can, even if another waits or fails."""
        self._check_may_start()
        values = await asyncio.gather(*branches, return_exceptions=True)
        errors = [value for value in values if isinstance(value, BaseException)]
        if other := next((error for error in errors if not isinstance(error, StepFailed | _Paused)), None):
            raise other
        if failed := [error for error in errors if isinstance(error, StepFailed)]:
            raise StepFailed("; ".join(map(str, failed)), [step for error in failed for step in error.steps])
        if errors:
            raise errors[0]
        return values

    async def _find_tool(self, tool: str | Callable[..., Any]) -> BuiltTool:
        run, config = self._run, self._run.services.builder.config
        name, toolsets = tool if isinstance(tool, str) else "", run.built.toolsets
        if not any(
            name == e.get("name").value and POLICY_ONLY not in e.fields
            for e in run.built.spec.get("tools").items
        ):
            # A function's tools are not known when the run starts, so its snapshot lacks them.
            entries = tool_entries(config, [Node.of(tool)], tree=run.built.spec)
            if unset := unset_values(Node.of(entries)):
                raise ConfigError(unset)
            run.scrubber.learn(Node.of(entries), ("tools",))
            name = [e.get("name").value for e in entries if POLICY_ONLY not in e.fields][-1]
            toolsets = build_toolsets(entries, run.config, config, run.built.spec)
        for toolset in toolsets:
            if name == toolset.name or name.removeprefix(f"{toolset.name}.") in toolset.selections:
                for found in toolbox_of([(toolset, await run.services.list_tools(run, toolset))]):
                    if name in (found.id, found.toolset) and (
                        found.id == name or not found.id.startswith(f"{name}.")
                    ):
                        return found
        raise UsageError(f"a step calls one tool; for a toolset, write {name}.TOOL")

    async def _call(self, id: str, tool: BuiltTool, arguments: Json) -> Any:
        call = ev.Call(id=_checked_id(id), tool=tool.name, arguments=as_data(arguments))
        return await self._once(call, lambda: call_tool(self._run, call, tool))

    async def _once(
        self, call: ev.Call, work: Callable[[], Awaitable[list[ev.Pending]]], question: str | None = None
    ) -> Any:
        """Return the step's value: from the journal, or else by doing the work."""
        self._check_may_start()
        state, id = self._run.state, call.id
        try:
            if id in self._steps:
                raise UsageError(f"two steps have the id {id!r}; in a loop, put the index into the id")
            if self._run.built.spec.get("workflow", "function").value:
                _check_unchanged(self._run, call, question)
            self._steps[id] = asyncio.ensure_future(asyncio.sleep(0, []) if id in state.results else work())
            pending = await asyncio.shield(self._steps[id])
        except Exception as error:
            self._error = self._error or error
            raise
        if pending:
            raise _Paused
        if (result := state.results[id]).outcome != "ok":
            raise StepFailed(f"step {id} failed: {result.content}", [id])
        return value_of(result)

    def _check_may_start(self) -> None:
        """Raise if the run is ending or pausing, so that a step in a `finally` block is left for the resume."""
        if self._run.services.closed:
            raise asyncio.CancelledError
        if self._ended or _is_pause(sys.exception()):
            raise _Paused
        if self._error:
            raise self._error

    async def _finish_steps(self) -> list[ev.Pending]:
        """Let the steps that are under way finish, so that none is left in doubt. Returns what they wait for."""
        self._ended = True
        outcomes = await asyncio.gather(*self._steps.values(), return_exceptions=True)
        errors = [error for error in (self._error, *outcomes) if isinstance(error, Exception)]
        self._error = most_serious(errors) if errors else None
        return [item for outcome in outcomes if isinstance(outcome, list) for item in outcome]


def _checked_id(id: Any) -> str:
    is_short_text = isinstance(id, str) and id.isprintable() and 0 < len(id) <= MAX_STEP_ID
    if not is_short_text or "/" in id or ev.CHILD_MARK in id:
        raise UsageError(f"a step's id should be a short text without / or ~, not {id!r}")
    return str(id)


def _check_unchanged(run: Run, call: ev.Call, question: str | None) -> None:
    """Refuse a step that differs from the one that its recorded result or approval was given for."""
    state = run.state
    now = ev.Pending(id="", kind="approval", run_id=run.id, question=question)
    if question is None:
        now.tool, now.arguments = call.tool, recorded_arguments(run, call.arguments)
    is_recorded = call.id in state.in_flight or (call.id in state.results and not state.started.forked_from)
    if then := asked(run, call, "approval"):
        is_same = is_same_request(then, now)
    elif is_recorded and (start := state.starts.get(call.id)):
        then = now.model_copy(update={"tool": start.tool, "arguments": start.arguments, "question": None})
        is_same = then == now
    else:
        return
    if not is_same:
        was, is_now = (one_line(item.question or f"{item.tool}({item.arguments})") for item in (then, now))
        raise SgrError(
            f"step {call.id} was {was}, and is now {is_now}; a step must be the same on each resume, "
            "so restore the function and resume, or fork the run"
        )


def _is_pause(error: BaseException | None) -> bool:
    return error is not None and isinstance(first_error(error), _Paused)


async def run_flow(run: Run, function: Callable[[Flow, Any], Awaitable[Any]]) -> ev.RunOutcome:
    """Run the function from its start, until it returns, fails or has to wait."""
    flow, output, error = Flow(run), None, None
    try:
        output = await hooks.contained(_output_of(function, flow, run.state.started.input))
    except (Exception, _Paused, BaseExceptionGroup) as raised:
        error = first_error(raised)
    except asyncio.CancelledError:
        for step in flow._steps.values():
            step.cancel()
        raise
    finally:
        pending = await flow._finish_steps()
    error = flow._error or error
    if isinstance(error, StepFailed):
        return _failure(run, error)
    if error and not isinstance(error, _Paused):
        raise error
    if pending:
        return ev.RunWaiting(pending=pending)
    if error:
        raise SgrError("the workflow paused with nothing to wait for")
    output = map_texts(as_data(output), run.scrubber.result)
    output = await hooks.process(run.built.processors, output, "output", flow.context)
    answer, _ = as_content(output)
    if run.state.started.thread_id:
        await run.commit()  # a custom store's code comes next, and may take long
        await run.services.save_history(run, answer)
    return ev.RunCompleted(answer=answer, output=output)


async def _output_of(function: Callable[[Flow, Any], Any], flow: Flow, given: Any) -> Any:
    if not inspect.isawaitable(running := function(flow, given)):
        raise SgrError(f"the workflow function {hooks.hook_name(function)} should be `async def`")
    if inspect.iscoroutine(output := await running):
        output.close()
        raise SgrError(f"the workflow function {hooks.hook_name(function)} returned a step without `await`")
    return output


def _failure(run: Run, error: StepFailed) -> ev.RunFailed:
    """Make the run's failure. It is final if a step was denied or has an unknown outcome, so no resume repeats it."""
    results = [run.state.results[step] for step in error.steps if step in run.state.results]
    is_retryable = {result.outcome for result in results} == {"error"}
    if any(result.usage for result in results) and over_budget(run):  # an agent could not go on
        is_retryable = False
    why = run.scrubber.error(describe(error))
    return ev.RunFailed(error=why, steps=error.steps, final=not is_retryable)
