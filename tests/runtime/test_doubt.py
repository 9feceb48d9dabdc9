"""A call that may have taken effect is never repeated silently."""

import asyncio
import threading

import pytest

from sgr_core import NOT_DONE, AgentContext, BaseTool, OutcomeUnknown, Runtime
from sgr_core.testing import call, say
from tests.support import eventually, last_message


class Bank:
    """Its first call takes effect and never returns."""

    def __init__(self):
        self.keys = []

        async def pay(order: str, context: AgentContext) -> str:
            self.keys.append(context.idempotency_key)
            await asyncio.sleep(60 * (len(self.keys) == 1))
            return f"paid {order}"

        self.pay = pay


@pytest.fixture
def bank(model):
    model.script = [call("pay", order="A"), say("done")]
    return Bank()


async def interrupted(config, bank, **policy):
    config.agents["a"] = {"tools": [{"name": bank.pay, "policy": policy}]}
    async with Runtime(config) as doomed:
        await anext(doomed.stream("a", "go", run_id="r"))
        await eventually(lambda: bank.keys)


@pytest.mark.parametrize(
    ("decide", "calls", "told"),
    [
        (lambda key: {"approvals": {key: True}}, 2, "paid A"),
        (lambda key: {"answers": {key: "receipt 7"}}, 1, "receipt 7"),
        (lambda key: {"approvals": {key: False}}, 1, "the outcome is unknown"),
        (
            lambda key: {"approvals": {key: False}, "answers": {key: "ask the bank"}},
            1,
            "effect: ask the bank",
        ),
    ],
)
async def test_a_person_repeats_it_gives_its_result_or_fails_it(
    runtime, config, model, bank, decide, calls, told
):
    await interrupted(config, bank)
    waiting = await runtime.resume("r")
    assert [(item.kind, item.tool, item.arguments) for item in waiting.pending] == [
        ("in_doubt", "pay", {"order": "A"})
    ]
    assert await runtime.resume("r") == waiting and len(bank.keys) == 1
    assert (await runtime.resume("r", **decide(waiting.pending[0].id))).answer == "done"
    assert len(bank.keys) == calls and len(set(bank.keys)) == 1 and told in last_message(model)


@pytest.mark.parametrize("policy", [{"idempotent": True}, {"on_interrupt": "retry"}])
async def test_a_harmless_call_is_repeated_under_the_same_key(runtime, config, bank, policy):
    await interrupted(config, bank, **policy)
    assert (await runtime.resume("r")).answer == "done"
    assert len(bank.keys) == 2 and len(set(bank.keys)) == 1


async def test_after_fail_the_model_cannot_repeat_the_call_by_itself(runtime, config, model, bank):
    await interrupted(config, bank, on_interrupt="fail")
    model.script = [call("pay", order="A")]
    assert [item.kind for item in (await runtime.resume("r")).pending] == ["approval"]
    assert len(bank.keys) == 1 and "unknown" in last_message(model)


@pytest.mark.parametrize(
    ("found", "status", "calls"),
    [
        ("receipt 7", "completed", 1),
        (NOT_DONE, "completed", 2),
        (None, "waiting", 1),
        (OSError(), "waiting", 1),
    ],
)
async def test_recover_is_asked_first(runtime, config, bank, found, status, calls):
    def recover(order, context: AgentContext):
        assert (order, context.idempotency_key) == ("A", bank.keys[0])
        if isinstance(found, Exception):
            raise found
        return found

    bank.pay.recover = recover
    await interrupted(config, bank)
    assert ((await runtime.resume("r")).status, len(bank.keys)) == (status, calls)


async def test_a_class_recovers_a_lost_connection_in_place(runtime, config, model):
    class Ship(BaseTool):
        order: str

        async def __call__(self, context, config):
            raise OutcomeUnknown("the line dropped")

        async def recover(self, context, config):
            return f"{self.order} is on its way"

    config.agents["a"] = {"tools": [Ship]}
    model.script = [call("ship", order="A"), say("done")]
    assert (await runtime.run("a", "go")).answer == "done" and "A is on its way" in last_message(model)


async def test_a_timeout_is_a_doubt_unless_the_tool_is_idempotent(runtime, config, model, bank):
    config.agents["a"] = {"tools": [{"name": bank.pay, "policy": {"timeout": 0.05}}]}
    assert [item.kind for item in (await runtime.run("a", "go")).pending] == ["in_doubt"]
    bank.keys.clear()
    config.agents["a"] = {"tools": [{"name": bank.pay, "policy": {"timeout": 0.05, "idempotent": True}}]}
    model.script = [call("pay", order="A"), say("sorry")]
    assert (await runtime.run("a", "go")).answer == "sorry" and "timed out after 0.05 s" in last_message(
        model
    )


async def test_a_thread_that_may_yet_finish_is_not_repeated_on_the_word_of_recover(runtime, config, model):
    started, release = [], threading.Event()

    def pay() -> str:
        started.append(1)
        return str(release.wait(60))

    pay.recover = lambda: NOT_DONE
    config.agents["a"] = {"tools": [{"name": pay, "policy": {"timeout": 0.05}}]}
    model.script = [call("pay")]
    result = await runtime.run("a", "go")
    release.set()
    assert ([item.kind for item in result.pending], started) == (["in_doubt"], [1])


async def test_repeats_are_bounded(runtime, config, model):
    tries = []

    async def flaky() -> str:
        tries.append(1)
        raise OutcomeUnknown("the line dropped")

    config.agents["a"] = {"tools": [{"name": flaky, "policy": {"idempotent": True}}]}
    model.script = [call("flaky"), say("sorry")]
    assert (await runtime.run("a", "go")).answer == "sorry" and len(tries) == 3


async def test_each_call_has_its_own_key(runtime, config, model):
    def key(context: AgentContext) -> str:
        return context.idempotency_key

    config.agents["a"] = {"tools": [key]}
    model.script = [call("key"), call("key"), say("1"), call("key"), say("2")]
    runs = [await runtime.events((await runtime.run("a", "go")).run_id) for _ in range(2)]
    assert (
        len({e.content for events in runs for e in events if e.type == "tool_finished" and e.tool == "key"})
        == 3
    )


async def test_an_unknown_outcome_inside_a_task_group_is_a_doubt(runtime, model, config):
    async def send():
        raise OutcomeUnknown("the line dropped")

    async def pay() -> str:
        async with asyncio.TaskGroup() as group:
            group.create_task(send())

    config.agents["a"] = {"tools": [pay]}
    model.script = [call("pay"), say("done")]
    assert [item.kind for item in (await runtime.run("a", "go")).pending] == ["in_doubt"]
