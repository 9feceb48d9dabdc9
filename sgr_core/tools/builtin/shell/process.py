"""Runs a command under the supervisor, within limits on time and output."""

import asyncio
import contextlib
import json
import os
import select
import subprocess
import sys
from dataclasses import asdict, dataclass, field
from pathlib import Path

from sgr_core._concurrency import in_thread

SUPERVISOR = Path(__file__).with_name("supervisor.py")
CLEANUP_SECONDS = 10


@dataclass
class Job:
    """What the supervisor runs."""

    argv: list[str]
    env: dict[str, str]
    cwd: str
    fds: list[int] = field(default_factory=list)  # open files that the command inherits
    watched: dict[str, str | None] = field(default_factory=dict)  # paths to keep missing, or a link to this


class Output:
    """Keeps the start and the end of a stream, and counts what is between them."""

    def __init__(self, limit: int) -> None:
        self._half, self._start, self._end, self._size = limit // 2, b"", b"", 0

    def add(self, data: bytes) -> None:
        self._size += len(data)
        room = self._half - len(self._start)
        self._start += data[:room]
        self._end = (self._end + data[room:])[-self._half :]

    def __str__(self) -> str:
        cut = self._size - len(self._start) - len(self._end)
        note = f"\n[{cut:,} bytes were cut]\n" if cut else ""
        return (self._start + note.encode() + self._end).decode(errors="replace").replace("\0", "\ufffd")


async def run(job: Job, timeout: float, max_output: int) -> tuple[int | None, str]:
    """Return the exit code, which is None after a timeout, and the output. No process of the job is left."""
    output = Output(max_output)
    supervisor = subprocess.Popen(
        [sys.executable, "-I", "-S", "-X", "utf8", str(SUPERVISOR)],
        env={name: value for name, value in os.environ.items() if name == "LD_LIBRARY_PATH"},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        bufsize=0,
        pass_fds=job.fds,
        start_new_session=True,  # Ctrl-C must not kill it before it has cleaned up
    )
    assert supervisor.stdin
    reading = asyncio.ensure_future(in_thread(_read, supervisor, output))
    try:
        with contextlib.suppress(BrokenPipeError):  # then its output says why it ended
            await in_thread(supervisor.stdin.write, json.dumps(asdict(job)).encode() + b"\n")
        in_time, _ = await asyncio.wait([reading], timeout=timeout)
    finally:
        supervisor.stdin.close()
        await asyncio.wait([reading], timeout=CLEANUP_SECONDS)
    return reading.result() if in_time else None, str(output)


def _read(supervisor: subprocess.Popen[bytes], output: Output) -> int:
    """Read until the supervisor has ended. A process that escaped it may keep the pipe open for longer."""
    assert supervisor.stdout
    with supervisor.stdout as pipe:
        poll = select.poll()
        poll.register(pipe, select.POLLIN)
        has_ended = False
        while not has_ended:
            has_ended = supervisor.poll() is not None
            if poll.poll(100):
                if not (data := pipe.read(1 << 20)):
                    break
                output.add(data)
    return supervisor.wait()
