"""`sgr runs copy`."""

import asyncio
import json
from pathlib import Path

from sgr_core.journal.copy import copy_runs
from sgr_core.testing import call, say
from tests.journal.records import completed, finished, ids, started, store
from tests.support import sgr


async def test_runs_arrive_whole_in_order_and_only_once(opened, journal):
    old = opened("sqlite:///old.db")
    await asyncio.gather(*(store(old, f"r{number}", "nul \0 😀", thread_id="t") for number in range(120)))
    parent = await old.create([started("unfinished"), finished("unfinished", 2)])
    await old.create([started("unfinished~1")], parent)
    old.close()
    await opened("sqlite:///old.db").create([started("driven")])
    await store(journal, "r7", "another question")

    first = await copy_runs(old, journal)
    assert (len(first.copied), first.present, first.driven, first.conflicts) == (120, [], ["driven"], ["r7"])
    assert (
        ids(await journal.runs(120))
        == first.copied[::-1]
        == [i for i in ids(await old.runs(200)) if i in first.copied]
    )
    for run_id in ("r0", "unfinished", "unfinished~1"):
        assert await journal.read(run_id) == await old.read(run_id)
    assert await journal.exchanges("t", None, 3) == await old.exchanges("t", None, 3)
    assert (await journal.read("r7"))[0].messages[0]["content"] == "another question"

    await journal.append(await journal.claim("unfinished"), [completed("unfinished", 3)])
    second = await copy_runs(old, journal)
    assert (second.copied, second.present) == ([], first.copied)


def test_a_waiting_run_is_approved_after_its_move_to_postgres(postgres, project, model):
    project(agents_yaml="agents: {a: {tools: [{calculator: {policy: {approval: required}}}]}}")
    model.script += [call("calculator", expression="6 * 7"), say("42")]
    assert sgr("run", "a", "hi", "--run-id", "r").returncode == 3
    assert "point storage.url at the new one" in sgr("runs", "copy").stderr
    with Path("config.yaml").open("a") as config:
        config.write(f"storage: {{url: '{postgres.new_database()}'}}\n")
    assert "there is no journal at" in sgr("runs", "copy", "typo.db").stderr and not Path("typo.db").exists()
    assert json.loads(sgr("runs", "copy", "--json").stdout)["copied"] == ["r"]
    assert sgr("runs", "approve", "r").stdout == "42\n"
