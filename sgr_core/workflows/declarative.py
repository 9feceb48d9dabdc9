"""Workflows in YAML, which run their steps on a `Flow`."""

from collections import ChainMap
from typing import Any

from sgr_core._text import Json
from sgr_core.builder.agent import BuiltWorkflow
from sgr_core.builder.templates import as_template, render
from sgr_core.config.sections.workflow import Step, WorkflowConfig
from sgr_core.config.validate import build
from sgr_core.errors import SgrError, StepFailed
from sgr_core.events import RunOutcome
from sgr_core.loop.run import Run
from sgr_core.workflows.flow import Flow, run_flow

MAX_ITEMS = 10_000


async def run_workflow(run: Run) -> RunOutcome:
    assert isinstance(run.built, BuiltWorkflow)
    if run.built.function:
        return await run_flow(run, run.built.function)
    workflow = build(run.built.spec.get("workflow"), WorkflowConfig)

    async def function(flow: Flow, given: Any) -> Any:
        scope = _Scope(flow, {"input": given, "context": flow.context.values}, ChainMap(), "")
        last = await scope.sequence(workflow.steps)
        return last if workflow.output is None else scope.render(workflow.output)

    return await run_flow(run, function)


class _Scope:
    """The whole workflow, or one round of a `foreach`, whose steps are recorded as `id.0`, `id.1`, …"""

    def __init__(self, flow: Flow, names: Json, outputs: ChainMap[str, Any], suffix: str) -> None:
        self.flow, self.names, self.outputs, self.suffix = flow, names, outputs, suffix

    def render(self, template: Any) -> Any:
        return render(template, self.names | {"steps": dict(self.outputs)})

    async def sequence(self, steps: list[Step]) -> Any:
        """Run steps in order, and return the output of the last one that gave any."""
        outputs = [await self.step(step) for step in steps]
        return next((output for output in reversed(outputs) if output is not None), None)

    async def step(self, step: Step) -> Any:
        self.outputs[step.id] = await (self.round(step) if step.foreach is None else self.each(step))
        return self.outputs[step.id]

    async def each(self, step: Step) -> list[Any]:
        items = self.render(as_template(step.foreach) if isinstance(step.foreach, str) else step.foreach)
        if not isinstance(items, list) or len(items) > MAX_ITEMS:
            got = f"{len(items)} items" if isinstance(items, list) else type(items).__name__
            raise SgrError(
                f"step {step.id}: foreach needs a list of at most {MAX_ITEMS:,} items, and got {got}"
            )
        outputs = []
        for index, item in enumerate(items):
            names = self.names | {"item": item, "index": index}
            scope = _Scope(self.flow, names, self.outputs.new_child(), f"{self.suffix}.{index}")
            outputs.append(await scope.round(step))
        return outputs

    async def round(self, step: Step) -> Any:
        self.blank_inner(step)
        if step.if_ is not None and not self.render(as_template(step.if_)):
            return await self.sequence(step.else_ or [])
        key = step.id + self.suffix
        if step.agent:
            return await self.flow.agent(key, step.agent, self.render(step.prompt))
        if step.tool:
            return await self.flow.tool(key, step.tool, **self.render(step.args))
        if step.approval is not None:
            if not await self.flow.approval(key, self.render(step.approval)):
                raise StepFailed(f"step {key} was denied", [key])
            return None
        if step.parallel is not None:
            outputs = await self.flow.parallel(*map(self.step, step.parallel))
            return {leg.id: output for leg, output in zip(step.parallel, outputs, strict=True)}
        return await self.sequence(step.steps or [])

    def blank_inner(self, step: Step) -> None:
        """Make the steps of a branch read as none, in case it is not taken."""
        for inner in (*(step.steps or []), *(step.parallel or []), *(step.else_ or [])):
            self.outputs[inner.id] = None
            self.blank_inner(inner)
