"""A prefix picks a provider, each key goes only to its own server, and known models get a request they accept."""

from typing import Literal

import pytest

from sgr_core import Config, ConfigError, Runtime
from sgr_core.builder.builder import AgentBuilder
from sgr_core.llm.base import ModelRequest, ToolSpec
from sgr_core.llm.models import request_body
from sgr_core.llm.schema.keywords import subschemas
from sgr_core.testing import Reply, call, say
from tests.wire.frames import define, frame, piece, stream

ABSENT = "(absent)"
GATEWAY = "http://127.0.0.1:1/v1"


def endpoints(shared=None, own=None):
    """Resolve an agent's models. Nothing is sent."""
    config = Config(llm=shared or {})
    config.agents["a"] = {"llm": own or {}}
    builder = AgentBuilder(config)
    return builder.build(builder.spec("agent", "a")).endpoints


@pytest.mark.parametrize(
    ("name", "variable", "api", "url"),
    [
        ("openai:m", "OPENAI_API_KEY", "responses", "https://api.openai.com/v1"),
        ("anthropic:m", "ANTHROPIC_API_KEY", "anthropic", "https://api.anthropic.com"),
        ("gemini:m", "GEMINI_API_KEY", "gemini", "https://generativelanguage.googleapis.com"),
        ("gemini:m", "GOOGLE_API_KEY", "gemini", "https://generativelanguage.googleapis.com"),
        ("openrouter:m", "OPENROUTER_API_KEY", "chat", "https://openrouter.ai/api/v1"),
        ("groq:m", "GROQ_API_KEY", "chat", "https://api.groq.com/openai/v1"),
        ("deepseek:m", "DEEPSEEK_API_KEY", "chat", "https://api.deepseek.com"),
        ("mistral:m", "MISTRAL_API_KEY", "chat", "https://api.mistral.ai/v1"),
        ("m", "OPENAI_API_KEY", "chat", "https://api.openai.com/v1"),
    ],
)
def test_a_prefix_gives_the_server_the_api_and_the_key(monkeypatch, name, variable, api, url):
    monkeypatch.setenv(variable, "the-key")
    [found] = endpoints({"model": name})
    assert (found.model, found.api, found.base_url, found.api_key) == ("m", api, url, "the-key")
    [found] = endpoints({"model": name, "base_url": GATEWAY})
    assert (found.model, found.api, found.base_url, found.api_key) == (name, "chat", GATEWAY, None)


@pytest.mark.parametrize(
    ("host", "url"),
    [
        ("", "http://127.0.0.1:11434/v1"),
        ("0.0.0.0", "http://127.0.0.1:11434/v1"),
        ("box:9", "http://box:9/v1"),
        ("https://box.example/", "https://box.example/v1"),
    ],
)
def test_ollama_is_found_by_its_own_variable(monkeypatch, host, url):
    monkeypatch.setenv("OLLAMA_HOST", host)
    [found] = endpoints({"model": "ollama:qwen3:8b"})
    assert (found.model, found.base_url, found.lacks_key) == ("qwen3:8b", url, False)


@pytest.mark.parametrize(
    ("shared", "own", "keys"),
    [
        ({}, {"model": "groq:m"}, [None]),
        ({}, {"model": "openai:m"}, ["shared"]),
        ({}, {"model": "groq:m", "api_key": "own"}, ["own"]),
        ({}, {"base_url": GATEWAY}, ["shared"]),
        ({"model": "groq:m"}, {"model": "groq:other"}, ["shared"]),
        ({"model": "groq:m"}, {"model": "m"}, [None]),
        ({"model": "groq:m"}, {"base_url": GATEWAY}, [None]),
        ({"base_url": GATEWAY}, {"model": "groq:m"}, ["shared"]),
        ({"base_url": GATEWAY}, {"model": "groq:m", "base_url": None}, [None]),
        ({"model": ["groq:m", "mistral:m", "groq:n"]}, {}, ["shared", None, "shared"]),
        ({"fallbacks": ["groq:m", {"model": "mistral:m", "api_key": "own"}]}, {}, ["shared", None, "own"]),
        ({"base_url": GATEWAY, "fallbacks": [{"model": "groq:m", "base_url": None}]}, {}, ["shared", None]),
    ],
)
def test_a_key_and_headers_stay_with_the_server_that_they_were_written_for(shared, own, keys):
    found = endpoints(shared | {"api_key": "shared", "extra_headers": {"X-Team": "t"}}, own)
    assert [each.api_key for each in found] == keys
    assert [bool(each.llm.extra_headers) for each in found] == [key == "shared" for key in keys]


async def test_without_a_key_the_error_names_the_provider_whose_key_is_there(monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "the-key")
    async with Runtime(Config()) as runtime:
        with pytest.raises(ConfigError, match=r"OPENAI_API_KEY.*`llm: \{model: anthropic:claude-"):
            await runtime.run("assistant", "Go.")
        with pytest.raises(ConfigError, match="set GROQ_API_KEY"):
            await runtime.run("assistant", "Go.", model="groq:m")


@pytest.mark.parametrize(
    ("llm", "api"),
    [
        ({}, "chat"),
        ({"reasoning_effort": "low"}, "responses"),
        ({"model": "gpt-6.2-astra"}, "responses"),
        ({"model": "gpt-6.1-sol"}, "responses"),
        ({"model": "gpt-5.5-pro"}, "responses"),
        ({"model": "gpt-5.3-codex", "base_url": "https://x.services.ai.azure.com/openai/v1"}, "responses"),
        ({"model": "gpt-5.5-pro", "base_url": GATEWAY}, "chat"),
    ],
)
def test_an_openai_model_gets_an_api_on_which_it_takes_tools(llm, api):
    assert endpoints(llm)[0].api == api


@pytest.mark.parametrize(
    ("llm", "wanted"),
    [
        ({}, {"temperature": ABSENT, "reasoning_effort": "none", "max_completion_tokens": 8000}),
        ({"temperature": 0.4}, {"temperature": 0.4, "reasoning_effort": "none"}),
        ({"model": "openrouter:anthropic/claude-sonnet-5.5"}, {"temperature": ABSENT, "tool_choice": "auto"}),
        ({"model": "openrouter:google/gemini-3-pro"}, {"temperature": ABSENT}),
        ({"model": "openrouter:google/gemini-3-pro", "temperature": 0.2}, {"temperature": 0.2}),
        (
            {"model": "openrouter:openai/gpt-5.6", "reasoning": {"effort": "low"}},
            {"reasoning_effort": ABSENT},
        ),
        ({"model": "deepseek:deepseek-flash"}, {"tool_choice": "auto"}),
        ({"model": "gpt-35-turbo", "base_url": GATEWAY}, {"temperature": 0.4}),
        (
            {"model": "m", "base_url": "https://x.cognitiveservices.azure.com/openai/v1"},
            {"max_tokens": ABSENT},
        ),
    ],
)
def test_a_known_model_gets_a_first_request_that_it_accepts(llm, wanted):
    [endpoint] = endpoints(llm)
    tool = ToolSpec("t", "", {"type": "object", "properties": {}, "required": []})
    body = request_body(ModelRequest(endpoint, [], [tool], endpoint.quirks.tool_choice))
    assert {key: body.get(key, ABSENT) for key in wanted} == wanted


async def test_a_step_has_at_most_a_thousand_enum_values(runtime, config, model):
    def tool(number):
        def pick(value: Literal[tuple(f"v{n}" for n in range(240))]):
            return value

        pick.__name__ = f"pick_{number}"
        return pick

    config.agents["a"] = {"tools": [tool(number) for number in range(6)]}
    model.script += [call("pick_0", value="v7"), say("DONE")]
    assert (await runtime.run("a", "Go.")).answer == "DONE"
    schema = model.requests[0]["response_format"]["json_schema"]["schema"]
    assert 900 < sum(len(inner.get("enum", ())) for inner in subschemas(schema)) <= 1000
    assert str(schema).count("v239") == 6


async def test_mistrals_thinking_goes_back_as_it_came(runtime, config, model):
    thinking = {"type": "thinking", "thinking": [{"type": "text", "text": "Hm."}]}
    define(config)
    model.script += [Reply(frames=stream(frame({"content": [thinking]}), piece())), say("DONE")]
    await runtime.run("probe", "Go.")
    assert model.requests[1]["messages"][2]["content"] == [thinking]


async def test_more_tools_than_a_server_takes_are_refused_with_the_setting(runtime, config, model):
    define(config, llm={"quirks": {"max_tools": 2}})
    assert "execution.max_tools" in (await runtime.run("probe", "Go.")).error and not model.requests
