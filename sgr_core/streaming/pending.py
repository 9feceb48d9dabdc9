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
    kinds = {item.kind for item in asked_in(waiting)}
    if "clarification" in kinds:
        hints = []
    elif not may_approve:
        hints = ["An administrator has to decide this. Write again to see how it went."]
    else:
        hints = ["Reply yes to repeat it, or no." if "in_doubt" in kinds else "Reply yes or no."]
    mark = f"[//]: # (run {quote(waiting.run_id, safe=':=')} at {waiting.seq})"
    return "\n\n".join([*map(pending_text, asked_in(waiting)), *hints, mark])


def marked_stop(text: str) -> tuple[str, int] | None:
    """Return the run id and event position from the marker at the end of `text`, or None if it has none."""
    found = _MARK.fullmatch(text.rstrip().rpartition("\n")[2])
    return (unquote(found[1]), int(found[2])) if found else None


def without_marks(text: str) -> str:
    return _MARK.sub("", text).strip() if "[//]" in text else text
