"""What holds on all four APIs. The `model` fixture also checks each request against its SDK's types."""

import base64
import json
from dataclasses import replace
from itertools import permutations
from typing import Any, Literal

import pytest
from pydantic import BaseModel, Field

from sgr_core import Runtime
from sgr_core.messages import File, Image
from sgr_core.testing import Reply, ScriptedModel, call, error, say, together
from tests.support import APIS, EVERY_API, last_message, sgr, stored_bytes
from tests.wire.frames import define
from tests.wire.sdk_types import assert_accepted

NATIVE_APIS = pytest.mark.parametrize("api", APIS[1:])
STREAMED_OR_NOT = pytest.mark.parametrize("stream", [True, False])
ECHO = call("echo", text="x")
THINKS = replace(ECHO, thinking="I should echo.")
PNG, PDF = (base64.b64encode(data).decode() for data in (b"\x89PNG picture", b"%PDF-1.4 paper"))
IMAGE, DOCUMENT = Image(f"data:image/png;base64,{PNG}"), File(f"data:application/pdf;base64,{PDF}", "a.pdf")


def has_thinking(body):
    return any(sign in json.dumps(body) for sign in ("signed0", "I should echo."))


@EVERY_API
@STREAMED_OR_NOT
async def test_thinking_is_sent_back_also_after_a_restart(runtime, config, model, stream):
    calls = define(config, llm={"quirks": {"stream": stream}})
    model.script += [THINKS, error(400), say("DONE")]
    assert (await runtime.run("probe", "Go.", run_id="r")).status == "failed"
    async with Runtime(config) as other:
        assert ((await other.resume("r")).answer, calls) == ("DONE", ["x"])
    assert model.bodies[1] == model.bodies[2] and has_thinking(model.bodies[2])


@EVERY_API
async def test_thinking_reaches_live_readers(runtime, config, model):
    define(config)
    model.script.append(replace(say("DONE"), thinking="It is all very simple.", delay=0.05))
    deltas = [event async for event in runtime.stream("probe", "Go.") if event.type == "delta"]
    assert "".join(delta.text for delta in deltas if delta.kind == "reasoning") == "It is all very simple."


@EVERY_API
async def test_thinking_that_a_processor_changes_is_not_kept(runtime, config, model):
    config.processors = [lambda text: text.replace("4111", "[card]")]
    define(config)
    model.script += [THINKS, replace(ECHO, thinking="The card is 4111."), say("DONE")]
    assert (await runtime.run("probe", "Go.")).answer == "DONE"
    assert b"is 4111" not in stored_bytes() and "is 4111" not in json.dumps(model.bodies)
    assert has_thinking(model.bodies[-1])


@pytest.mark.parametrize(
    ("api", "refusal"),
    [
        ("responses", "The encrypted content for item rs_2 could not be verified."),
        ("anthropic", "messages.1.content.0: Invalid `signature` in `thinking` block"),
        ("anthropic", "The block is bound to a different conversation."),
        ("gemini", "Corrupted thought signature."),
    ],
)
async def test_thinking_that_the_server_refuses_is_left_out(runtime, config, model, refusal):
    define(config)
    model.script += [THINKS, error(400, refusal), say("DONE"), error(400, refusal)]
    assert (await runtime.run("probe", "Go.")).answer == "DONE"
    assert [has_thinking(body) for body in model.bodies] == [False, True, False]
    assert refusal in (await runtime.run("probe", "Go.")).error and len(model.bodies) == 4


@pytest.mark.parametrize(("api", "other_api"), list(permutations(APIS, 2)))
async def test_a_run_falls_back_resumes_and_forks_across_apis(runtime, config, model, other_api):
    with ScriptedModel(api=other_api) as other:  # the two models have the same name
        elsewhere = other.llm | {"api": other_api}
        calls = define(config, llm={"fallbacks": [elsewhere]})
        both = replace(together(ECHO, call("ping")), thinking=THINKS.thinking)
        model.script += [both, error(400), error(400)]
        other.script += [call("add", a=2), error(400), say("DONE"), say("FORKED")]
        assert (await runtime.run("probe", "Go.", run_id="r")).status == "failed"
        assert ((await runtime.resume("r")).answer, calls) == ("DONE", ["x", "ping", (2, 1)])
        calls = define(config, llm=elsewhere)
        assert ((await runtime.fork("r", 1, current_config=True)).answer, calls) == ("FORKED", [])
    results = [[m["content"] for m in r["messages"] if m["role"] == "tool"] for r in other.requests[-2:]]
    assert results == [["echo:x", "pong", "sum:3"], ["echo:x", "pong"]]
    for body in other.bodies:
        assert_accepted(other_api, body)
        assert not has_thinking(body)


@EVERY_API
@STREAMED_OR_NOT
async def test_cached_and_reasoning_tokens_are_counted(runtime, config, model, api, stream):
    define(config, llm={"quirks": {"stream": stream}})
    written = 0 if api == "gemini" else 100  # its implicit cache reports no writes
    reported = {"prompt_tokens": 1000, "cached_tokens": 600, "cache_write_tokens": written}
    model.script.append(
        replace(say("DONE"), usage=reported | {"completion_tokens": 50, "reasoning_tokens": 30})
    )
    usage = (await runtime.run("probe", "Go.")).usage
    assert (usage.prompt_tokens, usage.completion_tokens, usage.total_tokens) == (1000, 50, 1050)
    assert (usage.cached_tokens, usage.cache_write_tokens, usage.estimated) == (600, written, False)


@EVERY_API
@STREAMED_OR_NOT
async def test_usage_that_is_not_reported_is_estimated(runtime, config, model, stream):
    define(config, llm={"quirks": {"stream": stream}})
    model.script.append(replace(say("DONE"), usage=None))
    usage = (await runtime.run("probe", "Go.")).usage
    assert usage.estimated and usage.prompt_tokens > 0


@EVERY_API
@STREAMED_OR_NOT
async def test_empty_and_refused_replies_are_paid_for(runtime, config, model, stream):
    define(config, llm={"quirks": {"stream": stream}})
    model.script += [Reply(text=""), Reply(text="I can", stop="refusal")]
    result = await runtime.run("probe", "Go.")
    assert (result.status, result.answer, len(model.requests)) == ("failed", None, 2)
    assert "the model refused" in result.error and result.usage.total_tokens == 240


@EVERY_API
@STREAMED_OR_NOT
async def test_text_that_is_cut_off_is_no_answer(runtime, config, model, stream):
    define(config, llm={"quirks": {"stream": stream}})
    model.script += [Reply(text="The answer is", stop="length"), say("DONE")]
    assert (await runtime.run("probe", "Go.")).answer == "DONE" and "token limit" in last_message(model)


@pytest.mark.parametrize("api", ["responses", "anthropic"])
@STREAMED_OR_NOT
async def test_a_call_that_is_cut_off_is_not_run(runtime, config, model, stream):
    calls = define(config, llm={"quirks": {"stream": stream}})
    model.script += [replace(ECHO, stop="length"), say("DONE")]
    assert ((await runtime.run("probe", "Go.")).answer, calls) == ("DONE", [])
    assert "token limit" in last_message(model)


@EVERY_API
@pytest.mark.parametrize(
    ("fault", "said"),
    [
        (error(529, "Overloaded"), "failed 2 times: HTTP 529: Overloaded"),
        (Reply(frames=["<html>Bad gateway"], status=502), "failed 2 times: HTTP 502: <html>Bad gateway"),
        (Reply(frames=["<html>Welcome"]), "check llm.base_url"),
        (Reply(frames=[]), "failed 2 times: the stream ended before the reply did"),
        (Reply(frames=["data: {"], cut=True), "failed 2 times"),
        (Reply(frames=['{"error": {"code": 503, "message": "busy"}}']), "failed 2 times: HTTP 503: busy"),
        (error(401, "no such key"), "failed: HTTP 401: no such key (check llm.api_key)"),
        (error(400, "Your credit balance is too low"), "quota is spent"),
    ],
)
async def test_a_fault_is_retried_if_it_can_pass_and_is_named(runtime, config, model, fault, said):
    define(config, llm={"max_retries": 1})
    model.script.append(lambda _: fault)
    assert said in (await runtime.run("probe", "Go.")).error


@EVERY_API
async def test_a_silent_server_times_out(runtime, config, model):
    define(config, llm={"timeout": 0.3, "max_retries": 0})
    model.script.append(replace(ECHO, pace=600))
    assert "silent for 0.3 s (llm.timeout)" in (await runtime.run("probe", "Go.")).error


@NATIVE_APIS
@pytest.mark.parametrize("strategy", ["ToolCallingAgent", "SGRAgent"])
async def test_images_and_pdfs_go_in_the_task_and_in_results(runtime, config, model, strategy):
    def scan():
        return ["Scanned.", IMAGE, DOCUMENT]

    config.agents["a"] = {"base_class": strategy, "tools": [scan]}
    model.script += [call("scan"), say("DONE")]
    assert (await runtime.run("a", "Look.", files=[IMAGE, DOCUMENT])).answer == "DONE"
    for message in (model.requests[0]["messages"][-1], model.requests[1]["messages"][-1]):
        kinds = [part["type"] for part in message["content"] if part["type"] != "text"]
        assert kinds == ["image_url", "file"] and IMAGE.url in str(message) and DOCUMENT.url in str(message)


@NATIVE_APIS
async def test_a_callers_own_history_is_translated(runtime, config, model):
    define(config)
    earlier = {"id": "functions.ping:0", "type": "function", "function": {"name": "ping", "arguments": "{}"}}
    picture = {"type": "image_url", "image_url": {"url": "https://example.org/a.png"}}
    messages = [
        {"role": "user", "content": ""},
        {"role": "assistant", "content": "", "tool_calls": [earlier], "reasoning_content": "Hm."},
        {"role": "tool", "tool_call_id": earlier["id"], "content": "pong"},
        {"role": "developer", "content": "Be brief."},
        {"role": "user", "content": [{"type": "text", "text": "And this?"}, picture]},
    ]
    model.script.append(say("DONE"))
    assert (await runtime.run("probe", messages=messages)).answer == "DONE"
    assert all(text in json.dumps(model.bodies) for text in ("pong", "Be brief.", "example.org/a.png"))


@NATIVE_APIS
async def test_a_part_that_the_api_cannot_take_is_refused(runtime, config, model):
    define(config)
    audio = {"type": "input_audio", "input_audio": {"data": "AAAA", "format": "wav"}}
    result = await runtime.run("probe", messages=[{"role": "user", "content": [audio]}])
    assert "'input_audio' cannot be sent" in result.error and not model.requests


class Order(BaseModel):
    code: str = Field(pattern=r"^\b[A-Z]+$", max_length=5)
    kind: Literal["order"]
    count: int = Field(ge=1, le=9)
    tags: list[str] = Field(min_length=2, max_length=3)
    sizes: dict[str, int]
    note: str | None = None
    anything: Any = None


@EVERY_API
@pytest.mark.parametrize("strategy", ["ToolCallingAgent", "SGRAgent"])
async def test_a_rich_schema_is_sent_in_a_form_that_the_api_takes(runtime, config, model, strategy):
    define(config, strategy, output=Order, llm={"quirks": {"strict": True}})
    order = {
        "code": "AB",
        "kind": "order",
        "count": 2,
        "tags": ["a", "b"],
        "sizes": [{"key": "s", "value": 1}],
    }
    model.script += [say(order | {"count": 10}), say(order)]
    assert (await runtime.run("probe", "Go.")).output == Order(**order | {"sizes": {"s": 1}})
    assert "maximum" in json.dumps(model.requests[0].get("tools") or model.requests[0]["response_format"])


@NATIVE_APIS
@pytest.mark.parametrize("key", ["given-key", None])
async def test_only_the_given_key_is_sent(runtime, config, model, monkeypatch, key):
    for name in (
        "OPENAI_API_KEY",
        "ANTHROPIC_API_KEY",
        "ANTHROPIC_AUTH_TOKEN",
        "GEMINI_API_KEY",
        "GOOGLE_API_KEY",
    ):
        monkeypatch.setenv(name, "from-a-variable")
    monkeypatch.setenv("ANTHROPIC_CUSTOM_HEADERS", "X-Gate: from-a-variable\nAuthorization: from-a-variable")
    monkeypatch.setenv("GOOGLE_GENAI_USE_VERTEXAI", "true")
    config.llm.api_key, config.llm.extra_headers = key, {"X-Team": "blue"}
    model.script.append(say("DONE"))
    assert (await runtime.run("assistant", "Go.")).answer == "DONE"
    [headers] = model.headers
    keys = [headers[name] for name in ("authorization", "x-api-key", "x-goog-api-key") if name in headers]
    assert [sent.removeprefix("Bearer ") for sent in keys] == ([key] if key else [])
    assert "from-a-variable" not in str(headers) and headers["x-team"] == "blue"


@NATIVE_APIS
async def test_a_redirect_does_not_get_the_key(runtime, config, model):
    config.llm.api_key = "given-key"
    with ScriptedModel(error(400)) as other:
        model.script.append(error(307, headers={"location": f"{other.url}/chat/completions"}))
        assert (await runtime.run("assistant", "Go.")).status == "failed"
    assert "given-key" not in str(other.headers)


@pytest.mark.parametrize("api", ["anthropic", "gemini"])
def test_a_missing_extra_is_named(project, api, folder):
    project()
    package = folder / ("anthropic" if api == "anthropic" else "google")
    package.mkdir()
    (package / "__init__.py").write_text("raise ImportError")
    done = sgr("run", "assistant", "Hello")
    assert done.returncode and f"sgr-core[{api}]" in done.stderr
