"""Many paced chat streams at once against one `sgr serve` process. Linux only, since it reads /proc.

    python benchmarks/load.py [--streams 1000] [--steps 1] [--pace-ms 250] [--ramp 10]

Each stream is a run: `--steps` tool calls and then an answer, from a model that sends a chunk of four characters
every `--pace-ms`. The streams start evenly over `--ramp` seconds. The exit status is 1 unless all were open at
one moment, each got its exact answer, and the journal has each run as completed.
"""

import argparse
import asyncio
import contextlib
import json
import os
import re
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import aiohttp
import stage

ANSWER = "END " + stage.BENCH_QUERY
TOOLS = '''
async def lookup(n: int, query: str) -> str:
    """Look something up."""
    return f"<<{n}>>"
'''


@dataclass
class Stream:
    began: float
    opened: float = 0
    first_token: float = 0
    ended: float = 0
    pieces: int = 0
    run_id: str = ""
    error: str = ""


@contextlib.contextmanager
def server(model_url: str, model: str) -> Iterator[tuple[str, int]]:
    """The URL and process id of a server with default settings, and a journal on disk."""
    config = {
        "llm": {"base_url": f"{model_url}/v1", "model": model},
        "tools": {"lookup": {"base_class": "tools.lookup"}},
        "agents": {"bench": {"tools": ["lookup"]}},
    }
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "config.yaml").write_text(json.dumps(config))
        Path(folder, "tools.py").write_text(TOOLS)
        command, log = [sys.executable, "-m", "sgr_core", "serve", "--port", "0"], Path(folder, "server.log")
        with log.open("w") as errors, subprocess.Popen(command, cwd=folder, stderr=errors) as process:
            try:
                while not (found := re.search(r"Serving on (\S+)\n", log.read_text())):
                    if process.poll() is not None:
                        sys.exit(log.read_text())
                    time.sleep(0.1)
                yield found[1], process.pid
            finally:
                process.kill()


async def chat(http: aiohttp.ClientSession, delay: float) -> Stream:
    await asyncio.sleep(delay)
    stream, answer, finishes = Stream(time.monotonic()), "", []
    body = {"model": "bench", "stream": True, "messages": [{"role": "user", "content": "Go"}]}
    try:
        async with http.post("/v1/chat/completions", json=body, raise_for_status=True) as reply:
            stream.opened, stream.run_id = time.monotonic(), reply.headers["x-run-id"]
            async for line in reply.content:
                if not line.startswith(b"data: {"):
                    continue
                if "error" in (chunk := json.loads(line[6:])):
                    raise ValueError(chunk["error"]["message"])
                (choice,) = chunk["choices"]
                finishes += filter(None, [choice["finish_reason"]])
                if piece := choice["delta"].get("content"):
                    answer, stream.pieces = answer + piece, stream.pieces + 1
                    stream.first_token = stream.first_token or time.monotonic()
        if (answer, finishes) != (ANSWER, ["stop"]):
            raise ValueError(f"a wrong reply: {answer!r}, {finishes}")
    except (aiohttp.ClientError, TimeoutError, ValueError) as error:
        stream.error = repr(error)
    stream.ended = time.monotonic()
    return stream


async def completed_runs(http: aiohttp.ClientSession) -> set[str]:
    found, page = set(), {"next": 2**50}
    while page["next"]:
        async with http.get(
            "/runs", params={"status": "completed", "limit": 500, "before": page["next"]}
        ) as reply:
            page = await reply.json()
        found |= {run["run_id"] for run in page["data"]}
    return found


def megabytes(pid: int, field: str) -> int:
    return int(re.search(rf"{field}:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) // 1024


def cpu_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def most_at_once(streams: list[Stream]) -> int:
    return max(
        (sum(other.opened <= each.opened < other.ended for other in streams) for each in streams), default=0
    )


def seconds(streams: list[Stream], moment: str) -> dict[str, float]:
    spans = sorted(getattr(stream, moment) - stream.began for stream in streams) or [0]
    return {f"p{p}": round(spans[(len(spans) - 1) * p // 100], 3) for p in (50, 99, 100)}


async def measure(url: str, pid: int, count: int, ramp: float) -> dict:
    patience, connector = aiohttp.ClientTimeout(total=300), aiohttp.TCPConnector(limit=0)
    async with aiohttp.ClientSession(url, connector=connector, timeout=patience) as http:
        await chat(http, 0)  # the first run pays for imports
        alone = await chat(http, 0)
        idle, cpu, load = megabytes(pid, "VmRSS"), cpu_seconds(pid), os.getloadavg()[0]
        streams = await asyncio.gather(*(chat(http, ramp * n / count) for n in range(count)))
        cpu, good = cpu_seconds(pid) - cpu, [stream for stream in streams if not stream.error]
        stored = await completed_runs(http)
    moments = ("opened", "first_token", "ended")
    return {
        "streams": count,
        "open_at_once": most_at_once(good),
        "errors": count - len(good),
        "first_error": next((stream.error for stream in streams if stream.error), None),
        "lost_runs": count - len(stored & {stream.run_id for stream in streams}),
        "seconds_alone": {moment: seconds([alone], moment)["p50"] for moment in moments},
        "seconds": {moment: seconds(good, moment) for moment in moments},
        "answer_chunks": {"alone": alone.pieces, "mean": round(sum(s.pieces for s in streams) / count, 1)},
        "server_mb": {"idle": idle, "peak": megabytes(pid, "VmHWM")},
        "server_cpu_seconds": round(cpu, 1),
        "machine": {"cores": os.cpu_count(), "load_before": round(load, 1)},
    }


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    for flag, default in (("--streams", 1000), ("--steps", 1), ("--pace-ms", 250), ("--ramp", 10)):
        parser.add_argument(flag, type=int, default=default)
    options = parser.parse_args()
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    with (
        stage.running() as model_url,
        server(model_url, f"bench-{options.steps}-{options.pace_ms}") as (url, pid),
    ):
        report = asyncio.run(measure(url, pid, options.streams, options.ramp))
    print(json.dumps(report, indent=2))
    sys.exit(bool(report["errors"] or report["lost_runs"] or report["open_at_once"] < options.streams))


if __name__ == "__main__":
    main()
