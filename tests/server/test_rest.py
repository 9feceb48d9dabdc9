"""Runs as REST resources."""

import asyncio
import json

import httpx2
import pytest
from fastapi import FastAPI

from sgr_core import AgentDefinition, WorkflowDefinition
from sgr_core.server import create_app
from sgr_core.testing import call, error, say
from tests.server.serving import frames, key, serving
from tests.support import eventually

RUN, GO = "/agents/shop/run", {"prompt": "Go"}


async def test_a_run_replies_with_its_result_and_takes_the_run_options(http, model, config):
    model.script += [say("Hello.")]
    options = {"run_id": "r 1é", "model": "other", "system": "Be brief.", "temperature": 0.1, "top_p": 0.5}
    reply = await http.post(RUN, json={"messages": [{"role": "user", "content": "Hi"}], **options})
    assert (reply.status_code, reply.json()["status"], reply.json()["answer"]) == (200, "completed", "Hello.")
    assert (await http.get(f"/runs/{reply.headers['x-run-id']}")).json() == reply.json()
    (request,) = model.requests
    assert (request["model"], request["temperature"], request["top_p"]) == ("other", 0.1, 0.5)
    assert request["messages"][0]["content"].startswith("Be brief.")


async def test_a_failed_run_says_so_and_can_be_resumed(http, model):
    model.script += [error(401, "bad key"), say("Better.")]
    failed = (await http.post(RUN, json=GO)).json()
    assert (failed["status"], failed["answer"]) == ("failed", None) and "bad key" in failed["error"]
    assert (await http.post(f"/runs/{failed['run_id']}/resume")).json()["answer"] == "Better."


async def test_an_approval_is_decided_once(http, model, shop):
    model.script += [call("refund", order="A17"), say("Refunded.")]
    waiting = (await http.post(RUN, json=GO)).json()
    (item,), resume = waiting["pending"], f"/runs/{waiting['run_id']}/resume"
    assert (item["kind"], item["arguments"]) == ("approval", {"order": "A17"})
    assert (await http.post(resume, json={"approvals": {"other": True}})).status_code == 409
    assert (await http.post(resume, json={"approvals": {item["id"]: "no"}})).status_code == 422
    replies = await asyncio.gather(
        *(http.post(resume, json={"approvals": {item["id"]: True}}) for _ in range(5))
    )
    assert {reply.json()["answer"] for reply in replies} == {"Refunded."} and shop.refunds == ["A17"]


@pytest.mark.parametrize("name", ["job-1", "a/b+c==", "k" * 300, ".."])
async def test_an_idempotency_key_names_one_run(http, model, name):
    model.script += [say("Once.")]
    named = {"Idempotency-Key": name}
    replies = await asyncio.gather(*(http.post(RUN, json=GO, headers=named) for _ in range(5)))
    assert (
        len({(reply.json()["run_id"], reply.json()["answer"]) for reply in replies})
        == len(model.requests)
        == 1
    )
    other = await http.post(RUN, json={"prompt": "Something else"}, headers=named)
    assert (other.status_code, other.headers["x-should-retry"]) == (409, "false")


async def test_a_run_can_be_left_going_and_cancelled(http, model, shop):
    model.script += [call("slow")]
    reply = await http.post(RUN, json=GO, params={"wait": False})
    assert (reply.status_code, reply.json()["status"]) == (202, "running")
    await eventually(lambda: shop.entered)
    assert (await http.post(f"/runs/{reply.json()['run_id']}/cancel")).json()["status"] == "cancelled"


async def test_a_fork_keeps_the_first_steps(http, model):
    model.script += [call("lookup", order="A17"), say("First."), say("Second.")]
    await http.post(RUN, json=GO | {"run_id": "r"})
    fork = (await http.post("/runs/r/fork", json={"step": 1, "new_run_id": "f", "model": "other"})).json()
    assert (fork["run_id"], fork["answer"], model.requests[-1]["model"]) == ("f", "Second.", "other")
    assert "A17 has shipped" in str(model.requests[-1])
    assert (await http.post("/runs/r/fork", json={"step": 9})).status_code == 400


async def test_a_stream_has_the_events_and_then_the_result(http, model):
    model.script += [call("lookup", order="A17"), say("It has shipped.")]
    reply = await http.post("/agents/shop/stream", json=GO)
    *events, result = frames(reply.text)
    stored = [frame for frame in events if "id" in frame]
    assert [int(frame["id"]) for frame in stored] == list(range(1, len(stored) + 1))
    assert (stored[0]["event"], stored[-1]["event"]) == ("run_started", "run_completed")
    deltas = [frame["data"] for frame in events if "id" not in frame]
    assert "".join(delta["text"] for delta in deltas if delta["kind"] == "answer") == "It has shipped."
    assert (
        result["data"] == {"type": "result"} | (await http.get(f"/runs/{reply.headers['x-run-id']}")).json()
    )


async def test_a_reader_who_disconnects_stops_nothing_and_goes_on_from_its_last_id(http, model, shop):
    model.script += [call("slow"), say("Done.")]
    seen = ""
    async with http.stream("POST", "/agents/shop/stream", json=GO | {"run_id": "r"}) as reply:
        async for text in reply.aiter_text():
            if "tool_started" in (seen := seen + text) and seen.endswith("\n\n"):
                break
    before = [frame for frame in frames(seen) if "id" in frame]
    async with http.stream("GET", "/runs/r/events", headers={"Last-Event-ID": before[-1]["id"]}) as reply:
        shop.gate.set()
        after = [frame for frame in frames((await reply.aread()).decode()) if "id" in frame]
    assert before + after == frames((await http.get("/runs/r/events")).text)
    assert (after[-1]["data"]["answer"], shop.entered) == ("Done.", 1)
    assert (await http.get("/runs/r/events", headers={"Last-Event-ID": after[-1]["id"]})).status_code == 204
    assert (await http.get("/runs/r/events", params={"after": 99})).status_code == 400


async def test_a_childs_events_have_no_id_in_its_parents_stream(http, model, config):
    config.agents["boss"] = AgentDefinition("boss", agents=["shop"])
    model.script += [call("agent_shop", task="Go"), say("Inner."), say("Outer.")]
    await http.post("/agents/boss/run", json=GO | {"run_id": "r"})
    events = frames((await http.get("/runs/r/events")).text)
    assert {(frame["data"]["run_id"], "id" in frame) for frame in events} == {("r", True), ("r~1.1", False)}
    assert (await http.get("/runs/r~1.1")).json()["answer"] == "Inner."


async def test_a_reader_who_reads_nothing_does_not_hold_the_run_up(url, http, model, config, runtime):
    def big() -> str:
        """Give a lot of text."""
        return "x" * 2_000_000

    limits = {"max_result_chars": 10**7, "max_context_chars": 10**4}
    config.agents["big"] = AgentDefinition("big", tools=[big], execution=limits)
    model.script += [*[call("big")] * 8, say("Done.")]
    body = json.dumps(GO | {"run_id": "r"})
    head = f"POST /agents/big/stream HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(body)}"
    reader, writer = await asyncio.open_connection("127.0.0.1", httpx2.URL(url).port)
    writer.write(f"{head}\r\nContent-Type: application/json\r\nConnection: close\r\n\r\n{body}".encode())
    await eventually(lambda: not model.script)  # 16 MB is more than the sockets between us can hold
    assert (await runtime.resume("r")).answer == "Done."
    assert (await reader.read()).count(b"event: tool_finished") == 9
    writer.close()


async def test_lists_are_paged_and_filtered(http, model):
    model.script += [*[say("Yes.")] * 3, error(400)]
    for number in range(4):
        await http.post(RUN, json=GO | {"run_id": f"r{number}", "thread_id": f"t{number}"})
    for path in ("/runs", "/threads"):
        first = (await http.get(path, params={"limit": 2})).json()
        second = (await http.get(path, params={"limit": 2, "before": first["next"]})).json()
        assert [run["run_id"] for run in first["data"] + second["data"]] == ["r3", "r2", "r1", "r0"]
        assert second["next"] is None
    assert [run["run_id"] for run in (await http.get("/runs?status=failed")).json()["data"]] == ["r3"]


async def test_a_thread_remembers_and_shows_its_messages(http, model):
    model.script += [say("Hello, Ann."), say("Ann.")]
    for prompt in ("I am Ann.", "Who am I?"):
        await http.post(RUN, json={"prompt": prompt, "thread_id": "a/b"})
    assert "Hello, Ann." in str(model.requests[-1])
    messages = (await http.get("/threads/a%2Fb/messages")).json()["data"]
    assert [message["content"] for message in messages] == ["I am Ann.", "Hello, Ann.", "Who am I?", "Ann."]
    assert (await http.get("/threads/a%2Fb")).json()["title"] == "Who am I?"
    assert (await http.get("/threads/none/messages")).status_code == 404


async def test_workflows_are_listed_and_run(http, model, config):
    steps = [{"id": "ask", "agent": "shop", "prompt": "About {{ input.order }}"}]
    config.workflows["brief"] = WorkflowDefinition("brief", description="A brief.", steps=steps)
    model.script += [say("Shipped.")]
    assert (await http.get("/workflows")).json()["data"] == [{"name": "brief", "description": "A brief."}]
    result = (await http.post("/workflows/brief/run", json={"input": {"order": "A17"}})).json()
    assert result["answer"] == "Shipped." and "About A17" in str(model.requests)
    body = {"input": {"order": "B2"}, "thread_id": "t"}
    model.script += [say("Lost.")]
    await http.post("/workflows/brief/run", json=body)
    messages = (await http.get("/threads/t/messages")).json()["data"]
    assert [message["content"] for message in messages] == ['{"order": "B2"}', "Lost."]


@pytest.mark.parametrize(
    ("body", "status", "told"),
    [
        ('{"promt": "Go"}', 422, "did you mean 'prompt'"),
        ('{"prompt": "Go",}', 422, "not valid JSON"),
        ("[]", 422, "body"),
        ("{}", 400, "give a prompt"),
        ('{"prompt": " "}', 400, "empty"),
        ('{"prompt": "Go", "messages": []}', 400, "not both"),
        ('{"messages": [{"content": "Go"}]}', 400, "should have a role"),
        ('{"prompt": "Go", "temperature": 7}', 400, "temperature"),
        ('{"prompt": "Go", "temperature": NaN}', 422, "temperature"),
        ('{"prompt": "Go", "run_id": "a/b"}', 400, "run_id"),
        ('{"prompt": "Go", "system": {"function": "os.getcwd"}}', 422, "system"),
        ('{"prompt": "Go", "\\ud800": 1}', 422, "unknown field"),
        pytest.param('{"context": {"a": ' + "[" * 300 + "]" * 300 + "}}", 422, "nested", id="deep"),
        pytest.param("[" * 100_000, 400, "parsing", id="deeper"),
    ],
)
async def test_a_bad_request_says_what_is_wrong_and_starts_nothing(http, runtime, body, status, told):
    reply = await http.post(RUN, content=body, headers={"Content-Type": "application/json"})
    assert (reply.status_code, reply.json()["error"]["message"]) == (status, reply.json()["detail"])
    assert told in reply.json()["detail"] and await runtime.list_runs() == []


async def test_a_body_that_is_not_marked_as_json_gets_advice(http):
    assert (
        "Content-Type: application/json"
        in (await http.post(RUN, content='{"prompt": "Go"}')).json()["detail"]
    )


async def test_the_app_can_be_mounted_in_another(runtime, model, shop, keys):
    host = FastAPI()
    host.mount("/ai", app := create_app(runtime))
    host.state.service = app.state.service  # for `serving`
    model.script += [say("Mounted.")]
    async with serving(host) as url, httpx2.AsyncClient(base_url=f"{url}/ai", timeout=None) as http:
        assert (await http.get("/health")).status_code == 200
        assert (await http.post(RUN, json=GO)).status_code == 401
        assert (await http.post(RUN, json=GO, headers=key("admin"))).json()["answer"] == "Mounted."


@pytest.mark.parametrize(
    ("method", "path", "status", "advice"),
    [
        ("POST", "/chat/completions", 404, "end the base URL in /v1"),
        ("POST", "/v1/embeddings", 404, "/v1/chat/completions"),
        ("GET", "/run", 404, "/openapi.json"),
        ("GET", RUN, 405, "use POST"),
    ],
)
async def test_a_wrong_route_is_told_the_right_one(http, method, path, status, advice):
    reply = await http.request(method, path)
    assert reply.status_code == status and advice in reply.json()["error"]["message"]
