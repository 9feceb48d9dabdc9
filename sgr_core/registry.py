"""Registries: from a name in YAML to a class. Subclassing a base class registers the subclass."""

import importlib
import logging
from collections.abc import Iterable
from typing import Any, ClassVar

from sgr_core.text import plain_name

logger = logging.getLogger(__name__)


class Registry:
    """Names match in any spelling: `web_search_tool`, `WebSearchTool` and `web_search` are one."""

    _home: ClassVar[str]  # the module whose import registers the built-in items
    _items: ClassVar[dict[str, list[tuple[str, Any]]]]  # by plain name, the latest last

    def __init_subclass__(cls, home: str) -> None:
        cls._home, cls._items = home, {}

    @classmethod
    def register(cls, item: Any = None, name: str | None = None) -> Any:
        """Register an item under its own name and `name`. Works as a decorator too."""
        if item is None:
            return lambda decorated: cls.register(decorated, name)
        for spelling in dict.fromkeys([name or item.__name__, item.__name__]):
            cls._entries().setdefault(plain_name(spelling), []).append((spelling, item))
        return item

    @classmethod
    def get(cls, name: str) -> Any:
        """The item registered last under that name, or None."""
        items = [item for _, item in cls._entries().get(plain_name(name), [])]
        if len({item.__module__ for item in items}) > 1:
            homes = " and ".join(dict.fromkeys(item.__module__ for item in items))
            logger.warning("%r is defined in %s; using the last. A dotted base_class chooses.", name, homes)
        return items[-1] if items else None

    @classmethod
    def names(cls) -> list[str]:
        return [spelling for entries in cls._entries().values() for spelling, _ in entries]

    @classmethod
    def list_items(cls) -> list[Any]:
        return list(dict.fromkeys(entries[-1][1] for entries in cls._entries().values() if entries))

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

    @classmethod
    def _entries(cls) -> dict[str, list[tuple[str, Any]]]:
        importlib.import_module(cls._home)
        return cls._items


class ToolRegistry(Registry, home="sgr_core.tools"):
    """Tools, for an agent's `tools` list."""


class AgentRegistry(Registry, home="sgr_core.agents"):
    """Strategies, for an agent's `base_class`."""


class StreamingGeneratorRegistry(Registry, home="sgr_core.streaming"):
    """Stream formats, for `execution.streaming_generator`."""
