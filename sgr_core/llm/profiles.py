"""How known servers and models differ from OpenAI's, as data."""

import re
from urllib.parse import urlsplit

from sgr_core._text import Json
from sgr_core.config.sections.llm import LOCAL, LLMConfig, Quirks

AZURE_HOSTS = r"\.(openai|cognitiveservices|services\.ai)\.azure\.(com|us|cn)$"
_USUAL: Json = {
    "token_limit_field": "max_tokens",
    "sampling": True,
    "tool_choice": "required",
    "response_format": "json_schema",
    "strict": True,
    "short_call_ids": False,
    "stream": True,
    "stream_usage": True,
    "cache_control": True,
}
_NEW_LIMIT: Json = {"token_limit_field": "max_completion_tokens"}
# (pattern for host:port, pattern for the model's name, differences). Later rows win.
_KNOWN: list[tuple[str, str, Json]] = [
    (rf"^api\.openai\.com|{AZURE_HOSTS}", "", _NEW_LIMIT),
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


def host_of(url: str) -> str:
    return urlsplit(url).netloc.rpartition("@")[2]


def quirks_for(model: str, llm: LLMConfig) -> Quirks:
    """Choose every quirk from the host and the model's name, unless `llm.quirks` sets it."""
    chosen, host = dict(_USUAL), host_of(llm.base_url)
    for server, name, differences in _KNOWN:
        if re.search(server, host) and re.search(name, model.lower()):
            chosen |= differences
    if "gpt-5" in model and llm.reasoning_effort not in (None, "none"):
        chosen["sampling"] = False
    return Quirks(**chosen | llm.quirks.model_dump(exclude_none=True))
