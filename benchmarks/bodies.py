"""How much memory invalid request bodies cost `sgr serve`. It reads /proc, so it needs Linux.

For each size, one new server gets every body on every route, one after another. The figure is how far its peak
resident memory rose.
"""

import os
import re
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

import httpx2

ROUTES = {
    "/agents/a/run": "messages",
    "/v1/chat/completions": "messages",
    "/v1/responses": "input",
    "/agents/a/ag-ui": "messages",
}


def invalid_values(size):
    """Each is nearly `size` bytes. The last two stay under the limit on the number of values."""
    size -= 100
    yield b"[" + b"1," * (size // 2) + b"1]"
    yield b"[" + b"{}," * (size // 3) + b"1]"
    yield b"[" * size
    yield b'"' + b"x" * size
    yield b'{"a": "' + b"x" * size + b'"}'
    yield b"[" + (b'"' + b"x" * (size // 240_000 - 3) + b'",') * 240_000 + b"1]"
    yield b"[" + (b'{"role":"' + b"x" * (size // 120_000 - 12) + b'"},') * 120_000 + b"1]"


def peak_mb(server):
    return int(re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{server.pid}/status").read_text())[1]) / 1000


def measure(size):
    command = [Path(sys.executable).with_name("sgr"), "serve", "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            url = re.search(r"http://[\d.:]+", next(line for line in server.stderr if "Serving" in line))[0]
            http = httpx2.Client(base_url=url, headers={"Content-Type": "application/json"}, timeout=60)
            for route in ROUTES:
                http.post(route, content=b"{}")
            before, statuses = peak_mb(server), Counter()
            for route, field in ROUTES.items():
                for value in invalid_values(size):
                    reply = http.post(route, content=b'{"%b": %b}' % (field.encode(), value))
                    statuses[reply.status_code] += 1
            grown = peak_mb(server) - before
            print(f"{size / 1e6:.0f} MB: +{grown:.0f} MB, statuses {dict(statuses)}")
            assert all(400 <= status < 500 for status in statuses)
        finally:
            server.kill()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        Path("config.yaml").write_text("llm: {base_url: 'http://127.0.0.1:1/v1', model: m}\nagents: {a: {}}")
        for size in (2_000_000, 10_000_000):
            measure(size)
