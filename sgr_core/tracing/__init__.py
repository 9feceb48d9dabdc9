"""Traces and metrics. `spans.py` builds spans, `otlp.py` exports them, `metrics.py` counts; each loads if needed."""

import base64
import logging
import os
from typing import TYPE_CHECKING, NamedTuple

from sgr_core.config import Config
from sgr_core.config.sections.document import LangfuseConfig
from sgr_core.config.tree import unset_values

if TYPE_CHECKING:
    from sgr_core.tracing.otlp import Tracer

logger = logging.getLogger("sgr_core.traces")
_OTLP = "OTEL_EXPORTER_OTLP_"
_CAPTURE_CONTENT = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"


class Receiver(NamedTuple):
    url: str
    headers: str  # in the format of OTEL_EXPORTER_OTLP_HEADERS


def tracer_for(config: Config) -> "Tracer | None":
    """Return the tracer that `config` sets up, if any. A faulty setup logs a warning and never fails a run."""
    receivers = (*_otlp_receivers(config), *_langfuse_receivers(config))
    if not receivers or _setting(config, "OTEL_SDK_DISABLED") == "true":
        return None
    try:
        from sgr_core.tracing.otlp import shared_tracer
    except ImportError:
        logger.warning("no traces are sent: they need `pip install 'sgr-core[otel]'`")
        return None
    with_content = _setting(config, _CAPTURE_CONTENT) in ("true", "span_only", "span_and_event")
    variables = frozenset(item for item in os.environ.items() if item[0].startswith("OTEL_"))
    return shared_tracer(receivers, config.variable("OTEL_SERVICE_NAME"), with_content, variables)


def _setting(config: Config, name: str) -> str:
    return (config.variable(name) or "").strip().lower()


def _otlp_receivers(config: Config) -> list[Receiver]:
    def otlp_variable(name: str) -> str:
        return config.variable(f"{_OTLP}TRACES_{name}") or config.variable(f"{_OTLP}{name}") or ""

    url = otlp_variable("ENDPOINT").strip()
    exporters = _setting(config, "OTEL_TRACES_EXPORTER") or "otlp"
    if not url or "otlp" not in exporters:
        return []
    if otlp_variable("PROTOCOL").strip() == "grpc":
        logger.warning("no traces are sent: set %sPROTOCOL to http/protobuf, whose usual port is 4318", _OTLP)
        return []
    if not url.startswith(("http://", "https://")):
        logger.warning("no traces are sent: %sENDPOINT should start with http:// or https://", _OTLP)
        return []
    is_full_url = config.variable(f"{_OTLP}TRACES_ENDPOINT")
    return [Receiver(url if is_full_url else f"{url.rstrip('/')}/v1/traces", otlp_variable("HEADERS"))]


def _langfuse_receivers(config: Config) -> list[Receiver]:
    given = config.langfuse
    section = given if isinstance(given, LangfuseConfig) else LangfuseConfig(enabled=given)
    if not section.enabled:
        return []
    keys = [
        section.public_key or config.variable("LANGFUSE_PUBLIC_KEY"),
        section.secret_key or config.variable("LANGFUSE_SECRET_KEY"),
    ]
    unset = unset_values(config.tree().get("langfuse"))
    if unset or not all(keys):
        advice = "set langfuse.public_key and secret_key, or LANGFUSE_PUBLIC_KEY and _SECRET_KEY"
        logger.warning("no traces are sent to Langfuse: %s", unset[0] if unset else advice)
        return []
    host = section.host or config.variable("LANGFUSE_BASE_URL") or config.variable("LANGFUSE_HOST")
    token = base64.b64encode(":".join(map(str, keys)).encode()).decode()
    return [
        Receiver(
            f"{(host or 'https://cloud.langfuse.com').rstrip('/')}/api/public/otel/v1/traces",
            f"authorization=Basic%20{token},x-langfuse-ingestion-version=4",
        )
    ]
