"""The route that Prometheus reads: the journal's runs, and the calls that this process has made."""

import time
from typing import get_args

from fastapi import APIRouter, Response
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, CollectorRegistry, Gauge, generate_latest

from sgr_core.builder.specs import agents_of
from sgr_core.events import Status
from sgr_core.server.middleware import NEEDS_KEY, CallerDep, ServiceDep
from sgr_core.server.service import Service

router = APIRouter(dependencies=NEEDS_KEY, tags=["status"])


@router.get("/metrics", response_class=Response, responses={200: {"content": {"text/plain": {}}}})
async def metrics(service: ServiceDep, caller: CallerDep) -> Response:
    """Report runs, tokens, cost and latency in Prometheus's text format."""
    caller.require(not caller.resource_id, "read the metrics, which cover every owner")
    text = generate_latest(await _run_gauges(service)) + generate_latest(service.metrics.registry)
    return Response(text, media_type=CONTENT_TYPE_PLAIN_0_0_4)


async def _run_gauges(service: Service) -> CollectorRegistry:
    registry = CollectorRegistry()
    runs = Gauge("sgr_runs", "Runs in the journal.", ["name", "status"], registry=registry)
    waiting = Gauge("sgr_waiting_runs", "Runs that wait for an answer or a decision.", registry=registry)
    longest = Gauge(
        "sgr_longest_wait_seconds", "The longest that one of those has waited.", registry=registry
    )
    for name in (*agents_of(service.config), *service.config.workflows):
        for status in get_args(Status):
            runs.labels(name, status)  # a series that starts at 0 shows its first run as an increase
    waits = []
    for name, status, count, earliest in await service.journal.totals():
        runs.labels(name, status).set(count)
        if status == "waiting":
            waiting.inc(count)
            waits.append(time.time() - earliest)
    longest.set(max(waits, default=0))
    return registry
