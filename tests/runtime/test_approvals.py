import asyncio

import pytest

from sgr_core import Conflict, Runtime, Stop, UsageError
from sgr_core.testing import call, say, together
from tests.support import last_message

effects = []


def refund(amount: int, currency: str = "EUR") -> str:
    effects.append(amount)
    return f"refunded {amount}"


@pytest.fixture(autouse=True)
def agent(config):
    effects.clear()
    config.tools["refund"] = {"base_class": refund, "policy": {"approval": "required"}}
    config.agents["a"] = {"base_class": "ToolCallingAgent", "tools": ["refund", "calculator"]}


async def test_a_call_waits_and_runs_once_approved(runtime, model, config):
    model.script = [call("refund", amount=5), say("done")]
    waiting = await runtime.run("a", "go", run_id="r")
    (item,) = waiting.pending
    assert (waiting.status, item.kind, item.tool, item.arguments, effects) == (
        "waiting",
        "approval",
        "refund",
        {"amount": 5, "currency": "EUR"},
        [],
    )
    async with Runtime(config) as other:
        assert (await other.run("a", "go", run_id="r", approvals={item.id: True})).answer == "done"
    assert effects == [5]


async def test_the_model_is_told_of_a_denial_and_why(runtime, model):
    model.script = [call("refund", amount=5), say("sorry")]
    key = (await runtime.run("a", "go", run_id="r")).pending[0].id
    assert (await runtime.resume("r", approvals={key: False}, answers={key: "too late"})).answer == "sorry"
    assert effects == [] and "denied: too late" in last_message(model)


async def test_the_first_decision_wins(runtime, model, config):
    model.script = [call("refund", amount=5), say("done")]
    key = (await runtime.run("a", "go", run_id="r")).pending[0].id
    async with Runtime(config) as other:
        racing = [
            each.resume("r", approvals={key: yes}) for yes in (True, False) for each in (runtime, other)
        ]
        assert {result.answer for result in await asyncio.gather(*racing)} == {"done"}
    (decided,) = [event for event in await runtime.events("r") if event.type == "decided"]
    assert effects == [5] * decided.approved


async def test_a_late_denial_is_told_that_it_changed_nothing(runtime, model, caplog):
    model.script = [call("refund", amount=5), say("done")]
    key = (await runtime.run("a", "go", run_id="r")).pending[0].id
    for yes in (True, True, False):
        await runtime.resume("r", approvals={key: yes})
    assert caplog.text.count(f"{key} was approved already") == 1 and effects == [5]


async def test_an_approval_is_for_one_call_only(runtime, model):
    model.script = [call("refund", amount=5), call("refund", amount=5)]
    key = (await runtime.run("a", "go", run_id="r")).pending[0].id
    again = await runtime.resume("r", approvals={key: True})
    assert again.pending[0].id != key and await runtime.resume("r", approvals={key: True}) == again
    assert effects == [5]


async def test_parallel_calls_are_decided_one_by_one_or_at_once(runtime, model, config):
    calls = [call("refund", amount=n) for n in (1, 2, 3)]
    model.script = [together(*calls, call("calculator", expression="6*7")), say("done")]
    first, second, third = (await runtime.run("a", "go", run_id="r")).pending
    assert (await runtime.resume("r", approvals={second.id: True})).pending == [first, third] and effects == [
        2
    ]
    async with Runtime(config) as other:
        await asyncio.gather(
            runtime.resume("r", approvals={first.id: True}), other.resume("r", approvals={third.id: False})
        )
    assert ((await runtime.result("r")).answer, effects) == ("done", [2, 1])
    assert [m["content"][:10] for m in model.requests[-1]["messages"][-4:]] == [
        "refunded 1",
        "refunded 2",
        "Error: the",
        "42",
    ]


async def test_only_a_clear_decision_on_a_pending_item_is_taken(runtime, model):
    model.script = [call("refund", amount=5)]
    waiting = await runtime.run("a", "go", run_id="r")
    key = waiting.pending[0].id
    with pytest.raises(Conflict, match=f"waits for {key}"):
        await runtime.resume("r", approvals={key: True, "call_1": True})
    for unclear in ({"approvals": {key: "false"}}, {"answers": {key: "no"}}, {"approvals": [key]}):
        with pytest.raises(UsageError):
            await runtime.resume("r", **unclear)
    assert await runtime.result("r") == waiting and effects == []


async def test_a_guard_allows_denies_or_asks_by_validated_arguments_and_context(runtime, model, config):
    def guard(tool, arguments, context):
        assert (tool, arguments["currency"]) == ("refund", "EUR")
        if arguments["amount"] > context["cap"]:
            return "deny", "over the cap"
        return "ask" if arguments["amount"] > 10 else "allow"

    config.agents["a"] = {"tools": [{"refund": {"policy": {"approval": "none"}}}], "guard": guard}
    model.script = [
        call("refund", amount=5),
        call("refund", amount="500"),
        call("refund", amount=50),
        say("done"),
    ]
    waiting = await runtime.run("a", "go", run_id="r", context={"cap": 100})
    assert effects == [5] and "denied: over the cap" in last_message(model)
    assert (
        await runtime.resume("r", approvals={waiting.pending[0].id: True})
    ).answer == "done" and effects == [5, 50]


async def test_a_guard_cannot_waive_an_approval(runtime, model, config):
    config.agents["a"].guard = lambda *_: "allow"
    model.script = [call("refund", amount=5)]
    assert (await runtime.run("a", "go")).status == "waiting"


def stopping(tool):
    raise Stop("not on my watch")


@pytest.mark.parametrize(
    ("guard", "said"),
    [
        (lambda *_: 1 / 0, "ZeroDivisionError"),
        (lambda *_: "no", "returned 'no'"),
        (lambda *_: 1, "returned 1"),
        (stopping, "not on my watch"),
    ],
)
async def test_a_guard_that_breaks_lets_nothing_through(runtime, model, config, guard, said):
    config.agents["a"] = {"tools": [refund], "guard": guard}
    model.script = [call("refund", amount=5)]
    assert said in (await runtime.run("a", "go")).error and effects == []


async def test_a_cancelled_run_takes_no_approval(runtime, model):
    model.script = [call("refund", amount=5)]
    key = (await runtime.run("a", "go", run_id="r")).pending[0].id
    assert (await runtime.cancel("r")).status == "cancelled"
    assert (await runtime.resume("r", approvals={key: True})).status == "cancelled" and effects == []
