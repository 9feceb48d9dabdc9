"""What `execution.small_model` adds to a result that has several rows."""

import pytest

from sgr_core import AgentDefinition
from sgr_core.testing import call, say

BOATS = [
    {"name": name, "dock": "East", "feet": feet} for name, feet in [("Ada", 30), ("Bo", 41), ("Cyd", 25)]
]


@pytest.fixture
def after(runtime, config, model):
    """Return what the model is told after a tool's result."""

    async def run(question, result, tool="list_boats", model_name="SmolLM3", more_tools=()):
        def function():
            return result

        function.__name__ = tool
        config.agents["a"] = AgentDefinition(
            "a", tools=[function, *more_tools], llm={"model": model_name}, execution={"small_model": True}
        )
        model.script += [call(tool), say("So."), say("So.")]
        await runtime.run("a", question)
        return model.requests[1]["messages"][-1]["content"]

    return run


@pytest.mark.parametrize("result", [BOATS, {"count": 3, "boats": BOATS}])
@pytest.mark.parametrize(
    "question", ["Which is longer, Ada or Cyd?", "Ada or Cyd, which is longer?", "Что длиннее, Ada или Cyd?"]
)
async def test_the_rows_to_compare_are_repeated(after, question, result):
    told = await after(question, result)
    repeated = told.partition("Of these, the question names:")[2].partition("The question was")[0]
    assert "30" in repeated and "25" in repeated and "41" not in repeated


async def test_a_list_is_counted_and_a_word_of_every_row_picks_none(after):
    told = await after("Which boats at East are over 26 feet?", BOATS)
    assert "Check each of the 3 rows." in told and "Of these" not in told


async def test_a_plain_list_of_names_needs_no_checking(after):
    assert (await after("Which boats are in?", ["Ada", "Bo"])).endswith('["Ada","Bo"]')


async def test_a_name_in_many_rows_does_not_repeat_the_list(after):
    boats = [{"name": f"b{i}", "dock": "West" if i else "East"} for i in range(20)]
    assert "Of these" not in await after("Which boats are at West?", boats)


@pytest.mark.parametrize(
    "case",
    [
        {"result": BOATS[0]},
        {"result": "name: Ada\nfeet: 30"},
        {"tool": "launch_boats"},
        {"model_name": "SmolLM2"},
    ],
    ids=str,
)
async def test_one_record_an_action_or_another_model_gets_no_such_help(after, case):
    told = await after("Launch the boat Ada?", **{"result": BOATS} | case)
    assert "Of these" not in told and "rows" not in told


@pytest.mark.parametrize(
    ("task", "is_advised"), [("List the long boats.", True), ("Sell the long one.", False)]
)
async def test_a_task_that_acts_is_not_told_to_check_each_row(after, task, is_advised):
    def sell(boat: str) -> str:
        return "sold"

    assert ("Check each" in await after(task, BOATS, more_tools=[sell])) == is_advised


@pytest.mark.parametrize("has_calculator", [True, False])
async def test_arithmetic_is_left_to_the_model_only_without_a_tool_for_it(after, has_calculator):
    def multiply(a: int, b: int) -> int:
        return a * b

    told = await after("How long are two of Ada?", BOATS, more_tools=[multiply] * has_calculator)
    assert told.endswith("Work it out in your reasoning.") != has_calculator
