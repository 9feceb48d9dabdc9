"""The `server` section."""

import base64
import re
from collections.abc import Iterator
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, NonNegativeFloat, PositiveFloat, PositiveInt, model_validator

from sgr_core.config.secrets import names_a_secret
from sgr_core.config.sections.fields import Closed, HeaderText, Label, Name, Url

Role = Literal["admin", "client", "viewer"]


def _not_empty(key: str) -> str:
    if not key:
        raise ValueError("is empty; give it a long random value, or remove the entry")
    return key


def _nested_keys(value: Any) -> Iterator[str]:
    if isinstance(value, dict):
        yield from map(str, value)
        value = list(value.values())
    if isinstance(value, list):
        for item in value:
            yield from _nested_keys(item)


def _no_secrets(context: dict[str, Any]) -> dict[str, Any]:
    if name := next((name for name in _nested_keys(context) if names_a_secret((name,))), None):
        advice = "put an id here, and let the tool look the secret up"
        raise ValueError(
            f"is stored with each run and shown to its owner, so it cannot hold {name}; {advice}"
        )
    return context


class ApiKey(Closed):
    """An API key and its permissions."""

    key: Annotated[HeaderText, AfterValidator(_not_empty)] = Field(repr=False)
    """Sent as `Authorization: Bearer KEY`."""
    role: Role
    """`admin` does everything, `client` runs agents and approves only what an owner may, and `viewer` only reads."""
    name: Label | None = None
    """Who holds the key. It is recorded with each decision that is made with the key."""
    resource_id: Label | None = None
    """The only owner whose runs and threads the key can access. A client needs one."""
    allow_overrides: bool = False
    """Lets a client choose the model and the system prompt."""
    context: Annotated[dict[str, Any], AfterValidator(_no_secrets)] = {}
    """Values for the `context` of the key's runs, which a request cannot replace."""
    max_concurrent_runs: PositiveInt | None = None
    """How many of the key's runs may execute at once. Further ones get 429."""
    max_requests_per_minute: PositiveInt | None = None
    """How many requests the key may make in a minute. Further ones get 429."""

    @model_validator(mode="after")
    def _client_has_an_owner(self) -> Self:
        if self.role == "client" and not self.resource_id:
            raise ValueError("is a client, so it needs a `resource_id`: the owner of its runs")
        return self


def _distinct(keys: list[ApiKey]) -> list[ApiKey]:
    if len({entry.key for entry in keys}) < len(keys):
        raise ValueError("has the same key twice; give each entry its own")
    return keys


def _check_signing_secret(secret: str) -> str:
    try:
        key = base64.b64decode(secret.removeprefix("whsec_").rstrip("=") + "==")
    except ValueError:
        key = b""
    if not (key and re.fullmatch(r"(whsec_)?[A-Za-z0-9+/]+=*", secret)):
        raise ValueError('must be whsec_ and base64; make one with `echo "whsec_$(openssl rand -base64 32)"`')
    return secret


class Webhook(Closed):
    """An endpoint that is told when a run stops."""

    url: Url = Field(repr=False)
    """It gets a POST with JSON, and answers with a 2xx status."""
    secret: Annotated[HeaderText, AfterValidator(_check_signing_secret)] = Field(repr=False)
    """The signing secret of Standard Webhooks: `whsec_` and base64."""
    events: list[Literal["run_waiting", "run_failed", "run_completed", "run_cancelled"]] = Field(
        ["run_waiting", "run_failed", "run_completed"], min_length=1
    )
    """The events to send."""
    timeout: PositiveFloat = 15
    """The seconds that one attempt may take."""


def _distinct_urls(webhooks: list[Webhook]) -> list[Webhook]:
    if len({webhook.url for webhook in webhooks}) < len(webhooks):
        raise ValueError("has the same url twice; list all its `events` in one entry")
    return webhooks


class ServerConfig(Closed):
    """The HTTP server."""

    api_keys: Annotated[list[ApiKey], AfterValidator(_distinct)] = []
    """The accepted API keys. With none, the server only answers requests from this machine."""
    allowed_hosts: list[Name] = []
    """Host names, besides localhost, that a server without keys answers to."""
    cors_origins: list[Url] = []
    """Web origins whose pages may call the server, such as https://app.example.com."""
    public_url: Url | None = None
    """The address at which people reach the server, for links. By default the one that it listens on."""
    webhooks: Annotated[list[Webhook], AfterValidator(_distinct_urls)] = []
    """Endpoints that are told when a run waits, fails or completes."""
    max_body_bytes: PositiveInt = 10_000_000
    """The largest request body. A larger one gets 413."""
    max_body_values: PositiveInt = 250_000
    """The most JSON values in a request body. A body with more gets 413."""
    max_concurrent_runs: PositiveInt = 2000
    """How many runs one process executes at once. Further ones get 429. Waiting runs do not count."""
    keep_alive_seconds: PositiveFloat = 10
    """Seconds between keep-alive comments on an idle stream, so that proxies keep it open."""
    drain_seconds: NonNegativeFloat = 25
    """How long a stopping server waits for its runs. The next start resumes the rest."""
