"""The options that commands share, and the project that they name."""

import contextlib
import json
import logging
import os
import shlex
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TextIO

import typer

from sgr_core.errors import ConfigError, UsageError

if TYPE_CHECKING:
    from sgr_core.config import Config

ConfigFile = Annotated[
    Path | None,
    typer.Option(
        "-c", "--config", "--config-file", metavar="FILE", help="The config. By default config.yaml."
    ),
]
AgentsFiles = Annotated[
    list[Path] | None,
    typer.Option(
        "-a",
        "--agents",
        "--agents-file",
        metavar="FILE",
        help="Definitions; repeatable. By default agents.yaml.",
    ),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
Local = Annotated[bool, typer.Option("--local", help="Use a small model on this machine. It needs no key.")]
NewRunId = Annotated[
    str | None, typer.Option("--run-id", metavar="ID", help="Name the run. The same id continues it.")
]
Resource = Annotated[
    str | None, typer.Option("--resource", metavar="ID", help="The owner of the run and its thread.")
]
Model = Annotated[str | None, typer.Option("--model", metavar="NAME", help="Use this model.")]
Context = Annotated[
    list[str] | None,
    typer.Option(
        "--context", metavar="KEY=TEXT", help="A value for tools and prompts, or a JSON object; repeatable."
    ),
]


def new_app(about: str) -> typer.Typer:
    return typer.Typer(
        help=about,
        no_args_is_help=True,
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,  # they would print local variables, keys among them
        context_settings={"help_option_names": ["-h", "--help"]},
    )


@dataclass
class Project:
    """The config and agent files that a command was given, or that it finds by default."""

    config_option: Path | None = None
    agents_option: list[Path] | None = None
    local: bool = False
    journal_only: bool = False  # the command runs nothing, so a mistake in a definition need not stop it

    @property
    def config_file(self) -> Path | None:
        return self.config_option or _first_existing(Path("config.yaml"), Path("config.yml"))

    @property
    def agents_files(self) -> list[Path]:
        folders = [Path(), *([self.config_option.parent] if self.config_option else [])]
        found = _first_existing(
            *(folder / name for folder in folders for name in ("agents.yaml", "agents.yml"))
        )
        return self.agents_option or ([found] if found else [])

    def load(self, config: "Config | None" = None) -> "Config":
        """Load the project's files into `config`, or else into the global config, which users' code may read."""
        from sgr_core.config import GlobalConfig
        from sgr_core.llm.local.server import default_model

        if not (logger := logging.getLogger("sgr_core")).handlers:
            logger.addHandler(handler := logging.StreamHandler())
            handler.setFormatter(logging.Formatter("warning: %(message)s"))
            handler.addFilter(lambda record: record.levelno == logging.WARNING and not logging.root.handlers)
            (progress := logging.getLogger("sgr_core.progress")).setLevel(logging.INFO)
            progress.addHandler(handler := logging.StreamHandler())
            handler.addFilter(lambda record: not logging.root.handlers)
        config = GlobalConfig() if config is None else config
        if self.config_file:
            config.from_yaml(self.config_file)
        for file in self.agents_files:
            try:
                config.definitions_from_yaml(file)
            except ConfigError:
                if not self.journal_only:
                    raise
                print(f"warning: {file} does not load; `{self.command('check')}` says why", file=sys.stderr)
        if self.local:
            is_local = str(config.llm.model).startswith("local:")
            config.override(
                "--local", llm={"model": config.llm.model if is_local else default_model(), "fallbacks": []}
            )
        return config

    def command(self, *words: str) -> str:
        """Return an `sgr` command line that names the same project files."""
        files = [("-c", self.config_option), *(("-a", file) for file in self.agents_option or ())]
        return shlex.join(["sgr", *words, *(str(word) for pair in files if pair[1] for word in pair)])


def _first_existing(*paths: Path) -> Path | None:
    return next((path for path in paths if path.exists()), None)


def parse_context(items: list[str] | None) -> dict[str, Any]:
    values: dict[str, Any] = {}
    for item in items or ():
        key, sign, text = item.partition("=")
        try:
            if key and sign and not item.lstrip().startswith("{"):
                values[key] = text
            else:
                values.update(**json.loads(item))
        except (ValueError, TypeError, RecursionError):
            raise UsageError("--context takes KEY=TEXT or a JSON object") from None
    return values


@contextlib.contextmanager
def stdout_reserved() -> Iterator[TextIO]:
    """Redirect what users' code and its child processes print to stderr, and yield the real stdout."""
    sys.stdout.flush()
    with os.fdopen(os.dup(1), "w", encoding=sys.stdout.encoding, errors="backslashreplace") as stdout:
        os.dup2(2, 1)
        try:
            with contextlib.redirect_stdout(sys.stderr):
                yield stdout
        finally:
            os.dup2(stdout.fileno(), 1)


def print_json(value: Any) -> None:
    from pydantic_core import to_json

    print(to_json(value, indent=2, fallback=str, ensure_ascii=True).decode())


def print_table(header: list[str], rows: list[list[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    for row in (header, *rows):
        print("  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip())
