"""The two layers below YAML: the `.env` file and the process's variables."""

import io
import os
from collections.abc import Iterator
from pathlib import Path

from dotenv.parser import parse_stream
from dotenv.variables import parse_variables
from pydantic_settings import BaseSettings, EnvSettingsSource, SettingsError

from sgr_core.config.models import Settings
from sgr_core.config.tree import EMPTY, Node, Origin, merge
from sgr_core.config.validate import checked
from sgr_core.config.yaml_file import read_text
from sgr_core.errors import ConfigError, Problem

PREFIX = "SGR__"


class Environment:
    """Reading it never changes `os.environ`."""

    def __init__(self, settings: type[BaseSettings], folder: Path | None, problems: list[Problem]) -> None:
        files = [place / ".env" for place in (folder, Path()) if place and (place / ".env").is_file()]
        self._saved: dict[str, str] = {}
        saved = list(self._read(files[0], problems)) if files else []
        exported = [(name, value, Origin(name)) for name, value in sorted(os.environ.items())]
        source = EnvSettingsSource(settings)
        self.layers = tuple(self._layer(variables, source, problems) for variables in (saved, exported))

    def get(self, name: str) -> str | None:
        return os.environ.get(name, self._saved.get(name))

    def _read(self, path: Path, problems: list[Problem]) -> Iterator[tuple[str, str, Origin]]:
        try:
            text = read_text(path)
        except ConfigError as error:
            problems += error.problems
            return
        for entry in parse_stream(io.StringIO(text)):
            typed = entry.original.string
            line = entry.original.line + typed[: len(typed) - len(typed.lstrip())].count("\n")
            if entry.error or (entry.key and entry.value is None) or "\0" in typed:
                # The file may belong to another program too, so only our own lines can stop a load.
                ours = PREFIX in typed.upper() or "API_KEY" in typed or "\0" in typed
                advice = "write NAME=value, close any quote, and save the file as UTF-8"
                problems.append(Problem(f"{path}:{line}", f"cannot read this line; {advice}", not ours))
            elif entry.key and entry.value is not None:
                known = {**self._saved, **os.environ}
                self._saved[entry.key] = "".join(part.resolve(known) for part in parse_variables(entry.value))
                yield entry.key, self._saved[entry.key], Origin(f"{entry.key} in {path}", line)

    def _layer(
        self, variables: list[tuple[str, str, Origin]], source: EnvSettingsSource, problems: list[Problem]
    ) -> Node:
        """Each variable is decoded alone, so that its value keeps its name as its origin."""
        layer = EMPTY
        for name, value, origin in variables:
            if not name.upper().startswith(PREFIX) or (
                not value and not name.upper().endswith(("_DIR", "PROXY"))
            ):
                continue
            source.env_vars = {name.lower(): value}
            try:
                decoded = source()
            except SettingsError:
                problems.append(
                    Problem(str(origin), "should be JSON, since it sets a list or a whole section")
                )
                continue
            as_named = EMPTY.with_value(name.lower().split("__")[1:], Node(value, origin))
            layer = merge(layer, Node.of(decoded, origin) if decoded else as_named)
        return checked(layer, Settings, self.get, problems)
