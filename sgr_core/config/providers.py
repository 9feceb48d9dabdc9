"""The providers that a prefix of a model's name stands for, and which server an `llm` section means."""

import functools
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from sgr_core._text import Json
from sgr_core.config.sections.llm import DEFAULT_MODEL, LOCAL, OPENAI_URL, Api
from sgr_core.config.tree import DEFAULT, Node, expand

Lookup = Callable[[str], str | None]
OLLAMA_HOST, OLLAMA_PORT = "OLLAMA_HOST", 11434


class Provider(NamedTuple):
    url: str
    api: Api
    key_variable: str | None
    example: str  # a model's name, for messages


PROVIDERS = {
    "openai": Provider(OPENAI_URL, "responses", "OPENAI_API_KEY", DEFAULT_MODEL),
    "anthropic": Provider("https://api.anthropic.com", "anthropic", "ANTHROPIC_API_KEY", "claude-sonnet-5-5"),
    "gemini": Provider(
        "https://generativelanguage.googleapis.com", "gemini", "GEMINI_API_KEY", "gemini-flash-latest"
    ),
    "openrouter": Provider(
        "https://openrouter.ai/api/v1", "chat", "OPENROUTER_API_KEY", f"openai/{DEFAULT_MODEL}"
    ),
    "groq": Provider("https://api.groq.com/openai/v1", "chat", "GROQ_API_KEY", "openai/gpt-oss-120b"),
    "deepseek": Provider("https://api.deepseek.com", "chat", "DEEPSEEK_API_KEY", "deepseek-flash"),
    "mistral": Provider("https://api.mistral.ai/v1", "chat", "MISTRAL_API_KEY", "mistral-medium-latest"),
    "ollama": Provider(f"http://127.0.0.1:{OLLAMA_PORT}/v1", "chat", None, "qwen3"),
}

_ADDRESS_KEYS: tuple[str, ...] = ("model", "base_url")  # the `llm` settings that choose the server
# The `llm` settings that are written for one server, each with its default. No other server inherits them.
SERVER_SETTINGS: Json = {
    "api": None,
    "api_key": None,
    "extra_headers": {},
    "extra_body": {},
    "quirks": {},
    "context_window": None,
    "client": None,
    "base_class": None,
}


def prefix_of(model: Any) -> str | None:
    """Return the provider that a model's name starts with. Of a list of names, the first counts."""
    name = model[0] if isinstance(model, list) and model else model
    if not isinstance(name, str):
        return None
    prefix, colon, _ = name.partition(":")
    return prefix if colon and prefix in PROVIDERS else None


def provider_url(prefix: str | None, lookup: Lookup) -> str:
    """Return a provider's base URL, and OpenAI's for None. Ollama's comes from OLLAMA_HOST if that is set."""
    if prefix == "ollama" and (host := (lookup(OLLAMA_HOST) or "").strip().rstrip("/")):
        if "://" not in host:
            has_port = ":" in urlsplit(f"//{host}").netloc.rpartition("]")[2]
            host = f"http://{host}" if has_port else f"http://{host}:{OLLAMA_PORT}"
        host = host.replace("://0.0.0.0", "://127.0.0.1").replace("://:", "://127.0.0.1:")
        return host.removesuffix("/v1") + "/v1"
    return PROVIDERS[prefix or "openai"].url


def given_url(llm: Node) -> str | None:
    """Return the `base_url` of an `llm` section, if the user set one."""
    node = llm.get("base_url")
    return None if node.origin == DEFAULT else node.value


def with_own_server(layers: tuple[Node, ...], lookup: Lookup) -> tuple[Node, ...]:
    """Reset the server's settings below a layer that moves to another server by a prefix or `base_url: null`.

    Otherwise a global `api_key` for one provider would be sent to the provider that an agent names.
    """
    prefix: str | None = None
    url: str | None = None
    switch = None
    for position, fields in _addresses(layers):
        old_prefix, old_url = prefix, url
        values = {key: expand(node, lookup).plain() for key, node in fields.items()}
        if not str(values.get("model", LOCAL)).startswith(LOCAL):
            prefix = prefix_of(values["model"])
        url = values.get("base_url", url)
        old_server = str(old_url or provider_url(old_prefix, lookup)).rstrip("/")
        is_other_server = old_server != str(url or provider_url(prefix, lookup)).rstrip("/")
        # A `base_url` over a section that names no provider keeps that section's key, which may be meant for it.
        if is_other_server and (not url or (old_prefix and not old_url)):
            switch = position
    return layers if switch is None else (*layers[:switch], _RESET, *layers[switch:])


@functools.lru_cache(2048)
def _addresses(layers: tuple[Node, ...]) -> list[tuple[int, dict[str, Node]]]:
    """List the layers that set `llm.model` or `llm.base_url`, with those values."""
    found = []
    for position, layer in enumerate(layers):
        written = layer.get("llm").fields.items()
        fields = {key: node for key, node in written if key in _ADDRESS_KEYS and node.origin != DEFAULT}
        if fields:
            found.append((position, fields))
    return found


_DEFAULTS = {key: replace(Node.of(value, DEFAULT), whole=True) for key, value in SERVER_SETTINGS.items()}
_RESET = Node({"llm": Node(_DEFAULTS, DEFAULT)}, DEFAULT)
