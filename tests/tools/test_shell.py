"""`ShellTool` in real bubblewrap: its fences and limits, the older `run_command_tool`, and the coding agent."""

import fcntl
import os
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from sgr_core import Config, ConfigError, Runtime
from sgr_core.testing import call, say
from tests.support import ROOT, eventually, last_message, sgr, wait_until
from tests.tools.using import require_sandbox, start_run, told, write

SECRET = "the-hidden-words"
UNASKED = {"policy": {"approval": "none"}}
SANDBOXES = pytest.mark.parametrize("sandbox", ["bubblewrap", "none"])
# It leaves its session and its parent, ignores SIGTERM, and holds a lock for as long as it lives.
DAEMON = """(setsid flock lock sh -c 'trap "" TERM; touch started; sleep 200' >/dev/null 2>&1 &)
until [ -e started ]; do sleep 0.01; done"""


@pytest.fixture(autouse=True)
def root(folder, monkeypatch):
    require_sandbox()
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    Path("repo").mkdir()


@pytest.fixture
def define(config):
    def defined(**settings):
        config.tools["shell"] = {"base_class": "ShellTool", "root": "repo"} | settings
        config.agents["a"] = {"base_class": "ToolCallingAgent", "tools": ["shell"]}

    return defined


@pytest.fixture
def shell(define, runtime, model):
    async def use(command, **settings):
        define(**settings)
        return await told(runtime, model, "shell", command=command)

    return use


def daemon_is_gone():
    assert Path("repo/started").exists()
    with Path("repo/lock").open() as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
    return True


async def test_the_model_gets_the_exit_code_and_the_output(shell):
    assert await shell("echo é > a; cat a; echo two >&2; cat; exit 3") == "exit code 3\né\ntwo"
    assert Path("repo/a").read_text() == "é\n"
    assert await shell(r"printf 'a\0\377'") == "exit code 0\na\ufffd\ufffd"


async def test_only_the_root_is_writable(shell, folder):
    write({"shown/a": "before"})
    command = (
        f"cat ../shown/a; mount -o remount,rw,bind ../shown; echo after > ../shown/a; touch {folder}/new"
    )
    assert "before" in await shell(command, read_paths=["shown"])
    assert Path("shown/a").read_text() == "before" and not Path("new").exists()
    assert await shell("test -w /usr || test -w /etc") == "exit code 1"


async def test_the_users_other_files_are_out_of_sight(shell, folder, monkeypatch):
    monkeypatch.setenv("HOME", str(folder / "home"))
    write({"home/notes": SECRET, "other/notes": SECRET})
    Path("repo/link").symlink_to(folder / "other/notes")
    answer = await shell(f"cat ~/notes ../other/notes link /proc/{os.getpid()}/cwd/other/notes")
    assert answer.count("No such file") == 4
    assert await shell("test -e /etc/shadow") == "exit code 1"


async def test_our_processes_are_out_of_sight(shell):
    assert await shell(f"grep -qa pytest /proc/{os.getpid()}/cmdline 2>/dev/null || echo unseen") == (
        "exit code 0\nunseen"
    )


@SANDBOXES
async def test_our_variables_are_not_passed_on(shell, monkeypatch, sandbox):
    monkeypatch.setenv("PASSED_OR_NOT", SECRET)
    answer = await shell("env", sandbox=sandbox, env={"COLOR": "red"}, **UNASKED)
    assert "PASSED_OR_NOT" not in answer and "COLOR=" in answer


async def test_secrets_in_the_root_are_out_of_sight(shell):
    names = [".env", "app/.env.local", "app/.sgr/a", "keys/a"]
    write({f"repo/{name}": SECRET for name in names} | {"repo/.env.example": "the-hidden-example"})
    await shell("umount .env; mv .env moved; mv keys moved; ln .env linked; rm -r app", hide=["keys"])
    assert (await shell("grep -rhs hidden .", hide=["keys"])).splitlines()[1:] == ["the-hidden-example"]
    assert [Path("repo", name).read_text() for name in names] == [SECRET] * 4


async def test_a_hard_link_to_a_secret_is_out_of_sight(shell):
    write({".env": f"A={SECRET}", "repo/open.txt": "shown"})
    os.link(".env", "repo/notes.txt")
    answer = await shell("cat *.txt")
    assert "shown" in answer and SECRET not in answer


async def test_a_folder_cannot_be_renamed_to_uncover_what_is_hidden_in_it(shell):
    write({"repo/deploy/key": SECRET})
    await shell("mv deploy moved", hide=["deploy/key"])
    assert SECRET not in await shell("cat */key", hide=["deploy/key"])


async def test_git_works_but_its_hooks_and_config_cannot_be_changed(shell):
    subprocess.run(["git", "init", "-q", "repo"], check=True)
    before = Path("repo/.git/config").read_text()
    await shell("git config alias.a log; touch .git/hooks/pre-commit; echo .. > .git/commondir; mv .git old")
    assert Path("repo/.git/config").read_text() == before
    assert not Path("repo/.git/hooks/pre-commit").exists() and not Path("repo/.git/commondir").exists()
    assert (
        await shell("touch a; git add a; git -c user.name=a -c user.email=a@b commit -qm a") == "exit code 0"
    )


async def test_in_the_projects_own_folder_its_setup_is_protected(project, model):
    agents = "agents:\n  a: {base_class: ToolCallingAgent, tools: [{shell_tool: {root: .}}]}\n"
    project(agents_yaml=agents)
    command = "echo > agents.yaml; echo A=1 > .env; cat config.yaml; ls .sgr; touch allowed"
    async with Runtime(Config.from_yaml("config.yaml").definitions_from_yaml("agents.yaml")) as runtime:
        answer = await told(runtime, model, "shell_tool", command=command)
    assert "api_key" not in answer and "journal" not in answer and ".env is protected" in answer
    assert (
        Path("agents.yaml").read_text() == agents and not Path(".env").exists() and Path("allowed").exists()
    )


async def test_there_is_no_network_unless_it_is_allowed(shell):
    with socket.create_server(("127.0.0.1", 0)) as server:
        connect = f"echo > /dev/tcp/127.0.0.1/{server.getsockname()[1]}"
        assert "Connection refused" in await shell(connect)
        assert await shell(connect, network=True, **UNASKED) == "exit code 0"


async def test_a_socket_in_the_root_leads_nowhere(shell):
    with socket.socket(socket.AF_UNIX) as server:
        server.bind("repo/app.sock")
        server.listen()
        connect = """python -c 'import socket; socket.socket(socket.AF_UNIX).connect("app.sock")'"""
        assert "Error: [Errno" in await shell(connect)


@pytest.mark.parametrize("settings", [{"sandbox": "none"}, {"network": True}])
async def test_a_command_that_can_reach_past_the_root_needs_approval(define, runtime, model, settings):
    define(**settings)
    model.script += [call("shell", command="touch a"), say("done")]
    (item,) = (await runtime.run("a", "go", run_id="r")).pending
    assert not Path("repo/a").exists()
    await runtime.resume("r", approvals={item.id: True})
    assert Path("repo/a").exists()


@pytest.mark.parametrize("broken", [False, True])
async def test_without_a_working_sandbox_it_refuses(shell, project, folder, monkeypatch, broken):
    write({"bin/bwrap": "#!/bin/sh\necho no namespaces >&2; exit 1", "repo/bwrap": "#!/bin/sh\n"})
    Path("bin/bwrap").chmod(0o755 if broken else 0o644)
    Path("repo/bwrap").chmod(0o755)  # a command could have made this one
    monkeypatch.setenv("PATH", f"{folder}/repo:{folder}/bin")
    why = "no namespaces" if broken else "apt install bubblewrap"
    answer = await shell("echo > a")
    assert why in answer and "sandbox: none" in answer and not Path("repo/a").exists()
    project(agents_yaml="agents:\n  a: {tools: [{shell_tool: {root: repo}}]}\n")
    assert why in sgr("check").stdout


async def test_a_limit_that_needs_the_sandbox_is_refused_without_it(shell):
    with pytest.raises(ConfigError, match="need the sandbox"):
        await shell("true", sandbox="none", network=False)


async def test_long_output_keeps_its_start_and_end(shell):
    answer = await shell("echo start; seq 1000000; echo end", max_output=200)
    assert answer.startswith("exit code 0\nstart\n") and answer.endswith("1000000\nend")
    assert len(answer) < 300 and "bytes were cut" in answer


@SANDBOXES
async def test_no_process_outlives_its_command(shell, sandbox):
    assert await shell(DAEMON, sandbox=sandbox, **UNASKED) == "exit code 0"
    assert daemon_is_gone()


@SANDBOXES
async def test_a_timeout_ends_every_process(shell, sandbox):
    answer = await shell(f"{DAEMON}; echo so far; sleep 30", sandbox=sandbox, timeout=3, **UNASKED)
    assert "killed after 3 s" in answer and answer.rstrip().endswith("so far") and daemon_is_gone()


@SANDBOXES
async def test_a_cancel_ends_every_process(define, runtime, model, sandbox):
    define(sandbox=sandbox, **UNASKED)
    model.script += [call("shell", command=f"{DAEMON}; sleep 200")]
    handle = await runtime.start("a", "go")
    await eventually(Path("repo/started").exists)
    assert not daemon_is_gone()
    await handle.cancel()
    await eventually(daemon_is_gone)


@SANDBOXES
def test_a_crash_ends_every_process_and_leaves_the_call_in_doubt(project, model, sandbox):
    settings = {"root": "repo", "sandbox": sandbox} | UNASKED
    project(agents_yaml=f"agents:\n  a: {{base_class: ToolCallingAgent, tools: [shell_tool: {settings}]}}\n")
    model.script += [call("shell_tool", command=f"{DAEMON}; sleep 200")]
    process = start_run()
    wait_until(Path("repo/started").exists)
    process.kill()
    process.wait()
    wait_until(daemon_is_gone)
    assert "in_doubt" in sgr("runs", "resume", "r", "--json").stdout


async def test_the_older_run_command_tool(config, runtime, model):
    from sgr_agent_core.tools import RunCommandTool

    async def run(entry):
        config.agents["a"] = {"base_class": "ToolCallingAgent", "tools": [entry]}
        return await told(runtime, model, "run_command_tool", reasoning="To look.", command="ls")

    write({"repo/a": ""})
    assert (
        await run({"run_command_tool": {"workspace_path": "repo", "timeout_seconds": 30}}) == "exit code 0\na"
    )
    assert await run("run_command_tool") == await run(RunCommandTool) == "exit code 0"
    with pytest.raises(ConfigError, match=r"exclude_paths .* not offered"):
        await run({"run_command_tool": {"exclude_paths": ["rm"]}})
    config.agents["a"] = {"tools": [{"run_command_tool": {"mode": "unsafe"}}]}
    model.script += [call("run_command_tool", command="ls")]
    assert (await runtime.run("a", "go")).pending


@pytest.mark.parametrize("copied", [False, True])
def test_the_coding_agent_mends_a_failing_test(model, folder, monkeypatch, copied):
    test = "from stats import mean\n\ndef test_mean():\n    assert mean([1, 2]) == 1.5\n"
    write({"repo/stats.py": "def mean(xs):\n    return sum(xs) // len(xs)\n", "repo/test_stats.py": test})
    subprocess.run("git init -q && git add .", shell=True, cwd="repo", check=True)
    agents = ROOT / "configs/coding/agents.yaml"
    if copied:
        agents = Path(shutil.copy(agents, folder / "repo"))
        monkeypatch.chdir("repo")
    else:
        monkeypatch.setenv("REPO", str(folder / "repo"))
    monkeypatch.setenv("SGR__LLM__BASE_URL", model.url)
    model.script += [
        call("shell", command="python -m pytest -q"),
        call("repo_search", pattern="def mean"),
        call("repo_read", path="stats.py"),
        call("repo_edit", path="stats.py", old="//", new="/"),
        call("shell", command="python -m pytest -q && git diff --stat"),
        say("Mended."),
    ]
    done = sgr("run", "coder", "Mend the failing test.", "-a", agents)
    assert done.stdout.strip() == "Mended.", done.stderr
    assert "1 failed" in model.requests[1]["messages"][-1]["content"]
    assert "1 passed" in last_message(model) and "1 file changed" in last_message(model)
    subprocess.run(
        [sys.executable, "-m", "pytest", "-q"], cwd=folder / "repo", capture_output=True, check=True
    )
