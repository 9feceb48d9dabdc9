"""What is particular to the Responses API, to Anthropic's and to Gemini's."""

import json
from dataclasses import replace

import anthropic
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sgr_core import Config
from sgr_core.llm import ModelError, ModelRequest
from sgr_core.llm.endpoint import endpoints
from sgr_core.llm.models import model_class
from sgr_core.testing import Reply, call, say
from sgr_core.testing import anthropic as anthropic_wire
from sgr_core.testing import gemini as gemini_wire
from sgr_core.testing import responses as responses_wire
from sgr_core.testing.wire import Call, Turn, event
from tests.support import last_message
from tests.wire.frames import define

RESPONSES, ANTHROPIC, GEMINI = (
    pytest.mark.parametrize("api", [api]) for api in ("responses", "anthropic", "gemini")
)
WIRES = {"responses": responses_wire, "anthropic": anthropic_wire, "gemini": gemini_wire}
TURN = Turn(
    "m", 2, "Привет 🙂", [Call("a", "echo", {"text": "é" * 9})], "Hm, well.", "end", {"prompt_tokens": 9}
)


def whole(body):
    return Reply(frames=[json.dumps(body)])


def message(*blocks, stop="tool_use"):
    return whole({"type": "message", "content": blocks, "stop_reason": stop})


def candidate(*parts, finish="STOP"):
    return whole({"candidates": [{"content": {"parts": parts}, "finishReason": finish}]})


def response(*items, **fields):
    return whole({"status": "completed", "output": items} | fields)


def said(text, **fields):
    content = [{"type": "output_text", "text": text, "annotations": []}]
    return {
        "type": "message",
        "id": "msg_1",
        "role": "assistant",
        "status": "completed",
        "content": content,
    } | fields


async def body_for(runtime, config, server, strategy="ToolCallingAgent", **llm):
    define(config, strategy, llm=llm)
    server.script.append(say("DONE"))
    assert (await runtime.run("probe", "Go.")).answer == "DONE"
    return server.bodies[-1]


def read(api, blocks):
    [endpoint] = endpoints(Config(llm={"base_url": "http://127.0.0.1", "api": api}).llm, lambda _: None)
    reader = model_class(endpoint).reader(ModelRequest(endpoint, []))
    for block in blocks:
        reader.feed(block)
    return reader.finish()


@pytest.mark.parametrize("api", WIRES)
@given(size=st.integers(1, 200), newline=st.sampled_from(["\n", "\r\n"]))
def test_a_stream_reads_as_the_whole_reply_however_it_is_split(api, size, newline):
    data = "".join(WIRES[api].stream(TURN)).replace("\n", newline).encode()
    streamed = read(api, [data[start : start + size] for start in range(0, len(data), size)])
    assert streamed == read(api, [json.dumps(WIRES[api].whole(TURN), indent=1).encode()])
    assert (streamed.text, streamed.thinking, streamed.calls[0].arguments) == (
        TURN.text,
        TURN.thinking,
        TURN.calls[0].arguments,
    )


@pytest.mark.parametrize("api", WIRES)
def test_a_stream_that_ends_before_its_stop_reason_is_retried(api):
    frames = [frame.encode() for frame in WIRES[api].stream(TURN)]
    for length in range(len(frames) - (1 if api == "anthropic" else 0)):
        with pytest.raises(ModelError) as raised:
            read(api, frames[:length])
        assert raised.value.kind == "retryable"


def places(value):
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from places(value[key])


@pytest.mark.parametrize("api", WIRES)
def test_a_field_of_the_wrong_type_is_never_a_crash(api):
    streamed = [json.loads(frame.partition("data: ")[2]) for frame in WIRES[api].stream(TURN)]
    outcomes = set()
    for events in (streamed, [WIRES[api].whole(TURN)]):
        for holder, key in list(places(events)):
            right = holder[key]
            for holder[key] in (None, 7, "odd", [[]], {"a": {}}):
                try:
                    read(api, [f"data: {json.dumps(each)}\n\n".encode() for each in events])
                    outcomes.add("read")
                except ModelError:
                    outcomes.add("error")
            holder[key] = right
    assert outcomes == {"read", "error"}


def anthropic_error(kind, text):
    return Reply(frames=[event({"type": "error", "error": {"type": kind, "message": text}})])


ENDINGS = [
    ("responses", response(status="failed", error={"code": "server_error", "message": "Oops"}), "retried"),
    ("responses", response(said("Half"), status="cancelled"), "retried"),
    ("responses", Reply(frames=[event({"type": "error", "code": "rate_limit_exceeded"})]), "retried"),
    (
        "responses",
        response(status="failed", error={"code": "invalid_prompt", "message": "Flagged"}),
        "Flagged",
    ),
    ("responses", Reply(frames=[event({"type": "error", "code": "insufficient_quota"})]), "quota is spent"),
    ("responses", response(said("", content=[{"type": "refusal", "refusal": "No."}])), "refused: No."),
    ("responses", response(said("Let me look.", phase="commentary")), "corrected"),
    ("anthropic", anthropic_error("overloaded_error", "Overloaded"), "retried"),
    ("anthropic", anthropic_error("invalid_request_error", "Blocked"), "HTTP 400: Blocked"),
    (
        "anthropic",
        message({"type": "tool_use", "id": "a", "name": "ping"}, stop="schema_enforcement_failed"),
        "corrected",
    ),
    ("anthropic", message({"type": "text", "text": "Let me"}, stop="pause_turn"), "corrected"),
    ("anthropic", message({"type": "text", "text": "Let me look."}), "corrected"),
    ("gemini", candidate({"text": "Half"}, finish="OTHER"), "retried"),
    ("gemini", Reply(frames=[event({"candidates": [{}]}), '{\n"error": {"code": 503}\n}']), "retried"),
    ("gemini", candidate(finish="MALFORMED_FUNCTION_CALL"), "corrected"),
    ("gemini", candidate({"functionCall": {"name": "ping"}}, finish="TOO_MANY_TOOL_CALLS"), "corrected"),
    ("gemini", candidate({"text": "Half"}, finish="CONTINUATION"), "corrected"),
    ("gemini", candidate({"text": "It was"}, finish="RECITATION"), "refused: RECITATION"),
    ("gemini", whole({"promptFeedback": {"blockReason": "OTHER"}}), "refused: OTHER"),
]


@pytest.mark.parametrize(("api", "reply", "outcome"), ENDINGS)
async def test_each_stop_reason_and_error_has_its_outcome(runtime, config, model, reply, outcome):
    calls = define(config)
    model.script += [reply, say("DONE")]
    result = await runtime.run("probe", "Go.")
    assert not calls
    if outcome in ("retried", "corrected"):
        assert result.answer == "DONE" and last_message(model).startswith(
            "Go." if outcome == "retried" else "Error"
        )
    else:
        assert outcome in result.error and len(model.requests) == 1


@RESPONSES
async def test_responses_settings(runtime, config, model):
    settings = {"reasoning_effort": "low", "reasoning": {"summary": "auto"}, "verbosity": "low"}
    body = await body_for(runtime, config, model, "SGRAgent", max_completion_tokens=99, **settings)
    assert body["reasoning"] == {"effort": "low", "summary": "auto"} and body["max_output_tokens"] == 99
    assert body["text"]["verbosity"] == "low" and body["text"]["format"]["strict"] and body["store"] is False


@RESPONSES
async def test_responses_items_go_back_in_their_order_with_their_phase(runtime, config, model):
    def reasoning(number):
        return {
            "type": "reasoning",
            "id": f"rs_{number}",
            "summary": [],
            "encrypted_content": f"secret{number}",
        }

    def ping(number):
        return {
            "type": "function_call",
            "id": f"fc_{number}",
            "call_id": f"c{number}",
            "name": "ping",
            "arguments": "{}",
        }

    define(config)
    items = [reasoning(1), said("Looking.", phase="commentary"), ping(1), reasoning(2), ping(2)]
    unusable = {"type": "reasoning", "id": "rs_4", "summary": []}
    last = response(said("Nearly.", phase="commentary"), said("DONE", phase="final_answer"))
    model.script += [response(*items, reasoning(3)), response(unusable, ping(4)), last]
    assert (await runtime.run("probe", "Go.")).answer == "DONE"
    sent = model.bodies[-1]["input"]
    assert sent[2:7] == items and not any(dropped in str(sent) for dropped in ("rs_3", "rs_4", "fc_4"))


@ANTHROPIC
async def test_anthropic_blocks_go_back_in_their_order(runtime, config, model):
    define(config)
    blocks = [
        {"type": "thinking", "thinking": "", "signature": "one"},
        {"type": "text", "text": "Looking."},
        {"type": "tool_use", "id": "a", "name": "ping", "input": {}},
        {"type": "redacted_thinking", "data": "two"},
        {"type": "tool_use", "id": "b", "name": "echo", "input": {"text": "boom"}},
    ]
    model.script += [message(*blocks), say("DONE")]
    await runtime.run("probe", "Go.")
    _, written, results = model.bodies[-1]["messages"]
    assert written["content"] == blocks and [block["is_error"] for block in results["content"]] == [
        False,
        True,
    ]


@ANTHROPIC
async def test_anthropic_caches_the_system_prompt_and_the_conversation_so_far(runtime, config, model):
    model.script += [call("ping"), call("ping")]
    body = await body_for(runtime, config, model)
    marked = [body["system"][-1], body["messages"][-1]["content"][-1]]
    assert all("cache_control" in block for block in marked) and str(body).count("cache_control") == 2
    assert "cache_control" not in str(await body_for(runtime, config, model, quirks={"cache_control": False}))
    own = {"cache_control": {"type": "ephemeral", "ttl": "1h"}}
    assert str(await body_for(runtime, config, model, extra_body=own)).count("cache_control") == 1


ADAPTIVE = {"type": "adaptive", "display": "summarized"}
BOUND = ADAPTIVE | {"block_binding": {"prefix_mismatch_behavior": "drop_block"}}


@ANTHROPIC
@pytest.mark.parametrize(
    ("name", "effort", "thinking", "level", "choice"),
    [
        ("claude-sonnet-5-5", None, BOUND, None, "auto"),
        ("claude-sonnet-5-5", "none", {"type": "between_tools"}, None, "auto"),
        ("claude-opus-5-5", "none", BOUND, "low", "auto"),
        ("us.anthropic.claude-opus-6-v1", "max", BOUND, "max", "auto"),
        ("claude-sonnet-5", "none", {"type": "disabled"}, None, "any"),
        ("claude-sonnet-4-6", None, None, None, "any"),
        ("claude-sonnet-4-6", "minimal", ADAPTIVE, "low", "auto"),
        ("claude-haiku-4-5-20251001", "medium", {"type": "enabled", "budget_tokens": 4000}, None, "auto"),
        ("claude-sonnet-4-20250514", "minimal", {"type": "enabled", "budget_tokens": 1024}, None, "auto"),
        ("an-alias", "high", ADAPTIVE, "high", "auto"),
    ],
)
async def test_anthropic_reasoning_effort(runtime, config, model, name, effort, thinking, level, choice):
    headers = {"Anthropic-Beta": "own"}
    body = await body_for(runtime, config, model, model=name, reasoning_effort=effort, extra_headers=headers)
    assert (body.get("thinking"), body.get("output_config", {}).get("effort")) == (thinking, level)
    assert body["tool_choice"] == {"type": choice}
    betas = model.headers[0]["anthropic-beta"].split(",")
    assert betas == (["own", "thinking-binding-controls-2026-08-01"] if thinking == BOUND else ["own"])


@ANTHROPIC
async def test_anthropic_settings(runtime, config, model):
    assert "temperature" not in await body_for(runtime, config, model)
    settings = {
        "temperature": 0.2,
        "stop": "END",
        "user": "u",
        "parallel_tool_calls": False,
        "max_tokens": None,
    }
    body = await body_for(runtime, config, model, **settings)
    assert (body["temperature"], body["stop_sequences"], body["metadata"]) == (0.2, ["END"], {"user_id": "u"})
    assert body["tool_choice"]["disable_parallel_tool_use"] and body["max_tokens"] == 32_000
    first, second = (headers["anthropic-version"] for headers in model.headers)
    assert first > second == "2023-06-01"


@ANTHROPIC
@pytest.mark.parametrize("count", [5, 30])
async def test_anthropic_enforces_no_more_schemas_than_it_can(runtime, config, model, count):
    def find(query: str, limit: int | None = None):
        return "found"

    tools = [{"name": f"find{number}", "base_class": find} for number in range(count)]
    config.agents["a"] = {"base_class": "SGRAgent", "tools": tools}
    config.agents["b"] = {
        "base_class": "ToolCallingAgent",
        "tools": tools,
        "llm": {"quirks": {"strict": True}},
    }
    model.script += [call("find3", query="x"), say("DONE"), say("DONE")]
    assert [(await runtime.run(name, "Go.")).answer for name in "ab"] == ["DONE", "DONE"]
    assert ("output_config" in model.bodies[0]) == (count == 5) and "found" in str(
        model.bodies[1]["messages"]
    )
    assert sum("strict" in tool for tool in model.bodies[2]["tools"]) == min(count + 1, 20)


@ANTHROPIC
async def test_anthropic_compacts_when_a_reply_fills_the_window(runtime, config, model):
    define(config)
    full = message({"type": "text", "text": "The"}, stop="model_context_window_exceeded")
    model.script += [call("echo", text="w" * 9000), full, say("DONE")]
    assert (await runtime.run("probe", "Go.")).answer == "DONE" and len(last_message(model)) < 4000


@ANTHROPIC
async def test_anthropic_through_ones_own_client(runtime, config, model):
    async with anthropic.AsyncAnthropic(base_url=model.url, api_key="own-key") as client:
        await body_for(runtime, config, model, client=client)
    assert model.headers[0]["authorization"] == "Bearer own-key"


@GEMINI
async def test_gemini_signatures_go_back_on_their_parts(runtime, config, model):
    define(config)
    parts = [
        {"text": "Hm.", "thought": True, "thoughtSignature": "AAAA"},
        {"text": "Looking.", "thoughtSignature": "BBBB"},
        {"functionCall": {"id": "a", "name": "ping", "args": {}}, "thoughtSignature": "CCCC"},
        {"functionCall": {"id": "b", "name": "echo", "args": {"text": "boom"}}},
    ]
    model.script += [candidate(*parts), say("DONE")]
    await runtime.run("probe", "Go.")
    _, written, results = model.bodies[-1]["contents"]
    assert written["parts"] == parts
    assert [list(part["functionResponse"]["response"]) for part in results["parts"]] == [
        ["output"],
        ["error"],
    ]


@GEMINI
async def test_gemini_calls_a_tool_whose_name_starts_with_a_digit(runtime, config, model):
    config.agents["a"] = {
        "base_class": "ToolCallingAgent",
        "tools": [{"name": "2fa", "base_class": lambda: "123"}],
    }
    model.script += [replace(call("2fa"), thinking="Hm."), say("DONE")]
    assert (await runtime.run("a", "Go.")).answer == "DONE" and last_message(model) == "123"


@GEMINI
@pytest.mark.parametrize(
    ("name", "effort", "wanted"),
    [
        ("gemini-3.8-flash", "none", {"thinkingLevel": "LOW", "includeThoughts": False}),
        ("gemini-3.5-flash", "minimal", {"thinkingLevel": "MINIMAL", "includeThoughts": True}),
        ("models/gemini-4-argon", "max", {"thinkingLevel": "HIGH", "includeThoughts": True}),
        ("gemini-2.5-flash", "none", {"thinkingBudget": 0, "includeThoughts": False}),
        ("gemini-2.5-pro", "none", {"thinkingBudget": 128, "includeThoughts": False}),
    ],
)
async def test_gemini_settings(runtime, config, model, name, effort, wanted):
    settings = {"top_p": 0.5, "stop": "END", "extra_body": {"generationConfig": {"seed": 3}}}
    body = await body_for(runtime, config, model, model=name, reasoning_effort=effort, **settings)
    expected = {"topP": 0.5, "stopSequences": ["END"], "seed": 3, "maxOutputTokens": 8000}
    assert body["generationConfig"] == expected | {"thinkingConfig": wanted}
    assert model.requests[0]["model"] == name.removeprefix("models/")


@pytest.mark.parametrize("api", WIRES)
async def test_a_pdf_in_bare_base64_is_sent_as_data_and_not_as_an_address(runtime, config, model):
    define(config, "ToolCallingAgent")
    model.script.append(say("DONE"))
    pdf = {"type": "file", "file": {"file_data": "JVBERi0xLjQK", "filename": "a.pdf"}}
    result = await runtime.run(next(iter(config.agents)), messages=[{"role": "user", "content": [pdf]}])
    sent = json.dumps(model.bodies[-1])
    assert result.answer == "DONE" and "application/pdf" in sent and "JVBERi0xLjQK" in sent
    assert not any(key in sent for key in ("file_url", "fileUri", '"url"'))
