"""From a dotted path in YAML to the object that it names."""

import contextlib
import functools
import importlib
import os
import sys
import threading
import traceback
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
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

_ENVIRON_HINT = "; .env does not reach os.environ, so export the variable, or give the tool a kwarg `${NAME}`"
_lock = threading.RLock()
# Two folders may each have a `tools.py`. The one that is not in `sys.modules` waits here.
_parked_modules: dict[Path, dict[str, ModuleType]] = defaultdict(dict)
_current: list[Path] = []  # the folder whose modules were put into `sys.modules` last
_failures: list[dict[tuple[Path | None, str], BaseException]] = []  # one for each `remembering_failures`
_found_modules: dict[tuple[str, Path | None, Path | None, str], tuple[ModuleType, list[str]]] = {}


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
def remembering_failures() -> Iterator[None]:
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
    if isinstance(name, str) and not is_dotted_path(name):
        found = registry and registry.get(name)
    elif isinstance(name, str):
        try:
            key = name, node.origin.folder, folder, os.getcwd()  # noqa: PTH109 (it is quicker)
            if key not in _found_modules:
                _found_modules[key] = _module_of(node, folder)
            module, attributes = _found_modules[key]
            found = functools.reduce(getattr, attributes, module)
        except (ConfigError, AttributeError):
            return None
    return found if isinstance(found, Hashable) else None


def load(node: Node, folder: Path | None, registry: type[Registry] | None = None) -> Any:
    """Return the object that a value names, or is. Modules are found beside its YAML, in `folder`, then as usual."""
    if not isinstance(name := node.value, str):
        return name
    if registry and not node.unset and not is_dotted_path(name):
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


def load_function(node: Node, folder: Path | None) -> Callable[..., Any]:
    """Like `load`, for a setting that has to be a function."""
    function: Callable[..., Any] = load(node, folder)
    if not callable(function):
        raise mistake(node, f"{node.value} should be a function")
    return function


def is_dotted_path(name: str) -> bool:
    return "." in name or ":" in name


def is_subclass(code: Any, base: Any) -> bool:
    """Like `issubclass`, but False if either is not a class."""
    return isinstance(code, type) and isinstance(base, type) and issubclass(code, base)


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
    home = next((place for place in places if _has_module(place, parts)), None)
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
    why = one_line(describe(error)) + (_ENVIRON_HINT if _is_unset_variable(error) else "")
    raise mistake(node, f"importing {key[1]} failed{_position(error, home)}: {why}")


def _is_unset_variable(error: BaseException) -> bool:
    frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
    return isinstance(error, KeyError) and frames[-1].f_code is type(os.environ).__getitem__.__code__


def mistake(node: Node, message: str, missing: str | None = None) -> ConfigError:
    """Make the error for one wrong value. `missing` is the name that could not be found, if that is the cause."""
    return ConfigError([Problem(str(node.origin), message, missing=missing)])


def unknown_name(node: Node, kind: str, known: Iterable[str]) -> ConfigError:
    """Make the error for a value that should name an agent or a workflow, and names none of the `known` ones."""
    return mistake(node, f"no {kind} {node.value!r}; {suggest(node.value, known)}", node.value)


def _has_module(folder: Path, parts: list[str]) -> bool:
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
    parked = _parked_modules[folder]
    _current[:] = [folder]
    for top in {path.stem for path in folder.iterdir() if path.suffix == ".py" or path.is_dir()}:
        other = _folder_of(sys.modules.get(top))
        if other and other != folder and (other in _parked_modules or top == parts[0]):
            _move(top, sys.modules, _parked_modules[other])
        if top not in sys.modules:
            _move(top, parked, sys.modules)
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
    if not frames:
        return ""
    in_home = [frame for frame in frames if home in Path(frame.filename).parents]
    own = [frame for frame in in_home if "site-packages" not in frame.filename]
    last = (own or frames)[-1]
    return f" at {last.filename}:{last.lineno}"
