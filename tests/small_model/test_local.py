"""`local:` models. The first run fetches 270 MB of real weights."""

import asyncio
import importlib.util
import os
import signal
import subprocess
import sys
import urllib.error
import urllib.request
from pathlib import Path

import pytest

from sgr_core import AgentDefinition, ConfigError
from sgr_core.llm.local import server as local
from tests.support import sgr

SMALLEST = "local:HuggingFaceTB/SmolLM2-135M-Instruct"
needs_extra = pytest.mark.skipif(not importlib.util.find_spec("xllamacpp"), reason="needs the `local` extra")


@pytest.fixture
def ask(runtime, config, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")  # more threads spin on a busy machine

    def run(name):
        llm, execution = {"model": name, "max_tokens": 150}, {"max_iterations": 1}
        config.agents["a"] = AgentDefinition("a", llm=llm, execution=execution, tools=["calculator"])
        return runtime.run("a", "Hello")

    return run


@needs_extra
async def test_a_real_model_answers_and_only_this_process_may_ask_it(ask, model):
    result = await ask(SMALLEST)
    assert result.status == "completed", result.error
    assert result.answer.strip() and result.usage.completion_tokens and not result.usage.estimated
    assert result.usage.prompt_tokens > 500  # the worked example is on by default
    assert not model.requests

    url, _ = local.serve(SMALLEST)
    assert url.startswith("http://127.0.0.1:")
    with pytest.raises(urllib.error.HTTPError, match="401"):
        urllib.request.urlopen(f"{url}/chat/completions", b"{}")


@needs_extra
@pytest.mark.parametrize(
    ("name", "content", "said"),
    [
        ("absent.gguf", None, "there is no file"),
        ("models/absent.gguf", None, "there is no file"),
        ("./models/absent", None, "there is no file"),
        ("llama3", None, "or a Hugging Face repo as owner/repo"),
        ("page.gguf", b"<html>", "is not a GGUF file"),
        ("cut.gguf", b"GGUF\x03\0\0\0", "llama.cpp cannot load"),
    ],
)
async def test_bad_weights_fail_the_run_with_the_cause(ask, name, content, said):
    if content:
        Path(name).write_bytes(content)
    result = await ask(f"local:{name}")
    assert result.status == "failed" and said in result.error


@needs_extra
async def test_a_run_outlives_its_model_s_process(ask):
    killed = local.start(SMALLEST).process
    killed.send_signal(signal.SIGSTOP)  # so that it dies with a request under way
    asyncio.get_running_loop().call_later(1, killed.kill)
    result = await ask(SMALLEST)
    assert result.status == "completed", result.error
    assert local.start(SMALLEST).process is not killed


@needs_extra
def test_the_model_s_process_ignores_ctrl_c_and_ends_with_its_parent():
    script = f"""
import signal, time
from sgr_core.llm.local import server
signal.signal(signal.SIGINT, lambda *_: print("interrupted", flush=True))
print(server.start({SMALLEST!r}).url, flush=True)
time.sleep(60)
"""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", script], start_new_session=True, **pipes) as parent:
        try:
            health = parent.stdout.readline().strip() + "/health"
            os.killpg(parent.pid, signal.SIGINT)
            assert parent.stdout.readline() == "interrupted\n"
            assert urllib.request.urlopen(health).status == 200
        finally:
            parent.kill()
        _, errors = parent.communicate(timeout=30)  # the model's process holds this pipe until it ends
    assert "Traceback" not in errors


@needs_extra
@pytest.mark.parametrize(
    ("code", "said"),
    [
        (
            "print('a banner', end=''); raise ImportError('libgomp is missing')",
            "ImportError: libgomp is missing",
        ),
        ("import os; os._exit(3)", "ended with status 3"),
    ],
)
async def test_a_broken_library_is_not_blamed_on_the_weights(ask, folder, monkeypatch, code, said):
    Path("xllamacpp.py").write_text(code)
    Path("a.gguf").write_bytes(b"GGUF")
    monkeypatch.syspath_prepend(folder)
    result = await ask("local:a.gguf")
    assert said in result.error and "damaged" not in result.error


@needs_extra
def test_a_fork_shares_its_parent_s_model():
    script = f"""
import os
from sgr_core.llm.local import server
url = server.start({SMALLEST!r}).url
if os.fork():
    os.wait()
print(server.start({SMALLEST!r}).url == url, flush=True)
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, timeout=120)
    assert done.stdout.split() == ["True", "True"], done.stderr


async def test_without_the_extra_the_error_says_how_to_install_it(ask, monkeypatch):
    monkeypatch.setitem(sys.modules, "xllamacpp", None)
    with pytest.raises(ConfigError, match=r"sgr-core\[local\]"):
        await ask(SMALLEST)


@needs_extra
def test_a_second_process_reuses_the_prompt_and_no_task_is_kept(folder, monkeypatch):
    weights = local.start(SMALLEST).weights
    monkeypatch.setenv("XDG_CACHE_HOME", str(folder))
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    Path("agents.yaml").write_text(
        f"agents:\n  a:\n    llm: {{model: 'local:{weights}', max_tokens: 100}}\n"
        "    execution: {max_iterations: 1}\n"
    )

    def run(*arguments):
        sgr("run", "a", *arguments)
        return {file.name: file.read_bytes() for file in (folder / "sgr-core" / "prompts").iterdir()}

    assert not run("Hello", "--resource", "ann")  # the system prompt could hold her facts
    saved = run("Hello")
    (file,) = (folder / "sgr-core" / "prompts").iterdir()
    inode = file.stat().st_ino  # a process that reads the prompt anew replaces the file
    assert run("Good evening, my name is Ann") == saved and file.stat().st_ino == inode

    file.write_bytes(file.read_bytes()[:5000])
    assert [len(data) for data in run("Hello").values()] == [len(data) for data in saved.values()]


def test_a_machine_that_has_only_the_earlier_default_keeps_it(folder, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(folder))
    (cache := folder / "sgr-core").mkdir()
    assert local.default_model() == "local:HuggingFaceTB/SmolLM3-3B"
    (cache / "HuggingFaceTB_SmolLM2-1_7B-Instruct.gguf").touch()
    assert local.default_model() == "local:HuggingFaceTB/SmolLM2-1.7B-Instruct"
    (cache / "HuggingFaceTB_SmolLM3-3B.gguf").touch()
    assert local.default_model() == "local:HuggingFaceTB/SmolLM3-3B"
