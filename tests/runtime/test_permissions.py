"""An agent's `permissions`: the first rule that matches a call decides."""

import pytest

from sgr_core import ConfigError
from sgr_core.testing import call, say, together
from tests.support import last_message, sgr

effects = []


def refund(amount: int, currency: str = "EUR") -> str:
    effects.append(amount)
    return "refunded"


def browse() -> str:
    return "a page"


def wipe() -> str:
    effects.append("wipe")
    return "wiped"


browse.read_only = True
wipe.needs_approval = True


@pytest.fixture
def outcome(runtime, model, config):
    """Runs an agent that has the rules and makes the calls, and says what became of the last call."""

    async def run(rules, *calls, context=None, **agent):
        effects.clear()
        defaults = {"base_class": "ToolCallingAgent", "tools": [refund, browse, wipe], "permissions": rules}
        config.agents["a"] = defaults | agent
        model.script = [*calls, say("done")]
        result = await runtime.run("a", "go", context=context)
        if result.status == "waiting":
            assert not effects
            return "asked"
        return "denied" if "denied" in last_message(model) and not effects else "made"

    return run


LADDER = [
    {"tool": "refund", "if": "args.amount > 1000", "then": "deny"},
    {"tool": "ref*", "if": "args.amount > 100 or args.currency != 'EUR'", "then": "ask"},
]


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ({"amount": 5}, "made"),
        ({"amount": 500}, "asked"),
        ({"amount": "500"}, "asked"),
        ({"amount": 5, "currency": "BTC"}, "asked"),
        ({"amount": 5000}, "denied"),
        ({"amount": 5, "currency": "{{ 1 / 0 }}"}, "asked"),
    ],
)
async def test_the_first_rule_that_matches_the_validated_arguments_decides(outcome, arguments, expected):
    assert await outcome(LADDER, call("refund", **arguments)) == expected


@pytest.mark.parametrize(
    ("context", "expected"),
    [({"limit": 10}, "made"), ({"limit": 1}, "denied"), ({"limit": "x"}, "asked"), ({}, "asked")],
)
async def test_a_rule_reads_the_context_and_asks_if_it_cannot_be_evaluated(outcome, context, expected):
    rules = [{"tool": "refund", "if": "args.amount > context.limit", "then": "deny"}]
    assert await outcome(rules, call("refund", amount=5), context=context) == expected


AFTER_THE_WEB = [{"tool": "*", "if": "'browse' in called and not read_only", "then": "ask"}]


async def test_a_rule_can_depend_on_what_was_called(outcome):
    assert await outcome(AFTER_THE_WEB, call("refund", amount=5)) == "made"
    assert await outcome(AFTER_THE_WEB, call("browse"), call("browse")) == "made"
    assert await outcome(AFTER_THE_WEB, call("browse"), call("refund", amount=5)) == "asked"


async def test_what_a_sub_agent_called_counts(outcome, config):
    config.agents["reader"] = {"description": "Reads.", "tools": [browse]}
    calls = call("agent_reader", task="read"), call("browse"), say("read"), call("refund", amount=5)
    assert await outcome(AFTER_THE_WEB, *calls, agents=["reader"]) == "asked"


async def test_a_rule_covers_the_call_of_a_sub_agent(outcome, config):
    config.agents["clerk"] = {"description": "Refunds.", "tools": [refund]}
    calls = call("browse"), call("agent_clerk", task="refund")
    assert await outcome(AFTER_THE_WEB, *calls, agents=["clerk"]) == "asked"


async def test_a_call_counts_once_it_has_started(outcome):
    assert await outcome(AFTER_THE_WEB, together(call("browse"), call("refund", amount=5))) == "asked"


async def test_allow_lifts_only_a_tools_default_approval(outcome):
    allow = [{"tool": "*", "then": "allow"}]
    assert await outcome([], call("wipe")) == "asked"
    assert await outcome(allow, call("wipe")) == "made"
    assert await outcome(allow, call("wipe"), guard=lambda: "ask") == "asked"
    assert await outcome(allow, call("wipe"), guard=lambda: "deny") == "denied"
    written = [{"name": wipe, "policy": {"approval": "required"}}]
    assert await outcome(allow, call("wipe"), tools=written) == "asked"


async def test_denying_everything_still_lets_the_agent_answer(outcome):
    assert await outcome([{"tool": "*", "then": "deny"}], call("browse")) == "denied"


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ("{tool: calculater, then: deny}", "matches no tool; did you mean 'calculator'"),
        ("{tool: calculator, then: never}", "'allow', 'ask' or 'deny'"),
        ("{tool: calculator, if: 'args.expresion', then: deny}", "did you mean 'expression'"),
        ("{tool: calculator, if: 'arguments.x', then: deny}", "arguments"),
        ("{tool: calculator, if: 'args.expression ==', then: deny}", ""),
        ("{tool: calculator, if: \"'web_serch' in called\", then: ask}", "is no tool of this agent"),
        ("{tool: calculator, when: 'true', then: deny}", "when"),
    ],
)
def test_check_names_the_line_of_a_faulty_rule(project, rule, message):
    project(agents_yaml=f"agents:\n  a:\n    tools: [calculator]\n    permissions:\n      - {rule}\n")
    done = sgr("check")
    assert done.returncode and "agents.yaml:5" in done.stdout + done.stderr
    assert message in done.stdout + done.stderr


async def test_a_faulty_rule_keeps_a_run_from_starting(outcome, model):
    with pytest.raises(ConfigError, match="matches no tool"):
        await outcome([{"tool": "refnud", "then": "deny"}])
    assert not model.requests


async def test_a_policy_for_no_tool_keeps_a_run_from_starting(outcome, config):
    config.tools["refnud"] = {"policy": {"approval": "required"}}
    with pytest.raises(ConfigError, match="did you mean 'refund'"):
        await outcome([])
