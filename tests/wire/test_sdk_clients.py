"""Each maker's own SDK, with its strictest parsing, reads what the scripted model writes."""

import json
from dataclasses import replace

import anthropic
import openai
import pytest
from google import genai

from sgr_core.testing import ScriptedModel, call, say
from tests.wire.sdk_types import assert_accepted

SCHEMA = {"type": "object", "properties": {"city": {"type": "string"}}}
USAGE = {"prompt_tokens": 100, "cached_tokens": 60, "completion_tokens": 20, "reasoning_tokens": 5}
SCRIPT = [
    replace(call("weather", city="Oslo"), thinking="I need the weather.", usage=USAGE),
    say("It rains today."),
]
HELLO = [{"role": "user", "content": "Hello"}]
pytestmark = [
    pytest.mark.parametrize("streams", [True, False]),
    pytest.mark.filterwarnings("error::UserWarning"),
]


def test_openai_chat(streams):
    def ask():
        request = {"model": "m", "messages": HELLO}
        request["tools"] = [
            {"type": "function", "function": {"name": "weather", "parameters": SCHEMA, "strict": True}}
        ]
        if not streams:
            return client.chat.completions.create(**request)
        with client.chat.completions.stream(**request) as stream:
            return stream.get_final_completion()

    with (
        ScriptedModel(*SCRIPT) as model,
        openai.OpenAI(base_url=model.url, api_key="k", _strict_response_validation=True) as client,
    ):
        first, second = ask(), ask()
    assert json.loads(first.choices[0].message.tool_calls[0].function.arguments) == {"city": "Oslo"}
    assert first.usage.prompt_tokens_details.cached_tokens == 60
    assert second.choices[0].message.content == "It rains today."


def test_openai_responses(streams):
    def ask():
        request = {"model": "m", "input": "Hello"}
        request["tools"] = [{"type": "function", "name": "weather", "parameters": SCHEMA, "strict": False}]
        if not streams:
            return client.responses.create(**request)
        with client.responses.stream(**request) as stream:
            return stream.get_final_response()

    with (
        ScriptedModel(*SCRIPT, api="responses") as model,
        openai.OpenAI(base_url=model.url, api_key="k", _strict_response_validation=True) as client,
    ):
        first, second = ask(), ask()
    reasoning, made = first.output
    assert reasoning.encrypted_content and json.loads(made.arguments) == {"city": "Oslo"}
    assert first.usage.input_tokens_details.cached_tokens == 60 and second.output_text == "It rains today."


def test_anthropic(streams):
    def ask():
        request = {"model": "m", "max_tokens": 99, "messages": HELLO}
        request["tools"] = [{"name": "weather", "input_schema": SCHEMA}]
        if not streams:
            return client.messages.create(**request)
        with client.messages.stream(**request) as stream:
            return stream.get_final_message()

    with (
        ScriptedModel(*SCRIPT, api="anthropic") as model,
        anthropic.Anthropic(base_url=model.url, api_key="k", _strict_response_validation=True) as client,
    ):
        first, second = ask(), ask()
    thinking, made = first.content
    assert thinking.signature and (thinking.thinking, made.input) == ("I need the weather.", {"city": "Oslo"})
    assert (first.usage.input_tokens, first.usage.cache_read_input_tokens, first.usage.output_tokens) == (
        40,
        60,
        20,
    )
    assert second.content[0].text == "It rains today."


def test_gemini(streams):
    def ask():
        tools = [{"function_declarations": [{"name": "weather", "parameters_json_schema": SCHEMA}]}]
        request = {"model": "m", "contents": "Hello", "config": {"tools": tools}}
        if streams:
            return list(client.models.generate_content_stream(**request))
        return [client.models.generate_content(**request)]

    with (
        ScriptedModel(*SCRIPT, api="gemini") as model,
        genai.Client(api_key="k", vertexai=False, http_options={"base_url": model.url}) as client,
    ):
        first, second = ask(), ask()
    [made] = [part for chunk in first for part in chunk.parts if part.function_call]
    assert made.thought_signature and made.function_call.args == {"city": "Oslo"}
    assert first[-1].usage_metadata.thoughts_token_count == 5
    assert "".join(chunk.text or "" for chunk in second) == "It rains today."


@pytest.mark.parametrize(
    ("api", "body", "wrong"),
    [
        ("chat", {"model": "m", "messages": HELLO}, {"messages": [HELLO[0] | {"anthropic": []}]}),
        ("responses", {"model": "m", "input": [HELLO[0] | {"type": "message"}]}, {"text": {"form": {}}}),
        (
            "anthropic",
            {
                "model": "m",
                "max_tokens": 9,
                "messages": [{"role": "user", "content": [{"type": "text", "text": "Hi"}]}],
            },
            {"system": [{"type": "text", "text": "Hi", "cache": True}]},
        ),
        (
            "gemini",
            {"contents": [{"parts": [{"text": "Hi"}]}], "generationConfig": {}},
            {"generationConfig": {"thinkingConfig": {"thinkingLevel": "UTMOST"}}},
        ),
    ],
)
def test_the_sdk_types_refuse_a_wrong_field(api, body, wrong, streams):
    body = body if api == "gemini" else body | {"stream": streams}
    assert_accepted(api, body)
    with pytest.raises((AssertionError, UserWarning)):
        assert_accepted(api, body | wrong)
