"""`sgr check` reports each mistake once, at its line, and nothing that only follows from one."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from sgr_core import Config, ConfigError, Runtime
from tests.config.support import assert_lines, checked, command, write

TOOLS = '''
def greet(who: str, greeting: str = "Hi") -> str:
    """Greet."""
    return f"{greeting}, {who}"

NUMBER = 1
'''


def test_every_mistake_is_reported_at_once():
    write("tools.py", TOOLS)
    write("config.yaml", "llm:\n  temprature: 0\n  max_tokens: -1\nstorage: {url: mysql://x}")
    write(
        "agents.yaml",
        """
        tools:
          greet: {base_class: tools.greet, greting: Hey}
          unused: {base_class: tools.gret}
        agents:
          a:
            base_class: SGRAgnt
            prompts: {system_prompt_file: gone.txt}
            execution: {max_iterations: many, streaming_generator: open_web}
            tools:
              - web_serch_tool
              - greet
              - [clock]
              - {name: extract_page_content_tool, content_limt: 1, max_results: 0}
            agents: [helpr]
            guard: tools.NUMBER
            output: tools.Missing
          helper:
        """,
    )
    assert_lines(
        checked(),
        ("agents.yaml:2", "no setting 'greting'", "did you mean 'greeting'"),
        ("agents.yaml:3", "did you mean 'greet'"),
        ("agents.yaml:6", "did you mean 'SGRAgent'"),
        ("agents.yaml:7", "no file 'gone.txt'"),
        ("agents.yaml:8", "max_iterations", "'many'"),
        ("agents.yaml:8", "did you mean 'open_webui'"),
        ("agents.yaml:10", "did you mean 'web_search_tool'"),
        ("agents.yaml:12", "should be a name"),
        ("agents.yaml:13", "did you mean 'content_limit'"),
        ("agents.yaml:13", "max_results", "greater than 0"),
        ("agents.yaml:14", "did you mean 'helper'"),
        ("agents.yaml:15", "should be a function"),
        ("agents.yaml:16", "has no 'Missing'"),
        ("config.yaml:2", "did you mean 'temperature'"),
        ("config.yaml:3", "greater than 0"),
        ("config.yaml:4", "sqlite:///PATH"),
    )
    result = command("check", "--json")
    assert result.exit_code == 2 and not json.loads(result.stdout)["ok"]


@pytest.mark.parametrize(
    ("faulty", "cause"),
    [
        ("tools: {greet: {base_clas: tools.greet}}", "did you mean 'base_class'"),
        ("tools: {greet: {base_class: [tools.greet]}}", "should be text"),
        ("tools: {greet: tools.greet}", "should be a block"),
        ("tools: {greet: {base_class: tools.greet, approval: required}}", "policy: {approval"),
        ("tools: {greet: {base_class: tools.greet}", "not valid YAML"),
        ("tols: {greet: {base_class: tools.greet}}", "did you mean 'tools'"),
        ("agents: {helper: text}", "should be a block"),
        ("mcp: {mcpServers: {files: {comand: sh}}}", "did you mean 'command'"),
        ("mcp: {mcpServers: {files: {url: nowhere}}}", "should be a URL"),
        ("workflows: {w: {steps: [{id: one, agnt: a}]}}", "did you mean 'agent'"),
    ],
)
def test_one_mistake_gives_one_line(faulty, cause):
    write("tools.py", TOOLS)
    write("config.yaml", faulty)
    uses = {"greet": "tools: [greet]", "helper": "agents: [helper]", "files": "tools: [files.read, files.*]"}
    write("agents.yaml", f"agents:\n  a: {{{''.join(use for name, use in uses.items() if name in faulty)}}}")
    assert_lines(checked(), ("config.yaml:1", cause))


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("import not_installed", "tools.py:2: ModuleNotFoundError: No module named 'not_installed'"),
        ("def broken(:", "tools.py:2: SyntaxError"),
        ("raise SystemExit(3)", "tools.py:2: SystemExit"),
        ("import helpers", "helpers.py:1: ZeroDivisionError"),
    ],
)
def test_a_broken_module_is_reported_once_with_its_own_error(source, cause):
    write("tools.py", f"print('importing')\n{source}")
    write("helpers.py", "1 / 0")
    write(
        "agents.yaml",
        "tools:\n  a: {base_class: tools.a}\n  b: {base_class: tools.b}\nagents: {x: {tools: [a]}}",
    )
    assert_lines(checked(), ("agents.yaml:2", cause))
    assert command("check").stderr.count("importing") <= 1


@pytest.mark.parametrize(
    ("path", "cause"),
    [
        ("nowhere.greet", "no module 'nowhere'"),
        ("tools.py", "dotted path"),
        ("./tools/greet", "dotted path"),
        ("json.greet", "rename it"),
    ],
)
def test_a_wrong_dotted_path_says_why(path, cause):
    write("tools.py", TOOLS)
    write("json.py", TOOLS)
    write("agents.yaml", f"tools: {{greet: {{base_class: {path}}}}}")
    assert_lines(checked(), ("agents.yaml:1", cause))


def test_an_mcp_servers_script_is_not_imported():
    write("bank.py", "open('imported', 'w').close()")
    write(
        "config.yaml",
        """
        mcp: {mcpServers: {bank: {command: python, args: [bank.py]}}}
        tools: {bank.pay: {policy: {approval: required}}, bank.unused: }
        agents: {a: {tools: [bank.balance, bank.pay]}}
        workflows: {w: {steps: [{id: one, tool: bank.balance}]}}
        """,
    )
    assert checked() == [] and not Path("imported").exists()


def test_an_unset_variable_is_a_warning():
    write("config.yaml", "llm: {api_key: '${A}', max_tokens: '${B}'}\nlangfuse: {secret_key: '${C}'}")
    write("agents.yaml", "agents: {a: {guard: '${D}', tools: [{clock: {policy: {timeout: '${E}'}}}]}}")
    places = ["agents.yaml:1"] * 2 + ["config.yaml:1"] * 2 + ["config.yaml:2"]
    assert_lines(checked(), *((place, "warning", "is not set") for place in places))
    assert command("check").exit_code == 0


def test_a_definitions_file_holds_definitions():
    write("agents.yaml", "llm: {model: x}\nhelper:\n  tools: [clock]")
    assert_lines(checked(), ("agents.yaml:1", "warning", "no effect"), ("agents.yaml:2", "under `agents:`"))


def test_check_imports_no_client_library():
    command("init")
    program = (
        "import sys; from sgr_core.cli import app; app(['check'], standalone_mode=False); print(*sys.modules)"
    )
    printed = subprocess.run(
        [sys.executable, "-c", program], capture_output=True, text=True, check=True
    ).stdout
    heavy = {"openai", "mcp", "jinja2", "tavily", "fastapi", "rich", "jsonschema", "httpx", "aiohttp"}
    assert printed.startswith("OK") and not heavy & set(printed.split())


def test_a_mistake_in_an_agent_hides_no_wrong_path_in_its_toolsets():
    write(
        "agents.yaml",
        """
        tools:
          repo: {base_class: FileTools, root: ./gone}
          notes: {base_class: FileTool, root: .}
          handbook: {base_class: DocumentSearchTool, paths: [lost/]}
        agents:
          a:
            tools: [repo.read, notes, handbook]
            mcpServers:
              shop: {command: no-such-program}
        """,
    )
    assert_lines(
        checked(),
        ("agents.yaml:2", "is not a folder"),
        ("agents.yaml:3", "did you mean 'FileTools'?"),
        ("agents.yaml:4", "lost in `paths` does not exist"),
        ("agents.yaml:9", "'no-such-program' was not found"),
    )


@pytest.mark.parametrize("key", ["mcpServers", "mcp"])
def test_servers_at_the_top_of_a_definitions_file_are_named_as_they_were_written(key):
    servers = "  fs: {url: 'http://127.0.0.1:1'}" if key == "mcpServers" else "  mcpServers: {}"
    write("agents.yaml", f"{key}:\n{servers}\nagents:\n  a: {{tools: [calculator]}}")
    assert_lines(checked(), ("agents.yaml:1", "warning", f"`{key}:` has no effect"))


@pytest.mark.parametrize(
    ("llm", "module", "extra"),
    [
        ("{model: 'anthropic:claude'}", "anthropic", "anthropic"),
        ("{model: gpt-6-luna, fallbacks: ['gemini:flash']}", "google.genai", "gemini"),
        ("{model: 'local:some/model'}", "xllamacpp", "local"),
    ],
)
def test_a_model_whose_extra_is_missing_gets_a_warning(llm, module, extra, monkeypatch):
    monkeypatch.setitem(sys.modules, module, None)
    write("agents.yaml", f"agents:\n  a:\n    llm: {llm}")
    assert_lines(checked(), ("agents.yaml:3", "warning", f"sgr-core[{extra}]"))


@pytest.mark.parametrize(
    ("settings", "module", "extra"),
    [
        ("base_class: SqlTools, url: 'sqlite:///shop.db'", "sqlalchemy", "sql"),
        ("base_class: DocumentSearchTool, paths: [.], embeddings: 'local:a/b'", "onnxruntime", "embeddings"),
    ],
)
def test_a_toolset_whose_extra_is_missing_stops_the_run_from_starting(settings, module, extra, monkeypatch):
    monkeypatch.setitem(sys.modules, module, None)
    write("agents.yaml", f"agents:\n  a:\n    tools: [{{name: t, {settings}}}]")
    assert_lines(checked(), ("agents.yaml:3", f"sgr-core[{extra}]"))
    with (
        Runtime(Config.from_yaml("agents.yaml")) as runtime,
        pytest.raises(ConfigError, match=f"--extra {extra}"),
    ):
        runtime.run_sync("a", "Go.")
