"""The `sgr` command, as a real process."""

import json
import os
import select
import signal
import subprocess
from pathlib import Path

import pytest

from sgr_core.testing import call, error, say
from tests.cli.reading import advised
from tests.support import PATIENCE, SGR, last_message, sgr, wait_until

TOOLS = """
import time
from pathlib import Path

def refund(order: str) -> str:
    with open("ledger", "a") as ledger:
        ledger.write(order)
    time.sleep(60 * (order == "slow"))
    return "refunded " + order
"""
AGENTS = """
tools:
  refund: {base_class: tools.refund}
agents:
  free: {tools: [refund, clarification], prompts: {system: "Help {today}."}}
  careful:
    tools: [{refund: {policy: {approval: required}}}]
workflows:
  undo:
    description: Refunds an order.
    steps:
      - {id: ok, approval: "Refund {{ input.order }} for {{ context.org }}?"}
      - {id: pay, tool: refund, args: {order: "{{ input.order }}"}}
"""


@pytest.fixture(autouse=True)
def files(project):
    project(agents_yaml=AGENTS, tools_py=TOOLS)


def test_the_answer_is_on_stdout_and_the_steps_on_stderr(model):
    model.script = [call("refund", order="A"), say("готово")]
    done = sgr("run", "free", "-", "--run-id", "r", stdin="from a pipe")
    assert (done.returncode, done.stdout) == (0, "готово\n") and model.requests[0]["messages"][1][
        "content"
    ] == "from a pipe"
    assert (
        'call    refund(order="A")\nresult  refund: refunded A\n' in done.stderr and "\x1b" not in done.stderr
    )
    shown = json.loads(sgr("runs", "show", "r", "--json").stdout)
    assert (shown["answer"], shown["events"][0]["type"]) == ("готово", "run_started")
    assert [run["run_id"] for run in json.loads(sgr("runs", "list", "--json").stdout)] == ["r"]


def test_a_failure_exits_with_1_and_can_be_resumed_forked_and_pruned(model):
    model.script = [error(401, "Incorrect API key"), say("done"), say("again")]
    failed = sgr("run", "free", "go", "--run-id", "r")
    assert (failed.returncode, failed.stdout) == (1, "") and "Incorrect API key" in failed.stderr
    assert sgr(*advised(failed.stderr, "resume")).stdout == "done\n"
    assert sgr("runs", "fork", "r", "--step", "0", "--model", "other").stdout == "again\n"
    assert json.loads(sgr("runs", "prune", "--older-than", "0s", "--json").stdout) == {"deleted": 2}


@pytest.mark.parametrize(
    ("args", "said"),
    [
        (["run", "fre", "go"], "did you mean 'free'"),
        (["run", "free", "go", "--context", "oops"], "KEY=TEXT"),
        (["run", "free", "go", "-c", "missing.yaml"], "missing.yaml: no such file"),
        (["runs", "approve", "nothing"], "no run 'nothing'"),
        (["runs", "prune", "--older-than", "ages"], "such as 12h"),
    ],
)
def test_a_mistake_exits_with_2_and_no_traceback(args, said):
    done = sgr(*args)
    assert (
        (done.returncode, done.stdout) == (2, "") and said in done.stderr and "Traceback" not in done.stderr
    )


def test_without_a_key_both_ways_forward_are_given():
    Path("config.yaml").unlink()
    done = sgr("run", "free", "go")
    assert done.returncode == 2 and "OPENAI_API_KEY" in done.stderr and "--local" in done.stderr


@pytest.mark.parametrize(("verb", "told"), [("approve", "refunded A"), ("deny", "denied")])
def test_a_waiting_run_exits_with_3_and_says_what_to_type(model, verb, told):
    model.script = [call("refund", order="A"), say("done")]
    waiting = sgr("run", "careful", "go", "--json")
    assert (waiting.returncode, json.loads(waiting.stdout)["pending"][0]["kind"]) == (3, "approval")
    assert sgr(*advised(waiting.stderr, verb)).stdout == "done\n" and told in last_message(model)


def test_a_later_process_answers_a_clarification(model):
    model.script = [call("clarification", questions=["Which order?"]), say("done")]
    assert "Which order?" in sgr("run", "free", "go", "--run-id", "r").stderr
    assert sgr("runs", "resume", "r", "--answer", "A17").stdout == "done\n" and "A17" in last_message(model)


def test_a_workflow_waits_and_goes_on():
    assert "Refunds an order." in sgr("workflow", "list").stdout
    waiting = sgr("workflow", "run", "undo", '{"order": "A"}', "--context", "org=acme", "--run-id", "r")
    assert waiting.returncode == 3 and "Refund A for acme?" in waiting.stderr
    assert sgr("runs", "approve", "r").stdout == "refunded A\n"


def test_stream_prints_what_the_generator_yields(model):
    model.script = [say("done")]
    frames = sgr("run", "free", "go", "--stream").stdout.split("\n\n")
    assert frames[-2:] == ["data: [DONE]", ""] and '"finish_reason":"stop"' in frames[-3]


def test_stdin_is_utf8_with_or_without_a_mark(model):
    model.script = [say("done")]
    assert sgr("run", "free", "-", stdin="\ufeffcafé").stdout == "done\n" and last_message(model) == "café"
    done = sgr("run", "free", "-", stdin="caf\udce9", errors="surrogateescape")
    assert "stdin is not UTF-8" in done.stderr and "Traceback" not in done.stderr and len(model.requests) == 1


def test_chat_keeps_the_thread_and_asks_in_place(model):
    model.script = [say("hello"), call("clarification", questions=["Which?"]), say("done")]
    assert sgr("chat", "free", stdin="hi\n\nrefund it\norder A\n").stdout == "hello\ndone\n"
    assert [m["content"] for m in model.requests[-1]["messages"][1:4]] == ["hi", "hello", "refund it"]
    assert "order A" in last_message(model)


def in_a_slow_call(model):
    model.script = [call("refund", order="slow"), say("done")]
    process = subprocess.Popen(
        [*SGR, "run", "free", "go", "--run-id", "r"], stderr=subprocess.PIPE, text=True
    )
    wait_until(lambda: Path("ledger").exists() and Path("ledger").read_text())
    return process


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_call_is_settled_by_a_person(model, how):
    process = in_a_slow_call(model)
    process.send_signal(how)
    said = process.communicate(timeout=PATIENCE)[1]
    if how == signal.SIGINT:
        assert (process.returncode, advised(said, "resume")) == (
            130,
            ["runs", "resume", "r"],
        ) and "Traceback" not in said
    assert "may have taken effect" in sgr("runs", "resume", "r").stderr
    assert sgr("runs", "resume", "r", "--answer", "it went through").stdout == "done\n"
    assert Path("ledger").read_text() == "slow"


def test_cancel_stops_a_run_in_another_process(model):
    process = in_a_slow_call(model)
    assert sgr("runs", "cancel", "r").returncode == 0
    assert "cancel  run r" in process.communicate(timeout=PATIENCE)[1] and process.returncode == 1


def test_on_a_terminal_an_approval_is_asked_in_place_and_escapes_stay_text(model):
    model.script = [call("refund", order="A\x1b]0;owned\x07"), say("done\x1b]0;owned\x07")]
    keyboard, terminal = os.openpty()
    process = subprocess.Popen(
        [*SGR, "run", "careful", "go"], stdin=terminal, stdout=terminal, stderr=terminal
    )
    screen = bytearray()

    def shows(text):
        while select.select([keyboard], [], [], 0)[0]:
            screen.extend(os.read(keyboard, 65536))
        return text in screen

    wait_until(lambda: shows(b"yes or no?"))
    os.write(keyboard, b"y\n")
    wait_until(lambda: shows(b"done]0;owned"))
    assert (
        process.wait(PATIENCE) == 0 and b"\x1b]0;owned" not in screen and "refunded A" in last_message(model)
    )
