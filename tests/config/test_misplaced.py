"""A section or safety setting in the wrong place is an error. A user's own key of the same name is not."""

import textwrap

import pytest

from sgr_core import AgentDefinition, Config, ConfigError
from tests.config.support import load, mistakes, write

SERVER = "server:\n  api_keys:\n  - {key: hunter2hunter2, role: admin}\n"
ABOVE = """\
llm:
  extra_body:
    options:
      a: 1
execution:
  max_iterations: 3
memory:
  window: 3
shop:
  region:
    name: north
mcp:
  mcpServers:
    s:
      command: x
      disabled: true
tools:
  pay:
    base_class: tools.pay
    options:
      a: 1
agents:
  a:
    prompts:
      system: Hi.
    tools:
      - clock:
          policy:
            timeout: 3
""".splitlines(keepends=True)


@pytest.mark.parametrize("line", range(1, len(ABOVE) + 1))
def test_an_indented_server_block_never_loads(line):
    for indent in range(1, 14):
        errors = mistakes("".join(ABOVE[:line]) + textwrap.indent(SERVER, " " * indent))
        assert errors and "hunter2" not in str(errors), indent


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ("server:\napi_keys: [{key: k, role: admin}]", "under `server:`"),
        ("api_keys: [k]", "under `server:`"),
        ("agents: {a: {api_keys: [{key: k, role: admin}]}}", "under `server:`"),
        ("agents: {a: {server: {allowed_hosts: [a]}}}", "top level"),
        ("agents: {a: {storage: {url: memory}}}", "top level"),
        ("agents: {storage: {url: memory}}", "top level"),
        ("tools: {storage: {url: 'postgresql://db/runs'}}", "top level"),
        ("tools: {t: {cluster: {temporal: 'a:1'}}}", "top level"),
        ("storage:\nurl: postgresql://db/runs", "under `storage:`"),
        ("cluster:\ntemporal: a:1", "under `cluster:`"),
        ("llm: {agents: {a: {tools: [clock]}}}", "top level"),
        ("llm: {execution: {max_cost: 1}}", "directly under an agent"),
        ("agents: {a: {prompts: {tools: [clock]}}}", "directly under an agent"),
        ("policy: {approval: required}", "under a tool"),
        ("agents: {a: {policy: {approval: required}}}", "under a tool"),
        ("mcp: {policy: {approval: required}}", "under a tool"),
        ("mcp: {mcpServers: {s: {command: x, approval: required}}}", "under a tool"),
        ("guard: hooks.check", "directly under an agent"),
        ("agents: {a: {llm: {guard: hooks.check}}}", "directly under an agent"),
        ("agents: {a: {tools: [{clock: {guard: hooks.check}}]}}", "directly under an agent"),
        ("agents: {a: {execution: {processors: [hooks.redact]}}}", "directly under an agent"),
    ],
)
def test_a_misplaced_setting_says_where_it_belongs(text, advice):
    (line,) = mistakes(text)
    assert "wrong place" in line and advice in line


@pytest.mark.parametrize(
    "text",
    [
        "tools: {t: {server: db.example.org, cluster: north, storage: /tmp, guard: true, api_keys: [a, b]}}",
        "tools: {t: {server: {host: db, port: 1}, storage: {url: 's3://b'}, cluster: {namespace: a}}}",
        "tools: {t: {llm: {model: x}, processors: [resize, crop]}, search: {max_results: 3}}",
        "tools: {storage: {base_class: tools.Store, url: 'sqlite:///a.db'}}",
        "agents: {server: {description: Waits tables.}, storage: {tools: [clock]}, search: }",
        "agents: {a: {server: db.example.org, policy: No refunds., storage: {bucket: b}}}",
        "llm: {tools: [{type: web_search}]}",
        "memory: {base_class: store.Store, llm: {model: x}}",
        "x-shared: &shared {server: {api_keys: [{key: k, role: admin}]}}\n<<: *shared",
    ],
)
def test_a_users_own_key_of_the_same_name_loads(text):
    assert mistakes(text) == []


@pytest.mark.parametrize(
    "text", [SERVER, "storage: {url: memory}", "cluster: {temporal: 'a:1'}", "processors: [hooks.redact]"]
)
def test_a_definitions_file_cannot_hold_what_is_unsafe_to_ignore(text):
    with pytest.raises(ConfigError, match="move it to the config file"):
        Config().definitions_from_yaml(write("agents.yaml", text))
    (warning,) = load(text).definitions_from_yaml("agents.yaml").warnings  # the config file has the same
    assert "no effect" in warning.message


def test_python_is_checked_as_yaml_is():
    with pytest.raises(ConfigError, match="wrong place"):
        AgentDefinition("a", policy={"approval": "required"})
