"""What is sent: each server's own form of a request, headers, and the way through a proxy."""

import asyncio
import contextlib
import json
import re
import socket

import pytest

from sgr_core import Config, Runtime
from sgr_core.llm.base import ModelRequest
from sgr_core.llm.endpoint import endpoints
from sgr_core.llm.models import request_body
from sgr_core.testing import Reply, call, error, say
from tests.wire.frames import define, event, frame, piece, stream, text

OPENAI = "https://api.openai.com/v1"
ABSENT = "(absent)"
pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning:openai")  # of its own proxy code


@pytest.mark.parametrize(
    ("url", "name", "more", "wanted"),
    [
        (OPENAI, "gpt-4o", {}, {"max_completion_tokens": 8000, "max_tokens": ABSENT, "temperature": 0.4}),
        (OPENAI, "o3-mini", {"top_p": 0.5}, {"temperature": ABSENT, "top_p": ABSENT}),
        (OPENAI, "gpt-5-mini", {}, {"temperature": ABSENT}),
        (OPENAI, "gpt-5.2", {}, {"temperature": 0.4}),
        (OPENAI, "gpt-5.2", {"reasoning_effort": "high"}, {"temperature": ABSENT}),
        (OPENAI, "gpt-5.6", {}, {"reasoning_effort": "none"}),
        (OPENAI, "o3", {"quirks": {"sampling": True}}, {"temperature": 0.4}),
        ("https://openrouter.ai/api/v1", "openai/o3", {}, {"max_tokens": 8000, "temperature": ABSENT}),
        ("https://api.mistral.ai/v1", "mistral-large", {}, {"max_tokens": 8000, "stream_options": ABSENT}),
        ("http://localhost:11434/v1", "olmo", {}, {"max_tokens": 8000, "temperature": 0.4}),
        ("http://localhost/v1", "m", {"max_tokens": None, "seed": 1}, {"max_tokens": ABSENT, "seed": 1}),
        ("http://localhost/v1", "m", {"extra_body": {"temperature": 2}}, {"temperature": 2}),
    ],
)
def test_the_body_follows_the_endpoint_and_the_model(url, name, more, wanted):
    config = Config(llm={"base_url": url, "model": name, **more})
    body = request_body(
        ModelRequest(endpoints(config.llm, config.variable)[0], [], chat_fields={"tools": []})
    )
    assert {key: body.get(key, ABSENT) for key in wanted} == wanted


@pytest.mark.parametrize(
    ("strategy", "quirks", "key", "wanted"),
    [
        ("ToolCallingAgent", {}, "tool_choice", "required"),
        ("ToolCallingAgent", {"tool_choice": "auto"}, "tool_choice", "auto"),
        ("ToolCallingAgent", {"tool_choice": "omit"}, "tool_choice", ABSENT),
        ("ToolCallingAgent", {"stream": False}, "stream_options", ABSENT),
        ("SGRAgent", {"stream": False}, "stream", False),
        ("SGRAgent", {"response_format": "json_object"}, "response_format", {"type": "json_object"}),
        ("SGRAgent", {"response_format": "omit"}, "response_format", ABSENT),
    ],
)
async def test_yaml_overrides_a_quirk(runtime, config, model, strategy, quirks, key, wanted):
    calls = define(config, strategy, llm={"quirks": quirks})
    model.script += [call("echo", text="x"), say("DONE")]
    assert ((await runtime.run("probe", "Go.")).answer, calls) == ("DONE", ["x"])
    assert model.requests[0].get(key, ABSENT) == wanted
    assert strategy != "SGRAgent" or "echo(text: string)" in model.requests[0]["messages"][0]["content"]


async def test_mistral_gets_ids_of_nine_letters_and_digits(runtime, config, model):
    define(config, llm={"model": "devstral"})
    model.script += [call("ping"), say("DONE")]
    await runtime.run("probe", "Go.")
    assert re.fullmatch("[a-zA-Z0-9]{9}", model.requests[1]["messages"][-1]["tool_call_id"])


async def test_a_fallback_gets_none_of_another_providers_fields(runtime, config, model):
    define(config, llm={"model": ["first", "second"]})
    signed = stream(frame({"reasoning_content": "OWN"}), piece(id="OWN:0", extra_content={"OWN": 1}))
    model.script += [Reply(frames=signed), error(401), say("DONE")]
    assert (await runtime.run("probe", "Go.")).answer == "DONE"
    assert "OWN" in json.dumps(model.requests[1]) and "OWN" not in json.dumps(model.requests[2])


def test_headers_and_keys_go_only_where_they_belong(model, monkeypatch):
    for name in ("OPENAI_API_KEY", "OPENAI_ORG_ID", "OPENAI_PROJECT_ID"):
        monkeypatch.setenv(name, "for-openai-only")
    model.script += [say("DONE")] * 2
    config = Config(llm={"base_url": model.url}, storage={"url": "memory"})
    runtime = Runtime(config)
    define(config, llm={"extra_headers": {"x-team": "blue"}})
    runtime.run_sync("probe", "Go.")
    assert model.headers[0]["x-team"] == "blue" and "authorization" not in model.headers[0]
    assert "for-openai-only" not in str(model.headers)
    define(config, llm={"extra_headers": {"authorization": "Basic abc"}})
    runtime.run_sync("probe", "Go.")
    assert model.headers[1]["authorization"] == "Basic abc"


async def test_usage_is_the_last_total_and_is_priced(runtime, config, model):
    define(config, llm={"prices": {"scripted": {"input": 2, "output": 10, "cached_input": 1}}})
    totals = [
        event(
            {
                "usage": {
                    "prompt_tokens": 1000,
                    "completion_tokens": n,
                    "prompt_tokens_details": {"cached_tokens": 400},
                }
            }
        )
        for n in (1, 100)
    ]
    model.script += [
        Reply(frames=stream(totals[0], frame({"content": "DONE"}), totals[1], finish="stop")),
        Reply(frames=text("DONE")),
    ]
    usage = (await runtime.run("probe", "Go.")).usage
    assert (usage.total_tokens, usage.estimated, usage.cost) == (1100, False, pytest.approx(0.0026))
    usage = (await runtime.run("probe", "Go.")).usage
    assert usage.estimated and usage.total_tokens > 0


@pytest.fixture
async def proxy(model):
    """An HTTP and SOCKS5 proxy that leads only to the scripted model. Gives its port and what it was asked."""
    asked, tasks = [], []

    async def pipe(reader, writer):
        with contextlib.closing(writer), contextlib.suppress(ConnectionError):
            while data := await reader.read(65536):
                writer.write(data)

    async def serve(reader, writer):
        tasks.append(asyncio.current_task())
        if (first := await reader.read(65536))[0] == 5:
            writer.write(b"\x05\x00")
            asked.append(socket.inet_ntoa((await reader.read(100))[4:8]))
            writer.write(b"\x05\x00\x00\x01" + bytes(6))
            first = b""
        else:
            asked.append(first.decode())
        from_model, to_model = await asyncio.open_connection(
            "127.0.0.1", int(re.findall(r"\d+", model.url)[4])
        )
        to_model.write(first)
        await asyncio.gather(pipe(reader, to_model), pipe(from_model, writer))

    server = await asyncio.start_server(serve, "127.0.0.1", 0)
    yield server.sockets[0].getsockname()[1], asked
    server.close()
    for task in tasks:
        task.cancel()


@pytest.mark.parametrize(
    ("url", "sign"),
    [
        ("http://127.0.0.1", "POST http://127.0.0.1"),
        ("http://ann:pw@127.0.0.1", "Basic YW5uOnB3"),
        ("socks5://127.0.0.1", "127.0.0.1"),
    ],
)
async def test_requests_go_through_the_proxy(proxy, runtime, config, model, url, sign):
    port, asked = proxy
    define(config, llm={"proxy": f"{url}:{port}"})
    model.script += [call("ping"), say("DONE")]
    assert (await runtime.run("probe", "Go.")).answer == "DONE"
    assert asked and all(sign in each for each in asked)


async def test_the_proxy_of_the_environment_is_used(proxy, runtime, config, model, monkeypatch):
    monkeypatch.setenv("HTTP_PROXY", f"http://127.0.0.1:{proxy[0]}")
    define(config)
    model.script.append(say("DONE"))
    assert (await runtime.run("probe", "Go.")).answer == "DONE" and proxy[1]


async def test_a_proxy_that_is_down_is_named_without_its_password(runtime, config, model):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        define(config, llm={"proxy": f"http://ann:hunter22@127.0.0.1:{unused.getsockname()[1]}"})
        result = await runtime.run("probe", "Go.")
    assert "llm.proxy" in result.error and "hunter22" not in result.error and not model.requests
