"""Running and scoring cases."""

import asyncio
import threading
from pathlib import Path
from xml.etree import ElementTree

import pytest

from sgr_core import ConfigError, UsageError
from sgr_core.evals import evaluate
from sgr_core.evals.replay import stored
from sgr_core.testing import Reply, call, error, say
from tests.support import PATIENCE, eventually

LOOK = call("get_order", order_id="17")


async def scored(shop, cases, *script, **options):
    Path("cases.yaml").write_text(cases, "utf-8")
    shop.model.script += script
    async with shop.runtime() as runtime:
        return await evaluate(runtime, "cases.yaml", **{"concurrency": 1} | options)


def trials(report):
    return [trial for target in report.targets for trial in target.trials]


def echo(request):
    return say(request["messages"][-1]["content"])


@pytest.mark.parametrize(
    ("check", "why"),
    [
        ("exact: Café 4.10 is shipped", ""),
        ("exact: café 4.10 is shipped", 'exact: the answer is not "café 4.10 is shipped"'),
        ("expected: shipped", 'exact: the answer is not "shipped"'),
        ("expected: It left., contains: [SHIPPED, 4.10, café]", ""),
        ("contains: [shipped, lost]", 'contains: the answer lacks "lost"'),
        ("not_contains: lost", ""),
        ("not_contains: Shipped", 'not_contains: the answer has "Shipped"'),
        (r"regex: '\d\.\d+ is'", ""),
        ("regex: [^shipped]", 'regex: the answer does not match "^shipped"'),
        ("tools: get_order, not_tools: refund", ""),
        ("tools: [{get_order: {order_id: 17}}]", ""),
        (
            "tools: [{get_order: {order_id: 18}}]",
            'tools: there was no call of {"get_order": {"order_id": 18}}',
        ),
        ("not_tools: [get_order]", 'not_tools: there was a call of "get_order"'),
    ],
)
async def test_the_built_in_checks(shop, check, why):
    report = await scored(shop, f"- {{input: Where, {check}}}", LOOK, say("Cafe\u0301 4.10 is shipped\n"))
    (trial,) = trials(report)
    assert (trial.why, trial.passed, report.passed) == (why, not why, not why)


async def test_a_typed_answer_is_compared_as_data(shop):
    shop.add("    output: {type: object}")
    cases = "- {input: a, exact: {x: 1, y: [2]}}\n- {input: b, exact: {x: 2}}"
    report = await scored(shop, cases, lambda _: say({"y": [2], "x": 1}))
    assert [trial.passed for trial in trials(report)] == [True, False]


async def test_a_sub_agents_calls_count_and_a_denied_call_does_not(shop):
    shop.add("    guard: shop.guard\n  boss: {agents: [support]}")
    script = (
        call("agent_support", task="Go"),
        LOOK,
        call("refund", order_id="A", amount=999),
        say("a"),
        say("b"),
    )
    (trial,) = trials(await scored(shop, "- {input: Go, not_tools: refund}", *script, agents=["boss"]))
    assert trial.passed and trial.tools == ["agent_support", "get_order"] and trial.usage.model_calls == 5


@pytest.mark.parametrize(
    ("code", "score", "why"),
    [
        ("own(answer, expected, metadata): return answer == expected + metadata['end']", 1, ""),
        (
            "own(question, context, calls): return 0.7 * (question == context['q'] and len(calls) == 1)",
            0.7,
            "",
        ),
        ("own(output, reference): return output == reference + '.'", 1, ""),
        ("own(text): return 0.2", 0.2, "own: it gave 0.2"),
        ("own(answer): return False, 'too short'", 0, "own: too short"),
        ("own(answer): return 1 / 0", 0, "own: ZeroDivisionError: division by zero"),
        ("own(answer): return 'no'", 0, "own: it should return True, False or a number, not 'no'"),
    ],
)
async def test_a_users_own_scorer(shop, code, score, why):
    shop.add(f"def {code}", "shop.py")
    case = "- {input: Hi, expected: Yes, context: {q: Hi}, metadata: {end: .}, scorers: shop.own}"
    (trial,) = trials(await scored(shop, case, say("Yes.")))
    assert ([check.score for check in trial.checks], trial.why) == ([score], why)


async def test_a_model_as_judge(shop):
    cases = "judge_llm: {model: wise}\ndefaults: {judge: It is polite., expected: Sorry.}\n"
    cases += "cases: [{input: a}, {input: b}, {input: c}]"
    verdicts = [
        say({"reason": "Kind.", "passed": True}),
        say({"reason": "Rude.", "passed": False}),
        error(400),
    ]
    report = await scored(shop, cases, *(step for verdict in verdicts for step in (say("Hm."), verdict)))
    assert [trial.why[:23] for trial in trials(report)] == ["", "judge: Rude.", "judge: the judge failed"]
    asked = shop.model.requests[1]
    assert (asked["model"], asked["temperature"]) == ("wise", 0)
    assert all(text in asked["messages"][-1]["content"] for text in ("Hm.", "It is polite.", "Sorry."))
    assert (report.targets[0].usage.total_tokens, report.targets[0].judge_usage.total_tokens) == (360, 240)
    async with shop.runtime() as runtime:
        assert [each.state.started.name for each in await stored(runtime, limit=3)] == ["support"] * 3


async def test_a_case_answers_for_the_person(shop):
    shop.edit("shop.refund", "shop.refund\n    policy: {approval: required}")
    shop.add("      - clarification")
    ask, pay = call("clarification", questions=["Which?"]), call("refund", order_id="A", amount=1)
    cases = """
    - {input: a, approve: yes, answers: [A17, B52], tools: refund}
    - {input: b, approve: no, not_tools: refund}
    - {input: c}
    - {input: d}
    """
    report = await scored(shop, cases, ask, ask, pay, say("Paid."), pay, say("No."), pay, ask)
    assert [trial.why.partition("; ")[2] for trial in trials(report)[2:]] == [
        "give the case `approve`",
        "give the case `answers`",
    ]
    assert [trial.passed for trial in trials(report)] == [True, True, False, False]
    assert "B52" in shop.model.requests[2]["messages"][-1]["content"]


async def test_agents_and_models_side_by_side_with_repeats_and_a_threshold(shop):
    shop.add("    llm: {prices: {big: {input: 10, output: 50}}}\n  other: {}")
    cases = "agents: [support, other]\nmodels: [big, small]\nrepeats: 3\nthreshold: 0.5\ncases:\n"
    cases += "- {input: a, contains: big}\n- {input: b, regex: big|small}"
    report = await scored(shop, cases, lambda request: say(request["model"]), concurrency=5)
    assert [(t.label, t.passed, t.total, t.usage.total_tokens) for t in report.targets] == [
        ("support on big", 6, 6, 720),
        ("support on small", 3, 6, 720),
        ("other on big", 6, 6, 720),
        ("other on small", 3, 6, 720),
    ]
    assert report.passed and report.targets[0].usage.cost == pytest.approx(0.012)
    assert [(trial.case, trial.repeat) for trial in report.targets[0].trials][2:4] == [("1", 3), ("2", 1)]
    assert not (await scored(shop, cases, agents=["other"], repeats=1, threshold=0.51)).passed


async def test_a_workflow_and_chat_messages(shop):
    shop.add("workflows:\n  flow: {steps: [{id: a, agent: support, prompt: '{{ input.order }}'}]}")
    assert (await scored(shop, "workflow: flow\ncases: [{input: {order: A17}, exact: A17}]", echo)).passed
    chat = "- {messages: [{role: user, content: a}, {role: assistant, content: b}, {role: user, content: c}], exact: c}"
    assert (await scored(shop, chat)).passed


async def test_it_runs_as_many_at_once_as_it_is_told(shop):
    together, active, peaks = threading.Barrier(3, timeout=PATIENCE), [], []

    def answer(request):
        active.append(1)
        peaks.append(len(active))
        together.wait()
        active.pop()
        return say("Yes.")

    assert (await scored(shop, "- input: Hi", answer, repeats=9, concurrency=3)).passed
    assert max(peaks) == 3


async def test_a_resume_keeps_what_is_done_and_tries_outages_again(shop):
    cases = "".join(f"- {{input: {word}, exact: {word}}}\n" for word in "abcde")
    gives_up = call("final_answer", answer="No.", status="failed")
    running = asyncio.create_task(
        scored(shop, cases, say("a"), gives_up, error(400), LOOK, Reply(delay=PATIENCE))
    )
    await eventually(lambda: len(shop.model.requests) == 5)
    running.cancel()
    await asyncio.wait([running])
    report = await scored(shop, cases, say("c"), say("d"), say("e"), resume=True)
    assert [trial.passed for trial in trials(report)] == [True, False, True, True, True]
    assert len(shop.model.requests) == 8 and Path("effects.txt").read_text() == "get_order\n"


async def test_a_resume_scores_anew_but_keeps_no_run_of_other_yaml_or_input(shop):
    await scored(shop, "- {input: a, exact: b}", echo)
    assert (await scored(shop, "- {input: a, exact: a}", resume=True)).passed and len(
        shop.model.requests
    ) == 1
    assert (await scored(shop, "- {input: b, exact: b}", resume=True)).passed and len(
        shop.model.requests
    ) == 2
    shop.edit("You help", "You assist")
    await scored(shop, "- {input: b, exact: b}", resume=True)
    await scored(shop, "- {input: b, exact: b}")
    assert len(shop.model.requests) == 4


async def test_a_case_that_cannot_start_costs_only_itself(shop):
    bad, good = trials(await scored(shop, "- input: [{role: usr, content: a}]\n- input: b", echo))
    assert (bad.passed, good.passed) == (False, True) and "message 0 should have a role" in bad.error


@pytest.mark.parametrize(
    ("cases", "options", "words"),
    [
        ("- input: a", {}, "name an agent"),
        ("- input: a", {"agents": ["support", "suport"]}, "did you mean 'support'"),
        ("- input: a", {"agents": ["support", "keyless"]}, "no key"),
        ("- input: a", {"agents": ["support"], "threshold": 90}, "threshold should be less"),
        (
            "- input: a\n- {input: b, scorers: [shop.nothing]}",
            {"agents": ["support"]},
            "cases.yaml:2: .* has no 'nothing'",
        ),
        ("- {input: a, not_tools: refnud}", {"agents": ["support"]}, "cases.yaml:1: .*did you mean 'refund'"),
        ("- input: a", {"workflows": ["flow"], "models": ["big"]}, "no model of its own"),
    ],
)
async def test_a_mistake_stops_the_eval_before_it_costs_anything(shop, cases, options, words):
    Path("config.yaml").write_text("")
    shop.add(f"    llm: {shop.model.llm}\n  keyless: {{}}")
    with pytest.raises((ConfigError, UsageError), match=words):
        await scored(shop, cases, **options)
    assert not shop.model.requests


async def test_junit_is_well_formed_whatever_the_model_said(shop):
    cases = "- {id: good, input: a}\n- {id: '<bad>', input: b, exact: b}\n- {id: broken, input: c}"
    report = await scored(shop, cases, say("a"), say("\x1b[0m\x00]]><x>"), error(400))
    (suite,) = ElementTree.fromstring(report.junit().encode())
    assert [suite.get(key) for key in ("name", "tests", "failures", "errors")] == ["support", "3", "1", "1"]
    assert [(test.get("name"), [e.tag for e in test]) for test in suite] == [
        ("good", []),
        ("<bad>", ["failure"]),
        ("broken", ["error"]),
    ]
    assert "cases.yaml:2" in suite[1][0].text and "]]><x>" in suite[1][0].text
