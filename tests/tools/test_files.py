"""`FileTools`: its five tools, its fences, and a crash during a change."""

import base64
import contextlib
import fcntl
import os
import re
import sqlite3
import sys
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sgr_core import Config, Runtime, ToolError
from sgr_core.testing import call, say, together
from sgr_core.tools import FileTools
from sgr_core.tools.builtin.files.text import replace
from sgr_core.tools.project_files import ProjectFiles
from tests.support import PATIENCE, last_message, sgr, wait_until
from tests.tools.using import start_run, told, write

SECRET = "the-hidden-words"
PNG = base64.b64decode(
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
)


@pytest.fixture
def repo(config, runtime, model):
    """Calls a tool of a `FileTools` whose root is the folder `repo`."""
    Path("repo").mkdir()

    async def use(tool, settings=None, /, **arguments):
        config.tools["repo"] = {"base_class": "FileTools", "root": "repo", "write": True} | (settings or {})
        config.agents["a"] = {"base_class": "ToolCallingAgent", "tools": ["repo"]}
        return await told(runtime, model, f"repo_{tool}", **arguments)

    return use


async def assert_out_of_reach(repo, path, settings=None):
    for tool, arguments in [
        ("read", {}),
        ("search", {"pattern": "hidden"}),
        ("edit", {"old": "hidden", "new": "changed"}),
        ("write", {"content": "changed"}),
    ]:
        answer = await repo(tool, settings, path=path, **arguments)
        assert answer.startswith("Error:") and SECRET not in answer, (tool, answer)
    assert SECRET not in await repo("search", settings, pattern="hidden")


async def test_without_write_it_offers_only_tools_that_read(repo, model):
    await repo("list", {"write": False})
    offered = [tool["function"]["name"] for tool in model.requests[0]["tools"]]
    assert offered == ["repo_read", "repo_list", "repo_search", "final_answer"]


async def test_the_pages_of_a_file_add_up_to_it(repo):
    text = "".join(f"строка {n}\n" for n in range(120)) + "x" * 1200 + "\nlast"
    write({"repo/a.txt": "\ufeff" + text.replace("\n", "\r\n")})
    read, position = "", {}
    while True:
        page = await repo("read", {"max_chars": 500}, path="a.txt", **position)
        if not (note := re.search(r"(\n\[line \d+ goes on|\[lines .*); read on with (.*)\]$", page)):
            break
        read += page[: note.start()]
        position = {key: int(value) for key, value in re.findall(r"(\w+)=(\d+)", note[2])}
    assert read + page == text and position


async def test_an_image_is_given_as_an_image(repo, runtime):
    write({"repo/dot.png": PNG})
    await repo("read", path="dot.png")
    (run,) = await runtime.list_runs()
    result = next(event for event in await runtime.events(run.run_id) if event.type == "tool_finished")
    assert result.attachments


@pytest.mark.parametrize(
    ("path", "why"),
    [
        ("missing", "missing: No such file"),
        ("folder", "it is a folder"),
        ("utf16", "text that is not UTF-8"),
        ("pipe", "not a regular file"),
        ("loop", "not a regular file"),
        ("huge", "the limit is 20,000,000"),
        ("a\0b", "NUL"),
    ],
)
async def test_what_cannot_be_read_says_why(repo, path, why):
    write({"repo/folder/a": "", "repo/utf16": "text".encode("utf-16"), "repo/huge": ""})
    os.truncate("repo/huge", 30_000_000)
    os.mkfifo("repo/pipe")
    Path("repo/loop").symlink_to("loop")
    assert why in await repo("read", path=path)


async def test_listing_and_searching(repo):
    write({"repo/src/a.py": "one\r\nTwo\r\n", "repo/src/b.md": "two\n", "repo/c.py": b"two\0"})
    assert await repo("list") == "c.py (4 bytes)\nsrc/"
    assert await repo("list", glob="*.py") == "c.py (4 bytes)\nsrc/a.py (10 bytes)"
    assert await repo("search", pattern="^two$") == "src/b.md:1: two"
    assert await repo("search", pattern="two$", ignore_case=True, glob="*.py") == "src/a.py:2: Two"
    assert "not valid" in await repo("search", pattern="(")


async def test_a_search_never_backtracks_and_its_result_is_limited(repo):
    write({"repo/a": "a" * 100_000 + "!", "repo/b": "match\n" * 1000})
    assert await repo("search", pattern="^(a+)+$") == "[no matches]"
    found = await repo("search", {"max_chars": 500}, pattern="match")
    assert len(found) < 600 and "there is more" in found


async def test_write_makes_folders_and_edit_keeps_everything_else(repo):
    assert await repo("write", path="new/a.txt", content="é\n") == "Wrote new/a.txt."
    assert Path("repo/new/a.txt").read_bytes() == "é\n".encode()
    write({"repo/run.sh": b"\xef\xbb\xbfone\r\ntwo\r\n\xe9\n"})
    Path("repo/run.sh").chmod(0o750)
    assert await repo("edit", path="run.sh", old="one\ntwo", new="1\n2\n3") == "Edited run.sh."
    assert Path("repo/run.sh").read_bytes() == b"\xef\xbb\xbf1\r\n2\r\n3\r\n\xe9\n"
    assert Path("repo/run.sh").stat().st_mode & 0o777 == 0o750


@given(st.text("ab\n", min_size=1), st.text("ab\n", min_size=1, max_size=3), st.text("ac\n", max_size=4))
def test_an_edit_is_the_same_with_either_line_end(text, old, new):
    text = f"{text}\n{old}"
    for end in ("\n", "\r\n"):
        edited = replace(text.replace("\n", end).encode(), old, new, replace_all=True)
        assert edited.decode() == text.replace(old, new).replace("\n", end)


async def test_an_edit_needs_exactly_one_match(repo):
    write({"repo/a": "x x"})
    assert "more than once" in await repo("edit", path="a", old="x", new="y")
    assert "not in the file" in await repo("edit", path="a", old="X", new="y")
    assert Path("repo/a").read_text() == "x x"
    await repo("edit", path="a", old="x", new="y", replace_all=True)
    assert Path("repo/a").read_text() == "y y"


async def test_a_change_replaces_the_file_at_once(repo):
    write({"repo/a": "before"})
    with Path("repo/a").open() as reader:
        await repo("write", path="a", content="after")
        assert reader.read() == "before"
    assert [path.name for path in Path("repo").iterdir()] == ["a"]


async def test_parallel_edits_of_one_file_all_take_effect(repo, runtime, model):
    await repo("write", path="a", content="abcdefgh")
    edits = [call("repo_edit", path="a", old=letter, new=letter.upper()) for letter in "abcdefgh"]
    model.script += [together(*edits), say("done")]
    await runtime.run("a", "go")
    assert Path("repo/a").read_text() == "ABCDEFGH"


async def test_an_approval_shows_a_diff(repo, config, runtime, model):
    await repo("write", path="a", content="".join(f"{n}\n" for n in range(1, 21)))
    config.agents["a"].tools = [{"repo.edit": {"policy": {"approval": "required"}}}]
    model.script += [call("repo_edit", path="a", old="10", new="ten"), say("done")]
    (item,) = (await runtime.run("a", "go", run_id="r")).pending
    assert item.preview == "--- a/a\n+++ b/a\n@@ -7,7 +7,7 @@\n 7\n 8\n 9\n-10\n+ten\n 11\n 12\n 13\n"
    assert "ten" not in Path("repo/a").read_text()
    await runtime.resume("r", approvals={item.id: True})
    assert "ten" in Path("repo/a").read_text()


@pytest.mark.parametrize(
    "path", ["../repo2/a", "{folder}/repo2/a", "file-link", "folder-link/a", "x/../../repo2/a"]
)
async def test_no_path_leaves_the_root(repo, folder, path):
    write({"repo2/a": SECRET})
    Path("repo/file-link").symlink_to("../repo2/a")
    Path("repo/folder-link").symlink_to("../repo2")
    await assert_out_of_reach(repo, path.format(folder=folder))
    assert "outside the root" in await repo("list", path="folder-link")
    assert Path("repo2/a").read_text() == SECRET


def test_a_link_that_appears_after_the_check_is_not_followed(folder):
    write({"repo/src/a": "", "other/a": SECRET})
    workspace = FileTools(root="repo", base_dir=folder, project_files=ProjectFiles(Config())).workspace()
    path = workspace.locate("src/a")
    Path("repo/src").rename("repo/old")
    Path("repo/src").symlink_to("../other")
    with pytest.raises(NotADirectoryError):
        workspace.read(path)


async def test_a_link_within_the_root_is_followed(repo):
    write({"repo/a": "one"})
    Path("repo/link").symlink_to("a")
    await repo("edit", path="link", old="one", new="two")
    assert Path("repo/a").read_text() == "two" and Path("repo/link").is_symlink()


@pytest.mark.parametrize(
    "path", [".env", "app/.env.local", "app/.ENV", "app/.sgr/a", ".git/config", "keys/a"]
)
async def test_private_files_are_out_of_reach(repo, path):
    write({f"repo/{path}": SECRET})
    Path("repo/link").symlink_to(path)
    settings = {"hide": ["keys"]}
    await assert_out_of_reach(repo, path, settings)
    await assert_out_of_reach(repo, "link", settings)
    assert await repo("list", settings, glob="*") == "link (link)"
    assert Path("repo", path).read_text() == SECRET


async def test_a_hard_link_to_a_secret_is_out_of_reach(repo):
    write({".env": f"A={SECRET}"})
    os.link(".env", "repo/notes.txt")
    await assert_out_of_reach(repo, "notes.txt")


async def test_ignored_files_are_left_alone(repo):
    write({"repo/.gitignore": "\ufeffbuild/\r\n*.log\r\n", "repo/src/.gitignore": "!keep.log\n"})
    write({"repo/build/a": SECRET, "repo/src/a.log": SECRET, "repo/src/keep.log": "kept"})
    await assert_out_of_reach(repo, "build/a")
    await assert_out_of_reach(repo, "src/a.log")
    assert await repo("list", glob="*.log") == "src/keep.log (4 bytes)"
    assert await repo("read", {"gitignore": False}, path="build/a") == SECRET


async def test_in_the_projects_own_folder_its_setup_is_protected(project, model):
    agents = """
storage: {url: "sqlite:///runs.db"}
agents:
  a:
    base_class: ToolCallingAgent
    tools: [own.greet, {file_tools: {root: ., write: true}}]
"""
    storage, agents = agents.strip().split("\n", 1)
    project(agents_yaml=agents, own_py='def greet():\n    """Greet."""\n')
    Path("config.yaml").write_text(f"{Path('config.yaml').read_text()}{storage}\n")
    async with Runtime(Config.from_yaml("config.yaml").definitions_from_yaml("agents.yaml")) as runtime:
        for path in ("agents.yaml", "own.py", "sgr.lock"):
            assert "own setup" in await told(runtime, model, "file_tools_write", path=path, content="")
        for path in ("config.yaml", "runs.db", "runs.db-wal", "logs"):  # config.yaml has a key written out
            assert "private" in await told(runtime, model, "file_tools_read", path=path)
        assert await told(runtime, model, "file_tools_read", path="agents.yaml") == agents


def test_our_own_python_is_protected():
    prefix = Path(sys.prefix)
    tools = FileTools(root=str(prefix.parent), gitignore=False, project_files=ProjectFiles(Config()))
    with pytest.raises(ToolError, match="own setup"):
        tools.workspace().locate(f"{prefix.name}/lib/new.py", to_change=True)


def test_check_names_a_missing_root(project):
    project(agents_yaml="agents:\n  a:\n    tools: [{file_tools: {root: nowhere}}]\n")
    assert re.search("agents.yaml:3: the root .*nowhere is not a folder", sgr("check").stdout)


def test_check_only_warns_of_a_root_whose_variable_is_unset(project):
    settings = {"root": "${NO_ROOT}"}
    project(agents_yaml=f"agents:\n  a:\n    tools: [file_tools: {settings}, shell_tool: {settings}]\n")
    assert (checked := sgr("check")).returncode == 0 and "NO_ROOT" in checked.stdout


AGENT = "agents:\n  a: {base_class: ToolCallingAgent, tools: [{file_tools: {root: repo, write: true}}]%s}\n"
# Its result holds its own `old`, so the file's content cannot tell whether it was made.
APPEND = call("file_tools_edit", path="a", old="one\n", new="one\nmore\n")
DIE_ONCE = """
import os, pathlib

def die(text, stage):
    if stage == "tool_result" and not pathlib.Path("died").exists():
        pathlib.Path("died").touch()
        os.kill(os.getpid(), 9)
    return text
"""


@pytest.mark.parametrize("step", [APPEND, call("file_tools_write", path="a", content="one\nmore\n")])
def test_a_change_that_was_made_before_a_crash_is_not_made_again(project, model, step):
    project(agents_yaml=AGENT % ", processors: [crash.die]", crash_py=DIE_ONCE)
    write({"repo/a": "one\n"})
    model.script += [step, say("done")]
    assert start_run().wait(PATIENCE) == -9
    write({"repo/a": Path("repo/a").read_text() + "by hand\n"})
    assert sgr("runs", "resume", "r").returncode == 0
    assert Path("repo/a").read_text() == "one\nmore\nby hand\n" and last_message(model).endswith(" a.")


def test_a_change_that_a_crash_prevented_is_made_on_resume(project, model):
    def has_started():
        with contextlib.closing(sqlite3.connect(".sgr/journal.db")) as db:
            return db.execute("SELECT 1 FROM events WHERE instr(data, 'tool_started')").fetchone()

    project(agents_yaml=AGENT % "")
    write({"repo/a": "one\n"})
    model.script += [APPEND, say("done")]
    fcntl.flock(lock := os.open("repo", os.O_RDONLY), fcntl.LOCK_EX)  # the edit waits for this
    process = start_run()
    wait_until(lambda: model.requests and has_started())
    process.kill()
    process.wait()
    os.close(lock)
    assert Path("repo/a").read_text() == "one\n"
    assert sgr("runs", "resume", "r").returncode == 0
    assert Path("repo/a").read_text() == "one\nmore\n"
