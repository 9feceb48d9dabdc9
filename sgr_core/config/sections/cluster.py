"""The `cluster` section."""

import re
from typing import Annotated, Self

from pydantic import AfterValidator, Field, NonNegativeFloat, PositiveInt, model_validator

from sgr_core.config.sections.fields import Closed, HeaderText, Name


def _check_address(text: str) -> str:
    found = re.fullmatch(r"(?:[\w.-]+|\[[0-9a-fA-F:]+\]):([0-9]{1,5})", text := text.strip())
    if text and not (found and 0 < int(found[1]) < 65536):
        raise ValueError("should be HOST:PORT, such as 127.0.0.1:7233")
    return text


class ClusterConfig(Closed):
    """Workers on other machines. They need `storage.url` to name a Postgres database."""

    temporal: Annotated[str, AfterValidator(_check_address)] | None = None
    """Temporal's HOST:PORT. With it, only `sgr worker` executes runs."""
    namespace: Name = "default"
    """Temporal's namespace."""
    queue: Name = "sgr"
    """Temporal's task queue. Each journal needs its own."""
    api_key: HeaderText | None = Field(None, repr=False)
    """Temporal's API key."""
    tls: bool | None = None
    """Whether to reach Temporal over TLS. By default, if there is an API key or a `tls_` setting."""
    tls_ca_file: Name | None = None
    """The PEM certificate of the CA to trust, instead of the system's."""
    tls_cert_file: Name | None = None
    """The PEM client certificate."""
    tls_key_file: Name | None = None
    """The PEM private key of that certificate."""
    tls_server_name: Name | None = None
    """The name in Temporal's certificate, if it is not the host's."""
    concurrency: PositiveInt = 100
    """How many runs one worker executes at once. Waiting runs do not count."""
    heartbeat_timeout: Annotated[float, Field(ge=2, le=3600)] = 6
    """Seconds without a heartbeat after which Temporal reassigns a worker's runs."""
    drain_seconds: NonNegativeFloat = 25
    """How long a stopping worker waits for calls in progress."""

    @model_validator(mode="after")
    def _tls_is_consistent(self) -> Self:
        if bool(self.tls_cert_file) != bool(self.tls_key_file):
            raise ValueError("needs both `tls_cert_file` and `tls_key_file`, or neither")
        if self.tls is False and (self.tls_ca_file or self.tls_cert_file or self.tls_server_name):
            raise ValueError("has `tls: false` beside a `tls_` setting; remove one of them")
        return self
