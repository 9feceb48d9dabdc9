"""The ready agent in configs/helpdesk, with a real FastAPI service and a database."""

import contextlib
import json
import socket
import sqlite3
import subprocess
import threading
from types import SimpleNamespace
from typing import Annotated

import pytest
import uvicorn
from fastapi import Body, Depends, FastAPI, Header, HTTPException

from sgr_core import Config, Runtime
from sgr_core.testing import call, say
from tests.support import PATIENCE, ROOT, SGR, last_message, sgr, stored_bytes, wait_until

pytest.importorskip("sqlalchemy", reason="the sql extra is not installed")
FOLDER = ROOT / "configs/helpdesk"
FILES = ("-c", "config.yaml", "-a", str(FOLDER / "agents.yaml"))
KEY = "sh0p-k3y-5c4b3a2918"
ORDERS = {"ann": {"A17": {"sku": "K1", "total": 40}}, "bo": {"B02": {"sku": "B1", "total": 650}}}


def shop_app(state):
    def check_key(x_key: Annotated[str, Header()]):
        if x_key != KEY:
            raise HTTPException(401)

    app = FastAPI(dependencies=[Depends(check_key)])

    @app.get("/customers/{customer}/orders", operation_id="get_orders")
    def get_orders(customer: str, status: str | None = None):
        return ORDERS[customer]

    @app.post("/customers/{customer}/orders/{order}/refunds", operation_id="refund")
    def refund(
        customer: str,
        order: str,
        amount: Annotated[float, Body(embed=True)],
        idempotency_key: Annotated[str, Header()],
    ):
        if order not in ORDERS[customer]:
            raise HTTPException(404, f"there is no order {order}")
        state.refunds.setdefault(idempotency_key, (customer, order, amount))
        state.may_answer.wait()
        return {"refunded": amount}

    return app


@pytest.fixture
def shop(project, folder, monkeypatch):
    project()
    with contextlib.closing(sqlite3.connect("catalog.db")) as db:
        db.executescript(
            "CREATE TABLE products (sku TEXT, name TEXT); INSERT INTO products VALUES ('K1', 'kettle')"
        )
    state = SimpleNamespace(refunds={}, may_answer=threading.Event())
    state.may_answer.set()
    server = uvicorn.Server(uvicorn.Config(shop_app(state), log_config=None))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        state.url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        monkeypatch.setenv("SHOP_URL", state.url)
        monkeypatch.setenv("SHOP_KEY", KEY)
        monkeypatch.setenv("CATALOG_DB", f"sqlite:///{folder / 'catalog.db'}")
        (thread := threading.Thread(target=server.run, args=([listener],))).start()
        yield state
        state.may_answer.set()
        server.should_exit = True
        thread.join()


def load():
    return Runtime(Config.from_yaml("config.yaml").definitions_from_yaml(FOLDER / "agents.yaml"))


@pytest.mark.parametrize("spec", ["the file", "FastAPI's own"])
async def test_a_customer_gets_a_refund_and_nobody_elses(shop, model, spec):
    assert not list(FOLDER.rglob("*.py"))
    model.script += [
        call("shop_get_orders"),
        call("catalog_query", sql="SELECT name FROM products WHERE sku = 'K1'"),
        call("handbook", query="refund"),
        call("shop_get_orders", customer="bo"),
        call("shop_refund", order="A17", amount=400),
        call("shop_refund", order="B02", amount=40),
        call("shop_refund", order="A17", amount=40),
        say("Refunded."),
    ]
    async with load() as runtime:
        if spec != "the file":
            runtime.config.tools["shop"].spec = f"{shop.url}/openapi.json"
        result = await runtime.run("helpdesk", "My kettle leaks.", resource_id="ann")
        for _ in range(2):
            (item,) = result.pending
            assert item.approver == "owner" and "/customers/ann/" in item.preview and not shop.refunds
            result = await runtime.resume(result.run_id, approvals={item.id: True})
    told = [message["content"] for message in model.requests[-1]["messages"] if message["role"] == "tool"]
    expected = [
        "A17",
        "kettle",
        "30 days",
        "no argument 'customer'",
        "denied",
        "HTTP 404",
        '{"refunded":40.0}',
    ]
    assert all(words in text for words, text in zip(expected, told, strict=True)), told
    assert result.answer == "Refunded." and list(shop.refunds.values()) == [("ann", "A17", 40)]
    assert "650" not in json.dumps(told) and KEY.encode() not in stored_bytes()


async def test_a_refund_that_a_crash_cuts_off_is_in_doubt_and_is_paid_once(shop, model):
    model.script += [call("shop_refund", order="A17", amount=40), say("Refunded.")]
    assert sgr("check", *FILES).stdout.startswith("OK")
    async with load() as runtime:
        await runtime.run("helpdesk", "My kettle leaks.", resource_id="ann", run_id="r")
    shop.may_answer.clear()
    with subprocess.Popen([*SGR, "runs", "approve", "r", *FILES], stdin=subprocess.DEVNULL) as process:
        wait_until(lambda: shop.refunds or process.poll() is not None)
        process.kill()
    shop.may_answer.set()
    async with load() as runtime:
        (item,) = (await runtime.resume("r")).pending
        assert item.kind == "in_doubt"
        await runtime.resume("r", approvals={item.id: True})
    assert last_message(model) == '{"refunded":40.0}' and len(shop.refunds) == 1


async def test_documents_facts_a_skill_and_a_handoff_outlive_a_kill(shop, model):
    fact, asked, killed = "Wants answers by email.", threading.Event(), threading.Event()

    def hang(request):
        asked.set()
        killed.wait(PATIENCE)
        return say("Nobody reads this.")

    def last_request():
        return json.dumps(model.requests[-1])

    model.script += [
        call("remember", fact=fact),
        call("use_skill", skill_name="damaged-goods"),
        call("read_skill_file", skill_name="damaged-goods", path="references/checklist.md"),
        call("handbook", query="arrives broken"),
        call("handoff_accounts"),
        hang,
    ]
    command = [
        "run",
        "helpdesk",
        "My boiler came broken.",
        "--resource",
        "bo",
        "--thread",
        "t",
        "--run-id",
        "r",
    ]
    with subprocess.Popen([*SGR, *command, *FILES], stdin=subprocess.DEVNULL) as process:
        wait_until(lambda: asked.is_set() or process.poll() is not None)
        process.kill()
    killed.set()
    assert process.returncode == -9
    interrupted = model.requests[5]

    model.script[:] = [call("shop_refund", order="B02", amount=650), say("Refunded in full [1].")]
    async with load() as runtime:
        (item,) = (await runtime.resume("r")).pending
        assert model.requests[6:] == [interrupted]
        for words in ("accounts team. Check", fact, "unplug", "parcel damaged", "is refunded in full"):
            assert words in last_request()
        assert item.approver != "owner" and not shop.refunds
        result = await runtime.resume("r", approvals={item.id: True})
        assert (result.agent, result.answer) == ("accounts", "Refunded in full [1].")
        assert result.sources[0].url == "handbook/warranty.md#warranty/damaged-goods"
        assert list(shop.refunds.values()) == [("bo", "B02", 650)]
        started = [event.tool for event in await runtime.events("r") if event.type == "tool_started"]
        assert len(started) == len(set(started)) == 7  # with final_answer

        for owner, thread, agent in [
            ("bo", "t", "accounts"),
            ("bo", "new", "helpdesk"),
            ("ann", "t", "helpdesk"),
        ]:
            model.script += [say("Hello.")]
            result = await runtime.run("helpdesk", "Hello?", resource_id=owner, thread_id=thread)
            assert (result.agent or "helpdesk") == agent and (fact in last_request()) == (owner == "bo")
