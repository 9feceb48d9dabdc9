"""Which value wins, and where it is said to come from."""

import copy
from pathlib import Path

import pytest
from pydantic_settings import BaseSettings

from sgr_core import AgentDefinition, Config, ConfigError, GlobalConfig
from tests.config.support import assert_lines, explained, load, mistakes, write


def test_the_global_config_is_one_settings_object():
    write("config.yaml", "llm: {model: one}")
    config = GlobalConfig.from_yaml("config.yaml")
    GlobalConfig.definitions_from_yaml(write("agents.yaml", "agents: {a: }"))
    assert config is GlobalConfig() and isinstance(config, BaseSettings)
    assert GlobalConfig().agents["a"].llm.model == AgentDefinition("loose").llm.model == "one"
    assert Config().llm.model == "gpt-6-luna"


def test_each_layer_overrides_the_one_below(monkeypatch):
    write(".env", "SGR__LLM__MODEL=saved\nSGR__LLM__TIMEOUT=7\nSGR__LLM__MAX_TOKENS=1")
    monkeypatch.setenv("SGR__LLM__MODEL", "exported")
    monkeypatch.setenv("sgr__llm__max_tokens", "2")
    write("config.yaml", "llm:\n  model: shared\n  temperature: 0")
    write("agents.yaml", "agents:\n  a:\n    llm: {model: own}")
    told = explained("a")
    chain = [(each["value"], each["origin"]) for each in (told["llm.model"], *told["llm.model"]["overrode"])]
    assert chain == [
        ("own", "agents.yaml:3"),
        ("shared", "config.yaml:2"),
        ("exported", "SGR__LLM__MODEL"),
        ("saved", "SGR__LLM__MODEL in .env:1"),
        ("gpt-6-luna", "default"),
    ]
    assert [told[f"llm.{key}"]["value"] for key in ("timeout", "max_tokens", "temperature")] == [7, 2, 0]


@pytest.mark.parametrize("config_first", [True, False])
def test_load_order_does_not_matter(config_first):
    write("config.yaml", "llm: {model: shared}\nagents: {a: {description: old}, b: }")
    write("agents.yaml", "agents: {a: {llm: {temperature: 0}}}")
    config = Config()
    loads = [lambda: config.from_yaml("config.yaml"), lambda: config.definitions_from_yaml("agents.yaml")]
    for step in loads if config_first else reversed(loads):
        step()
    agent = config.agents["a"]
    assert (agent.llm.model, agent.llm.temperature, agent.description) == ("shared", 0, "")
    assert set(config.agents) == {"a", "b"}


def test_a_second_config_file_replaces_the_first():
    config = load("llm: {model: one, zzz: 1}\nagents: {a: }")
    config.from_yaml(write("other.yaml", "agents: {b: }"))
    assert (config.llm.model, list(config.agents), config.warnings) == ("gpt-6-luna", ["b"], [])


def test_lists_and_servers_are_replaced_whole():
    agent = load("""
        llm: {fallbacks: [x, y], extra_headers: {A: "1"}}
        mcp: {mcpServers: {one: {command: a}}}
        agents:
          a:
            llm: {fallbacks: [z], extra_headers: {B: "2"}}
            mcp: {mcpServers: {two: {command: b}}}
    """).agents["a"]
    assert (agent.llm.fallbacks, list(agent.mcp.mcpServers)) == (["z"], ["two"])
    assert agent.llm.extra_headers == {"A": "1", "B": "2"}


@pytest.mark.parametrize(
    ("shared", "own", "expected"),
    [
        ("execution: {max_searches: 1}", "search: {max_searches: 2}", 2),
        ("search: {max_searches: 1}", "execution: {max_searches: 0}", 0),
        ("", "execution: {max_searches: 3}, search: {max_searches: 2}", 3),
        ("search: {max_searches: 1}", "", 1),
    ],
)
def test_max_searches_is_one_setting(shared, own, expected):
    agent = load(f"{shared}\nagents: {{a: {{{own}}}}}").agents["a"]
    assert agent.search.max_searches == agent.execution.max_searches == expected


def test_a_prompts_text_and_file_are_one_setting():
    write("sub/prompt.txt", "beside")
    write("prompt.txt", "in the working directory")
    write("config.yaml", "prompts: {system: shared}")
    write(
        "sub/agents.yaml",
        """
        agents:
          file: {prompts: {system_prompt_file: prompt.txt}}
          both: {prompts: {system_prompt_file: prompt.txt, system_prompt: text}}
        """,
    )
    for agent, text in (("file", "beside"), ("both", "text")):
        assert explained(agent, "-a", "sub/agents.yaml")["prompts.system_prompt_str"]["value"] == text


def test_max_steps_serves_where_max_iterations_is_absent():
    assert load("execution: {max_steps: 3}").execution.max_iterations == 3
    assert load("execution: {max_steps: 3, max_iterations: 5}").execution.max_iterations == 5


def test_an_assignment_writes_one_layer():
    config = load("agents: {a: , b: {llm: {model: own}}}")
    config.agents["a"].llm.temperature = 1
    config.llm.model = "later"
    a, b = config.agents.values()
    assert (a.llm.model, a.llm.temperature, b.llm.model, b.llm.temperature) == ("later", 1, "own", 0.4)
    with pytest.raises(ConfigError, match=r"llm\.temperature should be"):
        a.llm.temperature = 9
    assert a.llm.temperature == 1


def test_the_later_assignment_to_one_setting_wins():
    agent = load("llm: {api_key: k}\nagents: {a: }").agents["a"]
    agent.execution.max_searches = 5
    agent.search.max_searches = 2
    agent.prompts.system_prompt_str = "text"
    agent.prompts.system_prompt_file = "prompt.txt"
    agent.llm.api_key = None
    assert (agent.execution.max_searches, agent.prompts.system_prompt_str, agent.llm.api_key) == (
        2,
        None,
        None,
    )


def test_lists_and_dicts_can_be_edited_in_place():
    agent = load("llm: {extra_headers: {A: a, B: b}}\nagents: {a: {tools: [clock]}}").agents["a"]
    agent.tools.append("calculator")
    del agent.llm.extra_headers["A"]
    assert (agent.tools, agent.llm.extra_headers) == (["clock", "calculator"], {"B": "b"})


@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy, Config.model_copy])
def test_a_copy_changes_apart(duplicate):
    config = GlobalConfig(llm={"model": "one"}, agents={"a": {}})
    other = duplicate(config)
    other.llm.model = "two"
    other.agents["a"].description = "changed"
    assert (config.agents["a"].llm.model, config.agents["a"].description) == ("one", "")
    assert other.agents["a"].llm.model == "two" and GlobalConfig() is config


def test_a_definition_in_two_configs_follows_each():
    one, two = Config(llm={"model": "one"}, agents={"a": {}}), Config(llm={"model": "two"})
    two.agents.update(one.agents)
    assert (one.agents["a"].llm.model, two.agents["a"].llm.model) == ("one", "two")


def test_a_config_can_become_the_global_one():
    GlobalConfig.adopt(config := Config(llm={"model": "new"}))
    assert GlobalConfig() is config and GlobalConfig().llm.model == "new"


def test_a_failed_load_changes_nothing():
    config = load("llm: {model: good}\nagents: {a: {description: kept}}")
    bad = write("bad.yaml", "llm: {model: bad}\nagents: {a: , b: {execution: {max_iterations: 0}}}")
    for loader in (config.from_yaml, config.definitions_from_yaml):
        with pytest.raises(ConfigError):
            loader(bad)
    assert (config.llm.model, list(config.agents), config.agents["a"].description) == ("good", ["a"], "kept")


def test_variables_expand_in_values(monkeypatch):
    write(".env", "SAVED=from-file\nEMPTY=from-file")
    monkeypatch.setenv("N", "3")
    monkeypatch.setenv("EMPTY", "")
    config = load("""
        execution: {max_iterations: "${N}", reports_dir: "${SAVED}/${NO:-fallback}/${EMPTY}/$${N}/$N"}
        agents: {a: }
    """)
    assert config.execution.reports_dir == "from-file/fallback/from-file/${N}/$N"
    monkeypatch.setenv("N", "5")
    assert config.agents["a"].execution.max_iterations == 5


def test_env_is_read_from_beside_the_config_else_from_here():
    write(".env", "SGR__LLM__MODEL=here")
    assert load("", "one/config.yaml").llm.model == "here"
    write(".env", "SGR__LLM__TEMPERATURE=hot")
    write("two/.env", "SGR__LLM__MODEL=beside")
    assert load("", "two/config.yaml").llm.model == "beside"
    assert Config(_env_file=Path("two/.env")).llm.model == "beside"


def test_a_shadowed_variable_gets_a_warning(monkeypatch):
    monkeypatch.setenv("SGR__LLM__MODEL", "exported")
    monkeypatch.setenv("SGR__LLM__TEMPERATURE", "0.50")
    config = load("llm:\n  model: typed\n  temperature: 0.5")
    assert_lines(list(map(str, config.warnings)), ("config.yaml:2", "warning", "SGR__LLM__MODEL"))


def test_an_empty_key_hides_no_variable(monkeypatch):
    monkeypatch.setenv("SGR__LLM__API_KEY", "exported")
    assert load('llm: {api_key: ""}').llm.api_key == "exported"


@pytest.mark.parametrize(
    ("name", "text", "read", "expected"),
    [
        ("LLM__MODEL", "4.10", lambda c: c.llm.model, "4.10"),
        ("LLM__MODEL", '["a", "b"]', lambda c: c.llm.model, ["a", "b"]),
        ("LLM__MODEL", "", lambda c: c.llm.model, "gpt-6-luna"),
        ("LLM__API_KEY", "007 ", lambda c: c.llm.api_key, "007"),
        ("LLM__MAX_TOKENS", "null", lambda c: c.llm.max_tokens, None),
        ("LLM__TOP_P", "0.5", lambda c: c.llm.top_p, 0.5),
        ("LLM", '{"model": "x"}', lambda c: c.llm.model, "x"),
        ("EXECUTION__LOGS_DIR", "", lambda c: c.execution.logs_dir, ""),
        ("PROMPTS__SYSTEM_PROMPT_STR", '{"a": 1}', lambda c: c.prompts.system_prompt_str, '{"a": 1}'),
    ],
)
def test_a_variable_is_read_as_meant(monkeypatch, name, text, read, expected):
    monkeypatch.setenv(f"SGR__{name}", text)
    assert read(Config()) == expected


def test_variables_can_build_an_mcp_server(monkeypatch):
    for name, text in {"COMMAND": "run", "ARGS": '["x"]', "ENV__MY_LEVEL": "1.10"}.items():
        monkeypatch.setenv(f"SGR__MCP__MCPSERVERS__FILES__{name}", text)
    server = Config().mcp.mcpServers["files"]
    assert (server.command, server.args, server.env) == ("run", ["x"], {"MY_LEVEL": "1.10"})


@pytest.mark.parametrize("name", ["SGR_LLM__MODEL", "SGR__LLM_MODEL", "SGR__AGENTS__A__DESCRIPTION"])
def test_a_variable_that_has_no_effect_gets_a_warning(monkeypatch, name):
    monkeypatch.setenv(name, "x")
    assert_lines(list(map(str, Config().warnings)), (name, "warning"))


def test_mistakes_in_variables_and_yaml_come_together(monkeypatch):
    monkeypatch.setenv("SGR__LLM__TEMPERATUR", "1")
    assert_lines(
        mistakes("llm: {max_tokens: lots}"),
        ("SGR__LLM__TEMPERATUR", "did you mean 'temperature'"),
        ("config.yaml:1", "llm.max_tokens", "'lots'"),
    )
