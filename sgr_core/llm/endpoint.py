"""One model at one server, and the list of them that an `llm` section describes."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from sgr_core._text import Json
from sgr_core.config.provider_keys import Lookup, provider_key
from sgr_core.config.sections.llm import LOCAL, OPENAI_URL, Api, LLMConfig, Quirks
from sgr_core.events import Usage
from sgr_core.llm.profiles import host_of, quirks_for

# The settings that a fallback on another server does not inherit.
_SERVER_SETTINGS: Json = {
    "api": None,
    "api_key": None,
    "extra_headers": {},
    "extra_body": {},
    "quirks": Quirks(),
    "client": None,
    "base_class": None,
}


@dataclass(frozen=True, eq=False, repr=False)
class Endpoint:
    """A model's name with the `llm` settings, key and quirks that apply to it."""

    model: str
    llm: LLMConfig
    api_key: str | None
    quirks: Quirks  # with every key set
    model_class: type[Any] | None = None  # the user's own `Model`

    @property
    def api(self) -> Api:
        return self.llm.api or "chat"

    @property
    def base_url(self) -> str:
        return self.llm.base_url or OPENAI_URL

    @property
    def is_local(self) -> bool:
        return self.model.startswith(LOCAL)

    @property
    def lacks_key(self) -> bool:
        has_header = "authorization" in map(str.lower, self.llm.extra_headers)
        needs_none = self.is_local or self.llm.client or self.llm.base_class or has_header
        return is_openai(self.llm.base_url) and not self.api_key and not needs_none

    def cost(self, usage: Usage) -> float:
        """By `llm.prices`, and 0 without one. Hidden reasoning counts as output."""
        if not (price := self.llm.prices.get(self.model)):
            return 0.0
        cached = price.input if price.cached_input is None else price.cached_input
        read = (usage.prompt_tokens - usage.cached_tokens) * price.input + usage.cached_tokens * cached
        return (read + (usage.total_tokens - usage.prompt_tokens) * price.output) / 1e6

    def __str__(self) -> str:
        return self.model if self.is_local else f"{self.model} at {host_of(self.llm.base_url)}"


def is_openai(url: str) -> bool:
    return url.rstrip("/") == OPENAI_URL


def endpoints(
    llm: LLMConfig, variable: Lookup, classes: Mapping[Any, type[Any]] | None = None
) -> list[Endpoint]:
    """List the model and its fallbacks in the order in which they are tried.

    `classes` has the loaded class for each `base_class` in the section.
    """
    found = []
    for block in _blocks(llm):
        for model in map(str, block.model if isinstance(block.model, list) else [block.model]):
            settings = block
            if model.startswith(LOCAL):
                settings = block.model_copy(
                    update=_SERVER_SETTINGS | {"proxy": None, "quirks": block.quirks, "api": block.api}
                )
            from_variable = provider_key("llm", settings.base_url, variable)
            key = settings.api_key or (from_variable.value if from_variable else None)
            model_class = (classes or {}).get(settings.base_class)
            found.append(Endpoint(model, settings, key, quirks_for(model, settings), model_class))
    return found


def _explicit(block: LLMConfig) -> dict[str, Any]:
    return {name: value for name, value in block if name in block.model_fields_set}


def _blocks(llm: LLMConfig) -> Iterator[LLMConfig]:
    yield llm
    for fallback in llm.fallbacks:
        named = {"model": fallback} if isinstance(fallback, str) else _explicit(fallback)
        same_server = named.get("base_url", llm.base_url).rstrip("/") == llm.base_url.rstrip("/")
        yield llm.model_copy(update=({} if same_server else _SERVER_SETTINGS) | named)
