"""Variables and MCP blocks that were written for other programs."""

import json

import pytest

from sgr_core import AgentDefinition, Config, ConfigError, Runtime
from sgr_core.testing import say
from tests.config.support import assert_lines, checked, load, mistakes, write


@pytest.fixture(autouse=True)
def variable(monkeypatch):
    monkeypatch.setenv("SHOP_KEY", "made-up-key")


@pytest.mark.parametrize("in_dotenv", [False, True])
@pytest.mark.parametrize(
    "typed", ["${env:SHOP_KEY}", "${env.SHOP_KEY}", "${env:GONE:-made-up-key}", "${env.SHOP_KEY:-other}"]
)
def test_an_env_prefix_expands(typed, in_dotenv):
    write(".env", f"SGR__LLM__API_KEY={typed}" if in_dotenv else "")
    assert load("" if in_dotenv else f"llm:\n  api_key: {typed}").llm.api_key == "made-up-key"


async def assert_refused(config, model):
    async with Runtime(config) as runtime:
        with pytest.raises(ConfigError, match=r"does not expand|is not set"):
            await runtime.run("assistant", "Go")
    assert model.requests == []


@pytest.mark.parametrize(
    "typed",
    [
        *("${input:key}", "${{ env.SHOP_KEY }}", "${ SHOP_KEY }", "${secrets.KEY}", "${SHOP_KEY:other}"),
        *("${SHOP_KEY:?missing}", "$SHOP_KEY", "%SHOP_KEY%", "{{ env.SHOP_KEY }}", "{env:SHOP_KEY}"),
        *("$env:SHOP_KEY", "os.environ/SHOP_KEY", "${SHOP_KEY", "${env:GONE}", "${SHOP_KEY}${input:key}"),
    ],
)
async def test_another_form_is_never_sent_as_a_key(model, typed):
    await assert_refused(load(f"llm:\n  base_url: {model.url}\n  api_key: '{typed}'"), model)
    assert_lines(checked(), ("config.yaml:3", "${NAME"))


@pytest.mark.parametrize(
    "text",
    [
        "llm: {base_url: 'URL', extra_headers: {X-Team: 'Bearer ${input:key}'}}",
        "llm: {base_url: 'URL/${input:path}'}",
        "llm: {base_url: '${input:url}'}",
        "llm: {base_url: 'URL'}\nmcpServers: {s: {command: x, env: {A: '${input:key}'}}}",
        "llm: {base_url: 'URL'}\nmcpServers: {s: {command: x, args: ['${input:folder}']}}",
        "llm: {base_url: 'URL'}\nmcpServers: {s: {url: '${input:url}'}}",
        "llm: {base_url: 'URL'}\nmcpServers: {s: {url: '${env:GONE}'}}",
    ],
)
async def test_another_form_is_never_sent_as_a_url_or_header(model, text):
    await assert_refused(load(text.replace("URL", model.url)), model)


@pytest.mark.parametrize("typed", ["${input:key}", "${ SHOP_KEY }", "$SHOP_KEY"])
async def test_another_form_is_refused_outside_yaml_too(model, typed):
    await assert_refused(Config(llm={"base_url": model.url, "api_key": typed}), model)
    write(".env", f"SGR__LLM__API_KEY={typed}")
    await assert_refused(Config(llm={"base_url": model.url}), model)


async def test_other_text_stays_as_typed(model):
    model.script += [say("done")]
    config = load(f"""
        llm: {{base_url: '{model.url}', api_key: $ECRET1}}
        prompts: {{system: 'Explain ${{{{ env.X }}}} and $${{env:SHOP_KEY}}.'}}
    """)
    async with Runtime(config) as runtime:
        await runtime.run("assistant", "Go")
    assert model.headers[0]["authorization"] == "Bearer $ECRET1"
    assert "Explain ${{ env.X }} and ${env:SHOP_KEY}." in str(model.requests[0]["messages"][0])


README = {
    "mcpServers": {
        "files": {"command": "npx", "args": ["-y", "files"], "disabled": False, "autoApprove": []},
        "web": {"type": "streamableHttp", "serverUrl": "http://127.0.0.1:9/mcp", "description": "Web."},
        "all": {"command": "x", "tools": ["*"], "disabledTools": [], "type": "local"},
        "off": {"disabled": True, "url": "${input:url}", "excludeTools": ["a"]},
        "off too": {"enabled": False},
    }
}


@pytest.mark.parametrize("indent", [None, 2, "\t"])
def test_a_json_file_from_a_readme_loads(indent):
    config = load(json.dumps(README, indent=indent), "mcp.json")
    servers = config.mcp.mcpServers
    assert list(servers) == ["files", "web", "all"] and config.warnings == []
    assert (servers["web"].url, servers["web"].transport) == ("http://127.0.0.1:9/mcp", "streamable-http")


def test_an_agents_block_replaces_the_global_one():
    config = load("""
        mcpServers: {a: {command: x}}
        mcp: {mcpServers: {b: {command: x}}}
        agents:
          own: {mcpServers: {c: {command: x}}}
          none: {mcpServers: {a: {disabled: true}}}
          inherits:
    """)
    servers = {name: sorted(agent.mcp.mcpServers) for name, agent in config.agents.items()}
    assert servers == {"own": ["c"], "none": [], "inherits": ["a", "b"]}


def test_the_block_works_from_python():
    config = Config(**README)
    assert list(config.mcp.mcpServers) == list(AgentDefinition("a", **README).mcp.mcpServers)
    config.mcp.mcpServers["web"].disabled = True
    assert list(config.mcp.mcpServers) == ["files", "all"]


def test_auto_approval_lifts_no_approval():
    config = load("mcpServers: {s: {command: x, alwaysAllow: [write], policy: {approval: required}}}")
    server = config.mcp.mcpServers["s"]
    assert (server.policy.approval, server.model_extra) == ("required", {})
    assert_lines(list(map(str, config.warnings)), ("config.yaml:1", "alwaysAllow has no effect"))


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ("mcpServers: {s: {command: x, disabledTools: [write]}}", "as s.NAME"),
        ("mcpServers: {s: {command: x, includeTools: []}}", "as s.NAME"),
        ("mcpServers: {s: {command: x, require_approval: always}}", "approval: required"),
        ("mcpServers: {s: {command: x, disabled: '${OFF}'}}", "true or false"),
        ("mcpServers: {s: {command: x}}\nmcp: {mcpServers: {s: {command: y}}}", "keep one"),
        ("mcpServers: [s]", "make each name a key"),
        ("servers: {s: {command: x}}", "under `mcpServers:`"),
        ('{\n  // a note\n  "mcpServers": {}\n}', "comment"),
        ('// a note\n{\n  "mcpServers": {}\n}', "comment"),
    ],
)
def test_what_cannot_be_honoured_is_refused(text, advice):
    (line,) = mistakes(text)
    assert advice in line
