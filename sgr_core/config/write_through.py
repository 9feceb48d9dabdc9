"""Settings objects that write each change through to the config or definition that they came from."""

from collections.abc import Callable, Iterator
from typing import Any

from pydantic import BaseModel, ConfigDict

from sgr_core.config.secrets import masked
from sgr_core.config.tree import EMPTY, KeyPath, Node

Write = Callable[[tuple[str, ...], Any], None]


class Section(BaseModel):
    """A block of settings. Changing one that came from a config or definition changes its owner too."""

    __slots__ = ("_source", "_write")  # slots, not private attributes: copies must not inherit them
    model_config = ConfigDict(extra="allow", defer_build=True, allow_inf_nan=False, hide_input_in_errors=True)

    def __repr_args__(self) -> Iterator[tuple[str | None, Any]]:
        """Mask secrets. The source tree tells which values came from variables."""
        tree, path = getattr(self, "_source", (EMPTY, ()))
        for name, value in super().__repr_args__():
            if _holds_sections(value) or not isinstance(value, str | int | float | list | dict):
                yield name, value
            else:
                node = tree.get(*path, str(name))
                yield name, masked(node if node.plain() == value else Node.of(value), (*path, str(name)))

    def __setattr__(self, name: str, value: Any) -> None:
        if not name.startswith("_") and (write := getattr(self, "_write", None)):
            write((name,), value)
        super().__setattr__(name, value)


def _holds_sections(value: Any) -> bool:
    items = list(value.values()) if isinstance(value, dict) else value
    return isinstance(items, list) and any(isinstance(item, Section) for item in items)


def watch(value: Any, write: Write, tree: Node, path: KeyPath = ()) -> Any:
    """Return the value, set up to call `write(path, new_value)` when it or anything in it changes."""
    if isinstance(value, Section):
        object.__setattr__(value, "_write", write)
        object.__setattr__(value, "_source", (tree, path))
        for store in (value.__dict__, value.model_extra or {}):
            for name, item in store.items():
                store[name] = watch(item, _for_field(write, name), tree, (*path, name))
        return value
    if type(value) not in (list, dict):
        return value
    watched: Any = _List(value) if isinstance(value, list) else _Dict(value)
    for key, item in list(enumerate(value) if isinstance(value, list) else value.items()):
        type(value).__setitem__(watched, key, watch(item, _for_item(watched, key), tree, (*path, key)))
    watched.changed = lambda: write((), watched)
    return watched


def _for_field(write: Write, name: str) -> Write:
    return lambda path, value: write((name, *path), value)


def _for_item(container: Any, key: str | int) -> Write:
    """A list or dict is written as a whole, so apply the change to the item first."""

    def write(path: tuple[str, ...], value: Any) -> None:
        target = container[key]
        for name in path[:-1]:
            target.model_fields_set.add(name)
            target = getattr(target, name)
        if path:
            BaseModel.__setattr__(target, path[-1], value)
        container.changed()

    return write


def _observable(base: type, methods: str) -> Any:
    def wrap(name: str) -> Callable[..., Any]:
        def method(self: Any, *args: Any, **kwargs: Any) -> Any:
            result = getattr(base, name)(self, *args, **kwargs)
            self.changed()
            return result

        return method

    body = {name: wrap(name) for name in f"__setitem__ __delitem__ pop clear {methods}".split()}
    return type(base.__name__, (base,), body | {"__reduce_ex__": lambda self, _: (base, (base(self),))})


_List = _observable(list, "append extend insert remove sort reverse __iadd__")
_Dict = _observable(dict, "update setdefault popitem __ior__")
