"""The teaching API."""

import asyncio
import json
import logging

import pytest

from sgr_core import GlobalConfig, SgrError, UsageError
from sgr_core.agent_loop import (
    Tool,
    agent_loop,
    call_llm,
    execute_tool,
    get_current_time,
    multiply,
    parse_tool_call,
)
from sgr_core.testing import Reply, call, error

ARGS = {"a": 3, "b": 4}
CALL = json.dumps({"tool": "multiply", "args": ARGS})
NATIVE = {"name": "multiply", "arguments": json.dumps(ARGS)}
divide = Tool("divide", "Divide.", multiply.parameters, lambda a, b: a / b)
hang = Tool("hang", "Never end.", {}, lambda: asyncio.sleep(600), timeout=0.05)
TOOLS = [get_current_time, multiply, divide, hang]


def stub(*replies):
    def llm(messages):
        llm.seen.append(messages)
        return replies[min(len(llm.seen), len(replies)) - 1]

    llm.seen = []
    return llm


@pytest.mark.parametrize(
    "message",
    [
        {"role": "assistant", "content": None, "tool_calls": [{"id": "1", "function": NATIVE}]},
        {"function_call": NATIVE},
        {"content": CALL},
        {"choices": [{"message": {"content": CALL}}]},
        f"Посчитаю:\n```json\n{CALL}\n```",
        json.loads(CALL),
    ],
)
def test_a_call_is_read_from_any_of_its_places(message):
    assert parse_tool_call(message) == ("multiply", ARGS)


@pytest.mark.parametrize("message", ["Будет 12.", {"content": None}, 'The set {1, 2}, or {"a": 1}.'])
def test_an_answer_is_no_call(message):
    assert parse_tool_call(message) is None


@pytest.mark.parametrize(
    "message", [CALL[:-3], "{tool: multiply}", {"function_call": NATIVE | {"arguments": "{"}}]
)
def test_invalid_json_raises(message):
    with pytest.raises(ValueError, match=r"\w"):
        parse_tool_call(message)


@pytest.mark.parametrize(
    ("name", "arguments", "result"),
    [
        ("multiply", ARGS, "12"),
        ("multiply", {"a": "3", "b": 4}, "Error: wrong arguments: a: '3' is not of type 'number'"),
        ("multiply", {"a": 3}, "Error: wrong arguments: 'b' is a required property"),
        ("multiplay", ARGS, "Error: there is no tool 'multiplay'; did you mean 'multiply'?"),
        ("divide", {"a": 1, "b": 0}, "Error: ZeroDivisionError"),
        ("hang", {}, "Error: hang timed out"),
    ],
)
def test_execute_tool_always_gives_text(name, arguments, result):
    assert execute_tool(name, arguments, TOOLS).startswith(result)


def test_three_steps_add_up_in_the_history_and_the_log(caplog, folder):
    llm = stub({"tool": "get_current_time", "args": {}}, {"function_call": NATIVE}, "Будет 12.")
    with caplog.at_level(logging.INFO):
        assert agent_loop("Сколько будет 3 умножить на 4?", TOOLS, "Be {today}.", llm=llm) == "Будет 12."
    first, second, last = llm.seen
    assert [m["role"] for m in last] == ["system", "user", "assistant", "tool", "assistant", "tool"]
    assert (last[:2], last[:4], last[-1]["content"]) == (first, second, "12")
    assert last[-1]["tool_call_id"] == last[-2]["tool_calls"][0]["id"]
    assert first[0]["content"].startswith("Be {today}.") and '{"tool": "<name>"' in first[0]["content"]
    assert "get_current_time" in caplog.text and "multiply" in caplog.text
    assert not list(folder.iterdir())


@pytest.mark.parametrize(
    ("reply", "told"),
    [
        (CALL[:-3], "not valid"),
        ({"tool": "fly", "args": {}}, "there is no tool 'fly'"),
        ({"tool": "divide", "args": {"a": 1, "b": 0}}, "division by zero"),
        ({"tool": "hang", "args": {}}, "timed out"),
    ],
)
def test_a_mistake_goes_back_to_the_model(reply, told):
    llm = stub(reply, "Sorry.")
    assert agent_loop("Go.", TOOLS, llm=llm) == "Sorry." and told in llm.seen[-1][-1]["content"]


@pytest.mark.parametrize("reply", [CALL, CALL[:-3]])
@pytest.mark.parametrize("max_steps", [1, 7])
def test_the_limit_gives_a_message(reply, max_steps):
    llm = stub(reply)
    assert "max_steps" in agent_loop("Go.", TOOLS, max_steps=max_steps, llm=llm)
    assert len(llm.seen) == max_steps


def test_misuse_is_explained():
    with pytest.raises(UsageError, match="max_steps"):
        agent_loop("Go.", max_steps=0)
    with pytest.raises(SgrError, match="a message or text, not NoneType"):
        agent_loop("Go.", llm=stub(None))
    with pytest.raises(SgrError, match="OPENAI_API_KEY"):
        agent_loop("Go.")


async def test_the_configured_model_is_asked_even_inside_an_event_loop(model):
    GlobalConfig().llm = model.llm
    model.script += [error(503), call("multiply", **ARGS), Reply(text="12"), call("multiply", **ARGS)]
    assert agent_loop("3 times 4?") == "12"
    assert [tool["function"]["name"] for tool in model.requests[0]["tools"]] == [
        "get_current_time",
        "multiply",
    ]
    assert parse_tool_call(call_llm([{"role": "user", "content": "Again."}], [multiply])) == (
        "multiply",
        ARGS,
    )
