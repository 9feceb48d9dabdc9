"""The scripted model, as users' tests use it."""

import openai
import pytest

from sgr_core.testing import Reply, ScriptedModel, call, error, say, together
from tests.support import STRATEGIES, last_message


@pytest.mark.parametrize("stream", [True, False])
@pytest.mark.parametrize("strategy", STRATEGIES)
async def test_one_script_serves_every_strategy(runtime, config, model, strategy, stream):
    config.agents["a"] = {
        "base_class": strategy,
        "tools": ["calculator"],
        "llm": {"quirks": {"stream": stream}},
    }
    sums = [call("calculator", expression=text) for text in ("6 * 7", "1 + 1", "111 * 3")]
    model.script += [sums[0], together(*sums[1:]), say("Forty-two 🙂")]
    result = await runtime.run("a", "Add")
    told = str(model.requests[-1]["messages"])
    assert result.answer == "Forty-two 🙂" and "42" in told and "333" in told and not model.script
    assert result.usage.total_tokens == 120 * len(model.requests)


async def test_a_function_answers_all_the_rest(runtime, model):
    model.script += [say("first"), lambda request: say(request["messages"][-1]["content"].upper())]
    assert [(await runtime.run("assistant", word)).answer for word in "abc"] == ["first", "B", "C"]


async def test_faults_are_retried(runtime, model):
    model.script += [
        error(429, headers={"retry-after": "0"}),
        Reply(frames=["data: {"], cut=True),
        say("Hi."),
    ]
    assert (await runtime.run("assistant", "Hello")).answer == "Hi."
    assert len(model.requests) == 3 and last_message(model) == "Hello"


@pytest.mark.parametrize(
    ("script", "words"),
    [
        ([], "the script has no step left"),
        ([lambda request: request["nothing"]], "the script's function raised KeyError: 'nothing'"),
        (["Hello"], "should be made by call, say, together, error or Reply, not 'Hello'"),
        ([lambda request: None], "not None"),
    ],
)
async def test_a_mistake_in_the_script_fails_the_run_at_once_and_says_so(runtime, model, script, words):
    model.script += script
    assert words in (await runtime.run("assistant", "Hello")).error and len(model.requests) == 1


def test_any_openai_client_can_use_it():
    with ScriptedModel(say("Hi.")) as model, openai.OpenAI(base_url=model.url, api_key="key") as client:
        reply = client.chat.completions.create(model="m", messages=[{"role": "user", "content": "Hello"}])
    assert reply.choices[0].message.content == "Hi." and model.headers[0]["authorization"] == "Bearer key"


async def test_an_exact_name_wins_over_a_like_one(runtime, config, model):
    def search():
        return "search ran"

    def search_tool():
        return "search_tool ran"

    config.agents["a"] = {"base_class": "ToolCallingAgent", "tools": [search, search_tool]}
    model.script += [call("search"), say("Done.")]
    await runtime.run("a", "Go")
    assert last_message(model) == "search ran"
