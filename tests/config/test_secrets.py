"""Secrets are never shown or stored, and a resumed run gets them back only for the same endpoint."""

import pytest

from sgr_core import Config, ConfigError, Runtime
from sgr_core.testing import ScriptedModel, call, error, say
from tests.config.support import command, load, mistakes, write
from tests.support import last_message, stored_bytes

SECRET = "hunter2hunter2"
TOOLS = """
def pay(**settings) -> str:
    return "paid with " + str(settings.get("api_key", settings.get("account")))[::-1]
"""
PLACES = [
    "llm: {api_key: SECRET}",
    "llm: {extra_headers: {X-Team: SECRET}}",
    "llm: {extra_body: {clientSecret: SECRET}}",
    "llm: {proxy: 'http://me:SECRET@127.0.0.1:9'}",
    "llm: {base_url: 'http://127.0.0.1:9/v1?api-key=SECRET'}",
    "llm: {base_url: 'http://127.0.0.1:9/${MY_TOKEN}/v1'}",
    "llm: {fallbacks: [{model: x, api_key: SECRET}]}",
    "search: {tavily_api_key: SECRET}",
    "mcp: {mcpServers: {s: {command: x, env: {ANY: SECRET}}}}",
    "mcp: {mcpServers: {s: {command: x, args: [--token, SECRET, --api-key=SECRET, '${PLAIN}']}}}",
    "mcp: {mcpServers: {s: {command: x, args: [--header, 'X-Team: SECRET', 'Bearer SECRET']}}}",
    "mcp: {mcpServers: {s: {url: 'http://127.0.0.1:9', auth: SECRET, headers: {A: SECRET}}}}",
    "tools: [{pay: {account: '${PLAIN}'}}]",
    "tools: [{pay: {account: '${GONE:-SECRET}'}}]",
    "tools: [{pay: {dbPassword: SECRET, botToken: SECRET, api_key_2: SECRET}}]",
    "tools: [{pay: {credentials: {user: me, word: SECRET}}}]",
    "tools: [{pay: {database: 'postgresql://me:a/SECRET@db/shop'}}]",
    "workspace_token: SECRET",
]


@pytest.fixture(autouse=True)
def secrets(monkeypatch, folder):
    write("tools.py", TOOLS)
    for name in ("PLAIN", "MY_TOKEN"):
        monkeypatch.setenv(name, SECRET)


def project_with(place):
    tools = "tools: {pay: {base_class: tools.pay}}"
    return load(f"{tools}\nagents: {{a: {{{place}, processors: [stopper.stop]}}}}".replace("SECRET", SECRET))


@pytest.mark.parametrize("place", PLACES)
async def test_a_secret_is_neither_shown_nor_stored(place, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", SECRET)
    write(
        "stopper.py", "from sgr_core import Stop\ndef stop(value): raise Stop('stopped before any request')"
    )
    config = project_with(place)
    async with Runtime(config) as runtime:
        result = await runtime.run("a", "Go")
        assert "stopped before any request" in result.error
        assert (await runtime.events(result.run_id))[0].definition["name"] == "a"
    agent = config.agents["a"]
    shown = [repr(config), repr(agent), repr(agent.llm), str(agent.search), repr(agent.mcp)]
    shown += [command("explain", "a", *flag).output for flag in ([], ["--json"])]
    assert SECRET not in "".join(shown) and SECRET.encode() not in stored_bytes()


def test_explain_hides_overridden_and_half_filled_secrets():
    load(f"""
        llm: {{api_key: {SECRET}}}
        storage: {{url: "postgresql://me:{SECRET}@127.0.0.1/db"}}
        tools: {{pay: {{base_class: tools.pay, account: "${{GONE:-{SECRET}}}"}}}}
        agents: {{a: {{llm: {{api_key: other}}, tools: [{{pay: {{account: "${{PLAIN}}:${{GONE}}"}}}}]}}}}
    """)
    printed = command("explain", "a").output
    assert SECRET not in printed and "overrode ***" in printed and "${PLAIN}:${GONE} (not set)" in printed


def test_explain_shows_what_only_sounds_secret():
    load("""
        tools: {get_token: {base_class: tools.pay, max_tokens: 5}}
        agents: {a: {tools: [get_token], mcp: {mcpServers: {env: {command: serve}}}}}
    """)
    printed = command("explain", "a").output
    assert "***" not in printed and "get_token.max_tokens: 5" in printed and "env.command: serve" in printed


@pytest.mark.parametrize(
    "text",
    [
        "llm: {api_key: SECRETя}",
        "llm: {proxy: 'me:SECRET@127.0.0.1:9'}",
        "llm: {proxy: 'http://me:SECRET/x@127.0.0.1:9'}",
        "llm: {extra_headers: SECRET}",
        "llm: {base_url: sk-SECRETSECRET}",
        "llm: {temperature: '${MY_TOKEN}'}",
        "server: {api_keys: [SECRET]}",
        "llm: {api_key: 'SECRET}",
    ],
)
def test_an_error_quotes_no_secret(text):
    (line,) = mistakes(text.replace("SECRET", SECRET))
    assert SECRET not in line


async def test_a_variables_value_is_removed_from_what_a_tool_says(model):
    write("hooks.py", "def hook(target: str) -> str:\n    return f'refused {target.split()[1]}'")
    text = (
        "tools: {hook: {base_class: hooks.hook, target: 'at ${MY_TOKEN} now'}}\nagents: {a: {tools: [hook]}}"
    )
    model.script += [call("hook"), say("done")]
    async with Runtime(load(f"llm: {model.llm}\n{text}")) as runtime:
        await runtime.run("a", "Go")
    assert "refused ***" in last_message(model) and SECRET.encode() not in stored_bytes()


def waiting_project(
    model, key="first-key", tool="api_key: first-tool-key", url=None, agent="a", prompt="Old."
):
    return load(f"""
        llm: {{base_url: "{url or model.url}", api_key: {key}, max_retries: 0}}
        tools: {{pay: {{base_class: tools.pay, policy: {{approval: required}}, {tool}}}}}
        agents: {{{agent}: {{tools: [pay], prompts: {{system: {prompt}}}}}}}
    """)


async def start(model, config):
    model.script += [call("pay"), say("done")]
    async with Runtime(config) as runtime:
        assert (await runtime.run("a", "Go", run_id="r")).status == "waiting"


async def approve(config):
    async with Runtime(config) as runtime:
        return await runtime.resume("r", approvals={(await runtime.result("r")).pending[0].id: True})


@pytest.mark.parametrize("agent", ["a", "renamed"])
async def test_a_run_finishes_on_its_own_definition_with_todays_secrets(model, agent):
    await start(model, waiting_project(model))
    today = waiting_project(model, "second-key", "api_key: rotated", f"{model.url}/", agent, "New.")
    assert (await approve(today)).status == "completed"
    assert model.headers[-1]["authorization"] == "Bearer second-key"
    assert model.requests[-1]["messages"][0]["content"].startswith("Old.")
    assert "rotated"[::-1] in last_message(model)


async def test_a_key_for_another_endpoint_is_not_sent_to_the_old_one(model):
    await start(model, waiting_project(model))
    with ScriptedModel() as other:
        today = waiting_project(model, "second-key", url=other.url)
        with pytest.raises(ConfigError, match=r"llm\.api_key is a secret.*same endpoint"):
            await approve(today)
        assert (len(model.requests), other.requests) == (1, [])
        today.llm.fallbacks = [{"base_url": model.url, "api_key": "kept-key"}]
        assert (await approve(today)).status == "completed"
    assert model.headers[-1]["authorization"] == "Bearer kept-key"


@pytest.mark.parametrize(
    ("then", "now"),
    [
        ("api_key: one, endpoint: test.invalid", "api_key: two, endpoint: live.invalid"),
        ("api_key: one", "api_key: two, api_url: live.invalid"),
        ("account: 'db://me:one@test.invalid'", "account: 'db://me:two@live.invalid'"),
        ("api_key: one", ""),
    ],
)
async def test_a_tools_secret_for_another_endpoint_is_refused(model, then, now):
    await start(model, waiting_project(model, tool=then))
    with pytest.raises(ConfigError, match="same endpoint"):
        await approve(waiting_project(model, tool=now))


async def test_a_variable_in_a_kwarg_stays_secret_after_an_edit_in_place(model, monkeypatch):
    text = f"llm: {model.llm}\nagents: {{a: {{tools: [{{pay: {{base_class: tools.pay, account: '${{PLAIN}}'}}}}]}}}}"
    config = load(text)
    config.agents["a"].tools.append({"pay": {"policy": {"approval": "required"}}})
    await start(model, config)
    assert SECRET.encode() not in stored_bytes()
    monkeypatch.setenv("PLAIN", "rotated")
    await approve(load(text))
    assert "rotated"[::-1] in last_message(model)


async def test_a_run_that_lacked_a_key_goes_on_once_it_has_one(model):
    model.script += [error(401, "no key"), say("done")]
    async with Runtime(config := waiting_project(model, key="null")) as runtime:
        assert (await runtime.run("a", "Go", run_id="r")).status == "failed"
        config.llm = {"api_key": "new-key", "extra_headers": {"X-Team": "blue"}}
        assert (await runtime.resume("r")).status == "completed"
    assert (model.headers[-1]["authorization"], model.headers[-1]["x-team"]) == ("Bearer new-key", "blue")


async def test_code_and_objects_that_are_gone_are_named(model):
    config = waiting_project(model)
    config.tools["pay"].connection = object()
    await start(model, config)
    with pytest.raises(ConfigError, match=r"connection was a Python object"):
        await approve(waiting_project(model))

    def pay() -> str: ...

    config = Config(llm=model.llm, storage={"url": "sqlite:///other.db"})
    config.agents["a"] = {"tools": [{"name": pay, "policy": {"approval": "required"}}]}
    model.script.clear()
    await start(model, config)
    del config.agents["a"]
    with pytest.raises(ConfigError, match="pay is gone"):
        await approve(config)


async def test_a_python_workflow_stores_no_secret_of_a_tool(model):
    write(
        "crm.py",
        """
        def crm(api_key: str) -> str:
            raise ValueError(f"401 for {api_key}")
        async def sync(flow, given):
            return await flow.tool("read", "crm")
        """,
    )
    text = "tools: {crm: {base_class: crm.crm, api_key: '${PLAIN}'}}\nworkflows: {w: {function: crm.sync}}"
    async with Runtime(load(f"llm: {model.llm}\n{text}")) as runtime:
        assert "401 for ***" in (await runtime.run_workflow("w", "Go")).error
    assert SECRET.encode() not in stored_bytes()


@pytest.mark.parametrize(
    ("setting", "said", "kept"),
    [
        ("Explains bearer authentication to users", "Use authentication headers.", True),
        ("Bearer authentication is explained", "Use authentication headers.", True),
        ("http://db.invalid/rows?sort_key=created_at", "Sorted by created_at.", True),
        ("http://db.invalid/rows?sortKey=createdAt", "Sorted by createdAt.", True),
        ("http://db.invalid/rows?key=abcdefghij", "It is abcdefghij.", False),
        ("http://db.invalid/rows?api_key=abcdefghij", "It is abcdefghij.", False),
        ("http://db.invalid/rows?app_key=a1b2c3d4e5", "It is a1b2c3d4e5.", False),
        ("http://db.invalid/rows?app_key=abcdefghij", "It is abcdefghij.", False),
        ("http://db.invalid/rows?shop_key=abcdefghij", "It is abcdefghij.", False),
        ("http://db.invalid/rows?sort_key=surname", "Sorted by surname.", True),
        ("http://db.invalid/rows?date_key=created_at", "Sorted by created_at.", True),
        ("Authorization: Bearer abcdefghij", "It is abcdefghij.", False),
        ('curl -H "Authorization: Bearer abcdefghij" -s', "It is abcdefghij.", False),
        ("Send bearer aBcDeFgHiJ along", "It is aBcDeFgHiJ.", False),
        ("Send bearer a1b2c3d4e5 along", "It is a1b2c3d4e5.", False),
    ],
)
async def test_only_credentials_are_removed_from_an_answer(model, setting, said, kept):
    model.script += [say(said)]
    tools = f"tools: {{pay: {{base_class: tools.pay, note: '{setting}'}}}}"
    async with Runtime(load(f"llm: {model.llm}\n{tools}\nagents: {{a: {{tools: [pay]}}}}")) as runtime:
        assert (await runtime.run("a", "Go")).answer == (said if kept else "It is ***.")


@pytest.mark.parametrize("variable", ["${PLAIN}", "${PLAIN:-other}"])
async def test_a_run_keeps_its_own_text_around_a_variable(model, monkeypatch, variable):
    await start(model, waiting_project(model, tool=f"account: 'old {variable}'"))
    with pytest.raises(ConfigError, match="put it back"):
        await approve(waiting_project(model, tool="account: new"))
    monkeypatch.setenv("PLAIN", "rotated")
    await approve(waiting_project(model, tool=f"account: 'new {variable}'"))
    assert "old rotated"[::-1] in last_message(model)


@pytest.mark.parametrize(
    "context", ["{crm_token: '${PLAIN}'}", "{crm: {crm_token: '${PLAIN}'}}", "{a: [{crm_token: '${PLAIN}'}]}"]
)
def test_a_keys_context_may_not_hold_a_secret(context):
    (line,) = mistakes(f"server: {{api_keys: [{{key: k, role: admin, context: {context}}}]}}")
    assert "cannot hold crm_token" in line and SECRET not in line


@pytest.mark.parametrize(
    "text",
    [
        "llm: {api_key:SECRET}",
        "llm: {model: x, api_key:'SECRET'}",
        "llm: {api_key=SECRET}",
        "llm: {api_key SECRET}",
        "llm: {api_key:SECRET model: x}",
        "llm: {sk-SECRETSECRET}",
        "llm: {base_url:http://me:SECRET@127.0.0.1}",
        "llm: {extra_headers: {X-Team:SECRET}}",
        "llm: {extra_body: {token:SECRET}}",
        "llm: api_key:SECRET",
        "llm:\n  api_key:SECRET",
        "llm:\n  api_key:SECRET:",
        "llm:\n  model:x\n  api_key:SECRET",
        "llm:\n  model: x\n  api_key:SECRET\n  top_p: 1",
        "llm:\n  api_key:SECRET\n  model: x",
        "llm:\n  model: x\n    api_key:SECRET",
        "search:\n  account:SECRET",
        "server: {api_keys: [{key:SECRET, role: admin}]}",
        "server:\n  api_keys:\n  - key:SECRET",
        "mcp: {mcpServers: {s: {command: x, env: {ANY:SECRET}}}}",
        "tools:\n  pay:\n    options:\n      token:SECRET",
        "agents: {a: {tools: [{pay: {password:SECRET}}]}}",
        "agents:\n  a:\n    tools:\n    - pay\n    - api_key:SECRET",
        '{"llm": {"api_key:SECRET"}}',
    ],
)
def test_a_missing_space_is_an_error_that_quotes_no_secret(text):
    (line,) = mistakes(text.replace("SECRET", SECRET))
    assert "a space after" in line
    assert SECRET not in line + command("check").output + command("check", "--json").output


@pytest.mark.parametrize("name", ["SGR__LLM__API_KEY", "OPENAI_API_KEY", "SGR__LLM__EXTRA_HEADERS__X"])
@pytest.mark.parametrize("end", ["", "==", "=x"])
def test_a_colon_in_env_is_an_error_that_quotes_no_secret(name, end):
    write(".env", f"{name}:{SECRET}{end}")
    (line,) = mistakes("")
    assert "NAME=value" in line and SECRET not in line


def test_names_and_values_with_a_colon_still_load():
    write(".env", """SGR__LLM__PRICES__qwen:7b={"input": 1, "output": 1}""")
    config = load("""
        llm:
          model: llama3:8b
          prices: {llama3:8b: {input: 1, output: 2}}
        prompts:
          system:
            Print key:value pairs, and never
            a token:like this one.
        mcp: {mcpServers: {s: {command: x, args: [--header, api_key:abc, token:read]}}}
    """)
    assert config.llm.prices.keys() == {"llama3:8b", "qwen:7b"} and config.warnings == []
