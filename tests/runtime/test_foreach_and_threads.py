"""A workflow's `foreach` with several items at once or past a failure, and a workflow in a thread."""

import asyncio
import json

import pytest

from sgr_core import ConfigError, Runtime, Stop
from sgr_core.evals.replay import replay, stored
from sgr_core.testing import say
from tests.runtime import test_workflows
from tests.runtime.test_workflows import broken, effects
from tests.support import sgr, stored_bytes

define = test_workflows.define
SEND = "id: each, foreach: input, tool: send, args: {to: '{{ item }}'}"


async def is_unchanged(runtime, run_id):
    (replayed,) = await replay(runtime.config, await stored(runtime, [run_id]))
    return replayed.differences == []


async def test_items_run_at_once_up_to_the_limit_and_keep_their_order(runtime, config, define):
    three, running, seen = asyncio.Barrier(3), set(), []

    async def meet(n: int) -> int:
        running.add(n)
        await three.wait()
        seen.append(len(running))
        await asyncio.sleep(0.01 * (6 - n))
        running.remove(n)
        return n * 10

    config.tools["meet"] = meet
    define(["{id: each, foreach: input, concurrency: 3, tool: meet, args: {n: '{{ item }}'}}"])
    result = await runtime.run_workflow("w", list(range(6)))
    assert (result.output, max(seen)) == ([0, 10, 20, 30, 40, 50], 3)
    assert await is_unchanged(runtime, result.run_id)


async def test_a_failure_starts_no_further_item_and_a_resume_does_the_rest(runtime, define):
    define([f"{{{SEND}, concurrency: 2}}"])
    broken.add("a")
    failed = await runtime.run_workflow("w", list("abcdefgh"))
    assert "step each.0 failed" in failed.error and "h" not in effects
    assert await is_unchanged(runtime, failed.run_id)
    broken.clear()
    assert [sent["to"] for sent in (await runtime.resume(failed.run_id)).output] == list("abcdefgh")
    assert sorted(effects) == list("aabcdefgh")


async def test_a_slow_failure_replays_although_later_items_overtook_it(runtime, config, define):
    overtaken = asyncio.Event()

    async def send(to: str) -> None:
        if to == "a":
            await overtaken.wait()
            raise RuntimeError("late")
        if to == "f":
            overtaken.set()

    config.tools["send"] = send
    define([f"{{{SEND}, concurrency: 2}}"])
    failed = await runtime.run_workflow("w", list("abcdefghijkl"))
    assert failed.status == "failed" and await is_unchanged(runtime, failed.run_id)


async def test_continue_goes_past_a_failed_tool_and_a_failed_template(runtime, define):
    define(
        [
            "{id: each, foreach: input, on_error: continue, tool: send, args: {to: '{{ item.to }}'}}",
            "{id: ok, approval: 'Done?'}",
        ]
    )
    broken.add("a")
    waiting = await runtime.run_workflow("w", [{"to": "a"}, {}, {"to": "c"}])
    first, second, third = (
        await runtime.resume(waiting.run_id, approvals={waiting.pending[0].id: True})
    ).output
    assert "mailbox full" in first["error"] and "item.to" in second["error"] and third["to"] == "c"
    assert effects == ["a", "c"] and await is_unchanged(runtime, waiting.run_id)


async def test_waiting_items_count_as_running_and_a_denied_one_is_passed(runtime, define):
    inner = "[{id: ok, approval: '{{ item }}'}, {id: sent, tool: send, args: {to: '{{ item }}'}}]"
    define([f"{{id: each, foreach: input, concurrency: 2, on_error: continue, steps: {inner}}}"])
    result = await runtime.run_workflow("w", list("abc"))
    for waiting, decided, approve in (("ab", "b", False), ("ac", "c", True), ("a", "a", True)):
        ids = {item.question: item.id for item in result.pending}
        assert sorted(ids) == list(waiting)
        result = await runtime.resume(result.run_id, approvals={ids[decided]: approve})
    assert effects == ["c", "a"] and result.output[1] == {"error": "step ok.1 was denied"}
    assert await is_unchanged(runtime, result.run_id)


async def test_continue_does_not_go_past_a_spent_budget(runtime, define, model):
    define(
        ["{id: each, foreach: input, on_error: continue, agent: echo}"], "execution: {max_total_tokens: 200}"
    )
    result = await runtime.run_workflow("w", list("abcd"))
    assert "max_total_tokens" in result.error and len(model.requests) == 2


async def test_continue_does_not_go_past_a_stop(runtime, config, define):
    def refuse(text, stage):
        if stage == "tool_result":
            raise Stop("not allowed")

    config.processors = [refuse]
    define([f"{{{SEND}, on_error: continue}}"])
    assert "not allowed" in (await runtime.run_workflow("w", list("abc"))).error and effects == ["a"]


def test_the_keys_need_a_foreach(define):
    with pytest.raises(ConfigError, match="without `foreach`"):
        define(["{id: a, agent: echo, on_error: continue}"])


def said(model):
    return [message["content"] for message in model.requests[-1]["messages"][1:]]


async def test_a_workflow_is_a_turn_of_its_thread(runtime, config, define, model):
    config.agents["forgetful"] = {"memory": {"window": 0}}
    define(
        ["{id: a, agent: forgetful, prompt: inner}", "{id: b, agent: echo, prompt: 'Q {{ input.q }}'}"],
        "output: out",
    )
    model.script = [lambda _: say("ok")]
    await runtime.run("echo", "I am Zebulon", thread_id="t", run_id="first")
    await runtime.run_workflow("w", {"q": "who"}, thread_id="t", run_id="flow")
    assert "Zebulon" not in json.dumps(model.requests[1])
    assert said(model)[:3] == ["I am Zebulon", "ok", "Q who"]
    await runtime.run("echo", "next", thread_id="t")
    assert said(model)[2:5] == ['{"q": "who"}', "out", "next"]
    assert await is_unchanged(runtime, "flow")
    await runtime.run_workflow("w", {"q": "who"}, thread_id="t", resource_id="another")
    assert said(model)[0] == "Q who"
    await runtime.delete("first")
    assert b"Zebulon" not in stored_bytes()


async def test_a_custom_store_keeps_a_workflows_turns(config, define, model):
    class Store(list):
        def load(self, thread_id, resource_id, limit):
            return self

        def save(self, thread_id, resource_id, run_id, messages):
            self.extend(messages)

    define(["{id: a, agent: echo}"])
    async with Runtime(config, memory=Store()) as runtime:
        for text in ("one", "two"):
            await runtime.run_workflow("w", text, thread_id="t")
    assert said(model)[:3] == ["one", "<one>", "two"]


def test_the_command_takes_a_thread(project, model):
    project(agents_yaml="agents: {a: {}}\nworkflows: {w: {steps: [{id: s, agent: a}]}}")
    model.script += [say("Hello."), say("Ann.")]
    for text in ("I am Ann", "Who am I?"):
        assert sgr("workflow", "run", "w", text, "--thread", "t").returncode == 0
    assert said(model)[:3] == ["I am Ann", "Hello.", "Who am I?"]
