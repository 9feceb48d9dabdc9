"""From a dotted path in YAML to the object that it names."""

import contextlib
import functools
import importlib
import os
import sys
import threading
import traceback
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from pathlib import Path
from types import ModuleType
from typing import Any, cast

from sgr_core._text import one_line, suggest
from sgr_core.config import Config
from sgr_core.config.layers import effective
from sgr_core.config.snapshot import current_name
from sgr_core.config.tree import Node
from sgr_core.errors import ConfigError, Problem, describe
from sgr_core.registry import Registry

_ENVIRON = "; .env does not reach os.environ, so export the variable, or give the tool a kwarg `${NAME}`"
_lock = threading.RLock()
# Two folders may each have a `tools.py`. The one that is not in `sys.modules` waits here.
_shelves: dict[Path, dict[str, ModuleType]] = defaultdict(dict)
_current: list[Path] = []  # the folder whose modules were put into `sys.modules` last
_failures: list[dict[tuple[Path | None, str], BaseException]] = []  # for each `failing_once` that is open
_peeked: dict[tuple[str, Path | None, Path | None, str], tuple[ModuleType, list[str]]] = {}


def import_named(config: Config) -> None:
    """Import each `base_class`, so that what a name finds in a registry does not depend on what ran before."""
    if config.unloaded:
        with _lock:
            for key, definition in list(config.unloaded.items()):
                own = effective(definition.layers, config.variable)
                for block in (own, *own.get("tools").items):
                    peek(block.get("base_class"), config.config_dir)
                config.unloaded.pop(key, None)


@contextlib.contextmanager
def failing_once() -> Iterator[None]:
    """Inside this block, a module that fails to import is not run again."""
    with _lock:
        _failures.append({})
        try:
            yield
        finally:
            _failures.pop()


def peek(node: Node, folder: Path | None, registry: type[Registry] | None = None) -> Any:
    """Like `load`, but quick enough for every run, and None for what cannot be loaded."""
    found = name = node.value
    if isinstance(name, str) and "." not in name and ":" not in name:
        found = registry and registry.get(name)
    elif isinstance(name, str):
        try:
            if (key := (name, node.origin.folder, folder, os.getcwd())) not in _peeked:  # noqa: PTH109
                _peeked[key] = _module_of(node, folder)
            found = functools.reduce(getattr, _peeked[key][1], _peeked[key][0])
        except (ConfigError, AttributeError):
            return None
    return found if isinstance(found, Hashable) else None


def load(node: Node, folder: Path | None, registry: type[Registry] | None = None) -> Any:
    """Return the object that a value names, or is. Modules are found beside its YAML, in `folder`, then as usual."""
    if not isinstance(name := node.value, str):
        return name
    if registry and not node.unset and "." not in name and ":" not in name:
        if found := registry.get(name):
            return found
        raise mistake(node, f"nothing is registered as {name!r}; {suggest(name, registry.names())}")
    module, rest = _module_of(node, folder)
    try:
        return functools.reduce(getattr, rest, module)
    except AttributeError as error:
        known = [key for key in dir(error.obj) if not key.startswith("_")]
        source = getattr(module, "__file__", None) or module.__name__
        raise mistake(node, f"{source} has no {error.name!r}; {suggest(rest[-1], known)}") from None


def _module_of(node: Node, folder: Path | None) -> tuple[ModuleType, list[str]]:
    """Return the module that a dotted path starts with, and the attributes that are left."""
    name = current_name(node.value)
    parts = name.replace(":", ".").split(".")
    if node.unset:
        raise mistake(node, node.unset)
    if "<locals>" in parts or "<lambda>" in parts:
        raise mistake(node, f"{name} is gone: another program made it; resume the run from there")
    if len(parts) == 1 or "py" in parts[1:] or not all(part.isidentifier() for part in parts):
        example = parts[-1] if parts[-1].isidentifier() and parts[-1] != "py" else "name"
        raise mistake(node, f"{name!r} should be a dotted path, such as tools.{example}", parts[0])
    places = list(dict.fromkeys(place for place in (node.origin.folder, folder, Path.cwd()) if place))
    home = next((place for place in places if _holds(place, parts)), None)
    if home and parts[0] in sys.stdlib_module_names:
        raise mistake(node, f"{home / parts[0]}.py has the name of one of Python's own modules; rename it")
    with _lock:
        failures, key = _failures[-1] if _failures else {}, (home, ".".join(parts[:-1]))
        if key not in failures:
            try:
                return _import_from(home, parts) if home else _import(parts)
            except (Exception, SystemExit) as raised:
                failures[key] = raised
    error = failures[key]
    if isinstance(error, ModuleNotFoundError) and error.name == parts[0]:
        looked = ", ".join(map(str, places))
        raise mistake(node, f"no module {parts[0]!r}; looked in {looked} and Python's path", parts[0])
    why = one_line(describe(error)) + (_ENVIRON if _is_unset_variable(error) else "")
    raise mistake(node, f"importing {key[1]} failed{_position(error, home)}: {why}")


def _is_unset_variable(error: BaseException) -> bool:
    frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
    return isinstance(error, KeyError) and frames[-1].f_code is type(os.environ).__getitem__.__code__


def mistake(node: Node, message: str, missing: str | None = None) -> ConfigError:
    """Make the error for one wrong value. `missing` is the name that could not be found, if that is the cause."""
    return ConfigError([Problem(str(node.origin), message, missing=missing)])


def _holds(folder: Path, parts: list[str]) -> bool:
    top = folder / parts[0]
    signs = (top.with_suffix(".py"), top / "__init__.py", top / f"{parts[1]}.py", top / parts[1])
    return any(map(os.path.exists, signs))


def _import(parts: list[str]) -> tuple[ModuleType, list[str]]:
    """Import the longest start of the path that is a module. Returns it, and the attributes that are left."""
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
    if _current == [folder] and _folder_of(module := sys.modules.get(".".join(parts[:-1]))) == folder:
        return cast(ModuleType, module), parts[-1:]
    shelf, _current[:] = _shelves[folder], [folder]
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
    """Return the file and line at which the user's own code went wrong."""
    if isinstance(error, SyntaxError):
        return f" at {error.filename}:{error.lineno}"
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.name == "<module>"]
    own = [
        f for f in frames if home and home in Path(f.filename).parents and "site-packages" not in f.filename
    ]
    return "".join(f" at {frame.filename}:{frame.lineno}" for frame in (own or frames)[-1:])
