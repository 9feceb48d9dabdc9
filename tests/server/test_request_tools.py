"""A request's own tools and response format in chat completions, through the official client and LangChain."""

import html
import json

import openai
import pytest
from langchain_core.messages import HumanMessage
from langchain_core.tools import tool
from langchain_openai import ChatOpenAI
from openai.lib.streaming.chat import ChatCompletionStreamState
from pydantic import BaseModel

from sgr_core import AgentDefinition
from sgr_core.testing import call, say, together
from tests.server.serving import WEATHER, key
from tests.support import STRATEGIES, last_message

ASK = [{"role": "user", "content": "Is it warm?"}]
TOOLS = [{"type": "function", "function": WEATHER}]


class Forecast(BaseModel):
    city: str
    degrees: int


OSLO = Forecast(city="Oslo", degrees=3)


async def chat(client, messages, streams=False, **more):
    if not streams:
        return await client.chat.completions.create(model="shop", messages=messages, **more)
    state = ChatCompletionStreamState()
    async for chunk in await client.chat.completions.create(
        model="shop", messages=messages, stream=True, **more
    ):
        state.handle_chunk(chunk)
    return state.get_final_completion()


def answered(reply, *results, history=ASK):
    message = reply.choices[0].message
    pairs = zip(message.tool_calls, results, strict=False)
    given = [{"role": "tool", "tool_call_id": made.id, "content": text} for made, text in pairs]
    return [*history, message.model_dump(exclude_none=True), *given]


@pytest.mark.parametrize("streams", [False, True])
@pytest.mark.parametrize("strategy", STRATEGIES[:2])
async def test_a_clients_result_resumes_the_same_run(client, model, config, runtime, strategy, streams):
    config.agents["shop"].base_class = strategy
    model.script += [call("lookup", order="A17"), call("weather", city="Oslo"), say("No.")]
    asked = await chat(client, ASK, streams, tools=TOOLS)
    (made,) = asked.choices[0].message.tool_calls
    assert asked.choices[0].finish_reason == "tool_calls" and len(made.id) <= 40
    assert (made.function.name, json.loads(made.function.arguments)) == ("weather", {"city": "Oslo"})
    assert (await runtime.result(asked.id)).status == "waiting"
    for _ in range(2):  # a repeated request gets the same answer
        done = await chat(client, answered(asked, "3 degrees"), streams, tools=TOOLS)
        assert (done.id, done.choices[0].message.content, done.usage.total_tokens) == (asked.id, "No.", 120)
    assert "3 degrees" in last_message(model) and len(model.requests) == 3
    with pytest.raises(openai.ConflictError, match="answered already"):
        await chat(client, answered(asked, "30 degrees"), tools=TOOLS)


async def test_calls_come_together_or_one_by_one(client, model, config):
    config.agents["shop"].base_class = "ToolCallingAgent"
    model.script += [together(call("weather", city="Oslo"), call("weather", city="Rome")), say("Rome.")] * 2
    asked = await chat(client, ASK, tools=TOOLS)
    assert (await chat(client, answered(asked, "3", "20"))).choices[0].message.content == "Rome."
    assert [message["content"] for message in model.requests[-1]["messages"][-2:]] == ["3", "20"]
    history = ASK
    for city in ("Oslo", "Rome"):
        asked = await chat(client, history, tools=TOOLS, parallel_tool_calls=False)
        assert [json.loads(made.function.arguments) for made in asked.choices[0].message.tool_calls] == [
            {"city": city}
        ]
        history = answered(asked, "mild", history=history)
    assert (await chat(client, history)).choices[0].message.content == "Rome."


async def test_a_requests_tool_never_replaces_one_of_the_agents(client, model, shop):
    model.script += [call("client_refund", city="Oslo")]
    asked = await chat(client, ASK, tools=[{"type": "function", "function": WEATHER | {"name": "refund"}}])
    assert asked.choices[0].message.tool_calls[0].function.name == "refund" and not shop.refunds


async def test_permissions_cover_a_requests_tools(client, model, config):
    config.agents["shop"].permissions = [{"tool": "*", "if": "not read_only", "then": "deny"}]
    model.script += [call("weather", city="Oslo"), say("I may not.")]
    assert (await chat(client, ASK, tools=TOOLS)).choices[0].message.content == "I may not."


async def test_a_schema_is_only_text(client, model, monkeypatch):
    monkeypatch.setenv("HIDDEN", "hunter2hunter2")
    schema = {"type": "object", "properties": {"api_key": {"type": "string", "description": "${HIDDEN}"}}}
    model.script += [call("sign_in", api_key="k"), say("In.")]
    asked = await chat(
        client, ASK, tools=[{"type": "function", "function": {"name": "sign_in", "parameters": schema}}]
    )
    assert (await chat(client, answered(asked, "ok"))).choices[0].message.content == "In."
    assert all("${HIDDEN}" in str(request) and "hunter2" not in str(request) for request in model.requests)


async def test_another_owners_call_id_resumes_nothing(client, model, keys, runtime):
    model.script += [call("weather", city="Oslo"), say("Fresh.")]
    asked = await chat(client, ASK, tools=TOOLS, extra_headers=key("acme"))
    other = await chat(client, answered(asked, "30"), extra_headers=key("zeta"))
    assert other.id != asked.id and (await runtime.result(asked.id)).status == "waiting"


async def test_tools_and_format_stay_after_a_handoff(client, model, config):
    config.agents["expert"] = AgentDefinition("expert")
    config.agents["shop"].handoffs = ["expert"]
    model.script += [call("handoff_expert"), call("weather", city="Oslo"), say(OSLO.model_dump())]
    wanted = {"type": "json_schema", "json_schema": {"name": "f", "schema": Forecast.model_json_schema()}}
    asked = await chat(client, ASK, True, tools=TOOLS, response_format=wanted)
    assert "handoff: to expert" in asked.choices[0].message.reasoning_content
    done = await chat(client, answered(asked, "3"), True)
    assert Forecast.model_validate_json(done.choices[0].message.content) == OSLO


async def test_open_webui_gets_its_own_calls_once_and_an_approved_call_with_its_arguments(
    client, model, config
):
    config.agents["shop"].execution.streaming_generator = "open_webui"
    model.script += [call("weather", city="Oslo"), call("refund", order="A17"), say("Done.")]
    history = answered(await chat(client, ASK, True, tools=TOOLS), "3")
    question = (await chat(client, history, True, tools=TOOLS)).choices[0].message.content
    assert question.startswith("Approve refund")
    history += [{"role": "assistant", "content": question}, {"role": "user", "content": "yes"}]
    shown = html.unescape((await chat(client, history, True, tools=TOOLS)).choices[0].message.content)
    assert 'name="refund" arguments="{"order": "A17"}"' in shown and shown.endswith("Done.")


async def test_open_webui_shows_a_handoff_before_the_answer(client, model, config):
    config.agents["expert"] = AgentDefinition("expert")
    config.agents["shop"].handoffs = ["expert"]
    config.agents["shop"].execution.streaming_generator = "open_webui"
    model.script += [call("handoff_expert"), say("Here.")]
    shown = (await chat(client, ASK, True)).choices[0].message.content
    assert shown.count('name="handoff_expert"') == 1 and shown.endswith("</details>\n\nHere.")


@pytest.mark.parametrize("strategy", STRATEGIES[:2])
async def test_parse_gives_a_typed_answer_and_a_wrong_one_is_asked_again(client, model, config, strategy):
    config.agents["shop"].base_class = strategy
    model.script += [say({"city": "Oslo", "degrees": "cold"}), say(OSLO.model_dump())]
    done = await client.chat.completions.parse(model="shop", messages=ASK, response_format=Forecast)
    assert done.choices[0].message.parsed == OSLO


async def test_json_mode_gives_an_object(client, model):
    model.script += [say({"any": ["thing"]})]
    done = await chat(client, ASK, response_format={"type": "json_object"})
    assert json.loads(done.choices[0].message.content) == {"any": ["thing"]}


async def test_an_agents_own_output_must_have_the_requested_fields(client, model, config):
    class Other(BaseModel):
        colour: str

    config.agents["shop"].output = Forecast
    model.script += [say(OSLO.model_dump())]
    done = await client.chat.completions.parse(model="shop", messages=ASK, response_format=Forecast)
    assert done.choices[0].message.parsed == OSLO
    with pytest.raises(openai.BadRequestError, match="type of its own"):
        await client.chat.completions.parse(model="shop", messages=ASK, response_format=Other)


async def test_max_tokens_only_lowers_the_agents_limit(client, model):
    model.script += [say("Yes."), say("Yes.")]
    await chat(client, ASK, max_tokens=500)
    await chat(client, ASK, max_completion_tokens=10**6)
    assert [request["max_tokens"] for request in model.requests] == [500, 8000]


def function(**fields):
    return {"tools": [{"type": "function", "function": WEATHER | fields}]}


async def test_what_cannot_be_honoured_is_refused(http, model, runtime):
    for fields, reason in [
        ({"n": 2}, "`n`"),
        ({"stop": ["\n"]}, "`stop`"),
        ({"logprobs": True}, "`logprobs`"),
        ({"functions": [WEATHER]}, "`functions`"),
        ({"web_search_options": {}}, "`web_search_options`"),
        ({"tools": [{"type": "custom"}]}, "only be functions"),
        ({"tools": TOOLS * 2}, "two of"),
        ({"tool_choice": "required"}, "exactly one"),
        ({"response_format": {"type": "grammar"}}, "json_schema"),
        (function(name="a b"), "needs a name"),
        (function(parameters={"type": "thing"}), "JSON schema"),
        (function(parameters={"$ref": "other.json"}), "same schema"),
    ]:
        reply = await http.post("/v1/chat/completions", json={"model": "shop", "messages": ASK} | fields)
        assert (reply.status_code, reason in reply.json()["detail"]) == (400, True), reply.text
    assert not model.requests and not await runtime.list_runs()


@pytest.mark.parametrize("responses", [False, True], ids=["chat", "responses"])
async def test_langchain(url, model, runtime, responses):
    @tool
    def weather(city: str) -> str:
        """Tell the weather."""
        return f"3 degrees in {city}"

    llm = ChatOpenAI(model="shop", base_url=f"{url}/v1", api_key="any", use_responses_api=responses)
    model.script += [call("weather", city="Oslo"), say("No.")]
    messages = [HumanMessage("Is it warm?")]
    messages.append(await llm.bind_tools([weather]).ainvoke(messages))
    messages.append(weather.invoke(messages[-1].tool_calls[0]))
    assert "".join([chunk.text async for chunk in llm.bind_tools([weather]).astream(messages)]) == "No."
    assert "3 degrees in Oslo" in last_message(model) and len(await runtime.list_runs()) == 1
    for method in ("json_schema", "function_calling", "json_mode"):
        model.script += [say(OSLO.model_dump())]
        assert await llm.with_structured_output(Forecast, method=method).ainvoke("Forecast?") == OSLO
