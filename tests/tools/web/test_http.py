"""`HttpTool`, and the fences that it shares with `OpenApiTools`."""

import json
import logging
import socket
from urllib.parse import parse_qsl, unquote

import pytest

from sgr_core.testing import call, say
from tests.config.support import command
from tests.support import last_message, stored_bytes

KEY = "k3y-0f-the-sh0p-9f8e7d"
HOSTILE = "a/b?c=d&e#f %2F+é{context.who}"


@pytest.fixture
def tool(agent, api):
    def make(path="/x", more=""):
        return agent(f"base_class: HttpTool, description: Does it., url: '{api.url}{path}', {more}")

    return make


async def test_a_read_needs_no_approval_and_its_json_reaches_the_model(tool, api):
    api.replies += [(200, {"sky": "klar ☀"})]
    more = "parameters: {city: {type: string}, days: {type: integer, default: 3}, lang: {required: false}}"
    weather = tool("/cities/{city}?units=si", more)
    assert (await weather.start("t", {"city": "Köln"})).status == "completed"
    assert json.loads(last_message(weather.model)) == {"sky": "klar ☀"}
    assert (
        api.seen[0].target == "/cities/K%C3%B6ln?units=si&days=3"
        and "idempotency-key" not in api.seen[0].headers
    )
    assert weather.schema("t")["required"] == ["city"]


async def test_an_argument_stays_text_in_a_path_and_a_query(tool, api):
    await tool("/a/{p}/z?in={u}", "parameters: {p: {}, u: {}, q: {}}").told(
        "t", dict.fromkeys("puq", HOSTILE)
    )
    (seen,) = api.seen
    assert [unquote(part) for part in seen.target.partition("?")[0].split("/")] == ["", "a", HOSTILE, "z"]
    assert seen.query == [("in", HOSTILE), ("q", HOSTILE)]


@pytest.mark.parametrize("value", ["..", ".", "", "../admin", "x\\..\\y", None])
async def test_an_argument_cannot_climb_the_path(tool, api, value):
    told = await tool("/a/{p}/z", "parameters: {p: {}}").told("t", {"p": value})
    assert "goes into a path" in told and not api.seen


async def test_an_argument_stays_in_its_header(tool, api):
    traced = tool(more="parameters: {X-Trace: {type: string, in: header}}")
    assert "one line of ASCII" in await traced.told("t", {"X-Trace": "a\r\nX-Admin: yes"}) and not api.seen
    await traced.told("t", {"X-Trace": "a b"})
    assert api.seen[0].headers["x-trace"] == "a b"


@pytest.mark.parametrize("body", ["json", "form"])
async def test_a_write_waits_for_approval_and_carries_an_idempotency_key(tool, api, body):
    note = tool(
        more=f"method: post, body: {body}, parameters: {{text: {{type: string}}}}, headers: {{X-Key: {KEY}}}"
    )
    for count in range(2):
        waiting = await note.start("t", {"text": HOSTILE})
        assert len(api.seen) == count and waiting.pending[0].preview.startswith(f"POST {api.url}/x\n")
        await note.approve(waiting)
    first, second = api.seen
    assert (first.json if body == "json" else dict(parse_qsl(first.body.decode()))) == {"text": HOSTILE}
    assert body in first.headers["content-type"] and first.headers["x-key"] == KEY
    assert first.headers["idempotency-key"] != second.headers["idempotency-key"]


@pytest.mark.parametrize("reply", ["drop", "hang", (504, {}), (200, b"{", {"Content-Length": "99"})])
async def test_a_write_whose_reply_is_lost_is_in_doubt_and_keeps_its_key(tool, api, reply):
    api.replies += [reply]
    pay = tool(more=f"method: PUT, timeout: {1.5 if reply == 'hang' else 60}, policy: {{approval: none}}")
    waiting = await pay.start("t")
    assert [item.kind for item in waiting.pending] == ["in_doubt"] and len(api.seen) == 1
    assert (await pay.approve(waiting)).status == "completed"
    assert len(api.seen) == 2 and len({seen.headers["idempotency-key"] for seen in api.seen}) == 1


async def test_a_write_that_never_connected_is_not_in_doubt(agent):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{closed.getsockname()[1]}"
        told = await agent(f"base_class: HttpTool, description: D, method: POST, url: '{url}'").told("t")
    assert "could not connect to 127.0.0.1" in told


async def test_a_read_is_repeated_when_its_connection_is_lost(tool, api):
    api.replies += ["drop"]
    assert await tool().told("t") == '{"ok":true}' and len(api.seen) == 2


@pytest.mark.parametrize(
    ("reply", "told"),
    [
        ((422, {"detail": "no such city"}), 'HTTP 422 Unprocessable Entity: {"detail": "no such city"}'),
        ((500, b"oops"), "HTTP 500 Internal Server Error: oops"),
        ((204, b""), "HTTP 204 No Content"),
        ((200, "Größe".encode("latin-1"), {"Content-Type": "text/plain; charset=latin-1"}), "Größe"),
        ((200, b"PK\0\0", {"Content-Type": "application/zip"}), "4 bytes of application/zip"),
        ((200, b"x" * 10_000_001), "over the limit of 10,000,000 bytes"),
        ("hang", "no full reply came in 1.5 s"),
    ],
    ids=range(7),
)
async def test_what_the_model_is_told(tool, api, reply, told):
    api.replies += [reply]
    assert told in (await tool(more="timeout: 1.5" if reply == "hang" else "").told("t")).replace(
        "Content: {", "Entity: {"
    )
    assert len(api.seen) == 1


async def test_an_image_is_attached_to_the_result(tool, api):
    api.replies += [(200, b"\x89PNG", {"Content-Type": "image/png"})]
    run_id = (await (chart := tool()).start("t")).run_id
    result = next(event for event in await chart.runtime.events(run_id) if event.type == "tool_finished")
    assert result.attachments[0]["image_url"]["url"] == "data:image/png;base64,iVBORw=="


async def test_keys_stay_with_their_host(tool, api, other, monkeypatch, caplog):
    caplog.set_level(logging.INFO)
    monkeypatch.setenv("SHOP_KEY", KEY)
    api.replies += [
        (302, b"", {"Location": "/moved"}),
        (307, b"", {"Location": f"{other.url}/file"}),
        (200, KEY),
    ]
    other.replies += [(302, b"", {"Location": f"{api.url}/back"})]
    more = "headers: {X-Shop: '${SHOP_KEY}'}, query: {app: '${SHOP_KEY}'}, fixed: {X-Pass: '${SHOP_KEY}'}"
    assert KEY not in await tool(more=more + ", parameters: {X-Pass: {in: header}}").told("t")
    assert [(seen.target, seen.headers.get("x-shop")) for seen in api.seen] == [
        (f"/x?app={KEY}", KEY),
        (f"/moved?app={KEY}", KEY),
        ("/back", None),
    ]
    assert len(other.seen) == 1 and KEY not in repr(other.seen)
    assert KEY not in caplog.text and KEY.encode() not in stored_bytes()


async def test_a_write_is_not_sent_on_to_another_host(tool, api, other):
    api.replies += [(307, b"", {"Location": "/x/"}), (308, b"", {"Location": other.url})]
    assert "was not followed" in await tool(more="method: POST, parameters: {a: {}}").told("t", {"a": 1})
    assert [seen.json for seen in api.seen] == [{"a": 1}] * 2 and not other.seen


@pytest.mark.parametrize(
    ("then", "told"), [((200, {"id": 7}), '{"id":7}'), ("drop", "HTTP 303"), ((404, {}), "HTTP 303")]
)
async def test_a_write_that_points_to_its_result_has_succeeded(tool, api, then, told):
    api.replies += [(303, b"", {"Location": "/made/7"}), then]
    assert (await tool(more="method: POST").told("t")).startswith(told)
    assert [seen.method for seen in api.seen] == ["POST", "GET"]


async def test_redirects_end(tool, api):
    api.replies += [(302, b"", {"Location": "/x"})] * 9
    assert "was not followed" in await tool().told("t") and len(api.seen) == 6


async def test_one_runs_cookie_is_not_sent_for_another(tool, api):
    api.replies += [(200, {}, {"Set-Cookie": "session=ann"})]
    shop = tool()
    await shop.told("t"), await shop.told("t")
    assert "cookie" not in api.seen[1].headers


async def test_the_run_chooses_the_customer(tool, api):
    more = "parameters: {shop: {}}, fixed: {shop: '{context.shop.id}'}, headers: {X-Plan: 'p-{context.plan}'}"
    orders = tool("/customers/{context.resource_id}/orders", more)
    run = {"resource_id": "a/b", "context": {"shop": {"id": 7}, "plan": "pro", "resource_id": "eve"}}
    await orders.told("t", **run)
    assert (api.seen[0].target, api.seen[0].headers["x-plan"]) == ("/customers/a%2Fb/orders?shop=7", "p-pro")
    assert not orders.schema("t")["properties"]
    assert "there is no argument 'shop'" in await orders.told("t", {"shop": 8}, **run) and len(api.seen) == 1


@pytest.mark.parametrize("context", [{}, {"who": None}, {"who": ""}, {"who": []}])
async def test_without_the_runs_value_nothing_is_sent(tool, api, context):
    told = await tool(more="fixed: {customer: '{context.who}'}").told("t", context=context)
    assert "no text or number 'who'" in told and not api.seen


async def test_a_run_without_an_owner_is_told_how_to_get_one(tool, api):
    told = await tool(more="fixed: {customer: '{context.resource_id}'}").told("t")
    assert "--resource" in told and not api.seen


async def test_a_workflow_gets_the_json_as_data(tool, api, model):
    api.replies += [(200, {"items": [4]})]
    runtime = tool().runtime
    runtime.config.workflows["w"] = {"steps": [{"id": "s", "tool": "t"}], "output": "{{ steps.s.items[0] }}"}
    assert (await runtime.run_workflow("w")).output == 4


@pytest.mark.parametrize(
    ("settings", "told"),
    [
        ("url: 'https://{host}/x', parameters: {host: {}}", "the host cannot be a parameter"),
        ("url: 'https://a.example/{cty}', parameters: {city: {}}", "did you mean 'city'?"),
        ("url: 'https://a.example', parameters: {a: {type: text}}", "should be a JSON schema"),
        ("url: 'https://a.example', parameters: {a: string}", "parameters.a"),
        ("url: 'https://a.example', parameters: {a: {in: body}}", "body of a GET"),
        ("url: 'https://a.example', parameters: {Host: {in: header}}", "cannot be a header"),
        ("url: 'https://a.example', fixed: {a: '{{ context.a }}'}", "single braces"),
        ("url: 'https://a.example', fixed: {a: {context.a}}", "in quotes"),
        ("url: 'https://a.example', fixed: {a: }", "a has no value"),
        ("url: 'https://a.example', method: FETCH", "method"),
        ("url: a.example", "starts with http"),
    ],
)
async def test_check_names_a_mistake(agent, settings, told):
    agent(f"base_class: HttpTool, description: D, {settings}")
    checked = command("check")
    assert checked.exit_code == 2 and "agents.yaml:2: " in checked.output and told in checked.output


@pytest.mark.parametrize(
    "url", ["${SHOP_URL}/a/{p}", "https://${SHOP_HOST}/a/{p}", "https://a.example/{p}?k=${K}"]
)
async def test_an_unset_variable_is_only_a_warning(agent, url):
    agent(f"base_class: HttpTool, description: D, url: '{url}', parameters: {{p: {{}}}}")
    assert (checked := command("check")).exit_code == 0 and "warning" in checked.output


HITS = [{"url": f"https://a.example/{n}", "title": f"T{n}"} for n in (1, 2, 3)]
ENGINES = {
    "brave": {"web": {"results": [hit | {"description": "S &amp; T"} for hit in HITS]}},
    "perplexity": {"results": [hit | {"snippet": "S & T"} for hit in HITS]},
}


@pytest.mark.parametrize("engine", ENGINES)
async def test_web_search_with_another_engine(config, runtime, model, api, engine):
    config.search = {"tavily_api_key": "tvly-other", "tavily_api_base_url": api.url}
    settings = {"engine": engine, "api_base_url": api.url}
    for more, told in (
        ({}, "needs the setting `api_key`"),
        ({"api_key": KEY}, "[1] T2 - https://a.example/2\nS & T"),
    ):
        config.agents["a"] = {"tools": [{"web_search_tool": settings | more}]}
        api.replies[:] = [(503, {}), (200, ENGINES[engine])]
        model.script += [call("web_search", query="a&b", max_results=2, offset=1), say("done")]
        result = await runtime.run("a", "Go.")
        assert told in last_message(model)
    _, seen = api.seen
    assert len(result.sources) == 2 and "tvly" not in repr(api.seen) and KEY.encode() not in stored_bytes()
    if engine == "brave":
        assert seen.target == "/res/v1/web/search?q=a%26b&count=3&text_decorations=false"
        assert seen.headers["x-subscription-token"] == KEY
    else:
        assert (seen.target, seen.json) == ("/search", {"query": "a&b", "max_results": 3})
        assert seen.headers["authorization"] == f"Bearer {KEY}"
