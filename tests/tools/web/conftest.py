"""An HTTP server on loopback that records what arrives, and an agent whose tools are given as YAML."""

import contextlib
import json
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl

import pytest

from sgr_core import Config, Runtime
from sgr_core.testing import ScriptedModel, call, say
from tests.support import last_message


@dataclass
class Seen:
    method: str
    target: str
    headers: dict
    body: bytes

    @property
    def query(self):
        return parse_qsl(self.target.partition("?")[2], keep_blank_values=True)

    @property
    def json(self):
        return json.loads(self.body)


class Handler(BaseHTTPRequestHandler):
    """A reply is a status, a body and headers, or "drop" or "hang". Without one, it answers `{"ok": true}`."""

    def answer(self):
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        headers = {name.lower(): value for name, value in self.headers.items()}
        self.server.seen.append(Seen(self.command, self.path, headers, body))
        reply = self.server.replies.pop(0) if self.server.replies else (200, {"ok": True})
        if reply == "hang":
            self.server.closed.wait()
        if isinstance(reply, str):
            return
        status, content, headers = (*reply, {})[:3]
        if not isinstance(content, bytes):
            content, headers = json.dumps(content).encode(), {"Content-Type": "application/json"} | headers
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        with contextlib.suppress(ConnectionError):
            self.wfile.write(content)

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = answer

    def log_message(self, *_):
        pass


@contextlib.contextmanager
def serving():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.seen, server.replies, server.closed = [], [], threading.Event()
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.closed.set()
        server.shutdown()


@pytest.fixture
def model():
    """The usual fixture would take this folder's `api`, a server, for the name of a model's API."""
    with ScriptedModel() as scripted:
        yield scripted


@pytest.fixture
def api():
    with serving() as server:
        yield server


@pytest.fixture
def other():
    """A second host."""
    with serving() as server:
        yield server


class Agent:
    """The agent `a`, whose toolset `t` has the settings `entry`."""

    def __init__(self, runtime, model):
        self.runtime, self.model = runtime, model

    async def start(self, tool, arguments=None, **options):
        self.model.script[:] = [call(tool, **arguments or {}), say("done")]
        result = await self.runtime.run("a", "Go.", **options)
        events = await self.runtime.events(result.run_id)
        self._offered = [tool for event in events if event.type == "tools_offered" for tool in event.tools]
        return result

    async def told(self, tool, arguments=None, **options):
        """Make one call, approve it if need be, and return what the model is told."""
        result = await self.start(tool, arguments, **options)
        if [item.kind for item in result.pending] == ["approval"]:
            result = await self.approve(result)
        assert result.status == "completed", (result.error, result.pending)
        return last_message(self.model)

    async def approve(self, result):
        return await self.runtime.resume(result.run_id, approvals={result.pending[0].id: True})

    def schema(self, tool):
        """Return the schema of a tool that the last run was offered."""
        return next(each["schema"] for each in self._offered if each["name"] == tool)


@pytest.fixture
async def agent(project, model):
    async with contextlib.AsyncExitStack() as stack:

        def make(entry, more="tools: [t]"):
            project(
                agents_yaml=f"tools:\n  t: {{{entry}}}\nagents:\n  a: {{base_class: ToolCallingAgent, {more}}}\n"
            )
            runtime = Runtime(Config.from_yaml("config.yaml").definitions_from_yaml("agents.yaml"))
            stack.push_async_callback(runtime.aclose)
            return Agent(runtime, model)

        yield make
