"""The real command: killed, stopped, restarted, and refusing to start."""

import signal
import socket
from pathlib import Path

import httpx2
import pytest

from sgr_core.testing import call, say
from tests.server.serving import Process, frames
from tests.support import PATIENCE, sgr, wait_until

TOOLS = """
import asyncio, pathlib

def charge() -> str:
    "Take money."
    with open("charges", "a") as file:
        file.write("x")
    return "charged"

async def wait() -> str:
    "Wait for a file."
    with open("entered", "a") as file:
        file.write("x")
    while not pathlib.Path("gate").exists():
        await asyncio.sleep(0.01)
    return "at last"
"""
AGENTS = """
tools:
  charge: {base_class: tools.charge}
  wait: {base_class: tools.wait, policy: {idempotent: true}}
  ship: {base_class: tools.wait}
agents:
  shop: {tools: [charge, wait, ship]}
"""
CHAT = {"model": "shop", "messages": [{"role": "user", "content": "wait"}]}


@pytest.fixture(autouse=True)
def shop(project, model):
    def step(request):
        told = str(request["messages"][1:])
        if "charged" not in told:
            return call("charge")
        return say("Done.") if "at last" in told else call("ship" if "ship" in told else "wait")

    project(tools_py=TOOLS, agents_yaml=AGENTS)
    model.script += [step]


@pytest.fixture
def http():
    with httpx2.Client(timeout=PATIENCE) as client:
        yield client


def begin(http, server, prompt):
    reply = http.post(f"{server.url}/agents/shop/run?wait=false", json={"prompt": prompt, "run_id": prompt})
    assert reply.status_code == 202


def entered(times):
    wait_until(lambda: Path("entered").exists() and len(Path("entered").read_text()) == times)


def last_event(http, server, run_id):
    wait_until(lambda: http.get(f"{server.url}/runs/{run_id}").json()["status"] != "running")
    return frames(http.get(f"{server.url}/runs/{run_id}/events").text)[-1]["data"]


def test_after_a_kill_the_server_resumes_its_own_runs_and_repeats_no_effect(http):
    with Process("serve") as server, Process("mcp", "--http") as other:
        begin(http, server, "wait")
        begin(http, server, "ship")
        asked = {"name": "shop", "arguments": {"prompt": "wait"}}
        message = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": asked}
        with http.stream("POST", f"{other.url}/mcp", json=message):
            entered(3)
    Path("gate").touch()
    with Process("serve") as server:
        assert last_event(http, server, "wait")["answer"] == "Done."
        assert [item["kind"] for item in last_event(http, server, "ship")["pending"]] == ["in_doubt"]
        assert len(http.get(f"{server.url}/runs?status=running").json()["data"]) == 1  # the other door's
    assert (Path("charges").read_text(), Path("entered").read_text()) == ("xxx", "xxxx")


def test_sigterm_lets_runs_finish_and_takes_no_new_one(http):
    with Process("serve") as server:
        with http.stream("POST", f"{server.url}/v1/chat/completions", json=CHAT | {"stream": True}) as reply:
            entered(1)
            server.process.send_signal(signal.SIGTERM)
            wait_until(lambda: http.get(f"{server.url}/health").status_code == 503)
            refused = http.post(f"{server.url}/v1/chat/completions", json=CHAT)
            assert (refused.status_code, refused.headers["x-should-retry"]) == (503, "true")
            Path("gate").touch()
            assert '"finish_reason":"stop"' in reply.read().decode()
        assert server.process.wait(PATIENCE) == 0 and "Traceback" not in server.log


def test_a_run_that_outlasts_the_drain_goes_to_a_server_that_is_already_up(http, monkeypatch):
    monkeypatch.setenv("SGR__SERVER__DRAIN_SECONDS", "0.1")
    with Process("serve") as old:
        chat = f"{old.url}/v1/chat/completions"
        with http.stream("POST", chat, json=CHAT | {"stream": True}) as reply, Process("serve") as new:
            entered(1)
            old.process.send_signal(signal.SIGTERM)
            told = frames(reply.read().decode())[-2]["data"]["error"]
            assert "the server is stopping" in told["message"]
            assert old.process.wait(PATIENCE) == 0 and "Traceback" not in old.log
            Path("gate").touch()
            assert last_event(http, new, told["run_id"])["answer"] == "Done."
    assert Path("charges").read_text() == "x"


def test_a_wide_address_without_keys_and_a_taken_port_are_refused():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = str(taken.getsockname()[1])
        wide, busy = sgr("serve", "--host", "0.0.0.0", "--port", port), sgr("serve", "--port", port)
    assert wide.returncode == 2 and "--allow-open-access" in wide.stderr
    assert busy.returncode == 2 and "already in use; choose another" in busy.stderr


def test_a_broken_project_does_not_start():
    Path("agents.yaml").write_text("agents:\n  shop:\n    tools: [calculater]\n")
    done = sgr("serve", "--port", "0")
    assert done.returncode == 2 and done.stderr.startswith("agents.yaml:3: ")


def test_near_the_end_of_a_drain_a_call_may_finish_but_no_other_starts(http, monkeypatch):
    monkeypatch.setenv("SGR__SERVER__DRAIN_SECONDS", "5")
    with Process("serve") as server:
        with http.stream("POST", f"{server.url}/agents/shop/stream", json={"prompt": "ship"}) as reply:
            entered(1)
            server.process.send_signal(signal.SIGTERM)
            wait_until(lambda: "no further call starts" in server.log)
            Path("gate").touch()
            *_, finished, lost = frames(reply.read().decode())
        assert (finished["data"]["content"], lost["event"]) == ("at last", "error")
        assert server.process.wait(PATIENCE) == 0 and "ERROR" not in server.log
