"""Processors, scorers, and what a run leaves in logs."""

import json
import logging
from pathlib import Path

import pytest
from pydantic import BaseModel

from sgr_core import AgentContext, Stop, UsageError
from sgr_core.testing import Reply, call, say
from tests.support import STRATEGIES, stored_bytes

CARD = "4111-1111"
effects = []


def redact(text):
    return text.replace(CARD, "[card]")


def lookup(context: AgentContext) -> dict:
    effects.append(1)
    context.add_source("https://example.org", snippet=CARD)
    return {"card": CARD}


def stop_at(wanted):
    def stop(text, stage):
        if stage == wanted and CARD in text:
            raise Stop("no cards")

    return stop


@pytest.mark.parametrize("strategy", STRATEGIES)
async def test_what_is_redacted_reaches_neither_model_nor_journal_nor_stream(
    runtime, model, config, strategy
):
    config.processors, config.execution.logs_dir = [redact], "logs"
    config.agents["a"] = {"base_class": strategy, "tools": [lookup, "clarification"]}
    thinking = Reply(
        text=json.dumps({"reasoning": f"Is it {CARD}?", "action": {"tool": "lookup", "args": {}}})
    )
    model.script = [thinking, call("clarification", questions=[f"{CARD}?"]), say(f"It is {CARD}.")]
    parts = [{"type": "text", "text": f"mine is {CARD}"}]
    events = [
        event
        async for event in runtime.stream("a", messages=[{"role": "user", "content": parts}], run_id="r")
    ]
    events += [
        event async for event in runtime.stream("a", run_id="r", answers={events[-1].pending[0].id: CARD})
    ]
    assert events[-1].answer == "It is [card]."
    assert CARD not in str(events) + str(model.requests) and CARD.encode() not in stored_bytes()


async def test_shared_processors_go_first(runtime, model, config):
    config.processors = [lambda text, stage: text + " shared" * (stage == "output")]
    config.agents["a"] = {"processors": [lambda text, stage: text + " own" * (stage == "output")]}
    model.script = [say("x")]
    assert (await runtime.run("a", "go")).answer == "x shared own"


@pytest.mark.parametrize(("stage", "requests"), [("input", 0), ("tool_result", 1), ("output", 2)])
async def test_a_processor_stops_a_run_for_good(runtime, model, config, stage, requests):
    effects.clear()
    config.agents["a"] = {"tools": [lookup], "processors": [stop_at(stage), redact]}
    model.script = [call("lookup"), say(CARD)]
    result = await runtime.run("a", CARD, run_id="r")
    assert (result.status, result.error) == ("failed", "no cards") and await runtime.resume("r") == result
    assert (len(model.requests), len(effects)) == (
        requests,
        min(requests, 1),
    ) and CARD.encode() not in stored_bytes()


async def test_a_refused_answer_leaves_the_question_open(runtime, model, config):
    config.agents["a"] = {"tools": ["clarification"], "processors": [stop_at("input")]}
    model.script = [call("clarification", questions=["Which?"])]
    waiting = await runtime.run("a", "go", run_id="r")
    with pytest.raises(UsageError, match="no cards"):
        await runtime.resume("r", answers={waiting.pending[0].id: CARD})
    assert await runtime.result("r") == waiting


async def test_a_processor_that_breaks_lets_nothing_through_and_repeats_no_effect(runtime, model, config):
    def broken(text, stage):
        return int(text) if stage == "tool_result" else None

    effects.clear()
    config.agents["a"] = {"tools": [lookup], "processors": [broken]}
    model.script = [call("lookup"), say("sorry")]
    assert (await runtime.run("a", "go", run_id="r")).error == "the processor broken raised ValueError"
    assert ((await runtime.resume("r")).answer, effects) == (
        "sorry",
        [1],
    ) and CARD.encode() not in stored_bytes()


class Ticket(BaseModel):
    note: str
    priority: int


async def test_typed_output_is_redacted_and_typed_when_read_again(runtime, model, config):
    config.agents["a"] = {"output": Ticket, "processors": [redact]}
    model.script = [say({"note": CARD, "priority": 2})]
    assert (await runtime.run("a", "go", run_id="r")).output == Ticket(note="[card]", priority=2)
    assert (await runtime.result("r")).output == Ticket(note="[card]", priority=2)


async def test_scores_are_stored_and_a_broken_scorer_costs_only_its_own(runtime, model, config):
    scored = []

    async def echoes(answer, question):
        scored.append(answer)
        return question in answer

    def broken(answer):
        raise RuntimeError("oops")

    config.agents["a"] = {"scorers": [echoes, broken]}
    model.script = [say("go on")]
    await runtime.run("a", "go", run_id="r")
    assert (await runtime.resume("r")).scores == {"echoes": 1.0, "broken": None} and scored == ["go on"]


async def test_each_agent_logs_its_steps_and_writes_its_own_run_log(runtime, model, config, caplog):
    config.agents["a"] = {"agents": ["b"], "execution": {"logs_dir": "logs/a"}}
    config.agents["b"] = {"tools": ["calculator"], "execution": {"logs_dir": "logs/b"}}
    model.script = [call("agent_b", task="add"), call("calculator", expression="6*7"), say("42"), say("42")]
    with caplog.at_level(logging.INFO, "sgr_core"):
        await runtime.run("a", "go", run_id="r")
    assert "r~1.1 result: calculator: 42" in caplog.messages
    (own,), (childs,) = (list(Path("logs", name).iterdir()) for name in "ab")
    assert json.loads(own.read_text())["answer"] == "42"
    assert json.loads(childs.read_text())["log"][1]["agent_tool_context"] == {"expression": "6*7"}


async def test_a_log_that_cannot_be_written_costs_only_a_warning(runtime, model, config, caplog):
    Path("logs").write_text("a file")
    config.execution.logs_dir, model.script = "logs", [say("done")]
    assert (await runtime.run("assistant", "go")).answer == "done" and "execution.logs_dir" in caplog.text


async def test_what_stands_beside_an_answer_is_redacted_too(runtime, model, config):
    config.agents["a"] = {"processors": [redact]}
    model.script = [call("final_answer", answer="ok", reasoning=CARD, completed_steps=[CARD])]
    assert (await runtime.run("a", "go")).answer == "ok" and CARD.encode() not in stored_bytes()


async def test_a_bug_in_a_tool_is_located_in_the_log_without_its_message(runtime, model, config, caplog):
    def buggy():
        return {}[CARD]

    config.agents["a"] = {"tools": [buggy], "processors": [redact]}
    model.script = [call("buggy"), say("sorry")]
    await runtime.run("a", "go")
    assert f"buggy raised KeyError at {__file__}:{buggy.__code__.co_firstlineno + 1}" in caplog.text
    assert CARD not in caplog.text
