"""Traces. `spans.py` makes spans of committed events, and `otlp.py` sends them. Neither is imported while off."""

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
_CONTENT = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"


class Receiver(NamedTuple):
    url: str
    headers: str  # as the OTEL_ variables write them


def tracer_for(config: Config) -> "Tracer | None":
    """None unless a receiver is set up. What is wrong with the setup costs the traces, never a run."""
    receivers = (*_from_variables(config), *_langfuse(config))
    if not receivers or _setting(config, "OTEL_SDK_DISABLED") == "true":
        return None
    try:
        from sgr_core.tracing.otlp import shared_tracer
    except ImportError:
        logger.warning("no traces are sent: they need `pip install 'sgr-core[otel]'`")
        return None
    with_content = _setting(config, _CONTENT) in ("true", "span_only", "span_and_event")
    variables = frozenset(item for item in os.environ.items() if item[0].startswith("OTEL_"))
    return shared_tracer(receivers, config.variable("OTEL_SERVICE_NAME"), with_content, variables)


def _setting(config: Config, name: str) -> str:
    return (config.variable(name) or "").strip().lower()


def _from_variables(config: Config) -> list[Receiver]:
    def either(name: str) -> str:
        return config.variable(f"{_OTLP}TRACES_{name}") or config.variable(f"{_OTLP}{name}") or ""

    if not (url := either("ENDPOINT").strip()) or "otlp" not in (
        _setting(config, "OTEL_TRACES_EXPORTER") or "otlp"
    ):
        return []
    if either("PROTOCOL").strip() == "grpc":
        logger.warning("no traces are sent: set %sPROTOCOL to http/protobuf, whose usual port is 4318", _OTLP)
        return []
    if not url.startswith(("http://", "https://")):
        logger.warning("no traces are sent: %sENDPOINT should start with http:// or https://", _OTLP)
        return []
    is_whole = config.variable(f"{_OTLP}TRACES_ENDPOINT")
    return [Receiver(url if is_whole else f"{url.rstrip('/')}/v1/traces", either("HEADERS"))]


def _langfuse(config: Config) -> list[Receiver]:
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
        why = (
            unset[0]
            if unset
            else "set langfuse.public_key and secret_key, or LANGFUSE_PUBLIC_KEY and _SECRET_KEY"
        )
        logger.warning("no traces are sent to Langfuse: %s", why)
        return []
    host = section.host or config.variable("LANGFUSE_BASE_URL") or config.variable("LANGFUSE_HOST")
    token = base64.b64encode(":".join(map(str, keys)).encode()).decode()
    return [
        Receiver(
            f"{(host or 'https://cloud.langfuse.com').rstrip('/')}/api/public/otel/v1/traces",
            f"authorization=Basic%20{token},x-langfuse-ingestion-version=4",
        )
    ]
