"""Registries: from a name in YAML to a class. Subclassing a base class registers the subclass."""

import functools
import importlib
import logging
from collections.abc import Iterable
from typing import Any, ClassVar

from sgr_core._text import plain_name

logger = logging.getLogger(__name__)


class Registry:
    """A name is looked up as typed, then in any case with or without underscores, then with or without "tool"."""

    _home: ClassVar[str]  # the module whose import registers the built-in items
    _items: ClassVar[dict[str, list[tuple[str, Any]]]]  # by plain name, the latest last
    _found: ClassVar[dict[str, Any]]  # what `get` has answered since the last change

    def __init_subclass__(cls, home: str) -> None:
        cls._home, cls._items, cls._found = home, {}, {}

    @classmethod
    def register(cls, item: Any = None, name: str | None = None) -> Any:
        """Register an item under its own name and `name`. Works as a decorator too."""
        if item is None:
            return lambda decorated: cls.register(decorated, name)
        for spelling in dict.fromkeys(filter(None, [name, getattr(item, "__name__", None)])):
            cls._entries().setdefault(plain_name(spelling), []).append((spelling, item))
        cls._found = {}
        return item

    @classmethod
    def get(cls, name: str) -> Any:
        """The item that fits the name best, and of equals the one registered last; or None."""
        if name in (found := cls._found):
            return found[name]
        alike = cls._entries().get(plain_name(name), [])
        exact = [item for spelling, item in alike if spelling == name]
        close = [item for spelling, item in alike if _folded(spelling) == _folded(name)]
        items = exact or close or [item for _, item in alike]
        if len(homes := tuple(dict.fromkeys(item.__module__ for item in items))) > 1:
            _warn_once(name, homes)
        return found.setdefault(name, items[-1]) if items else None

    @classmethod
    def names(cls) -> list[str]:
        return [spelling for entries in cls._entries().values() for spelling, _ in entries]

    @classmethod
    def list_items(cls) -> list[Any]:
        return list(
            dict.fromkeys(item for entries in cls._entries().values() for item in dict(entries).values())
        )

    @classmethod
    def resolve(cls, names: Iterable[str]) -> tuple[list[Any], list[str]]:
        """The items that were found, and the names that were not."""
        found = {name: cls.get(name) for name in names}
        return [item for item in found.values() if item], [name for name in found if not found[name]]

    @classmethod
    def clear(cls) -> None:
        """Forget everything but the built-in items."""
        for entries in cls._entries().values():
            entries[:] = [entry for entry in entries if entry[1].__module__.startswith(cls._home)]
        cls._found = {}

    @classmethod
    def _entries(cls) -> dict[str, list[tuple[str, Any]]]:
        importlib.import_module(cls._home)
        return cls._items


def _folded(name: str) -> str:
    return name.replace("_", "").lower()


@functools.cache
def _warn_once(name: str, homes: tuple[str, ...]) -> None:
    logger.warning(
        "%r is defined in %s; using the last. A dotted base_class chooses.", name, " and ".join(homes)
    )


class ToolRegistry(Registry, home="sgr_core.tools"):
    """Tools, for an agent's `tools` list."""


class AgentRegistry(Registry, home="sgr_core.agents"):
    """Strategies, for an agent's `base_class`."""


class StreamingGeneratorRegistry(Registry, home="sgr_core.streaming"):
    """Stream formats, for `execution.streaming_generator`."""
