"""What a model costs and how much it can hold: from `llm`, or else from the data bundled with `genai-prices`."""

import functools
import importlib
import threading
from typing import TYPE_CHECKING

from sgr_core.config.sections.llm import Price
from sgr_core.events import Usage
from sgr_core.llm.endpoint import Endpoint
from sgr_core.llm.local.server import CONTEXT_TOKENS

if TYPE_CHECKING:
    from genai_prices.types import PriceCalculation


@functools.cache
def start_loading() -> None:
    """Import the data in a thread, once. That is slow, so it is done while the first request is under way."""
    threading.Thread(target=importlib.import_module, args=["genai_prices.data"]).start()


def has_price(endpoint: Endpoint) -> bool:
    return not priced(Usage(), endpoint).unpriced


def priced(usage: Usage, endpoint: Endpoint) -> Usage:
    """Return one call's usage with its cost, or marked as `unpriced`. Hidden reasoning counts as output."""
    cached, written = usage.cached_tokens, usage.cache_write_tokens
    fresh = max(usage.prompt_tokens - cached - written, 0)
    output = max(usage.total_tokens - usage.prompt_tokens, 0)
    cost = None
    if price := _given_price(endpoint):
        read_price = price.input if price.cached_input is None else price.cached_input
        write_price = price.input if price.cache_write is None else price.cache_write
        input_cost = fresh * price.input + cached * read_price + written * write_price
        cost = (input_cost + output * price.output) / 1e6
    elif endpoint.model_class and usage.cost:  # the user's own adapter knows it
        cost = usage.cost
    elif endpoint.is_local or endpoint.quirks.ollama:
        cost = 0.0
    elif listed := _listed(endpoint.model, endpoint.base_url):
        from genai_prices import Usage as Tokens

        tokens = Tokens(
            input_tokens=fresh + cached + written,
            cache_read_tokens=cached,
            cache_write_tokens=written,
            output_tokens=output,
        )
        cost = float(listed.model.calc_price(tokens, listed.provider).total_price)
    return usage.model_copy(update={"cost": cost or 0.0, "unpriced": cost is None})


def context_window(endpoint: Endpoint) -> int | None:
    """Return how many tokens the model holds, if that is known without asking its server."""
    if endpoint.llm.context_window or endpoint.quirks.ollama:
        return endpoint.llm.context_window
    if endpoint.is_local:
        return CONTEXT_TOKENS
    listed = _listed(endpoint.model, endpoint.base_url)
    return listed.model.context_window if listed else None


def _given_price(endpoint: Endpoint) -> Price | None:
    prices = endpoint.llm.prices
    return prices.get(f"{endpoint.prefix}:{endpoint.model}") or prices.get(endpoint.model)


@functools.lru_cache(1024)
def _listed(model: str, base_url: str) -> "PriceCalculation | None":
    """Find a model among its server's. On a server that is not listed, such as a gateway, take its maker's entry."""
    from genai_prices import Usage as Tokens
    from genai_prices import calc_price
    from genai_prices.data_snapshot import get_snapshot

    try:
        provider_id = get_snapshot().find_provider(None, None, base_url).id
    except LookupError:
        provider_id = None
    try:
        return calc_price(Tokens(), model, provider_id=provider_id)
    except LookupError:
        return None
