"""YAML that is written from a guess, or from another framework's habits, is told the right form."""

import pytest

from tests.config.support import checked, write

TOOLS = """
from sgr_core import BaseTool

def look(x: int) -> str: ...

class Pay(BaseTool):
    async def __call__(self, context, config, **kwargs): ...
"""


@pytest.mark.parametrize(
    ("text", "advice"),
    [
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
