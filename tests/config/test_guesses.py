"""YAML that is written from a guess, or from another framework's habits, is told the right form."""

import pytest

from sgr_core import ConfigError, Runtime
from tests.config.support import checked, load, write

TOOLS = """
from sgr_core import BaseTool

def look(x: int) -> str: ...

class Pay(BaseTool):
    async def __call__(self, context, config, **kwargs): ...
"""


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ("cluster: {temporal: '127.0.0.1:7233'}", "set storage.url to postgresql://"),
        ("llm: gpt-4o", "`llm: {model: ...}`"),
        ("agents: {a: {prompts: be kind}}", "`prompts: {system_prompt_str: ...}`"),
        ("tools: {look: tools.look}", "`look: {base_class: ...}`"),
        ("agents: {a: {tools: [{clock: {policy: required}}]}}", "`policy: {approval: ...}`"),
        ("agents: [{name: a}]", "make each name a key"),
        ("mcp: {mcpServers: [{name: s}]}", "make each name a key"),
        ("agents:\n  a:\n  tools: [clock]", "indent it further"),
        ("agents: {a: {instructions: be kind}}", "system_prompt_str"),
        ("agents: {a: {sub_agents: [a]}}", "`agents: [...]`"),
        ("agents: {a: {mcp: {servers: {s: {command: x}}}}}", "under `mcpServers:`"),
        ("tools: {pay: {base_class: tools.Pay, needs_approval: true}}", "`policy: {approval: required}`"),
        ("agents: {a: {tools: [look]}}", "such as tools.look"),
        ("agents: {a: {output: {title: string, priority: integer}}}", "{type: object, properties:"),
        ("agents: {a: {output: tools.look}}", "look is a function"),
        ("agents: {a: {guard: keyed.guard}}", ".env does not reach os.environ"),
    ],
)
def test_a_guess_gets_one_line_with_the_right_form(text, advice):
    write("tools.py", TOOLS)
    write("keyed.py", "import os\nKEY = os.environ['KEY_THAT_IS_NOT_SET']")
    write("config.yaml", text)
    (line,) = checked()
    assert line.startswith("config.yaml:") and advice in line


async def test_a_key_that_is_meant_for_another_server_is_not_sent_to_openai(model, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", model.llm["base_url"])
    monkeypatch.setenv("OPENAI_API_KEY", "theirs")
    write("stopper.py", "from sgr_core import Stop\ndef stop(text): raise Stop('before any request')")
    config = load("processors: [stopper.stop]")
    async with Runtime(config) as runtime:
        with pytest.raises(ConfigError, match="OPENAI_BASE_URL names another server"):
            await runtime.run("assistant", "Go")
        config.llm.base_url = "https://api.openai.com/v1"
        assert "before any request" in (await runtime.run("assistant", "Go")).error
