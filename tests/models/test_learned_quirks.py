"""A server that refuses what the user did not choose is asked again, and only the first run pays for that."""

import json

import pytest

from sgr_core.testing import call, error, say
from tests.wire.frames import define

ABSENT = "(absent)"
VLLM = "'max_tokens' is too large: 8000. This model's maximum context length is 4096 tokens"
GROQ = "Request too large for model `m` on tokens per minute (TPM): Limit 6000, Requested 8500"


def refusing(model, key, accepted, message, status=400):
    model.script.append(
        lambda body: say("DONE") if body.get(key, ABSENT) == accepted else error(status, message)
    )


@pytest.mark.parametrize(
    ("strategy", "key", "accepted", "message", "line"),
    [
        ("SGRAgent", "temperature", ABSENT, "`temperature` is deprecated", "default_temperature: false"),
        (
            "SGRAgent",
            "max_tokens",
            4096,
            "max_tokens: 8000 > 4096 for m-20260101",
            "default_max_tokens: 4096",
        ),
        ("SGRAgent", "max_tokens", ABSENT, VLLM, "default_max_tokens: omit"),
        ("SGRAgent", "max_tokens", ABSENT, "max_tokens=8000 cannot be over max_model_len=4096", ": omit"),
        ("SGRAgent", "max_completion_tokens", 8000, "Unsupported parameter: max_tokens", "token_limit_field"),
        ("SGRAgent", "response_format", ABSENT, "response_format is unavailable", "response_format: omit"),
        ("SGRAgent", "stream_options", ABSENT, "Unknown field stream_options", "stream_usage: false"),
        ("SGRAgent", "stream", False, "You must be verified to stream this model", "stream: false"),
        ("ToolCallingAgent", "tool_choice", "auto", "tool_choice any is not supported", "tool_choice: auto"),
        ("ToolCallingAgent", "tool_choice", ABSENT, "Unknown field tool_choice", "tool_choice: omit"),
        (
            "ToolCallingAgent",
            "reasoning_effort",
            "none",
            "No tools with reasoning_effort",
            "with_tools: false",
        ),
    ],
)
async def test_a_refused_default_is_changed_remembered_and_logged(
    runtime, config, model, caplog, strategy, key, accepted, message, line
):
    define(config, strategy)
    refusing(model, key, accepted, message)
    assert (await runtime.run("probe", "Go.")).answer == "DONE"
    asked = len(model.requests)
    assert (await runtime.run("probe", "Go.")).answer == "DONE" and len(model.requests) == asked + 1
    assert len(caplog.messages) == 1 and line in caplog.messages[0]


async def test_the_logged_line_saves_the_round_trip(runtime, config, model):
    define(config, llm={"quirks": {"default_temperature": False, "default_max_tokens": "omit"}})
    model.script.append(say("DONE"))
    await runtime.run("probe", "Go.")
    assert not {"temperature", "max_tokens"} & model.requests[0].keys()


async def test_a_strict_schema_that_is_refused_is_sent_plain(runtime, config, model):
    calls = define(config)

    def server(body):
        if body["tools"][0]["function"].get("strict"):
            return error(400, "Invalid schema for function 'echo': at most 1000 enum values")
        return say("DONE") if calls else call("add", a=1)

    model.script.append(server)
    assert ((await runtime.run("probe", "Go.")).answer, calls) == ("DONE", [(1, 1)])


@pytest.mark.parametrize(
    ("llm", "key"),
    [
        ({"temperature": 0.4}, "temperature"),
        ({"extra_body": {"temperature": 1}}, "temperature"),
        ({"max_tokens": 8000}, "max_tokens"),
        ({"quirks": {"tool_choice": "required"}}, "tool_choice"),
    ],
)
async def test_what_the_user_set_is_never_dropped(runtime, config, model, llm, key):
    refusing(model, key, ABSENT, f"{key} has a wrong value")
    define(config)
    assert (await runtime.run("probe", "Go.")).answer == "DONE"
    define(config, llm=llm)
    failed = await runtime.run("probe", "Go.")
    assert f"{key} has a wrong value" in failed.error
    config.agents["probe"].description = "Edited, so that the resume has to use the stored definition."
    assert (await runtime.resume(failed.run_id)).status == "failed"


async def test_a_resumed_run_still_knows_its_defaults(runtime, config, model):
    define(config)
    model.script.append(error(401))
    failed = await runtime.run("probe", "Go.")
    config.agents["probe"].llm.temperature = 1
    refusing(model, "temperature", ABSENT, "no temperature")
    assert (await runtime.resume(failed.run_id)).answer == "DONE"


async def test_a_server_that_refuses_everything_is_not_asked_for_ever(runtime, config, model, caplog):
    define(config)
    model.script.append(
        lambda _: error(400, "unsupported: max_tokens max_completion_tokens temperature tool_choice")
    )
    assert (await runtime.run("probe", "Go.")).status == "failed"
    assert len(model.requests) < 10 and not caplog.messages


@pytest.mark.parametrize("llm", [{}, {"max_tokens": 8000}])
async def test_a_limit_that_counts_against_a_rate_goes_before_the_thread(runtime, config, model, llm):
    define(config, llm=llm)
    model.script.append(say("Earlier."))
    await runtime.run("probe", "Before.", thread_id="t")
    refusing(model, "max_tokens", 2000, GROQ, 413)
    assert (await runtime.run("probe", "Go.", thread_id="t")).answer == "DONE"
    assert "Earlier." in str(model.requests[-1]["messages"])


@pytest.mark.parametrize(
    ("api", "strategy", "refused", "message", "line"),
    [
        (
            "responses",
            "SGRAgent",
            '"temperature"',
            "Unsupported parameter: 'temperature'",
            "temperature: false",
        ),
        ("responses", "SGRAgent", "8000", "'max_output_tokens': expected a value <= 4096", "tokens: 4096"),
        ("responses", "SGRAgent", '"json_schema"', "'text.format' is not supported", "format: json_object"),
        ("responses", "SGRAgent", '"stream": true', "You must be verified to stream", "stream: false"),
        ("responses", "ToolCallingAgent", '"strict": true', "Invalid schema for 'add'", "strict: false"),
        ("responses", "ToolCallingAgent", '"tool_choice": "required"', "Bad tool_choice", "choice: auto"),
        ("anthropic", "SGRAgent", "8000", "max_tokens: 8000 > 4096, which is the maximum", "tokens: 4096"),
        ("anthropic", "SGRAgent", '"format"', "The compiled grammar is too large", "format: json_object"),
        ("anthropic", "SGRAgent", '"format"', "output_config: Extra inputs are not permitted", "json_object"),
        ("anthropic", "SGRAgent", "cache_control", "cache_control: Extra inputs", "cache_control: false"),
        ("anthropic", "ToolCallingAgent", '"any"', "tool_choice: any is not supported", "choice: auto"),
        (
            "gemini",
            "SGRAgent",
            "8000",
            "maxOutputTokens value of 8000; 1 to 4097 (exclusive)",
            "tokens: 4096",
        ),
        ("gemini", "SGRAgent", "responseJsonSchema", "The schema has too many states", "format: json_object"),
        ("gemini", "SGRAgent", "responseMimeType", "JSON mode is not enabled for this model", "format: omit"),
        ("gemini", "ToolCallingAgent", '"ANY"', "The schema has too much branching", "choice: auto"),
    ],
)
async def test_every_api_learns(runtime, config, model, caplog, strategy, refused, message, line):
    define(config, strategy)
    model.script.append(
        lambda _: error(400, message) if refused in json.dumps(model.bodies[-1]) else say("DONE")
    )
    assert (await runtime.run("probe", "Go.")).answer == "DONE"
    asked = len(model.requests)
    assert (await runtime.run("probe", "Go.")).answer == "DONE" and len(model.requests) == asked + 1
    assert len(caplog.messages) == 1 and line in caplog.messages[0]
