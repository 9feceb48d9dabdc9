"""What a person decides covers what they saw, once, and nothing else."""

import asyncio
import itertools

import pytest
from pydantic import Field

from sgr_core import NOT_DONE, Conflict, OutcomeUnknown, Runtime, UsageError
from sgr_core.testing import call, say
from tests.support import eventually

ASKS = {"approval": "required"}


@pytest.fixture
def paid():
    return []


@pytest.fixture
def pay(paid):
    def pay(order: str, express: bool = False) -> str:
        paid.append(order)
        return "paid"

    return pay


async def decisions_of(runtime, run_id):
    return [event for event in await runtime.events(run_id) if event.type == "decided"]


async def test_an_approved_call_keeps_the_default_that_was_shown(runtime, model, config):
    tickets, used = itertools.count(), []

    def book(ticket: int = Field(default_factory=lambda: next(tickets))) -> str:
        used.append(ticket)
        return "booked"

    config.agents["a"] = {"tools": [{"name": book, "policy": ASKS}]}
    model.script = [call("book"), say("done")]
    (item,) = (await runtime.run("a", "go", run_id="r")).pending
    await runtime.resume("r", approvals={item.id: True})
    assert used == [item.arguments["ticket"]]


async def test_a_decision_records_who_made_it_and_a_strict_caller_is_refused_the_contrary(
    runtime, model, config, pay, paid
):
    config.agents["a"] = {"tools": [{"name": pay, "policy": ASKS}]}
    model.script = [call("pay", order="A"), say("done")]
    key = (await runtime.run("a", "go", run_id="r")).pending[0].id
    await runtime.resume("r", approvals={key: True}, decided_by="ada")
    assert (await runtime.resume("r", approvals={key: True}, strict=True)).answer == "done"
    with pytest.raises(Conflict, match="approved already by ada"):
        await runtime.resume("r", approvals={key: False}, strict=True)
    assert [event.by for event in await decisions_of(runtime, "r")] == ["ada"] and paid == ["A"]


async def test_a_second_answer_to_a_question_is_refused_if_it_differs(runtime, model, config):
    config.agents["a"] = {"tools": ["clarification"]}
    model.script = [call("clarification", questions=["Which city?"]), say("done")]
    key = (await runtime.run("a", "go", run_id="r")).pending[0].id
    for _ in range(2):
        await runtime.resume("r", answers={key: "Lisbon"}, strict=True)
    with pytest.raises(Conflict, match="answered already"):
        await runtime.resume("r", answers={key: "Porto"}, strict=True)
    assert (await decisions_of(runtime, "r"))[0].by


@pytest.mark.parametrize("other", [{"model": "two"}, {"system": "Be rude."}, {"temperature": 0}])
async def test_the_same_run_id_with_other_options_is_refused(runtime, model, config, other):
    config.agents["a"] = {}
    model.script = [say("done")]
    await runtime.run("a", "go", run_id="r", model="one")
    assert (await runtime.run("a", "go", run_id="r", model="one")).answer == "done"
    with pytest.raises(Conflict):
        await runtime.run("a", "go", run_id="r", **{"model": "one", **other})


async def test_a_fork_of_a_workflow_asks_again_for_what_was_approved(runtime, config, pay, paid):
    config.tools["pay"] = {"base_class": pay}
    steps = [{"id": "ok", "approval": "Pay?"}, {"id": "pay", "tool": "pay", "args": {"order": "A"}}]
    config.workflows["w"] = {"steps": steps}
    key = (await runtime.run_workflow("w", run_id="r")).pending[0].id
    assert (await runtime.resume("r", approvals={key: True})).status == "completed"
    for step in (None, 0, 1):
        (item,) = (await runtime.fork("r", step)).pending
        assert item.id != key
    assert paid == ["A"]


async def test_a_fork_of_an_agent_asks_again_too(runtime, model, config, pay, paid):
    config.agents["a"] = {"tools": [{"name": pay, "policy": ASKS}]}
    model.script = [call("pay", order="A"), say("done"), call("pay", order="A")]
    key = (await runtime.run("a", "go", run_id="r")).pending[0].id
    await runtime.resume("r", approvals={key: True})
    assert ((await runtime.fork("r", 0)).status, paid) == ("waiting", ["A"])


@pytest.mark.parametrize(("answer", "shipped"), [("false", []), ("true", ["A"])])
async def test_the_result_of_a_step_in_doubt_has_the_tools_type(runtime, config, pay, paid, answer, shipped):
    def charge() -> bool:
        raise OutcomeUnknown("the line dropped")

    config.tools |= {"charge": {"base_class": charge}, "ship": {"base_class": pay}}
    ship = {"id": "ship", "if": "steps.charge", "tool": "ship", "args": {"order": "A"}}
    config.workflows["w"] = {"steps": [{"id": "charge", "tool": "charge"}, ship]}
    (item,) = (await runtime.run_workflow("w", run_id="r")).pending
    with pytest.raises(UsageError, match="boolean"):
        await runtime.resume("r", answers={item.id: "it went through"})
    assert (await runtime.resume("r", answers={item.id: answer})).status == "completed"
    assert paid == shipped


@pytest.mark.parametrize("second", ["clerk", "other", "parent"])
async def test_a_refused_repeat_needs_a_person_anywhere_in_the_tree(runtime, model, config, paid, second):
    def pay(order: str) -> str:
        paid.append(order)
        raise OutcomeUnknown("the line dropped")

    config.agents["clerk"] = {"description": "Pays.", "tools": [pay]}
    config.agents["other"] = {"description": "Pays too.", "tools": [{"settle": {"base_class": pay}}]}
    config.agents["a"] = {"tools": [pay], "agents": ["clerk", "other"]}
    again = {
        "clerk": [call("agent_clerk", task="again"), call("pay", order="A")],
        "other": [call("agent_other", task="again"), call("settle", order="A")],
        "parent": [call("pay", order="A")],
    }
    model.script = [call("agent_clerk", task="pay"), call("pay", order="A"), say("unsure"), *again[second]]
    key = (await runtime.run("a", "go", run_id="r")).pending[0].id
    async with Runtime(config) as later:
        result = await later.resume("r", approvals={key: False})
    assert ([item.kind for item in result.pending], paid) == (["approval"], ["A"])


async def test_not_done_is_not_believed_while_the_old_owner_may_be_in_the_tool(runtime, model, config, paid):
    entered, release = [], asyncio.Event()

    async def pay(order: str) -> str:
        entered.append(order)
        await asyncio.shield(release.wait())
        paid.append(order)
        return "paid"

    pay.recover = lambda: NOT_DONE
    config.agents["a"] = {"tools": [pay]}
    model.script = [call("pay", order="A"), say("done")]
    async with Runtime(config) as frozen:
        await frozen.start("a", "go", run_id="r")
        await eventually(lambda: entered)
        result = await runtime.resume("r", take_over=True)
        release.set()
    assert ([item.kind for item in result.pending], entered) == (["in_doubt"], ["A"])
