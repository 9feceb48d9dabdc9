"""Brave's and Perplexity's search APIs. Each gives its hits in Tavily's form: `url`, `title` and `content`."""

import asyncio
import html
import json
from typing import Any
from urllib.parse import urlsplit

from sgr_core._text import Json, one_line
from sgr_core.errors import OutcomeUnknown, ToolError
from sgr_core.llm.errors import retry_after

TIMEOUT = 60
MAX_WAIT = 30  # seconds; a service that asks for a longer one is not tried again
_BRAVE_WORDS = 50


async def brave(query: str, count: int, key: str, base_url: str | None) -> list[Json]:
    url = _endpoint(base_url or "https://api.search.brave.com", "/res/v1/web/search")
    options = {"q": " ".join(query.split()[:_BRAVE_WORDS]), "count": count, "text_decorations": False}
    found = await _ask("GET", url, {"X-Subscription-Token": key}, params=options)
    return [
        {
            "url": hit.get("url"),
            "title": html.unescape(hit.get("title") or ""),
            "content": html.unescape(hit.get("description") or ""),
        }
        for hit in (found.get("web") or {}).get("results") or []
    ]


async def perplexity(query: str, count: int, key: str, base_url: str | None) -> list[Json]:
    url = _endpoint(base_url or "https://api.perplexity.ai", "/search")
    found = await _ask(
        "POST", url, {"Authorization": f"Bearer {key}"}, json={"query": query, "max_results": count}
    )
    return [hit | {"content": hit.get("snippet")} for hit in found.get("results") or []]


def _endpoint(url: str, path: str) -> str:
    """`api_base_url` may be the whole endpoint, or only its host."""
    return url if urlsplit(url).path.strip("/") else url.rstrip("/") + path


async def _ask(method: str, url: str, key: dict[str, str], **options: Any) -> Json:
    import httpx2

    from sgr_core.tools.builtin.http.client import Credentials, send

    request = httpx2.Request(method, url, headers={"Accept": "application/json"}, **options)
    reply = await send(request, Credentials(key, {}), TIMEOUT, read_only=True)
    if not reply.response.is_success:
        advice = " (check the api_key of web_search)" if reply.response.status_code in (401, 403) else ""
        message = f"the search service failed: {reply.status}: {one_line(reply.text, 300)}{advice}"
        raise await failure(message, reply.response)
    try:
        return dict(json.loads(reply.text))
    except (ValueError, TypeError):
        raise ToolError("the search service's reply is not a JSON object; check api_base_url") from None


async def failure(message: str, response: Any) -> OutcomeUnknown | ToolError:
    """Return the error for a response with an error status, after any wait that it asks for.

    With `OutcomeUnknown`, the search is made again.
    """
    if not (response.status_code in (408, 429) or response.is_server_error):
        return ToolError(message)
    if (wait := retry_after(response.headers)) is None:
        wait = 1 if response.status_code == 429 else 0
    if wait > MAX_WAIT:
        return ToolError(f"{message} (it asks for a wait of {wait:.0f} s)")
    await asyncio.sleep(wait)
    return OutcomeUnknown(message)
