"""Webhooks, deadlines and schedules across a kill -9 of every process, on SQLite and on a cluster."""

import time
from datetime import datetime
from pathlib import Path

from tests.support import wait_until


def test_webhooks_that_were_refused_or_under_way_arrive_with_the_same_ids(site, receiver):
    site.settings["server"] = {"webhooks": [receiver.webhook | {"timeout": 3}]}
    receiver.status = 500
    site.start()
    waiting = site.post("/agents/shop/run", prompt="refund", run_id="asks").json()
    wait_until(lambda: receiver.requests)
    receiver.is_answering.clear()
    site.post("/agents/shop/run", prompt="hello", run_id="greets")
    wait_until(lambda: any(request.data["run_id"] == "greets" for request in receiver.requests))
    site.kill()
    first_ids = {request.id for request in receiver.requests}

    receiver.status = 204
    receiver.is_answering.set()
    site.start()
    wait_until(lambda: len(receiver.accepted()) == 2)
    assert {request.id for request in receiver.accepted()} == first_ids
    data = {request.type: request.data for request in receiver.accepted()}
    assert data["run_completed"]["answer"] == "hello"
    assert data["run_waiting"]["pending"] == waiting["pending"]
    assert data["run_waiting"]["studio_url"] == f"{site.url}/studio/runs/asks"


def test_a_deadline_that_passes_while_everything_is_down_denies_the_call(site):
    site.settings["tools"]["refund"]["policy"]["approval_timeout"] = 3
    site.start()
    [item] = site.post("/agents/shop/run", prompt="refund", run_id="asks").json()["pending"]
    site.kill()
    wait_until(lambda: time.time() > item["expires_at"])

    site.start()
    assert "nobody approved it in time" in site.wait_for("asks", "completed")["answer"]
    late = site.post("/runs/asks/resume", approvals={item["id"]: True})
    assert late.status_code == 409 and "its deadline" in late.text
    assert not Path("refunds").exists()


def test_two_servers_start_one_run_for_a_tick_and_finish_it_after_a_kill(site, model):
    site.settings["schedules"] = {"digest": {"cron": "*/2 * * * * *", "agent": "shop", "prompt": "wait"}}
    site.start(2)
    wait_until(Path("entered").exists)
    wait_until(lambda: "was still running" in str(site.get("/schedules")["data"][0]["problem"]))
    [first] = site.get("/runs")["data"]
    assert len(model.requests) == 1
    assert datetime.strptime(first["run_id"], "digest-%Y%m%dT%H%M%SZ").second % 2 == 0
    site.kill()

    Path("gate").touch()
    site.start(2)
    assert site.wait_for(first["run_id"], "completed")["answer"] == "at last"
    wait_until(lambda: len(site.get("/runs?status=completed")["data"]) >= 3)
    [listed] = site.get("/schedules")["data"]
    assert listed["last_run"]["run_id"] > first["run_id"]
    assert listed["next_run_at"] > listed["last_run"]["created"]
    first_steps = [request for request in model.requests if request["messages"][-1]["content"] == "wait"]
    assert len(first_steps) <= len(site.get("/runs")["data"])
