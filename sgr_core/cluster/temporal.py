"""The Temporal client, and the two workflows: one for a segment of a run, and one for a schedule's tick."""

import functools
import logging
import re
from datetime import timedelta
from pathlib import Path

from temporalio import runtime, workflow
from temporalio.client import Client, TLSConfig
from temporalio.common import RetryPolicy, WorkflowIDConflictPolicy
from temporalio.service import RPCError

from sgr_core._text import one_line
from sgr_core.config import Config
from sgr_core.config.sections.cluster import ClusterConfig
from sgr_core.errors import ConfigError, Problem, SgrError

RUN_ACTIVITY = "sgr_drive"
TICK_ACTIVITY = "sgr_tick"
_RETRY = RetryPolicy(timedelta(seconds=0.5), 1.5, timedelta(seconds=3))  # for ever


@workflow.defn(name="sgr_run", sandboxed=False)
class RunSegment:
    """Has a worker execute one segment, and another one if its heartbeats stop."""

    @workflow.run
    async def run(self, run_id: str, stops: int, heartbeat_timeout: float) -> None:
        await workflow.execute_activity(
            RUN_ACTIVITY,
            args=[run_id, stops],
            start_to_close_timeout=timedelta(days=365),
            heartbeat_timeout=timedelta(seconds=heartbeat_timeout),
            retry_policy=_RETRY,
        )


@workflow.defn(name="sgr_schedule", sandboxed=False)
class ScheduleTick:
    """What a Temporal schedule starts. It passes on Temporal's time, since a worker's clock may be behind."""

    @workflow.run
    async def run(self, name: str) -> None:
        await workflow.execute_activity(
            TICK_ACTIVITY,
            args=[name, workflow.time()],
            start_to_close_timeout=timedelta(seconds=20),
            retry_policy=_RETRY,
        )


async def connect(config: Config) -> Client:
    """Connect to the Temporal server that `config.cluster` names."""
    settings = config.cluster
    try:
        return await Client.connect(
            str(settings.temporal),
            namespace=settings.namespace,
            api_key=settings.api_key or None,
            tls=_tls(config),
            runtime=_runtime(),
        )
    except RuntimeError as error:
        raise connection_error(settings, error) from None


async def submit(client: Client, settings: ClusterConfig, run_id: str, stops: int) -> None:
    """Start a segment's workflow. Temporal keeps one open for each id, so submitting twice does no harm."""
    try:
        await client.start_workflow(
            RunSegment.run,
            args=[run_id, stops, settings.heartbeat_timeout],
            id=f"{settings.queue}/{run_id}/{stops}",
            task_queue=settings.queue,
            id_conflict_policy=WorkflowIDConflictPolicy.USE_EXISTING,
            task_timeout=timedelta(seconds=settings.heartbeat_timeout),  # its worker can die too
            rpc_timeout=timedelta(seconds=10),
        )
    except RPCError as error:
        raise connection_error(settings, error) from None


def connection_error(settings: ClusterConfig, error: Exception) -> SgrError:
    """Turn an error of Temporal's library into one that says what to check."""
    causes = re.findall(r'message: "(.+?)"', str(error))  # the cause, out of a dump of nested structures
    return SgrError(
        f"cannot use Temporal at {settings.temporal}; check that it is up, and the address, namespace, "
        f"TLS and key under `cluster` ({one_line(causes[-1] if causes else str(error), 400)})"
    )


@functools.cache
def _runtime() -> runtime.Runtime:
    """Send the warnings of Temporal's library to our log. By default it prints them among a command's output."""
    logger, last_logged = logging.getLogger("sgr_core.cluster.temporal"), dict[str, float]()

    def is_new(record: logging.LogRecord) -> bool:
        """Pass each kind of warning once a minute, since in an outage there is one for every retry."""
        kind = re.sub("[0-9]", "", record.getMessage()[:100])
        if record.created - last_logged.get(kind, 0) < 60:
            return False
        last_logged[kind] = record.created
        return True

    logger.addFilter(is_new)
    forwarding = runtime.LogForwardingConfig(logger, append_log_fields_to_message=False)
    logs = runtime.LoggingConfig(runtime.LoggingConfig.default.filter, forwarding)
    return runtime.Runtime(telemetry=runtime.TelemetryConfig(logging=logs))


def _tls(config: Config) -> TLSConfig | bool | None:
    def read(key: str) -> bytes | None:
        if not (name := getattr(config.cluster, key)):
            return None
        path = (config.config_dir or Path.cwd()) / Path(name).expanduser()
        try:
            return path.read_bytes()
        except OSError as error:
            raise ConfigError([Problem(f"cluster.{key}", f"cannot read {path}: {error.strerror}")]) from None

    tls = TLSConfig(
        server_root_ca_cert=read("tls_ca_file"),
        client_cert=read("tls_cert_file"),
        client_private_key=read("tls_key_file"),
        domain=config.cluster.tls_server_name,
    )
    return config.cluster.tls if tls == TLSConfig() else tls
