"""A small program that runs one command and leaves none of its processes behind.

It reads the job from the first line of its input. When the command ends or the input closes, it kills every
process that the command started. The input also closes when sgr-core is killed, so that case needs no handler.
It uses only the standard library, because it is started without site packages.
"""

import contextlib
import ctypes
import json
import os
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

PR_SET_CHILD_SUBREAPER = 36


def main() -> int:
    job = json.loads(sys.stdin.buffer.readline())
    if sys.platform == "linux":  # so that a daemon whose parent has exited becomes our child
        ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    finished = threading.Event()
    signal.signal(signal.SIGTERM, lambda *_: finished.set())
    try:
        command = subprocess.Popen(
            job["argv"],
            env=job["env"],
            cwd=job["cwd"],
            pass_fds=job["fds"],
            stdin=subprocess.DEVNULL,
            start_new_session=True,
        )
    except OSError as error:
        print(f"the command could not be started: {error}")
        return 126

    def wait_for_command() -> None:
        command.wait()
        finished.set()

    def wait_for_end_of_input() -> None:
        os.read(0, 1)
        finished.set()

    for wait in (wait_for_command, wait_for_end_of_input):
        threading.Thread(target=wait, daemon=True).start()
    finished.wait()
    with contextlib.suppress(OSError):
        os.killpg(command.pid, signal.SIGKILL)
    code = command.wait()
    kill_descendants()
    notes = []
    for path, link in job["watched"].items():
        with contextlib.suppress(OSError):  # the supervisor of a parallel command may be quicker
            notes.append(restore(Path(path), link))
    print("".join(notes), end="")
    return code if code >= 0 else 128 - code


def kill_descendants() -> None:
    """Kill our children until there are none. The children of each become ours in turn."""
    deadline = time.monotonic() + 5  # one that runs as another user cannot be killed
    while time.monotonic() < deadline:
        try:
            if os.waitpid(-1, os.WNOHANG)[0]:
                continue
        except ChildProcessError:
            return
        for process in Path("/proc").glob("[0-9]*"):
            with contextlib.suppress(OSError):
                if int((process / "stat").read_bytes().rpartition(b")")[2].split()[1]) == os.getpid():
                    os.kill(int(process.name), signal.SIGKILL)
        time.sleep(0.002)


def restore(path: Path, link: str | None) -> str:
    """Put back a protected path that was missing or a link. Returns a note for the model if it had changed."""
    for folder in reversed(path.parents):  # the command may have locked us out
        if not os.access(folder, os.X_OK):
            folder.chmod(folder.stat().st_mode | 0o100)
    if link is None and not os.path.lexists(path):
        return ""
    if path.is_symlink() and str(path.readlink()) == link:
        return ""
    if not os.access(path.parent, os.W_OK):
        path.parent.chmod(path.parent.stat().st_mode | 0o200)
    note = f"\n[{path} is protected, so the change to it was undone]"
    if os.path.lexists(path):  # it is kept, since it may be the user who made it just now
        aside = path.rename(path.with_name(f"{path.name}.refused-{os.urandom(4).hex()}"))
        note = f"\n[{path} is protected, so the new file was renamed to {aside.name}]"
    if link:
        path.symlink_to(link)
    return note


if __name__ == "__main__":
    sys.exit(main())
