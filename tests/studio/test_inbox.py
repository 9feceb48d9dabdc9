"""Nothing that waits is hidden, and whoever decides is told what happened."""

import asyncio
from pathlib import Path

from sgr_core.testing import call, say, together
from tests.server.serving import key
from tests.studio.reading import links, page, rows, words
from tests.support import eventually

REFUND = call("refund", order="A1")


async def decide(http, item, verdict, run_id="r", **options):
    return await http.post(
        f"/studio/runs/{run_id}/decide", data={"pending": item.id, "verdict": verdict}, **options
    )


async def test_of_two_decisions_at_once_the_loser_is_told(runtime, model, http, desk):
    model.script += [REFUND, say("Done")]
    (item,) = (await runtime.run("desk", "Go", run_id="r")).pending
    yes, no = await asyncio.gather(decide(http, item, "yes"), decide(http, item, "no"))
    await runtime.resume("r")
    assert (yes.status_code, no.status_code) == ((200, 409) if desk.refunds else (409, 200))
    assert "was already approved by" in no.text if desk.refunds else "was already denied by" in yes.text


async def test_a_held_decision_stands(runtime, config, model, http, desk):
    slow = {"name": "slow", "base_class": desk.tools[4], "policy": {"approval": "required"}}
    config.agents["desk"].tools, config.agents["desk"].base_class = [slow, desk.tools[2]], "ToolCallingAgent"
    model.script += [together(call("slow"), REFUND), say("Done")]
    first, second = (await runtime.run("desk", "Go", run_id="r")).pending
    await decide(http, first, "yes")
    assert "Approve refund ?" in words(await page(http, "/inbox"))
    assert "Denied by" in (await decide(http, second, "no")).text
    assert (await decide(http, second, "yes")).status_code == 409
    desk.gate.set()
    await eventually(lambda: not model.script)
    assert desk.refunds == []


async def test_an_emptied_older_page_leads_to_the_newest(runtime, model, http):
    model.script += [lambda _: REFUND]
    for number in range(21):
        await runtime.run("desk", "Go", run_id=f"r{number}")
    (older,) = links(await page(http, "/inbox"), "Older")
    assert (await http.post("/studio/runs/r0/cancel", data={"back": older})).text.count(
        'class="pending"'
    ) == 20
    assert rows(await page(http, "/runs/r0"))[1].startswith("Not decided")


async def test_a_sub_agent_is_named_and_its_runs_are_found(runtime, model, http):
    model.script += [call("agent_clerk", task="File it"), REFUND]
    await runtime.run("desk", "Go", run_id="r")
    assert links(await page(http, "/inbox"), "from clerk") == ["/studio/runs/r~1.1"]
    child = await page(http, "/runs/r~1.1")
    assert "Approve refund ?" in words(child)
    assert links((await http.get(links(child, "clerk")[0])).text, "File it") == ["/studio/runs/r~1.1"]


async def test_an_edit_shows_its_diff_and_who_approved_it(runtime, config, model, http, keys):
    Path("repo").mkdir()
    Path("repo/a.txt").write_text("one\n<two>\n")
    config.tools["repo"] = {
        "base_class": "FileTools",
        "root": "repo",
        "write": True,
        "policy": {"approval": "required"},
    }
    config.agents["desk"].tools = ["repo"]
    model.script += [call("repo_write", path="a.txt", content="one\n--three\n"), say("Done")]
    (item,) = (await runtime.run("desk", "Go", run_id="r")).pending
    await http.post("/studio/sign-in", data={"key": "admin-key"})
    waiting = await page(http, "/inbox")
    await decide(http, item, "yes", headers=key("admin"))
    decided = await page(http, "/runs/r")
    for shown in (waiting, decided):
        assert '"removed">-&lt;two&gt;' in shown and '"added">+--three' in shown and '"">--- a/a.txt' in shown
    assert rows(decided)[1].startswith("Approved by key 1 (admin)")


async def test_a_command_is_shown_whole(runtime, config, model, http):
    config.tools["shell"] = {"base_class": "ShellTool", "root": ".", "sandbox": "none"}
    config.agents["desk"].tools = ["shell"]
    model.script += [call("shell", command="echo 'a'\r\nls \u202e<b>")]
    await runtime.run("desk", "Go", run_id="r")
    command = '"command">echo &#39;a&#39;\\r\nls \\u202e&lt;b&gt;</pre>'
    assert command in await page(http, "/inbox")
    await runtime.cancel("r")
    assert command in await page(http, "/runs/r")
