"""What a receiver gets, and what happens when it fails."""

import asyncio
import json
from pathlib import Path

import pytest

from sgr_core import Config, ConfigError
from sgr_core.testing import call, say
from tests.background.conftest import SECRET
from tests.support import eventually, sgr, stored_bytes


@pytest.fixture(autouse=True)
def webhook(settings, receiver):
    settings["server"] = {"webhooks": [receiver.webhook], "public_url": "https://agents.example.org/ai/"}
    return receiver.webhook


async def test_each_stop_is_sent_once_with_an_id_of_its_own(serve, receiver, model):
    async with serve() as http:
        waiting = await http.runtime.run("shop", "refund", run_id="a b", resource_id="acme", thread_id="t")
        await eventually(lambda: receiver.requests)
        await http.runtime.resume("a b", approvals={waiting.pending[0].id: True})
        await eventually(lambda: len(receiver.requests) == 2)
        model.script[:0] = [call("final_answer", answer="No.", status="failed")]
        failed = await http.runtime.run("shop", "try")
        await eventually(lambda: len(receiver.requests) == 3)
    first, second, third = receiver.requests
    assert [first.type, second.type, third.type] == ["run_waiting", "run_completed", "run_failed"]
    assert len({first.id, second.id, third.id}) == 3
    assert first.data["studio_url"] == "https://agents.example.org/ai/studio/runs/a%20b"
    assert (first.data["name"], first.data["resource_id"], first.data["thread_id"]) == ("shop", "acme", "t")
    assert [item["tool"] for item in first.data["pending"]] == ["refund"]
    assert (second.data["answer"], third.data["error"]) == ("refunded", failed.error)


async def test_only_the_chosen_events_of_top_level_runs_are_sent(serve, receiver, settings, webhook, model):
    webhook["events"] = ["run_completed", "run_cancelled"]
    settings["agents"]["boss"] = {"base_class": "ToolCallingAgent", "agents": ["shop"]}
    model.script[:0] = [call("agent_shop", task="hello"), say("hello"), say("done")]
    async with serve() as http:
        await http.runtime.run("boss", "go", run_id="parent")
        await http.runtime.run("shop", "refund", run_id="asks")
        await http.runtime.cancel("asks")
        await eventually(lambda: any(request.type == "run_cancelled" for request in receiver.requests))
        await eventually(lambda: len(receiver.requests) >= 2)
    sent = sorted((request.data["run_id"], request.type) for request in receiver.requests)
    assert sent == [("asks", "run_cancelled"), ("parent", "run_completed")]


async def test_a_run_of_another_process_is_sent_by_the_next_server(serve, receiver):
    async with serve() as http:
        await http.runtime.run("shop", "first")
        await eventually(lambda: receiver.requests)
    assert sgr("run", "shop", "second").returncode == 0
    async with serve():
        await eventually(lambda: "second" in [request.data["answer"] for request in receiver.requests])


async def test_a_receiver_that_hangs_holds_up_no_run_and_no_other_receiver(serve, receiver, settings):
    async def hang(reader, _):
        connections.append(await reader.read(1))
        await asyncio.Future()

    connections = []
    dead = await asyncio.start_server(hang, "127.0.0.1", 0)
    url = f"http://127.0.0.1:{dead.sockets[0].getsockname()[1]}"
    settings["server"]["webhooks"].insert(0, {"url": url, "secret": SECRET, "timeout": 1000})
    async with serve() as http:
        await http.runtime.run("shop", "first")
        await eventually(lambda: connections)
        assert (await http.runtime.run("shop", "second")).answer == "second"
        await eventually(lambda: len(receiver.requests) == 2)
    dead.close()


async def test_a_redirect_is_a_failure_and_is_retried_at_the_same_url(serve, receiver, caplog):
    receiver.status = 307
    async with serve() as http:
        await http.runtime.run("shop", "hello")
        await eventually(lambda: receiver.requests)
        receiver.status = 204
        await eventually(receiver.accepted)
    assert {(request.id, request.path) for request in receiver.requests} == {
        (receiver.requests[0].id, "/hooks/private-path")
    }
    assert "is tried again in 2 s" in caplog.text
    for secret in ("private-path", SECRET):
        assert secret not in caplog.text and secret.encode() not in stored_bytes()


async def test_nothing_more_is_sent_of_a_deleted_run(serve, receiver):
    receiver.status = 500
    async with serve() as http:
        await http.runtime.run("shop", "private", run_id="deleted")
        await eventually(lambda: receiver.requests)
        await http.runtime.delete("deleted")
        await http.runtime.run("shop", "public", run_id="kept")
        # Its third attempt comes seconds after the deleted run's second would.
        await eventually(lambda: len(receiver.requests) >= 4)
    assert [request.data["run_id"] for request in receiver.requests[:4]] == ["deleted", *["kept"] * 3]


async def test_a_server_does_not_start_without_the_secret(serve, webhook):
    webhook["secret"] = "${NO_SUCH_SECRET}"
    with pytest.raises(ConfigError, match="NO_SUCH_SECRET is not set"):
        async with serve():
            pass


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"secret": "my password!"}, "whsec_ and base64"),
        ({"events": ["run_done"]}, "run_completed"),
        ({"url": "example.org/hook"}, "http"),
    ],
)
def test_a_wrong_setting_is_refused(settings, webhook, change, message):
    webhook.update(change)
    Path("config.yaml").write_text(json.dumps(settings))
    with pytest.raises(ConfigError, match=message) as raised:
        Config.from_yaml("config.yaml")
    assert "my password" not in str(raised.value)
