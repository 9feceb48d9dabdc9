"""The `llm` section. A docstring here is what editors and the manual show."""

import contextlib
import json
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt, field_validator, model_validator
from pydantic.json_schema import SkipJsonSchema

from sgr_core.config.sections.fields import Closed, Code, Dynamic, HeaderText, Name, Object, Url, url_with
from sgr_core.config.write_through import Section

OPENAI_URL = "https://api.openai.com/v1"
LOCAL = "local:"
DEFAULT_MODEL = "gpt-6-luna"

Api = Literal["chat", "responses", "anthropic", "gemini"]


class Quirks(Closed):
    """How a model server differs from OpenAI's. A key that is not set is chosen from the endpoint and model."""

    token_limit_field: Literal["max_tokens", "max_completion_tokens"] | None = None
    """The request field that carries `max_tokens`."""
    sampling: bool | None = None
    """False leaves out temperature, top_p and the penalties, which reasoning models refuse."""
    tool_choice: Literal["required", "auto", "omit"] | None = None
    """What to send as `tool_choice`."""
    response_format: Literal["json_schema", "json_object", "omit"] | None = None
    """How to ask for JSON. Without `json_schema`, the schema goes into the prompt."""
    strict: bool | None = None
    """Whether schemas follow OpenAI's strict rules and say so."""
    short_call_ids: bool | None = None
    """Whether tool call ids must be nine letters and digits."""
    stream: bool | None = None
    """False asks for the whole reply at once."""
    stream_usage: bool | None = None
    """False leaves out `stream_options`."""
    cache_control: bool | None = None
    """False leaves out the markers that turn on Anthropic's prompt caching."""
    default_temperature: bool | None = None
    """False sends a temperature only if `llm.temperature` is set."""
    default_max_tokens: PositiveInt | Literal["omit"] | None = None
    """The highest token limit to send where `llm.max_tokens` is not set; `omit` sends none."""
    reasoning_with_tools: bool | None = None
    """False sends `reasoning_effort: none` beside tools on chat completions, unless an effort is set."""
    max_tools: PositiveInt | None = None
    """The most tools that the server takes in one request."""
    images: bool | None = None
    """False sends a note in place of each image."""
    pdf: bool | None = None
    """False sends a PDF's text in place of the file."""
    ollama: bool | None = None
    """Whether the server is Ollama, which has to be asked for its context window."""


class Price(Closed):
    """What a million tokens cost, in any one currency."""

    input: float = Field(ge=0)
    """A million prompt tokens."""
    output: float = Field(ge=0)
    """A million generated tokens."""
    cached_input: float | None = Field(None, ge=0)
    """A million prompt tokens that the provider had cached. By default the same as `input`."""
    cache_write: float | None = Field(None, ge=0)
    """A million prompt tokens that were written to the cache. By default the same as `input`."""


class LLMConfig(Section):
    """The model. Keys that are not listed here go into the request body."""

    passed_on: ClassVar[set[str]] = {
        *("top_p", "top_k", "top_a", "min_p", "seed", "stop", "user", "store", "metadata", "logit_bias"),
        *("frequency_penalty", "presence_penalty", "repetition_penalty", "repeat_penalty", "verbosity"),
        *("reasoning", "parallel_tool_calls", "service_tier", "stream_options"),
        *("max_completion_tokens", "prompt_cache_key", "logprobs", "top_logprobs"),
    }

    model: Name | Annotated[list[Name], Field(min_length=1)] | Dynamic | Object = DEFAULT_MODEL
    """The model's name, perhaps after a provider's prefix such as `anthropic:`, or a list to fall back along."""
    base_url: Url | None = OPENAI_URL
    """The server's address, written as for the maker's own SDK. Null undoes an inherited one."""
    api: Api | None = None
    """The API that the server speaks. With a `base_url` the default is `chat`."""
    api_key: HeaderText | None = Field(None, repr=False)
    """The endpoint's key. For a provider's own endpoint, its usual variable serves too."""
    max_tokens: PositiveInt | None = 8000
    """The longest reply. Null leaves it to the server."""
    temperature: float | None = Field(0.4, ge=0, le=2)
    """Null leaves it to the server."""
    reasoning_effort: str | None = None
    """How much the model thinks: `none`, `minimal`, `low`, `medium`, `high`, `xhigh` or `max`."""
    context_window: PositiveInt | None = None
    """The tokens that the model can hold, for compaction. It is known for most hosted models and for Ollama."""
    proxy: Annotated[str, url_with("http", "https", "socks5", "socks5h")] | Literal[""] | None = Field(
        None, repr=False
    )
    """An http:// or socks5:// proxy."""
    timeout: PositiveFloat = 300
    """Seconds that the server may stay silent, before or during a reply."""
    max_retries: NonNegativeInt = 4
    """How often a retryable error is retried."""
    retry_delay: float = Field(0.5, ge=0)
    """Seconds before the first retry. It doubles each time; the server's Retry-After wins."""
    extra_headers: dict[str, HeaderText] = Field({}, repr=False)
    """Headers for every request."""
    extra_body: dict[str, Any] = {}
    """Fields for every request's body."""
    quirks: Quirks = Field(default_factory=Quirks)
    prices: dict[str, Price] = {}
    """Prices by model name, in place of the list prices, for `usage.cost` and `execution.max_cost`."""
    fallbacks: "list[Name | LLMConfig]" = []
    """Models to move to when this one fails: names, or `llm` blocks that override this one."""
    base_class: Code | None = None
    """The dotted path of a `Model` subclass that answers in place of the built-in adapter."""
    client: SkipJsonSchema[Any] = Field(None, repr=False)

    @field_validator("fallbacks")
    @classmethod
    def _plain_fallbacks(cls, fallbacks: list[Any]) -> list[Any]:
        for block in fallbacks:
            if isinstance(block, LLMConfig) and (block.fallbacks or not isinstance(block.model, str | list)):
                raise ValueError("cannot hold a function or further fallbacks; name each model in this list")
        return fallbacks

    @model_validator(mode="after")
    def _numbers_from_variables(self) -> Self:
        """A variable holds text, but a server wants `top_p` as a number."""
        extra = self.model_extra or {}
        for key in extra.keys() - {"stop", "user", "prompt_cache_key"}:
            if isinstance(extra[key], str):
                with contextlib.suppress(ValueError):
                    extra[key] = json.loads(extra[key])
        return self

    def to_openai_client_kwargs(self) -> dict[str, Any]:
        """Arguments for the `openai` package's `chat.completions.create`."""
        own = {"model": self.model, "max_tokens": self.max_tokens, "temperature": self.temperature}
        if self.reasoning_effort:
            own["reasoning_effort"] = self.reasoning_effort
        return own | (self.model_extra or {})
