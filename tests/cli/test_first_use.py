"""What people do on their first day with the command."""

import json
from pathlib import Path

import pytest

from sgr_core.testing import call, error, say
from tests.cli.reading import advised
from tests.support import sgr

TOOLS = """
import os

print("loading")

def noisy() -> str:
    print("from the tool")
    os.system("echo from its child")
    with open("ledger", "a") as ledger:
        ledger.write("x")
    return "made noise"

def die() -> str:
    os._exit(9)
"""
AGENTS = """
agents:
  a: {tools: [tools.noisy, tools.die, clarification]}
workflows:
  w:
    steps: [{id: first, tool: tools.noisy}, {id: second, agent: a}]
"""


@pytest.fixture(autouse=True)
def files(project):
    project(agents_yaml=AGENTS, tools_py=TOOLS, cases_yaml="- {input: go, exact: done}")


def test_what_tools_print_stays_out_of_stdout(model):
    model.script = [call("noisy"), say("done")] * 3
    done = sgr("run", "a", "go", "--json")
    assert json.loads(done.stdout)["answer"] == "done"
    assert all(text in done.stderr for text in ("loading", "from the tool", "from its child"))
    assert all(
        line.startswith("data: ") for line in sgr("run", "a", "go", "--stream").stdout.split("\n\n")[:-1]
    )
    assert json.loads(sgr("eval", "cases.yaml", "--json").stdout)["targets"]
    assert len(json.loads(sgr("replay", "--json").stdout)) >= 2


@pytest.mark.parametrize(
    "line",
    [
        "-c c.yaml -a a.yaml workflow list",
        "workflow --config=c.yaml -a a.yaml list",
        "-a a.yaml workflow -c c.yaml list",
    ],
)
def test_files_can_be_named_before_the_command(line):
    Path("config.yaml").rename("c.yaml")
    Path("agents.yaml").rename("a.yaml")
    assert json.loads(sgr(*line.split(), "--json").stdout) == [{"name": "w", "description": ""}]


@pytest.mark.parametrize(
    ("start", "steps"), [(["run", "a", "go"], [call("noisy")]), (["workflow", "run", "w", "go"], [])]
)
def test_after_a_failure_the_advice_takes_up_an_edit_and_repeats_no_effect(model, start, steps):
    model.script = [*steps, error(404, "no such model"), say("done")]
    failed = sgr(*start)
    Path("agents.yaml").write_text(AGENTS.replace("a: {", "a: {llm: {model: mended}, "))
    assert sgr(*advised(failed.stderr, "fork")).stdout == "done\n"
    assert (model.requests[-1]["model"], Path("ledger").read_text()) == ("mended", "x")


def test_a_killed_run_is_shown_as_such_even_while_a_definition_is_broken(model):
    model.script = [call("die")]
    sgr("run", "a", "go", "--run-id", "r")
    Path("agents.yaml").write_text("agents: [")
    listed = sgr("runs", "list")
    assert "running (no process)" in listed.stdout and "agents.yaml does not load" in listed.stderr
    assert advised(sgr("runs", "show", "r").stderr, "resume") == ["runs", "resume", "r"]
    assert sgr("runs", "resume", "r").returncode == 2
    assert sgr("runs", "cancel", "r").stdout == "Run r is cancelled.\n"


def test_the_wrong_verb_is_told_the_right_one(model):
    model.script = [call("clarification", questions=["Which?"])]
    sgr("run", "a", "go", "--run-id", "r")
    assert "--answer" in advised(sgr("runs", "approve", "r").stderr, "resume")
    assert "sgr workflow run" in sgr("run", "w", "go").stderr
    assert "approve" in sgr("-c", "config.yaml", "runs").stderr
    assert "`sgr run`" in sgr("workflow", "run", "a", "go").stderr


def test_a_call_in_doubt_says_what_each_command_would_do(model):
    model.script = [call("die")]
    sgr("run", "a", "go", "--run-id", "r")
    assert "Approving makes the call again" in sgr("runs", "resume", "r").stderr


def test_one_model_call_is_counted_in_the_singular(model):
    model.script = [say("done")]
    assert "1 model call, 120 tokens" in sgr("run", "a", "go").stderr
