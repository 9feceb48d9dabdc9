"""Writing a project, and reading what the commands say of it."""

import json
import textwrap
from pathlib import Path

from typer.testing import CliRunner

from sgr_core import Config, ConfigError, GlobalConfig
from sgr_core.cli import app


def write(name, text):
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(textwrap.dedent(text).removeprefix("\n"), "utf-8")
    return path


def load(text, name="config.yaml"):
    return Config.from_yaml(write(name, text))


def mistakes(text):
    """The lines of the error that loading the text gives."""
    try:
        load(text)
    except ConfigError as error:
        return str(error).splitlines()
    return []


def command(*words):
    GlobalConfig.reset()
    return CliRunner().invoke(app, words, catch_exceptions=False)


def checked(*words):
    """The lines of `sgr check`, without its summary."""
    return command("check", *words).stdout.splitlines()[:-1]


def explained(agent, *words):
    return json.loads(command("explain", agent, "--json", *words).stdout)


def assert_lines(lines, *expected):
    """Each line starts with its place and holds its words, and there is no other line."""
    assert len(lines) == len(expected), "\n".join(lines)
    for line, (place, *words) in zip(lines, expected, strict=True):
        assert line.startswith(f"{place}:") and all(word in line for word in words), line
