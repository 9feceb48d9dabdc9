"""`sgr check --live` proves each model and toolset, and says what to change."""

import contextlib
import json
import sqlite3

import pytest

from sgr_core.testing import Reply, call, error
from tests.mcp_client.servers import offering
from tests.support import sgr

PING = call("ping", word="hello")


def agents(**definitions):
    return json.dumps({"agents": definitions})


def test_each_model_is_called_once_for_each_way_it_is_used_and_each_toolset_is_opened(project, model, folder):
    project(
        agents_yaml=agents(
            a={"llm": {"fallbacks": ["spare"]}, "mcpServers": {"shop": offering({"name": "buy"})}},
            b={"tools": ["calculator"]},
            c={"base_class": "DialogAgent"},
        )
    )
    model.script.append(lambda _: PING)
    assert sgr("check").returncode == 0 and not model.requests
    done = sgr("check", "--live")
    assert done.returncode == 0 and "warning" not in done.stdout, done.stdout
    assert sorted((body["model"], "tools" in body) for body in model.requests) == [
        ("scripted", False),
        ("scripted", True),
        ("spare", False),
    ]
    assert done.stdout.count("called a tool") == 3 and "toolset shop: 1 tool" in done.stdout
    assert not (folder / ".sgr").exists()


def test_each_database_is_connected_to(project, model, folder):
    pytest.importorskip("sqlalchemy", reason="the sql extra is not installed")
    with contextlib.closing(sqlite3.connect("shop.db")) as connection:
        connection.execute("CREATE TABLE items (name TEXT)")
    (folder / "notes.db").write_text("This is a text file. " * 20)
    tools = {name: {"base_class": "SqlTools", "url": f"sqlite:///{name}.db"} for name in ("shop", "notes")}
    project(agents_yaml=json.dumps({"tools": tools, "agents": {"a": {"tools": list(tools)}}}))
    model.script.append(PING)
    done = sgr("check", "--live")
    assert done.returncode == 2 and "toolset shop: 2 tools" in done.stdout, done.stdout
    assert "toolset notes: file is not a database" in done.stdout


def test_each_failure_is_reported_with_what_to_change(project, model):
    unset = {"base_url": model.url, "api_key": "${NOT_SET}"}
    project(
        agents_yaml=agents(
            key={"llm": {"model": "key", "api_key": "sk-a-secret-key"}},
            mute={"llm": {"model": "mute"}, "base_class": "ToolCallingAgent"},
            picky={"llm": {"model": "picky"}},
            unset={"llm": unset},
            tools={"mcpServers": {"shop": offering({"name": "buy"})}, "tools": ["shop.absent"]},
        )
    )

    def server(body):
        if body["model"] == "picky" and "temperature" in body:
            return error(400, "temperature is not supported")
        return {"key": error(401, "Wrong key sk-a-secret-key"), "mute": Reply(text="Hi!")}.get(
            body["model"], PING
        )

    model.script.append(server)
    done = sgr("check", "--live", "--json")
    report = json.loads(done.stdout)
    errors = str([problem for problem in report["problems"] if not problem["warning"]])
    warnings = str([problem for problem in report["problems"] if problem["warning"]])
    assert (done.returncode, len(report["passed"])) == (2, 2)
    assert all(text in errors for text in ("check llm.api_key", "NOT_SET", "has no tool 'absent'"))
    assert all(text in warnings for text in ("base_class: SGRAgent", "default_temperature: false"))
    assert "sk-a-secret-key" not in done.stdout + done.stderr


@pytest.mark.parametrize("api", ["responses", "anthropic", "gemini"])
def test_it_works_on_each_api(project, model, api):
    project(agents_yaml=agents(a={}, b={"base_class": "ToolCallingAgent"}))
    model.script += [PING, PING]
    assert sgr("check", "--live").stdout.count("called a tool") == 2


def test_a_prefix_beside_a_base_url_is_warned_of(project):
    project(agents_yaml="agents:\n  a:\n    llm: {model: 'groq:m'}\n")
    done = sgr("check")
    assert (
        done.returncode == 0 and "agents.yaml:3: warning" in done.stdout and "base_url: null" in done.stdout
    )


def test_a_setting_that_the_model_cannot_take_is_warned_of(project):
    project(agents_yaml="agents:\n  a:\n    llm: {model: o3, top_p: 0.5}\n  b:\n    llm: {model: o3}\n")
    printed = sgr("check").stdout
    assert "agents.yaml:3: warning: o3 takes no top_p" in printed and printed.count("warning") == 1
