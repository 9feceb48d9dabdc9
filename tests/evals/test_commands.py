"""`sgr eval` and `sgr replay` as commands, and exported runs as regression tests."""

import json
import shutil
from pathlib import Path

import pytest

from sgr_core import UsageError
from sgr_core.evals.recording import read_recordings, write_recordings
from sgr_core.evals.replay import stored
from sgr_core.testing import assert_replays, call, say
from tests.support import sgr


@pytest.fixture
async def exported(shop):
    shop.add("  boss: {agents: [support]}")
    script = (
        call("agent_support", task="Go"),
        call("get_order", order_id="A"),
        say("Zoë\u2028"),
        say("Done."),
    )
    await shop.run(*script, agent="boss")
    await shop.run(say("Hello."), run_id="s")
    async with shop.runtime() as runtime:
        write_recordings(Path("tests/runs.jsonl"), await stored(runtime))
    return Path("tests/runs.jsonl")


def test_eval_prints_a_table_and_gates_on_the_threshold(shop):
    Path("cases.jsonl").write_text(
        '{"input": "a", "exact": "a"}\n{"id": "two", "input": "b", "exact": "b"}\n'
    )
    shop.model.script += [lambda _: say("a")]
    done = sgr("eval", "cases.jsonl", "--junit", "out/junit.xml")
    assert done.returncode == 1 and "2/2" in done.stderr
    assert 'cases.jsonl:2: two failed for support: exact: the answer is not "b"' in done.stdout
    assert done.stdout.splitlines()[-2].split()[:6] == ["support", "1/2", "50%", "240", "2", "unknown"]
    assert 'failures="1"' in Path("out/junit.xml").read_text()
    done = sgr("eval", "cases.jsonl", "--resume", "--threshold", "0.5", "--json")
    assert done.returncode == 0 and json.loads(done.stdout)["targets"][0]["usage"]["model_calls"] == 2
    assert len(shop.model.requests) == 2


def test_replay_exits_with_1_on_a_difference(shop, exported):
    done = sgr("replay", "--export", "again.jsonl")
    assert done.returncode == 0 and Path("again.jsonl").read_text("utf-8") == exported.read_text("utf-8")
    assert done.stdout == "r (boss) is unchanged\ns (support) is unchanged\n2 unchanged, 0 different\n"
    line = shop.add("execution: {max_iterations: 1}", "config.yaml")
    done = sgr("replay", "--agent", "support", "--json")
    (result,) = json.loads(done.stdout)
    assert (done.returncode, result["run_id"], result["differences"][0]["where"]) == (1, "s", line)


def test_an_export_replays_in_another_folder_without_a_journal(shop, exported, folder):
    assert str(folder) not in exported.read_text("utf-8")
    shutil.copytree(".", "elsewhere", ignore=shutil.ignore_patterns(".sgr", "logs", "elsewhere"))
    shop.edit("You help", "You assist", "elsewhere/agents.yaml")
    done = sgr("replay", "--from", str(exported), "r", cwd="elsewhere")
    assert done.returncode == 1 and not Path("elsewhere/.sgr").exists()
    assert done.stdout.startswith("r (boss) differs at step 1 of support (r~1.1)\n  agents.yaml:10: prompt: ")


def test_the_pytest_helper(shop, exported):
    assert_replays(exported, shop.config())
    line = shop.edit("You help", "You assist")
    with pytest.raises(AssertionError, match=f"(?s)2 of 2 runs .* differ.*{line}: prompt"):
        assert_replays(exported, shop.config())
    assert_replays(exported, shop.config(), ignore=["prompt"])
    with pytest.raises(UsageError, match="it can ignore: prompt, schema, setting"):
        assert_replays(exported, shop.config(), ignore=["denied"])


async def test_nothing_to_replay_is_not_a_success(shop):
    async with shop.runtime() as runtime:
        with pytest.raises(UsageError, match="no run of 'boss' to replay"):
            await stored(runtime, name="boss")


def test_an_export_survives_git_on_windows_but_not_a_lost_line(exported):
    clean, lines = read_recordings(exported), exported.read_text("utf-8").split("\n")
    exported.write_bytes("\r\n".join(lines).encode("utf-8-sig"))
    assert read_recordings(exported) == clean
    for broken, message in [
        (lines[:2] + lines[3:], ":3: a line of run r is missing"),
        ([*lines[:2], "<<<<<<< HEAD"], ":3: this is not a line of an export"),
        (['{"format": "sgr-runs", "version": 2}'], "version 1 only"),
        (lines[:1], "holds no run"),
    ]:
        exported.write_text("\n".join(broken), "utf-8")
        with pytest.raises(UsageError, match=message):
            read_recordings(exported)


def test_an_export_overwrites_no_other_file(exported):
    with pytest.raises(UsageError, match="is not an export"):
        write_recordings(Path("agents.yaml"), read_recordings(exported))
    assert "support" in Path("agents.yaml").read_text()
