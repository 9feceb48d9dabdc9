"""What a chat shows when a run waits. A chat has no state, so the text also says which halt it stands for."""

import re
from urllib.parse import quote, unquote

from sgr_core import events as ev
from sgr_core.streaming.plain_text import pending_text

_MARK = re.compile(r"\[//\]: # \(run (\S{1,2400}) at (\d{1,9})\)")  # Markdown shows nothing for it


def asked_in(halt: ev.RunWaiting) -> list[ev.Pending]:
    """What one chat message settles: the questions if there are any, else the calls."""
    return [item for item in halt.pending if item.kind == "clarification"] or halt.pending


def waiting_text(halt: ev.RunWaiting, may_approve: bool = True) -> str:
    kinds = {item.kind for item in asked_in(halt)}
    if "clarification" in kinds:
        hints = []
    elif not may_approve:
        hints = ["An administrator has to decide this. Write again to see how it went."]
    else:
        hints = ["Reply yes to repeat it, or no." if "in_doubt" in kinds else "Reply yes or no."]
    mark = f"[//]: # (run {quote(halt.run_id, safe=':=')} at {halt.seq})"
    return "\n\n".join([*map(pending_text, asked_in(halt)), *hints, mark])


def marked_stop(text: str) -> tuple[str, int] | None:
    """The run id and position of the halt that a text ends with."""
    found = _MARK.fullmatch(text.rstrip().rpartition("\n")[2])
    return (unquote(found[1]), int(found[2])) if found else None


def without_marks(text: str) -> str:
    return _MARK.sub("", text).strip() if "[//]" in text else text
