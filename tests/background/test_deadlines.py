"""An approval that nobody decides in time is denied."""

import time
from pathlib import Path

import pytest

from sgr_core import Config, Runtime
from sgr_core.testing import call, say
from tests.background.conftest import poll
from tests.support import eventually


def has_ended(run):
    return run["status"] in ("completed", "failed")


@pytest.fixture(autouse=True)
def short_deadline(settings):
    settings["execution"]["approval_timeout"] = 0.2


async def test_a_tools_own_deadline_wins_and_a_decision_in_time_counts(serve, settings):
    settings["tools"]["refund"]["policy"]["approval_timeout"] = 1000
    async with serve() as http:
        [item] = (await http.runtime.run("shop", "refund", run_id="asks")).pending
        assert 500 < item.expires_at - time.time() <= 1000
        assert (await http.runtime.resume("asks", approvals={item.id: True})).answer == "refunded"


async def test_a_late_approval_runs_nothing_even_with_no_server(serve):
    async with serve():
        pass
    async with Runtime(Config.from_yaml("config.yaml")) as runtime:
        [item] = (await runtime.run("shop", "refund", run_id="asks")).pending
        await eventually(lambda: time.time() > item.expires_at)
        result = await runtime.resume("asks", approvals={item.id: True})
    assert "nobody approved it in time" in result.answer and not Path("refunds").exists()


async def test_a_sub_agents_approval_expires(serve, settings, model):
    settings["agents"]["boss"] = {"base_class": "ToolCallingAgent", "agents": ["shop"]}
    model.script[:0] = [call("agent_shop", task="refund"), call("refund"), say("no luck")]
    async with serve() as http:
        await http.runtime.run("boss", "go", run_id="parent")
        assert "no luck" in (await poll(http, "/runs/parent", has_ended))["answer"]
    assert "nobody approved it in time" in str(model.requests[2]) and not Path("refunds").exists()


async def test_a_workflows_approval_expires(serve, settings):
    steps = [{"id": "agreed", "approval": "Go on?"}, {"id": "done", "agent": "shop", "prompt": "hello"}]
    settings["workflows"] = {"careful": {"steps": steps}}
    async with serve() as http:
        await http.post("/workflows/careful/run", json={"run_id": "flow"})
        assert (await poll(http, "/runs/flow", has_ended))["status"] == "failed"


async def test_a_question_has_no_deadline(serve, settings, model):
    settings["agents"]["shop"]["tools"] = ["clarification_tool"]
    arguments = {"reasoning": "Unclear.", "unclear_terms": ["it"], "assumptions": ["a", "b"]}
    model.script[:0] = [call("clarification_tool", questions=["Which?"], **arguments)]
    async with serve() as http:
        [item] = (await http.runtime.run("shop", "do it")).pending
    assert (item.kind, item.expires_at) == ("clarification", None)
