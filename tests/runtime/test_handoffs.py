"""A handoff gives the conversation to another agent, within the same run."""

import json

import pytest
from pydantic import BaseModel

from sgr_core import ConfigError, Handoff, Runtime, UsageError
from sgr_core.messages import Image
from sgr_core.testing import call, say, together
from tests.support import STRATEGIES, last_message, sgr

TO_BILLING, TO_SUPPORT = call("handoff_billing"), call("handoff_support")
refunds = []


def refund(amount: int) -> str:
    refunds.append(amount)
    return f"refunded {amount}"


def agent(name, **settings):
    return {"base_class": "ToolCallingAgent", "prompts": {"system": f"You are {name}."}, **settings}


@pytest.fixture
def team(config):
    def define(support=(), billing=()):
        refunds.clear()
        config.agents["support"] = agent("support", tools=["clock"], handoffs=["billing"]) | dict(support)
        own = agent("billing", description="Knows invoices.", tools=[refund], handoffs=["support"])
        config.agents["billing"] = own | dict(billing)

    define()
    return define


def speakers(model):
    return [
        request["messages"][0]["content"].split(".")[0].removeprefix("You are ") for request in model.requests
    ]


def offered(request):
    return {tool["function"]["name"] for tool in request["tools"]}


async def test_the_other_agent_answers_with_its_own_prompt_and_tools(runtime, model, team):
    model.script = [call("clock"), TO_BILLING, call("refund", amount=5), say("Refunded.")]
    picture = Image("data:image/png;base64,iVBORw0KGgoAAAANSUhEUg==")
    result = await runtime.run("support", "Refund this", files=[picture])
    assert (result.answer, result.agent, refunds) == ("Refunded.", "billing", [5])
    assert speakers(model) == ["support", "support", "billing", "billing"]
    assert "Knows invoices." in json.dumps(model.requests[0]["tools"])
    assert offered(model.requests[2]) == {"refund", "handoff_support", "final_answer"}
    seen = json.dumps(model.requests[2]["messages"])
    assert "Refund this" in seen and "image/png" in seen and "clock" in seen


@pytest.mark.parametrize("first", STRATEGIES[:4])
@pytest.mark.parametrize("second", STRATEGIES[:4])
async def test_any_strategy_hands_to_any_other(runtime, model, team, first, second):
    team({"base_class": first}, {"base_class": second})
    model.script = [TO_BILLING, call("refund", amount=5), say("Refunded.")]
    assert ((await runtime.run("support", "Refund")).answer, refunds) == ("Refunded.", [5])


async def test_it_keeps_the_thread_until_it_hands_off_again(runtime, model, team):
    model.script = [TO_BILLING, say("one"), say("other"), say("two"), TO_SUPPORT, say("three"), say("four")]
    agents = [
        (await runtime.run("support", "Hello", thread_id="t", resource_id=owner)).agent
        for owner in ("ann", "bob", "ann", "ann", "ann")
    ]
    assert agents == ["billing", None, "billing", None, None]
    assert speakers(model) == ["support", "billing", "support", "billing", "billing", "support", "support"]
    assert "one" in json.dumps(model.requests[3]["messages"])


async def test_a_thread_comes_back_when_the_handoff_is_removed(runtime, model, team):
    model.script = [TO_BILLING, say("one"), say("two")]
    await runtime.run("support", "Hello", thread_id="t")
    team({"handoffs": []})
    assert (await runtime.run("support", "Hello", thread_id="t")).agent is None


@pytest.mark.parametrize("limit", [{"max_iterations": 5}, {"max_total_tokens": 500}])
async def test_the_runs_limits_end_passing_back_and_forth(runtime, model, team, limit):
    team({"execution": limit}, {"execution": {"max_iterations": 100}})
    model.script = [TO_BILLING, TO_SUPPORT] * 20
    result = await runtime.run("support", "Hello")
    assert next(iter(limit)) in result.error and len(model.requests) == 5


async def test_it_runs_under_its_own_permissions_and_resumes_as_itself(runtime, model, config, team):
    team({}, {"permissions": [{"tool": "refund", "then": "ask"}]})
    model.script = [TO_BILLING, call("refund", amount=5), say("Refunded.")]
    (item,) = (await runtime.run("support", "Refund", run_id="r")).pending
    team({}, {"prompts": {"system": "You are changed."}})
    async with Runtime(config) as later:
        assert (await later.resume("r", approvals={item.id: True})).answer == "Refunded."
    assert speakers(model) == ["support", "billing", "billing"] and refunds == [5]


async def test_a_handoff_can_need_an_approval(runtime, model, config, team):
    config.tools["handoff_billing"] = {"policy": {"approval": "required"}}
    model.script = [TO_BILLING, say("I stay.")]
    (item,) = (await runtime.run("support", "Refund", run_id="r")).pending
    assert (await runtime.resume("r", approvals={item.id: False})).agent is None


async def test_calls_beside_it_finish_first_and_only_one_handoff_counts(runtime, model, config, team):
    config.agents["sales"] = agent("sales")
    team({"handoffs": ["billing", "sales"]})
    model.script = [together(TO_BILLING, call("handoff_sales"), call("clock")), say("Done.")]
    assert (await runtime.run("support", "Hello", run_id="r")).agent == "billing"
    outcomes = {e.tool: e.outcome for e in await runtime.events("r") if e.type == "tool_finished"}
    assert (outcomes["handoff_sales"], outcomes["clock"]) == ("refused", "ok")


@pytest.mark.parametrize(("target", "agent_after"), [("billing", "billing"), ("root", None)])
async def test_a_tool_hands_off_only_to_the_listed_agents(runtime, model, team, target, agent_after):
    def route() -> Handoff:
        return Handoff(target)

    team({"tools": [route]})
    model.script = [call("route"), say("Done.")]
    assert (await runtime.run("support", "Hello")).agent == agent_after
    assert target in last_message(model)


class Ticket(BaseModel):
    text: str


async def test_the_caller_keeps_its_output_type_processors_and_model(runtime, model, team):
    team({"output": Ticket, "processors": [lambda text: text.replace("4111", "[card]")]})
    model.script = [TO_BILLING, call("final_answer", answer={"text": "Card 4111"})]
    assert (await runtime.run("support", "Hello", model="other")).output == Ticket(text="Card [card]")
    assert model.requests[-1]["model"] == "other"


async def test_a_sub_agent_can_hand_off_and_resume(runtime, model, config, team):
    team({}, {"permissions": [{"tool": "refund", "then": "ask"}]})
    config.agents["boss"] = agent("boss", agents=["support"])
    model.script = [
        call("agent_support", task="Refund"),
        TO_BILLING,
        call("refund", amount=5),
        say("a"),
        say("b"),
    ]
    (item,) = (await runtime.run("boss", "Hello", run_id="r")).pending
    result = await runtime.resume("r", approvals={item.id: True})
    assert (result.answer, result.agent, refunds) == ("b", None, [5])


@pytest.mark.parametrize(("step", "speaker"), [(0, "support"), (1, "billing"), (2, "billing")])
async def test_a_fork_goes_on_with_the_agent_of_that_step(runtime, model, team, step, speaker):
    model.script = [TO_BILLING, call("refund", amount=5), say("Refunded."), say("Again.")]
    await runtime.run("support", "Refund", run_id="r")
    assert (await runtime.fork("r", step, model="other")).answer == "Again."
    assert (speakers(model)[-1], model.requests[-1]["model"], refunds) == (speaker, "other", [5])
    team({"handoffs": []})
    if step:
        with pytest.raises(UsageError, match="can no longer reach"):
            await runtime.fork("r", step, current_config=True)


async def test_an_unknown_agent_keeps_the_run_from_starting(runtime, team):
    team({"handoffs": ["biling"]})
    with pytest.raises(ConfigError, match="did you mean 'billing'"):
        await runtime.run("support", "Hello")


YAML = """agents:
  support: {handoffs: [billing], memory: {facts: true}}
  billing: {tools: [calculator], prompts: {system: You know invoices.}}
"""


def test_a_replay_follows_the_handoff(project, model):
    project(agents_yaml=YAML)
    model.script = [call("remember", fact="Likes tea."), TO_BILLING, call("calculator", expression="1+1")]
    model.script += [say("2"), say("3"), say("4")]
    for run_id in ("one", "two"):
        done = sgr("run", "support", "Sum", "--thread", "t", "--resource", "ann", "--run-id", run_id)
        assert "handoff to billing" in done.stderr
    assert sgr("runs", "fork", "one").returncode == 0
    assert (same := sgr("replay")).returncode == 0, same.stdout + same.stderr
    project(agents_yaml=YAML.replace("invoices", "refunds"))
    assert (changed := sgr("replay")).returncode == 1 and changed.stdout.count("agents.yaml:3") >= 1
