"""`sgr batch`: mostly through its runner, and as a real process where that matters."""

import csv
import json
import signal
import subprocess
import threading
from pathlib import Path

import pytest

from sgr_core import UsageError
from sgr_core.evals.batch.runner import BatchOptions, run_batch
from sgr_core.testing import Reply, call, error, say
from tests.support import PATIENCE, SGR, sgr, wait_until

COMMAND = ["batch", "a", "in.csv", "--prompt", "{{ row.q }}", "--out", "out.csv"]


def prompt_of(request):
    return request["messages"][1]["content"]


def results(delimiter=","):
    with Path("out.csv").open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file, delimiter=delimiter))


def column(name):
    return [row[name] for row in results()]


@pytest.fixture
def batch(runtime, config, model):
    config.agents["a"] = {}
    model.script = [lambda request: say(prompt_of(request).upper())]

    async def run(text, file="in.csv", out="out.csv", name="a", prompt="{{ row.q }}", **options):
        Path(file).write_bytes(text if isinstance(text, bytes) else text.encode())
        return await run_batch(
            runtime, BatchOptions(name, Path(file), Path(out), prompt, **options), lambda *_: None
        )

    return run


async def test_results_keep_the_order_and_the_columns(batch, model):
    last_was_asked = threading.Event()

    def reply(request):
        if prompt_of(request) == "first":
            assert last_was_asked.wait(PATIENCE)
        elif prompt_of(request) == "last":
            last_was_asked.set()
        return say(prompt_of(request).upper())

    model.script = [reply]
    await batch('\ufeffstatus;q\r\nold;first\r\n007;"zoë;\r\n{{ 7*7 }}"\r\n;\r\nnew;last\r\n', concurrency=2)
    assert [(row["status"], row["sgr_status"], row["answer"]) for row in results(";")] == [
        ("old", "completed", "FIRST"),
        ("007", "completed", "ZOË;\n{{ 7*7 }}"),
        ("new", "completed", "LAST"),
    ]


@pytest.mark.parametrize(
    "text",
    [
        'n,q\n1,"a, b"\n2\t,c',
        'n\tq\r1\ta, b\r"2\t"\tc\r',
        "\nsep=;\nn;q\n1;a, b\n\n2\t;c;;\n",
        'n, q \n1, "a, b"\n2\t, c\n',
        '\ufeffn,q\n1,"a, b"\n\ufeffn,q\n2\t,c\n',
    ],
)
async def test_csv_as_people_save_it(batch, text):
    await batch(text, out="out.jsonl")
    rows = map(json.loads, Path("out.jsonl").read_text().splitlines())
    assert [(row["n"], row["answer"]) for row in rows] == [("1", "A, B"), ("2\t", "C")]


async def test_no_cell_is_a_formula(batch, model):
    model.script = [lambda _: say("=HYPERLINK(1)")]
    await batch("q,=x\n@a,-5\n+a, =1\n-1+1,\t1\n")
    assert column("answer") == ["'=HYPERLINK(1)"] * 3
    assert (column("q"), column("'=x")) == (["'@a", "'+a", "'-1+1"], ["-5", "' =1", "'\t1"])


async def test_a_bad_row_stops_no_other(batch):
    await batch(
        '{"q": "a"}\n{"q": \n[1]\n{"x": 1}\n{"q": ""}\n' + "[" * 99999 + '\n{"q": 5, "x": NaN}\n', "in.jsonl"
    )
    assert column("answer") == ["A", "", "", "", "", "", "5"]
    assert [text[:6] for text in column("error")] == ["", *(f"line {n}" for n in range(2, 7)), ""]
    await batch("q\na,b\nc\n")
    assert column("status") == ["failed", "completed"] and "2 cells" in column("error")[0]


async def test_again_does_only_new_and_failed_rows(batch, model):
    model.script = [say("1"), error(400), say("3"), say("4")]
    await batch("q\na\nb\nc\nc\n", concurrency=1)
    model.script = [say("new"), say("2")]
    totals = await batch("q,note\nz,\nc,x\nb,\na,\nc,\n", concurrency=1)
    assert (column("answer"), totals.kept, totals.tokens) == (["new", "3", "2", "1", "4"], 3, 600)
    model.script = [say("fresh")]
    for fresh in (True, False):
        await batch("q\na\n", fresh=fresh)
        assert column("answer") == ["fresh"]


async def test_a_failed_row_goes_on_with_a_corrected_config_and_repeats_no_call(batch, config, model):
    paid = []

    def pay() -> None:
        paid.append(1)

    config.agents["a"] = {"tools": [pay], "llm": {"model": "misspelt"}}
    model.script = [call("pay"), error(400), error(400)]
    for _ in range(2):
        await batch("q\na\n")
    config.agents["a"].llm.model = "right"
    model.script = [say("done")]
    for _ in range(2):
        totals = await batch("q\na\n")
        assert (column("answer"), paid, totals.tokens) == (["done"], [1], 240)
    assert [request["model"] for request in model.requests] == ["misspelt"] * 3 + ["right"]


async def test_the_budget_counts_earlier_attempts(batch, config, model):
    with pytest.raises(UsageError, match="needs the price of scripted"):
        await batch("q\na\n", max_cost=1)
    config.llm.prices = {"scripted": {"input": 10_000, "output": 10_000}}
    for limit, asked in ((2, 2), (2, 2), (3, 3)):
        totals = await batch("q\na\nb\nc\nd\n", max_cost=limit, concurrency=1)
        assert len(model.requests) == asked and "--max-cost" in totals.stopped_by
    assert (column("cost")[0], column("status")[2:]) == ("1.2", ["completed", "not_run"])
    assert "--max-total-tokens 300" in (await batch("q\na\nb\nc\nd\n", max_total_tokens=300)).stopped_by


async def test_a_workflow_gets_the_row_and_a_waiting_row_is_collected_later(batch, config, runtime):
    config.workflows["w"] = {
        "steps": [{"id": "ok", "approval": "{{ input.q }}?"}],
        "output": {"n": "{{ input.q }}"},
    }
    await batch("q\na\nb\n", name="w", prompt=None)
    assert column("status") == ["waiting"] * 2 and "a?" in column("error")[0]
    waiting = await runtime.result(column("run_id")[1])
    await runtime.resume(waiting.run_id, approvals={waiting.pending[0].id: True})
    await batch("q\na\nb\n", name="w", prompt=None)
    assert (column("status"), column("output.n")) == (["waiting", "completed"], ["", "b"])


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("q\na\nzoë\n".encode("cp1252"), {}, "in.csv:3: is not UTF-8"),
        ("q\na\n".encode("utf-16-le"), {}, "in.csv:1: has a NUL"),
        ('q\na\n"b\nc\n', {}, "in.csv:3: is not valid CSV"),
        ("q,q\na,b\n", {}, "2 columns are named 'q'"),
        ("q\n", {}, "has no rows"),
        ("Report,,\n,,\nid,q,n\n1,a,2\n", {}, "in.csv:1: looks like a title"),
        ("Report\nq\na\n", {}, "has no column 'q'"),
        ("q\na\n", {"prompt": "{q}"}, "the same for every row"),
        ("q\na\n", {"prompt": "{{ q }}"}, "uses 'q'"),
        ("q\na\n", {"prompt": None}, "needs --prompt"),
        ("q\na\n", {"out": "in.csv"}, "is the input"),
        ("q\na\n", {"out": "mine.csv"}, "does not hold a batch's results"),
        ("q\na\n", {"out": "mine.csv/out.csv"}, "cannot write"),
        ("q\na\n", {"out": "out.xlsx"}, "should be CSV or JSON Lines"),
    ],
)
async def test_a_mistake_costs_nothing(batch, model, text, options, message):
    Path("mine.csv").write_text("precious")
    with pytest.raises(UsageError, match=message):
        await batch(text, **options)
    assert not model.requests and Path("mine.csv").read_text() == "precious"


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGINT])
def test_a_killed_batch_goes_on_where_it_was(project, model, how):
    project(agents_yaml="agents: {a: {}}", in_csv="q\na\nb\nc\nd\ne\n")
    model.script = [
        lambda request: Reply(text="late", delay=PATIENCE) if prompt_of(request) > "b" else say("before")
    ]
    with subprocess.Popen([*SGR, *COMMAND, "--concurrency", "2"]) as process:
        wait_until(lambda: len(model.requests) == 4)
        process.send_signal(how)
    if how == signal.SIGINT:
        assert process.returncode == 130 and column("answer") == ["before", "before", "", "", ""]
    model.script = [lambda _: say("after")]
    done = sgr(*COMMAND)
    assert done.returncode == 0 and "5/5 completed (600 tokens so far)" in done.stderr
    assert column("answer") == ["before", "before", "after", "after", "after"] and len(model.requests) == 7
