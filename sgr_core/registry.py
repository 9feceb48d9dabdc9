"""Registries map the names used in YAML to classes. Subclassing a base class registers the subclass."""

import functools
import importlib
import logging
from collections.abc import Iterable
from typing import Any, ClassVar

from sgr_core._text import plain_name

logger = logging.getLogger(__name__)


class Registry:
    """Finds items by name: first as typed, then ignoring case and underscores, then ignoring a final "tool"."""

    _builtins: ClassVar[str]  # the module whose import registers the built-in items
    _items: ClassVar[dict[str, list[tuple[str, Any]]]]  # normalized name -> (name, item) pairs, oldest first

    def __init_subclass__(cls, home: str) -> None:
        cls._builtins, cls._items = home, {}

    @classmethod
    def register(cls, item: Any = None, name: str | None = None) -> Any:
        """Register the class or function `item` under its own name and `name`. Also works as a decorator."""
        if item is None:
            return lambda decorated: cls.register(decorated, name)
        for spelling in dict.fromkeys(filter(None, [name, getattr(item, "__name__", None)])):
            cls._entries().setdefault(plain_name(spelling), []).append((spelling, item))
        return item

    @classmethod
    def get(cls, name: str) -> Any:
        """Return the item that best matches `name`, or None. Among equal matches, the newest wins."""
        similar = cls._entries().get(plain_name(name), [])
        exact = [item for spelling, item in similar if spelling == name]
        close = [item for spelling, item in similar if _fold_case(spelling) == _fold_case(name)]
        items = exact or close or [item for _, item in similar]
        if len(modules := tuple(dict.fromkeys(item.__module__ for item in items))) > 1:
            _warn_once(name, modules)
        return items[-1] if items else None

    @classmethod
    def names(cls) -> list[str]:
        """Return every registered name."""
        return [spelling for entries in cls._entries().values() for spelling, _ in entries]

    @classmethod
    def list_items(cls) -> list[Any]:
        """Return every registered item once."""
        items = [item for entries in cls._entries().values() for item in dict(entries).values()]
        return list(dict.fromkeys(items))

    @classmethod
    def resolve(cls, names: Iterable[str]) -> tuple[list[Any], list[str]]:
        """Look up each of `names`. Return the items that were found and the names that were not."""
        found = {name: cls.get(name) for name in names}
        return [item for item in found.values() if item], [name for name in found if not found[name]]

    @classmethod
    def clear(cls) -> None:
        """Remove everything except the built-in items."""
        for entries in cls._entries().values():
            entries[:] = [entry for entry in entries if entry[1].__module__.startswith(cls._builtins)]

    @classmethod
    def _entries(cls) -> dict[str, list[tuple[str, Any]]]:
        importlib.import_module(cls._builtins)
        return cls._items


def _fold_case(name: str) -> str:
    return name.replace("_", "").lower()


@functools.cache
def _warn_once(name: str, modules: tuple[str, ...]) -> None:
    message = "%r is defined in %s; using the last. Set base_class to a dotted path to choose."
    logger.warning(message, name, " and ".join(modules))


class ToolRegistry(Registry, home="sgr_core.tools"):
    """Tools, for an agent's `tools` list."""


class AgentRegistry(Registry, home="sgr_core.agents"):
    """Strategies, for an agent's `base_class`."""


class StreamingGeneratorRegistry(Registry, home="sgr_core.streaming"):
    """Stream formats, for `execution.streaming_generator`."""
