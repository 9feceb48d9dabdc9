"""Providers' own key variables. Each is sent to its provider's endpoint and to no other."""

from typing import NamedTuple

from sgr_core.config.providers import PROVIDERS, Lookup, given_url, prefix_of, provider_url
from sgr_core.config.sections.tools import TAVILY_URL
from sgr_core.config.tree import Node, Origin


class ProviderKey(NamedTuple):
    variable: str
    url: str
    section: str = "llm"
    key_setting: str = "api_key"
    url_setting: str = "base_url"


PROVIDER_KEYS = (
    *(ProviderKey(each.key_variable, each.url) for each in PROVIDERS.values() if each.key_variable),
    ProviderKey("GOOGLE_API_KEY", PROVIDERS["gemini"].url),
    ProviderKey("TAVILY_API_KEY", TAVILY_URL, "search", "tavily_api_key", "tavily_api_base_url"),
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
    llm = settings.get("llm")
    model_url = given_url(llm) or provider_url(prefix_of(llm.get("model").plain()), lookup)
    for _, _, section, key_setting, url_setting in PROVIDER_KEYS:
        url = model_url if section == "llm" else str(settings.get(section, url_setting).value)
        key = provider_key(section, url, lookup)
        if key and not settings.get(section, key_setting).value:
            settings = settings.with_value((section, key_setting), key)
    return settings
