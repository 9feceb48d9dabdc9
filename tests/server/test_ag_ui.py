"""AG-UI. Requests are made of the protocol's own types, and every event is checked against them."""

import json
import uuid

from ag_ui.core import Event, RunAgentInput
from pydantic import TypeAdapter

from sgr_core import AgentDefinition
from sgr_core.testing import call, error, say
from tests.server.serving import WEATHER, frames
from tests.support import last_message

ASK = {"id": "1", "role": "user", "content": "Go"}


def checked(text):
    sent = [frame["data"] for frame in frames(text)]
    events = TypeAdapter(list[Event]).validate_python(sent)
    assert not any(event.model_extra for event in events)
    kinds = [event["type"] for event in sent]
    assert kinds[0] == "RUN_STARTED" and kinds[-1] in ("RUN_FINISHED", "RUN_ERROR")
    for kind in ("TEXT_MESSAGE", "TOOL_CALL", "REASONING", "REASONING_MESSAGE"):
        assert kinds.count(f"{kind}_START") == kinds.count(f"{kind}_END")
    return sent


async def post(http, **fields):
    given = {"threadId": "t", "runId": uuid.uuid4().hex, "messages": [ASK]} | fields
    body = RunAgentInput.model_validate(given).model_dump(mode="json", by_alias=True, exclude_none=True)
    return await http.post("/agents/shop/ag-ui", json=body)


async def turn(http, **fields):
    return checked((await post(http, **fields)).text)


def values(events, kind, field):
    return [event[field] for event in events if event["type"] == kind]


def answer(events):
    return "".join(values(events, "TEXT_MESSAGE_CONTENT", "delta"))


async def test_a_run_has_its_calls_results_and_answer(http, model):
    model.script += [call("lookup", order="A17"), say("It has shipped.")]
    events = await turn(http, runId="r", context=[{"description": "Page", "value": "Orders"}])
    assert (events[-1]["threadId"], events[-1]["runId"], answer(events)) == ("t", "r", "It has shipped.")
    assert [json.loads(text) for text in values(events, "TOOL_CALL_ARGS", "delta")] == [{"order": "A17"}]
    assert values(events, "TOOL_CALL_RESULT", "content") == ["A17 has shipped"]
    assert "Page: Orders" in str(model.requests[0])


async def test_a_frontend_tools_result_resumes_the_run(http, model, runtime):
    model.script += [call("weather", city="Oslo"), say("Cold.")]
    (call_id,) = values(await turn(http, tools=[WEATHER]), "TOOL_CALL_START", "toolCallId")
    result = {"id": "2", "role": "tool", "toolCallId": call_id, "content": "3 degrees"}
    events = await turn(http, messages=[ASK, result], tools=[WEATHER])
    assert answer(events) == "Cold." and not values(events, "TOOL_CALL_START", "toolCallId")
    assert "3 degrees" in last_message(model) and len(await runtime.list_runs()) == 1


async def test_an_approval_is_an_interrupt(http, model, shop):
    model.script += [call("refund", order="A17"), say("Refunded.")]
    (interrupt,) = (await turn(http))[-1]["outcome"]["interrupts"]
    entry = {"interruptId": interrupt["id"], "status": "resolved"}
    assert (await post(http, resume=[entry | {"payload": "sure"}])).status_code == 400 and not shop.refunds
    events = await turn(http, resume=[entry | {"payload": {"approved": True}}])
    assert (answer(events), shop.refunds) == ("Refunded.", ["A17"])
    assert values(events, "TOOL_CALL_ARGS", "delta") == ['{"order": "A17"}']


async def test_a_cancelled_interrupt_denies_the_call(http, model, shop):
    model.script += [call("refund", order="A17"), say("Not done.")]
    (interrupt,) = (await turn(http))[-1]["outcome"]["interrupts"]
    events = await turn(http, resume=[{"interruptId": interrupt["id"], "status": "cancelled"}])
    assert (answer(events), shop.refunds) == ("Not done.", [])


async def test_a_handoff_and_a_failure(http, model, config):
    config.agents["expert"] = AgentDefinition("expert")
    config.agents["shop"].handoffs = ["expert"]
    model.script += [call("handoff_expert"), error(400, "too odd")]
    events = await turn(http)
    assert values(events, "CUSTOM", "value") == [{"agent": "expert"}]
    assert events[-1]["type"] == "RUN_ERROR" and "too odd" in events[-1]["message"]


async def test_it_is_also_a_streaming_generator(http, model, config):
    config.agents["shop"].execution.streaming_generator = "ag_ui"
    model.script += [say("Hello.")]
    reply = await http.post("/v1/chat/completions", json={"model": "shop", "messages": [ASK], "stream": True})
    assert answer(checked(reply.text)) == "Hello."
