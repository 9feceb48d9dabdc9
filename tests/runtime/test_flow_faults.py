"""Workflow functions that change, swallow errors, or are not what they should be."""

import asyncio
import sys

import pytest

from sgr_core import OutcomeUnknown, Runtime, StepFailed, Stop, UsageError
from tests.support import eventually

effects = []


async def send(to: str) -> str:
    effects.append(to)
    if to == "lost":
        raise OutcomeUnknown("the line dropped")
    return f"sent to {to}"


@pytest.fixture(autouse=True)
def tools(config):
    effects.clear()
    config.tools["send"] = {"base_class": send, "policy": {"on_interrupt": "fail"}}
    config.tools["guarded"] = {"base_class": send, "policy": {"approval": "required"}}


def refuse_bob(text):
    if "bob" in text:
        raise Stop("not bob")


@pytest.mark.parametrize("step", ["send", "guarded", "approval"])
async def test_an_old_step_id_with_other_arguments_gets_neither_its_result_nor_its_approval(
    runtime, config, step
):
    names = ["ann"]

    async def mail(flow, _):
        try:
            await (
                flow.approval("first", names[0])
                if step == "approval"
                else flow.tool("first", step, to=names[0])
            )
        except Exception:
            effects.append("swallowed")
        return await flow.approval("last", "Go on?") if step == "send" else None

    config.workflows["w"] = mail
    (item,) = (await runtime.run_workflow("w", run_id="r")).pending
    names[0] = "bob"
    error = (await runtime.resume("r", approvals={item.id: True})).error
    assert "step first" in error and "ann" in error and "bob" in error and "bob" not in effects
    names[0] = "ann"
    assert (await runtime.resume("r")).status == "completed"


async def test_a_function_cannot_swallow_a_stop(runtime, config):
    async def mail(flow, _):
        for number, name in enumerate(["bob", "cy"]):
            try:
                await flow.tool(f"send-{number}", "send", to=name)
            except Exception as error:
                print(error)

    config.workflows["w"], config.processors = mail, [refuse_bob]
    result = await runtime.run_workflow("w", run_id="r")
    assert (result.error, effects) == ("not bob", ["bob"]) and await runtime.resume("r") == result


async def test_a_finally_block_does_not_run_its_steps_for_a_wait(runtime, config):
    async def locked(flow, _):
        try:
            await flow.tool("work", "guarded", to="work")
        finally:
            await flow.tool("unlock", "send", to="unlock")

    config.workflows["w"] = locked
    (item,) = (await runtime.run_workflow("w", run_id="r")).pending
    assert (await runtime.resume("r", approvals={item.id: True})).status == "completed"
    assert effects == ["work", "unlock"]


async def test_a_finally_block_does_not_run_its_steps_for_a_shutdown(runtime, config):
    async def locked(flow, _):
        try:
            effects.append("began")
            await asyncio.sleep(60 if len(effects) == 1 else 0)
            await flow.tool("work", "send", to="work")
        finally:
            await flow.tool("unlock", "send", to="unlock")

    config.workflows["w"] = locked
    async with Runtime(config) as doomed:
        caller = asyncio.create_task(doomed.run_workflow("w", run_id="r"))
        await eventually(lambda: effects)
        caller.cancel()
    assert (await runtime.resume("r")).status == "completed"
    assert effects == ["began", "began", "work", "unlock"]


def not_async(flow, _):
    return "done"


async def forgets_await(flow, _):
    return flow.tool("a", "send", to="ann")


async def exits(flow, _):
    sys.exit("bye")


async def awaits_a_cancelled_task(flow, _):
    (task := asyncio.create_task(asyncio.sleep(60))).cancel()
    await task


async def names_no_step(flow, _):
    raise StepFailed("no good", ["nothing"])


@pytest.mark.parametrize(
    ("function", "said"),
    [
        (not_async, "not_async should be `async def`"),
        (forgets_await, "without `await`"),
        (exits, "SystemExit: bye"),
        (awaits_a_cancelled_task, "CancelledError"),
        (names_no_step, "no good"),
    ],
)
async def test_a_faulty_function_fails_its_run_and_says_why(runtime, config, function, said):
    config.workflows["w"] = function
    assert said in (await asyncio.wait_for(runtime.run_workflow("w"), 10)).error


@pytest.mark.parametrize("last", [{"tool": "guarded", "args": {"to": "bob"}}, {"approval": "Go on?"}])
async def test_a_fork_of_a_denied_workflow_asks_again_and_repeats_no_finished_step(runtime, config, last):
    config.workflows["w"] = {
        "steps": [{"id": "a", "tool": "send", "args": {"to": "ann"}}, {"id": "b", **last}]
    }
    (item,) = (await runtime.run_workflow("w", run_id="r")).pending
    assert "denied" in (await runtime.resume("r", approvals={item.id: False})).error
    assert ((await runtime.fork("r")).status, effects) == ("waiting", ["ann"])


async def test_a_fork_keeps_a_failure_that_the_function_caught(runtime, config):
    async def mail(flow, _):
        for name in ("lost", "ann", "bob"):
            try:
                await flow.tool(name, "send", to=name)
            except StepFailed as failure:
                print(failure)

    config.workflows["w"] = mail
    await runtime.run_workflow("w", run_id="r")
    assert (await runtime.fork("r")).status == "completed" and effects == ["lost", "ann", "bob", "bob"]


async def test_a_workflow_that_was_stopped_at_its_input_cannot_be_forked(runtime, config):
    config.workflows["w"] = {"steps": [{"id": "a", "tool": "send", "args": {"to": "ann"}}]}
    config.processors = [refuse_bob]
    await runtime.run_workflow("w", "bob", run_id="r")
    with pytest.raises(UsageError, match="stopped at its input"):
        await runtime.fork("r")


async def test_a_step_in_a_task_group_can_wait_for_its_approval(runtime, config):
    def pay() -> str:
        return "paid"

    async def paying(flow, given):
        async def step():
            return await flow.tool("p", "pay")

        async with asyncio.TaskGroup() as group:
            task = group.create_task(step())
        return task.result()

    config.tools["pay"] = {"base_class": pay, "policy": {"approval": "required"}}
    config.workflows["w"] = paying
    waiting = await runtime.run_workflow("w", "go")
    assert waiting.status == "waiting", waiting.error
    assert (await runtime.resume(waiting.run_id, approvals={waiting.pending[0].id: True})).answer == "paid"
