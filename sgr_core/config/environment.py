"""Reads settings from the `.env` file and from environment variables."""

import io
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from dotenv.parser import parse_stream
from dotenv.variables import Atom, Variable, parse_variables
from pydantic_settings import BaseSettings, EnvSettingsSource, SettingsError

from sgr_core.config.secrets import is_secret_path
from sgr_core.config.sections.document import Settings
from sgr_core.config.tree import DEFINITION_SECTIONS, EMPTY, Node, Origin
from sgr_core.config.validate import checked
from sgr_core.config.yaml_file import parse_scalar, read_text
from sgr_core.errors import ConfigError, Problem

PREFIX = "SGR__"
_ENV_PREFIX = re.compile(r"\$\{env[:.](?=[A-Za-z_])", re.IGNORECASE)
_ONE_UNDERSCORE = re.compile("SGR_(LLM|SEARCH|EXECUTION|PROMPTS|STORAGE|SERVER)_", re.IGNORECASE)


class Environment:
    """The `.env` file and the environment variables, as two layers. It never changes `os.environ`."""

    def __init__(self, settings: type[BaseSettings], files: list[Path], problems: list[Problem]) -> None:
        """Read the first of `files` that exists, and add any mistakes to `problems`."""
        files = [file for file in files if os.path.isfile(file)]  # noqa: PTH113 (it never raises)
        self._dotenv: dict[str, str] = {}
        from_file = list(self._read(files[0], problems)) if files else []
        exported = [(name, value, Origin(name)) for name, value in sorted(os.environ.items())]
        source = EnvSettingsSource(settings)
        self.layers = tuple(self._layer(variables, source, problems) for variables in (from_file, exported))

    def get(self, name: str) -> str | None:
        """Return a variable. An empty one in the environment does not hide the value in `.env`."""
        return os.environ.get(name) or self._dotenv.get(name, os.environ.get(name))

    def _read(self, path: Path, problems: list[Problem]) -> Iterator[tuple[str, str, Origin]]:
        try:
            text = read_text(path)
        except ConfigError as error:
            problems += error.problems
            return
        for entry in parse_stream(io.StringIO(text)):
            raw = entry.original.string
            line = entry.original.line + raw[: len(raw) - len(raw.lstrip())].count("\n")
            has_no_value = entry.key and (entry.value is None or _holds_a_secret(entry.key))
            if entry.error or has_no_value or "\0" in raw:
                # The file may belong to another program too, so only our own lines can stop a load.
                ours = PREFIX in raw.upper() or "API_KEY" in raw or "\0" in raw
                advice = "write NAME=value, close any quote, and save the file as UTF-8"
                problems.append(Problem(f"{path}:{line}", f"cannot read this line; {advice}", not ours))
            elif entry.key and entry.value is not None:
                known = {**self._dotenv, **os.environ}
                parts = parse_variables(_ENV_PREFIX.sub("${", entry.value))
                value = "".join(_resolve(part, known) for part in parts)
                self._dotenv[entry.key] = value
                yield entry.key, value, Origin(f"{entry.key} in {path}", line)

    def _layer(
        self, variables: list[tuple[str, str, Origin]], source: EnvSettingsSource, problems: list[Problem]
    ) -> Node:
        """Build a layer. Variables are decoded one at a time, so that each value has its own origin."""
        layer = EMPTY
        for name, text, origin in sorted(variables, key=lambda variable: variable[0].count("__")):
            parts, text = name.split("__")[1:], text.strip()
            if _holds_a_secret(name):
                if name.upper().startswith("SGR_"):
                    problems.append(Problem(name.partition(":")[0], "write NAME=value, with = instead of :"))
            elif not name.upper().startswith(PREFIX):
                if _ONE_UNDERSCORE.match(name):
                    advice = "write two underscores after SGR and between the parts, as in SGR__LLM__API_KEY"
                    problems.append(Problem(str(origin), f"has no effect; {advice}", warning=True))
            elif not all(parts):
                problems.append(Problem(str(origin), "names no setting; write it like SGR__LLM__MODEL"))
            elif parts[0].lower() in DEFINITION_SECTIONS:
                advice = "definitions come from YAML, where a value can be ${VARIABLE}"
                problems.append(Problem(str(origin), f"has no effect; {advice}", warning=True))
            elif text or name.upper().endswith(("_DIR", "PROXY")):
                try:
                    layer = _put(layer, *_decode(name, text, origin, source), origin)
                except (SettingsError, RecursionError):
                    why = 'should be JSON, such as ["a", "b"], since it sets a list or a whole section'
                    problems.append(Problem(str(origin), why))
        return checked(layer, Settings, self.get, problems)


def _resolve(part: Atom, variables: dict[str, str]) -> str:
    """Expand part of a `.env` value. A form such as `${ KEY }` is kept, so that it is refused later."""
    if isinstance(part, Variable) and part.name not in variables and not part.name.isidentifier():
        return part.default or f"${{{part.name}}}"
    return part.resolve(variables)


def _holds_a_secret(name: str) -> bool:
    """Whether a name is really `API_KEY:value`. It is read as a name if the value has an `=` in it."""
    before, colon, _ = name.partition(":")
    return bool(colon) and is_secret_path(tuple(before.lower().split("__")))


def _decode(name: str, text: str, origin: Origin, source: EnvSettingsSource) -> tuple[list[str], Node]:
    """Return the path that a variable sets and its value. Scalars are read as they are in YAML."""
    source.env_vars = {name.lower(): text}
    path: list[str] = []
    value: Any = source()
    for part in name.split("__")[1:]:
        key, value = next(iter(value.items())) if isinstance(value, dict) and value else (part.lower(), None)
        path.append(part if path[-1:] == ["env"] else key)
    is_json = isinstance(value, list | dict) and not path[-1].endswith("_str")
    if is_json:
        return path, Node.of(value, origin)
    return path, parse_scalar(text, origin) if text else Node("", origin)


def _put(block: Node, path: list[str], node: Node, origin: Origin) -> Node:
    if not path:
        return node
    return Node(block.fields | {path[0]: _put(block.get(path[0]), path[1:], node, origin)}, origin)
