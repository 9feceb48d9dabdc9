"""Studio in Chromium. These tests are one module, as they share one browser, and its API takes the event loop."""

import asyncio
import concurrent.futures
import json
import re
import shutil
import threading

import httpx2
import pytest
from playwright.sync_api import expect, sync_playwright

from sgr_core import AgentDefinition, Runtime
from sgr_core.server import create_app
from sgr_core.testing import Reply, call, error, say, together
from tests.cluster.services import Postgres
from tests.server.serving import key, serving
from tests.studio.reading import PNG
from tests.support import PATIENCE, last_message, wait_until

ONLY_SQLITE = pytest.mark.parametrize("site", ["sqlite"], indirect=True)  # the journal plays no part
LOOKUP, REFUND = call("lookup", order="A1"), call("refund", order="A1")
HOSTILE = """"'></textarea></pre><script>window.hit = 1</script><img src=/leak onerror="window.hit = 1"> {{ 7 * 7 }}"""


class Site:
    """A server on a thread of its own."""

    def __init__(self, config):
        self._stop, started = threading.Event(), concurrent.futures.Future()

        async def serve():
            async with Runtime(config) as runtime, serving(create_app(runtime)) as url:
                started.set_result(url)
                await asyncio.to_thread(self._stop.wait)

        self._thread = threading.Thread(target=lambda: asyncio.run(serve()))
        self._thread.start()
        self.url = started.result(PATIENCE)

    def run(self, prompt, agent="desk", **options):
        address, body = f"{self.url}/agents/{agent}/run", {"prompt": prompt, **options}
        return httpx2.post(address, json=body, headers=key("admin"), timeout=PATIENCE, verify=False).json()

    def stop(self):
        self._stop.set()
        self._thread.join()


@pytest.fixture(scope="module")
def browser():
    if not (path := shutil.which("chromium")):
        pytest.skip("there is no chromium on PATH; source .ci/browser")
    expect.set_options(timeout=PATIENCE * 1000)
    with sync_playwright() as playwright:
        yield (launched := playwright.chromium.launch(executable_path=path, args=["--disable-gpu"]))
        launched.close()


@pytest.fixture(scope="module")
def postgres():
    with Postgres() as server:
        yield server


@pytest.fixture(params=["sqlite", "postgres"])
def site(config, desk, request):
    if request.param == "postgres":
        config.storage.url = request.getfixturevalue("postgres").new_database()
    yield (site := Site(config))
    site.stop()


@pytest.fixture
def page(browser, site, request):
    """A test fails if a script does, if the page breaks its own policy, or if it asks for anything else."""
    options, faults = getattr(request, "param", {}), []
    with browser.new_context(base_url=site.url, reduced_motion="reduce", **options) as context:
        context.set_default_timeout(PATIENCE * 1000)
        page = context.new_page()
        page.on("pageerror", faults.append)
        page.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
        page.on("request", lambda sent: sent.url.startswith(f"{site.url}/studio") or faults.append(sent.url))
        yield page
    assert faults == []


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def write(page, text):
    """With the keyboard alone, wherever the cursor is."""
    # On a new page, the script that makes Enter send and the browser's autofocus come in either order.
    page.wait_for_load_state()
    expect(page.locator("textarea:focus")).to_be_visible()
    page.keyboard.type(text)
    page.keyboard.press("Enter")


def held(text, rest, gate):
    """A reply that stops in the middle of its answer until the gate opens."""

    def frames():
        start = '{"reasoning": "I know it.", "action": {"tool": "final_answer", "args": {"answer": "'
        for piece, finish in ((start + text, None), (rest + '"}}}', "stop")):
            choice = {"index": 0, "delta": {"content": piece}, "finish_reason": finish}
            gate[finish is not None].wait(PATIENCE)
            yield f"data: {json.dumps({'choices': [choice]})}\n\n"
        yield "data: [DONE]\n\n"

    return Reply(frames=frames())


def test_a_chat_shows_steps_and_tokens_as_they_come_and_outlives_a_reload(page, model, desk):
    gates = threading.Event(), threading.Event()
    model.script += [call("slow"), held("It has **shipped** and", " will arrive.", gates), say("Yes, A1.")]
    page.goto("/studio/playground")
    with page.expect_response(re.compile("/changes")):
        write(page, "Where is A1?")
    expect(page.locator(".row.running")).to_contain_text("slow")
    expect(page.get_by_role("button", name="Send")).to_be_disabled()
    page.locator(".row summary").first.click()
    page.get_by_label("Message").fill("Are you")
    desk.gate.set()
    expect(page.locator(".row").nth(1)).to_contain_text("at last")
    expect(page.locator(".row.running")).to_contain_text("Waiting for the model")
    gates[0].set()
    expect(page.locator("#draft strong")).to_have_text("shipped")
    expect(page.get_by_text("View request").first).to_be_visible()  # the row that was opened still is
    page.reload()
    expect(page.locator("#draft")).to_have_text("It has shipped and")
    expect(page.get_by_label("Message")).to_have_value("Are you")
    gates[1].set()
    expect(page.locator(".answer")).to_have_text("It has shipped and will arrive.")
    page.keyboard.press("End")
    page.keyboard.press("Shift+Enter")
    write(page, "sure?")
    expect(page.locator(".answer").last).to_have_text("Yes, A1.")
    expect(page.get_by_label("Message")).to_have_value("")
    assert "will arrive." in str(model.requests[-1]) and last_message(model) == "Are you\nsure?"


def test_a_question_is_answered_in_place(page, model):
    model.script += [call("clarification", questions=["Which order?"]), say("It has shipped.")]
    page.goto("/studio/playground")
    write(page, "Where is it?")
    expect(page.get_by_label("Your answer")).to_be_focused()
    write(page, "A1")
    expect(page.locator(".turn > :is(.asked, .prose)")).to_have_text(
        ["Where is it?", "Which order?", "A1", "It has shipped."]
    )
    expect(page.get_by_label("Message")).to_be_focused()


def test_a_refused_message_is_kept_and_a_workflow_takes_json(page, config, desk):
    config.tools["lookup"] = desk.tools[0]
    config.workflows["find"] = {"steps": [{"id": "a", "tool": "lookup", "args": {"order": "{{ input.id }}"}}]}
    page.goto("/studio/playground")
    page.get_by_role("link", name="find").click()
    page.get_by_label("Read it as").select_option("json")
    page.get_by_label("Input").fill('{"id": "A1"')
    press(page, "Run")
    expect(page.get_by_role("alert")).to_contain_text("The input is not valid JSON")
    page.get_by_label("Input").press("End")
    write(page, "}")
    expect(page.locator(".answer")).to_have_text("A1 has shipped")


def test_the_inbox_approves_denies_and_settles(page, site, model, desk):
    page.goto("/studio/inbox")
    model.script += [REFUND, call("refund", order="B2"), call("mail", to="Ann"), lambda _: say("Done")]
    for prompt in ("First", "Second", "Third"):
        site.run(prompt)
    first, second, third = (page.locator("article", has_text=text) for text in ("First", "Second", "Third"))
    expect(page.locator("nav .count")).to_have_text("3")
    expect(second.locator(".fields")).to_have_text("orderB2")
    second.get_by_label("Reason to deny").fill("It was a gift")
    first.get_by_role("button", name="Approve").click()
    wait_until(lambda: "refunded A1" in last_message(model))
    expect(first).to_have_count(0)
    second.get_by_label("Reason to deny").press("Enter")
    wait_until(lambda: "denied: It was a gift" in last_message(model))
    third.get_by_label("The result that you found").fill("It is in the outbox")
    press(page, "It happened")
    wait_until(lambda: "It is in the outbox" in last_message(model))
    expect(page.get_by_text("Nothing is waiting")).to_be_visible()
    assert (desk.refunds, desk.mails) == (["A1"], ["Ann"])


def test_a_run_is_resumed_steered_and_cancelled(page, site, model, desk):
    model.script += [error(400, "out of credit"), call("mail", to="Ann"), call("slow")]
    page.goto(f"/studio/runs/{site.run('Write to Ann')['run_id']}")
    expect(page.locator("#outcome")).to_contain_text("out of credit")
    press(page, "Resume")
    press(page, "Run it again")
    expect(page.locator(".row.running")).to_contain_text("slow")
    press(page, "Cancel run")
    expect(page.locator(".head .status")).to_have_text("Cancelled")
    expect(page.locator(".row.warning").first).to_contain_text("cut off")
    assert desk.mails == ["Ann", "Ann"]


def test_a_fork_goes_on_from_a_step_and_is_compared(page, site, model):
    model.script += [LOOKUP, call("lookup", order="B2"), say("Both have shipped"), say("Only A1")]
    page.goto(f"/studio/runs/{site.run('Where?')['run_id']}")
    page.locator("summary", has_text="Step 2").press("Enter")
    page.get_by_role("link", name="Fork from here").click()
    page.get_by_label("Model").fill("other")
    press(page, "Start the fork")
    expect(page.locator(".answer")).to_have_text("Only A1")
    assert model.requests[-1] == model.requests[1] | {"model": "other"}
    page.get_by_role("link", name="Compare").click()
    expect(page.locator("#settings pre")).to_have_text(["scripted", "other"])
    expect(page.locator(".differs", has_text="B2")).to_have_count(1)
    expect(page.locator(".answer")).to_have_text(["Both have shipped", "Only A1"])


def test_the_list_is_live_and_filters_as_one_types(page, site, model):
    model.script += [lambda _: say("Done")]
    site.run("Apples")
    page.goto("/studio")
    page.get_by_role("checkbox").check()
    site.run("Pears", "clerk")
    expect(page.locator(".task")).to_have_text(["Pears", "Apples"])
    expect(page.get_by_role("checkbox").last).to_be_checked()
    page.keyboard.type("/pea")
    expect(page.locator(".task")).to_have_text(["Pears"])
    page.get_by_label("Agent").select_option("desk")
    expect(page.get_by_text("No run matches")).to_be_visible()
    assert page.url.endswith("/studio?q=pea&agent=desk")
    site.stop()
    expect(page.get_by_role("status")).to_contain_text("cannot be reached")


def test_signing_in_and_out(page, site, config, keys, model):
    model.script += [REFUND]
    address = f"{site.url}/studio/runs/{site.run('Refund A1')['run_id']}"
    page.goto(address)
    page.get_by_label("API key").fill("wrong-key")
    press(page, "Sign in")
    expect(page.get_by_role("alert")).to_contain_text("not one of this server's")
    assert "wrong-key" not in page.content()
    page.get_by_label("API key").fill(" viewer-key ")
    press(page, "Sign in")
    expect(page.get_by_text("An administrator has to decide this.")).to_be_visible()
    assert page.url == address and page.evaluate("document.cookie") == "" and page.context.cookies()
    press(page, "Sign out")
    page.get_by_label("API key").fill("admin-key")
    press(page, "Sign in")
    expect(page.locator(".task")).to_have_text("Refund A1")
    config.server.api_keys = [{"key": "new-key", "role": "admin"}]
    expect(page.get_by_label("API key")).to_be_visible()


@pytest.mark.parametrize(
    "page", [{"bypass_csp": True, "viewport": {"width": 360, "height": 700}}], indirect=True
)
def test_hostile_text_stays_text_without_the_policys_help_and_fits_a_phone(page, site, model, config):
    text = HOSTILE + "W" * 150
    markdown = (
        f"{text}\n\n[a](/leak) [b](javascript:hit=1) <{site.url}/leak> ![c](/leak)\n\n```{HOSTILE}\nx\n```"
    )
    config.agents["desk"].description = text
    model.script += [
        call("read", url="javascript:hit=1", title=text),
        call("lookup", order=text),
        say(markdown),
    ]
    model.script += [call("clarification", questions=[markdown]), call("refund", order=f"{text}\u202e1A")]
    model.script += [call(text), error(400, text)]
    for run_id in ("done", "asks", "waits", "failed"):
        site.run(text, run_id=run_id, thread_id=HOSTILE, resource_id=HOSTILE, context={text: text})
    paths = ["", "/inbox", "/agents", "/playground", "/compare?run=done", "/compare?run=done&run=failed"]
    paths += [f"/runs/{end}" for end in ("done", "done/requests/6", "done/rows/3", "waits", "failed", "<b>x")]
    for path in [*paths, None]:
        page.goto("/studio/playground" if path is None else f"/studio{path}")
        if path is None:
            page.locator(".recent a").click()
            expect(page.locator(".answer")).to_contain_text("a (/leak) [b](javascript:hit=1)")
            expect(page.locator(".pending").last).to_contain_text("\\u202e1A")
        assert ("<b>x" if path == paths[-1] else "<script>window.hit") in page.locator("main").text_content()
        assert page.locator("main :is(script, img, [onerror], a:not([href^='/studio']))").count() == 0, path
        assert page.evaluate("[window.hit, document.documentElement.scrollWidth]") == [None, 360], path


@pytest.mark.parametrize("page", [{"java_script_enabled": False}], indirect=True)
def test_a_call_is_approved_without_scripts(page, site, model, desk):
    model.script += [REFUND, say("Done")]
    site.run("Refund A1")
    page.goto("/studio/inbox")
    press(page, "Approve")
    expect(page.get_by_text("Nothing is waiting")).to_be_visible()
    assert wait_until(lambda: desk.refunds) == ["A1"]


@ONLY_SQLITE
def test_the_policy_stops_a_script_that_got_in(browser, site):
    with browser.new_page() as page:
        page.goto(f"{site.url}/studio")
        with page.expect_console_message(lambda line: "script-src" in line.text):
            page.evaluate("html => document.body.insertAdjacentHTML('beforeend', html)", HOSTILE)
        assert page.evaluate("window.hit") is None


@pytest.mark.parametrize("page", [{"color_scheme": "dark"}], indirect=True)
@ONLY_SQLITE
def test_the_theme_follows_the_system_until_it_is_switched(page):
    page.goto("/studio")
    expect(page.locator("body")).to_have_css("background-color", "rgb(15, 16, 20)")
    press(page, "Switch between light and dark")
    page.reload()
    expect(page.locator("body")).to_have_css("background-color", "rgb(247, 247, 249)")


def sign_in(page, name):
    page.get_by_label("API key").fill(f"{name}-key")
    press(page, "Sign in")
    expect(page.get_by_role("button", name="Sign out")).to_be_visible()


def count_runs(site):
    return len(httpx2.get(f"{site.url}/runs", headers=key("admin"), verify=False).json()["data"])


@ONLY_SQLITE
def test_nothing_passes_from_one_sign_in_to_the_next(page, keys):
    page.goto("/studio/playground")
    page.get_by_label("API key").fill("wrong-key")
    press(page, "Sign in")
    page.goto(page.url)
    sign_in(page, "acme")
    expect(page.get_by_text("No runs yet")).to_be_visible()
    other = page.context.new_page()
    for tab in (other, page):
        tab.goto("/studio/playground")
        tab.get_by_label("Message").fill("Acme's plan")
        tab.get_by_text("Context").click()
        tab.get_by_label("Context, as JSON").fill('{"plan": "secret"}')
    press(page, "Sign out")
    sign_in(page, "zeta")
    page.goto("/studio/playground")
    other.goto("/studio/playground")
    for tab in (other, page):
        expect(tab.get_by_label("Message")).to_have_value("")
        expect(tab.get_by_label("Context, as JSON")).to_have_value("")


def test_a_lost_reply_starts_no_second_run_and_typing_goes_on(page, site, model):
    model.script += [lambda _: say("Done")]
    page.goto("/studio/playground")
    page.route("**/playground", lambda route: (route.fetch(), route.abort()), times=1)
    write(page, "First")
    expect(page.get_by_role("alert")).to_contain_text("No reply came")
    page.keyboard.press("Enter")
    expect(page.locator(".answer")).to_have_text("Done")
    assert count_runs(site) == 1
    held = []
    page.route("**/playground", lambda route: held.append(route), times=1)
    write(page, "Second")
    page.keyboard.type("And a third")
    held[0].continue_()
    expect(page.locator(".answer")).to_have_count(2)
    expect(page.get_by_label("Message")).to_have_value("And a third")


def test_a_second_click_starts_no_second_fork(page, site, model):
    model.script += [lambda _: say("Done")]
    page.goto(f"/studio/runs/{site.run('Go')['run_id']}/fork")
    page.route("**/fork", lambda route: (route.fetch(), route.abort()), times=1)
    page.get_by_label("Model").fill("other")
    press(page, "Start the fork")
    expect(page.get_by_role("alert")).to_contain_text("No reply came")
    page.get_by_role("button", name="Start the fork").dblclick()
    expect(page.locator(".answer")).to_have_text("Done")
    assert count_runs(site) == 2 and model.requests[-1]["model"] == "other"


def test_a_thread_follows_every_turn(page, site, model):
    model.script += [error(400), say("Second"), say("First"), say("Third")]
    first = site.run("One", thread_id="t")["run_id"]
    site.run("Two", thread_id="t")
    page.goto("/studio/playground?thread=t")
    httpx2.post(f"{site.url}/runs/{first}/resume", timeout=PATIENCE, verify=False)
    expect(page.locator(".answer")).to_have_text(["First", "Second"])
    site.run("Three", thread_id="t")
    expect(page.locator(".answer")).to_have_text(["First", "Second", "Third"])
    expect(page.locator(".recent a")).to_have_text("Onedesk")


@ONLY_SQLITE
def test_the_keyboard_reaches_an_approval_and_is_told_why_enter_waits(page, model, desk):
    model.script += [REFUND, say("Done")]
    page.goto("/studio/playground")
    write(page, "Refund A1")
    expect(page.locator(".pending")).to_be_focused()
    page.keyboard.press("Tab")
    expect(page.get_by_role("button", name="Approve")).to_be_focused()
    page.get_by_label("Message").fill("Hello?")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("The run waits for a person")


def test_a_call_is_decided_while_the_one_beside_it_runs(page, site, model, desk, config):
    slow = {"name": "slow", "base_class": desk.tools[4], "policy": {"approval": "required"}}
    config.agents["desk"].tools, config.agents["desk"].base_class = [slow, desk.tools[2]], "ToolCallingAgent"
    model.script += [together(call("slow"), REFUND), say("Done")]
    site.run("Both")
    page.goto("/studio/inbox")
    expect(page.locator("nav .count")).to_have_text("2")
    page.get_by_role("button", name="Approve").first.click()
    expect(page.locator("nav .count")).to_have_text("1")
    press(page, "Deny")
    expect(page.locator(".held")).to_contain_text("Denied by")
    desk.gate.set()
    expect(page.get_by_text("Nothing is waiting")).to_be_visible()
    wait_until(lambda: not model.script)
    assert "the call was denied" in last_message(model) and desk.refunds == []


@ONLY_SQLITE
def test_a_tick_outlives_a_search(page, site, model):
    model.script += [lambda _: say("Done")]
    site.run("Apples")
    site.run("Pears")
    page.goto("/studio?q=apples")
    page.get_by_role("checkbox").check()
    page.get_by_role("searchbox").fill("pears")
    expect(page.locator(".task")).to_have_text("Pears")
    page.get_by_role("checkbox").check()
    page.get_by_role("button", name="Compare").click()
    expect(page.locator(".pair .input")).to_have_text(["Apples", "Pears"])


def test_files_are_attached_and_viewed(page, model):
    model.script += [say("A dot"), say("Again")]
    page.goto("/studio/playground")
    picture = {"name": "dot.png", "mimeType": "image/png", "buffer": PNG}
    note = {"name": "näme.csv", "mimeType": "application/vnd.ms-excel", "buffer": b"\xef\xbb\xbfa,b\r\n<b>,2"}
    page.get_by_label("Attach files").set_input_files([picture, note])
    write(page, "What is this?")
    expect(page.locator(".asked")).to_have_text("What is this?")
    expect(page.locator(".files img")).to_have_js_property("naturalWidth", 1)
    expect(page.locator(".answer")).to_have_text("A dot")
    assert "data:image/png" in str(model.requests[0]) and "<b>,2" in str(model.requests[0])
    with page.expect_popup() as opened:
        page.get_by_role("link", name="näme.csv").click()
    expect(opened.value.locator("body")).to_contain_text("<b>,2")
    page.get_by_label("Attach files").set_input_files({"name": "a.zip", "mimeType": "", "buffer": b"PK\0"})
    page.get_by_label("Message").fill("And this?")
    press(page, "Send")
    expect(page.get_by_role("alert")).to_contain_text("Cannot attach a.zip")
    expect(page.get_by_label("Message")).to_have_value("And this?")


def test_a_finished_runs_page_keeps_the_inbox_count_current(page, site, model):
    model.script += [say("Done"), REFUND]
    page.goto(f"/studio/runs/{site.run('Go')['run_id']}")
    site.run("Refund A1")
    expect(page.locator("nav .count")).to_have_text("1")
    expect(page.locator(".answer")).to_have_text("Done")


def test_the_overview_is_live_and_a_fact_is_forgotten(page, site, model, config, keys):
    config.llm.prices = {"scripted": {"input": 10, "output": 100}}
    config.agents["desk"].memory = {"facts": True}
    model.script += [call("remember", fact="Likes tea"), say("Noted"), say("Done"), error(400)]
    site.run("I like tea", resource_id="acme")
    site.run("Of another owner", resource_id="zeta")
    page.goto("/studio")
    sign_in(page, "acme")
    page.get_by_role("link", name="Overview").click()
    expect(page.locator(".stats dd")).to_contain_text(["1", "–", "240", "0.0060"])
    site.run("Fails", "clerk", resource_id="acme")
    expect(page.locator(".stats dd")).to_contain_text(["2", "1 50%", "240", "0.0060"])
    page.get_by_label("Agent").select_option("clerk")
    expect(page.locator("#by-agent tbody th")).to_have_text(["clerk"])
    expect(page.locator(".chart rect")).to_have_count(2)  # one run and one failure
    page.get_by_role("link", name="Facts").click()
    press(page, "Forget: Likes tea")
    expect(page.get_by_text("Nothing is remembered")).to_be_visible()


@pytest.mark.parametrize("site", ["postgres"], indirect=True)
def test_a_clients_list_notices_a_database_that_is_down(page, keys, postgres):
    page.goto("/studio")
    sign_in(page, "acme")
    page.wait_for_load_state()
    postgres.stop()
    try:
        expect(page.get_by_role("status")).to_contain_text("keeps trying")
    finally:
        postgres.start()
    expect(page.get_by_role("status")).to_be_hidden()


@pytest.mark.parametrize("site", ["postgres"], indirect=True)
def test_a_database_that_is_down_is_noticed(page, site, model, postgres):
    model.script += [REFUND, say("Done")]
    site.run("Refund A1")
    page.goto("/studio/inbox")
    postgres.stop()
    try:
        press(page, "Approve")
        expect(page.get_by_role("alert")).to_contain_text(re.compile("database|journal"))
        expect(page.get_by_role("status")).to_contain_text("keeps trying")
    finally:
        postgres.start()
    expect(page.get_by_role("status")).to_be_hidden()


@ONLY_SQLITE
@pytest.mark.parametrize("page", [{"viewport": {"width": 360, "height": 700}}], indirect=True)
def test_long_names_fit_a_phone(page, site, model, config, keys, desk):
    name, tool = "agent_" * 12, "refund_" * 8 + "x"
    tools = [desk.tools[2] | {"name": tool}]
    config.agents[name] = AgentDefinition(name, tools=tools)
    model.script += [call(tool, order="A1")]
    site.run("Refund A1", name, run_id="r", resource_id="owner-" * 6)
    page.goto("/studio")
    sign_in(page, "admin")
    for path in (
        "",
        "/inbox",
        "/overview",
        "/facts",
        "/runs/r",
        f"/playground?agent={name}",
        f"/agents/{name}",
    ):
        page.goto(f"/studio{path}")
        assert page.evaluate("document.documentElement.scrollWidth") == 360, path
    for shown in (page.get_by_role("link", name="Agents"), page.locator(".account > span")):
        expect(shown).to_be_in_viewport(ratio=1)
    page.get_by_text("needs approval").scroll_into_view_if_needed()
    expect(page.get_by_text("needs approval")).to_be_in_viewport(ratio=1)
