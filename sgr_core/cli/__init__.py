"""The `sgr` command. Its modules import the rest of the package only when a command runs, to start quickly."""

import atexit
import gc
import os
import sys
from pathlib import Path
from typing import Annotated

import typer

from sgr_core.cli import batch, cluster, eval, facts, legacy, project, run, runs, serve, tools
from sgr_core.cli.common import new_app
from sgr_core.errors import ConfigError, SgrError, UsageError

_FILE_FLAGS = ("-c", "--config", "--config-file", "-a", "--agents", "--agents-file")
app = new_app("Define LLM agents in YAML, run them on any model, and never lose a run.")
for command in (run.run, run.chat, project.init, project.check, project.explain, project.schema):
    app.command()(command)
app.command()(serve.serve)
app.command()(serve.mcp)
app.command()(cluster.worker)
app.command()(batch.batch)
app.command("eval")(eval.evaluate)
app.command()(eval.replay)
app.command()(runs.forget)
runs.app.command()(cluster.copy)
app.add_typer(runs.app, name="runs")
app.add_typer(tools.app, name="tools")
app.add_typer(facts.app, name="facts")
app.add_typer(run.workflow, name="workflow")


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"sgr-core {version('sgr-core')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Print the version.")
    ] = False,
) -> None:
    pass


def main() -> None:
    sys.argv[1:] = _command_first(sys.argv[1:])
    run_app(legacy.server if legacy.means_serve(sys.argv[1:], _command_names()) else app, "sgr")


def _command_first(args: list[str]) -> list[str]:
    """`sgr -c FILE runs list` and `sgr runs -c FILE list` mean `sgr runs list -c FILE`."""
    groups = [group.name for group in app.registered_groups]
    words, files, rest = list[str](), list[str](), args
    while rest and (not words or (len(words) == 1 and words[0] in groups)):
        if rest[0].partition("=")[0] in _FILE_FLAGS:
            taken, into = 1 if "=" in rest[0] else 2, files
        elif rest[0].startswith("-"):
            return args
        else:
            taken, into = 1, words
        into += rest[:taken]
        rest = rest[taken:]
    lacks_verb = len(words) == 1 and words[0] in groups
    return words if lacks_verb else [*words, *files, *rest]


def _command_names() -> list[str]:
    names = [each.name or each.callback.__name__ for each in app.registered_commands if each.callback]
    return [*names, *(str(group.name) for group in app.registered_groups)]


def run_app(commands: typer.Typer, name: str) -> None:
    """Run a command. The exit status is 0 for a completed run, 1 for a failed one, 2 for bad usage, 3 for a wait."""
    if sys.stdin is None:  # it was closed, as some service managers do
        sys.stdin = Path(os.devnull).open(encoding="utf-8")  # noqa: SIM115
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="backslashreplace", line_buffering=True)  # type: ignore[union-attr]
    gc.set_threshold(50_000)  # importing makes many objects and no garbage
    atexit.register(gc.freeze)  # so that the exit does not walk them all
    try:
        commands(prog_name=name)
    except SgrError as error:
        print(error if isinstance(error, ConfigError) else f"error: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, ConfigError | UsageError) else 1)
