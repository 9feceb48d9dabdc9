"""Reading what is piped into a command."""

import os
import queue
import sys
import threading
import time

from sgr_core.errors import UsageError

FIRST_BYTE_SECONDS = 3  # a pipe that is open and idle looks the same as a slow program's
SILENCE_SECONDS = 10  # between two pieces of input
_ADVICE = "To wait for it, add --file -; to ignore stdin, add </dev/null"


def text_or_stdin(argument: str) -> str:
    """Return the argument, or all of stdin if it is `-`."""
    try:
        return sys.stdin.buffer.read().decode("utf-8-sig") if argument == "-" else argument
    except UnicodeDecodeError as error:
        raise UsageError(f"stdin is not UTF-8 text (at byte {error.start}); convert it to that") from None


class PipedInput:
    """Reads stdin on a thread, so that an idle pipe cannot hang the command. The wait starts when it is made."""

    def __init__(self) -> None:
        self._pieces: queue.Queue[bytes] = queue.Queue(64)  # an empty piece is the end
        self._deadline = time.monotonic() + FIRST_BYTE_SECONDS
        if sys.stdin.isatty():
            self._pieces.put(b"")
        else:
            threading.Thread(target=self._read_all, daemon=True).start()

    def _read_all(self) -> None:
        try:
            # `sys.stdin.read` would hold a lock that Python needs in order to exit.
            while piece := os.read(sys.stdin.fileno(), 1 << 16):
                self._pieces.put(piece)
        except OSError:  # as under nohup, where stdin is not open for reading
            pass
        self._pieces.put(b"")

    def read(self, limit: int, wait_for_end: bool) -> bytes:
        """Return the input, or a little over `limit` bytes of it. Unless `wait_for_end`, silence ends it."""
        data, timeout = bytearray(), max(self._deadline - time.monotonic(), 0.1)
        try:
            while len(data) <= limit and (
                piece := self._pieces.get(timeout=None if wait_for_end else timeout)
            ):
                data += piece
                timeout = SILENCE_SECONDS
        except queue.Empty:
            what = (
                "is still open; going on with what has come"
                if data
                else "is open but empty; going on without it"
            )
            print(f"warning: stdin {what}. {_ADVICE}", file=sys.stderr)
        return bytes(data)
