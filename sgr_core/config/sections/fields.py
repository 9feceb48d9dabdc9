"""Types that several sections of the settings use."""

import types
from collections.abc import Callable
from typing import Annotated, Any
from urllib.parse import urlsplit

from pydantic import AfterValidator, ConfigDict, Field, InstanceOf
from pydantic.json_schema import SkipJsonSchema

from sgr_core.config.write_through import Section

MAX_ID = 200


def url_with(*schemes: str) -> AfterValidator:
    def check(url: str) -> str:
        try:
            parts = urlsplit(url.strip())
            has_host = parts.hostname and parts.port != 0
        except ValueError:  # its text would quote a part of the URL, which may be a password
            raise ValueError("has a host or port that cannot be read; percent-encode any password") from None
        if parts.scheme not in schemes or not has_host:
            raise ValueError(f"should be a URL that starts with {' or '.join(s + '://' for s in schemes)}")
        return url.strip()

    return AfterValidator(check)


def _check_header_text(text: str) -> str:
    if not (text.strip().isascii() and text.strip().isprintable()):
        raise ValueError("has a character that cannot go into an HTTP header; type or paste it again")
    return text.strip()


Url = Annotated[str, url_with("http", "https")]
HeaderText = Annotated[str, AfterValidator(_check_header_text)]
Name = Annotated[str, Field(min_length=1)]
Deadline = Annotated[float, Field(gt=0, allow_inf_nan=False)]  # in seconds from now
Object = SkipJsonSchema[Callable[..., Any]]  # a class or function, given from Python
UnionOfTypes = SkipJsonSchema[InstanceOf[types.UnionType]]  # `A | B`; unlike other types, it is not callable
Label = Annotated[str, Field(min_length=1, max_length=MAX_ID)]  # an id or a name that is stored with a run
Code = Name | Object


class Closed(Section):
    """A section in which an unknown key is always an error, because ignoring one is unsafe."""

    model_config = ConfigDict(extra="forbid")


class Dynamic(Closed):
    """A value that is computed for each run."""

    function: Code
    """The dotted path of a function that takes the run's context."""
