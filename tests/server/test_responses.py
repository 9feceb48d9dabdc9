"""The Responses API, through the official client."""

import openai
import pytest
from openai.types.responses import Response, ResponseStreamEvent
from pydantic import BaseModel, TypeAdapter

from sgr_core import AgentDefinition
from sgr_core.testing import call, error, say
from tests.server.serving import WEATHER, frames, key
from tests.server.test_chat import half_written
from tests.support import eventually, last_message, stored_bytes

TOOLS = [{"type": "function", **WEATHER}]
ANSWER = 'It "has" shipped,\nвчера 📦, and should be with you by Friday.'


def said(model):
    return [message["content"] for message in model.requests[-1]["messages"][1:]]


def result_for(response, text):
    return [{"type": "function_call_output", "call_id": response.output[0].call_id, "output": text}]


async def test_a_response_is_a_view_of_a_run(client, model, runtime):
    model.script += [call("lookup", order="A17"), say(ANSWER)]
    done = await client.responses.create(
        model="shop", input="A17?", instructions="Be brief.", metadata={"a": "b"}
    )
    assert (done.status, done.output_text, done.usage.total_tokens) == ("completed", ANSWER, 240)
    assert "Be brief." in model.requests[0]["messages"][0]["content"]
    again = await client.responses.retrieve(done.id)
    assert (again.output, again.usage, again.metadata) == (done.output, done.usage, {"a": "b"})
    await client.responses.delete(done.id)
    assert not await runtime.list_runs()
    with pytest.raises(openai.NotFoundError):
        await client.responses.retrieve(done.id)


async def test_every_reply_and_event_fits_the_clients_types(http, model):
    model.script += [call("weather", city="Oslo"), say(ANSWER), error(400)]
    for last in ("completed", "completed", "failed"):
        body = {"model": "shop", "input": "Go", "tools": TOOLS, "stream": True}
        sent = [frame["data"] for frame in frames((await http.post("/v1/responses", json=body)).text)]
        events = TypeAdapter(list[ResponseStreamEvent]).validate_python(sent)
        assert [event.sequence_number for event in events] == list(range(len(events)))
        stored = Response.model_validate((await http.get(f"/v1/responses/{events[0].response.id}")).json())
        assert stored == events[-1].response and stored.status == last


async def test_a_stream_has_the_answer_once(client, model):
    model.script += [call("lookup", order="A17"), say(ANSWER)]
    async with client.responses.stream(model="shop", input="A17?") as stream:
        pieces = [event.delta async for event in stream if event.type == "response.output_text.delta"]
        assert "".join(pieces) == (await stream.get_final_response()).output_text == ANSWER


async def test_the_answer_arrives_while_the_model_is_still_writing(client, model):
    model.script += [half_written(pace=600)]
    async with client.responses.stream(model="shop", input="A17?") as stream:
        pieces = (event.delta async for event in stream if event.type == "response.output_text.delta")
        assert await anext(pieces) == "It has shi"


async def test_previous_response_id_continues_and_branches(client, model):
    model.script += [say("One."), say("Two."), say("Three."), say("Other.")]
    first = await client.responses.create(model="shop", input="1", instructions="Only now.")
    second = await client.responses.create(model="shop", input="2", previous_response_id=first.id)
    await client.responses.create(model="shop", input="3", previous_response_id=second.id)
    assert said(model) == ["1", "One.", "2", "Two.", "3"] and "Only now" not in str(model.requests[-1])
    await client.responses.create(model="shop", input="2b", previous_response_id=first.id)
    assert said(model) == ["1", "One.", "2b"]


async def test_a_deleted_response_leaves_those_that_followed_it(client, model, config):
    model.script += [say("Noted."), say("Two."), say("Three.")]
    first = await client.responses.create(model="shop", input="My pin is 739104628")
    second = await client.responses.create(model="shop", input="2", previous_response_id=first.id)
    await client.responses.delete(first.id)
    await client.responses.create(model="shop", input="3", previous_response_id=second.id)
    assert said(model) == ["2", "Two.", "3"] and b"739104628" not in stored_bytes()


async def test_another_owner_can_neither_read_nor_continue_a_response(client, model, keys):
    model.script += [say("One."), say("Two.")]
    headers = key("acme") | {"Idempotency-Key": "job 1-é".encode().hex() + "-x y"}
    first = await client.responses.create(model="shop", input="1", extra_headers=headers)
    with pytest.raises(openai.NotFoundError):
        await client.responses.create(
            model="shop", input="2", previous_response_id=first.id, extra_headers=key("zeta")
        )
    await client.responses.create(
        model="shop", input="2", previous_response_id=first.id, extra_headers=key("acme")
    )
    assert said(model) == ["1", "One.", "2"]


@pytest.mark.parametrize("by_id", [True, False], ids=["previous_response_id", "whole_history"])
async def test_a_function_calls_output_resumes_the_run(client, model, runtime, by_id):
    model.script += [call("weather", city="Oslo"), say("Cold.")]
    asked = await client.responses.create(model="shop", input="Warm?", tools=TOOLS)
    assert [(item.type, item.name) for item in asked.output] == [("function_call", "weather")]
    more = {"previous_response_id": asked.id} if by_id else {}
    history = [] if by_id else [{"role": "user", "content": "Warm?"}, *asked.output]
    done = await client.responses.create(model="shop", input=history + result_for(asked, "3 degrees"), **more)
    assert (done.output_text, done.usage.total_tokens) == ("Cold.", 120) and "3 degrees" in last_message(
        model
    )
    assert done.id != asked.id and len(await runtime.list_runs()) == 1
    assert (await client.responses.retrieve(asked.id)).output == asked.output


async def test_an_approval_is_asked_in_words_and_only_a_yes_gives_it(client, model, shop):
    model.script += [call("refund", order="A17"), call("refund", order="B2"), say("Done.")]
    asked = await client.responses.create(model="shop", input="Refund")
    unsure = await client.responses.create(model="shop", input="hm", previous_response_id=asked.id)
    assert (unsure.id, unsure.output_text, shop.refunds) == (asked.id, asked.output_text, [])
    for _ in range(2):  # a repeated yes does not reach the next call
        second = await client.responses.create(model="shop", input="yes", previous_response_id=asked.id)
        assert "B2" in second.output_text and shop.refunds == ["A17"]


async def test_a_background_response_can_be_polled_and_its_stream_resumed(client, model, shop):
    model.script += [call("slow"), say(ANSWER)]
    begun = await client.responses.create(model="shop", input="Go", background=True)
    await eventually(lambda: shop.entered)
    assert begun.status == (await client.responses.retrieve(begun.id)).status == "in_progress"
    with pytest.raises(openai.ConflictError):
        await client.responses.create(model="shop", input="And?", previous_response_id=begun.id)
    stream = await client.responses.retrieve(begun.id, stream=True)
    shop.gate.set()
    events = [event async for event in stream]
    assert events[-1].response.output_text == ANSWER
    rest = await client.responses.retrieve(begun.id, stream=True, starting_after=3)
    assert [event async for event in rest] == events[4:]


async def test_cancel_ends_the_run(client, model, shop, runtime):
    model.script += [call("slow")]
    begun = await client.responses.create(model="shop", input="Go", background=True)
    await eventually(lambda: shop.entered)
    assert (await client.responses.cancel(begun.id)).status == "cancelled"
    assert [run.status for run in await runtime.list_runs()] == ["cancelled"]


async def test_parse_and_conversation(client, model):
    class Count(BaseModel):
        count: int

    model.script += [say("Hello."), say({"count": 3})]
    await client.responses.create(model="shop", input="Hi", conversation="talk")
    done = await client.responses.parse(
        model="shop", input="How many?", conversation="talk", text_format=Count
    )
    assert done.output_parsed == Count(count=3) and said(model) == ["Hi", "Hello.", "How many?"]


async def test_a_handoff_lasts_into_the_next_response(client, model, config):
    config.agents["expert"] = AgentDefinition("expert", prompts={"system_prompt_str": "Expert rules."})
    config.agents["shop"].handoffs = ["expert"]
    model.script += [call("handoff_expert"), say("Here."), say("Still here.")]
    async with client.responses.stream(model="shop", input="Help") as stream:
        first = await stream.get_final_response()
    second = await client.responses.create(model="shop", input="More", previous_response_id=first.id)
    assert (first.output_text, second.output_text) == ("Here.", "Still here.")
    assert "Expert rules." in model.requests[-1]["messages"][0]["content"]


async def test_what_cannot_be_honoured_is_refused(http, model):
    for fields in [
        {"tools": [{"type": "web_search"}]},
        {"prompt": {"id": "p"}},
        {"max_tool_calls": 2},
        {"background": True, "store": False},
        {"input": [{"type": "computer_call"}]},
        {"input": [{"role": "user", "content": [{"type": "input_file", "file_id": "f"}]}]},
    ]:
        reply = await http.post("/v1/responses", json={"model": "shop", "input": "Go"} | fields)
        assert reply.status_code == 400, reply.text
    assert not model.requests
