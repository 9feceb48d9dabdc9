"""What the pages show."""

import asyncio
import base64
import re
import time
from pathlib import Path

import httpx2
import pytest
from fastapi import FastAPI

from sgr_core import AgentDefinition, Image, Runtime
from sgr_core.server import create_app
from sgr_core.server.studio import render
from sgr_core.testing import Reply, call, error, say
from tests.server.serving import Process
from tests.studio.reading import PNG, links, page, rows, words
from tests.support import PATIENCE, eventually, wait_until

LOOKUP = call("lookup", order="A1")
FLOW = [
    {"id": "find", "tool": "lookup", "args": {"order": "{{ input }}"}},
    {"id": "both", "parallel": [{"id": "file", "agent": "clerk", "prompt": "File it"}]},
    {"id": "ok", "approval": "Go on?"},
    {"id": "each", "foreach": ["B1", "B2"], "tool": "lookup", "args": {"order": "{{ item }}"}},
]


def titles(markup):
    return re.findall(r'<td class="task"><a [^>]*>(.*?)</a>', markup)


def bars(markup):
    return [(float(x), float(width)) for x, width in re.findall(r'<rect x="(.*?)%" width="(.*?)%"', markup)]


@pytest.fixture
def flow(config, desk):
    config.tools["lookup"] = desk.tools[0]
    config.workflows["flow"] = {"steps": FLOW}


async def test_empty_pages_say_what_to_do(http):
    assert "No runs yet" in (await http.get("/")).text
    assert "No runs yet" in await page(http, "/")
    assert "Show all runs" in await page(http, q="nothing")
    assert "approval: required" in await page(http, "/inbox")
    assert "Write a message below" in await page(http, "/playground")


@pytest.mark.parametrize(
    ("path", "status", "message"),
    [
        ("/nowhere", 404, "Studio has no such page"),
        ("/static/nothing.js", 404, "Not Found"),
        ("/runs/nope", 404, "No run 'nope'"),
        ("/runs/nope%00", 404, "No run"),
        ("/agents/deks", 404, "did you mean 'desk'?"),
        ("/playground?agent=deks", 404, "did you mean 'desk'?"),
        ("/playground?thread=nope", 404, "No thread 'nope'"),
        ("/compare", 400, "Tick two runs"),
        ("?status=odd", 422, "status"),
        ("?before=99999999999999999999", 422, "before"),
    ],
)
async def test_an_error_is_a_page(http, path, status, message):
    shown = words(await page(http, path, status))
    assert message in shown and "Back to the runs" in shown


async def test_the_list_is_paged_and_keeps_its_filters(runtime, config, model, http):
    config.llm.prices = {"scripted": {"input": 10, "output": 100}}
    model.script += [error(400), lambda _: say("Done")]
    await runtime.run("desk", "Broken 100%")
    await runtime.run("clerk", "Task of the clerk")
    for number in range(52):
        await runtime.run("desk", f"Task {number}")
    first = await page(http, agent="desk", q="task")
    assert titles(first) == [f"Task {number}" for number in range(51, 1, -1)]
    assert re.search(r"Completed Task 51 desk [\d.]+ m?s 120 0.0030", words(first))
    second = (await http.get(links(first, "Older")[0])).text
    assert titles(second) == ["Task 1", "Task 0"] and not links(second, "Older")
    assert titles(await page(http, status="failed")) == titles(await page(http, q="%")) == ["Broken 100%"]


async def test_the_timeline_has_every_turn_of_events(runtime, config, model, http):
    config.agents["desk"].llm.max_retries, config.agents["desk"].llm.fallbacks = 1, ["spare"]
    model.script += [call("lookup", order="missing"), error(503, "busy"), error(503, "busy")]
    model.script += [
        call("agent_clerk", task="Refund"),
        call("refund", order="A1"),
        say("No luck"),
        error(400),
    ]
    model.script += [error(400), say("Sorry")]
    waiting = await runtime.run("desk", "Go", run_id="r")
    key = waiting.pending[0].id
    await runtime.resume("r", approvals={key: False}, answers={key: "too late"}, decided_by="Ann")
    await runtime.resume("r")
    expected = [
        "Step 1 Use lookup.",
        'lookup error order="missing" → there is no such order',
        "Retry in 0.0 s: HTTP 503: busy",
        "Fallback to spare",
        "Step 2",
        'agent_clerk task="Refund" → No luck',
        "Step 1 Use refund.",
        'Denied by Ann refund(order="A1") → too late',
        "refund refused",
        "Step 2",
        "Fallback to scripted",
        "Failed",
        "Resumed after the failure",
        "Step 3",
    ]
    shown = rows(await page(http, "/runs/r"))
    assert [row[: len(start)] for row, start in zip(shown, expected, strict=True)] == expected
    child = await page(http, "/runs/r~2.1")
    assert rows(child) == shown[6:10] and links(child, "Parent run") == ["/studio/runs/r"]
    assert "Fork" not in words(child)


async def test_reasoning_in_a_call_of_its_own_reads_as_a_step(runtime, config, model, http):
    config.agents["desk"].base_class = "SGRToolCallingAgent"
    model.script += [say("Done")]
    await runtime.run("desk", "Go", run_id="r")
    assert rows(await page(http, "/runs/r")) == ["Step 1 Thinking.", "Step 1 Chose final_answer → Done"]


async def test_the_bars_follow_each_other_and_leave_a_wait_out(runtime, model, http, monkeypatch):
    model.script += [say("Hello")]
    await runtime.run("desk", "The first run also loads the client")
    model.script += [
        Reply(call("refund", order="A1").calls, delay=0.05),
        Reply(say("Done").calls, delay=0.05),
    ]
    waiting = await runtime.run("desk", "Go", run_id="r")
    now = time.time
    monkeypatch.setattr("time.time", lambda: now() + 5 * 3600)
    await runtime.resume("r", approvals={waiting.pending[0].id: True})
    shown = await page(http, "/runs/r")
    first, wait, refund, last = bars(shown)
    assert first[0] < wait[0] <= refund[0] <= last[0] + 0.1 and wait[1] < 1
    assert first[1] > 0.8 < last[1] and sum(last) <= 100.01
    assert re.search(r"Duration 5h 00m [\d.]+ m?s at work", words(shown))


async def test_a_long_run_is_shown_in_windows(runtime, config, model, http):
    config.agents["desk"].execution.max_iterations = 200
    model.script += [*(call("lookup", order=f"A{n}") for n in range(110)), say("Done")]
    await runtime.run("desk", "Go", run_id="r")
    latest = await page(http, "/runs/r")
    assert "Rows 22–221 of 221" in latest and rows(latest)[-1].startswith("Step 111")
    earlier = (await http.get(links(latest, "Earlier")[0])).text
    assert rows(earlier)[0].startswith("Step 1 ") and rows(earlier)[21:] == rows(latest)[:179]


async def test_a_long_result_is_cut_and_can_be_read_whole(runtime, model, http):
    model.script += [call("lookup", order="x" * 3000), say("Done")]
    await runtime.run("desk", "Go", run_id="r")
    shown = await page(http, "/runs/r")
    assert "has shipped" not in shown
    assert "x" * 3000 + " has shipped" in (await http.get(links(shown, "Show all 3,012 characters")[0])).text


async def test_the_answer_is_markdown_with_its_sources(runtime, model, http):
    answer = "# Tents\n**Yes** [1] [2], see [the list](https://shop.example/a)\n\n|n|\n|-:|\n|1|"
    model.script += [call("read", url="https://shop.example/tents", title="All tents"), say(answer)]
    await runtime.run("desk", "Go", run_id="r")
    shown = await page(http, "/runs/r")
    assert (
        '<strong>Yes</strong> <span class="cite">[1]</span> [2]' in shown and '<td class="right">1' in shown
    )
    assert "see the list (https://shop.example/a)" in words(shown) and "[1] All tents" in words(shown)
    assert re.findall('href="(https?:[^"]*)"', shown) == ["https://shop.example/tents"]


async def test_a_workflows_timeline_has_its_steps(runtime, model, http, flow):
    model.script += [say("Filed")]
    waiting = await runtime.run_workflow("flow", "A1", run_id="w")
    assert "Go on?" in await page(http, "/inbox")
    await runtime.resume("w", approvals={waiting.pending[0].id: True}, decided_by="Ann")
    shown = await page(http, "/runs/w")
    assert rows(shown) == [
        'find lookup order="A1" → A1 has shipped',
        'file agent_clerk task="File it" → Filed',
        "Step 1 Use final_answer. → Filed",
        "Approved by Ann Go on?",
        'each.0 lookup order="B1" → B1 has shipped',
        'each.1 lookup order="B2" → B2 has shipped',
    ]
    assert [address[-1] for address in links(shown, "Fork from here")] == ["0", "1", "3", "4"]
    forked = await http.post("/studio/runs/w/fork", data={"keep": "3"})
    assert (await runtime.resume(forked.url.path.rpartition("/")[2])).status == "waiting"  # it asks again
    assert (await http.get(forked.url)).text.count(
        "copied from the original"
    ) == 3  # two steps, and a child's


async def test_a_python_workflow_and_a_step_that_was_tried_again(runtime, config, model, http):
    async def function(flow, given):
        return {"filed": await flow.agent("file", "clerk", given)}

    config.workflows["code"] = function
    model.script += [error(400), say("Yes")]
    assert (await runtime.run_workflow("code", "Go", run_id="w")).status == "failed"
    await runtime.resume("w")
    shown = await page(http, "/runs/w")
    order = [
        "file",
        "Failed",
        "Resumed",
        "file",
        "Failed",
        "Resumed",
        "Step",
    ]  # the last three are the child's
    assert [row.split()[0] for row in rows(shown)] == order and '{"filed": "Yes"}' in words(shown)
    assert "is a Python function" in await page(http, "/workflows/code")


async def test_a_workflow_is_drawn(http, flow):
    drawn = words((await page(http, "/workflows/flow")).partition('class="drawing"')[2])
    assert re.search(
        r"find lookup .* both in parallel file clerk File it .* Go on\? .* each for each of", drawn
    )


async def test_agents_that_call_each_other_are_drawn_once(config, http):
    config.agents["clerk"].agents = ["desk"]
    shown = words(await page(http, "/agents/desk"))
    assert "desk clerk Does the filing. desk Also drawn above" in shown
    assert "refund needs approval Refund an order." in shown and '"required": [ "order" ]' in shown


async def test_two_runs_side_by_side(runtime, model, http):
    same = [call("lookup", order=f"A{n}") for n in range(6)]
    model.script += [*same, say("One"), *same, call("mail", to="Ann")]
    await runtime.run("desk", "Go", run_id="a")
    await runtime.run("desk", "Go", run_id="b", temperature=0.9)
    (address,) = re.findall(r'class="choice" href="(.*?)"', await page(http, "/compare", run="a"))
    shown = (await http.get(address.replace("&amp;", "&"))).text
    assert "Settings that differ llm.temperature 0.4 llm.temperature 0.9 Steps" in words(shown)
    assert "6 more rows are alike" in shown
    differing = rows(shown[shown.index("pair differs") :])
    assert [row.split()[0] for row in differing] == ["Step", "Step", "mail", "In"]


async def test_a_run_without_a_process_can_be_resumed(config, model, http, desk, runtime):
    config.agents["desk"].tools = [
        {"name": "slow", "base_class": desk.tools[4], "policy": {"idempotent": True}}
    ]
    model.script += [call("slow"), say("Done")]
    async with Runtime(config) as other:
        async for event in other.stream("desk", "Go", run_id="r"):
            if event.type == "tool_started":
                break
        assert "No process is executing" not in await page(http, "/runs/r")
    assert "No process is executing" in await page(http, "/runs/r")
    desk.gate.set()
    await http.post("/studio/runs/r/resume")
    await eventually(lambda: not model.script)
    assert (await runtime.resume("r")).answer == "Done"
    shown = rows(await page(http, "/runs/r"))
    assert shown[1].startswith("slow try 2") and shown[2] == "Resumed after its process stopped"


async def test_a_thread_keeps_owners_apart_and_pages(runtime, model, http):
    model.script += [lambda _: say("Done")]
    await runtime.run("desk", "Of acme", thread_id="t", resource_id="acme")
    for number in range(21):
        await runtime.run("desk", f"Turn {number}.", thread_id="t")

    def turns(markup):
        return re.findall(r'class="asked text">(.*?)<', markup)

    latest = await page(http, "/playground", thread="t")
    assert turns(latest) == [f"Turn {number}." for number in range(1, 21)]
    assert turns((await http.get(links(latest, "Earlier messages")[0])).text) == ["Turn 0."]
    assert turns(await page(http, "/playground", thread="t", owner="acme")) == ["Of acme"]


async def test_links_hold_under_a_prefix_and_for_odd_names(runtime, config, model, desk):
    config.agents["a/b ?#é"] = AgentDefinition("a/b ?#é")
    model.script += [say("Done")]
    await runtime.run("a/b ?#é", "Go", run_id="50% #1?é", thread_id="x&y/z")
    host = FastAPI()
    host.mount("/ai", create_app(runtime))
    async with httpx2.AsyncClient(transport=httpx2.ASGITransport(host), base_url="http://localhost") as http:
        due, seen = ["/ai/studio"], set()
        while due:
            seen.add(address := due.pop())
            response = await http.get(address)
            assert address.startswith("/ai/studio") and response.status_code == 200, address
            found = re.findall(r'(?:href|src)="([^#"][^"]*)"', response.text)
            due = list({*due, *(each.replace("&amp;", "&") for each in found)} - seen)
    assert any("/requests/" in address for address in seen) and len(seen) > 20


async def test_settings_have_their_origins_and_a_bad_edit_is_shown(project, monkeypatch):
    monkeypatch.setenv("SGR__LLM__TEMPERATURE", "0.7")
    agents = "agents:\n  a:\n    llm:\n      temperature: 0.1\n      api_key: very-secret-key\n"
    project(agents_yaml=agents)

    def shown():
        return words(httpx2.get(f"{server.url}/studio/agents", timeout=PATIENCE, verify=False).text)

    with Process("serve") as server:
        assert "llm.temperature 0.1 overrode 0.7 from SGR__LLM__TEMPERATURE" in (before := shown())
        assert "the default agents.yaml:4" in before and "llm.api_key ***" in before
        assert "very-secret-key" not in before and "was not loaded" not in before
        Path("agents.yaml").write_text(agents.replace("temperature", "temprature"))
        await asyncio.to_thread(wait_until, lambda: "was not loaded" in server.log)
        assert re.search("was not loaded.* agents.yaml:4: .*temprature", shown())


@pytest.mark.parametrize(
    ("seconds", "text"),
    [(-1, "0 ms"), (0.9996, "1.0 s"), (59.96, "1m 00s"), (3599.9, "1h 00m"), (3 * 86400, "3 days")],
)
def test_a_duration_never_rounds_past_its_unit(seconds, text):
    assert render.duration(seconds) == text


async def test_a_thread_offers_to_resume_and_warns_of_a_call_that_was_cut_off(runtime, config, model, http):
    model.script += [call("slow")]
    async with Runtime(config) as other:
        async for event in other.stream("desk", "Go", run_id="r", thread_id="t"):
            if event.type == "tool_started":
                break
    shown = words(await page(http, "/playground", thread="t"))
    assert "No process is executing this run." in shown and "Working" not in shown and "step. Resume" in shown
    await runtime.cancel("r")
    assert "slow had already started, and may still take effect" in await page(
        http, "/playground", thread="t"
    )


@pytest.mark.parametrize(
    ("text", "input_format", "given"),
    [
        ("21", "auto", "21"),
        ("21", "json", 21),
        ("{name} hi", "auto", "{name} hi"),
        ('{"x": null}', "auto", {"x": None}),
    ],
)
async def test_a_workflows_input_is_text_or_json(runtime, config, http, text, input_format, given):
    async def echo(flow, given):
        return [given]

    config.workflows["echo"] = echo
    form = {"kind": "workflow", "name": "echo", "text": text, "format": input_format, "once": "w"}
    await http.post("/studio/playground", data=form)
    assert (await runtime.resume("w")).output == [given]
    assert (await runtime.list_runs())[0].title == text


async def test_a_thread_is_found_without_its_owner_or_its_agent(runtime, config, model, http):
    model.script += [say("Done")]
    await runtime.run("desk", "Of acme", thread_id="t", resource_id="acme")
    del config.agents["desk"]
    shown = await page(http, "/playground", agent="desk", thread="t")
    assert "Of acme" in shown and "The config no longer has desk" in shown
    assert (await http.get(links(shown, "New thread")[0])).status_code == 200


async def test_handoffs_facts_and_a_tools_file(runtime, config, model, http, keys):
    def draw() -> Image:
        """Draw a dot."""
        return Image(f"data:image/png;base64,{base64.b64encode(PNG).decode()}")

    config.agents["desk"] = AgentDefinition("desk", handoffs=["clerk"], memory={"facts": True})
    config.agents["clerk"].tools = [draw]
    model.script += [call("remember", fact="Likes <tea>"), call("handoff_clerk"), call("draw"), say("Done")]
    await runtime.run("desk", "Go", run_id="r", resource_id="acme")
    await http.post("/studio/sign-in", data={"key": "zeta-key"})
    assert "tea" not in await page(http, "/facts")
    await page(http, "/facts", 403, owner="acme")
    await page(http, "/runs/r/files/0", 404)
    await http.post("/studio/sign-in", data={"key": "admin-key"})
    shown = await page(http, "/runs/r")
    assert "Handoff from desk to clerk" in rows(shown) and "Handed to clerk" in words(shown)
    assert (await http.get(re.search(r'<img src="([^"]*/files/.*?)"', shown)[1])).content == PNG
    assert "Likes &lt;tea&gt;" in await page(http, "/facts")
    (fact,) = await runtime.facts("acme")
    assert (
        "Nothing is remembered"
        in (await http.post("/studio/facts/delete", data={"owner": "acme", "fact": fact.id})).text
    )


async def test_a_file_full_of_brackets_is_not_taken_for_json(runtime, config, model, http):
    config.server.max_body_values = 100
    model.script += [say("Done")]
    files = {"files": ("a.png", PNG + b"\0,[{" * 1000)}
    sent = await http.post(
        "/studio/playground", data={"name": "desk", "text": "Look", "once": "r"}, files=files
    )
    assert sent.status_code == 200 and (await runtime.resume("r")).answer == "Done"


def test_schedules_a_function_and_a_file_that_comes_later(project):
    agents = "agents:\n  a:\n    llm: {model: {function: hooks.pick}}\n"
    agents += (
        "schedules:\n  digest: {cron: '0 8 1 1 *', timezone: Europe/Berlin, agent: a, prompt: Sum up.}\n"
    )
    project(agents_yaml=agents, hooks_py="def pick(context):\n    return 'small'\n")

    def shown(path):
        return words(httpx2.get(f"{server.url}/studio{path}", timeout=PATIENCE, verify=False).text)

    with Process("serve") as server:
        assert "hooks.pick overrode scripted from config.yaml" in shown("/agents")
        assert re.search(
            r"digest .* 0 8 1 1 \* Europe/Berlin Next run in .*-01-01 07:00:00 UTC", shown("/schedules")
        )
        Path("agents.yaml").write_text(
            agents.replace("  a:\n", "  a:\n    prompts: {system_prompt_file: late.txt}\n")
        )
        wait_until(lambda: "was not loaded" in shown("/frame"))
        Path("late.txt").write_text("Be brief.")
        wait_until(lambda: "was not loaded" not in shown("/frame"))
        assert server.log.count("was not loaded") == 1


async def test_a_workflows_thread_goes_on(runtime, config, http):
    async def echo(flow, given):
        return given

    config.workflows["echo"] = echo
    await runtime.run_workflow("echo", "One", thread_id="t")
    shown = (await http.get(links(await page(http, "/playground"), '<span class="status.*?')[0])).text
    form = dict(re.findall(r'type="hidden" name="(\w+)" value="(.*?)"', shown))
    sent = await http.post("/studio/playground", data=form | {"text": "Two"})
    assert re.findall(r'class="asked text">(.*?)<', sent.text) == ["One", "Two"]
