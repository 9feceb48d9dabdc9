"""Exports spans through the OpenTelemetry SDK. It uses a private tracer provider and leaves the global one alone."""

import asyncio
import contextlib
import functools
import hashlib
import logging
import os
import threading
from collections.abc import Sequence
from importlib.metadata import version

from opentelemetry import trace
from opentelemetry.context import Context
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from opentelemetry.sdk.trace.id_generator import IdGenerator
from opentelemetry.sdk.trace.sampling import Decision
from opentelemetry.util.re import parse_env_headers

from sgr_core._concurrency import in_thread
from sgr_core.errors import describe
from sgr_core.events import Event
from sgr_core.tracing.spans import Span, as_text, spans_ending_at

FLUSH_SECONDS = 5  # how long an unreachable receiver can delay the program's exit
logger = logging.getLogger("sgr_core.traces")


class _PresetIds(threading.local, IdGenerator):
    """Gives the SDK the ids that we computed for the next span, in place of random ones."""

    trace_id = span_id = 0

    def generate_trace_id(self) -> int:
        return self.trace_id

    def generate_span_id(self) -> int:
        return self.span_id


class Tracer:
    def __init__(self, receivers: Sequence[tuple[str, str]], service: str | None, with_content: bool) -> None:
        self._ids, self._with_content = _PresetIds(), with_content
        resource = Resource.create({"service.name": service} if service else {})
        if str(resource.attributes["service.name"]).startswith("unknown_service"):
            resource = resource.merge(Resource({"service.name": "sgr-core"}))
        self._provider = TracerProvider(resource=resource, id_generator=self._ids, shutdown_on_exit=False)
        # The SDK adds the variables' headers to every exporter, and one receiver must not get another's key.
        given = ",".join(
            os.environ.get(f"OTEL_EXPORTER_OTLP_{name}", "") for name in ("HEADERS", "TRACES_HEADERS")
        )
        blanked = dict.fromkeys(parse_env_headers(given, liberal=True), "")
        for url, headers in receivers:
            exporter = OTLPSpanExporter(url, headers={**blanked, **parse_env_headers(headers, liberal=True)})
            self._provider.add_span_processor(BatchSpanProcessor(exporter))
        self._tracer = self._provider.get_tracer("sgr_core", version("sgr-core"))

    def observe(self, event: Event, events: Sequence[Event], root: Event) -> None:
        """Export the spans that `event` completes. `events` are its run's, and `root` starts its top-level run."""
        try:
            trace_id = _hashed_id(16, root.run_id, root.at)
            sampling = self._provider.sampler.should_sample(Context(), trace_id, "")
            if sampling.decision is Decision.RECORD_AND_SAMPLE:
                for span in spans_ending_at(events, event.seq):
                    self._send(span, trace_id)
        except Exception as error:  # the run matters more than its trace
            logger.warning("a span of run %s is lost: %s", event.run_id, describe(error))

    def _send(self, span: Span, trace_id: int) -> None:
        context = Context()
        if span.parent:
            flags = trace.TraceFlags(trace.TraceFlags.SAMPLED)
            parent = trace.SpanContext(trace_id, _hashed_id(8, trace_id, span.parent), False, flags)
            context = trace.set_span_in_context(trace.NonRecordingSpan(parent), context)
        attributes = {key: value for key, value in span.attributes.items() if value is not None}
        if self._with_content:
            attributes |= {key: as_text(value) for key, value in span.content.items() if value is not None}
        self._ids.trace_id, self._ids.span_id = trace_id, _hashed_id(8, trace_id, span.key)
        kind = trace.SpanKind.CLIENT if span.is_client else trace.SpanKind.INTERNAL
        sent = self._tracer.start_span(span.name, context, kind, attributes, start_time=int(span.start * 1e9))
        if span.error:
            sent.set_attribute("error.type", span.error[0])
            sent.set_status(trace.StatusCode.ERROR, span.error[1] if self._with_content else None)
        sent.end(int(span.end * 1e9))

    async def flush(self) -> None:
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(in_thread(self._provider.force_flush), FLUSH_SECONDS)


@functools.cache
def shared_tracer(
    receivers: Sequence[tuple[str, str]], service: str | None, with_content: bool, variables: object
) -> Tracer:
    """Return one tracer for each setup. `variables`, the OTEL_ variables that the SDK reads, only key the cache."""
    return Tracer(receivers, service, with_content)


def _hashed_id(size: int, *position: object) -> int:
    return int.from_bytes(hashlib.sha256(repr(position).encode()).digest()[:size])
