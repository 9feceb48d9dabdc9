"""Images, PDFs and text: from a caller, from the command line, from a tool and for a sub-agent."""

import base64
import json
import subprocess
from pathlib import Path

import pytest

from sgr_core import File, Image, UsageError
from sgr_core.testing import call, say
from tests.support import PATIENCE, SGR, STRATEGIES, sgr

PNG, PDF = b"\x89PNG\r\n\x1a\n\0picture", b"%PDF-1.4 \xff"
PNG_URL = f"data:image/png;base64,{base64.b64encode(PNG).decode()}"


def sent(model, position=-1):
    return json.dumps(model.requests[position]["messages"], ensure_ascii=False)


@pytest.fixture(autouse=True)
def files(folder, config):
    Path("chart.jpg").write_bytes(PNG)  # its name is wrong
    Path("notes.txt").write_text("Привет", "utf-8-sig")
    Path("paper.pdf").write_bytes(PDF)
    config.agents["a"] = {}


async def test_files_are_attached_to_the_prompt(runtime, model):
    model.script.append(say("DONE"))
    await runtime.run(
        "a", "Look.", files=["chart.jpg", Path("notes.txt"), File.from_bytes(b"a\r\nb", "t.csv")]
    )
    for text in ("Look.", PNG_URL, "notes.txt]\\nПривет", "t.csv]\\na\\nb"):
        assert text in sent(model)


async def test_a_pdf_is_stored_as_a_file(runtime, model):
    model.script.append(say("DONE"))
    await runtime.run("a", "Look.", run_id="r", files=["paper.pdf"])
    part = (await runtime.events("r"))[0].messages[0]["content"][-1]
    assert part["file"] == {"filename": "paper.pdf", "file_data": File.from_path("paper.pdf").url}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"prompt": Path("notes.txt")}, r"pass files=\[path\]"),
        ({"messages": [{"role": "user", "content": Path("notes.txt")}]}, r"pass files=\[path\]"),
        ({"prompt": "Go.", "files": "notes.txt"}, "should be a list"),
        ({"prompt": "Go.", "files": ["gone.png"]}, "cannot attach gone.png: No such file"),
        ({"prompt": "Go.", "files": ["."]}, "Is a directory"),
        ({"prompt": "Go.", "files": [File.from_bytes(b"PK\0\xff", "a.zip")]}, "a.zip: it is not UTF-8 text"),
    ],
)
async def test_what_cannot_be_attached_is_refused(runtime, options, message):
    with pytest.raises(UsageError, match=message):
        await runtime.run("a", **options)
    assert await runtime.list_runs() == []


@pytest.mark.parametrize("strategy", STRATEGIES)
async def test_a_tool_returns_images_and_files(runtime, config, model, strategy):
    def look():
        broken = File.from_bytes(b"\xff", "a.zip")
        return {"shots": [Image.from_path("chart.jpg")], "notes": File.from_path("notes.txt"), "zip": broken}

    config.agents["a"] = {"base_class": strategy, "tools": [look]}
    model.script += [call("look"), say("DONE")]
    await runtime.run("a", "Go.")
    assert "Привет" in sent(model) and "cannot attach a.zip" in sent(model)


async def test_a_sub_agent_gets_the_files_that_it_is_given(runtime, config, model):
    config.agents["boss"] = {"agents": ["a"]}
    model.script += [
        call("agent_a", task="See.", files=["gone"]),
        call("agent_a", task="See.", files=["chart.jpg"]),
    ]
    model.script += [say("Seen."), say("DONE")]
    assert (await runtime.run("boss", "Go.", files=["chart.jpg", "notes.txt"])).answer == "DONE"
    assert "wrong arguments" in sent(model, 1)
    assert PNG_URL in sent(model, 2) and "Привет" not in sent(model, 2)


@pytest.fixture
def command(project, model):
    project(agents_yaml="agents: {a: {}}")
    model.script.append(say("DONE"))
    return [*SGR, "run", "a", "Look."]


def test_the_command_attaches_files_and_piped_input(command, model):
    done = subprocess.run([*command, "--file", "notes.txt"], input=PNG, capture_output=True, timeout=PATIENCE)
    assert done.stdout == b"DONE\n" and PNG_URL in sent(model) and "Привет" in sent(model)


def test_piped_text_is_attached(command, model):
    assert sgr("run", "a", "Look.", stdin="a log line").returncode == 0
    assert "stdin]\\na log line" in sent(model)


def test_an_idle_open_stdin_does_not_hang(command, model):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(command, **pipes) as process:
        assert process.wait(PATIENCE) == 0
        assert b"stdin is open but empty" in process.stderr.read()
    assert model.requests[0]["messages"][-1]["content"] == "Look."


def test_a_closed_stdin_is_no_input(command):
    done = subprocess.run(["sh", "-c", '"$@" <&-', "sh", *command], capture_output=True, timeout=PATIENCE)
    assert done.stdout == b"DONE\n"


def test_a_file_that_is_missing_or_unreadable_is_a_usage_error(command):
    Path("wide.txt").write_text("hi", "utf-16")
    wide = ("wide.txt", "error: cannot attach wide.txt: it is not UTF-8")
    for name, message in [("gone.pdf", "cannot attach gone.pdf"), ("-", "nothing was"), wide]:
        done = sgr("run", "a", "Look.", "--file", name)
        assert done.returncode == 2 and message in done.stderr
