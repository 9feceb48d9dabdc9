"""No request and no key can starve the others, and no user's code stops the server."""

import asyncio
import json
import sys
import tracemalloc
from pathlib import Path

import httpx2
import pytest

from sgr_core.server import limits
from sgr_core.testing import call, say
from tests.server.serving import KEYS, Process, frames, key
from tests.support import PATIENCE, eventually

RUN, CHAT, JSON = "/agents/shop/run", "/v1/chat/completions", {"Content-Type": "application/json"}


@pytest.fixture(autouse=True)
def script(model):
    """The prompt names a tool, which is called once."""

    def step(request):
        tool = request["messages"][1]["content"]
        if len(request["messages"]) > 2 or tool == "hello":
            return say("Done.")
        arguments = {"refund": {"order": "A1"}, "clarification": {"questions": ["Which?"]}}
        return call(tool, **arguments.get(tool, {}))

    model.script += [step]


def with_acme(config, **settings):
    config.server.api_keys = [entry | settings if entry["key"] == "acme-key" else entry for entry in KEYS]


async def start(http, who, prompt, **body):
    params = {"wait": prompt != "slow"}
    return await http.post(RUN, json={"prompt": prompt} | body, params=params, headers=key(who))


async def test_one_key_cannot_take_every_slot(http, config, keys, shop):
    config.server.max_concurrent_runs = 10
    replies = await asyncio.gather(*(start(http, "acme", "slow") for _ in range(12)))
    assert sorted(reply.status_code for reply in replies) == [202] * 8 + [429] * 4
    assert [(await start(http, "zeta", "slow")).status_code for _ in range(2)] == [202, 429]
    assert (await start(http, "admin", "hello")).json()["answer"] == "Done."


async def test_a_keys_own_limit_counts_only_the_runs_that_are_going(http, config, shop):
    with_acme(config, max_concurrent_runs=1)
    for prompt in ("hello", "refund", "hello", "slow"):
        assert (await start(http, "acme", prompt, run_id=prompt)).is_success
    for refused in (
        await start(http, "acme", "hello"),
        await http.post("/runs/hello/fork", headers=key("acme")),
    ):
        assert refused.status_code == 429 and "its max_concurrent_runs" in refused.text
    assert (await start(http, "acme", "slow", run_id="slow")).status_code == 202  # it attaches
    assert (await start(http, "zeta", "hello")).status_code == 200
    await http.post("/runs/slow/cancel", headers=key("acme"))
    assert (await start(http, "acme", "hello")).status_code == 200


async def test_a_key_over_its_rate_is_told_when_to_come_back(http, config, monkeypatch):
    with_acme(config, max_requests_per_minute=2)
    assert [(await http.get("/runs", headers=key("acme"))).status_code for _ in range(3)] == [200, 200, 429]
    refused = await start(http, "acme", "hello")
    assert refused.status_code == 429 and 0 < int(refused.headers["retry-after"]) <= 60
    played = await http.post(
        "/studio/playground", data={"name": "shop", "text": "hello"}, headers=key("acme")
    )
    assert played.status_code == 429
    assert (await start(http, "zeta", "hello")).status_code == 200
    monkeypatch.setattr(limits, "WINDOW_SECONDS", 0)
    assert (await start(http, "acme", "hello")).status_code == 200


async def test_deciding_and_cancelling_get_no_429(http, config, shop):
    with_acme(config, max_concurrent_runs=1, max_requests_per_minute=4)
    refund = (await start(http, "acme", "refund")).json()
    question = (await start(http, "acme", "clarification")).json()
    chat = {"model": "shop", "messages": [{"role": "user", "content": "clarification"}]}
    asked = (await http.post(CHAT, json=chat, headers=key("acme"))).json()["choices"][0]["message"]
    await start(http, "acme", "slow", run_id="slow")
    config.server.max_concurrent_runs = 1
    await eventually(lambda: shop.entered)
    assert (await start(http, "admin", "hello")).status_code == 429

    chat["messages"] += [asked, {"role": "user", "content": "This."}]
    for who, path, body in [
        ("admin", f"/runs/{refund['run_id']}/resume", {"approvals": {refund["pending"][0]["id"]: False}}),
        ("acme", f"/runs/{question['run_id']}/resume", {"answers": {question["pending"][0]["id"]: "This."}}),
        ("acme", CHAT, chat),
        ("acme", "/runs/slow/cancel", None),
    ]:
        assert (await http.post(path, json=body, headers=key(who))).status_code == 200, path


def many(item, count):
    return b",".join([item] * count)


@pytest.mark.parametrize(
    ("path", "body", "status"),
    [
        (RUN, lambda: b'{"messages":[%s]}' % many(b"1", 1_000_000), 413),
        (RUN, lambda: b'{"context":{"a":[%s]}}' % many(b"{}", 700_000), 413),
        (RUN, lambda: ('["\\"",%s]' % ",".join(["[]"] * 350_000)).encode("utf-16"), 413),  # noqa: UP031
        (RUN, lambda: b'{"messages":[%s]}' % many(b"12345678", 240_000), 422),
        (RUN, lambda: b'{"model":[%s]}' % many(b"12345678", 240_000), 422),
        (RUN, lambda: json.dumps({"approvals": dict.fromkeys(range(50_000), "x" * 30)}).encode(), 422),
        (CHAT, lambda: b'{"messages":[%s]}' % many(b"12345678", 240_000), 422),
        (CHAT, lambda: b'{"messages":[{}],"model":"%s"}' % (b"x" * 2_000_000), 422),
        ("/studio/sign-in", lambda: b"key=" + b"%41" * 700_000, 413),
    ],
)
async def test_an_invalid_body_is_refused_in_memory_near_its_size(http, path, body, status):
    await http.post(path, json={"messages": 1})
    body = body()
    tracemalloc.start()
    try:
        reply = await http.post(path, content=body, headers=JSON)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert reply.status_code == status and len(reply.text) < 2000
    assert peak < 15 * len(body)


async def test_commas_inside_a_text_are_not_values(http, config):
    config.server.max_body_values = 20
    body = {"prompt": "hello", "context": {"table": '"a",[1],{2}\\\n' * 1000}}
    assert (await http.post(RUN, json=body)).json()["answer"] == "Done."
    refused = await http.post(RUN, json=body | {"context": {"table": [0] * 20}})
    assert refused.status_code == 413 and "server.max_body_values" in refused.text


EXITS = """
import asyncio, sys
from sgr_core import BaseStreamingGenerator

class Panic(BaseException):
    pass

async def leave():
    sys.exit(3)

async def background() -> str:
    "Start a task."
    task = asyncio.create_task(leave())
    await asyncio.wait([task])
    return type(task.exception()).__name__

class Exits(BaseStreamingGenerator):
    def render(self, event):
        sys.exit(3)

def interrupt(text):
    raise KeyboardInterrupt

def panic(context):
    raise Panic("in a function")
"""
AGENTS = """
agents:
  task: {tools: [exits.background]}
  format: {execution: {streaming_generator: exits.Exits}}
  processor: {processors: [exits.interrupt]}
  dynamic: {prompts: {system_prompt_str: {function: exits.panic}}}
"""


@pytest.mark.skipif(sys.platform == "win32", reason="needs signals")
def test_no_exception_from_a_users_code_stops_the_server(project):
    project(exits_py=EXITS, agents_yaml=AGENTS)

    def chat(agent, prompt="hello"):
        body = {"model": agent, "messages": [{"role": "user", "content": prompt}], "stream": True}
        return http.post(CHAT, json=body)

    with Process("serve") as server, httpx2.Client(base_url=server.url, timeout=PATIENCE) as http:
        assert "Done." in chat("task", "background").text
        assert "SystemExit" in frames(chat("format").text)[0]["data"]["error"]["message"]
        assert "the processor interrupt raised" in chat("processor").text
        assert "Panic" in chat("dynamic").text
        Path("quits.py").write_text("raise SystemExit")
        Path("agents.yaml").write_text("agents: {task: {tools: [quits.tool]}}")
        while http.get("/health").json()["config_is_current"]:
            pass
        assert chat("format").status_code == 200
        server.process.terminate()
        assert server.process.wait(PATIENCE) == 0
