"""Ollama's window, Azure's URLs and an error body without end, each against a look-alike on loopback."""

import contextlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.wire.frames import completion, define, entry


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers.get("content-length", 0))) or "null")
        self.server.asked.append((self.path, self.headers, body))
        status, blocks = self.server.answer(self.path, body)
        self.send_response(status)
        self.end_headers()
        with contextlib.suppress(ConnectionError):
            for block in [json.dumps(blocks).encode()] if isinstance(blocks, dict) else blocks:
                self.wfile.write(block)

    do_GET = do_POST

    def log_message(self, *_):
        pass


@pytest.fixture
def server():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.asked, server.url = [], f"http://127.0.0.1:{server.server_port}"
        server.answer = lambda path, body: (200, completion(content="DONE"))
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize(
    ("url", "path"),
    [
        ("/openai/v1/", "/openai/v1/chat/completions"),
        ("/openai/deployments/d?api-version=1", "/openai/deployments/d/chat/completions?api-version=1"),
        (
            "/openai/deployments/d/chat/completions?api-version=1",
            "/openai/deployments/d/chat/completions?api-version=1",
        ),
    ],
)
async def test_azures_url_forms(runtime, config, server, url, path):
    define(config, llm={"base_url": server.url + url, "api_key": "the-key"})
    assert (await runtime.run("probe", "Go.")).answer == "DONE"
    [(asked, headers, _)] = server.asked
    assert asked == path
    assert headers["api-key"] == "the-key" if "?" in url else headers["authorization"] == "Bearer the-key"


@pytest.mark.parametrize("wire", ["chat", "responses", "anthropic", "gemini"])
async def test_only_the_start_of_a_huge_error_body_is_read(runtime, config, server, wire):
    written = []

    def blocks():
        for megabyte in range(200):
            written.append(megabyte)
            yield b"Bad request. " * 80_000

    server.answer = lambda path, body: (400, blocks())
    define(config, llm={"base_url": server.url, "api": wire})
    result = await runtime.run("probe", "Go.")
    assert "HTTP 400: Bad request." in result.error and len(result.error) < 2000
    assert len(written) < 30


@pytest.fixture
def ollama(server, config, monkeypatch):
    """It tells its window only once the model is loaded. The model reads `server.pages` pages, then answers."""

    def answer(path, body):
        paths = [asked for asked, _, _ in server.asked]
        if path == "/api/ps":
            loaded = [{"name": "qwen3:latest", "context_length": server.window}]
            return 200, {"models": loaded if "/api/generate" in paths else []}
        if path == "/api/generate":
            return 200, {"done": True}
        if (step := paths.count(path)) > server.pages:
            return 200, completion(content="DONE")
        return 200, completion(tool_calls=[entry("read", json.dumps({"page": step}), id=f"c{step}")])

    def read(page: int):
        return f"<page {page}>" + " word" * 1000

    server.answer, server.window, server.pages = answer, 4096, 0
    monkeypatch.setenv("OLLAMA_HOST", server.url)
    llm = {"model": "ollama:qwen3", "base_url": None}
    config.agents["a"] = {"base_class": "ToolCallingAgent", "tools": [read], "llm": llm}
    return server


def chats(server):
    return [json.dumps(body["messages"]) for path, _, body in server.asked if path == "/v1/chat/completions"]


async def test_a_long_run_stays_within_ollamas_window(runtime, ollama):
    ollama.pages = 8
    result = await runtime.run("a", "The task.")
    assert (result.answer, result.usage.known_cost) == ("DONE", 0)
    assert all("The task." in chat and chat.count("word") < 3500 for chat in chats(ollama))
    assert "<page 8>" in chats(ollama)[-1]


async def test_a_task_over_ollamas_window_is_refused_until_the_window_is_raised(runtime, ollama):
    failed = await runtime.run("a", "word " * 5000)
    assert "OLLAMA_CONTEXT_LENGTH" in failed.error and "4,096" in failed.error and not chats(ollama)
    ollama.window = 32_768
    assert (await runtime.resume(failed.run_id)).answer == "DONE"
