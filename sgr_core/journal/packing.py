"""The stored form of an event, in which large or repeated content is replaced by the hashes of blobs.

Most events are stored as their plain JSON, as all were in format 1. The others are *packed*:

    {"packed": FIELDS, "texts": TEXTS, "messages": HASH, "history": [[RUN_ID, HASH], ...]}

TEXTS is a list of `[PATH, HASH]`: the long strings that were taken out of FIELDS. `messages` and `history` occur only
in a run's first event. `history` has a list of messages for each earlier run, whose id is "" if it is not known.

A blob is a JSON string, or a list of messages: `{"before": HASH, "items": [[MESSAGE, TEXTS], ...]}`. `before` is a
list that this one continues, so a chat client that sends its whole conversation again adds only what is new.
A list's hash depends on all its messages, and not on where it was split.
"""

import hashlib
import json
from collections.abc import Iterable, Sequence
from typing import Any

from sgr_core import events as ev
from sgr_core._text import Json
from sgr_core.errors import JournalError
from sgr_core.events import Event
from sgr_core.journal import blobs, encoding
from sgr_core.journal.blobs import Blob
from sgr_core.journal.database import Connection

LONG_TEXT = 1000  # characters; a shorter string stays in its event
LONG_RESULT = 4000  # a tool's result is seldom stored twice, so it takes more to be worth a blob
_PACKED = '{"packed":'
_Texts = list[tuple[list[str | int], str]]
_Item = tuple[Json, _Texts]


class Packer:
    """Packs events, and keeps the content that it took out of them until they are stored."""

    def __init__(self) -> None:
        self._texts: dict[str, str] = {}
        self._lists: dict[str, tuple[list[_Item], list[str]]] = {}  # the items, and the hash of each prefix

    def pack(self, event: Event) -> str | Json:
        """Return the event's plain JSON text, or its packed form."""
        lists: Json = {}
        if isinstance(event, ev.RunStarted) and event.history:
            lists["history"] = [(run_id, self.add_list(messages)) for run_id, messages in _by_run(event)]
            event = event.model_copy(update={"history": [], "history_runs": []})
        if isinstance(event, ev.RunStarted) and len(event.messages) > 1:
            lists["messages"] = self.add_list(event.messages)
            event = event.model_copy(update={"messages": []})
        data = encoding.encode(event)
        is_result = isinstance(event, ev.ToolFinished) and not event.ends_run
        if len(data) < (LONG_RESULT if is_result else LONG_TEXT) and not lists:
            return data
        texts = self._take_texts(fields := json.loads(data), [])
        return {"packed": fields, "texts": texts, **lists} if texts or lists else data

    def add_list(self, messages: Sequence[Json]) -> str:
        """Keep a list of messages, and return its hash."""
        items: list[_Item] = []
        prefixes, digest = [], hashlib.sha256(b"list:")
        for message in encoding.storable_json(messages):
            if not isinstance(message, dict):
                raise JournalError("a message that is not a mapping cannot be stored")
            items.append((message, self._take_texts(message, [])))
            digest.update(to_text(items[-1]).encode())
            prefixes.append(digest.hexdigest()[:32])
        self._lists[prefixes[-1]] = items, prefixes
        return prefixes[-1]

    def _take_texts(self, container: Any, path: list[str | int]) -> _Texts:
        """Replace each long string in a dict or list with None, and return where they were."""
        texts: _Texts = []
        for key, value in container.items() if isinstance(container, dict) else enumerate(container):
            if isinstance(value, dict | list):
                texts += self._take_texts(value, [*path, key])
            elif isinstance(value, str) and len(value) >= LONG_TEXT:
                digest = hashlib.sha256(b"text:")
                digest.update(value.encode())
                text_hash = digest.hexdigest()[:32]
                self._texts[text_hash], container[key] = value, None
                texts.append(([*path, key], text_hash))
        return texts

    def blob(self, db: Connection, key: str) -> Blob:
        """Return the blob to store under a hash. A list continues the longest stored list that it starts with."""
        if key in self._texts:
            return Blob(to_text(self._texts[key]))
        items, prefixes = self._lists[key]
        stored = blobs.find(db, prefixes[:-1])
        shared = max((count for count, prefix in enumerate(prefixes, 1) if prefix in stored), default=0)
        fields = {"before": prefixes[shared - 1] if shared else None, "items": items[shared:]}
        return Blob(to_text(fields), _list_references(fields))


class Unpacker:
    """Rebuilds events from their stored form. A text that occurs several times is in memory once."""

    def __init__(self) -> None:
        self._blobs: dict[str, Any] = {}

    def load(self, db: Connection, forms: Iterable[str | Json]) -> bool:
        """Read the blobs that these events need. Return False if some are missing."""
        needed = {key for form in forms for key in references(form)} - self._blobs.keys()
        loaded = blobs.load(db, needed)
        while loaded:
            key, data = loaded.popitem()
            self._blobs.setdefault(key, parse(data, "a blob"))
        return needed <= self._blobs.keys()

    def unpack(self, run_id: str, seq: int, form: str | Json) -> Event:
        try:
            return encoding.decode(run_id, seq, form if isinstance(form, str) else self._fields(form))
        except (ValueError, LookupError, TypeError, RecursionError):
            raise JournalError(f"event {seq} of run {run_id} is corrupt, or from a newer sgr-core") from None

    def _fields(self, form: Json) -> Json:
        fields = self._with_texts(form["packed"], form["texts"])
        if "messages" in form:
            fields["messages"] = self._list(form["messages"])
        history = [
            (run_id, message) for run_id, key in form.get("history", ()) for message in self._list(key)
        ]
        if history:
            fields["history"] = [message for _, message in history]
        if any(run_id for run_id, _ in history):
            fields["history_runs"] = [run_id for run_id, _ in history]
        return fields

    def _list(self, key: str | None) -> list[Json]:
        parts = []
        while key:
            parts.append(self._blobs[key]["items"])
            key = self._blobs[key]["before"]
        return [self._with_texts(*item) for items in reversed(parts) for item in items]

    def _with_texts(self, fields: Json, texts: _Texts) -> Json:
        for path, key in texts:
            container: Any = fields
            for step in path[:-1]:
                container = container[step]
            container[path[-1]] = self._blobs[key]
        return fields


def stored_form(data: str) -> str | Json:
    """Return what `Packer.pack` gave, from the text in the table."""
    return parse(data, "an event") if data.startswith(_PACKED) else data


def stored_text(form: str | Json) -> str:
    return form if isinstance(form, str) else to_text(form)


def without_history(form: str | Json) -> str | Json:
    return form if isinstance(form, str) else form | {"history": []}


def references(form: str | Json) -> list[str]:
    """Return the hashes of the blobs that an event refers to directly."""
    if isinstance(form, str):
        return []
    hashes = [key for _, key in (*form["texts"], *form.get("history", ()))]
    return [*hashes, form["messages"]] if "messages" in form else hashes


def stored_blob(data: str) -> Blob:
    """Return the blob for the data that another journal holds."""
    return Blob(data) if data.startswith('"') else Blob(data, _list_references(parse(data, "a blob")))


def to_text(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def parse(data: str, what: str) -> Any:
    try:
        return json.loads(data)
    except ValueError:
        raise JournalError(f"{what} in the journal is corrupt; restore the journal from a backup") from None


def _list_references(fields: Json) -> list[str]:
    hashes = [key for _, texts in fields["items"] for _, key in texts]
    return [*hashes, fields["before"]] if fields["before"] else hashes


def _by_run(started: ev.RunStarted) -> list[tuple[str, list[Json]]]:
    """Group the history by the run that it came from. A message of unknown origin is a group of its own."""
    is_known = len(started.history_runs) == len(started.history)
    groups: list[tuple[str, list[Json]]] = []
    for position, message in enumerate(started.history):
        run_id = started.history_runs[position] if is_known else ""
        if run_id and groups and groups[-1][0] == run_id:
            groups[-1][1].append(message)
        else:
            groups.append((run_id, [message]))
    return groups
