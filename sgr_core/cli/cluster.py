"""`sgr worker` and `sgr runs copy`."""

import contextlib
import logging
import signal
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from sgr_core._text import counted
from sgr_core.cli.common import AgentsFiles, AsJson, ConfigFile, Project, print_json
from sgr_core.errors import UsageError

if TYPE_CHECKING:
    from sgr_core.config import Config


def worker(
    concurrency: Annotated[
        int | None, typer.Option(min=1, help="Runs to execute at once. By default cluster.concurrency.")
    ] = None,
    metrics_port: Annotated[
        int | None,
        typer.Option(min=1, max=65535, help="Serve this worker's Prometheus metrics, with no key."),
    ] = None,
    metrics_host: Annotated[str, typer.Option(help="The address for --metrics-port.")] = "127.0.0.1",
    config: ConfigFile = None,
    agents: AgentsFiles = None,
) -> None:
    """Execute the runs of a cluster. SIGTERM or Ctrl-C hands them to other workers."""
    import asyncio

    from sgr_core.runtime import find_dispatcher, journal_of

    loaded = Project(config, agents).load()
    if not find_dispatcher(loaded, journal_of(loaded)):
        raise UsageError("a worker needs `cluster.temporal: HOST:PORT` and `storage.url: postgresql://...`")
    if concurrency:
        loaded.cluster.concurrency = concurrency
    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter("%(asctime)s %(message)s", "%Y-%m-%d %H:%M:%S"))
    for logger in map(logging.getLogger, ("sgr_core.cluster", "sgr_core.background")):
        logger.addHandler(handler)
        logger.setLevel(logging.INFO)
        logger.propagate = False
    asyncio.run(_work(loaded, logging.getLogger("sgr_core.cluster"), metrics_host, metrics_port))


async def _work(
    config: "Config", logger: logging.Logger, metrics_host: str, metrics_port: int | None
) -> None:
    import asyncio

    from prometheus_client import start_http_server

    from sgr_core.cluster.worker import Worker

    loop, stop, settings = asyncio.get_running_loop(), asyncio.Event(), config.cluster

    def on_signal(number: int, _: object) -> None:
        signal.signal(number, signal.SIG_DFL)  # a second one ends the process at once
        loop.call_soon_threadsafe(stop.set)

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, on_signal)
    ready = f"ready for {settings.concurrency} runs at once from the queue {settings.queue} at {settings.temporal}"
    worker = Worker(config)
    if metrics_port:
        try:
            start_http_server(metrics_port, metrics_host, worker.metrics.registry)
        except OSError as error:
            raise UsageError(f"cannot serve metrics on {metrics_host}:{metrics_port}: {error}") from None
    await worker.serve(stop, lambda: logger.info("%s", ready))
    logger.info("stopped")


def copy(
    source: Annotated[
        str | None,
        typer.Argument(metavar="[FROM]", help="A SQLite file or a URL. By default .sgr/journal.db."),
    ] = None,
    target: Annotated[
        str | None, typer.Argument(metavar="[TO]", help="A SQLite file or a URL. By default storage.url.")
    ] = None,
    as_json: AsJson = False,
    config: ConfigFile = None,
    agents: AgentsFiles = None,
) -> None:
    """Copy the runs of one journal into another, such as from SQLite to Postgres."""
    import asyncio

    from sgr_core.journal import Journal, open_journal
    from sgr_core.journal.copy import copy_runs
    from sgr_core.runtime import journal_of

    def named(name: str) -> Journal:
        return open_journal(name if "://" in name else f"sqlite:///{name}", Path.cwd())

    loaded = Project(config, agents).load()
    old = named(source or str((loaded.config_dir or Path()) / ".sgr/journal.db"))
    new = named(target) if target else journal_of(loaded)
    if not (old.database.is_remote or Path(str(old.database)).is_file()):
        raise UsageError(f"there is no journal at {old.database}; name the one to copy from")
    if str(old.database) == str(new.database) or not new.database.has_readers:
        raise UsageError(
            f"cannot copy to the journal {new.database}; point storage.url at the new one, or give TO"
        )
    with contextlib.closing(old), contextlib.closing(new):
        report = asyncio.run(copy_runs(old, new))
    if as_json:
        print_json(report._asdict())
    else:
        present = f" It had {len(report.present)} already." if report.present else ""
        print(f"Copied {counted(len(report.copied), 'run')} to {new.database}.{present}")
    for run_id in report.driven:
        print(f"error: run {run_id} is being executed; stop its process, and copy again", file=sys.stderr)
    for run_id in report.conflicts:
        print(f"error: run {run_id} has another history there, so it was left as it is", file=sys.stderr)
    raise typer.Exit(1 if report.driven or report.conflicts else 0)
