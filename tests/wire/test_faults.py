"""Faults that pass are got over. Those that last fail the run, in the provider's words."""

import asyncio
import email.utils
import json
import socket
import time

import pytest

from sgr_core.testing import Reply, call, error, say
from tests.support import EVERY_API
from tests.wire.frames import END, X, assert_valid, define, event, frame, piece, stream, text

HALF = frame({"content": "The answer is"})


def status(code, body, **headers):
    return Reply(frames=[body if isinstance(body, str) else json.dumps(body)], status=code, headers=headers)


RETRIED = {
    **{f"HTTP {code}": error(code) for code in (408, 409, 429, 498, 500, 502, 503, 529)},
    "an HTML error page": status(502, "<html>Bad gateway</html>"),
    "no body": Reply(frames=[]),
    "only [DONE]": Reply(frames=[END]),
    "an empty reply": Reply(frames=stream(frame({"content": "\n\n"}), finish="stop")),
    "ends early": Reply(frames=[HALF]),
    "ends inside a call": Reply(frames=[piece(arguments=X[:5])]),
    "ends after running usage": Reply(frames=[HALF, event({"usage": {"total_tokens": 3}}), HALF]),
    "the connection drops": Reply(frames=[piece(arguments='{"text": "wrong"}')], cut=True),
    "a damaged event": Reply(frames=stream(HALF, 'data: {"choices": [{"del\n\n', HALF, finish="stop")),
    "an error as the body": Reply(frames=[json.dumps({"error": {"message": "upstream", "code": 502}})]),
    "an error in a list": Reply(frames=[json.dumps([{"error": {"code": 503, "message": "overloaded"}}])]),
    "an error as text": Reply(frames=[HALF, event({"error": "model crashed"}), END]),
    "an error without its key": Reply(frames=[HALF, event({"code": 500, "message": "oops"}), END]),
    "an error by type": Reply(frames=[HALF, event({"type": "error", "message": "oops"}), END]),
    "an error that is no JSON": Reply(frames=[HALF, "data: [ERROR] upstream\n\n", END]),
    "an error event": Reply(frames=[HALF, "event: error\ndata: overloaded\n\n", END]),
    "an error line": Reply(frames=[HALF, 'error: {"code": 500, "message": "oops"}\n\n', END]),
    "an error in the choice": Reply(frames=[HALF, event({"choices": [{"error": {"message": "oops"}}]}), END]),
    **{
        f"finish reason {reason}": Reply(frames=stream(HALF, finish=reason))
        for reason in ("error", "abort", "network_error", "insufficient_system_resource")
    },
}
CORRECTED = {
    "arguments cut off": (stream(piece(arguments='{"text": "abc')), "not valid JSON"),
    "arguments lack a brace": (stream(piece(arguments='{"text": "abc"')), "not valid JSON"),
    "arguments are a number": (stream(piece(arguments="5")), "one JSON object"),
    "arguments are too deep": (stream(piece(arguments='{"a":' * 5000 + "1" + "}" * 5000)), "nested deeper"),
    "an infinite number": (stream(piece("add", '{"a": 1e999}')), "not a JSON number"),
    "wrong arguments": (stream(piece(arguments='{"txt": "x"}')), "Call it as echo(text: string)"),
    "an unknown tool": (stream(piece("no such tool!")), "the tools are echo, ping"),
    "no name": (stream(piece("")), "there is no tool"),
    "the token limit in a call": (stream(piece(arguments=X[:9]), finish="length"), "token limit"),
    "the token limit before arguments": (stream(piece("ping", ""), finish="length"), "token limit"),
    "the token limit in text": (text("The answer is", "length"), "token limit"),
    "the token limit, as Gemini spells it": (text("The answer is", "MAX_TOKENS"), "token limit"),
    "the token limit while thinking": (stream(frame({"reasoning": "Hm"}), finish="length"), "token limit"),
    "only thinking": (text("<think>Hm.</think>"), ""),
    "a lost call": (text("Let me look.", "tool_calls"), ""),
    "a malformed call": (stream(finish="function_call_filter: MALFORMED_FUNCTION_CALL"), "could not read"),
    "broken JSON in text": (text('{"tool": "echo", "args": {"text": '), "not valid"),
    "a model that loops": (
        stream(frame({"content": "<function=ping>" * 5000}), finish="length"),
        "token limit",
    ),
    "broken markup": (text("<tool_call>echo the x</tool_call>"), "not valid"),
    "a blank answer": (stream(piece("final_answer", '{"answer": " "}')), "must not be empty"),
}
LASTING = {
    "a bad key": (error(401, "Incorrect API key"), "Incorrect API key (check llm.api_key)"),
    "a bad key at Gemini": (status(400, [{"error": {"message": "API key not valid."}}]), "llm.api_key"),
    "a bad key inside a 200": (
        Reply(frames=[event({"error": {"code": 401, "message": "No auth"}})]),
        "No auth",
    ),
    "spent quota": (status(429, {"error": {"message": "Pay up", "code": "insufficient_quota"}}), "Pay up"),
    "no credit": (error(402, "Insufficient Balance"), "quota is spent"),
    "no such model": (error(404, "The model does not exist"), "check llm.model"),
    "told not to retry": (error(500, "never", {"x-should-retry": "false"}), "never"),
    "a very long wait": (error(429, "slow down", {"retry-after": "3600"}), "a wait of 3600 s"),
    "a refusal": (Reply(frames=stream(frame({"refusal": "I cannot."}), finish="stop")), "refused: I cannot."),
    "a content filter": (Reply(frames=stream(HALF, finish="content_filter")), "refused: content_filter"),
    "an upstream's words": (
        status(400, {"error": {"message": "Provider returned error", "metadata": {"raw": "bad turn order"}}}),
        "bad turn order",
    ),
    "max_tokens": (
        error(400, "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead."),
        "llm.quirks.token_limit_field: max_completion_tokens",
    ),
    "a field by its place": (
        status(
            422,
            {"object": "error", "message": {"detail": [{"loc": ["body", "stream_options"], "msg": "Extra"}]}},
        ),
        "llm.quirks.stream_usage: false",
    ),
    "temperature": (error(400, "'temperature' does not support 0.4"), "llm.quirks.sampling: false"),
    "tool_choice": (status(400, {"error": "Invalid tool_choice type"}), "llm.quirks.tool_choice"),
    "json_schema": (error(400, "This response_format type is unavailable"), "llm.quirks.response_format"),
    "no tool calling": (error(400, "gemma does not support tools"), "base_class: SGRAgent"),
}
BOTH = pytest.mark.parametrize("strategy", ["ToolCallingAgent", "SGRAgent"])


@pytest.mark.parametrize("case", RETRIED)
async def test_a_passing_fault_is_retried_four_times(runtime, config, model, case):
    calls = define(config)
    model.script += [*[RETRIED[case]] * 4, call("echo", text="x"), say("DONE")]
    result = await runtime.run("probe", "Go.")
    assert (result.answer, calls) == ("DONE", ["x"])
    assert model.requests[0] == model.requests[4]


@BOTH
@pytest.mark.parametrize("case", CORRECTED)
async def test_an_unusable_reply_goes_back_to_the_model(runtime, config, model, case, strategy):
    calls, (frames, told) = define(config, strategy), CORRECTED[case]
    model.script += [Reply(frames=frames), call("echo", text="x"), say("DONE")]
    assert ((await runtime.run("probe", "Go.")).answer, calls) == ("DONE", ["x"])
    correction = model.requests[1]["messages"][-1]["content"]
    assert "Error" in correction and told in correction
    assert_valid(model.requests[-1]["messages"])


async def test_output_that_the_server_refuses_goes_back_to_the_model(runtime, config, model):
    define(config)
    model.script += [status(400, {"error": {"code": "tool_use_failed", "message": "Bad call"}}), say("DONE")]
    assert (await runtime.run("probe", "Go.")).answer == "DONE"
    assert model.requests[1]["messages"][-1] == {"role": "user", "content": "Error: Bad call"}


@pytest.mark.parametrize("case", LASTING)
async def test_a_lasting_fault_fails_at_once_and_says_what_to_do(runtime, config, model, case):
    chosen = {"token_limit_field": "max_tokens", "stream_usage": True, "tool_choice": "required"}
    define(config, llm={"temperature": 0.4, "max_tokens": 8000, "quirks": chosen})  # none is ours to change
    model.script.append(LASTING[case][0])
    result = await runtime.run("probe", "Go.")
    assert (result.status, result.answer, len(model.requests)) == ("failed", None, 1)
    assert LASTING[case][1] in result.error


@pytest.mark.parametrize(
    ("reply", "said"),
    [
        (error(503, "overloaded"), "failed 5 times: HTTP 503: overloaded"),
        (Reply(frames=["<html>Welcome</html>"]), "check llm.base_url: <html>Welcome"),
        (Reply(frames=stream(piece(arguments="{nope"))), "execution.max_errors"),
    ],
)
async def test_a_fault_that_never_passes_is_never_a_success(runtime, config, model, reply, said):
    define(config)
    model.script.append(lambda _: reply)
    result = await runtime.run("probe", "Go.")
    assert (result.status, len(model.requests)) == ("failed", 5) and said in result.error


async def first_retry(runtime):
    events = runtime.stream("probe", "Go.")
    async for seen in events:
        if seen.type == "model_retried":
            await events.aclose()
            return seen
    raise AssertionError("nothing was retried")


@EVERY_API
async def test_retry_after_sets_the_wait(runtime, config, model):
    define(config)
    date = email.utils.formatdate(time.time() + 100, usegmt=True)
    model.script += [
        error(429, headers=h)
        for h in ({"retry-after": "70"}, {"retry-after-ms": "60500"}, {"retry-after": date})
    ]
    assert (await first_retry(runtime)).delay == 70
    assert (await first_retry(runtime)).delay == 60.5
    assert 30 < (await first_retry(runtime)).delay <= 100


@EVERY_API
async def test_the_wait_doubles(runtime, config, model):
    define(config, llm={"retry_delay": 0.02})
    model.script += [error(500, headers={"retry-after": "soon"})] * 3 + [say("DONE")]
    delays = [e.delay async for e in runtime.stream("probe", "Go.") if e.type == "model_retried"]
    assert len(delays) == 3 and all(0.015 <= delay / 2**n <= 0.02 for n, delay in enumerate(delays))


@pytest.mark.parametrize(
    "stalled",
    [Reply(delay=600), Reply(frames=[HALF], pace=600), Reply(frames=[": wait\n\n"] * 10_000, pace=0.05)],
    ids=["before the reply", "in it", "behind keep-alives"],
)
async def test_a_stalled_stream_times_out(runtime, config, model, stalled):
    define(config, llm={"timeout": 0.3, "max_retries": 0})
    model.script.append(stalled)
    assert "silent for 0.3 s (llm.timeout)" in (await runtime.run("probe", "Go.")).error


@pytest.mark.parametrize("cut", [True, False])
async def test_a_reply_that_is_whole_is_kept_whatever_the_connection_does_next(runtime, config, model, cut):
    define(config)
    frames = text("DONE")
    model.script.append(
        Reply(frames=frames[:-1], cut=True) if cut else Reply(frames=["".join(frames)], pace=600)
    )
    assert (await asyncio.wait_for(runtime.run("probe", "Go."), 100)).answer == "DONE"


async def test_a_server_that_is_down_is_named(runtime, config):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        place = f"127.0.0.1:{unused.getsockname()[1]}"
        define(config, llm={"base_url": f"http://{place}/v1"})
        result = await runtime.run("probe", "Go.")
    assert f"{place} failed 5 times: cannot reach the server; check llm.base_url" in result.error


@EVERY_API
async def test_a_wait_that_is_given_in_the_body_is_kept_to(runtime, config, model):
    define(config)
    details = [{"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": "38s"}]
    body = {"error": {"code": 429, "message": "Slow down.", "details": details}}
    model.script.append(Reply(frames=[json.dumps(body)], status=429))
    assert (await first_retry(runtime)).delay == 38
