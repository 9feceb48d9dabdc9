"""The examples in the README and the manual, run in order in one empty folder for each page.

| In a page                           | Is                                                                  |
|-------------------------------------|---------------------------------------------------------------------|
| ```yaml agents.yaml (any language)  | written to that file, which `sgr check` must accept at the end      |
| ```yaml                             | loaded as a config                                                  |
| ```python                           | run; a `# prints: TEXT` comment is checked                          |
| ```console                          | each `$ ` line is run; the lines after it must be printed (… = any) |
| ```sh, ```text, ```json, ```mermaid | shown only: installing, serving, and what needs a real model        |
| <!-- model: call("x"), say("y") --> | the scripted model's next replies                                   |
"""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from sgr_core import Config, testing
from tests.support import PATIENCE, ROOT, sgr
from tests.tools.using import require_sandbox

PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/*.md"))]
PART = re.compile(r"^<!-- model: (.*?) -->|^```(\w+) ?(\S*)\n(.*?)^```", re.MULTILINE | re.DOTALL)


def run(command, shell=False):
    return subprocess.run(
        command, shell=shell, capture_output=True, encoding="utf-8", input="", timeout=PATIENCE
    )


def check_command(command, expected):
    done = run(command, shell=True)
    printed = done.stdout + done.stderr
    assert "Traceback" not in printed and (expected or done.returncode == 0), printed
    for line in filter(str.strip, expected):
        pattern = ".*".join(r"\s+".join(map(re.escape, part.split())) for part in line.split("…"))
        assert re.search(pattern, printed), f"$ {command}\nshould print: {line}\nprinted:\n{printed}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_examples_run(page, model, monkeypatch):
    if "base_class: ShellTool" in page.read_text("utf-8"):
        require_sandbox()
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("SGR__LLM__BASE_URL", model.url)
    for replies, language, file, text in PART.findall(page.read_text("utf-8")):
        if replies:
            model.script += eval(f"[{replies}]", vars(testing).copy())
        elif file:
            Path(file).parent.mkdir(parents=True, exist_ok=True)
            Path(file).write_text(text, "utf-8")
        elif language == "yaml":
            Path("fragment.yaml").write_text(text, "utf-8")
            Config.from_yaml("fragment.yaml")
        elif language == "python":
            Path("example.py").write_text(text, "utf-8")
            done = run([sys.executable, "example.py"])
            assert done.returncode == 0, done.stderr
            assert all(line in done.stdout for line in re.findall("# prints: (.*)", text)), done.stdout
        elif language == "console":
            for command, *expected in map(str.splitlines, re.split(r"^\$ ", text, flags=re.MULTILINE)[1:]):
                check_command(command, expected)
    assert not model.script, "the page scripts replies that no example asked for"
    if Path("agents.yaml").exists():
        assert (checked := sgr("check")).returncode == 0, checked.stdout


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_links_lead_somewhere(page):
    prose = PART.sub("", page.read_text("utf-8"))
    targets = [target for target in re.findall(r"\]\(([^)#]+)[^)]*\)", prose) if "://" not in target]
    assert [target for target in targets if not (page.parent / target).exists()] == []
