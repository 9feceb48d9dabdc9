"""A project with a webhook receiver, served from SQLite or from a cluster by real processes."""

import asyncio
import contextlib
import json
import subprocess
import sys
import threading
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace

import httpx2
import pytest
import standardwebhooks

from sgr_core import Config, Runtime
from sgr_core.server import create_app
from sgr_core.testing import call, say
from tests.cluster.conftest import postgres, temporal  # noqa: F401
from tests.server.serving import Process, serving
from tests.support import PATIENCE, SGR, wait_until

SECRET = "whsec_c2lnbmluZyBzZWNyZXQgb2YgdGhlIHRlc3Rz"
TOOLS = """
import asyncio, pathlib

def refund() -> str:
    "Pay money back."
    with open("refunds", "a") as file:
        file.write("x")
    return "refunded"

async def wait() -> str:
    "Wait for a file."
    pathlib.Path("entered").touch()
    while not pathlib.Path("gate").exists():
        await asyncio.sleep(0.02)
    return "at last"
"""


class Receiver(ThreadingHTTPServer):
    """Verifies and keeps each request. It answers with `status`, and only while `is_answering` is set."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/hooks/private-path"
        self.webhook = {"url": self.url, "secret": SECRET}
        self.status, self.requests, self.is_answering = 204, [], threading.Event()
        self.is_answering.set()

    def accepted(self):
        return [request for request in self.requests if request.status == 204]


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body, status = self.rfile.read(int(self.headers["content-length"])), self.server.status
        payload = standardwebhooks.Webhook(SECRET).verify(body, dict(self.headers))
        request = SimpleNamespace(id=self.headers["webhook-id"], path=self.path, status=status, **payload)
        self.server.requests.append(request)
        self.server.is_answering.wait(PATIENCE)
        with contextlib.suppress(OSError):  # the sender may have been killed
            self.send_response(status)
            self.send_header("Location", "/elsewhere")
            self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def receiver():
    with Receiver() as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        yield server
        server.is_answering.set()
        server.shutdown()


@pytest.fixture
def settings(model):
    """The agent `shop` calls the tool that its prompt names, if any, and answers with the last message."""

    def step(request):
        last = request["messages"][-1]["content"]
        return call(last) if last in ("refund", "wait") else say(last)

    model.script += [step]
    Path("shop_tools.py").write_text(TOOLS)
    return {
        "llm": model.llm,
        "execution": {"logs_dir": None},
        "tools": {
            "refund": {"base_class": "shop_tools.refund", "policy": {"approval": "required"}},
            "wait": {"base_class": "shop_tools.wait", "policy": {"idempotent": True}},
        },
        "agents": {"shop": {"base_class": "ToolCallingAgent", "tools": ["refund", "wait"]}},
    }


@pytest.fixture
def serve(settings):
    """Serves the `settings` in this process, and gives a client with the server's `runtime`."""

    @contextlib.asynccontextmanager
    async def served():
        Path("config.yaml").write_text(json.dumps(settings))
        async with (
            Runtime(Config.from_yaml("config.yaml")) as runtime,
            serving(create_app(runtime)) as url,
            httpx2.AsyncClient(base_url=url, timeout=PATIENCE) as http,
        ):
            http.runtime = runtime
            yield http

    yield served
    sys.modules.pop("shop_tools", None)


async def poll(http, path, condition, **options):
    """Get a path until its JSON meets a condition, and return that."""
    async with asyncio.timeout(PATIENCE):
        while not condition(body := (await http.get(path, **options)).json()):
            await asyncio.sleep(0.05)
    return body


class Site:
    """The processes of one installation. In a cluster, each server comes with a worker."""

    def __init__(self, settings, http):
        self.settings, self._http = settings, http
        self._servers, self._workers = [], []

    def start(self, count=1):
        Path("config.yaml").write_text(json.dumps(self.settings))
        for _ in range(count):
            self._servers.append(Process("serve"))
            if "cluster" in self.settings:
                with Path("workers.log").open("a") as log:
                    self._workers.append(subprocess.Popen([*SGR, "worker"], stderr=log))
        for server in self._servers[-count:]:
            self.url = server.__enter__().url

    def kill(self):
        for process in [*self._workers, *(server.process for server in self._servers)]:
            process.kill()
            process.wait(PATIENCE)

    def get(self, path):
        return self._http.get(self.url + path).json()

    def post(self, path, **body):
        return self._http.post(self.url + path, json=body)

    def wait_for(self, run_id, status):
        wait_until(lambda: self.get(f"/runs/{run_id}").get("status") == status)
        return self.get(f"/runs/{run_id}")


@pytest.fixture(params=["sqlite", "cluster"])
def site(request, settings):
    if request.param == "cluster":
        settings["storage"] = {"url": request.getfixturevalue("postgres").new_database()}
        address = request.getfixturevalue("temporal").address
        settings["cluster"] = {"temporal": address, "namespace": "agents", "queue": uuid.uuid4().hex}
    with httpx2.Client(timeout=PATIENCE) as http:
        yield (made := Site(settings, http))
    made.kill()
    print(logs := "".join(path.read_text() for path in Path().glob("*.log")))
    assert "Traceback" not in logs
