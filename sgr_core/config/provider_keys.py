"""Providers' own key variables. Each is sent to its provider's endpoint and to no other."""

from collections.abc import Callable
from typing import NamedTuple

from sgr_core.config.sections.llm import OPENAI_URL
from sgr_core.config.tree import Node, Origin

Lookup = Callable[[str], str | None]


class ProviderKey(NamedTuple):
    variable: str
    url: str
    section: str = "llm"
    key_setting: str = "api_key"
    url_setting: str = "base_url"


PROVIDER_KEYS = (
    ProviderKey("OPENAI_API_KEY", OPENAI_URL),
    ProviderKey(
        "TAVILY_API_KEY", "https://api.tavily.com", "search", "tavily_api_key", "tavily_api_base_url"
    ),
)


def provider_key(section: str, url: str, lookup: Lookup) -> Node | None:
    """Return the key from the variable of the provider whose endpoint this is, if that variable is set."""
    for provider in PROVIDER_KEYS:
        is_theirs = (provider.section, provider.url) == (section, url.rstrip("/"))
        if is_theirs and (key := (lookup(provider.variable) or "").strip()):
            return Node(key, Origin(provider.variable))
    return None


def with_provider_keys(settings: Node, lookup: Lookup) -> Node:
    """Fill in each key that the settings lack and a provider's variable has."""
    for _, _, section, key_setting, url_setting in PROVIDER_KEYS:
        key = provider_key(section, str(settings.get(section, url_setting).value), lookup)
        if key and not settings.get(section, key_setting).value:
            settings = settings.with_value((section, key_setting), key)
    return settings
