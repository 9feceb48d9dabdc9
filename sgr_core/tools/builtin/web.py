"""Searching the web and reading pages."""

from typing import Any, ClassVar, Literal

from pydantic import ConfigDict, Field

from sgr_core._concurrency import in_thread
from sgr_core._text import Json, one_line
from sgr_core.config.provider_keys import provider_key
from sgr_core.config.providers import Lookup
from sgr_core.config.sections.agent import AgentConfig
from sgr_core.config.sections.fields import HeaderText, Url
from sgr_core.config.sections.tools import SearchConfig
from sgr_core.errors import OutcomeUnknown, ToolError, describe
from sgr_core.tools.base import BaseTool
from sgr_core.tools.builtin import search_engines
from sgr_core.tools.builtin.control import Hidden, Lines
from sgr_core.tools.context import AgentContext, SearchResult

SNIPPET_CHARS = 500
_RESULTS, _QUERY_CHARS = 20, 400  # the most that every engine takes
_PAGES = 5


class SearchSettings(SearchConfig):
    model_config = ConfigDict(extra="forbid")

    api_key: HeaderText | None = None
    api_base_url: Url | None = None
    engine: Literal["tavily", "brave", "perplexity"] = "tavily"


class ExtractSettings(SearchSettings):
    engine: Literal["tavily"] = "tavily"


def _client(settings: SearchSettings) -> Any:
    """Importing the package and loading certificates are slow, so this runs off the event loop."""
    from tavily import AsyncTavilyClient

    key = settings.api_key or settings.tavily_api_key or ""  # with none, Tavily's keyless mode
    return AsyncTavilyClient(key, api_base_url=settings.api_base_url or settings.tavily_api_base_url)


class TavilyTool(BaseTool, register=False):
    """Its kwargs start from the agent's `search` section."""

    config_model: ClassVar[type[SearchSettings]] = SearchSettings
    idempotent = True
    read_only: ClassVar[bool] = True

    reasoning: Hidden[str] = ""

    @classmethod
    def with_defaults(cls, kwargs: Json, config: AgentConfig, variable: Lookup) -> Json:
        values = config.search.model_dump(include=set(SearchConfig.model_fields)) | kwargs
        key = provider_key(
            "search", str(values.get("api_base_url") or values["tavily_api_base_url"]), variable
        )
        if key and not values["tavily_api_key"]:
            values["tavily_api_key"] = key.value
        return values

    @staticmethod
    async def _ask(settings: SearchSettings, method: str, *args: Any, **options: Any) -> Json:
        responses: list[Any] = []

        async def keep(response: Any) -> None:
            responses.append(response)

        try:
            async with await in_thread(_client, settings) as api:
                api._client.event_hooks["response"].append(keep)  # its errors hold no status or headers
                return dict(await getattr(api, method)(*args, **options))
        except Exception as error:  # the package's errors share no base class
            advice = " (check search.tavily_api_key)" if "Key" in type(error).__name__ else ""
            said = f"the search service failed: {one_line(describe(error), 300)}{advice}"
            if responses and not responses[-1].is_success:
                raise await search_engines.failure(said, responses[-1]) from None
            is_retryable = type(error).__module__.startswith("httpx") or "Timeout" in type(error).__name__
            raise (OutcomeUnknown if is_retryable else ToolError)(said) from None


class WebSearchTool(TavilyTool):
    """Search the web. Gives numbered sources, which an answer cites as [1]."""

    tool_name = "web_search"
    search_settings = ("tavily_api_base_url", "max_results", "max_searches")

    query: str
    max_results: int = 5
    offset: int = Field(0, ge=0, description="results to skip")

    @classmethod
    def call_limit(cls, kwargs: Json, config: AgentConfig) -> tuple[str, int]:
        return "max_searches", int(kwargs["max_searches"])

    async def __call__(self, context: AgentContext, config: AgentConfig, **kwargs: Any) -> str:
        settings = SearchSettings(**kwargs)
        count = min(max(1, min(self.max_results, settings.max_results)) + self.offset, _RESULTS)
        hits = await self._search(settings, self.query[:_QUERY_CHARS], count)
        sources = [
            context.add_source(
                hit["url"], title=hit.get("title"), snippet=(hit.get("content") or "")[:SNIPPET_CHARS]
            )
            for hit in hits[self.offset : count]
            if hit.get("url")
        ]
        context.searches.append(SearchResult(query=self.query, citations=sources))
        context.searches_used += 1
        return "\n\n".join(f"{source}\n{source.snippet}" for source in sources) or "Nothing was found."

    async def _search(self, settings: SearchSettings, query: str, count: int) -> list[Json]:
        if settings.engine == "tavily":
            return (await self._ask(settings, "search", query, max_results=count)).get("results") or []
        if not settings.api_key:  # Tavily's key is not for another service
            raise ToolError(f"searching with {settings.engine} needs the setting `api_key` of web_search")
        search = search_engines.brave if settings.engine == "brave" else search_engines.perplexity
        return await search(query, count, settings.api_key, settings.api_base_url)


class ExtractPageContentTool(TavilyTool):
    """Read up to five web pages."""

    tool_name = "extract_page_content"
    config_model = ExtractSettings
    search_settings = ("tavily_api_base_url", "content_limit")

    urls: Lines = Field(min_length=1)

    async def __call__(self, context: AgentContext, config: AgentConfig, **kwargs: Any) -> str:
        settings = SearchSettings(**kwargs)
        found = await self._ask(settings, "extract", self.urls[:_PAGES])
        parts = []
        for page in found.get("results") or []:
            text = (page.get("raw_content") or "")[: settings.content_limit]
            parts.append(
                f"{context.add_source(page['url'], full_content=text, char_count=len(text))}\n{text}"
            )
        parts += [
            f"Could not read {f.get('url')}: {f.get('error')}" for f in found.get("failed_results") or []
        ]
        parts += [f"Not read, being over the limit of {_PAGES} pages: {url}" for url in self.urls[_PAGES:]]
        return "\n\n".join(parts) or "Nothing could be read."
