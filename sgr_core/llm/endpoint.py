"""One model at one server, with that server's differences from OpenAI's as data."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

from sgr_core._text import Json
from sgr_core.config.sections.llm import LOCAL, OPENAI_URL, LLMConfig, Quirks
from sgr_core.events import Usage

_USUAL: Json = {
    "token_limit_field": "max_tokens",
    "sampling": True,
    "tool_choice": "required",
    "response_format": "json_schema",
    "strict": True,
    "short_call_ids": False,
    "stream": True,
    "stream_usage": True,
}
_NEW_LIMIT: Json = {"token_limit_field": "max_completion_tokens"}
# (pattern for host:port, pattern for the model's name, differences). Later rows win.
_KNOWN: list[tuple[str, str, Json]] = [
    (r"^api\.openai\.com|\.openai\.azure\.com", "", _NEW_LIMIT),
    ("", r"(^|/)(o\d|gpt-5)", _NEW_LIMIT | {"sampling": False}),
    ("", r"(^|/)gpt-5\.[1-4]\b", {"sampling": True}),  # they reason only when asked to
    (r"openrouter\.ai|:11434$", "", {"token_limit_field": "max_tokens"}),
    (r"mistral\.ai", "", {"short_call_ids": True, "stream_usage": False}),
    ("", r"(mi[sx]|codes|devs|magis|minis)tral", {"short_call_ids": True}),
    (r"deepseek\.com", "", {"response_format": "json_object", "strict": False}),
    ("", r"deepseek-(reasoner|v4)", {"tool_choice": "auto"}),
    (r"moonshot\.|:1234$", "", {"tool_choice": "auto"}),
    (r"groq\.com", "", {"response_format": "omit"}),
    (r"anthropic\.com", "", {"response_format": "omit", "strict": False}),
    ("", f"^{LOCAL}", _USUAL | {"strict": False}),
]
_SAMPLING = ("temperature", "top_p", "frequency_penalty", "presence_penalty")
_OF_ONE_SERVER: Json = {
    "api_key": None,
    "extra_headers": {},
    "extra_body": {},
    "quirks": Quirks(),
    "client": None,
}


@dataclass(frozen=True, eq=False, repr=False)
class Endpoint:
    model: str
    llm: LLMConfig
    api_key: str | None
    quirks: Quirks  # with every key set
    parameters: Json  # what every request's body has

    @property
    def is_local(self) -> bool:
        return self.model.startswith(LOCAL)

    @property
    def lacks_key(self) -> bool:
        has_other_way = (
            self.is_local or self.llm.client or "authorization" in map(str.lower, self.llm.extra_headers)
        )
        return is_openai(self.llm.base_url) and not self.api_key and not has_other_way

    def body(self, messages: list[Json], fields: Json, reply_limit: int | None = None) -> Json:
        body = {"model": self.model, **self.parameters, **fields, **self.llm.extra_body}
        if "tools" not in body:
            body.pop("parallel_tool_calls", None)
        elif re.search(r"(^|/)gpt-5\.6", self.model):
            body.setdefault("reasoning_effort", "none")  # it refuses function tools otherwise
        if reply_limit:
            has_new_field = "max_completion_tokens" in body
            body["max_completion_tokens" if has_new_field else str(self.quirks.token_limit_field)] = (
                reply_limit
            )
        return body | {"messages": messages}

    def cost(self, usage: Usage) -> float:
        """By `llm.prices`, and 0 without one. Hidden reasoning counts as output."""
        if not (price := self.llm.prices.get(self.model)):
            return 0.0
        cached = price.input if price.cached_input is None else price.cached_input
        read = (usage.prompt_tokens - usage.cached_tokens) * price.input + usage.cached_tokens * cached
        return (read + (usage.total_tokens - usage.prompt_tokens) * price.output) / 1e6

    def __str__(self) -> str:
        return self.model if self.is_local else f"{self.model} at {_host(self.llm.base_url)}"


def is_openai(url: str) -> bool:
    return url.rstrip("/") == OPENAI_URL


def endpoints(llm: LLMConfig, variable: Callable[[str], str | None]) -> list[Endpoint]:
    """The model and its fallbacks, in the order in which they are tried."""
    found = []
    for block in _blocks(llm):
        for model in block.model if isinstance(block.model, list) else [block.model]:
            own = (
                block.model_copy(update=_OF_ONE_SERVER | {"proxy": None})
                if str(model).startswith(LOCAL)
                else block
            )
            key = own.api_key or (variable("OPENAI_API_KEY") or "").strip() * is_openai(own.base_url)
            quirks = _quirks(str(model), own.model_copy(update={"quirks": block.quirks}))
            found.append(Endpoint(str(model), own, key or None, quirks, _parameters(own, quirks)))
    return found


def _blocks(llm: LLMConfig) -> Iterator[LLMConfig]:
    yield llm
    for fallback in llm.fallbacks:
        named = {"model": fallback} if isinstance(fallback, str) else _named(fallback)
        same_server = named.get("base_url", llm.base_url).rstrip("/") == llm.base_url.rstrip("/")
        yield llm.model_copy(update=({} if same_server else _OF_ONE_SERVER) | named)


def _named(block: LLMConfig) -> dict[str, Any]:
    return {name: value for name, value in block if name in block.model_fields_set}


def _host(url: str) -> str:
    return urlsplit(url).netloc.rpartition("@")[2]


def _quirks(model: str, llm: LLMConfig) -> Quirks:
    chosen, host = dict(_USUAL), _host(llm.base_url)
    for server, name, differences in _KNOWN:
        if re.search(server, host) and re.search(name, model.lower()):
            chosen |= differences
    if "gpt-5" in model and (llm.model_extra or {}).get("reasoning_effort", "none") != "none":
        chosen["sampling"] = False
    return Quirks(**chosen | llm.quirks.model_dump(exclude_none=True))


def _parameters(llm: LLMConfig, quirks: Quirks) -> Json:
    extra = llm.model_extra or {}
    parameters: Json = {"temperature": llm.temperature, "stream": quirks.stream}
    if "max_completion_tokens" not in extra:
        parameters[str(quirks.token_limit_field)] = llm.max_tokens
    if quirks.stream and quirks.stream_usage:
        parameters["stream_options"] = {"include_usage": True}
    parameters |= extra
    if not parameters["stream"]:
        parameters.pop("stream_options", None)
    return {k: v for k, v in parameters.items() if v is not None and (quirks.sampling or k not in _SAMPLING)}
