"""The command lines of sgr-agent-core: a bare `sgr` that serves, and `sgrsh`."""

import os
import sys
from collections.abc import Collection
from pathlib import Path
from typing import Annotated

import typer

from sgr_core._text import one_line
from sgr_core.cli import run
from sgr_core.cli import serve as serve_command
from sgr_core.cli.common import ConfigFile, Local, Project, new_app

_FLAGS = (
    "-c",
    "--config-file",
    "--config",
    "-a",
    "--agents-file",
    "-l",
    "--logging-file",
    "--host",
    "-p",
    "--port",
)
_LOGGING = Path("logging_config.yaml")
server, shell = new_app("Serve the agents, as `sgr serve` does."), new_app("Ask an agent.")


def means_serve(args: list[str], commands: Collection[str]) -> bool:
    if not args:
        return "CONFIG_FILE" in os.environ
    return args[0].partition("=")[0] in _FLAGS and not set(args) & set(commands)


@server.command()
def serve(
    config: Annotated[
        Path | None, typer.Option("-c", "--config-file", "--config", envvar="CONFIG_FILE")
    ] = None,
    agents: Annotated[Path | None, typer.Option("-a", "--agents-file", envvar="AGENTS_FILE")] = None,
    logs: Annotated[Path, typer.Option("-l", "--logging-file", envvar="LOGGING_FILE")] = _LOGGING,
    host: Annotated[str, typer.Option("--host", envvar="HOST")] = "127.0.0.1",
    port: Annotated[int, typer.Option("-p", "--port", envvar="PORT", min=0, max=65535)] = 8010,
    allow_open_access: serve_command.OpenAccess = False,
    local: Local = False,
) -> None:
    """Serve the agents, as `sgr serve` does."""
    for file in (agents, logs):
        if file and file != _LOGGING and not file.exists():
            print(f"warning: there is no file {file}; going on without it", file=sys.stderr)
    definitions = [agents] if agents and agents.exists() else None
    serve_command.serve(
        host, port, allow_open_access, False, logs if logs.exists() else None, local, config, definitions
    )


@shell.command()
def ask(
    query: Annotated[list[str] | None, typer.Argument(help="The task. With none, a chat starts.")] = None,
    config: ConfigFile = None,
    agent: Annotated[
        str | None, typer.Option("-a", "--agent", help="By default dialog_agent, else the first.")
    ] = None,
    list_skills: Annotated[bool, typer.Option("--list-skills", help="List the agent's skills.")] = False,
    local: Local = False,
) -> None:
    """Ask an agent, and answer its questions on stdin."""
    from sgr_core.builder.specs import agents_of, find_agent
    from sgr_core.cli.terminal import Terminal
    from sgr_core.diagnostics.skills import skills_of

    project = Project(config, None, local)
    if not agent:
        names = agents_of(project.load())
        agent = "dialog_agent" if "dialog_agent" in names else next(iter(names))
    if list_skills:
        loaded = project.load()
        skills = skills_of(loaded, find_agent(loaded, agent))
        lines = [f"{skill.about.name}: {one_line(skill.about.description, 1024)}" for skill in skills]
        print("\n".join(lines) or f"{agent} has no skills; add `skills: [FOLDER]` to it")
        return
    if not query:
        run.chat(agent, local=local, config=config)
        return
    with Terminal(project) as terminal:
        terminal.is_interactive = True
        terminal.finish(terminal.runtime.start(agent, " ".join(query)))


def sgrsh() -> None:
    from sgr_core.cli import run_app

    run_app(shell, "sgrsh")
