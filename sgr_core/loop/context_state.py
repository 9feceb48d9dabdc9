"""Recording what tools change in the context, and bringing it back on a resume."""

import contextlib
import functools
import sys
from typing import Any

from pydantic import BaseModel

from sgr_core import events as ev
from sgr_core._text import Json, well_formed
from sgr_core.state import State
from sgr_core.tools.context import AgentContext, SearchResult, Shared
from sgr_core.tools.serialize import to_data

SOURCE_TEXTS = ("url", "title", "snippet", "full_content")


class SharedContext:
    """Only differences are recorded, so that a context that grows does not make the journal grow faster."""

    def __init__(self, events: list[ev.Event], state: State, given: Shared | None) -> None:
        stored = Shared(sources={url: source.model_copy() for url, source in state.sources.items()})
        self._custom: Any = None
        self._class: str | None = None
        self.stored_fields: Json = {}  # those of a context subclass's own fields that tools have changed
        self._fields: Json = {}
        for event in events:
            if isinstance(event, ev.ToolReturned) and event.changes:
                self._apply(event.changes, stored)
        stored.custom_context = _revived(_as_json(self._custom), self._class)
        self.live = given or stored
        self._sources = dict(state.sources)
        self._searches, self._used = len(stored.searches), stored.searches_used

    def _apply(self, changes: Json, shared: Shared) -> None:
        for search in changes.get("searches", []):
            citations = [shared.sources[url] for url in search["citations"] if url in shared.sources]
            shared.searches.append(SearchResult.model_validate(search | {"citations": citations}))
        shared.searches_used = changes.get("searches_used", shared.searches_used)
        self._class = changes.get("class", self._class)
        self.stored_fields |= changes.get("fields", {})
        if "custom" in changes:
            self._custom = _patched(self._custom, changes["custom"])

    def use_template(self, context: AgentContext) -> None:
        """Give tools the class and fields of this context. A field is recorded only once it changes."""
        self.live.template = context
        self._fields = self._own_fields()

    def _own_fields(self) -> Json:
        fields = {} if self.live.template is None else vars(self.live.template)
        return {name: _as_json(value) for name, value in fields.items() if not name.startswith("_")}

    def sources(self) -> list[ev.Source]:
        """Return the sources that are new or changed since the last call."""
        changed = {url: s.model_copy() for url, s in self.live.sources.items() if s != self._sources.get(url)}
        self._sources |= changed
        return [_as_source(source) for source in changed.values()]

    def searches(self) -> list[Json]:
        """Return the searches that are new since the last call. They cite their sources by URL."""
        new, self._searches = self.live.searches[self._searches :], len(self.live.searches)
        return [_as_json(search) | {"citations": [str(c.url) for c in search.citations]} for search in new]

    def changes(self) -> Json:
        """Return what else has changed since the last call."""
        changes: Json = {}
        if self.live.searches_used != self._used:
            changes["searches_used"] = self._used = self.live.searches_used
        before, self._fields = self._fields, self._own_fields()
        if fields := {name: value for name, value in self._fields.items() if value != before.get(name)}:
            changes["fields"] = fields
        if self.live.custom_context is None and self._custom is None:
            return changes
        custom, kind = _as_json(self.live.custom_context), type(self.live.custom_context)
        name = f"{kind.__module__}:{kind.__qualname__}" if issubclass(kind, BaseModel) else None
        if custom != self._custom:
            changes["custom"] = _patch(self._custom, custom)
        if name != self._class:
            changes["class"] = name
        self._custom, self._class = custom, name
        return changes


def _as_source(source: ev.Source) -> ev.Source:
    """Make a valid source of whatever a tool put into one."""
    texts = {name: well_formed(str(getattr(source, name) or "")) for name in SOURCE_TEXTS}
    return ev.Source(number=source.number, char_count=source.char_count or 0, **texts)


def _as_json(value: Any) -> Any:
    """Replace what cannot be stored with the name of its type: a tool that has run must still get its result."""

    def name_only(other: Any) -> str:
        return f"<{type(other).__name__}>"

    try:
        return to_data(value, name_only)
    except ValueError:
        return name_only(value)


def _patch(old: Any, new: Any) -> Json:
    if isinstance(old, dict) and isinstance(new, dict) and old.keys() <= new.keys():
        changed = [key for key in new if key not in old or old[key] != new[key]]
        return {"keys": {key: _patch(old.get(key), new[key]) for key in changed}}
    if isinstance(old, list) and isinstance(new, list) and new[: len(old)] == old:
        return {"append": new[len(old) :]}
    return {"set": new}


def _patched(old: Any, patch: Json) -> Any:
    """Apply a patch. The old value may be missing, since a fork may lack the step that set it."""
    if "keys" in patch:
        old = old if isinstance(old, dict) else {}
        return old | {key: _patched(old.get(key), inner) for key, inner in patch["keys"].items()}
    if "append" in patch:
        return (old if isinstance(old, list) else []) + patch["append"]
    return patch["set"]


def _revived(value: Any, name: str | None) -> Any:
    """Rebuild a pydantic model if its class is imported already. A name in the journal never causes an import."""
    module, _, path = (name or "").partition(":")
    with contextlib.suppress(KeyError, AttributeError, ValueError):
        kind: Any = functools.reduce(getattr, path.split("."), sys.modules[module])
        return kind.model_validate(value)
    return value
