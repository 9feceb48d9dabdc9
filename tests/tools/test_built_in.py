"""The built-in tools. Search goes to a Tavily look-alike on loopback."""

import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from sgr_core import ToolError
from sgr_core.testing import call, say, together
from sgr_core.tools import CalculatorTool, ClockTool
from tests.support import last_message, stored_bytes

KEY = "tvly-not-a-real-key"


@pytest.mark.parametrize(
    ("expression", "result"),
    [
        ("347 * 29", "10063"),
        ("347 × 29 =", "10063"),
        ("3 x 4", "12"),
        ("2^10", "1024"),
        ("0.1 + 0.2", "0.3"),
        ("-7 // 2", "-4"),
        ("round(sqrt(2), 2)", "1.41"),
        ("10**20 + 1", "100000000000000000001"),
        (" 6 / 3", "2"),
    ],
)
async def test_the_calculator(expression, result):
    assert await CalculatorTool(expression=expression)(None, None) == result


@pytest.mark.parametrize(
    "expression",
    [
        "1/0",
        "9**9**9",
        "pow(7, 10**8)",
        "10**999 * 10**999",
        "(-1)**0.5",
        "1e999",
        "1,000 * 3",
        "'a' * 9",
        "open('f')",
        "().__class__",
        "1 << 9",
        "(" * 240 + "1" + ")" * 240,
        "1+" * 400 + "1",
        "",
        "\0",
        "max()",
        "round(1, 0.5)",
    ],
)
async def test_what_the_calculator_refuses(expression):
    with pytest.raises(ToolError):
        await CalculatorTool(expression=expression)(None, None)


async def test_the_clock():
    assert re.fullmatch(
        r"\w+ \d{4}-\d\d-\d\d \d\d:\d\d:\d\d JST", await ClockTool(timezone="Asia/Tokyo")(None, None)
    )
    for zone in ("Mars/Base", "../x", "Europe"):
        with pytest.raises(ToolError, match="Europe/Paris"):
            await ClockTool(timezone=zone)(None, None)


class Tavily(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        self.server.asked.append(body | {"key": self.headers["authorization"]})
        status = self.server.statuses.pop(0) if self.server.statuses else 200
        if status != 200:
            answer = {"detail": {"error": "Tavily says no"}}
        elif self.path == "/search":
            numbers = range(1, body["max_results"] + 1)
            answer = {
                "results": [
                    {"url": f"https://a.example/{n}", "title": f"T{n}", "content": f"S{n}"} for n in numbers
                ]
            }
        else:
            answer = {
                "results": [
                    {"url": url, "raw_content": "p" * 9000} for url in body["urls"] if "gone" not in url
                ],
                "failed_results": [{"url": url, "error": "404"} for url in body["urls"] if "gone" in url],
            }
        self.send_response(status)
        self.send_header("Retry-After", self.server.wait)
        self.end_headers()
        self.wfile.write(json.dumps(answer).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def tavily(config):
    with ThreadingHTTPServer(("127.0.0.1", 0), Tavily) as server:
        server.asked, server.statuses, server.wait = [], [], "0"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        config.search = {
            "tavily_api_base_url": f"http://127.0.0.1:{server.server_port}",
        }
        config.agents["a"] = {"base_class": "ResearchSGRAgent"}
        yield server
        server.shutdown()


def results(model):
    return [message["content"] for message in model.requests[-1]["messages"][3::2]]


async def test_research_from_search_to_report(runtime, config, model, tavily):
    config.agents["a"].search = {"tavily_api_key": KEY, "max_results": 2, "content_limit": 30}
    config.agents["a"].execution = {"reports_dir": "out/a"}
    model.script += [
        call("web_search", query="q" * 999, max_results=20),
        call("web_search", query="q", max_results=2, offset=1),
        call(
            "extract_page_content",
            urls=["https://a.example/2", "https://b.example/", "https://gone.example/"],
        ),
        call("create_report", title="Итоги", content="It is so [2]."),
        say("See [2]."),
    ]
    result = await runtime.run("a", "Go.")
    assert [(len(a["query"]), a["max_results"], a["key"]) for a in tavily.asked[:2]] == [
        (400, 2, f"Bearer {KEY}"),
        (1, 3, f"Bearer {KEY}"),
    ]
    first, second, pages, _ = results(model)
    assert "[1] T1 - https://a.example/1\nS1" in first and "[1]" not in second and "[3] T3" in second
    assert f"[2] T2 - https://a.example/2\n{'p' * 30}\n" in pages and "https://gone.example/: 404" in pages
    assert [(source.number, source.char_count) for source in result.sources] == [
        (1, 0),
        (2, 30),
        (3, 0),
        (4, 30),
    ]
    (report,) = Path("out/a").glob("*_Итоги.md")
    assert report.read_text("utf-8").startswith(
        "# Итоги\n\nIt is so [2].\n\n## Sources\n\n- [1] T1 - https://a."
    )
    assert KEY.encode() not in stored_bytes()


async def test_max_searches_holds_for_parallel_calls_too(runtime, config, model, tavily):
    config.agents["a"].execution = {"max_searches": 2}
    model.script += [together(*(call("web_search", query=query) for query in "abc")), say("DONE")]
    await runtime.run("a", "Go.")
    assert len(tavily.asked) == 2 and "max_searches (2) is used up" in last_message(model)


@pytest.mark.parametrize(
    ("statuses", "asked", "told"),
    [
        ([401], 1, "check search.tavily_api_key"),
        ([432], 1, "Tavily says no"),
        ([422], 1, "422"),
        ([429], 2, "[1] T1"),
        ([503], 2, "[1] T1"),
        ([500] * 9, 3, "500"),
    ],
)
async def test_the_services_faults(runtime, config, model, tavily, statuses, asked, told):
    config.search.tavily_api_key = KEY
    tavily.statuses += statuses
    model.script += [call("web_search", query="q"), say("DONE")]
    assert (await runtime.run("a", "Go.")).answer == "DONE"
    assert told in last_message(model) and len(tavily.asked) == asked


async def test_a_long_wait_for_the_service_is_told_to_the_model(runtime, model, tavily):
    tavily.statuses, tavily.wait = [429], "3600"
    model.script += [call("web_search", query="q"), say("DONE")]
    await runtime.run("a", "Go.")
    assert "a wait of 3600 s" in last_message(model) and len(tavily.asked) == 1


async def test_tavilys_variable_is_not_sent_to_another_endpoint(runtime, config, model, tavily, monkeypatch):
    monkeypatch.setenv("TAVILY_API_KEY", KEY)
    model.script += [call("web_search", query="q"), say("DONE")]
    await runtime.run("a", "Go.")
    assert tavily.asked[0]["key"] is None


async def test_a_title_cannot_choose_the_path_or_overwrite(runtime, config, model):
    titles = ["../../up", "/abs/olute", "a\\b\0", "я" * 999, "..", "same", "same"]
    config.agents["a"] = {"base_class": "ToolCallingAgent", "tools": ["create_report"]}
    model.script += [
        together(*(call("create_report", title=title, content="c") for title in titles)),
        say("DONE"),
    ]
    await runtime.run("a", "Go.")
    assert [path.parent for path in Path().rglob("*.md")] == [Path("reports")] * len(titles)


async def test_plans_are_noted(runtime, config, model):
    config.agents["a"] = {"tools": ["generate_plan_tool", "adapt_plan_tool"]}
    model.script += [
        call("generate_plan", research_goal="g", planned_steps="one step, not a list"),
        call("adapt_plan", new_goal="h", next_steps=["a"] * 50),
        say("DONE"),
    ]
    await runtime.run("a", "Go.")
    assert [text.endswith("Noted.") for text in results(model)] == [True, True]
