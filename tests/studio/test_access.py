"""Keys, roles and forms."""

import re
import time

import pytest

from sgr_core.errors import Stop
from sgr_core.testing import call, error, say
from tests.server.serving import KEYS
from tests.studio.reading import page, words

READS = ["", "/rows/0", "/requests/3", "/fork", "/changes"]
WRITES = ["decide", "cancel", "resume", "fork"]


async def sign_in(http, name, **fields):
    return await http.post("/studio/sign-in", data={"key": f"{name}-key", **fields})


@pytest.fixture
async def waiting(runtime, model, desk):
    """The form that approves the refund for which acme's run `r` waits."""
    model.script += [call("refund", order="A1"), say("Done")]
    result = await runtime.run("desk", "Acme's refund", run_id="r", resource_id="acme", thread_id="t")
    return {"pending": result.pending[0].id, "verdict": "yes", "keep": "0", "name": "desk", "text": "Hi"}


async def test_nothing_is_shown_or_changed_without_a_key(http, keys, waiting, runtime):
    for path in [
        "",
        "/inbox",
        "/playground",
        "/agents",
        "/compare?run=r",
        *(f"/runs/r{end}" for end in READS),
    ]:
        shown = await page(http, path, 401)
        assert "Sign in" in shown and "desk" not in shown
    for path in ["playground", *(f"runs/r/{verb}" for verb in WRITES)]:
        assert (await http.post(f"/studio/{path}", data=waiting)).status_code == 401
    assert [info.status for info in await runtime.list_runs()] == ["waiting"]


async def test_the_cookie_is_not_the_key_and_ends_with_it(http, config, keys):
    (cookie,) = (await sign_in(http, "admin")).history[0].headers.get_list("set-cookie")
    assert {"HttpOnly", "SameSite=lax", "Path=/studio"} <= set(
        cookie.split("; ")
    ) and "admin-key" not in cookie
    token = http.cookies["sgr_studio"]
    for headers in ({"Authorization": f"Bearer {token}"}, {"Cookie": f"sgr_studio={token}"}):
        assert (await http.get("/runs", headers=headers)).status_code == 401
    await page(http)
    config.server.api_keys = KEYS[1:]
    await page(http, "", 401)


async def test_a_cookie_expires_and_cannot_be_extended(http, keys, monkeypatch):
    await sign_in(http, "admin")
    until, _, signature = (token := http.cookies["sgr_studio"]).partition(".")
    http.cookies.clear()

    async def status(value):
        return (await http.get("/studio", headers={"Cookie": f"sgr_studio={value}".encode()})).status_code

    assert await status(token) == 200
    assert {await status(value) for value in (f"{int(until) + 1}.{signature}", "admin-key", "é.é", ".")} == {
        401
    }
    now = time.time
    monkeypatch.setattr("time.time", lambda: now() + 8 * 86400)
    assert await status(token) == 401


async def test_the_cookie_is_secure_behind_https(http, keys):
    headers = {"Origin": f"https://{http.base_url.netloc.decode()}"}
    response = await http.post("/studio/sign-in", data={"key": "admin-key"}, headers=headers)
    assert "Secure" in response.history[0].headers["set-cookie"]


@pytest.mark.parametrize("back", ["//localhost/studio/x", "http://localhost/", "/runs", "/studio/\r\nX: y"])
async def test_a_form_cannot_lead_out_of_studio(http, keys, back):
    fields = {"key": "admin-key", "back": back}
    assert (await http.post("/studio/sign-in", data=fields, follow_redirects=False)).headers[
        "location"
    ] == "/studio"


@pytest.mark.parametrize("headers", [{"Sec-Fetch-Site": "cross-site"}, {"Origin": "http://localhost:1"}])
async def test_another_site_cannot_write(http, keys, waiting, runtime, headers):
    await sign_in(http, "admin")
    for path in ["playground", "sign-in", "sign-out", *(f"runs/r/{verb}" for verb in WRITES)]:
        assert (await http.post(f"/studio/{path}", data=waiting, headers=headers)).status_code == 403
    assert [info.status for info in await runtime.list_runs()] == ["waiting"]


async def test_a_viewer_reads_all_and_changes_nothing(http, keys, waiting, runtime):
    await sign_in(http, "viewer")
    for path in ["", "/inbox", "/runs/r", "/runs/r/requests/3", "/agents", "/playground?thread=t&owner=acme"]:
        assert (await page(http, path)).count('method="post"') == 1  # to sign out
    for path in ["playground", *(f"runs/r/{verb}" for verb in WRITES)]:
        assert (await http.post(f"/studio/{path}", data=waiting)).status_code == 403
    assert [info.status for info in await runtime.list_runs()] == ["waiting"]


async def test_a_client_reaches_no_other_owners_run(http, keys, waiting):
    await sign_in(http, "zeta")
    for path in ["", "/inbox", "/playground"]:
        shown = await page(http, path)
        assert "refund" not in shown and 'class="count"' not in shown
    hidden = ["/compare?run=r", "/playground?thread=t", "/playground?workflow=w&run=r"]
    for path in [*hidden, *(f"/runs/r{end}" for end in READS if "requests" not in end)]:
        await page(http, path, 404)
    await page(http, "/playground?thread=t&owner=acme", 403)
    for verb in WRITES:
        assert (await http.post(f"/studio/runs/r/{verb}", data=waiting)).status_code == 404


async def test_a_client_sees_no_definition_and_approves_nothing(http, keys, waiting, runtime, desk):
    await runtime.run("desk", "Again", run_id="s", resource_id="acme", system="Secret rules.")
    await sign_in(http, "acme")
    assert "An administrator has to decide this." in await page(http, "/inbox")
    for path in ("/runs/r", "/compare?run=r&run=s"):
        shown = words(await page(http, path))
        assert not any(text in shown for text in ("View request", "rules.", "Agents"))
    for path in ("/agents", "/agents/desk", "/workflows/w", "/runs/r/requests/3"):
        await page(http, path, 403)
    assert (await http.post("/studio/runs/r/decide", data=waiting)).status_code == 403
    assert (await http.post("/studio/runs/r/fork", data={"keep": "0", "model": "big"})).status_code == 403
    assert desk.refunds == []


async def test_a_second_decision_is_told_that_the_first_stands(http, waiting, runtime, desk):
    await http.post("/studio/runs/r/decide", data=waiting | {"verdict": "no"})
    late = await http.post("/studio/runs/r/decide", data=waiting)
    assert late.status_code == 409 and "the first decision stands" in late.text
    assert (await runtime.resume("r")).status == "completed" and desk.refunds == []


async def test_a_decision_after_a_cancel_is_refused(http, waiting):
    await http.post("/studio/runs/r/cancel")
    assert "The run is cancelled" in (await http.post("/studio/runs/r/decide", data=waiting)).text


@pytest.mark.parametrize(
    ("path", "fields", "message"),
    [
        ("runs/r/decide", {"verdict": "maybe"}, "should be yes, no or answer"),
        ("runs/r/decide", {"verdict": "answer"}, "needs a yes or a no"),
        ("runs/r/decide", {"verdict": "answer", "text": " "}, "Write the answer first"),
        ("runs/r/fork", {"keep": "-1"}, "from 0 up"),
        ("runs/r/fork", {"keep": "7"}, "keep from 0 to 1"),
        ("playground", {"text": " "}, "The prompt is empty"),
        ("playground", {"context": "{org: 1}"}, "The context is not valid JSON"),
        ("playground", {"context": "[1]"}, "should be a JSON object"),
        (
            "playground",
            {"kind": "workflow", "format": "json", "text": "[" * 9000 + "]" * 9000},
            "nested more than 64",
        ),
        ("playground", dict.fromkeys(map(str, range(99)), "x"), "too many fields"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
async def test_a_bad_form_says_what_is_wrong(http, waiting, runtime, path, fields, message):
    response = await http.post(f"/studio/{path}", data=waiting | fields)
    assert response.status_code == 400 and message in response.text
    assert [info.status for info in await runtime.list_runs()] == ["waiting"]


async def test_a_client_sees_no_prompt_of_a_workflow_and_no_setting_in_an_error(
    http, keys, runtime, config, model
):
    config.llm.max_retries = 1
    config.workflows["w"] = {
        "steps": [{"id": "a", "agent": "clerk", "prompt": "Secret recipe for {{ input }}"}]
    }
    model.script += [error(503, "secret host"), error(503, "secret host"), call("lookup", order="A1")]
    await runtime.run_workflow("w", "tea", run_id="w", resource_id="acme")
    config.agents["desk"].execution.max_total_tokens = 77
    await runtime.run("desk", "Go", run_id="r", resource_id="acme")
    paths = ["?agent=clerk", "/runs/w", "/runs/w~a", "/runs/w/rows/0", "/runs/r", "/compare?run=w~a&run=r"]
    paths.append("/playground?workflow=w&run=w")
    for name in ("admin", "acme"):
        await sign_in(http, name)
        shown = words(" ".join([await page(http, path) for path in paths]))
        for secret in ("Secret recipe", "secret host", "127.0.0.1", "scripted", "is 77"):
            assert (secret in shown) == (name == "admin"), secret


async def test_a_client_reads_only_the_errors_that_were_written_for_it(http, keys, runtime, config, model):
    def check(text, context):
        raise Stop("Please stay polite")

    def bake(recipe: str) -> str:
        """Fail, and quote the argument."""
        raise ValueError(recipe)

    config.tools["bake"] = bake
    steps = {
        "template": {"agent": "clerk", "prompt": "Secret prompt {{ input.a.b }}"},
        "tool": {"tool": "bake", "args": {"recipe": "Secret argument"}},
    }
    for name, step in steps.items():
        config.workflows[name] = {"steps": [{"id": "a", **step}]}
        await runtime.run_workflow(name, "tea", run_id=name, resource_id="acme")
    model.script += [call("agent_clerk", task="Go"), error(400, "Secret host")]
    model.script += [call("final_answer", answer="Nobody could file it", status="failed")]
    await runtime.run("desk", "Go", run_id="child", resource_id="acme")
    config.agents["desk"].processors = [check]
    await runtime.run("desk", "Go", run_id="stopped", resource_id="acme")
    for name in ("admin", "acme"):
        await sign_in(http, name)
        for run_id in ("template", "tool", "child"):
            assert ("Secret" in await page(http, f"/runs/{run_id}")) == (name == "admin"), run_id
        assert re.search("The run failed: [^.]*Nobody could file it", words(await page(http, "/runs/child")))
        assert "Please stay polite" in await page(http, "/runs/stopped")
