"""The routes, headers and command lines of sgr-agent-core."""

import subprocess
import sys
from pathlib import Path

import httpx2
import pytest

from sgr_core.testing import call, say
from tests.server.serving import Process, frames
from tests.support import PATIENCE, last_message, wait_until

ASK, ANSWER = [{"role": "user", "content": "Help"}], [{"role": "user", "content": "A17"}]
WHICH = call("clarification", questions=["Which order?"])


def content(reply):
    chunks = [frame["data"] for frame in frames(reply.text)[:-1]]
    return "".join(chunk["choices"][0]["delta"].get("content", "") for chunk in chunks)


@pytest.fixture
async def waiting(http, model):
    """The id of a run that asked a question. Its request named neither a model nor `stream`."""
    model.script += [WHICH, say("Shipped.")]
    reply = await http.post("/v1/chat/completions", json={"messages": ASK})
    assert content(reply).startswith("Which order?") and reply.headers["x-agent-model"] == "shop"
    return reply.headers["x-agent-id"]


@pytest.mark.parametrize("way", ["route", "model", "text"])
async def test_each_way_to_answer_continues_the_run(http, model, waiting, way):
    quoted = [*ASK, {"role": "assistant", "content": f"Agent {waiting} started"}, *ANSWER]
    path, body = {
        "route": (f"/agents/{waiting}/provide_clarification", {"messages": ANSWER}),
        "model": ("/v1/chat/completions", {"model": waiting, "messages": ANSWER, "stream": True}),
        "text": ("/v1/chat/completions", {"model": "shop", "messages": quoted, "stream": True}),
    }[way]
    reply = await http.post(path, json=body)
    assert (content(reply), reply.headers["x-agent-id"]) == ("Shipped.", waiting)
    assert "A17" in last_message(model)
    state = (await http.get(f"/agents/{waiting}/state")).json()
    assert (state["state"], state["execution_result"], state["clarifications_used"]) == (
        "completed",
        "Shipped.",
        1,
    )
    assert (
        await http.post(f"/agents/{waiting}/provide_clarification", json={"messages": ANSWER})
    ).status_code == 409


async def test_runs_are_listed_cancelled_and_deleted(http, waiting):
    listed = (await http.get("/agents")).json()
    (agent,) = listed["agents"]
    assert (listed["total"], agent["agent_id"], agent["task_messages"]) == (1, waiting, ASK)
    assert agent["state"] == "waiting_for_clarification"
    cancelled = (await http.post(f"/agents/{waiting}/cancel")).json()
    assert cancelled == {"agent_id": waiting, "cancelled": True, "state": "cancelled"}
    deleted = (await http.delete(f"/agents/{waiting}")).json()
    assert deleted == {"agent_id": waiting, "deleted": True, "final_state": "cancelled"}
    gone = await http.get(f"/agents/{waiting}/state")
    assert (gone.status_code, gone.json()["detail"]) == (404, f"no run {waiting!r}")


async def test_skills_are_listed(http, config):
    Path("skills/tax").mkdir(parents=True)
    Path("skills/tax/SKILL.md").write_text("---\nname: tax\ndescription: Rates.\n---\nSteps.")
    config.agents["shop"].skills = ["skills"]
    listed = [{"model": "shop", "skills": [{"name": "tax", "description": "Rates."}]}]
    assert (await http.get("/v1/skills?model=shop")).json() == {"object": "list", "data": listed}


async def test_the_small_routes(http):
    assert (await http.get("/health")).json()["status"] == "healthy"
    assert (await http.get("/v1/skills?model=shop")).json()["data"] == [{"model": "shop", "skills": []}]
    assert (await http.post("/v1/chat/completions", json={"messages": []})).status_code == 422


def test_a_bare_command_serves_with_its_flags_and_variables(project, monkeypatch):
    logs = """
version: 1
handlers: {file: {class: logging.FileHandler, filename: access.log}}
loggers: {uvicorn.access: {handlers: [file], level: INFO}}
"""
    project(more_yaml="agents: {helper: {}}", logging_config_yaml=logs)
    monkeypatch.setenv("AGENTS_FILE", "more.yaml")
    with Process("--config-file", "config.yaml") as server:
        assert "Serving on http://127.0.0.1" in server.log
        assert [
            each["id"] for each in httpx2.get(f"{server.url}/v1/models", timeout=PATIENCE).json()["data"]
        ] == ["helper"]
        wait_until(lambda: "GET /v1/models" in Path("access.log").read_text())


@pytest.mark.parametrize(
    ("args", "typed"), [(["Where", "is", "it?"], "A17\n"), ([], "Where is it?\nA17\nquit\n")]
)
def test_sgrsh_takes_answers_from_stdin(project, model, args, typed):
    project(agents_yaml="agents: {first: {}, dialog_agent: {tools: [clarification_tool]}}")
    model.script += [WHICH, say("Shipped.")]
    command = [Path(sys.executable).with_name("sgrsh"), "-c", "config.yaml", *args]
    done = subprocess.run(command, input=typed, capture_output=True, encoding="utf-8", timeout=PATIENCE)
    assert (done.returncode, done.stdout) == (0, "Shipped.\n"), done.stderr
    assert "Where is it?" in str(model.requests[0]) and "A17" in last_message(model)
