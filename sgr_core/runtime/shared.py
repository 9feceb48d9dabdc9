"""Recording what tools change in the context, and bringing it back on a resume."""

import contextlib
import functools
import sys
from typing import Any

from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from sgr_core import events as ev
from sgr_core.state import State
from sgr_core.text import Json, nested_too_deep, well_formed
from sgr_core.tools.context import SearchResult, Shared


class SharedContext:
    """Only differences are recorded, so that a context that grows does not make the journal grow faster."""

    def __init__(self, events: list[ev.Event], state: State, given: Shared | None) -> None:
        stored = Shared(sources={url: source.model_copy() for url, source in state.sources.items()})
        self._custom: Any = None
        self._class: str | None = None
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
        if "custom" in changes:
            self._custom = _patched(self._custom, changes["custom"])

    def sources(self) -> list[ev.Source]:
        """Those that are new or changed since the last time."""
        changed = {url: s.model_copy() for url, s in self.live.sources.items() if s != self._sources.get(url)}
        self._sources |= changed
        return [ev.Source(**well_formed(source.model_dump())) for source in changed.values()]

    def changes(self) -> Json:
        """What else has changed since the last time."""
        live, changes = self.live, dict[str, Any]()
        if searches := live.searches[self._searches :]:
            changes["searches"] = [
                _as_json(s) | {"citations": [c.url for c in s.citations]} for s in searches
            ]
        if live.searches_used != self._used:
            changes["searches_used"] = live.searches_used
        self._searches, self._used = len(live.searches), live.searches_used
        if live.custom_context is not None or self._custom is not None:
            custom, kind = _as_json(live.custom_context), type(live.custom_context)
            name = f"{kind.__module__}:{kind.__qualname__}" if issubclass(kind, BaseModel) else None
            changes |= {"custom": _patch(self._custom, custom)} if custom != self._custom else {}
            changes |= {"class": name} if name != self._class else {}
            self._custom, self._class = custom, name
        return changes


def _as_json(value: Any) -> Any:
    """What cannot be stored leaves only the name of its type. A tool that has run must still get its result."""

    def name_only(other: Any) -> str:
        return f"<{type(other).__name__}>"

    try:
        data = to_jsonable_python(well_formed(value), inf_nan_mode="strings", fallback=name_only)
    except (ValueError, TypeError, RecursionError):
        return name_only(value)
    return name_only(value) if nested_too_deep(data) else data


def _patch(old: Any, new: Any) -> Json:
    if isinstance(old, dict) and isinstance(new, dict) and old.keys() <= new.keys():
        return {
            "keys": {
                key: _patch(old.get(key), new[key]) for key in new if key not in old or old[key] != new[key]
            }
        }
    if isinstance(old, list) and isinstance(new, list) and new[: len(old)] == old:
        return {"append": new[len(old) :]}
    return {"set": new}


def _patched(old: Any, patch: Json) -> Any:
    if "keys" in patch:
        return old | {key: _patched(old.get(key), inner) for key, inner in patch["keys"].items()}
    return old + patch["append"] if "append" in patch else patch["set"]


def _revived(value: Any, name: str | None) -> Any:
    """A pydantic model again, if binding the tools has imported its class. The journal imports nothing."""
    module, _, path = (name or "").partition(":")
    with contextlib.suppress(KeyError, AttributeError, ValueError):
        kind: Any = functools.reduce(getattr, path.split("."), sys.modules[module])
        return kind.model_validate(value)
    return value
