"""`sgr serve` and `sgr mcp`."""

import logging
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from sgr_core.cli.common import AgentsFiles, ConfigFile, Local, Project, stdout_reserved
from sgr_core.errors import UsageError, describe

if TYPE_CHECKING:
    from sgr_core.server.service import Service

HostName = Annotated[str, typer.Option("--host", metavar="ADDRESS", help="The address to listen on.")]
Port = Annotated[
    int, typer.Option("-p", "--port", min=0, max=65535, metavar="PORT", help="The port; 0 takes a free one.")
]
OpenAccess = Annotated[
    bool, typer.Option("--allow-open-access", help="Serve other machines although there are no keys.")
]
LoggingFile = Annotated[
    Path | None, typer.Option("-l", "--logging-file", metavar="FILE", help="YAML for logging's dictConfig.")
]
Verbose = Annotated[bool, typer.Option("-v", "--verbose", help="Log each request and each step.")]


def serve(
    host: HostName = "127.0.0.1",
    port: Port = 8010,
    allow_open_access: OpenAccess = False,
    verbose: Verbose = False,
    logging_file: LoggingFile = None,
    local: Local = False,
    config: ConfigFile = None,
    agents: AgentsFiles = None,
) -> None:
    """Serve the agents over HTTP: as OpenAI models, by REST, and in Studio."""
    from sgr_core.server.app import full_app
    from sgr_core.server.serve import Host, listen, url_of

    _set_up_logging(logging_file, verbose)
    service = _service(Project(config, agents, local), allow_open_access, "server")
    with listen(service, host, port) as listener:
        url = service.url = url_of(listener)
        greeting = f"Serving on {url}\n  OpenAI base URL  {url}/v1\n  Studio           {url}/studio"
        Host(full_app(service), greeting).run([listener])


def mcp(
    http: Annotated[bool, typer.Option("--http", help="Use Streamable HTTP, not stdio.")] = False,
    host: HostName = "127.0.0.1",
    port: Port = 8011,
    allow_open_access: OpenAccess = False,
    verbose: Verbose = False,
    local: Local = False,
    config: ConfigFile = None,
    agents: AgentsFiles = None,
) -> None:
    """Offer the agents as MCP tools."""
    import asyncio

    from sgr_core.server.mcp_app import mcp_app, serve_stdio
    from sgr_core.server.serve import Host, listen, url_of

    if not http and ((host, port) != ("127.0.0.1", 8011) or allow_open_access):
        raise UsageError("--host, --port and --allow-open-access are for HTTP; add --http")
    _set_up_logging(None, verbose)
    with stdout_reserved():  # for the protocol
        service = _service(Project(config, agents, local), allow_open_access, "mcp" if http else None)
    if http:
        with listen(service, host, port) as listener:
            Host(mcp_app(service), f"Serving on {url_of(listener)}/mcp").run([listener])
    else:
        asyncio.run(serve_stdio(service))


def _service(project: Project, allow_open_access: bool, entry_point: str | None) -> "Service":
    from sgr_core.config import Config, GlobalConfig
    from sgr_core.runtime import Runtime
    from sgr_core.server.reload import Reloader, checked
    from sgr_core.server.service import Service

    # From here on, a file that goes missing is an error, and does not bring back the defaults.
    project = Project(project.config_file, project.agents_files, project.local)

    def files() -> list[Path]:
        config = [project.config_file, project.config_file.with_name(".env")] if project.config_file else []
        return [*config, Path(".env"), *project.agents_files]

    reloader = Reloader(files, lambda: project.load(Config()))
    return Service(Runtime(checked(project.load(GlobalConfig()))), reloader, allow_open_access, entry_point)


def _set_up_logging(file: Path | None, verbose: bool) -> None:
    if file:
        from logging.config import dictConfig

        from sgr_core.config.yaml_file import read_yaml

        settings = read_yaml(file, []).plain()
        try:
            dictConfig({"disable_existing_loggers": False} | settings)
        except (ValueError, TypeError, AttributeError, ImportError) as error:
            cause = f" ({describe(error.__cause__)})" if error.__cause__ else ""
            raise UsageError(f"{file} is not a usable logging config: {error}{cause}") from None
    else:
        logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
        for name in ("sgr_core.server", "sgr_core.background"):
            logging.getLogger(name).setLevel(logging.INFO)
    if verbose:
        for name in ("sgr_core", "uvicorn.access"):
            logging.getLogger(name).setLevel(logging.INFO)
