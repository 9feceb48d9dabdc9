"""Learning a server's quirks from its refusals. Only what the user did not set is ever changed."""

import logging
import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

from sgr_core._text import Json
from sgr_core.llm.base import ModelRequest
from sgr_core.llm.endpoint import Endpoint

logger = logging.getLogger("sgr_core")

MIN_REPLY_TOKENS = 500
COUNTS_REPLY = re.compile("tokens per minute")  # Groq counts the token limit against a rate limit
_LIMIT = r"max_?(completion_|output_?|new_)?tokens"
_UNKNOWN = r"unsupported|not supported|unknown|unrecognized|unexpected|not permitted|not allowed|extra.(input|forbid)"
_WINDOW = re.compile(
    r"(?:maximum context length is|max_model_len=(?:\w+=)?|context length of only) ?([0-9]{3,9})"
)
_SCHEMA = (
    r"response_?(format|schema|mime)|json_?schema|json mode|output_config|text\.format|structured output"
)
_TOO_COMPLEX = "too complex|grammar is too large|too many states|too much branching"
_NEXT_CHOICE = {"required": "auto", "auto": "omit"}
_NEXT_FORMAT = {"json_schema": "json_object", "json_object": "omit"}


class LearnedQuirks:
    """The changes that made each model's server accept a request."""

    def __init__(self) -> None:
        self._known: dict[tuple[str, str, str], Json] = {}

    def of(self, endpoint: Endpoint) -> Json:
        """Return what was learned about an endpoint, without the quirks that its own `llm` section sets."""
        known = self._known.get((endpoint.api, endpoint.base_url, endpoint.model), {})
        return {name: value for name, value in known.items() if getattr(endpoint.llm.quirks, name) is None}

    def remember(self, endpoint: Endpoint, changes: Json) -> None:
        if not changes:
            return
        known = self._known.setdefault((endpoint.api, endpoint.base_url, endpoint.model), {})
        if not changes.items() <= known.items():  # else a request that ran alongside has learned the same
            known |= changes
            line = ", ".join(f"{name}: {str(value).lower()}" for name, value in known.items())
            logger.warning(
                "%s refused a request, and accepted it changed. To save that round trip, set `llm.quirks: {%s}`",
                endpoint,
                line,
            )


def apply_quirks(request: ModelRequest, changes: Json) -> None:
    """Change a request in place to what its strategy would have asked for with these quirks."""
    if not changes:
        return
    request.endpoint = replace(request.endpoint, quirks=request.endpoint.quirks.model_copy(update=changes))
    if request.tool_choice and "tool_choice" in changes:
        request.tool_choice = "auto" if changes["tool_choice"] == "auto" else None
    if (request.output_schema or request.json_output) and "response_format" in changes:
        request.output_schema, request.json_output = None, changes["response_format"] == "json_object"


def adapt(request: ModelRequest, refusal: str, tried: Json, body_of: Callable[[ModelRequest], Json]) -> Json:
    """Change a refused request in place, and return the quirk that was changed. It is empty if none helps.

    Args:
        request: What was refused.
        refusal: The server's words, in lower case.
        tried: The quirks that were changed for this request already.
        body_of: Builds a request's body. A quirk that leaves the body as it is cannot help.
    """
    for name, value in _remedies(request, refusal):
        goes_back = name == "token_limit_field" and name in tried
        if getattr(request.endpoint.llm.quirks, name) is None and not goes_back:
            apply_quirks(changed := replace(request), {name: value})
            if body_of(changed) != body_of(request):
                apply_quirks(request, {name: value})
                return {name: value}
    return {}


def _remedies(request: ModelRequest, refusal: str) -> Iterator[tuple[str, Any]]:
    """Yield the quirks that a refusal points to, the likeliest first."""
    quirks = request.endpoint.quirks

    def says(*patterns: str) -> bool:
        return all(re.search(pattern, refusal) for pattern in patterns)

    refuses_the_field = says(str(quirks.token_limit_field), f"{_UNKNOWN}|instead|deprecated")
    if refuses_the_field:
        other = "max_completion_tokens" if quirks.token_limit_field == "max_tokens" else "max_tokens"
        yield "token_limit_field", other
    # If the user chose that field, tell them so, rather than going on with no limit.
    is_users_mistake = refuses_the_field and request.endpoint.llm.quirks.token_limit_field is not None
    if not is_users_mistake and (limit := _smaller_token_limit(request.token_limit(), refusal)):
        yield "default_max_tokens", limit
    if says("temperature"):
        yield "default_temperature", False
    if says("reasoning.effort", "tools"):
        yield "reasoning_with_tools", False
    if says(f"tool.?choice|forced? tool|forces? tool|function.?calling.?(config|mode)|{_TOO_COMPLEX}"):
        needs_flags = says("requires --enable-auto")  # vLLM without them cannot read calls at all
        if request.tool_choice and not needs_flags:
            yield "tool_choice", _NEXT_CHOICE[request.tool_choice]
    if says("cache_control"):
        yield "cache_control", False
    if says("stream_options|include_usage"):
        yield "stream_usage", False
    if says(f"strict|invalid schema|schema.*(keyword|propert)|{_TOO_COMPLEX}"):
        yield "strict", False
    if says(f"{_SCHEMA}|{_TOO_COMPLEX}") and (request.output_schema or request.json_output):
        yield "response_format", _NEXT_FORMAT["json_schema" if request.output_schema else "json_object"]
    if says(r"\bstream(ing)?\b", f"{_UNKNOWN}|not support|verified"):
        yield "stream", False
    if says(
        r"\b(pdf|file|file_data|input_file|document)s?\b", f"{_UNKNOWN}|not support|invalid (value|type)"
    ):
        yield "pdf", False
    if says(
        "image|vision|multi-?modal", "(not|only) support|unknown variant|not a multi|no endpoints|not enabled"
    ):
        yield "images", False


def _smaller_token_limit(limit: int | None, refusal: str) -> int | str | None:
    """Return a token limit that the server would take, `omit`, or None if the limit is not what it refused."""
    if not limit:
        return None
    if COUNTS_REPLY.search(refusal):
        return limit // 4 if limit // 4 >= MIN_REPLY_TOKENS else None
    if window := _WINDOW.search(refusal):  # without a limit, such a server allows what the prompt leaves
        return "omit" if limit > int(window[1]) / 2 and str(limit) in refusal else None
    if not re.search(_LIMIT, refusal) or re.search("context|budget_tokens", refusal):
        return None
    numbers = [
        int(text.replace(",", "")) for text in re.findall(r"(?<![\w.-])\d[\d,]{2,8}(?![\w-])", refusal)
    ]
    highest = max((number for number in numbers if MIN_REPLY_TOKENS <= number < limit), default=0)
    if highest and "exclusive" in refusal:
        return highest - 1
    return highest or "omit"
