"""Whatever happened to a run, it replays unchanged, and an edit that would alter that is found."""

import asyncio
import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from sgr_core import Runtime
from sgr_core.runtime.run_request import new_id
from sgr_core.testing import Reply, call, error, say, together
from tests.support import eventually

LOOK, PAY = call("get_order", order_id="A17"), call("refund", order_id="A17", amount=150)
APPROVAL = "shop.refund\n    policy: {approval: required}"
BOSS = "  boss:\n    agents: [support]"
DELEGATE = call("agent_support", task="Refund A17")


async def test_the_clock_the_context_and_the_thread_are_recorded_inputs(shop):
    shop.edit("orders.", "orders for {context.org}.")
    await shop.run(say("Hello."), run_id="first", thread_id="t", context={"org": "Acme"})
    await shop.run(LOOK, say("Done."), thread_id="t", context={"org": "Acme"})
    await shop.run(say("Later."), run_id="last", thread_id="t", context={"org": "Other"})
    await asyncio.sleep(1)  # the clock in the prompt counts seconds
    assert await shop.replay() == []


async def test_a_runs_options_are_recorded_inputs_and_hide_the_yaml(shop):
    await shop.run(LOOK, say("Done."), model=["big", "spare"], temperature=0, top_p=0.5, system="Be kind.")
    assert await shop.replay() == []
    shop.edit("You help", "You assist")
    line = shop.add("    llm: {model: other, temperature: 1, max_tokens: 9}")
    assert await shop.difference() == (1, "setting", line)
    assert "max_tokens" in shop.said


async def test_a_flag_such_as_local_holds_for_the_whole_team(shop):
    shop.add(BOSS)
    config = shop.config()
    config.override("--local", llm={"model": "tiny", "fallbacks": []})
    shop.model.script += [DELEGATE, say("Paid."), say("Done.")]
    async with Runtime(config) as runtime:
        await runtime.run("boss", "Go", run_id="r")
    assert {request["model"] for request in shop.model.requests} == {"tiny"}
    assert await shop.replay() == []


@pytest.mark.parametrize("decision", [None, True, False, "cancel"])
async def test_an_approval_however_it_ended(shop, decision):
    shop.edit("shop.refund", APPROVAL)
    (pending,) = (await shop.run(together(LOOK, PAY))).pending
    if decision == "cancel":
        async with shop.runtime() as runtime:
            await runtime.cancel("r")
    elif decision is not None:
        assert (await shop.resume(say("Done."), approvals={pending.id: decision})).answer == "Done."
    assert await shop.replay() == []
    line = shop.edit("required", "none")
    assert await shop.difference() == (1, "approval", line)
    assert shop.said == "refund no longer needs approval"


async def test_a_clarification_and_its_limit(shop):
    shop.add("      - clarification")
    (pending,) = (await shop.run(call("clarification", questions=["Which?"]))).pending
    assert await shop.replay() == []
    await shop.resume(say("Done."), answers={pending.id: "A17"})
    assert await shop.replay() == []
    line = shop.edit("    prompts:", "    prompts:\n      clarification_response_str: Go on.")
    assert await shop.difference() == (1, "prompt", line)
    line = shop.add("    execution: {max_clarifications: 0}")
    assert await shop.difference() == (1, "limit", line)


async def test_an_outage_is_a_recorded_input(shop):
    assert (await shop.run(error(500), LOOK, error(400))).status == "failed"
    assert await shop.replay() == []
    assert (await shop.resume(PAY, say("Done."))).answer == "Done."
    assert await shop.replay() == []
    line = shop.add("    guard: shop.guard")
    assert await shop.difference() == (2, "denied", line)


async def test_an_overflow_and_the_compaction_after_it(shop):
    shop.edit("* 20", "* 500", "shop.py")
    overflow = error(400, "This model's maximum context length is 100 tokens")
    assert (await shop.run(LOOK, LOOK, overflow, say("Done."))).answer == "Done."
    shop.add("    llm: {timeout: 9}")
    assert await shop.replay() == []


@pytest.mark.parametrize(
    ("limit", "step"),
    [
        ("max_errors: 1", 2),
        ("max_total_tokens: 100", 2),
        ("max_iterations: 1", 1),
        ("max_context_chars: 1", 2),
    ],
)
async def test_a_limit_that_was_hit_and_is_now_lifted(shop, limit, step):
    shop.edit("* 20", "* 500", "shop.py")
    line = shop.add(f"    execution: {{{limit}}}")
    await shop.run(call("nothing") if "errors" in limit else LOOK, say("Done."))
    assert await shop.replay() == []
    shop.edit(limit, limit + "00000")
    assert await shop.difference() == (step, "limit", line)


async def test_a_run_that_ran_out_of_time(shop):
    line = shop.add("    execution: {max_seconds: 0.05}")
    assert "max_seconds" in (await shop.run(Reply(delay=60))).error
    assert await shop.replay() == []
    shop.edit("0.05", "50")
    assert await shop.difference() == (1, "limit", line)


async def test_an_agent_that_gave_up_and_was_resumed(shop):
    await shop.run(call("final_answer", answer="Cannot.", status="failed"))
    assert await shop.replay() == []
    await shop.resume(LOOK, say("Done."))
    assert await shop.replay() == []


@pytest.mark.parametrize("hook", ["guard: shop.halt", "processors: [shop.halt]"])
async def test_a_run_that_was_stopped(shop, hook):
    shop.add("def halt(): raise Stop('never')", "shop.py")
    shop.add(f"    {hook}")
    assert (await shop.run(LOOK)).error == "never"
    assert await shop.replay() == []
    shop.edit(f"    {hook}", "")
    assert (await shop.difference())[:2] in [(1, "denied"), (1, "processor")]


@pytest.mark.parametrize(
    "decisions", [None, {"approvals": False}, {"answers": "It was paid."}, {"approvals": True}]
)
async def test_a_call_in_doubt(shop, decisions):
    hang = 'note("refund")\n    if Path("hang").exists(): __import__("time").sleep(60)'
    shop.edit('note("refund")', hang, "shop.py")
    Path("hang").touch()
    shop.model.script += [PAY]
    async with shop.runtime() as runtime:
        running = asyncio.create_task(runtime.run("support", "Refund", run_id="r"))
        await eventually(Path("effects.txt").exists)
        running.cancel()
    Path("hang").unlink()
    assert await shop.replay() == []
    (pending,) = (await shop.resume()).pending
    if decisions:
        await shop.resume(say("Done."), **{key: {pending.id: value} for key, value in decisions.items()})
    assert await shop.replay() == []
    line = shop.edit("shop.refund", "shop.refund\n    policy: {on_interrupt: retry}")
    assert await shop.difference() == (1, "setting", line)


async def test_a_fork_is_checked_from_where_it_went_its_own_way(shop):
    shop.edit("shop.refund", APPROVAL)
    (pending,) = (await shop.run(PAY)).pending
    await shop.resume(say("Done."), approvals={pending.id: True})
    shop.model.script += [say("Again.")]
    async with shop.runtime() as runtime:
        assert (await runtime.fork("r", new_run_id="fork", model="big")).answer == "Again."
    assert await shop.replay("fork") == []
    line = shop.edit("You help", "You assist")
    assert await shop.difference(run_id="fork") == (2, "prompt", line)


async def test_a_typed_answer(shop):
    shop.add("    output: {type: object, properties: {total: {type: number}}, required: [total]}")
    assert (await shop.run(say({"sum": 1}), say({"total": 1.5}))).output == {"total": 1.5}
    assert await shop.replay() == []


async def test_a_sub_agents_difference_names_its_own_run_and_step(shop):
    shop.edit("shop.refund", APPROVAL)
    shop.add(BOSS)
    (pending,) = (await shop.run(DELEGATE, LOOK, PAY, agent="boss")).pending
    assert await shop.replay() == []
    await shop.resume(say("Paid."), say("Done."), approvals={pending.id: True})
    assert await shop.replay() == []
    line = shop.edit("    prompts:", "    guard: shop.guard\n    prompts:")
    assert await shop.difference() == (2, "denied", shop.line("guard:"))
    assert (shop.found.run_id, shop.found.name) == ("r~1.1", "support")
    line = shop.edit("Answers order", "Solves order")
    assert await shop.difference() == (1, "schema", line)


@pytest.mark.parametrize(
    ("limit", "step", "name"), [("max_total_tokens: 200", 2, "support"), ("max_depth: 0", 1, "boss")]
)
async def test_a_parents_limit_holds_for_its_child(shop, limit, step, name):
    shop.add(BOSS)
    await shop.run(DELEGATE, LOOK, say("Paid."), say("Done."), agent="boss")
    line = shop.add(f"    execution: {{{limit}}}")
    assert await shop.difference() == (step, "limit", line)
    assert shop.found.name == name


async def test_a_sub_agent_that_failed(shop):
    shop.add(BOSS)
    assert (await shop.run(DELEGATE, error(400), say("Sorry."), agent="boss")).answer == "Sorry."
    assert await shop.replay() == []


SERVER = '''
from pathlib import Path
from mcp.server.mcpserver import MCPServer

Path("started").touch()
server = MCPServer("bank")

@server.tool()
def balance(account: str, since: int | None = None) -> str:
    """The balance."""
    return "12"

@server.tool()
def close(account: str) -> str:
    """Close an account."""
    return "closed"

server.run()
'''


async def test_mcp_tools_come_from_the_record_and_no_server_starts(shop):
    Path("bank.py").write_text(SERVER)
    shop.add(f"    mcp: {{mcpServers: {{bank: {{command: '{sys.executable}', args: [bank.py]}}}}}}")
    await shop.run(call("balance", account=[1]), call("balance", account="a"), say("12"))
    assert "12" in shop.model.requests[-1]["messages"][-1]["content"]
    shop.add(Path("agents.yaml").read_text().splitlines()[-1].strip(), "config.yaml")
    step = "{id: a, tool: bank.balance, args: {account: '{{ input }}'}}"
    shop.add(f"workflows: {{flow: {{steps: [{step}]}}}}", "config.yaml")
    async with shop.runtime() as runtime:
        assert (await runtime.run_workflow("flow", "a", run_id="good")).answer == "12"
        assert "wrong arguments" in (await runtime.run_workflow("flow", [1], run_id="bad")).error
    Path("started").unlink()
    assert [await shop.replay(run_id) for run_id in ("r", "good", "bad")] == [[], [], []]
    line = shop.edit("[bank.py]", "[bank.py], policy: {approval: required}")
    assert await shop.difference() == (2, "approval", line)
    shop.edit("      - refund", "      - refund\n      - bank.balance")
    assert (await shop.difference())[:2] == (1, "tool") and shop.said == "close is gone"
    assert not Path("started").exists()


MOVES = [LOOK, PAY, together(LOOK, PAY, PAY), call("refund", order_id="A", amount=5), call("nothing")]
MOVES += [
    Reply(text=""),
    error(400),
    error(500),
    DELEGATE,
    call("clarification", questions=["Which?"]),
    say("Ok."),
]


@settings(max_examples=25, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.sampled_from(MOVES), min_size=2, max_size=9), st.lists(st.booleans(), max_size=5))
async def test_any_run_replays_unchanged(shop, script, decisions):
    if "policy" not in Path("agents.yaml").read_text():
        shop.edit("shop.refund", APPROVAL)
        shop.add("      - clarification\n    agents: [support]\n    guard: shop.guard")
        shop.add(
            "    processors: [shop.redact]\n    execution: {max_errors: 2, max_iterations: 5, max_depth: 1}"
        )
    shop.model.script[:] = script
    async with shop.runtime() as runtime:
        result = await runtime.run("support", "Go", run_id=new_id())
        for yes in decisions:
            item = result.pending[:1]
            approvals = {each.id: yes for each in item if each.kind == "approval"}
            answers = {each.id: "4111" for each in item if each.kind == "clarification"}
            result = await runtime.resume(result.run_id, approvals=approvals, answers=answers)
    assert await shop.replay(result.run_id) == []
