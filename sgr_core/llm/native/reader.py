"""From the bytes of a reply, streamed or not, to a `ModelResponse`. It does no I/O."""

import json
from abc import ABC, abstractmethod
from typing import Any, ClassVar

from sgr_core._text import Json, one_line, well_formed
from sgr_core.events import Usage
from sgr_core.llm import lenient_json
from sgr_core.llm.base import ModelDelta, ModelRequest, ModelResponse
from sgr_core.llm.errors import ModelError, from_error
from sgr_core.llm.fields import mappings, string
from sgr_core.llm.sse import DAMAGED, EventStream, loads
from sgr_core.messages import ToolCall


class EventReader(ABC):
    """A subclass takes its API's events one at a time, and builds the response from them at the end."""

    api_name: ClassVar[str]  # for error messages

    def __init__(self, request: ModelRequest) -> None:
        self.request = request
        self.chunks = 0  # how many of the API's events have come, keep-alives aside
        self.finish_reason = ""
        self.done = False  # the last event has come
        self.id = ""
        self.new_deltas: list[ModelDelta] = []
        self._stream = EventStream(self.error_of)

    @abstractmethod
    def add(self, event: Json) -> None:
        """Take one event of a stream, or a whole reply."""

    @abstractmethod
    def response(self) -> ModelResponse:
        """Build the response once the reply has ended. Raises `ModelError` if its stop reason rules it out."""

    @property
    @abstractmethod
    def usage(self) -> Usage | None:
        """What the server has reported so far."""

    @staticmethod
    def error_of(event: Any) -> ModelError:
        """Classify an error that came inside a 200. It is static, so that the stream does not keep the reader alive."""
        return from_error(event)

    def feed(self, block: bytes) -> None:
        for value in self._stream.feed(block):
            self._add_all(value)

    def deltas(self) -> list[ModelDelta]:
        """Return what has arrived since the last call."""
        deltas, self.new_deltas = self.new_deltas, []
        return deltas

    def finish(self) -> ModelResponse:
        """Return the response. Raises `ModelError` if there is none that can be trusted."""
        self.feed(b"\n")
        if body := b"\n".join(self._stream.other):  # a whole reply, or an error in place of the next event
            self._add_all(loads(body))
            if not self.chunks:
                start = one_line(body[:1000].decode(errors="replace"))
                raise ModelError(
                    f"the answer is not {self.api_name}'s; check llm.base_url and llm.api: {start}"
                )
        if self._stream.unread and not (self.finish_reason and len(self._stream.unread) == 1):
            raise ModelError(DAMAGED)
        if not self.finish_reason:
            raise ModelError("the stream ended before the reply did")
        response = self.response()
        if not (response.text.strip() or response.calls or response.cut_off or response.thinking):
            raise ModelError("the reply was empty")
        response.text, response.thinking = well_formed(response.text), well_formed(response.thinking)
        response.provider_data = well_formed(response.provider_data)
        response.usage, response.finish_reason, response.id = self.usage, self.finish_reason, self.id
        return response

    def _add_all(self, value: Any) -> None:
        for event in mappings(value):
            if event.get("type") == "error" or (event.get("error") and "output" not in event):
                raise self.error_of(event)
            self.add(event)


def tool_call(name: Any, arguments: Any, call_id: Any, is_cut_off: bool = False) -> ToolCall:
    """Make a call from arguments that came as an object or as JSON text. One that is cut off is never run."""
    call = ToolCall(well_formed(string(name)), {}, id=well_formed(string(call_id)) or None)
    written = arguments if isinstance(arguments, str) else json.dumps(arguments)
    try:
        if is_cut_off:
            raise ValueError("they are cut off")
        parsed = lenient_json.parse(written) if written.strip() else None
        if not isinstance(parsed, dict | None):
            raise ValueError("they must be one JSON object")
        call.arguments = well_formed(parsed or {})
    except ValueError as error:
        call.problem, call.raw = str(error), well_formed(written)
    return call


def refused(why: str) -> ModelError:
    return ModelError(f"the model refused: {one_line(why)}", "fatal")
