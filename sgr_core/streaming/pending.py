"""The chat message for a waiting run. Chat requests are stateless, so a hidden marker in it identifies the run."""

import re
from urllib.parse import quote, unquote

from sgr_core import events as ev
from sgr_core.streaming.plain_text import pending_text

_MARK = re.compile(r"\[//\]: # \(run (\S{1,2400}) at (\d{1,9})\)")  # a Markdown comment


def asked_in(waiting: ev.RunWaiting) -> list[ev.Pending]:
    """Return the pending items that the next chat message answers: the questions if any, otherwise the calls."""
    return [item for item in waiting.pending if item.kind == "clarification"] or waiting.pending


def waiting_text(waiting: ev.RunWaiting, may_approve: bool = True) -> str:
    """Return what a chat shows of a waiting run. Without `may_approve`, the reader is only the run's owner."""
    items = asked_in(waiting)
    own = [item for item in items if may_approve or item.is_for_owner]
    if items[0].kind == "clarification":
        hints = []
    elif not own:
        hints = ["An administrator has to decide this. Write again to see how it went."]
    elif own != items:
        hints = [
            f"Reply yes or no to {', '.join(str(item.tool) for item in own)}. An administrator decides the rest."
        ]
    elif any(item.kind == "in_doubt" for item in items):
        hints = ["Reply yes to repeat it, or no."]
    else:
        hints = ["Reply yes or no."]
    mark = f"[//]: # (run {quote(waiting.run_id, safe=':=')} at {waiting.seq})"
    return "\n\n".join([*map(pending_text, asked_in(waiting)), *hints, mark])


def marked_stop(text: str) -> tuple[str, int] | None:
    """Return the run id and event position from the marker at the end of `text`, or None if it has none."""
    found = _MARK.fullmatch(text.rstrip().rpartition("\n")[2])
    return (unquote(found[1]), int(found[2])) if found else None


def without_marks(text: str) -> str:
    return _MARK.sub("", text).strip() if "[//]" in text else text
