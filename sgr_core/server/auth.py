"""Authentication and permissions: which key made a request, and what it may do."""

import hashlib
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from sgr_core import events as ev
from sgr_core._text import Json, plain_name
from sgr_core.config import Config
from sgr_core.config.sections.server import ApiKey, Role
from sgr_core.config.tree import unset_values
from sgr_core.errors import ConfigError, SgrError


class Refused(SgrError):
    """A request that the server rejected with this HTTP `status`, before it changed anything.

    With `retry_after`, the same request may succeed after that many seconds.
    """

    def __init__(self, status: int, message: str, retry_after: float = 0) -> None:
        super().__init__(message)
        self.status, self.retry_after = status, retry_after


@dataclass(frozen=True)
class Caller:
    role: Role
    resource_id: str | None = None  # the only owner whose runs it can access; None for all
    allow_overrides: bool = False
    context: Json = field(default_factory=dict)
    name: str = "a caller without a key"  # recorded with its decisions
    key_id: str = field(default="", repr=False)  # the key's digest
    max_concurrent_runs: int | None = None
    max_requests_per_minute: int | None = None
    retry_after: float = 0  # if this request is over the key's rate, the seconds until one is not

    @classmethod
    def of(cls, entry: ApiKey, position: int) -> "Caller":
        """Make the caller for the `entry` at this `position` of `server.api_keys`, counted from 1."""
        holder = f"{entry.role} for {entry.resource_id}" if entry.resource_id else entry.role
        return cls(
            entry.role,
            entry.resource_id,
            entry.allow_overrides,
            dict(entry.context),
            entry.name or f"key {position} ({holder})",
            digest(entry.key),
            entry.max_concurrent_runs,
            entry.max_requests_per_minute,
        )

    @property
    def may_write(self) -> bool:
        return self.role != "viewer"

    @property
    def may_approve(self) -> bool:
        return self.role == "admin"

    def may_decide(self, item: ev.Pending) -> bool:
        """Whether it may decide a pending `item` of a run that it can see. A client sees only its own runs."""
        return self.may_approve or (self.may_write and item.is_for_owner)

    @property
    def may_override(self) -> bool:
        return self.role == "admin" or self.allow_overrides

    @property
    def sees_definitions(self) -> bool:
        """Whether it may read prompts and settings, which belong to the operator and not to clients."""
        return self.role != "client"

    def require(self, allowed: bool, action: str) -> None:
        """Raise a 403 error that names the `action`, unless it is `allowed`."""
        if not allowed:
            raise Refused(403, f"a key with the role {self.role} may not {action}")

    def require_rate(self) -> None:
        """Raise a 429 error if this request is over the key's requests a minute."""
        if self.retry_after:
            limit = f"{self.max_requests_per_minute} requests a minute (its max_requests_per_minute)"
            raise Refused(429, f"this key may make {limit}", self.retry_after)

    def owner(self, requested: str | None) -> str | None:
        """Return the `resource_id` that a request works on: the key's own, or else the `requested` one."""
        if self.resource_id and requested not in (None, self.resource_id):
            raise Refused(403, f"this key works only for the resource_id {self.resource_id!r}")
        return self.resource_id or requested

    def run_context(self, context: Mapping[str, Any] | None) -> Json:
        """Return a request's `context`, with the key's `resource_id` and context values taking precedence."""
        claims = [key for key in context or () if self.resource_id and plain_name(key) == "resourceid"]
        return {**(context or {}), **dict.fromkeys(claims, self.resource_id), **self.context}

    def run_id(self, name: str) -> str:
        """Prefix a run's `name` with its owner, so that owners cannot probe or take each other's run ids."""
        if not (owner := self.resource_id):
            return name
        prefix = owner if re.fullmatch(r"[\w.-]{1,40}", owner, re.ASCII) else f"={digest(owner)[:20]}"
        return name if name.startswith(f"{prefix}:") else f"{prefix}:{name}"


OPERATOR = Caller("admin")  # the caller on a server that has no keys


class Access:
    """The API keys of `config`. Raises `ConfigError` if the `server` section uses an unset variable."""

    def __init__(self, config: Config) -> None:
        if unset := unset_values(config.tree().get("server")):
            raise ConfigError(unset)
        self.settings = config.server
        self._callers = {  # by digest, so that the time of a look-up reveals nothing about a key
            digest(entry.key): Caller.of(entry, position)
            for position, entry in enumerate(self.settings.api_keys, 1)
        }

    @property
    def has_keys(self) -> bool:
        return bool(self._callers)

    def caller(self, key: str | None) -> Caller:
        """Return the caller that `key` belongs to. Raises `Refused` with 401 if it is missing or unknown."""
        if not self._callers:
            return OPERATOR
        if not key:
            raise Refused(401, "this server needs a key; send it as `Authorization: Bearer KEY`")
        if not (caller := self._callers.get(digest(key.strip()))):
            raise Refused(401, "this key is not one of the server's")
        return caller


def bearer(headers: Mapping[str, str]) -> str | None:
    scheme, _, key = headers.get("authorization", "").partition(" ")
    return key if scheme.lower() == "bearer" else None


def digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()
