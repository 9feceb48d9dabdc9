"""Servers on real sockets: in the test's own event loop, or as a process."""

import asyncio
import contextlib
import json
import re
import socket
import subprocess
import uuid
from pathlib import Path

from prometheus_client.parser import text_string_to_metric_families

from sgr_core.server.serve import Host
from tests.support import PATIENCE, SGR, eventually, wait_until

KEYS = [
    {"key": "admin-key", "role": "admin"},
    {"key": "viewer-key", "role": "viewer"},
    {"key": "acme-key", "role": "client", "resource_id": "acme"},
    {"key": "zeta-key", "role": "client", "resource_id": "zeta"},
]
WEATHER = {
    "name": "weather",
    "description": "Tell the weather.",
    "parameters": {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]},
}


def metric(text, series, /, **labels):
    """The sum of the samples that have these labels. There has to be one."""
    samples = [sample for family in text_string_to_metric_families(text) for sample in family.samples]
    found = [each.value for each in samples if each.name == series and labels.items() <= each.labels.items()]
    assert found, text
    return sum(found)


def key(name):
    return {"Authorization": f"Bearer {name}-key"}


@contextlib.asynccontextmanager
async def serving(app):
    """Gives the application's URL. At the end its runs are stopped, with no wait."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        host = Host(app)
        host.capture_signals = contextlib.nullcontext
        task = asyncio.create_task(host.serve([listener]))
        await eventually(lambda: host.started or task.done())
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            host.handle_exit(0, None)
            host.handle_exit(0, None)
            await task


class Process:
    """The real command, on a free port."""

    def __init__(self, *args, **options):
        self._log = Path(f"server-{uuid.uuid4().hex}.log")
        with self._log.open("w") as log:
            self.process = subprocess.Popen([*SGR, *args, "--port", "0"], stderr=log, **options)

    def __enter__(self):
        wait_until(lambda: "Serving on" in self.log or self.process.poll() is not None)
        assert self.process.poll() is None, self.log
        self.url = "http://127.0.0.1:" + re.search(r"Serving on http://\S+:(\d+)", self.log)[1]
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait(PATIENCE)

    @property
    def log(self):
        return self._log.read_text("utf-8")


def frames(text):
    """The events of a stream, each as its fields, with `data` parsed."""
    blocks = [
        dict(line.split(": ", 1) for line in block.split("\n")) for block in text.split("\n\n") if block
    ]
    return [
        block | {"data": block["data"] if block["data"] == "[DONE]" else json.loads(block["data"])}
        for block in blocks
        if "data" in block
    ]
