"""The tool that calls one operation, and what its model is told of the reply."""

import base64
import contextlib
import json
from typing import TYPE_CHECKING, Any, ClassVar

from pydantic import model_validator

from sgr_core._text import Json, shorten, suggest
from sgr_core.errors import OutcomeUnknown, ToolError
from sgr_core.messages import File, Image
from sgr_core.tools.attachments import IMAGE_TYPES
from sgr_core.tools.base import BaseTool
from sgr_core.tools.builtin.http.request import RequestBuilder, is_json
from sgr_core.tools.context import AgentContext
from sgr_core.tools.json_schema import schema_check

if TYPE_CHECKING:
    from sgr_core.tools.builtin.http.client import Reply

MAX_ERROR_CHARS = 4000
_GATEWAY_ERRORS = (502, 504)  # a proxy lost its own connection to the service


class RequestTool(BaseTool, register=False):
    builder: ClassVar[RequestBuilder]

    arguments: Json

    @model_validator(mode="before")
    @classmethod
    def _check(cls, arguments: Json) -> Json:
        known = cls.builder.arguments
        if unknown := next((name for name in arguments if name not in known), None):
            raise ValueError(f"there is no argument {unknown!r}; {suggest(unknown, known)}")
        return {"arguments": schema_check(cls.builder.schema)(arguments)}

    @classmethod
    def model_json_schema(cls, *args: Any, **kwargs: Any) -> Json:
        return cls.builder.schema

    def model_dump(self, **_: Any) -> Json:
        return self.arguments

    async def approval_preview(self, context: AgentContext, config: Any, **_: Any) -> str:
        """Show the request with its fixed values, and without the settings' `headers` and `query`."""
        request = self.builder.build(self.arguments, context)
        url = request.url.copy_with(username=None, password=None)
        return f"{request.method} {url}\n{request.read().decode()}".strip()

    async def __call__(self, context: AgentContext, config: Any, **_: Any) -> Any:
        from sgr_core.tools.builtin.http.client import Credentials, send

        settings, read_only = self.builder.settings, self.builder.operation.read_only
        request = self.builder.build(self.arguments, context)
        request.read()  # so that a redirect can send the body again
        credentials = Credentials(settings.headers_for(context), settings.query_for(context))
        return _result_of(await send(request, credentials, settings.timeout, read_only), read_only)


def request_tool(builder: RequestBuilder) -> type[BaseTool]:
    operation = builder.operation

    class Tool(RequestTool, register=False):
        tool_name = operation.name
        description = operation.description
        idempotent = operation.read_only
        read_only: ClassVar[bool] = operation.read_only
        needs_approval: ClassVar[bool] = not operation.read_only

    Tool.builder = builder
    return Tool


def _result_of(reply: "Reply", read_only: bool) -> Any:
    response = reply.response
    if response.has_redirect_location:
        location = response.headers["location"].partition("?")[0]
        if not read_only and response.status_code in (302, 303):
            return f"{reply.status}: the service points to {location} for the result, which could not be read"
        raise ToolError(f"{reply.status}: the redirect to {location} was not followed")
    if not response.is_success:
        message = f"{reply.status}: {shorten(reply.text.strip(), MAX_ERROR_CHARS)}".removesuffix(": ")
        is_in_doubt = not read_only and response.status_code in _GATEWAY_ERRORS
        raise (OutcomeUnknown if is_in_doubt else ToolError)(message)
    if not reply.body.strip():
        return reply.status
    media_type = response.headers.get("content-type", "").partition(";")[0].strip().lower()
    if reply.is_cut:
        return f"[{reply.status}; the reply is over the limit of {len(reply.body):,} bytes, and was dropped]"
    if media_type in (*IMAGE_TYPES, "application/pdf"):
        url = f"data:{media_type};base64,{base64.b64encode(reply.body).decode()}"
        return Image(url) if media_type in IMAGE_TYPES else File(url)
    if is_json(media_type):
        with contextlib.suppress(ValueError, RecursionError):
            return json.loads(reply.text)
    if "\0" in reply.text:
        return (
            f"[{reply.status}; {len(reply.body):,} bytes of {media_type or 'binary data'}, which is not text]"
        )
    return reply.text
