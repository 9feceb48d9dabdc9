"""One model at one server, and the list of them that an `llm` section describes."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from sgr_core.config.provider_keys import provider_key
from sgr_core.config.providers import PROVIDERS, SERVER_SETTINGS, Lookup, prefix_of, provider_url
from sgr_core.config.sections.llm import LOCAL, OPENAI_URL, Api, LLMConfig, Quirks
from sgr_core.llm.profiles import api_for, effort_for, host_of, is_set, quirks_for

_KEY_HEADERS = {"authorization", "x-api-key", "x-goog-api-key"}


@dataclass(frozen=True, eq=False, repr=False)
class Endpoint:
    """A model with the server, key, `llm` settings and quirks that apply to it."""

    model: str  # as it is sent, without a provider's prefix
    base_url: str
    api: Api
    api_key: str | None
    llm: LLMConfig
    quirks: Quirks  # the user's, over those that are known for this server and model
    prefix: str | None = None  # the provider, if the model's name gave it
    model_class: type[Any] | None = None  # the user's own `Model`

    @property
    def is_local(self) -> bool:
        return self.model.startswith(LOCAL)

    @property
    def lacks_key(self) -> bool:
        """Whether the server is a provider's own, and there is nothing to authenticate with."""
        if self.api_key or self.is_local or self.llm.client or self.llm.base_class:
            return False
        has_header = not _KEY_HEADERS.isdisjoint(map(str.lower, self.llm.extra_headers))
        return _hosted_by(self.base_url) is not None and not has_header

    def is_set(self, setting: str) -> bool:
        """Tell whether the user gave an `llm` setting its value."""
        return is_set(self.llm, setting)

    def __str__(self) -> str:
        return self.model if self.is_local else f"{self.model} at {host_of(self.base_url)}"


def is_openai(url: str) -> bool:
    return url.rstrip("/") == OPENAI_URL


def _hosted_by(url: str) -> str | None:
    """Return the provider whose own endpoint this is, if it needs a key."""
    for name, provider in PROVIDERS.items():
        if provider.key_variable and provider.url == url.rstrip("/"):
            return name
    return None


def missing_key(endpoint: Endpoint, variable: Lookup = lambda _: None) -> str:
    """Say what to do about an endpoint that `lacks_key`, given the variables that are set."""
    name = _hosted_by(endpoint.base_url) or "openai"
    problem = (
        f"there is no key for {'OpenAI' if name == 'openai' else name}. Either set {PROVIDERS[name].key_variable} "
        "(or llm.api_key beside llm.model, and llm.base_url for another server), "
        "or use a model on this machine with --local (in YAML, `model: local:NAME`)"
    )
    for other, provider in PROVIDERS.items():
        if key := provider_key("llm", provider.url, variable):
            model = f"{other}:{provider.example}"
            return f"{problem}. To use {key.origin}, write `llm: {{model: {model}}}` or pass --model {model}"
    return problem


def endpoints(
    llm: LLMConfig, variable: Lookup, classes: Mapping[Any, type[Any]] | None = None
) -> list[Endpoint]:
    """List the model and its fallbacks in the order in which they are tried.

    Args:
        llm: The section. Its `model_fields_set` tells the user's values from defaults.
        variable: Looks up an environment variable.
        classes: The loaded class for each `base_class` in the section.
    """
    found = []
    for name, settings in _models(llm, variable):
        prefix, base_url = _server(name, settings, variable)
        model = name.partition(":")[2] if prefix else name
        from_variable = provider_key("llm", base_url, variable)
        key = settings.api_key or (from_variable.value if from_variable else None)
        if effort := effort_for(model, settings):
            settings = settings.model_copy(update={"reasoning_effort": effort})
        api = settings.api or (PROVIDERS[prefix].api if prefix else api_for(model, base_url, settings))
        quirks = quirks_for(model, base_url, api, settings, is_ollama=prefix == "ollama")
        model_class = (classes or {}).get(settings.base_class)
        found.append(Endpoint(model, base_url, api, key, settings, quirks, prefix, model_class))
    return found


def _server(name: str, llm: LLMConfig, variable: Lookup) -> tuple[str | None, str]:
    """Return a model's provider and base URL. With a `base_url`, a prefix is only a part of the name."""
    if llm.base_url and is_set(llm, "base_url"):
        return None, llm.base_url
    return prefix_of(name), provider_url(prefix_of(name), variable)


def _models(llm: LLMConfig, variable: Lookup) -> Iterator[tuple[str, LLMConfig]]:
    """Yield each model's name and settings. A model on another server than the first inherits none of that one's."""
    first_url = _server(_names(llm.model)[0], llm, variable)[1].rstrip("/")
    defaults = SERVER_SETTINGS | {"quirks": Quirks()}
    for fallback in (None, *llm.fallbacks):
        own: dict[str, Any] = {"model": fallback} if isinstance(fallback, str) else {}
        if isinstance(fallback, LLMConfig):
            own = {key: value for key, value in fallback if key in fallback.model_fields_set}
        block = llm.model_copy(update=own)
        names = _names(block.model)
        urls = [_server(name, block, variable)[1].rstrip("/") for name in names]
        for name, url in zip(names, urls, strict=True):
            update = {} if url == first_url else dict(defaults)
            update |= {key: value for key, value in own.items() if url == urls[0] or key not in defaults}
            if name.startswith(LOCAL):
                update |= defaults | {"proxy": None, "quirks": block.quirks, "api": block.api}
            yield name, llm.model_copy(update=update)


def _names(model: Any) -> list[str]:
    return [str(name) for name in (model if isinstance(model, list) else [model])]
