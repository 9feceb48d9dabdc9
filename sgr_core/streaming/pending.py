"""What a chat shows of a waiting run. Chat requests are stateless, so a marker or a call's id names the run."""

import hashlib
import re
from typing import Any
from urllib.parse import quote, unquote

from sgr_core import events as ev
from sgr_core.streaming.plain_text import pending_text

_MARK = re.compile(r"\[//\]: # \(run (\S{1,2400}) at (\d{1,9})\)")  # a Markdown comment
_PUBLIC_ID = re.compile(r"call_([0-9a-f]{12}|answer)_([\w-]{1,2400})", re.ASCII)


def escaped(run_id: str) -> str:
    """Write a run's id with only letters, digits, `_` and `-`, so that it can be part of another id."""
    return re.sub(r"[^A-Za-z0-9_]", lambda found: "-" + found[0].encode().hex("-"), run_id)


def unescaped(text: str) -> str:
    return unquote(text.replace("-", "%"))


def public_id(pending_id: str, run_id: str) -> str:
    """Return the id under which a client gets a pending item. It leads back to the run, also after a restart."""
    return f"call_{pending_id}_{escaped(run_id)}"


def parse_public_id(text: object) -> tuple[str, str] | None:
    """Return the ids of the pending item and of the run, or None if `text` is no `public_id`."""
    found = _PUBLIC_ID.fullmatch(text) if isinstance(text, str) else None
    return (found[1], unescaped(found[2])) if found else None


def short_id(call_id: Any) -> Any:
    """Shorten a `public_id` to a length that every provider accepts. Any other value stays as it is."""
    return (
        f"call_{hashlib.sha256(call_id.encode()).hexdigest()[:24]}" if parse_public_id(call_id) else call_id
    )


def client_calls(waiting: ev.RunWaiting) -> list[ev.Pending]:
    """Return the calls that the client is to make. They go out before anything that a person is asked."""
    return [item for item in waiting.pending if item.is_client_call]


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
        tools = ", ".join(str(item.tool) for item in own)
        hints = [f"Reply yes or no to {tools}. An administrator decides the rest."]
    elif any(item.kind == "in_doubt" for item in items):
        hints = ["Reply yes to repeat it, or no."]
    else:
        hints = ["Reply yes or no."]
    mark = f"[//]: # (run {quote(waiting.run_id, safe=':=')} at {waiting.seq})"
    return "\n\n".join([*map(pending_text, items), *hints, mark])


def marked_stop(text: str) -> tuple[str, int] | None:
    """Return the run id and event position from the marker at the end of `text`, or None if it has none."""
    found = _MARK.fullmatch(text.rstrip().rpartition("\n")[2])
    return (unquote(found[1]), int(found[2])) if found else None


def without_marks(text: str) -> str:
    return _MARK.sub("", text).strip() if "[//]" in text else text
