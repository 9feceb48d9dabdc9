"""The files that ship: the starter, the examples, the ready agents, the schema and the reference."""

import json
import runpy
import shutil
from pathlib import Path

import jsonschema
import pytest
import yaml

from sgr_core.testing import call, say
from tests.config.support import command, write
from tests.support import ROOT, last_message
from tests.tools.using import require_sandbox

READY = sorted(ROOT.glob("configs/*/agents.yaml"))
EXAMPLES = [*ROOT.glob("*.yaml.example"), *ROOT.glob("sgr_core/cli/starter/*.yaml.example"), *READY]


@pytest.fixture(scope="module")
def validator():
    schema = json.loads(command("schema").stdout)
    jsonschema.Draft202012Validator.check_schema(schema)
    return jsonschema.Draft202012Validator(schema)


def test_the_reference_and_the_schema_are_current():
    for path, text in runpy.run_path(ROOT / "scripts/reference.py")["files"]().items():
        assert path.read_text("utf-8") == text, "run: python scripts/reference.py"


@pytest.mark.parametrize("path", EXAMPLES, ids=lambda path: str(path.relative_to(ROOT)))
def test_an_example_points_to_the_schema_and_fits_it(path, validator):
    text = path.read_text("utf-8")
    assert text.splitlines()[0].endswith("sgr.schema.json")
    validator.validate(yaml.safe_load(text))


@pytest.mark.parametrize(
    ("text", "fits"),
    [
        ("llm: {model: 4.1, max_tokens: '${N}'}\ntools: {clock: }\nagents:", True),
        ("mcp: {mcpServers: {s: {command: x, args: [--port, 80], env: {DEBUG: true}}}}", True),
        ("tools: {t: {policy: {x-note: 1}}}\nexecution: {max_steps: 3}", True),
        ("tools: {t: {policy: {aproval: required}}}", False),
        ("agents: {a: {llm: {temperature: 3}}}", False),
        ("execution: {max_iterations: many}", False),
    ],
)
def test_the_schema_agrees_with_the_loader(text, fits, validator):
    assert validator.is_valid(yaml.safe_load(text)) == fits


def test_the_example_files_check_cleanly_and_hide_no_variable(monkeypatch):
    for name in ("config.yaml", "agents.yaml", ".env"):
        shutil.copy(ROOT / f"{name}.example", name)
    for name in ("API_KEY", "MODEL"):
        monkeypatch.setenv(f"SGR__LLM__{name}", "mine")
    assert command("check").stdout.startswith("OK")


def test_init_writes_a_project_that_checks_and_overwrites_nothing():
    write(".gitignore", "mine")
    assert "kept  .gitignore" in command("init").stdout and Path(".gitignore").read_text() == "mine"
    assert command("check").stdout.startswith("OK: config.yaml, agents.yaml (agents: 2")
    assert max(map(len, command("explain", "researcher").stdout.splitlines())) <= 80


@pytest.mark.parametrize("path", READY, ids=lambda path: path.parent.name)
def test_a_ready_agent_checks_cleanly(path, monkeypatch):
    if "base_class: ShellTool" in path.read_text("utf-8"):
        require_sandbox()
    needed = {"SHOP_URL": "https://shop.example", "SHOP_KEY": "k", "CATALOG_DB": "postgresql://db.example/c"}
    for name, value in needed.items():
        monkeypatch.setenv(name, value)
    assert command("check", "-a", str(path)).stdout.startswith("OK")


async def test_the_ready_agents_run(config, runtime, model):
    for path in READY:
        config.definitions_from_yaml(shutil.copytree(path.parent, path.parent.name) + "/agents.yaml")
    model.script += [call("refund", order_id="A17"), say("done")]
    waiting = await runtime.run("support", "Refund order A17")
    await runtime.resume(waiting.run_id, approvals={waiting.pending[0].id: True})
    assert last_message(model) == "Refunded 40 for order A17."
    ticket = {"summary": "Checkout is down.", "category": "bug", "priority": "high"}
    model.script += [say(ticket)]
    assert (await runtime.run("triage", "Checkout is down")).output == ticket
    model.script += [call("agent_searcher", task="Find out"), say("found"), say("summary")]
    assert (await runtime.run("lead", "Research")).answer == "summary" and not model.script
