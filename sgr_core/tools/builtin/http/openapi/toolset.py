"""The `OpenApiTools` toolset."""

import asyncio
import functools
import re
from collections.abc import Sequence
from pathlib import Path
from typing import ClassVar
from urllib.parse import unquote, urlsplit

from pydantic import PrivateAttr, ValidationInfo, field_validator

from sgr_core._concurrency import in_thread
from sgr_core._text import Json, suggest
from sgr_core.config.sections.fields import Name, Url
from sgr_core.config.sections.tools import CONTEXT_PLACEHOLDER
from sgr_core.errors import SgrError, ToolError
from sgr_core.tools.builtin.http.openapi.document import MAX_BYTES, Document, SpecError
from sgr_core.tools.builtin.http.openapi.operations import OperationReader
from sgr_core.tools.builtin.http.operation import VARIABLE, Operation, folded
from sgr_core.tools.builtin.http.request import RequestBuilder
from sgr_core.tools.builtin.http.request_tool import request_tool
from sgr_core.tools.builtin.http.settings import HttpSettings
from sgr_core.tools.context import AgentContext
from sgr_core.tools.toolset import Tool


class OpenApiTools(HttpSettings):
    """The operations of an OpenAPI 3.0 or 3.1 spec as tools. Those that write need approval."""

    locked: ClassVar[bool | None] = True

    base_url: Url | None = None
    """Where the API is. By default, the first of the spec's `servers`."""
    spec: Name
    """A JSON or YAML file, or its URL. A URL is read when the first run needs it."""

    _fetched: Sequence[Tool] = PrivateAttr(())

    @field_validator("base_url")
    @classmethod
    def _check_base_url(cls, url: str | None) -> str | None:
        if url and re.search(r"[?#]|(?<!\$)\{", url):
            raise ValueError("cannot have a query or a {placeholder}; use `query` or `fixed`")
        return url

    @field_validator("spec")
    @classmethod
    def _check_file(cls, spec: str, info: ValidationInfo) -> str:
        """Read a file now, so that `sgr check` reports its mistakes."""
        if _is_file(spec):
            # A `base_url` that is absent here is invalid or unset, and is reported as such.
            base_url = info.data.get("base_url", "https://unset.invalid")
            _read_file(info.data["base_dir"] / Path(spec).expanduser(), base_url, info.data.get("fixed", {}))
        return spec

    @property
    def is_remote(self) -> bool:
        return not _is_file(self.spec)

    def tools(self) -> Sequence[Tool]:
        return [] if self.is_remote else self._from_file

    @functools.cached_property
    def _from_file(self) -> Sequence[Tool]:
        return self._tools_for(
            _read_file(self.base_dir / Path(self.spec).expanduser(), self.base_url, self.fixed)
        )

    async def open(self) -> None:
        if self.is_remote:
            try:
                self._fetched = await in_thread(self._from_url)
            except (SpecError, SgrError) as error:
                raise ToolError(f"the spec of {self.name!r} cannot be used: {error}") from None

    async def list_tools(self, context: AgentContext) -> Sequence[Tool]:
        return self._fetched or self.tools()

    def _from_url(self) -> Sequence[Tool]:
        operations = _operations(Document(self.spec, self._download), self.base_url, self.fixed)
        if not self.base_url and not all(_same_host(self.spec, each.url) for each in operations):
            raise SpecError("it names a server on another host; to send requests there, set `base_url`")
        return self._tools_for(operations)

    def _download(self, url: str) -> bytes:
        import httpx2

        from sgr_core.tools.builtin.http.client import Credentials, send

        if not _same_host(self.spec, url):
            raise SpecError("it is on another host than the spec")
        credentials = Credentials({}, {})
        if _same_host(self.base_url or self.spec, url):
            # All runs share the spec, so no run's values are sent.
            headers = {
                name: value for name, value in self.headers.items() if not CONTEXT_PLACEHOLDER.search(value)
            }
            query = {
                name: str(value)
                for name, value in self.query.items()
                if not CONTEXT_PLACEHOLDER.search(str(value))
            }
            credentials = Credentials(headers, query)
        reply = asyncio.run(send(httpx2.Request("GET", url), credentials, self.timeout, True, MAX_BYTES + 1))
        if not reply.response.is_success:
            raise SpecError(f"its server answered {reply.status}")
        return reply.body

    def _tools_for(self, operations: list[Operation]) -> Sequence[Tool]:
        check_url = functools.partial(_refuse_other_operation, operations)
        return [request_tool(RequestBuilder(operation, self, check_url)) for operation in operations]


def _is_file(spec: str) -> bool:
    """A spec whose variable is unset counts as remote, since its tools are not known yet."""
    return not re.match(r"https?://", spec, re.IGNORECASE) and "${" not in spec


def _read_file(path: Path, base_url: str | None, fixed: Json) -> list[Operation]:
    from urllib.request import url2pathname

    path = path.resolve()

    def read(uri: str) -> bytes:
        file = Path(url2pathname(urlsplit(uri).path)).resolve()
        if not (uri.startswith("file:") and file.is_relative_to(path.parent)):
            raise SpecError("it is outside the spec's folder")
        try:
            with file.open("rb") as opened:
                return opened.read(MAX_BYTES + 1)
        except OSError as error:
            raise SpecError(f"cannot read {file}: {error.strerror}") from None

    return _operations(Document(path.as_uri(), read), base_url, fixed)


def _operations(document: Document, base_url: str | None, fixed: Json) -> list[Operation]:
    operations = OperationReader(document, base_url, fixed).read()
    parameters = [parameter for operation in operations for parameter in operation.parameters]
    names = {each.name for each in parameters if each.location != "whole body"}
    names.update(name for each in parameters for name in each.item_fields)
    known = set(map(folded, names))
    for name in fixed:  # a misspelt name would leave the real parameter to the model
        if folded(name) not in known:
            raise SpecError(f"no operation has the fixed parameter {name!r}; {suggest(name, names)}")
    return operations


def _same_host(first: str, second: str) -> bool:
    import httpx2

    from sgr_core.tools.builtin.http.client import same_host

    return same_host(httpx2.URL(first), httpx2.URL(second))


def _refuse_other_operation(operations: list[Operation], called: Operation, url: str) -> None:
    """Refuse arguments that turn one operation's path into another's, which may have stricter permissions.

    Encoding does not prevent that: `export` is a valid id, and many servers decode `%2F` before they route.
    """
    if not VARIABLE.search(called.url):
        return
    decoded = unquote(url).rstrip("/")
    has_slash = "%2F" in url
    for other in operations:
        if other.method == called.method and other.url.rstrip("/") != called.url.rstrip("/"):
            texts = VARIABLE.split(other.url.partition("?")[0].rstrip("/"))[::2]
            is_rival = has_slash or len(texts) - 1 < called.url.count("{")
            if (
                is_rival
                and decoded.startswith(texts[0])
                and re.fullmatch("[^/]+".join(map(re.escape, texts)), decoded)
            ):
                raise ToolError(
                    f"with these arguments, the path would be that of another operation, {other.name}"
                )
