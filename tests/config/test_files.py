"""Files as people save and type them."""

import codecs
from pathlib import Path

import pytest

from sgr_core import Config, ConfigError
from tests.config.support import assert_lines, load, mistakes, write

YAML = "llm:\n  model: модель\nagents:\n  помощник:\n    prompts:\n      system: |\n        一\n        二\n"
SAVED = {
    "bom": lambda text: codecs.BOM_UTF8 + text.encode(),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "trailing spaces": lambda text: text.replace(":\n", ":  \n").encode(),
    "leading comment": lambda text: f"\n# заметка\n{text}\n\n".encode(),
}


@pytest.mark.parametrize(
    "save", [*SAVED.values(), lambda text: text.encode("utf-16")], ids=[*SAVED, "utf-16"]
)
def test_yaml_reads_the_same_however_it_was_saved(save):
    Path("config.yaml").write_bytes(save(YAML))
    agent = Config.from_yaml("config.yaml").agents["помощник"]
    assert (agent.llm.model, agent.prompts.system_prompt_str) == ("модель", "一\n二\n")


@pytest.mark.parametrize("save", SAVED.values(), ids=SAVED)
@pytest.mark.parametrize("line", ["{}={}", "export {}='{}'", '  {} = "{}" # note', "{}={} # note"])
def test_env_reads_the_same_however_it_was_saved(save, line):
    Path(".env").write_bytes(save(line.format("SGR__LLM__MODEL", "модель") + "\nOTHER=1\n"))
    assert Config().llm.model == "модель"


@pytest.mark.parametrize(
    ("file", "encoding"), [("config.yaml", "cp1251"), (".env", "cp1251"), (".env", "utf-16")]
)
def test_another_encoding_is_named_as_the_cause(file, encoding):
    write("config.yaml", "")
    Path(file).write_bytes("# заметка\n".encode(encoding))
    with pytest.raises(ConfigError, match=f"{file}:1: .*save the file as UTF-8"):
        Config.from_yaml("config.yaml")


def test_only_our_own_broken_env_lines_stop_a_load():
    write(".env", "not ours at all\nSGR__LLM__MODEL=x")
    assert Config().llm.model == "x"
    write(".env", "A=1\n\nSGR__LLM__MODEL: x")
    with pytest.raises(ConfigError, match=r"\.env:3: .*NAME=value"):
        Config()


@pytest.mark.parametrize(
    "text",
    [
        "",
        "# only a note\n",
        "---\n",
        "---\nllm:\n...\n",
        "llm:\nsearch: {}\ntools:\nagents:\nmcp:\n  mcpServers:\n",
    ],
)
def test_empty_files_and_sections_say_nothing(text):
    config = load(text).definitions_from_yaml("config.yaml")
    assert (config.llm.model, config.agents, config.warnings) == ("gpt-6-luna", {}, [])


def test_anchors_and_merge_keys():
    config = load("""
        x-fast: &fast {model: small, temperature: 0}
        agents:
          x-base: &base
            llm: *fast
            tools: [clock]
          a: {<<: *base, description: own}
          b:
            llm: {<<: [{model: first}, *fast], max_tokens: 5}
    """)
    a, b = config.agents.values()
    assert (a.llm.model, a.tools, b.llm.model, b.llm.temperature) == ("small", ["clock"], "first", 0)
    assert config.warnings == []


@pytest.mark.parametrize("word", ["4.1", "4.10", "no", "007", "1e3", "2025-01-01", "1:30", "null"])
def test_bare_words_are_text_where_text_is_meant(word):
    config = load(f"""
        llm:
          model: {word}
        mcp:
          mcpServers:
            s:
              command: run
              args:
              - {word}
        tools:
          {word}:
        agents:
          {word}:
            tools:
            - {word}
    """)
    assert config.llm.model == word and list(config.tools) == [word]
    assert config.agents[word].tools == config.mcp.mcpServers["s"].args == [word]


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        ("llm:\n\tmodel: x", 2, "not tabs"),
        ("llm:\n\u00a0\u00a0model: x", 2, "no-break space"),
        ("llm:\n  model:\u00a0a\n  top_p: 1", 3, "no-break space"),
        ("```yaml\nllm:\n```", 1, "remove the ```"),
        ("llm:\n  model: a\n  model: b", 3, "already set on line 2"),
        ("llm:\n  model: 'x\n  top_p: 1", 2, "quotes"),
        ("agents:\n  a:\n    description: Note: this", 3, "needs quotes"),
        ('execution:\n  logs_dir: "C:\\users"', 2, "single quotes"),
        ("llm: {api_key: ${KEY}}", 1, "quotes around a ${VARIABLE}"),
        ("llm: {}\n---\nsearch: {}", 3, "second YAML document"),
        ("- a\n- b", 1, "top level"),
        ("llm: ${UNSET}", 1, "should be a block"),
        ("tools: {t: {policy: '${UNSET}'}}", 1, "should be a block"),
        ("llm: *missing", 1, "&missing"),
        ("llm: &a {x-self: *a}", 1, "&a"),
        ("llm: !!python/object:os.system {}", 1, "not supported"),
        ("llm:\n  model:gpt-4o", 1, "`key: value`"),
        ("llm: {temperature: '0,5'}", 1, "such as 0.5"),
        ("llm: {max_tokens: yes}", 1, "integer"),
        ("prompts:\n  system: {available_tools}", 2, "quotes"),
        ("agents: {a: {tools: clock}}", 1, "should be a list"),
        ("agents:\n  a:\n    tools:\n    - clock:\n      zone: x", 4, "indent kwargs"),
        ("tools:\n  greet:\n    name: Bob", 3, "kwarg `name`"),
        ("llm: {fallbacks: [{model: {function: a.b}}]}", 1, "cannot hold a function"),
    ],
)
def test_a_file_that_cannot_be_read_as_meant_names_the_cause(text, line, cause):
    assert_lines(mistakes(text), (f"config.yaml:{line}", cause))


BOMB = "x-0: &a0 [x]\n" + "".join(f"x-{n}: &a{n} [{f'*a{n - 1},' * 9}]\n" for n in range(1, 12))
CHAIN = "x-0: &a0 [x]\n" + "".join(f"x-{n}: &a{n} [*a{n - 1}]\n" for n in range(1, 60))


@pytest.mark.parametrize(
    ("text", "limit"),
    [
        ("#" * 2_000_001, "2,000,000 bytes"),
        ("x-a: " + "[" * 50_000, "40 levels"),
        (CHAIN, "40 levels"),
        (BOMB, "200,000 values"),
    ],
    ids=["size", "depth", "depth by aliases", "aliases"],
)
def test_a_file_past_a_limit_is_refused(text, limit):
    (line,) = mistakes(text)
    assert limit in line


def test_a_missing_file_is_both_kinds_of_error():
    with pytest.raises(FileNotFoundError, match=r"nowhere\.yaml: no such file"):
        Config.from_yaml("nowhere.yaml")
    with pytest.raises(ConfigError, match="cannot be read"):
        Config.from_yaml(".")


def test_unknown_keys_are_errors_warnings_or_silent():
    assert_lines(
        mistakes("llm: {modle: x}\nserver: {zzz: 1}\ntools: {t: {policy: {zzz: 1}}}\ntool: {}"),
        ("config.yaml:1", "did you mean 'model'"),
        ("config.yaml:2", "server.zzz"),
        ("config.yaml:3", "policy.zzz"),
        ("config.yaml:4", "did you mean 'tools'"),
    )
    config = load(
        "llm: {top_k: 5, mirostat: 2, x-a: 1}\nagents:\n  a: {workspace: here, x-b: 1}\n  b: {model: x}"
    )
    assert_lines(
        list(map(str, config.warnings)),
        ("config.yaml:1", "llm.mirostat", "request body"),
        ("config.yaml:3", "workspace", "your own code"),
        ("config.yaml:4", "belongs under `llm:`"),
    )
    assert config.agents["a"].workspace == "here" and config.llm.model_extra == {"top_k": 5, "mirostat": 2}


def test_an_api_key_has_a_name_and_limits():
    limits = "max_concurrent_runs: 2, max_requests_per_minute: 60"
    (key,) = load(f"server: {{api_keys: [{{key: k, role: admin, name: Billing, {limits}}}]}}").server.api_keys
    assert (key.name, key.max_concurrent_runs, key.max_requests_per_minute) == ("Billing", 2, 60)
    (line,) = mistakes("server: {api_keys: [{key: k, role: admin, max_concurrent_runs: 0}]}")
    assert "max_concurrent_runs should be greater than 0" in line
