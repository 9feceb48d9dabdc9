"""From a dotted path in YAML to the object that it names."""

import functools
import importlib
import sys
import threading
import traceback
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from types import ModuleType
from typing import Any

from sgr_core.config.tree import Node
from sgr_core.errors import ConfigError, describe
from sgr_core.registry import Registry
from sgr_core.text import one_line, suggest

_lock = threading.RLock()
# Two folders may each have a `tools.py`. The one that is not in `sys.modules` waits here.
_shelves: dict[Path, dict[str, ModuleType]] = defaultdict(dict)


def load(node: Node, folder: Path | None, registry: type[Registry] | None = None) -> Any:
    """The object that a value names, or is. Modules are found beside its YAML, in `folder`, then as usual."""
    if not isinstance(name := node.value, str):
        return name
    if node.unset:
        raise _wrong(node, node.unset)
    parts = name.replace(":", ".").split(".")
    if len(parts) == 1 and registry:
        if found := registry.get(name):
            return found
        raise _wrong(node, f"nothing is registered as {name!r}; {suggest(name, registry.names())}")
    if "<locals>" in parts or "<lambda>" in parts:
        raise _wrong(
            node, f"{name} is gone: it was made in a program that is not this one; resume from there"
        )
    if len(parts) == 1 or not all(part.isidentifier() for part in parts):
        raise _wrong(node, f"{name!r} should be a dotted path, such as tools.{parts[-1] or 'name'}")
    places = list(dict.fromkeys(place for place in (node.origin.folder, folder, Path.cwd()) if place))
    home = next((place for place in places if _holds(place, parts)), None)
    if home and parts[0] in sys.stdlib_module_names:
        raise _wrong(node, f"{home / parts[0]}.py has the name of one of Python's own modules; rename it")
    try:
        with _lock:
            module, rest = _import_from(home, parts) if home else _import(parts)
    except (Exception, SystemExit) as error:
        if isinstance(error, ModuleNotFoundError) and error.name == parts[0]:
            looked = ", ".join(map(str, places))
            raise _wrong(
                node, f"no module {parts[0]!r} for {name}; looked in {looked} and Python's path"
            ) from None
        raise _wrong(
            node, f"importing {name} failed{_position(error, home)}: {one_line(describe(error))}"
        ) from None
    try:
        return functools.reduce(getattr, rest, module)
    except AttributeError as error:
        known = [key for key in dir(error.obj) if not key.startswith("_")]
        raise _wrong(node, f"{module.__name__} has no {error.name!r}; {suggest(rest[-1], known)}") from None


def _wrong(node: Node, message: str) -> ConfigError:
    return ConfigError([node.problem(message)])


def _holds(folder: Path, parts: list[str]) -> bool:
    top = folder / parts[0]
    signs = (top.with_suffix(".py"), top / "__init__.py", top / f"{parts[1]}.py", top / parts[1])
    return any(sign.exists() for sign in signs)


def _import(parts: list[str]) -> tuple[ModuleType, list[str]]:
    """The longest start of the path that is a module, and the attributes that are left."""
    module = importlib.import_module(parts[0])
    for count in range(2, len(parts)):
        name = ".".join(parts[:count])
        try:
            module = importlib.import_module(name)
        except ModuleNotFoundError as error:
            if error.name != name:
                raise
            return module, parts[count - 1 :]
    return module, parts[-1:]


def _import_from(folder: Path, parts: list[str]) -> tuple[ModuleType, list[str]]:
    shelf = _shelves[folder]
    for top in {path.stem for path in folder.iterdir() if path.suffix == ".py" or path.is_dir()}:
        other = _folder_of(sys.modules.get(top))
        if other and other != folder and (other in _shelves or top == parts[0]):
            _move(top, sys.modules, _shelves[other])
        if top not in sys.modules:
            _move(top, shelf, sys.modules)
    importlib.invalidate_caches()
    sys.path.insert(0, str(folder))
    try:
        return _import(parts)
    finally:
        sys.path.remove(str(folder))
        if str(folder) not in sys.path:
            sys.path.append(str(folder))  # for imports inside functions, where it shadows nothing


def _folder_of(module: ModuleType | None) -> Path | None:
    places: Iterable[str | None] = getattr(module, "__path__", None) or [getattr(module, "__file__", None)]
    return next((Path(place).parent.resolve() for place in places if place), None)


def _move(top: str, source: dict[str, ModuleType], target: dict[str, ModuleType]) -> None:
    for name in [name for name in source if name.partition(".")[0] == top]:
        target[name] = source.pop(name)


def _position(error: BaseException, home: Path | None) -> str:
    """Where the user's own code went wrong."""
    if isinstance(error, SyntaxError):
        return f" at {error.filename}:{error.lineno}"
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.name == "<module>"]
    own = [
        f for f in frames if home and home in Path(f.filename).parents and "site-packages" not in f.filename
    ]
    return "".join(f" at {frame.filename}:{frame.lineno}" for frame in (own or frames)[-1:])
