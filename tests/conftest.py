"""Every test gets an empty folder, a clean environment and a fresh global config."""

import os
import signal
import sys
from pathlib import Path

import pytest
from hypothesis import settings

from sgr_core import Config, GlobalConfig, Runtime, ToolRegistry
from sgr_core.testing import ScriptedModel
from tests.wire.sdk_types import assert_accepted

# A background job inherits an ignored SIGINT, and would pass that on to the processes that tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)
settings.register_profile("seeded", derandomize=True, database=None, deadline=None, max_examples=60)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    for name in list(os.environ):
        if name.upper().startswith(
            ("SGR__", "OPENAI_", "OLLAMA_", "TAVILY_", "OTEL_", "LANGFUSE_")
        ) or name.upper().endswith(("_PROXY", "_API_KEY")):
            monkeypatch.delenv(name)
    GlobalConfig.reset()
    yield tmp_path
    GlobalConfig.reset()
    ToolRegistry.clear()


@pytest.fixture
def api():
    """The API that `model` speaks, where a test is not marked with `EVERY_API`."""
    return


@pytest.fixture
def model(api):
    """A scripted model on a real socket. A test fills `model.script`.

    In a test that names the API, each request must also pass the types of that API's SDK.
    """
    with ScriptedModel(api=api or "chat") as scripted:
        yield scripted
    for body in scripted.bodies if api else ():
        assert_accepted(api, body)


@pytest.fixture
def config(model):
    return Config(llm=model.llm, execution={"logs_dir": None})


@pytest.fixture
async def runtime(config):
    """It reads `config` anew for each run, so a test can define its agents after it has this."""
    async with Runtime(config) as opened:
        yield opened


@pytest.fixture
def project(model):
    """Writes files into the test's folder, beside a config.yaml that points at the scripted model."""

    def write(**files):
        Path("config.yaml").write_text(f"llm: {model.llm}\n", "utf-8")
        for name, text in files.items():
            Path(".".join(name.rsplit("_", 1))).write_text(text, "utf-8")

    return write


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return refuse_skip((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return refuse_skip((yield))


def refuse_skip(report):
    """CI installs every service, so there a skipped test or file means that something is broken."""
    if report.skipped and os.environ.get("SGR_TESTS_NEED_ALL"):
        report.outcome, report.longrepr = "failed", f"skipped, which CI does not allow: {report.longrepr[2]}"
    return report
