"""An operation of an HTTP API, and the arguments that a model may give it."""

import functools
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Literal

from sgr_core._text import Json

Location = Literal["path", "query", "header", "cookie", "body", "whole body"]
READ_METHODS = ("GET", "HEAD", "OPTIONS")
JSON, FORM, MULTIPART = "application/json", "application/x-www-form-urlencoded", "multipart/form-data"
VARIABLE = re.compile(r"\{([^{}]+)\}")
# These say where a request goes and how it is framed, so they are never the model's to choose.
RESERVED_HEADERS = (
    *("host", "authorization", "cookie", "idempotency-key", "accept"),
    *("content-type", "content-length", "transfer-encoding", "connection"),
)


@dataclass(frozen=True)
class Parameter:
    name: str
    location: Location
    schema: Json
    required: bool = False
    style: str = ""  # as in OpenAPI, or `json`, or `file` for a part of a multipart body
    explode: bool = True
    item_fields: Sequence[str] = ()  # of a body that is a list of objects


@dataclass(frozen=True)
class Operation:
    name: str
    description: str
    method: str
    url: str  # with a `{name}` for each path parameter
    parameters: Sequence[Parameter]
    media_type: str = JSON
    needs_body: bool = False  # even if no argument goes into it
    definitions: Json = field(default_factory=dict)  # what `#/$defs/NAME` means in the schemas

    @property
    def read_only(self) -> bool:
        return self.method in READ_METHODS

    def arguments(self, hidden: Collection[Parameter]) -> dict[str, Parameter]:
        """Return the parameters that are not `hidden`, each under a unique name that providers accept."""
        arguments: dict[str, Parameter] = {}
        for parameter in self.parameters:
            if parameter not in hidden:
                name = re.sub(r"[^\w.-]+", "_", parameter.name.lstrip("$@").rstrip("[]"))[:50] or "value"
                while name in arguments:
                    name = f"{parameter.location.split()[-1]}_{name}"
                arguments[name] = parameter
        return arguments


@functools.lru_cache(4096)
def folded(name: str) -> str:
    """Normalize a parameter's name, so that `customer_id`, `customerId` and `Customer-Id` compare equal."""
    return re.sub(r"[\W_]", "", name).lower()
