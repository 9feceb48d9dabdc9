"""Workflows in YAML, which run their steps on a `Flow`."""

from collections import ChainMap, deque
from dataclasses import dataclass, replace
from typing import Any

from sgr_core._text import Json
from sgr_core.builder.agent import BuiltWorkflow
from sgr_core.builder.templates import as_template, render
from sgr_core.config.sections.workflow import Step, WorkflowConfig
from sgr_core.config.validate import build
from sgr_core.errors import SgrError, StepFailed
from sgr_core.events import RunOutcome
from sgr_core.loop.limits import over_budget
from sgr_core.loop.run import Run
from sgr_core.workflows.flow import Flow, run_flow

MAX_ITEMS = 10_000


async def run_workflow(run: Run) -> RunOutcome:
    assert isinstance(run.built, BuiltWorkflow)
    if run.built.function:
        return await run_flow(run, run.built.function)
    workflow = build(run.built.spec.get("workflow"), WorkflowConfig)

    async def function(flow: Flow, given: Any) -> Any:
        scope = _Scope(run, flow, {"input": given, "context": flow.context.values}, ChainMap(), "")
        last = await scope.sequence(workflow.steps)
        return last if workflow.output is None else scope.render(workflow.output)

    return await run_flow(run, function)


@dataclass
class _Scope:
    """The whole workflow, or one item of a `foreach`, whose steps are recorded as `id.0`, `id.1`, …"""

    run: Run
    flow: Flow
    names: Json  # what templates can read, besides `steps`
    outputs: ChainMap[str, Any]
    suffix: str

    def render(self, template: Any) -> Any:
        return render(template, self.names | {"steps": dict(self.outputs)})

    async def sequence(self, steps: list[Step]) -> Any:
        """Run steps in order, and return the output of the last one that gave any."""
        outputs = [await self.step(step) for step in steps]
        return next((output for output in reversed(outputs) if output is not None), None)

    async def step(self, step: Step) -> Any:
        self.outputs[step.id] = await (self.once(step) if step.foreach is None else self.foreach(step))
        return self.outputs[step.id]

    async def foreach(self, step: Step) -> list[Any]:
        items = self.render(as_template(step.foreach) if isinstance(step.foreach, str) else step.foreach)
        if not isinstance(items, list) or len(items) > MAX_ITEMS:
            got = f"{len(items)} items" if isinstance(items, list) else type(items).__name__
            raise SgrError(
                f"step {step.id}: foreach needs a list of at most {MAX_ITEMS:,} items, and got {got}"
            )
        outputs: list[Any] = [None] * len(items)
        queue = deque(enumerate(items))

        async def work() -> None:
            """Take items in turn. One that waits for a person keeps its place among those that run at once."""
            while queue:
                index, item = queue.popleft()
                try:
                    outputs[index] = await self.item(step, index, item)
                except SgrError:
                    queue.clear()
                    raise

        await self.flow.parallel(*(work() for _ in items[: step.concurrency]))
        return outputs

    async def item(self, step: Step, index: int, item: Any) -> Any:
        scope = replace(
            self,
            names=self.names | {"item": item, "index": index},
            outputs=self.outputs.new_child(),
            suffix=f"{self.suffix}.{index}",
        )
        try:
            return await scope.once(step)
        except SgrError as error:
            # A spent budget is not this item's fault, and would fail every later item too.
            is_budget = "execution.max_" in str(error) and over_budget(self.run)
            if step.on_error == "fail" or is_budget:
                raise
            return {"error": str(error)}

    async def once(self, step: Step) -> Any:
        self.clear_inner_outputs(step)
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
            return {branch.id: output for branch, output in zip(step.parallel, outputs, strict=True)}
        return await self.sequence(step.steps or [])

    def clear_inner_outputs(self, step: Step) -> None:
        """Make the steps of a branch read as none, in case it is not taken."""
        for inner in (*(step.steps or []), *(step.parallel or []), *(step.else_ or [])):
            self.outputs[inner.id] = None
            self.clear_inner_outputs(inner)
