"""Edited files take effect with no restart, and broken ones change nothing."""

from pathlib import Path

import httpx2
import pytest

from sgr_core import Config, GlobalConfig, Runtime
from sgr_core.cli.common import Project
from sgr_core.server import reload as reloading
from sgr_core.server.app import full_app
from sgr_core.server.service import Service
from sgr_core.testing import call, say
from tests.server.serving import Process, key, serving
from tests.support import PATIENCE, eventually, wait_until

CONFIG, AGENTS = Path("config.yaml"), Path("agents.yaml")
KEYED = "server: {api_keys: [{key: admin-key, role: admin}]}\n"


def agent(prompt):
    return (
        f"agents:\n  shop:\n    prompts: {{system_prompt_str: {prompt}}}\n    tools: [clarification_tool]\n"
    )


def test_the_command_follows_its_files(project, model):
    project(agents_yaml=agent("First."))
    CONFIG.write_text(CONFIG.read_text() + KEYED.replace("admin-key", "'${KEY}'"))
    Path(".env").write_text("KEY=admin-key\n")
    model.script += [call("clarification", questions=["Which?"]), lambda _: say("Done.")]

    def prompt_of(path, **body):
        assert http.post(path, json=body).status_code == 200
        return model.requests[-1]["messages"][0]["content"].split()[0]

    with Process("serve") as server, httpx2.Client(base_url=server.url, timeout=PATIENCE) as http:
        http.headers.update(key("admin"))
        waiting = http.post("/agents/shop/run", json={"prompt": "Go", "run_id": "old"}).json()
        AGENTS.write_text(agent("Second."))
        wait_until(lambda: "reloaded" in server.log)
        assert prompt_of("/agents/shop/run", prompt="Go") == "Second."
        assert prompt_of("/runs/old/resume", answers={waiting["pending"][0]["id"]: "This."}) == "First."

        AGENTS.write_text(agent("Third.").replace("tools", "tols"))
        wait_until(lambda: "agents.yaml:4: unknown key" in server.log)
        assert prompt_of("/agents/shop/run", prompt="Go") == "Second."
        assert http.get("/health").json()["config_is_current"] is False

        AGENTS.write_text(agent("Third."))
        Path(".env").write_text("KEY=next-key\n")
        wait_until(lambda: http.get("/runs").status_code == 401)
        http.headers.update(key("next"))
        assert prompt_of("/agents/shop/run", prompt="Go") == "Third."
        assert "Traceback" not in server.log and "-key" not in server.log


@pytest.fixture
async def service(project, monkeypatch):
    monkeypatch.setattr(reloading, "POLL_SECONDS", 0.01)
    project(agents_yaml=agent("First."))
    CONFIG.write_text(CONFIG.read_text() + KEYED)
    files = Project(CONFIG, [AGENTS])
    reloader = reloading.Reloader(lambda: [CONFIG, AGENTS], lambda: files.load(Config()))
    service = Service(Runtime(files.load()), reloader)
    async with serving(full_app(service)):
        yield service


@pytest.mark.parametrize(
    ("file", "edit", "told"),
    [
        (CONFIG, lambda text: text.replace(KEYED, ""), "config.yaml:2: server.api_keys cannot be removed"),
        (CONFIG, lambda text: "", "cannot be removed"),
        (CONFIG, lambda text: text.replace(KEYED, "server: {api_keys: []}"), "cannot be removed"),
        (CONFIG, lambda text: text.replace("server:", "# server:"), "cannot be removed"),
        (CONFIG, lambda text: text.replace("admin-key", "'${UNSET}'"), "UNSET"),
        (CONFIG, lambda text: text.replace("admin-key", "''"), "is empty"),
        (CONFIG, lambda text: text + "storage: {url: memory}", "config.yaml:3: `storage` cannot change"),
        (AGENTS, lambda text: text + "  - [", "agents.yaml:5"),
        (AGENTS, lambda text: text + "    guard: nowhere.guard", "agents.yaml:5: no module 'nowhere'"),
        (AGENTS, None, "agents.yaml"),
    ],
)
async def test_a_refused_edit_keeps_the_last_good_config_until_it_is_mended(service, file, edit, told):
    good, text = service.config, file.read_text()
    file.write_text(edit(text)) if edit else file.unlink()
    assert told in await eventually(lambda: service.reload_error)
    assert service.config is good and service.access.has_keys
    file.write_text(text)
    await eventually(lambda: not service.reload_error)


async def test_users_code_sees_the_reloaded_config(service):
    AGENTS.write_text(agent("Second."))
    await eventually(lambda: service.config.agents["shop"].prompts.system_prompt_str == "Second.")
    assert GlobalConfig().agents["shop"].prompts.system_prompt_str == "Second."
