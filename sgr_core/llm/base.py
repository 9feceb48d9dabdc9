"""The interface to a model: a request in, deltas and a response out. Each API has one adapter that implements it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Literal

from sgr_core._text import Json
from sgr_core.events import Usage
from sgr_core.llm.endpoint import Endpoint
from sgr_core.llm.profiles import SAMPLING
from sgr_core.messages import Message, ToolCall


@dataclass(frozen=True, eq=False)  # compared by identity, so that an adapter can cache its form of it
class ToolSpec:
    """A tool as a model is shown it. `schema` is the JSON schema of its arguments."""

    name: str
    description: str
    schema: Json


@dataclass(frozen=True, eq=False)
class OutputSchema:
    """A JSON schema that the reply's text should follow."""

    name: str
    schema: Json


@dataclass
class ModelRequest:
    """One call of a model: the conversation, the tools on offer, and the form that the reply should take."""

    endpoint: Endpoint  # the model's name, its key and its `llm` settings
    messages: list[Message]
    tools: Sequence[ToolSpec] = ()
    tool_choice: Literal["required", "auto"] | None = None  # None leaves it to the server
    output_schema: OutputSchema | None = None
    json_output: bool = False  # ask for a JSON object of any shape
    temperature: float | None = None  # in place of `llm.temperature`
    max_tokens: int | None = None  # in place of `llm.max_tokens`
    max_tokens_cap: int | None = None  # wins over every setting, since a longer reply would not fit
    # How the prompt starts in other runs too, so that it may be cached. The request goes on in its last message.
    fixed_prefix: Sequence[Message] = ()
    chat_fields: Json = field(default_factory=dict)  # for chat completions, sent in place of tools and format

    def token_limit(self) -> int | None:
        """Return the most tokens that the reply may have, or None to leave that to the server."""
        limit = self.max_tokens_cap or self.max_tokens or self.endpoint.llm.max_tokens
        highest = self.endpoint.quirks.default_max_tokens
        if not (limit and highest) or self.endpoint.is_set("max_tokens"):
            return limit
        return self.max_tokens_cap if highest == "omit" else min(limit, highest)

    def parameters(self) -> Json:
        """Return the temperature and the keys that `llm` passes on, such as `top_p`, as far as they are to be sent."""
        llm, quirks = self.endpoint.llm, self.endpoint.quirks
        temperature = llm.temperature if self.temperature is None else self.temperature
        if not (quirks.default_temperature or self.endpoint.is_set("temperature")):
            temperature = None
        given = {"temperature": temperature, **(llm.model_extra or {})}
        return {
            name: value
            for name, value in given.items()
            if value is not None and (quirks.sampling or name not in SAMPLING)
        }


@dataclass
class ModelResponse:
    """A model's whole reply: its text, its tool calls, and the tokens that it used."""

    text: str = ""
    calls: list[ToolCall] = field(default_factory=list)
    cut_off: bool = False  # by the token limit
    problem: str | None = None  # why the server refused the model's own output
    thinking: str = ""
    provider_data: Json = field(default_factory=dict)  # stored, and sent back as a `Thinking` part
    usage: Usage | None = None  # None if the server reported none; it is then estimated
    lost_call: bool = False  # the server says that the model made a call, and gives none
    finish_reason: str = ""  # in the API's own words, for traces
    id: str = ""  # the server's id of the response, for traces


@dataclass(slots=True)
class ModelDelta:
    """The next piece of a response's text, of its thinking, or of the arguments of its call number `index`."""

    kind: Literal["text", "thinking", "tool_call"]
    text: str
    index: int = 0
    name: str = ""  # of the tool, as far as it is known
    is_answer: bool = False  # the API marks this text as the final answer, so no call follows it


OnDelta = Callable[[ModelDelta], None]


@dataclass
class PartialResponse:
    """The deltas that have arrived so far, joined. A call's arguments are in its `raw`."""

    text: str = ""
    thinking: str = ""
    calls: dict[int, ToolCall] = field(default_factory=dict)
    may_call: bool = True  # if it may not, its text is the answer rather than a remark before a call

    def add(self, delta: ModelDelta) -> None:
        if delta.kind == "text":
            if delta.is_answer and not self.text:
                self.may_call = False
            self.text += delta.text
        elif delta.kind == "thinking":
            self.thinking += delta.text
        else:
            call = self.calls.setdefault(delta.index, ToolCall("", {}))
            call.name, call.raw = delta.name or call.name, call.raw + delta.text


class Model(ABC):
    """An adapter for one model API. Subclass it, and name the class in `llm.base_class`.

    One instance, made with no arguments, serves all the runs of an event loop.
    """

    async def prepare(self, endpoint: Endpoint) -> None:  # noqa: B027
        """Do slow first-time work for an endpoint. It is called before each run, outside its time limit."""

    @abstractmethod
    async def complete(self, request: ModelRequest, on_delta: OnDelta | None) -> ModelResponse:
        """Make one attempt at a request. Raise `ModelError` if it fails; retries are the caller's job.

        Args:
            request: The messages, tools and settings.
            on_delta: Call it with each piece of the response as it arrives. It is None if nobody reads them.
        """

    @staticmethod
    def request_body(request: ModelRequest) -> Json | None:
        """Return what `complete` would send for `request`, for Studio and replay. None means the chat format."""
        return None

    async def close(self) -> None:  # noqa: B027
        """Release connections."""
