"""How known servers and models differ from OpenAI's, as data."""

import re
from urllib.parse import urlsplit

from sgr_core._text import Json
from sgr_core.config.providers import OLLAMA_PORT
from sgr_core.config.sections.llm import LOCAL, Api, LLMConfig, Quirks

SAMPLING = ("temperature", "top_p", "frequency_penalty", "presence_penalty")
AZURE_HOSTS = r"\.(openai|cognitiveservices|services\.ai)\.azure\.(com|us|cn)$"
_DEFAULTS: Json = {
    "token_limit_field": "max_tokens",
    "sampling": True,
    "tool_choice": "required",
    "response_format": "json_schema",
    "strict": True,
    "short_call_ids": False,
    "stream": True,
    "stream_usage": True,
    "cache_control": True,
    "default_temperature": True,
    "reasoning_with_tools": True,
    "images": True,
    "pdf": False,
    "ollama": False,
}
_COMPLETION_TOKENS: Json = {"token_limit_field": "max_completion_tokens"}
_OPENAI = rf"^api\.openai\.com$|{AZURE_HOSTS}"
_GPT_6 = r"(^|/)gpt-([6-9]|[1-9][0-9]\b(?!-turbo))"
_CAN_SKIP_REASONING = r"(^|/)gpt-6(-sol|-luna|\.1-terra)"
_ONLY_RESPONSES = r"-pro\b|codex|^gpt-6(\.\d+)?-astra|^gpt-6\.\d+-sol"  # at least with tools
_FOR_API: dict[Api, Json] = {
    "chat": {},
    "responses": {"pdf": True},
    "anthropic": {"pdf": True, "default_temperature": False, "strict": False},
    "gemini": {"pdf": True, "default_temperature": False},
}
# (pattern for `API host:port`, pattern for the model's name, differences). Later rows win.
_KNOWN: list[tuple[str, str, Json]] = [
    (rf" api\.openai\.com$|{AZURE_HOSTS}", "", _COMPLETION_TOKENS | {"pdf": True, "max_tools": 128}),
    ("", r"(^|/)(o\d|gpt-5)", _COMPLETION_TOKENS | {"sampling": False}),
    ("", r"(^|/)gpt-5\.[1-4]\b(?!-(pro|chat|codex))", {"sampling": True}),  # they reason only when asked to
    ("", _GPT_6, _COMPLETION_TOKENS | {"default_temperature": False}),
    ("", rf"(^|/)gpt-5\.6|{_CAN_SKIP_REASONING}", {"reasoning_with_tools": False}),
    ("", r"(^|/)(gpt-(4o|4\.1|[5-9])|claude|gemini)", {"pdf": True}),
    ("", "claude", {"default_temperature": False}),
    ("", r"claude-((opus|sonnet)-5[.-]5|(fable|mythos)-5[.-][1-9])", {"tool_choice": "auto"}),
    ("^chat ", "claude", {"response_format": "omit", "strict": False}),  # our strict form is past its limits
    ("", r"gemini-([3-9]|\w+-latest)", {"default_temperature": False}),  # below 1 they can loop
    (r"^chat .*(googleapis|anthropic)\.com", "", {"pdf": False}),
    (r"openrouter\.ai", "", {"token_limit_field": "max_tokens"}),
    (r"mistral\.ai", "", {"short_call_ids": True, "stream_usage": False}),
    ("", r"(mi[sx]|codes|devs|magis|minis)tral", {"short_call_ids": True}),
    (r"deepseek\.com", "", {"response_format": "json_object", "strict": False}),
    ("", r"deepseek-(reasoner|v4|flash)", {"tool_choice": "auto"}),
    (r"moonshot\.|:1234$", "", {"tool_choice": "auto"}),
    (r"groq\.com", "", {"response_format": "omit", "max_tools": 128}),
    (r"groq\.com", "gpt-oss", {"response_format": "json_schema"}),
    (r"^chat .*anthropic\.com", "", {"response_format": "omit", "strict": False}),
    ("", f"^{LOCAL}", _DEFAULTS | {"strict": False, "images": False, "max_tools": None}),
]
_OLLAMA: Json = {"ollama": True, "token_limit_field": "max_tokens", "pdf": False}


def host_of(url: str) -> str:
    return urlsplit(url).netloc.rpartition("@")[2]


def api_for(model: str, base_url: str, llm: LLMConfig) -> Api:
    """Choose the API for a name without a prefix: chat completions, unless OpenAI's own cannot serve the model."""
    if llm.client or "/deployments/" in base_url or not re.search(_OPENAI, host_of(base_url)):
        return "chat"
    needs_effort_none = re.search(rf"^gpt-5\.[46]|{_GPT_6}", model)  # to take tools on chat completions
    if re.search(_ONLY_RESPONSES, model) or (needs_effort_none and _reasons(llm)):
        return "chat" if model.startswith(LOCAL) else "responses"
    return "chat"


def effort_for(model: str, llm: LLMConfig) -> str | None:
    """Return `none` for a model that takes the user's sampling settings only while it does not reason."""
    has_effort = llm.reasoning_effort or "reasoning" in (llm.model_extra or {}) | llm.extra_body
    if given_sampling(llm) and not has_effort and re.search(_CAN_SKIP_REASONING, model):
        return "none"
    return None


def is_set(llm: LLMConfig, setting: str) -> bool:
    """Tell whether the user gave an `llm` setting a value, rather than leaving it to the default."""
    return setting in llm.model_fields_set and getattr(llm, setting) is not None


def given_sampling(llm: LLMConfig) -> list[str]:
    """List the sampling settings that the user set."""
    return [name for name in SAMPLING if is_set(llm, name)]


def quirks_for(model: str, base_url: str, api: Api, llm: LLMConfig, is_ollama: bool) -> Quirks:
    """Choose every quirk from the API, the host and the model's name, unless `llm.quirks` sets it."""
    chosen, host = _DEFAULTS | _FOR_API[api], host_of(base_url)
    for server, name, differences in _KNOWN:
        if re.search(server, f"{api} {host}") and re.search(name, model.lower()):
            chosen |= differences
    if (is_ollama or host.endswith(f":{OLLAMA_PORT}")) and not model.startswith(LOCAL):
        chosen |= _OLLAMA
    if _reasons(llm) and "gpt-5" in model:
        chosen["sampling"] = False
    if _reasons(llm) and api == "chat" and "claude" in model:
        chosen["tool_choice"] = "auto"  # a forced call is refused, or turns thinking off
    return Quirks(**chosen | llm.quirks.model_dump(exclude_none=True))


def _reasons(llm: LLMConfig) -> bool:
    return llm.reasoning_effort not in (None, "none")
