"""Who is calling, and what they may do."""

import hashlib
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from sgr_core._text import Json, plain_name
from sgr_core.config import Config
from sgr_core.config.sections.server import Role
from sgr_core.config.tree import unset_values
from sgr_core.errors import ConfigError, SgrError


class Refused(SgrError):
    """A request that the server turns away, with the HTTP status that says why. Nothing was changed."""

    def __init__(self, status: int, message: str, retry: bool = False) -> None:
        super().__init__(message)
        self.status, self.retry = status, retry


@dataclass(frozen=True)
class Caller:
    role: Role
    resource_id: str | None = None  # the only owner whose runs it reaches; None for all
    allow_overrides: bool = False
    context: Json = field(default_factory=dict)

    @property
    def may_write(self) -> bool:
        return self.role != "viewer"

    @property
    def may_approve(self) -> bool:
        return self.role == "admin"

    @property
    def may_override(self) -> bool:
        return self.role == "admin" or self.allow_overrides

    @property
    def sees_definitions(self) -> bool:
        """Prompts and settings are the operator's, not a client's."""
        return self.role != "client"

    def require(self, allowed: bool, what: str) -> None:
        if not allowed:
            raise Refused(403, f"a key with the role {self.role} may not {what}")

    def owner(self, asked: str | None) -> str | None:
        """The `resource_id` that a request works on."""
        if self.resource_id and asked not in (None, self.resource_id):
            raise Refused(403, f"this key works only for the resource_id {self.resource_id!r}")
        return self.resource_id or asked

    def trusted(self, context: Mapping[str, Any] | None) -> Json:
        """A request's context, in which the key has the last word on who is asking."""
        claims = [key for key in context or () if self.resource_id and plain_name(key) == "resourceid"]
        return {**(context or {}), **dict.fromkeys(claims, self.resource_id), **self.context}

    def run_id(self, name: str) -> str:
        """Run ids are global. Each owner names runs under a prefix, so it can neither probe nor take another's."""
        if not (owner := self.resource_id):
            return name
        prefix = owner if re.fullmatch(r"[\w.-]{1,40}", owner, re.ASCII) else f"={digest(owner)[:20]}"
        return name if name.startswith(f"{prefix}:") else f"{prefix}:{name}"


OPERATOR = Caller("admin")  # whoever reaches a server that has no keys


class Access:
    """The keys of one config. Raises `ConfigError` if the `server` section lacks a variable."""

    def __init__(self, config: Config) -> None:
        if unset := unset_values(config.tree().get("server")):
            raise ConfigError(unset)
        self.settings = config.server
        self._callers = {  # by digest, so that the time of a look-up tells nothing about a key
            digest(entry.key): Caller(
                entry.role, entry.resource_id, entry.allow_overrides, dict(entry.context)
            )
            for entry in self.settings.api_keys
        }

    @property
    def has_keys(self) -> bool:
        return bool(self._callers)

    def caller(self, key: str | None) -> Caller:
        """The holder of a key, wherever the request had it. Raises `Refused` with 401 if there is none."""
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
