"""A workflow is replayed step by step, by id."""

from pathlib import Path

import pytest

from sgr_core.testing import call, error, say

FLOW = """\
workflows:
  flow:
    steps:
      - {id: order, tool: get_order, args: {order_id: "{{ input }}"}}
      - {id: sums, foreach: [1, 2], tool: calculator, args: {expression: "{{ item }} * 2"}}
      - {id: draft, agent: support, prompt: "It is {{ steps.order.status }}"}
      - {id: ok, approval: "Send {{ steps.draft }}?"}
      - id: both
        parallel:
          - {id: pay, if: "steps.order.status == 'shipped'", tool: refund, args: {order_id: A, amount: 5}}
          - {id: again, tool: get_order, args: {order_id: B}}
    output: "{{ steps.draft }}"\
"""
FUNCTION = """
async def flow(flow, given):
    await flow.step("log", note, "logged")
    order = await flow.tool("order", "get_order", order_id=given)
    return await flow.agent("draft", "support", order["status"])
"""


@pytest.fixture
async def ran(shop):
    shop.add(FLOW)
    (pending,) = (await shop.workflow(call("get_order", order_id="A17"), say("Sorry."))).pending
    assert await shop.replay() == []
    assert (await shop.resume(approvals={pending.id: True})).answer == "Sorry."
    return shop


async def test_it_is_unchanged_by_an_edit_that_renders_the_same(ran):
    ran.edit("{{ steps.order.status }}", "{{ steps.order.status | lower }}")
    assert await ran.replay() == []


@pytest.mark.parametrize(
    ("old", "new", "step", "kind", "words"),
    [
        ("It is {{", "It was {{", "draft", "step", 'now "It was shipped"'),
        ("[1, 2]", "[1, 2, 3]", "sums.2", "step", "did not run and now does"),
        ("[1, 2]", "[1]", "sums.1", "step", "no longer does"),
        ("== 'shipped'", "== 'lost'", "pay", "step", "no longer does"),
        ("again, tool: get_order", "again, tool: refund", "again", "step", "refund"),
        ("Send {{", "Post {{", "ok", "step", "Post Sorry.?"),
        ('output: "', 'output: "Said: ', None, "step", "Said: Sorry."),
        (
            "      - id: both",
            "      - {id: sure, approval: 'Sure?'}\n      - id: both",
            "sure",
            "approval",
            "Sure?",
        ),
        (
            "shop.refund",
            "shop.refund\n    policy: {approval: required}",
            "pay",
            "approval",
            "refund now needs",
        ),
        ("You help", "You assist", 1, "prompt", "You assist"),
    ],
)
async def test_an_edit_is_found_at_its_step(ran, old, new, step, kind, words):
    line = ran.edit(old, new)
    found = (await ran.replay())[0]
    assert (found.step, found.kind, found.where) == (
        step,
        kind,
        ran.line("id: sure") if step == "sure" else line,
    )
    assert words in found.message


async def test_steps_in_another_order(ran):
    order, sums = FLOW.splitlines()[3:5]
    ran.edit(f"{order}\n{sums}", f"{sums}\n{order}")
    assert await ran.difference() == ("sums", "step", ran.line("id: sums"))


async def test_a_step_that_failed_and_was_tried_again_and_one_that_was_denied(shop):
    shop.add(FLOW)
    assert (await shop.workflow(error(400))).status == "failed"
    assert await shop.replay() == []
    (pending,) = (await shop.resume(say("Sorry."))).pending
    assert await shop.replay() == []
    assert "denied" in (await shop.resume(approvals={pending.id: False})).error
    assert await shop.replay() == []


async def test_a_functions_steps_are_not_called_and_its_code_is_named(shop):
    shop.add(FUNCTION, "shop.py")
    shop.add("workflows:\n  flow: {function: shop.flow}")
    assert (await shop.workflow(say("Sorry."))).answer == "Sorry."
    assert Path("effects.txt").read_text() == "logged\nget_order\n"
    assert await shop.replay() == []
    line = shop.edit("shop.get_order", "shop.get_order\n    policy: {approval: required}")
    assert await shop.difference() == ("order", "approval", line)
    shop.edit('"log", note', '"log-2", note', "shop.py")
    assert await shop.difference() == ("log-2", "step", shop.line("async def flow", "shop.py"))
