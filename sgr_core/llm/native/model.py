"""Sending a request and reading its reply, whichever the API."""

import importlib
import importlib.util
import re
from abc import abstractmethod
from dataclasses import replace
from typing import TYPE_CHECKING, ClassVar

from sgr_core._concurrency import in_thread
from sgr_core.errors import needs_extra
from sgr_core.llm.base import Model, ModelRequest, ModelResponse, OnDelta
from sgr_core.llm.errors import ModelError
from sgr_core.llm.http import certificates
from sgr_core.llm.native.reader import EventReader
from sgr_core.llm.transport import read_response
from sgr_core.messages import Message, Thinking, ToolCall

if TYPE_CHECKING:
    import httpx2

_STALE_THINKING = re.compile(
    "bound to a different conversation|invalid .?signature|thinking.? blocks .*cannot be modified"
    "|encrypted.content|required following item|required .reasoning. item|thought.signature",
    re.IGNORECASE,
)
# The SDK that an API needs. The extra that installs it has the API's name.
SDKS = {"anthropic": "anthropic", "gemini": "google.genai"}
_imported: set[str] = set()  # a module is in `sys.modules` already while another thread still imports it


class NativeModel(Model):
    """A subclass says how to send a request, and which reader parses the reply."""

    reader: ClassVar[type[EventReader]]

    @abstractmethod
    async def send(self, request: ModelRequest) -> "httpx2.Response":
        """Post the request, and return the response with its body unread."""

    async def complete(self, request: ModelRequest, on_delta: OnDelta | None) -> ModelResponse:
        try:
            return await self._attempt(request, on_delta)
        except ModelError as error:
            # Signed thinking is only valid for the account and the conversation that it came from.
            if not (error.kind == "fatal" and _STALE_THINKING.search(str(error))):
                raise
            messages = [_without_thinking(message) for message in request.messages]
            if messages == request.messages:
                raise
        return await self._attempt(replace(request, messages=messages), on_delta)

    async def _attempt(self, request: ModelRequest, on_delta: OnDelta | None) -> ModelResponse:
        reader = self.reader(request)
        await read_response(self.send(request), reader, request.endpoint, on_delta)
        try:
            return reader.finish()
        except ModelError as error:
            error.usage = reader.usage
            raise


def _without_thinking(message: Message) -> Message:
    parts = (
        replace(part, provider_data={}) if isinstance(part, ToolCall) else part
        for part in message.parts
        if not isinstance(part, Thinking)
    )
    return replace(message, parts=tuple(parts))


def install_advice(api: str) -> str:
    return f"this model {needs_extra(api)}"


def has_sdk(api: str) -> bool:
    try:
        return importlib.util.find_spec(SDKS[api]) is not None
    except ModuleNotFoundError:  # of the package that holds it
        return False


async def import_sdk(api: str) -> None:
    """Import a maker's SDK off the event loop. Raises `ModelError` with the install command if it is missing."""
    module = SDKS[api]

    def load() -> None:
        for name in (module, "openai", "aiohttp"):  # the connection pools need the last two
            importlib.import_module(name)
        certificates()

    if module in _imported:
        return
    try:
        await in_thread(load)
    except ImportError:
        raise ModelError(install_advice(api), "fatal") from None
    _imported.add(module)
