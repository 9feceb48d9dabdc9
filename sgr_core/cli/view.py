"""A run's steps on stderr: a live view on a terminal, plain lines in a pipe."""

import sys
from typing import Self

from sgr_core import events as ev
from sgr_core._text import one_line
from sgr_core.streaming.plain_text import lines

_COLOURS = {
    "dim": ("start", "resume", "think", "compact", "done"),
    "cyan": ("call", "step"),
    "green": ("result", "decide"),
    "yellow": ("retry", "switch", "reject", "refused", "wait", "unknown"),
    "red": ("error", "fail", "cancel"),
}
_COLOUR = {kind: colour for colour, kinds in _COLOURS.items() for kind in kinds}


def printable(text: str) -> str:
    """Remove control characters, so that the text cannot send commands to a terminal."""
    return "".join(c for c in text if c in "\n\t" or not (c < " " or "\x7f" <= c <= "\x9f"))


def event_lines(event: ev.Event) -> list[tuple[str, str, str]]:
    """Return an event's lines as (indent, kind, text). A child run's lines are indented."""
    return [("  " * event.run_id.count(ev.CHILD_MARK), kind, text) for kind, text in lines(event)]


class PlainView:
    wants_deltas = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        pass

    def show(self, event: ev.Event) -> None:
        for indent, kind, text in event_lines(event):
            print(f"{indent}{kind:8}{text}", file=sys.stderr)


class LiveView(PlainView):
    """Prints the steps, and under them a spinner with the text that the model is writing."""

    wants_deltas = True

    def __init__(self) -> None:
        from rich.console import Console

        self._console = Console(stderr=True, highlight=False)
        self._status = self._console.status("")
        self._written = ""

    def __enter__(self) -> Self:
        self._status.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._status.stop()

    def show(self, event: ev.Event) -> None:
        from rich.text import Text

        self._written = (
            (self._written + event.text)[-max(self._console.width - 6, 1) :] if event.type == "delta" else ""
        )
        doing = f"running {event.tool}" if isinstance(event, ev.ToolStarted) else self._written or "thinking"
        self._status.update(Text(one_line(doing), "dim"))
        for indent, kind, text in event_lines(event):
            colour = _COLOUR.get(kind, "")
            text_style = "dim" if colour == "dim" else ""
            self._console.print(Text.assemble(indent, (f"{kind:8}", colour), (text, text_style)))


def new_view() -> PlainView:
    return LiveView() if sys.stderr.isatty() else PlainView()
