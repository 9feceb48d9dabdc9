"""Every strategy, on the one loop."""

import asyncio
import json
from itertools import pairwise

import pytest
from pydantic import BaseModel, Field

from sgr_core import ConfigError, ToolCallingAgent
from sgr_core.testing import Reply, call, say, together
from sgr_core.tools import ReasoningTool
from tests.support import EVERY_API, PATIENCE, STRATEGIES, last_message
from tests.wire.frames import assert_valid, define

EVERY = pytest.mark.parametrize("strategy", STRATEGIES)


@EVERY
@EVERY_API
async def test_call_result_other_call_result_answer(runtime, config, model, strategy):
    calls = define(config, strategy)
    model.script += [call("echo", text="Привет"), call("add", a=2, b=3), say("DONE")]
    result = await runtime.run("probe", "Go.")
    assert (result.status, result.answer, calls) == ("completed", "DONE", ["Привет", (2, 3)])
    histories = [request["messages"] for request in model.requests]
    assert len(histories) == (6 if strategy in ("SGRToolCallingAgent", "DialogAgent") else 3)
    assert all(text in json.dumps(histories[-1], ensure_ascii=False) for text in ("echo:Привет", "sum:5"))
    assert all(later[: len(earlier)] == earlier for earlier, later in pairwise(histories)), (
        "caches would miss"
    )
    assert_valid(histories[-1])


@pytest.mark.parametrize(
    ("strategy", "field"),
    [("SGRAgent", {"response_format"}), ("ToolCallingAgent", {"tools"}), ("IronAgent", set())],
)
@EVERY_API
async def test_each_asks_in_its_own_way(runtime, config, model, strategy, field):
    define(config, strategy)
    model.script.append(say("DONE"))
    await runtime.run("probe", "Go.")
    assert model.requests[0].keys() & {"tools", "response_format"} == field


@EVERY
async def test_a_tool_that_raises_is_reported_a_bounded_number_of_times(runtime, config, model, strategy):
    calls = define(config, strategy, execution={"max_errors": 2})
    model.script.append(lambda _: call("echo", text="boom"))
    result = await runtime.run("probe", "Go.")
    assert calls == ["boom"] * 2 and "it exploded" in json.dumps(model.requests[-1])
    assert "execution.max_errors" in result.error and "it exploded" in result.error


@EVERY
@pytest.mark.parametrize("obeys", [True, False])
@EVERY_API
async def test_the_last_step_asks_for_the_answer(runtime, config, model, strategy, obeys):
    calls = define(config, strategy, execution={"max_iterations": 2})
    model.script += [call("ping"), say("DONE") if obeys else call("echo", text="x")]
    result = await runtime.run("probe", "Go.")
    assert calls == ["ping"] and "last step" in last_message(model)
    assert "echo" not in json.dumps({**model.requests[-1], "messages": None})
    assert result.answer == "DONE" if obeys else "execution.max_iterations (2 steps)" in result.error


@EVERY_API
async def test_parallel_calls_run_at_once(runtime, config, model):
    both = asyncio.Barrier(2)

    async def meet(name: str):
        await asyncio.wait_for(both.wait(), PATIENCE)
        return name

    config.agents["a"] = {"base_class": "ToolCallingAgent", "tools": [meet]}
    model.script += [together(call("meet", name="ann"), call("meet", name="bob")), say("DONE")]
    assert (await runtime.run("a", "Go.")).answer == "DONE"
    assert [message["content"] for message in model.requests[-1]["messages"][-2:]] == ["ann", "bob"]


async def test_giving_up_is_a_failure(runtime, config, model):
    define(config)
    model.script.append(call("final_answer", answer="No data.", status="failed"))
    result = await runtime.run("probe", "Go.")
    assert (result.status, result.answer) == ("failed", None) and "No data." in result.error


async def test_reasoning_over_its_limit_costs_nothing(runtime, config, model):
    class Brief(ReasoningTool, register=False):
        current_situation: str = Field(max_length=5)
        remaining_steps: list[str] = Field(max_length=1)

    config.agents["a"] = {"base_class": "ToolCallingAgent", "tools": [{"name": "brief", "base_class": Brief}]}
    model.script += [
        call("brief", current_situation="long " * 99, remaining_steps=["a", "b"]),
        call("final_answer", answer="DONE", reasoning="long " * 999, completed_steps=["a"] * 99),
    ]
    assert (await runtime.run("a", "Go.")).answer == "DONE" and last_message(model) == "Noted."


@EVERY_API
async def test_a_dialog_hands_over_the_turn(runtime, config, model):
    define(config, "DialogAgent")
    model.script += [call("answer", intermediate_result="Hello. Tea?"), say("DONE")]
    result = await runtime.run("probe", "Hi.")
    assert result.pending[0].question == "Hello. Tea?"
    assert (await runtime.resume(result.run_id, answers={result.pending[0].id: "Coffee."})).answer == "DONE"
    assert "Coffee." in json.dumps(model.requests[-1])


async def test_a_clarification_over_the_limit_is_refused_and_the_tools_stay(runtime, config, model):
    config.agents["a"] = {"tools": ["clarification"], "execution": {"max_clarifications": 0}}
    model.script += [call("clarification", questions=["Which?"]), say("DONE")]
    assert (await runtime.run("a", "Go.")).answer == "DONE" and "max_clarifications (0)" in last_message(
        model
    )
    assert model.requests[0]["response_format"] == model.requests[1]["response_format"]


@pytest.mark.parametrize("strategy", ["SGRAgent", "ToolCallingAgent"])
@EVERY_API
async def test_the_answer_arrives_in_pieces(runtime, config, model, strategy):
    define(config, strategy)
    answer = 'A "long" answer,\nwith é and 😀. ' * 3
    model.script.append(Reply(say(answer).calls, pace=0.005, delay=0.05))
    pieces = [
        e.text async for e in runtime.stream("probe", "Go.") if e.type == "delta" and e.kind == "answer"
    ]
    assert "".join(pieces) == answer


@EVERY_API
async def test_a_strategy_of_ones_own(runtime, config, model):
    class Forgetful(ToolCallingAgent, register=False):
        async def sees(self, run):
            messages, tools = await super().sees(run)
            return messages[:2] + messages[2:][-2:], tools

    define(config, Forgetful)
    model.script += [call("echo", text="x"), call("ping"), say("DONE")]
    assert (await runtime.run("probe", "Go.")).answer == "DONE"
    assert "echo:x" not in json.dumps(model.requests[-1]) and last_message(model) == "pong"


class Ticket(BaseModel):
    title: str = Field(max_length=10)
    hours: dict[str, int] = {}
    owner: str | None = None


@EVERY
@EVERY_API
async def test_output_is_validated_and_typed(runtime, config, model, strategy):
    define(config, strategy, output=Ticket)
    good = {"title": "Fix", "hours": [{"key": "ann", "value": 2}], "owner": None}
    model.script += [say("Prose."), say({"title": "Far too long a title"}), say(good)]
    result = await runtime.run("probe", "Go.")
    assert result.output == Ticket(title="Fix", hours={"ann": 2}) == Ticket.model_validate_json(result.answer)
    assert "at most 10 characters" in json.dumps(model.requests[-1])
    assert "hours" in json.dumps(model.requests[:2])


@pytest.mark.parametrize("strategy", ["ToolCallingAgent", "IronAgent"])
@pytest.mark.parametrize("text", ['{"title": "Fix"}', '```json\n{"title": "Fix"}\n```'])
async def test_output_as_plain_text(runtime, config, model, strategy, text):
    define(config, strategy, output=Ticket)
    model.script.append(Reply(text=text))
    assert (await runtime.run("probe", "Go.")).output == Ticket(title="Fix")


@pytest.mark.parametrize(
    ("schema", "bad", "good"),
    [
        ({"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]}, {}, {"n": 1}),
        ({"type": "array", "items": {"$ref": "#/$defs/n"}, "$defs": {"n": {"enum": [1, 2]}}}, [3], [1]),
        ({"enum": ["yes", "no"]}, "maybe", "no"),
        ({"type": "boolean"}, 3, False),
    ],
)
@EVERY_API
async def test_output_by_a_schema(runtime, config, model, schema, bad, good):
    define(config, "SGRAgent", output=schema)
    model.script += [say(bad), say(good)]
    assert (await runtime.run("probe", "Go.")).output == good and not model.script


async def test_an_output_that_never_fits_fails(runtime, config, model):
    define(config, output=Ticket)
    model.script.append(lambda _: Reply(text="Prose."))
    result = await runtime.run("probe", "Go.")
    assert (result.status, result.output) == ("failed", None)


async def test_a_faulty_output_schema_is_a_mistake_in_the_config(runtime, config):
    define(config, output={"type": "objekt"})
    with pytest.raises(ConfigError, match="objekt"):
        await runtime.run("probe", "Go.")
