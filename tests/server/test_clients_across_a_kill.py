"""Each client API across a kill -9 of every process, on SQLite and on the cluster."""

import json
from pathlib import Path

import httpx2
import openai

from sgr_core.testing import call, say
from tests.server.serving import WEATHER, Process, metric
from tests.server.test_ag_ui import ASK, answer, checked, values
from tests.support import PATIENCE, wait_until

TOOLS = """
import asyncio, pathlib

async def wait() -> str:
    "Wait for a file."
    pathlib.Path("entered").touch()
    while not pathlib.Path("gate").exists():
        await asyncio.sleep(0.01)
    return "at last"
"""
SHOP = {
    "base_class": "ToolCallingAgent",
    "tools": [{"name": "wait", "base_class": "waiting.wait", "policy": {"idempotent": True}}],
}
FORMAT = {"type": "json_schema", "json_schema": {"name": "place", "schema": WEATHER["parameters"]}}


def step(request):
    first, last = (str(request["messages"][index]["content"]) for index in (1, -1))
    if "3 degrees" in last:
        return say({"city": "Oslo"} if "Typed" in first else "Cold.")
    if "at last" in last or "Again" in last:
        return say("Done.")
    return call("wait") if "Wait" in last else call("weather", city="Oslo")


def clients(server):
    http = httpx2.Client(base_url=server.url, timeout=PATIENCE)
    return http, openai.OpenAI(base_url=f"{server.url}/v1", api_key="any", http_client=http, max_retries=0)


def use_across_a_kill(model, start_worker=lambda: None):
    """Leave a run open through each API, kill everything, and finish each run. Returns the last metrics."""
    Path("waiting.py").write_text(TOOLS)
    model.script[:] = [step]
    chat = [{"role": "user", "content": "Typed"}]
    worker = start_worker()
    with Process("serve") as server:
        http, client = clients(server)
        tools = [{"type": "function", "function": WEATHER}]
        asked = client.chat.completions.create(
            model="shop", messages=chat, tools=tools, response_format=FORMAT
        )
        response = client.responses.create(model="shop", input="Go", tools=[{"type": "function", **WEATHER}])
        body = {"threadId": "t", "runId": "1", "messages": [ASK], "tools": [WEATHER]}
        events = checked(http.post("/agents/shop/ag-ui", json=body).text)
        background = client.responses.create(model="shop", input="Wait", background=True)
        wait_until(Path("entered").exists)
        assert metric(http.get("/metrics").text, "sgr_waiting_runs") == 3
    if worker:
        worker.kill()
        worker.wait()
    Path("gate").touch()
    start_worker()
    with Process("serve") as server:
        http, client = clients(server)
        message = asked.choices[0].message
        chat += [message, {"role": "tool", "tool_call_id": message.tool_calls[0].id, "content": "3 degrees"}]
        done = client.chat.completions.create(model="shop", messages=chat)
        assert (done.id, json.loads(done.choices[0].message.content)) == (asked.id, {"city": "Oslo"})

        output = {
            "type": "function_call_output",
            "call_id": response.output[0].call_id,
            "output": "3 degrees",
        }
        with client.responses.stream(
            model="shop", input=[output], previous_response_id=response.id
        ) as stream:
            response = stream.get_final_response()
        assert response.output_text == client.responses.retrieve(response.id).output_text == "Cold."
        again = client.responses.create(model="shop", input="Again", previous_response_id=response.id)
        assert again.output_text == "Done." and "Cold." in str(model.requests)

        (call_id,) = values(events, "TOOL_CALL_START", "toolCallId")
        result = {"id": "2", "role": "tool", "toolCallId": call_id, "content": "3 degrees"}
        body |= {"runId": "2", "messages": [ASK, result]}
        assert answer(checked(http.post("/agents/shop/ag-ui", json=body).text)) == "Cold."

        *_, last = client.responses.retrieve(background.id, stream=True)
        assert last.response.output_text == "Done."

        unwanted = client.responses.create(model="shop", input="Go", tools=[{"type": "function", **WEATHER}])
        client.responses.cancel(unwanted.id)
        text = http.get("/metrics").text
        counts = [metric(text, "sgr_runs", name="shop", status=each) for each in ("completed", "cancelled")]
        assert counts == [5, 1] and len(model.requests) == 10 and "Traceback" not in server.log
        return text


def test_on_sqlite(project, model):
    project(agents_yaml=json.dumps({"agents": {"shop": SHOP}}))
    assert metric(use_across_a_kill(model), "sgr_model_call_seconds_count") == 6
